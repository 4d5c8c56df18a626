#include "faults/sweep.h"

#include <filesystem>
#include <utility>

#include "base/testing.h"
#include "faults/stream.h"
#include "sources/webhook/spool.h"
#include "sources/webhook/spool_source.h"
#include "table/maintain/round.h"

namespace frazil::faults {
namespace {

using namespace std::chrono_literals;
using Change = std::function<void(SinkOptions&)>;

constexpr uint64_t kSeed = 4;
const TableName kTable{{"n"}, "t"};

Status RunSink(Process& process, std::unique_ptr<Source> source, SinkOptions options) {
  const auto faulty = WithFaults(std::move(source), process.faults);
  return Sink(*process.catalog, process.clock, *faulty, std::move(options)).Run();
}

// Dead letters and routed rows may still be on their way to their tables.
Status CheckAgainstProgress(Lake& lake, const Stream& stream, Contents found) {
  ARROW_ASSIGN_OR_RAISE(const Offsets offsets, CommittedOffsets(lake, stream));
  if (stream.shape.is_routed) return Status::OK();
  return ExpectSame({{"t", found["t"]}}, {{"t", stream.Model(offsets)["t"]}});
}

void SweepSink(const StreamShape& shape, const Change& change = [](SinkOptions&) {}) {
  const Stream stream(shape, kSeed);
  SinkOptions options = stream.Options();
  change(options);
  const Contents expected = stream.Model(stream.end());
  ASSERT_EQ(expected.size(), (shape.is_routed ? 2 : 1) + (shape.has_broken_records ? 1 : 0));
  const auto run = [&](Process& process, Lake& lake) {
    const auto check_acknowledged = [&](const Offsets& offsets) {
      EXPECT_THAT(Must(CommittedOffsets(lake, stream)), testing::Pointwise(testing::Ge(), offsets))
          << "the source was acknowledged before the commit";
    };
    return RunSink(process, OpenStream(stream, {.on_acknowledged = check_acknowledged}), options);
  };
  ASSERT_OK(Sweep(
      {},
      {.run = run, .expected = expected, .check_between = [&](Lake& lake, const Contents& found) {
         return CheckAgainstProgress(lake, stream, found);
       }}));
}

Change Deleting(DeleteMode mode, int format_version = 2) {
  return [=](SinkOptions& options) {
    options.upsert->deletes = mode;
    options.format_version = format_version;
    // Files that are so small go whole, and would need no position deletes.
    if (mode != DeleteMode::kPosition) options.partition_by = {{{.column = "side"}}};
  };
}

// A table of many small commits.
Lake LakeOf(const Stream& stream, const Change& change = [](SinkOptions&) {}, int chunk_size = 2) {
  Lake lake;
  Process process(lake);
  SinkOptions options = stream.Options();
  change(options);
  EXPECT_TRUE(
      RunSink(process, OpenStream(stream, {.chunk_size = [=] { return chunk_size; }}), options)
          .ok());
  return lake;
}

Lake After(Lake lake, const std::string& statements) {
  Process process(lake);
  const Status status = RunSql(process, statements);
  EXPECT_TRUE(status.ok()) << status.message();
  return lake;
}

Job SqlJob(const std::string& statements, Contents expected) {
  return {.run = [=](Process& process, Lake&) { return RunSql(process, statements); },
          .expected = std::move(expected)};
}

constexpr StreamShape kKeyed{.partitions = 1, .events = 9, .has_keys = true};

TEST(Sweep, Append) { SweepSink({.events = 5}); }
TEST(Sweep, DeadLetters) { SweepSink({.partitions = 1, .events = 9, .has_broken_records = true}); }
TEST(Sweep, ArchivedPositions) { SweepSink({.events = 4, .has_long_names = true}); }
TEST(Sweep, PositionDeletes) { SweepSink(kKeyed, Deleting(DeleteMode::kPosition)); }
TEST(Sweep, DeletionVectors) { SweepSink(kKeyed, Deleting(DeleteMode::kPosition, 3)); }
TEST(Sweep, EqualityDeletes) { SweepSink(kKeyed, Deleting(DeleteMode::kEquality)); }
TEST(Sweep, CopyOnWrite) { SweepSink(kKeyed, Deleting(DeleteMode::kCopyOnWrite)); }
TEST(Sweep, Routing) {
  SweepSink({.partitions = 1, .has_broken_records = true, .is_routed = true});
}
TEST(Sweep, RoutedUpserts) { SweepSink({.partitions = 1, .has_keys = true, .is_routed = true}); }

TEST(Sweep, Replace) {
  const Stream stream({.partitions = 1}, 2);
  SinkOptions options = stream.Options();
  options.replace = true;
  const auto run = [&](Process& process, Lake&) {
    return RunSink(process, OpenStream(stream, {}), options);
  };
  ASSERT_OK(Sweep(LakeOf(Stream({}, 1)), {.run = run, .expected = stream.Model(stream.end())}));
}

TEST(Sweep, WebhookSpool) {
  const Stream stream({.partitions = 1}, 1);
  const TemporaryFolder folder;
  const std::filesystem::path filled = folder.path() / "filled";
  const std::filesystem::path used = folder.path() / "used";
  // So small that each request is a segment, and a few are a batch.
  constexpr int64_t kSpoolBytes = 640;
  for (const auto spool = Must(webhook::Spool::Open(filled, kSpoolBytes));
       const Event& event : stream.events[0]) {
    const std::string record = event.Json();
    ASSERT_OK(spool->Append(std::array<std::string_view, 1>{record}, "", {}));
  }
  const auto run = [&](Process& process, Lake&) -> Status {
    ARROW_ASSIGN_OR_RAISE(const auto spool, webhook::Spool::Open(used, kSpoolBytes));
    spool->SetReaders({"sink"}, kSpoolBytes);
    return RunSink(process,
                   webhook::OpenSpoolSource({spool, "hook", "sink", JsonDecoder(false), true}),
                   stream.Options());
  };
  const auto reset = [&] {
    std::filesystem::remove_all(used);
    std::filesystem::copy(filled, used, std::filesystem::copy_options::recursive);
  };
  const auto is_a_start = [&](Lake&, const Contents& found) {
    const int rows = found.empty() ? 0 : std::min<int>(found.at("t").size(), stream.shape.events);
    return ExpectSame(found, stream.Model({rows}));
  };
  ASSERT_OK(Sweep({}, {.run = run,
                       .expected = stream.Model(stream.end()),
                       .check_between = is_a_start,
                       .reset = reset}));
}

class Upkeep : public testing::Test {
 protected:
  void SweepSql(const Lake& lake, const std::string& statements) {
    ASSERT_OK(Sweep(lake, SqlJob(statements, stream_.Model(stream_.end()))));
  }

  const Stream stream_{kKeyed, kSeed};
};

TEST_F(Upkeep, Compaction) {
  SweepSql(LakeOf(stream_, Deleting(DeleteMode::kEquality), 3),
           "CALL system.rewrite_data_files('n.t', options => map('rewrite-all', 'true'))");
}

// It would have nothing to do if the sweeps of this stream made no delete files.
TEST_F(Upkeep, GatheringDeletes) {
  SweepSql(
      LakeOf(stream_, Deleting(DeleteMode::kPosition), 3),
      "CALL system.rewrite_position_delete_files('n.t', options => map('rewrite-all', 'true'))");
}

TEST_F(Upkeep, MergingManifests) {
  SweepSql(LakeOf(stream_), "CALL system.rewrite_manifests('n.t')");
}

TEST_F(Upkeep, Expiry) {
  SweepSql(LakeOf(stream_, Deleting(DeleteMode::kCopyOnWrite), 3),
           "CALL system.expire_snapshots('n.t', older_than => TIMESTAMP '2100-01-01', retain_last "
           "=> 2)");
}

// With its lease, its trash and the orphans.
TEST_F(Upkeep, AWholeRound) {
  Lake lake = After(LakeOf(
                        stream_, [](SinkOptions&) {}, 3),
                    "ALTER TABLE n.t SET TBLPROPERTIES ('frazil.upkeep.keep-replaced-ms' = '0')");
  const std::string orphan = "s3://lake/n/t/data/00000000-0000-4000-8000-000000000000.parquet";
  lake.files[orphan] = {std::make_shared<std::string>("left by a killed writer"),
                        lake.now - 10 * 24h};
  lake.now += 10 * 24h;
  const auto run = [&](Process& process, Lake& seen) -> Status {
    ARROW_ASSIGN_OR_RAISE(const auto table, process.catalog->Load(kTable));
    Workplace place{*process.catalog, process.clock, *table};
    const RoundReport report = RunRound(place, Lease(), {.is_asked = true});
    if (!report.failure.ok() || !report.skipped.empty()) return report.failure;
    const bool is_clock_behind = process.clock.skew.load() < Duration{};
    EXPECT_TRUE(!seen.files.contains(orphan) || is_clock_behind);
    return Status::OK();
  };
  ASSERT_OK(Sweep(lake, {.run = run, .expected = stream_.Model(stream_.end())}));
}

class Statements : public testing::Test {
 protected:
  Lake lake_ = After({}, R"(
    CREATE TABLE n.t (id bigint, side string, value bigint);
    INSERT INTO n.t VALUES (1, 'a', 10), (2, 'a', 20), (3, 'b', 30))");
};

TEST_F(Statements, Update) {
  Job job =
      SqlJob("UPDATE n.t SET value = value + 1 WHERE id > 1",
             {{"t", {"id=1 side=a value=10", "id=2 side=a value=21", "id=3 side=b value=31"}}});
  job.has_effect_each_time = true;
  ASSERT_OK(Sweep(lake_, job));
}

TEST_F(Statements, Insert) {
  Job job = SqlJob("INSERT INTO n.t VALUES (4, 'b', 40)", Must(ContentsOf(lake_)));
  job.expected["t"].insert("id=4 side=b value=40");
  job.has_effect_each_time = true;
  ASSERT_OK(Sweep(lake_, job));
}

TEST_F(Statements, AViewsRefresh) {
  lake_ = After(lake_, R"(
    CREATE MATERIALIZED VIEW n.sums AS SELECT side, sum(value)::bigint AS total FROM n.t GROUP BY side;
    INSERT INTO n.t VALUES (4, 'c', 40), (5, 'a', 50);
    DELETE FROM n.t WHERE id = 3)");
  Job job = SqlJob("REFRESH MATERIALIZED VIEW n.sums INCREMENTAL", Must(ContentsOf(lake_)));
  job.expected["sums"] = {"side=a total=80", "side=c total=40"};
  ASSERT_OK(Sweep(lake_, job));
}

}  // namespace
}  // namespace frazil::faults
