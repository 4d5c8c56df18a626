#include "faults/simulation.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <utility>

#include <arrow/array/util.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>

#include "base/log.h"
#include "base/parallel.h"
#include "base/random.h"
#include "faults/scheduler.h"
#include "faults/stream.h"
#include "iceberg/arrow_schema.h"
#include "iceberg/evolution.h"
#include "pipeline/belongings.h"
#include "pipeline/side_table.h"
#include "table/maintain/expire.h"
#include "table/maintain/round.h"
#include "table/refs.h"
#include "table/snapshot_files.h"

namespace frazil::faults {
namespace {

using namespace std::chrono_literals;

const TableName kTable{{"n"}, "t"};
constexpr std::string_view kForeignRowKey = "foreign-row";
constexpr int64_t kMemory = int64_t{16} << 20;

enum class Rollbacks : uint8_t { kNone, kByFrazil, kByAnotherEngine };

StreamShape AnyShape(Dice& dice) {
  return {.partitions = dice.Between(1, 3),
          .events = dice.Between(4, 9),
          .has_keys = dice.OneIn(2),
          .has_broken_records = dice.OneIn(3),
          .is_routed = dice.OneIn(6),
          .has_long_names = dice.OneIn(12)};
}

Weather AnyWeather(Dice& dice) {
  return {.switches = dice.AnyOf({2, 8, 30}),
          .pauses = dice.AnyOf({0, 40, 150}),
          .time_leaps = dice.AnyOf({0, 30, 150}),
          .clock_jumps = dice.AnyOf({0, 0, 40, 200}),
          .failures = dice.AnyOf({0, 60, 200}),
          .lost_commits = dice.AnyOf({0, 4, 12}),
          .outages = dice.AnyOf({0, 100, 300})};
}

Result<std::shared_ptr<arrow::RecordBatch>> ForeignRow(const iceberg::Schema& schema, int64_t id) {
  const auto columns = iceberg::ToArrow(schema);
  arrow::ArrayVector arrays;
  for (const auto& field : columns->fields()) {
    const auto value =
        field->name() == "id" ? arrow::MakeScalar(id) : arrow::MakeNullScalar(field->type());
    ARROW_ASSIGN_OR_RAISE(arrays.emplace_back(), arrow::MakeArrayFromScalar(*value, 1));
  }
  return arrow::RecordBatch::Make(columns, 1, std::move(arrays));
}

class Simulation {
 public:
  explicit Simulation(uint64_t seed)
      : dice_(seed), stream_(AnyShape(dice_), seed), risks_waiting_files_(seed % 4 == 3) {
    if (!stream_.shape.is_routed && dice_.OneIn(3)) {
      rollbacks_ = dice_.OneIn(3) ? Rollbacks::kByAnotherEngine : Rollbacks::kByFrazil;
    }
    ChooseOptions();
    lake_.on_commit = std::bind_front(&Simulation::OnCommit, this);
  }

  Simulated Run() {
    for (int i = dice_.Between(1, 3); i > 0; --i) {
      scheduler_.Add(Concat("sink ", i), true, std::bind_front(&Simulation::Write, this));
    }
    for (int i = dice_.AnyOf({0, 1, 1, 2}); i > 0; --i) {
      scheduler_.Add(Concat("upkeep ", i), true, std::bind_front(&Simulation::Keep, this));
    }
    if (!stream_.shape.is_routed && dice_.OneIn(2)) {
      scheduler_.Add("another engine", false, std::bind_front(&Simulation::Intrude, this));
    }
    if (rollbacks_ != Rollbacks::kNone) {
      scheduler_.Add("a person", false, std::bind_front(&Simulation::RollBack, this));
    }
    scheduler_.Run();
    lake_.on_commit = [this](const Table& table) { NoteForeignRows(table); };
    result_.verdict &= Finish();
    result_.faults = scheduler_.faults();
    result_.story = Setting() + scheduler_.story();
    return std::move(result_);
  }

 private:
  // Limits so low that a few dozen commits meet them all.
  void ChooseOptions() {
    options_.format_version = dice_.AnyOf({2, 3});
    if (options_.upsert) options_.upsert->deletes = static_cast<DeleteMode>(dice_.Between(0, 2));
    if (dice_.OneIn(3)) options_.partition_by = {{{.column = "side"}}};
    const std::chrono::hours orphan_age =
        stream_.shape.is_routed && !risks_waiting_files_ ? 24h * 365 * 100 : 2h;
    options_.properties = {
        {"frazil.upkeep.keep-replaced-ms", Concat(dice_.AnyOf({0, 60'000}))},
        {"frazil.upkeep.orphan-age-ms", Concat(std::chrono::milliseconds(orphan_age).count())},
        {"frazil.upkeep.delete.enabled", "true"},
        {"write.metadata.previous-versions-max", "3"},
        {"commit.manifest.min-count-to-merge", Concat(dice_.AnyOf({3, 100}))},
        {"commit.retry.num-retries", Concat(dice_.AnyOf({1, 4, 100}))}};
    options_.properties["frazil.upkeep.max-snapshots"] = Concat(dice_.AnyOf({1, 3, 500}));
    options_.properties["gc.enabled"] = expires() ? "true" : "false";
  }

  // Another engine's rollback leaves no sign of itself once the snapshots have expired.
  bool expires() const { return rollbacks_ != Rollbacks::kByAnotherEngine; }

  std::string Setting() const {
    const StreamShape& shape = stream_.shape;
    std::string text = Concat(shape.partitions, " partitions of ", shape.events,
                              " events, version ", *options_.format_version);
    if (options_.upsert)
      text += Concat(", delete mode ", +std::to_underlying(*options_.upsert->deletes));
    if (options_.partition_by) text += ", partitioned";
    if (shape.is_routed) text += ", routed";
    return text + "\n";
  }

  void Write(Actor& actor) {
    for (int life = dice_.Between(2, 5); life > 0; --life) {
      Reading reading{.chunk_size = [&] { return dice_.Between(1, 3); }, .is_in_step = true};
      if (dice_.OneIn(2)) reading.partitions = {dice_.Between(0, stream_.shape.partitions - 1)};
      const auto source = OpenStream(stream_, std::move(reading));
      actor.Note("runs");
      NoteOutcome(actor,
                  Sink(*actor.process.catalog, actor.process.clock, *source, options_).Run());
      actor.Rest();
    }
  }

  // It calls `work` a few times, each with a table that is there by then.
  void Visit(Actor& actor, int times, bool takes_any_table,
             const std::function<Status(Workplace&)>& work) {
    for (; times > 0; --times) {
      actor.Rest();
      TableName name = kTable;
      if (takes_any_table && !lake_.pointers.empty() &&
          (stream_.shape.is_routed || dice_.OneIn(4))) {
        name = std::next(lake_.pointers.begin(),
                         dice_.Between(0, static_cast<int>(lake_.pointers.size()) - 1))
                   ->first;
      }
      const std::optional<Table> table = actor.process.catalog->Load(name).ValueOr(std::nullopt);
      if (!table || table->metadata->Head() == nullptr) continue;
      Workplace place{.catalog = *actor.process.catalog,
                      .clock = actor.process.clock,
                      .table = *table,
                      .memory_bytes = kMemory};
      NoteOutcome(actor, work(place));
    }
  }

  void Keep(Actor& actor) {
    const Lease lease;
    Visit(actor, dice_.Between(3, 8), true, [&](Workplace& place) -> Status {
      const auto begin = [&](std::string_view job) {
        actor.Note(Concat(job, " in ", place.table.name.name));
      };
      switch (dice_.Between(0, 7)) {
        case 0:
        case 1:
          begin("rewrites data files");
          return RewriteDataFiles(place, {.limits = {.rewrites_all = true}}).status();
        case 2:
          begin("rewrites delete files");
          return RewritePositionDeletes(place, {.rewrites_all = true}).status();
        case 3:
          begin("rewrites manifests");
          return RewriteManifests(place, {}).status();
        case 4:
          if (!expires()) return Status::OK();
          begin("expires snapshots");
          return ExpireSnapshots(
                     place,
                     {.older_than = place.now() + 24h * 365, .retain_last = dice_.Between(1, 3)},
                     false)
              .status();
        default:
          if (place.table.name.name.ends_with("_dead_letters")) {
            if (!risks_waiting_files_) return Status::OK();
            may_lack_letters_ = true;
          }
          begin("does a round");
          return RunRound(place, lease, {.is_asked = dice_.OneIn(2)}).failure;
      }
    });
  }

  void Intrude(Actor& actor) {
    int64_t id = 0;
    Visit(actor, dice_.Between(1, 4), false, [&](Workplace& place) {
      actor.Note(Concat("change ", --id));
      return dice_.OneIn(4) ? AddColumn(place, Concat("foreign", -id)) : Append(place, id);
    });
  }

  static Status AddColumn(Workplace& place, const std::string& name) {
    return place.Commit([&](Draft& draft) {
      const iceberg::TableMetadata& table = draft.metadata();
      const iceberg::Schema more{.fields = {{.name = name, .type = {iceberg::TypeKind::kLong}}}};
      return SetSchema(draft, iceberg::MergeByName(table.schema(), more, table.last_column_id));
    });
  }

  static Status Append(Workplace& place, int64_t id) {
    const WriteTarget target = TargetOf(*place.table.metadata);
    ARROW_ASSIGN_OR_RAISE(
        auto writer, TableWriter::Make(place.table.storage, target, WithTemporaryFolder(kMemory)));
    ARROW_ASSIGN_OR_RAISE(auto row, ForeignRow(target.schema, id));
    ARROW_RETURN_NOT_OK(writer.Append(std::move(row)));
    ARROW_ASSIGN_OR_RAISE(auto files, std::move(writer).Finish());
    AddData append(DataFor(target, std::move(files)));
    return place.Commit([&](Draft& draft) {
      return append.Plan(draft, {{std::string(kForeignRowKey), Concat("id=", id)}});
    });
  }

  void RollBack(Actor& actor) {
    Visit(actor, dice_.Between(1, 3), false, [&](Workplace& place) {
      const auto ancestry = place.table.metadata->Ancestry();
      const iceberg::Snapshot& target = *ancestry[dice_.Bits() % ancestry.size()];
      const iceberg::SnapshotId id = target.id;
      actor.Note(Concat("rolls back to ", std::to_underlying(target.sequence)));
      return place.Commit([&](Draft& draft) -> Status {
        ARROW_RETURN_NOT_OK(GetSnapshot(draft.metadata(), id));
        ARROW_RETURN_NOT_OK(MoveBranch(draft, place.branch, id));
        return rollbacks_ == Rollbacks::kByFrazil ? AlignProgress(draft, place.branch)
                                                  : Status::OK();
      });
    });
  }

  static void NoteOutcome(Actor& actor, const Status& status) {
    actor.Note(status.ok() ? "is done" : "fails: " + status.message());
  }

  void NoteForeignRows(const Table& table) {
    if (table.name != kTable) return;
    for (const iceberg::Snapshot& snapshot : table.metadata->snapshots) {
      if (foreign_rows_.contains(snapshot.id)) continue;
      Rows rows = snapshot.parent ? foreign_rows_.at(*snapshot.parent) : Rows();
      if (const auto own = FindProperty(snapshot.summary, kForeignRowKey)) rows.insert(*own);
      foreign_rows_[snapshot.id] = std::move(rows);
    }
    head_ = table.metadata->Head() == nullptr ? std::nullopt
                                              : std::optional(table.metadata->Head()->id);
  }

  // A later upsert or rollback could hide a wrong state, so some are checked as they come.
  void OnCommit(const Table& table) {
    ++result_.commits;
    NoteForeignRows(table);
    const iceberg::Snapshot* head = table.metadata->Head();
    scheduler_.Note(Concat("commit to ", table.name.name, ", whose head is ",
                           head ? std::to_underlying(head->sequence) : 0));
    if (table.name == kTable && dice_.OneIn(4) && result_.verdict.ok()) {
      result_.verdict = CheckRowsAgainstProgress();
      if (!result_.verdict.ok()) scheduler_.Note("this commit is wrong");
    }
  }

  Contents Expected(const Offsets& offsets) const {
    Contents contents = stream_.Model(offsets);
    if (head_ && !foreign_rows_.at(*head_).empty())
      contents["t"].insert_range(foreign_rows_.at(*head_));
    return contents;
  }

  Status CheckRowsAgainstProgress() {
    const Result<Offsets> offsets = CommittedOffsets(lake_, stream_);
    if (!offsets.ok()) return MayStopWith(offsets.status()) ? Status::OK() : offsets.status();
    Process reader(lake_);
    ARROW_ASSIGN_OR_RAISE(const std::optional<Table> table, reader.catalog->Load(kTable));
    ARROW_ASSIGN_OR_RAISE(const Rows rows, RowsOf(*table));
    return ExpectSame({{"t", rows}}, {{"t", Expected(*offsets)["t"]}});
  }

  bool MayStopWith(const Status& status) const {
    const std::string& message = status.message();
    return (rollbacks_ == Rollbacks::kByFrazil &&
            message.contains("was set back to a point whose progress has expired")) ||
           (risks_waiting_files_ && message.contains("last batch had reached all its tables"));
  }

  // With the weather over, one sink has to bring the tables to what the whole stream makes.
  Status Finish() {
    ForgetManifests();
    Process process(lake_);
    const auto source = OpenStream(stream_, {.chunk_size = [] { return 100; }});
    const Status status = Sink(*process.catalog, process.clock, *source, options_).Run();
    result_.has_stopped = MayStopWith(status);
    if (result_.has_stopped) return VerifyAll(lake_, /*checks_progress=*/false);
    ARROW_RETURN_NOT_OK(WithContext(status, "the last run"));
    ARROW_ASSIGN_OR_RAISE(Contents found, ContentsOf(lake_));
    // What is read again after a rollback is rejected again.
    if (const auto letters = found.find("t_dead_letters");
        letters != found.end() && rollbacks_ != Rollbacks::kNone) {
      letters->second = Rows(std::from_range, std::set(std::from_range, letters->second));
    }
    Contents expected = Expected(stream_.end());
    for (auto& [name, rows] : expected) {
      if (!may_lack_letters_ || !name.ends_with("_dead_letters")) continue;
      std::erase_if(rows, [&](const std::string& row) { return !found[name].contains(row); });
    }
    ARROW_RETURN_NOT_OK(ExpectSame(found, expected));
    return VerifyAll(lake_);
  }

  Dice dice_;
  const Stream stream_;
  // Files on their way from one table's commit to another's are safe only within the orphan age.
  const bool risks_waiting_files_;
  bool may_lack_letters_ = false;
  SinkOptions options_ = stream_.Options();
  Rollbacks rollbacks_ = Rollbacks::kNone;
  Lake lake_;
  Scheduler scheduler_{lake_, dice_, AnyWeather(dice_)};
  std::map<iceberg::SnapshotId, Rows> foreign_rows_;
  std::optional<iceberg::SnapshotId> head_;
  Simulated result_;
};

}  // namespace

Simulated Simulate(uint64_t seed) {
  SetLogOutput([](std::string_view) {});
  SetSideBySideThreads(1);
  SeedRandom(seed);
  ForgetManifests();
  return Simulation(seed).Run();
}

}  // namespace frazil::faults
