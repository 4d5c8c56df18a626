#include "pipeline/replay.h"

#include <algorithm>
#include <deque>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include <arrow/array/data.h>
#include <arrow/record_batch.h>
#include <arrow/util/string.h>
#include <nlohmann/json.hpp>
#include <xxhash.h>

#include "base/json.h"
#include "base/log.h"
#include "formats/details.h"
#include "formats/messages/message_decoder.h"
#include "formats/messages/plain_formats.h"
#include "iceberg/reserved_fields.h"
#include "pipeline/dead_letters.h"
#include "pipeline/position_archive.h"
#include "pipeline/router.h"
#include "sources/files/folder_fields.h"
#include "table/add_data.h"
#include "table/copy_rows.h"
#include "table/scan/reader.h"
#include "table/write/batches.h"

namespace frazil {
namespace {

constexpr size_t kIdLength = 32;

struct Letter {
  std::string id;  // A hash of all that tells it from others, so it survives a compaction.
  int64_t row = 0;
  std::string origin;
  std::string place;
  std::string record;
  Properties details;
};

Properties DetailsIn(std::string_view text) {
  Properties details;
  const nlohmann::json object = ParseJson(text).ValueOr(nlohmann::json::object());
  for (const auto& [name, value] : object.items()) {
    if (value.is_string()) details[name] = value.get<std::string>();
  }
  return details;
}

// Reads the dead-letter table, a file at a time.
class LetterReader {
 public:
  static Result<LetterReader> Open(const Table& table) {
    LetterReader reader;
    ReadOptions options{.columns = {.fields = {iceberg::PositionColumn()}}};
    for (const std::string_view name : {"source", "position", "record", "rejected_at", "details"}) {
      const iceberg::Field* field = iceberg::FindField(table.metadata->schema().fields, name);
      if (field != nullptr) options.columns.fields.push_back(*field);
      if (field == nullptr && name != kDetailsColumn)
        return Error(ErrorKind::kFatal, "the dead-letter table has no column ", name);
    }
    ARROW_ASSIGN_OR_RAISE(reader.plan_, PlanScan(table, table.metadata->Head()));
    ARROW_ASSIGN_OR_RAISE(reader.table_, TableReader::Make(table, std::move(options)));
    return reader;
  }

  // Some letters of one file; none at the end.
  Result<std::deque<Letter>> Next() {
    while (rows_ || next_task_ < plan_.tasks.size()) {
      if (!rows_) ARROW_RETURN_NOT_OK(table_->Open(plan_.tasks[next_task_++]).Value(&rows_));
      ARROW_ASSIGN_OR_RAISE(const BatchPtr batch, rows_->Next());
      if (batch) return LettersIn(*batch);
      rows_.reset();
    }
    return std::deque<Letter>{};
  }

  const ScanTask& task() const { return plan_.tasks[next_task_ - 1]; }

 private:
  static std::deque<Letter> LettersIn(const arrow::RecordBatch& batch) {
    std::deque<Letter> letters;
    for (int64_t row = 0; row < batch.num_rows(); ++row) {
      const auto text = [&](int column) {
        const bool has_value =
            column < batch.num_columns() && !batch.column_data()[column]->IsNull(row);
        return std::string(has_value ? ValueBytes(*batch.column_data()[column], row) : "");
      };
      Letter& letter = letters.emplace_back("", batch.column_data()[0]->GetValues<int64_t>(1)[row],
                                            text(1), text(2), text(3), DetailsIn(text(5)));
      const std::string all =
          Concat(text(4), letter.origin, '\0', letter.place, '\0', letter.record);
      XXH128_canonical_t hash;
      XXH128_canonicalFromHash(&hash, XXH3_128bits(all.data(), all.size()));
      letter.id = arrow::HexEncode(hash.digest, sizeof hash.digest);
    }
    return letters;
  }

  ScanPlan plan_;
  std::shared_ptr<TableReader> table_;
  size_t next_task_ = 0;
  std::unique_ptr<TaskReader> rows_;
};

// A letter that fails again keeps its first place.
class LetterDecoder final : public Decoder {
 public:
  LetterDecoder(std::shared_ptr<const Decoder> inner, std::vector<Letter> letters)
      : inner_(std::move(inner)), letters_(std::move(letters)) {}

  Result<Decoded> Decode(const Records& records, const Layout& layout) const override {
    return inner_->Decode(records, layout);
  }
  std::string Place(const Records& /*records*/, int64_t number) const override {
    return letters_.at(number).place;
  }
  Properties Details(const Records& /*records*/, int64_t number) const override {
    return letters_.at(number).details;
  }
  Status Prepare(const Records& records) const override { return inner_->Prepare(records); }

 private:
  std::shared_ptr<const Decoder> inner_;
  std::vector<Letter> letters_;
};

class LetterSource final : public Source {
 public:
  LetterSource(std::shared_ptr<Catalog> catalog, TableName name, ReplayInput input)
      : catalog_(std::move(catalog)), name_(std::move(name)), input_(std::move(input)) {}

  std::string identity() const override { return "dead letters"; }

  Status Seek(Positions committed) override {
    taken_ = std::move(committed);
    waiting_.clear();
    if (!table_) ARROW_RETURN_NOT_OK(catalog_->Load(name_).Value(&table_));
    is_at_end_ = !table_;
    return table_ ? LetterReader::Open(*table_).Value(&reader_) : Status::OK();
  }

  Result<std::optional<Chunk>> Read(int64_t /*max_bytes*/, Duration /*wait*/) override {
    while (waiting_.empty() && !is_at_end_) {
      ARROW_ASSIGN_OR_RAISE(waiting_, reader_->Next());
      is_at_end_ = waiting_.empty();
      std::erase_if(waiting_, [&](const Letter& letter) {
        return taken_.contains(letter.id) || !IsOwn(letter);
      });
    }
    if (waiting_.empty()) return std::nullopt;
    std::vector<Letter> letters;
    while (!waiting_.empty() && (letters.empty() || AreAlike(letters.front(), waiting_.front()))) {
      letters.push_back(std::move(waiting_.front()));
      waiting_.pop_front();
    }
    return ChunkOf(std::move(letters));
  }

  bool at_end() const override { return is_at_end_; }
  void Stop() override {
    waiting_.clear();
    is_at_end_ = true;
  }
  void Acknowledge(int64_t /*serial*/) override {}
  SourceStatus status() const override { return {}; }

 private:
  // Other sinks of the same table put their letters there too.
  bool IsOwn(const Letter& letter) {
    const bool is_of_input = !input_.query_input ||
                             FindProperty(letter.details, kQueryInputDetail) == input_.query_input;
    if (letter.details.contains("offset") != (input_.messages != nullptr) || !is_of_input)
      return false;
    if (!input_.messages &&
        letter.details.contains(kFormatDetail) != (input_.snowplow != nullptr)) {
      if (!input_.snowplow && !std::exchange(has_warned_, true)) {
        Log(LogLevel::kWarning, "dead letters of Snowplow stay where they are without --iglu");
      }
      return false;
    }
    const bool is_safe = !letter.details.contains("partial") && !letter.details.contains("lsn");
    if (!is_safe && !std::exchange(has_warned_, true)) {
      Log(LogLevel::kWarning,
          "some dead letters stay where they are: they came from Postgres, or their records gave "
          "other rows too, which would land twice");
    }
    return is_safe;
  }

  bool AreAlike(const Letter& a, const Letter& b) const {
    return a.origin == b.origin && (input_.messages || a.details == b.details);
  }

  Chunk ChunkOf(std::vector<Letter> letters) {
    Chunk chunk{.serial = ++serial_, .origin = letters.front().origin};
    const auto restored = std::make_shared<RestoredMessages>();
    for (Letter& letter : letters) {
      restored->Add(std::exchange(letter.record, {}), letter.details);
      chunk.advances[letter.id] = {.to = ""};
      chunk.input_bytes += std::ssize(restored->messages().back().value.value_or("")) + 1;
    }
    chunk.records = {
        .messages = restored->messages(), .messages_owner = restored, .first_number = 0};
    std::shared_ptr<const Decoder> decoder = input_.messages;
    if (decoder) {
      chunk.labels["topic"] = chunk.origin;
    } else if (input_.snowplow) {
      decoder = MakeMessageDecoder({input_.snowplow});
    } else {
      const std::optional<CsvOptions> csv = CsvOptionsIn(letters.front().details);
      decoder = files::WithFolderFields(
          MakeMessageDecoder({csv ? MakeCsvFormat(*csv) : MakeJsonFormat()}), chunk.origin);
    }
    chunk.decoder = std::make_shared<LetterDecoder>(std::move(decoder), std::move(letters));
    return chunk;
  }

  const std::shared_ptr<Catalog> catalog_;
  const TableName name_;
  const ReplayInput input_;
  std::optional<Table> table_;
  std::optional<LetterReader> reader_;
  Positions taken_;
  std::deque<Letter> waiting_;
  int64_t serial_ = 0;
  bool is_at_end_ = false;
  bool has_warned_ = false;
};

// A query puts the name of its input before each key.
Result<std::set<std::string>> ReplayedIds(Catalog& catalog, Clock& clock,
                                          const SinkOptions& replay) {
  std::set<std::string> ids;
  const TableName name = ProgressHolderOf(replay.table);
  ARROW_ASSIGN_OR_RAISE(const std::optional<Table> table, catalog.Load(name));
  if (!table) return ids;
  ARROW_ASSIGN_OR_RAISE(const std::optional<Progress> progress,
                        FindProgress(*table->metadata, replay.name, replay.branch));
  if (!progress) return ids;
  ARROW_ASSIGN_OR_RAISE(const Positions positions,
                        PositionArchive(catalog, clock, name).All(*progress));
  for (const auto& [key, position] : positions)
    ids.insert(key.substr(key.size() - std::min(key.size(), kIdLength)));
  return ids;
}

Status RemoveLetters(const std::set<std::string>& ids, WriteResources resources, Draft& draft,
                     FileChanges& changes) {
  const Table table = draft.table();
  ARROW_ASSIGN_OR_RAISE(LetterReader reader, LetterReader::Open(table));
  std::map<const ScanTask*, iceberg::PositionSet> replayed;
  while (true) {
    ARROW_ASSIGN_OR_RAISE(const std::deque<Letter> letters, reader.Next());
    if (letters.empty()) break;
    for (const Letter& letter : letters) {
      if (ids.contains(letter.id)) replayed[&reader.task()].Add(letter.row);
    }
  }
  std::vector<CopySource> sources;
  for (const auto& [task, rows] : replayed) {
    sources.push_back({task, &rows});
    changes.removed.push_back(task->data.file);
  }
  ARROW_ASSIGN_OR_RAISE(const auto files, CopyRows(table, sources, std::move(resources)));
  AddForAttempt(files, draft, changes);
  return Status::OK();
}

}  // namespace

Result<SinkOptions> ReplayOf(SinkOptions sink) {
  if (sink.replace)
    return Error(ErrorKind::kUsage,
                 "it replaces its rows, and so reads the rejected records again in every run");
  if (sink.upsert && (!sink.upsert->version_column || sink.upsert->takes_changes)) {
    return Error(ErrorKind::kUsage,
                 "it upserts, so an old record could overwrite a newer row. Send the mended "
                 "records to the source instead");
  }
  sink.name += ".replay";
  return sink;
}

std::unique_ptr<Source> OpenDeadLetters(std::shared_ptr<Catalog> catalog, const TableName& table,
                                        ReplayInput input) {
  return std::make_unique<LetterSource>(std::move(catalog), DeadLetterTableName(HomeOf(table)),
                                        std::move(input));
}

Status DropReplayedLetters(Catalog& catalog, Clock& clock, const SinkOptions& replay) {
  ARROW_ASSIGN_OR_RAISE(const std::set<std::string> ids, ReplayedIds(catalog, clock, replay));
  ARROW_ASSIGN_OR_RAISE(std::optional<Table> letters,
                        catalog.Load(DeadLetterTableName(HomeOf(replay.table))));
  if (ids.empty() || !letters) return Status::OK();
  FileChanges planned;
  AddData action(
      {.schema = letters->metadata->schema(), .resolve = [&](Draft&, FileChanges& changes) {
         changes = planned;
         return Status::OK();
       }});
  return Commit(catalog, clock, *letters, [&](Draft& draft) -> Status {
    planned = {};
    ARROW_RETURN_NOT_OK(
        RemoveLetters(ids, WithTemporaryFolder(replay.memory_bytes / 2), draft, planned));
    return planned.removed.empty() ? Status::OK() : action.Plan(draft);
  });
}

}  // namespace frazil
