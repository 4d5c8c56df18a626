#include "fuzz/records.h"

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <utility>

#include <arrow/record_batch.h>

#include "base/random.h"
#include "formats/decoder.h"
#include "formats/inference.h"
#include "formats/snowplow/snowplow_format.h"
#include "iceberg/arrow_schema.h"
#include "iceberg/evolution.h"
#include "sources/files/file_source.h"
#include "sources/postgres/change_parser.h"
#include "storage/local.h"

namespace frazil::fuzz {
namespace {

void Require(const Status& status) {
  if (status.ok()) return;
  std::fprintf(stderr, "not sound: %s\n", status.message().c_str());
  std::abort();
}

// Each chunk is a commit, so later ones meet columns whose types are settled.
class Table {
 public:
  explicit Table(std::vector<std::string> key = {}) {
    const bool takes_changes = !key.empty();
    inference_.SetKey(std::move(key), takes_changes);
    Require(inference_.Rebase(schema_, 3));
  }

  Status Take(const Decoder& decoder, Records records) {
    ARROW_RETURN_NOT_OK(decoder.Prepare(records));
    // Types only widen, so the surprises end.
    constexpr int kMaxRounds = 5000;
    for (int round = 0;; ++round) {
      FRAZIL_CHECK(round < kMaxRounds);
      ARROW_ASSIGN_OR_RAISE(const Decoded decoded, decoder.Decode(records, *inference_.layout()));
      if (!decoded.surprises.empty()) {
        inference_.Adapt(decoded.surprises);
      } else if (inference_.must_restart()) {
        ARROW_RETURN_NOT_OK(inference_.Restart());
      } else {
        ARROW_RETURN_NOT_OK(Commit(decoded));
        for (const Rejected& rejected : decoded.rejected) {
          std::ignore = decoder.Place(records, rejected.number);
          std::ignore = decoder.Details(records, rejected.number);
        }
        if (!decoded.rest) return Status::OK();
        records = *decoded.rest;
        round = 0;
      }
    }
  }

 private:
  Status Commit(const Decoded& decoded) {
    const iceberg::Schema columns = iceberg::WithFreshIds(ToSchema(*inference_.layout()));
    const auto rows = ToBatch(decoded, iceberg::ToArrow(columns));
    Require(rows.status());
    Require((*rows)->ValidateFull());
    if (inference_.layout()->takes_changes) return Status::OK();
    schema_ = columns;
    return inference_.Rebase(schema_, 3);
  }

  Inference inference_{{.max_columns = 200}};
  iceberg::Schema schema_;
};

std::string Saved(const std::filesystem::path& path, std::string_view bytes) {
  std::ofstream(path, std::ios::binary) << bytes;
  return path;
}

Status Load(std::string_view input, FormatOptions format) {
  const std::string path = Saved(ScratchFolder() / "input", input);
  ARROW_ASSIGN_OR_RAISE(
      const auto source,
      OpenFileSource({.inputs = {path}, .warehouse = "/none", .format = std::move(format)},
                     MakeLocalStorage(), SystemClock()));
  ARROW_RETURN_NOT_OK(source->Seek({}));
  Table table;
  // A few bytes may honestly expand to more than is worth the time.
  for (int reads = 0; !source->at_end() && reads < 8; ++reads) {
    ARROW_ASSIGN_OR_RAISE(const auto chunk, source->Read(std::ssize(input) / 3 + 1, {}));
    if (chunk && chunk->decoder) ARROW_RETURN_NOT_OK(table.Take(*chunk->decoder, chunk->records));
  }
  return Status::OK();
}

Result<postgres::ValueType> ResolveType(uint32_t type, int32_t modifier) {
  constexpr uint32_t kIntArray = 1007;
  constexpr uint32_t kTextArray = 1009;
  if (type != kIntArray && type != kTextArray) return postgres::TypeOf(type, modifier);
  return postgres::ArrayOf(postgres::TypeOf(type == kIntArray ? 23 : 25, modifier));
}

Status Replicate(std::string_view input, std::vector<std::string> key) {
  postgres::CopiedTables tables;
  const auto no_key = [](uint32_t) { return std::vector<std::string>(); };
  postgres::ChangeParser parser(0, {no_key, ResolveType}, tables);
  std::deque<Chunk> chunks;
  postgres::Pile copied;
  for (postgres::Wire wire(input); !wire.rest().empty();) {
    const std::string_view message = wire.TakeBytes(wire.Take<uint16_t>());
    if (message.starts_with('R')) tables[postgres::Wire(message.substr(1)).Take<uint32_t>()];
    if (message.starts_with(postgres::kCopiedRow)) {
      copied.Add(postgres::kCopiedRow, message.substr(1), 0);
    } else {
      constexpr size_t kHeaderBytes = 24;
      ARROW_RETURN_NOT_OK(
          parser.Take("w" + std::string(kHeaderBytes, '\0').append(message), chunks));
    }
  }
  parser.Flush(chunks);
  Table table(std::move(key));
  for (const Chunk& chunk : chunks) ARROW_RETURN_NOT_OK(table.Take(*chunk.decoder, chunk.records));
  return chunks.empty() || copied.empty() ? Status::OK()
                                          : table.Take(*chunks.back().decoder, copied.Take());
}

}  // namespace

const std::filesystem::path& ScratchFolder() {
  static const struct Folder {
    Folder() { std::filesystem::create_directories(path / "schemas/com.acme/thing/jsonschema"); }
    ~Folder() { std::filesystem::remove_all(path); }
    const std::filesystem::path path =
        std::filesystem::temp_directory_path() / ("frazil-fuzz-" + RandomUuid());
  } folder;
  return folder.path;
}

void FuzzJson(std::string_view input) {
  std::ignore = Load(input, {.format = Format::kJson, .is_debezium = input.contains("\"op\"")});
}

void FuzzCsv(std::string_view input) { std::ignore = Load(input, {}); }

void FuzzAvro(std::string_view input) { std::ignore = Load(input, {.format = Format::kAvro}); }

void FuzzSnowplow(std::string_view input) {
  const size_t zero = input.find('\0');
  Saved(ScratchFolder() / "schemas/com.acme/thing/jsonschema/1-0-0",
        zero == input.npos ? "{}" : input.substr(0, zero));
  const auto format = MakeSnowplowFormat(
      {.iglu = {.registries = {{.name = "local", .location = ScratchFolder()}}}}, SystemClock());
  Require(format.status());
  std::ignore = Load(input.substr(zero + 1), {.format = Format::kSnowplow, .snowplow = *format});
}

void FuzzPgoutput(std::string_view input) {
  std::ignore = Replicate(input, {});
  std::ignore = Replicate(input, {"id"});
}

}  // namespace frazil::fuzz
