// Decoding the messages of a stream: one message is one row, or one dead letter.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "formats/records.h"

namespace frazil {

class ColumnBuilder;
class RowBuilder;

// Reads the values of messages in one format. Safe to share between threads.
class MessageFormat {
 public:
  // Serves one call of Decoder::Decode.
  class Reader {
   public:
    virtual ~Reader() = default;
    // Gives the open row the fields of a message that has a value, or says why it cannot be a row.
    // The caller ends or rejects the row.
    virtual std::optional<std::string> Read(const Message& message) = 0;
    // Rejected::report for the last message, which is rejected with `error` by whoever.
    virtual std::string Report(const Message& /*message*/, std::string_view /*error*/) {
      return "";
    }
    // A failure that is not the messages' fault. It makes all that was read worthless.
    virtual Status status() const { return Status::OK(); }
  };

  virtual ~MessageFormat() = default;

  // Whether its readers are given tombstones too.
  virtual bool takes_tombstones() const { return false; }
  // As Decoder::KeyOf.
  virtual std::optional<std::vector<std::string>> KeyOf(
      std::span<const Message> /*messages*/) const {
    return std::nullopt;
  }
  // As Decoder::Prepare.
  virtual Status Prepare(std::span<const Message> /*messages*/) const { return Status::OK(); }
  // The reader is then given some of `messages`, in order. A format that knows their columns
  // declares them here.
  virtual std::unique_ptr<Reader> Open(RowBuilder& rows,
                                       std::span<const Message> messages) const = 0;
};

// Gives the keys, or the values, of messages as JSON, whatever they are written in.
class JsonView {
 public:
  struct Document {
    std::string_view json;         // With padding. It lasts until the next is read.
    std::string_view avro_schema;  // If it was Avro. It lasts as long as the view.
  };

  class Reader {
   public:
    virtual ~Reader() = default;
    // For some of the messages that have this side, in order.
    virtual Result<Document> Read(const Message& message) = 0;
  };

  virtual ~JsonView() = default;

  virtual Status Prepare(std::span<const Message> /*messages*/) const { return Status::OK(); }
  virtual std::unique_ptr<Reader> Open(std::span<const Message> messages) const = 0;
};

// The same as a MessageFormat for their keys, each of which is the value of one column.
class KeyFormat {
 public:
  class Reader {
   public:
    virtual ~Reader() = default;
    virtual void Declare(ColumnBuilder& column) = 0;
    // For a message that has a key. Gives `column` a value, or says why there can be no row.
    virtual std::optional<std::string> Read(const Message& message, ColumnBuilder& column) = 0;
  };

  virtual ~KeyFormat() = default;

  virtual Status Prepare(std::span<const Message> /*messages*/) const { return Status::OK(); }
  virtual std::unique_ptr<Reader> Open(RowBuilder& rows,
                                       std::span<const Message> messages) const = 0;
};

}  // namespace frazil
