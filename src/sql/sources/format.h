// The clauses that say how a source's bytes become rows: FORMAT, INCLUDE, ENVELOPE and WITH.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "formats/format_options.h"
#include "formats/messages/message_decoder.h"
#include "sql/connection.h"
#include "sql/source.h"
#include "sql/sources/snowplow.h"

namespace frazil::sql {

// How to decode files.
class FileClauses {
 public:
  // Reads "[FORMAT name] [ENVELOPE …] [WITH (…)]".
  static Result<FileClauses> Parse(Parser& parser, SourceDefinition& source);

  Result<FormatOptions> MakeOptions() const;

 private:
  FormatOptions options_;
  std::optional<SnowplowClauses> snowplow_;
};

// What INCLUDE can name in a kind of stream.
struct Includable {
  std::string_view name;
  IncludedColumn::Part part{};
};

// How to decode the messages of a stream.
class MessageClauses {
 public:
  // Reads "[KEY FORMAT name] [VALUE] FORMAT name [INCLUDE …] [ENVELOPE …] [WITH (…)]".
  static Result<MessageClauses> Parse(Parser& parser, std::span<const Includable> parts,
                                      SourceDefinition& source);

  static MessageClauses OfJson() {
    MessageClauses clauses;
    clauses.value_.name = "JSON";
    return clauses;
  }

  Result<std::shared_ptr<const Decoder>> MakeDecoder(bool upserts) const;
  Result<ReplayInput> ForReplay() const;
  // `stream`, with a message for each record where the format packs several into one.
  std::unique_ptr<Source> Unpacking(std::unique_ptr<Source> stream) const;

 private:
  struct Named {
    std::string name;
    std::shared_ptr<const Connection> registry;
  };

  static Result<Named> ParseNamed(Parser& parser);
  Result<std::shared_ptr<const MessageFormat>> MakeValueFormat() const;
  Result<std::shared_ptr<const KeyFormat>> MakeKeyFormat() const;
  Result<std::shared_ptr<const MessageFormat>> MakeChangeFormat() const;

  Envelope envelope_ = Envelope::kNone;
  Named key_;  // Without a name, it is text.
  Named value_;
  CsvOptions csv_;
  std::optional<SnowplowClauses> snowplow_;
  std::vector<IncludedColumn> included_;
};

}  // namespace frazil::sql
