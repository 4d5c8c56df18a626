// The schemas that messages name, each fetched and compiled once.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>

#include "base/clock.h"
#include "base/error.h"
#include "formats/protobuf/proto_file.h"
#include "formats/registry/client.h"
#include "formats/registry/framing.h"
#include "formats/typed/record_type.h"

namespace frazil::registry {

// What the bodies of one Frame::type hold.
struct BodyType {
  iceberg::Type row_type;
  std::shared_ptr<const RecordType> records;  // Null for JSON.
  std::string avro_schema;
};

// Safe to share between threads.
class Schemas {
 public:
  Schemas(SchemaKind kind, Side side, std::unique_ptr<Client> client);

  SchemaKind kind() const { return kind_; }

  // Nothing for a message that lacks the side.
  std::optional<Result<Frame>> FrameOf(const Message& message) const;

  // As Decoder::Prepare.
  Status Prepare(std::span<const Message> messages);

  // Asks nobody. A failure is why such records are dead letters.
  Result<std::shared_ptr<const BodyType>> TypeOf(const Frame& frame);

 private:
  struct Schema {
    std::shared_ptr<const BodyType> only_type;
    std::optional<ProtoFile> proto;
    std::map<std::string, std::shared_ptr<const BodyType>> proto_types;  // By Frame::type.
  };
  struct Absence {
    Status why;
    Duration first_seen{};
    Duration last_seen{};
  };

  Status Load(const std::string& id);
  Status NoteAbsence(const std::string& id, const Status& why);
  Result<Schema> Compile(const SchemaText& schema) const;

  const SchemaKind kind_;
  const Side side_;
  const std::unique_ptr<Client> client_;

  std::mutex mutex_;
  std::map<std::string, Result<Schema>> found_;  // By id.
  std::map<std::string, Absence> absent_;
};

}  // namespace frazil::registry
