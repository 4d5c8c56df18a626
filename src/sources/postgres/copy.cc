#include "sources/postgres/copy.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include <arrow/util/thread_pool.h>

#include "sources/postgres/copy_stream.h"
#include "sources/postgres/pile.h"

namespace frazil::postgres {
namespace {

constexpr int64_t kPagesPerPart = 2048;  // 16 MiB
constexpr int64_t kMaxParts = 4;
constexpr size_t kHeaderBytes = 19;  // A signature, flags, and the length of an extension: none.
constexpr std::string_view kTrailer = "\xFF\xFF";

// A table that ALTER TABLE has rewritten since the snapshot looks empty in it. The catalog's rows
// are the snapshot's, and the function tells of now.
Status CheckNotRewritten(CopyStream& stream, uint32_t table) {
  ARROW_ASSIGN_OR_RAISE(
      const auto row,
      stream.Run(Concat("SELECT 1 FROM pg_class WHERE (oid = ", table,
                        " OR oid IN (SELECT relid FROM pg_partition_tree(", table,
                        "))) AND relfilenode <> 0 AND relfilenode <> pg_relation_filenode(oid)")));
  return row.empty()
             ? Status::OK()
             : Error(ErrorKind::kRetryable, "the table was rewritten before its copy began");
}

}  // namespace

std::string SelectOf(const Relation& relation, const std::string& from) {
  std::string list;
  for (const auto& [name, type] : relation.columns) {
    const std::string column = QuotedName(name);
    // A cast to text need not give the text of the stream, and IS NULL looks inside a composite.
    const std::string as_text =
        type.type.kind == iceberg::TypeKind::kDecimal
            ? column + "::text"
            : Concat("CASE WHEN num_nulls(", column, ") = 0 THEN concat(", column, ") END");
    list += (list.empty() ? "" : ", ") + (type.has_binary_form ? column : as_text);
  }
  return Concat("SELECT ", list, " FROM ", from);
}

std::vector<std::string> SelectsOf(const Relation& relation, const PublishedTable& table) {
  const std::string all =
      SelectOf(relation, Concat(table.is_partitioned ? "" : "ONLY ", QuotedName(table.schema), ".",
                                QuotedName(table.name), " WHERE (",
                                table.row_filter.empty() ? "true" : table.row_filter, ")"));
  const int64_t parts =
      std::clamp<int64_t>(table.pages / kPagesPerPart, 1,
                          std::min<int64_t>(kMaxParts, arrow::GetCpuThreadPoolCapacity()));
  std::vector<std::string> selects(parts, all);
  // The size is an estimate, so the last range is open.
  for (int64_t i = 1; i < parts; ++i) {
    const std::string border = Concat("'(", table.pages * i / parts, ",0)'");
    selects[i - 1] += " AND ctid < " + border;
    selects[i] += " AND ctid >= " + border;
  }
  return selects;
}

Copy::Copy(Endpoint endpoint, CopyPlan plan)
    : endpoint_(std::move(endpoint)), plan_(std::move(plan)), running_(plan_.selects.size()) {
  for (const std::string& select : plan_.selects) {
    workers_.emplace_back([this, &select](const std::stop_token& stop) {
      const Status status = Run(select, stop);
      const std::scoped_lock lock(mutex_);
      failure_ &= status;
      --running_;
      changed_.notify_all();
    });
  }
}

Status Copy::Run(const std::string& select, const std::stop_token& stop) {
  ARROW_ASSIGN_OR_RAISE(PostgresConnection connection, endpoint_.Connect());
  CopyStream stream(std::move(connection));
  ARROW_RETURN_NOT_OK(stream.LiftTransactionTimeout());
  ARROW_RETURN_NOT_OK(stream.Run("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"));
  if (!plan_.snapshot.empty())
    ARROW_RETURN_NOT_OK(stream.Run("SET TRANSACTION SNAPSHOT '" + plan_.snapshot + "'"));
  ARROW_RETURN_NOT_OK(stream.Run("COPY (" + select + ") TO STDOUT (FORMAT binary)"));
  Pile pile;
  for (size_t header = kHeaderBytes; !stream.has_ended() && !stop.stop_requested();) {
    ARROW_ASSIGN_OR_RAISE(std::optional<std::string_view> row,
                          stream.Receive(std::chrono::milliseconds(100)));
    if (row) row->remove_prefix(std::min(row->size(), std::exchange(header, 0)));
    if (!row || row->empty() || row == kTrailer) continue;
    if (pile.empty()) pile.Reserve(plan_.chunk_bytes);
    pile.Add(kCopiedRow, *row, plan_.lsn);
    if (pile.bytes() >= plan_.chunk_bytes) Give(pile.Take(), stop);
  }
  if (!pile.empty()) Give(pile.Take(), stop);
  return plan_.table && stream.has_ended() ? CheckNotRewritten(stream, *plan_.table) : Status::OK();
}

void Copy::Give(Records records, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, stop, [&] { return ready_.size() < plan_.selects.size(); });
  ready_.push_back(std::move(records));
  changed_.notify_all();
}

Result<std::optional<Records>> Copy::Next(Duration wait) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, wait, [&] { return !ready_.empty() || running_ == 0 || !failure_.ok(); });
  ARROW_RETURN_NOT_OK(failure_);
  if (ready_.empty()) return std::nullopt;
  Records records = std::move(ready_.front());
  ready_.pop_front();
  changed_.notify_all();
  return records;
}

bool Copy::at_end() const {
  const std::scoped_lock lock(mutex_);
  return running_ == 0 && ready_.empty() && failure_.ok();
}

}  // namespace frazil::postgres
