#include "fuzz/targets.h"

#include <algorithm>
#include <array>
#include <string>

#include <nlohmann/json.hpp>
#include <sys/socket.h>
#include <unistd.h>

#include "base/json.h"
#include "fuzz/records.h"
#include "iceberg/change.h"
#include "iceberg/definitions.h"
#include "iceberg/evolution.h"
#include "iceberg/json.h"
#include "iceberg/manifest.h"
#include "iceberg/metadata_file.h"
#include "iceberg/puffin.h"
#include "server/execution.h"
#include "server/parameters.h"
#include "server/postgres/conversation.h"
#include "server/postgres/login.h"
#include "server/service.h"
#include "server/statement_text.h"
#include "sql/session.h"

namespace frazil::fuzz {
namespace {

using namespace std::chrono_literals;

// Preparing connects to nothing, and a confined script reaches no file.
void FuzzSql(std::string_view input) {
  static sql::Environment environment({.warehouse = ScratchFolder() / "warehouse"}, 1 << 28,
                                      SystemClock());
  std::ignore =
      sql::Session(environment).Prepare({{.text = std::string(input), .is_confined = true}});
  std::ignore = server::SplitStatements(input);
  std::ignore = server::WithParameters(input, std::array{server::Parameter{.text = "'"}});
  std::ignore = iceberg::ParseColumns(input);
  std::ignore = iceberg::ParseSortTerms(input);
}

// With the partitionings that the tests' tables most often have.
iceberg::TableMetadata PartitionedTable(int version) {
  const auto columns =
      iceberg::ParseColumns("id long, s string, at timestamptz, d decimal(9, 2), f double");
  const iceberg::Schema schema = iceberg::WithFreshIds({.fields = *columns});
  iceberg::TableMetadata table =
      *iceberg::NewTable({.schema = schema, .format_version = version}, "t", {});
  for (const char* terms : {"id", "s", "day(at), bucket(4, id)", "d, f"}) {
    table.specs.push_back(
        *iceberg::BindPartitionSpec(*iceberg::ParsePartitionTerms(terms), schema));
    table.specs.back().id = static_cast<iceberg::SpecId>(table.specs.size() - 1);
  }
  return table;
}

void FuzzManifest(std::string_view input) {
  static const iceberg::TableMetadata table = PartitionedTable(3);
  std::ignore = iceberg::DecodeManifestSpec(input);
  std::ignore = iceberg::DecodeManifestList(input);
  for (const iceberg::PartitionSpec& spec : table.specs) {
    const iceberg::ManifestFile manifest{
        .spec = spec.id, .sequence = iceberg::SequenceNumber{1}, .first_row_id = 1};
    const auto entries = iceberg::DecodeManifest(table, manifest, input);
    if (!entries.ok() || entries->empty()) continue;
    std::ignore = iceberg::CountEntries(*entries);
    std::ignore = iceberg::EncodeManifest(table, {}, std::span(*entries).first(1));
  }
}

void FuzzPuffin(std::string_view input) {
  const auto use = [](const Result<iceberg::PositionSet>& positions) {
    if (!positions.ok()) return;
    std::array<uint8_t, 512> bits{};
    positions->Mark(0, bits.size() * 8, bits.data());
    FRAZIL_CHECK(iceberg::DecodeDeletionVector(iceberg::EncodeDeletionVector(*positions))->size() ==
                 positions->size());
  };
  // The checksum would keep nearly all changes from the bitmap's parser.
  use(iceberg::PositionSet::Deserialize(input));
  use(iceberg::DecodeDeletionVector(input));
  for (const auto& blob :
       iceberg::ListPuffinBlobs(input).ValueOr(std::vector<iceberg::PuffinBlob>())) {
    use(iceberg::DecodeDeletionVector(input.substr(blob.offset, blob.length)));
  }
}

// Frazil has to be able to read whatever it writes of it. The REST catalog takes the others.
void FuzzMetadata(std::string_view input) {
  if (const auto table = iceberg::ParseMetadataFile(input); table.ok()) {
    for (const auto& [name, ref] : table->refs) std::ignore = table->Ancestry(name);
    for (const auto& spec : table->specs) std::ignore = iceberg::PartitionTypesIn(*table, spec);
    const auto next = iceberg::NextMetadataFile(&*table, "t/00001-a.metadata.json", *table);
    FRAZIL_CHECK(!next.ok() || iceberg::ParseMetadataFile(next->bytes).ok());
  }
  const auto json = ParseJson(input);
  if (!json.ok()) return;
  if (const auto definition = iceberg::DefinitionFromJson(*json); definition.ok()) {
    std::ignore = iceberg::NewTable(*definition, "t", {});
  }
  if (const auto change = iceberg::ChangeFromJson(*json); change.ok()) {
    static const iceberg::TableMetadata table = PartitionedTable(2);
    std::ignore = iceberg::Apply(change->creates_table() ? nullptr : &table, *change, {});
  }
}

// Its client has a role with no rights, which reaches no file, table or network.
server::Service& Server() {
  static const std::unique_ptr<server::Service> service = [] {
    auto opened = server::Service::Open({.catalog = {.warehouse = ScratchFolder() / "warehouse"},
                                         .memory_bytes = 1 << 28,
                                         .query_memory_bytes = 1 << 26,
                                         .query_timeout = 1s,
                                         .state = ScratchFolder() / "state",
                                         .key_file = ScratchFolder() / "key",
                                         .password = "not known to the client"},
                                        SystemClock())
                      .ValueOrDie();
    opened->StartSinks();
    FRAZIL_CHECK(server::Run(*opened, {.role = "frazil", .text = "CREATE ROLE nobody"}).ok());
    return opened;
  }();
  return *service;
}

// A first message starts with its length, and so with a zero. Any other comes after the login.
void FuzzWire(std::string_view input) {
  namespace wire = server::postgres;
  std::array<int, 2> ends{};
  FRAZIL_CHECK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()) == 0);
  std::ignore = write(ends[1], input.data(), input.size());
  shutdown(ends[1], SHUT_WR);
  {
    server::Socket socket(ends[0]);
    socket.SetTimeLeft(100ms);
    wire::Channel channel(socket, {.least = 100ms});
    if (!input.starts_with('\0')) {
      wire::Client client(Server(), "nobody", {});
      std::ignore = wire::Converse(channel, client);
    } else if (const auto startup = wire::ReceiveStartup(channel, nullptr); startup.ok()) {
      FRAZIL_CHECK(!wire::LogIn(channel, *Server().registry(), "frazil").ok());
      std::ignore = wire::Client(Server(), "nobody", startup->settings).ReportedSettings();
    }
  }
  for (const int end : ends) close(end);
}

constexpr std::array kTargets = {Target{"sql", FuzzSql},           Target{"avro", FuzzAvro},
                                 Target{"manifest", FuzzManifest}, Target{"puffin", FuzzPuffin},
                                 Target{"metadata", FuzzMetadata}, Target{"pgoutput", FuzzPgoutput},
                                 Target{"wire", FuzzWire},         Target{"snowplow", FuzzSnowplow},
                                 Target{"csv", FuzzCsv},           Target{"json", FuzzJson}};

}  // namespace

const Target* FindTarget(std::string_view name) {
  const auto* const found = std::ranges::find(kTargets, name, &Target::name);
  return found == kTargets.end() ? nullptr : found;
}

}  // namespace frazil::fuzz
