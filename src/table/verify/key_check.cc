#include <algorithm>
#include <functional>
#include <map>
#include <string>
#include <utility>

#include <arrow/array/array_base.h>
#include <arrow/record_batch.h>
#include <xxhash.h>

#include "base/units.h"
#include "iceberg/arrow_literal.h"
#include "iceberg/values.h"
#include "table/scan/reader.h"
#include "table/upsert/keys.h"
#include "table/verify/checks.h"
#include "table/write/batches.h"
#include "table/write/row_keys.h"

namespace frazil {
namespace {

// Wide enough that two keys never share one by chance.
using Hash = std::pair<uint64_t, uint64_t>;

constexpr size_t kMaxNamed = 10;

class KeyCheck {
 public:
  KeyCheck(iceberg::Schema columns, const std::vector<iceberg::FieldId>& key, TableReader& reader,
           std::span<const ScanTask> tasks)
      : columns_(std::move(columns)), reader_(reader), tasks_(tasks) {
    for (const iceberg::FieldId id : key) fields_.push_back({.source = id});
  }

  // Looks among the keys whose hashes fall into one of so many shares.
  Status FindRepeats(uint64_t share, uint64_t shares, size_t expected) {
    std::vector<Hash> hashes;
    hashes.reserve(expected);
    ARROW_RETURN_NOT_OK(
        ForEachRow([&](Hash hash, const ScanTask&, const arrow::RecordBatch&, int64_t) {
          if (hash.first % shares == share) hashes.push_back(hash);
        }));
    std::ranges::sort(hashes);
    for (size_t i = 1; i < hashes.size(); ++i) {
      if (hashes[i] != hashes[i - 1] || (i > 1 && hashes[i] == hashes[i - 2])) continue;
      if (std::cmp_less(repeated_keys_++, kMaxNamed)) named_.try_emplace(hashes[i]);
    }
    return Status::OK();
  }

  Status Report(Findings& findings) {
    if (named_.empty()) return Status::OK();
    ARROW_RETURN_NOT_OK(ForEachRow(
        [&](Hash hash, const ScanTask& task, const arrow::RecordBatch& rows, int64_t row) {
          const auto found = named_.find(hash);
          if (found == named_.end() || found->second.rows++ > 0) return;
          found->second.key = KeyAsText(rows, row);
          found->second.first_file = task.data.file.path;
        }));
    for (const auto& [hash, repeat] : named_) {
      findings.Add({"keys", repeat.key,
                    Concat(FormatCount(repeat.rows, "row"), " have this key, the first of them in ",
                           repeat.first_file)});
    }
    if (const int64_t others = repeated_keys_ - std::ssize(named_); others > 0) {
      findings.Add({"keys", FormatCount(others, "more key"), "several rows have each"});
    }
    return Status::OK();
  }

 private:
  struct Repeat {
    int64_t rows = 0;
    std::string key;
    std::string first_file;
  };

  using Visitor =
      std::function<void(Hash, const ScanTask&, const arrow::RecordBatch&, int64_t row)>;

  Status ForEachRow(const Visitor& visit) const {
    for (const ScanTask& task : tasks_) {
      const auto visit_rows = [&](const BatchPtr& rows) -> Status {
        ARROW_ASSIGN_OR_RAISE(const auto keys, SortKeys(*rows, columns_, {}, fields_));
        for (int64_t row = 0; row < rows->num_rows(); ++row) {
          const std::string_view key = ValueBytes(*keys->data(), row);
          const XXH128_hash_t hash = XXH3_128bits(key.data(), key.size());
          visit({hash.high64, hash.low64}, task, *rows, row);
        }
        return Status::OK();
      };
      ARROW_RETURN_NOT_OK(reader_.ForEachBatch(task, visit_rows));
    }
    return Status::OK();
  }

  std::string KeyAsText(const arrow::RecordBatch& rows, int64_t row) const {
    std::string text;
    for (const iceberg::SortField& field : fields_) {
      const auto path = iceberg::PathTo(columns_, field.source);
      const iceberg::Type& type = path.back()->type;
      const auto values = ColumnAt(rows, ColumnPathOf(columns_, field.source)).ValueOr(nullptr);
      iceberg::Literal value;
      if (values && values->IsValid(row)) value = iceberg::LiteralAt(*values->data(), type, row);
      text += Concat(text.empty() ? "" : ", ", iceberg::DottedName(path), " = ",
                     iceberg::ToText(type, value));
    }
    return text;
  }

  const iceberg::Schema columns_;
  std::vector<iceberg::SortField> fields_;
  TableReader& reader_;
  const std::span<const ScanTask> tasks_;
  int64_t repeated_keys_ = 0;
  std::map<Hash, Repeat> named_;
};

}  // namespace

Status CheckKeys(const Table& table, std::span<const ScanTask> tasks,
                 const std::vector<iceberg::FieldId>& key, int64_t memory_bytes,
                 Findings& findings) {
  iceberg::Schema columns = KeyColumns(table.metadata->schema(), {.columns = key});
  ARROW_ASSIGN_OR_RAISE(const auto reader, TableReader::Make(table, {.columns = columns}));
  KeyCheck check(std::move(columns), key, *reader, tasks);
  uint64_t rows = 0;
  for (const ScanTask& task : tasks) rows += task.data.file.records;
  const uint64_t shares = rows * sizeof(Hash) / memory_bytes + 1;
  for (uint64_t share = 0; share < shares; ++share) {
    ARROW_RETURN_NOT_OK(check.FindRepeats(share, shares, rows / shares + rows / shares / 64));
  }
  return check.Report(findings);
}

}  // namespace frazil
