#include "faults/lake.h"

#include <algorithm>
#include <iterator>
#include <ranges>
#include <utility>

#include <arrow/array/array_base.h>
#include <arrow/buffer.h>
#include <arrow/io/memory.h>
#include <arrow/record_batch.h>

#include "catalog/pointer_catalog.h"
#include "iceberg/arrow_literal.h"
#include "iceberg/values.h"
#include "pipeline/verify.h"
#include "storage/location.h"
#include "table/scan/reader.h"

namespace frazil::faults {
namespace {

std::mutex lake_mutex;  // For any lake.

Status NoSuchFile(std::string_view location) {
  return Error(ErrorKind::kFatal, location, " does not exist");
}

// As in an object store, the file appears when it is closed.
class Upload final : public arrow::io::OutputStream {
 public:
  Upload(Storage& storage, std::string_view location) : storage_(storage), location_(location) {}

  Status Write(const void* data, int64_t size) override {
    bytes_.append(static_cast<const char*>(data), size);
    return Status::OK();
  }
  Status Close() override {
    return std::exchange(is_closed_, true) ? Status::OK() : storage_.Write(location_, bytes_);
  }
  Status Abort() override {
    is_closed_ = true;
    return Status::OK();
  }
  Result<int64_t> Tell() const override { return std::ssize(bytes_); }
  bool closed() const override { return is_closed_; }

 private:
  Storage& storage_;
  const std::string location_;
  std::string bytes_;
  bool is_closed_ = false;
};

class MemoryStorage final : public Storage {
 public:
  explicit MemoryStorage(Lake& lake) : lake_(lake) {}

  Result<std::shared_ptr<arrow::io::OutputStream>> Create(std::string_view location) override {
    return std::make_shared<Upload>(*this, location);
  }

  Status Write(std::string_view location, std::string_view bytes) override {
    const std::scoped_lock lock(lake_mutex);
    lake_.files[std::string(location)] = {std::make_shared<std::string>(bytes), lake_.now};
    return Status::OK();
  }

  Result<std::shared_ptr<arrow::io::RandomAccessFile>> Open(std::string_view location,
                                                            std::optional<int64_t>) override {
    ARROW_ASSIGN_OR_RAISE(std::string bytes, Read(location));
    return std::make_shared<arrow::io::BufferReader>(arrow::Buffer::FromString(std::move(bytes)));
  }

  Result<std::string> Read(std::string_view location) override {
    const std::scoped_lock lock(lake_mutex);
    const auto found = lake_.files.find(location);
    if (found == lake_.files.end()) return NoSuchFile(location);
    return *found->second.bytes;
  }

  Result<std::optional<StoredFile>> Stat(std::string_view location) override {
    const std::scoped_lock lock(lake_mutex);
    const auto found = lake_.files.find(location);
    return found == lake_.files.end() ? std::nullopt : std::optional(Described(*found));
  }

  Result<std::vector<StoredFile>> List(std::string_view folder) override {
    const std::scoped_lock lock(lake_mutex);
    const std::string prefix = JoinLocation(folder, "");
    std::vector<StoredFile> files;
    for (auto file = lake_.files.lower_bound(prefix);
         file != lake_.files.end() && file->first.starts_with(prefix); ++file) {
      files.push_back(Described(*file));
    }
    return files;
  }

  Status Delete(std::string_view location) override {
    const std::scoped_lock lock(lake_mutex);
    lake_.files.erase(std::string(location));
    return Status::OK();
  }

 private:
  static StoredFile Described(const std::pair<const std::string, Lake::File>& file) {
    return {file.first, std::ssize(*file.second.bytes), file.second.modified};
  }

  Lake& lake_;
};

class MemoryCatalog final : public PointerCatalog {
 public:
  MemoryCatalog(Lake& lake, Faults& faults, Clock& clock)
      : PointerCatalog(
            std::make_shared<FaultyStorage>(std::make_shared<MemoryStorage>(lake), faults), clock),
        lake_(lake),
        faults_(faults) {}

  ServerDescription Describe() override { return {.address = "memory"}; }

  Result<std::vector<Namespace>> ListNamespaces(const Namespace& parent) override {
    return parent.empty() ? std::vector<Namespace>{{"n"}} : std::vector<Namespace>{};
  }

  Result<std::vector<TableName>> ListTables(const Namespace& levels) override {
    const std::scoped_lock lock(lake_mutex);
    std::vector<TableName> names;
    for (const auto& [name, location] : lake_.pointers) {
      if (name.namespace_levels == levels) names.push_back(name);
    }
    return names;
  }

  Status DropTable(const TableName& name) override {
    const std::scoped_lock lock(lake_mutex);
    lake_.pointers.erase(name);
    return Status::OK();
  }

  Status RenameTable(const Table& table, const TableName& to) override {
    const std::scoped_lock lock(lake_mutex);
    if (!lake_.pointers.emplace(to, lake_.pointers.at(table.name)).second) return NameIsTaken(to);
    lake_.pointers.erase(table.name);
    return Status::OK();
  }

 private:
  static std::optional<std::string> PointerIn(const Lake& lake, const TableName& name) {
    const auto found = lake.pointers.find(name);
    return found == lake.pointers.end() ? std::nullopt : std::optional(found->second);
  }

  Result<std::optional<std::string>> ReadPointer(const TableName& name) override {
    return faults_.Around("catalog.read", [&]() -> Result<std::optional<std::string>> {
      const std::scoped_lock lock(lake_mutex);
      return PointerIn(lake_, name);
    });
  }

  Result<std::string> PrepareNamespace(const TableName& name) override {
    return FindNamespaceFolder(name);
  }
  Result<std::string> FindNamespaceFolder(const TableName& name) override {
    return "s3://lake/" + NamespaceOf(name);
  }
  Status RehearseCommit(const TableName&, const Table*) override { return Status::OK(); }

  Status SwapPointer(const std::optional<std::string>& expected, const Table& next) override {
    return faults_.AroundCommit("catalog.swap", [&lake = lake_, expected, next] {
      std::unique_lock lock(lake_mutex);
      if (PointerIn(lake, next.name) != expected) {
        return Error(ErrorKind::kConflict, "another writer has committed first");
      }
      lake.pointers[next.name] = next.metadata_location;
      lock.unlock();
      if (lake.on_commit) lake.on_commit(next);
      return Status::OK();
    });
  }

  Lake& lake_;
  Faults& faults_;
};

// By name, so that the order in which columns appeared does not count.
iceberg::Schema ComparedColumns(const Table& table) {
  iceberg::Schema columns{.fields = table.metadata->schema().fields};
  if (table.name.name.ends_with("_dead_letters")) {
    std::erase_if(columns.fields,
                  [](const iceberg::Field& field) { return field.name != "record"; });
  }
  std::ranges::sort(columns.fields, {}, &iceberg::Field::name);
  return columns;
}

std::string AsText(const arrow::RecordBatch& batch, const iceberg::Schema& columns, int64_t row) {
  std::string text;
  for (int i = 0; const iceberg::Field& field : columns.fields) {
    const auto& values = *batch.column_data(i++);
    if (values.IsNull(row)) continue;
    const iceberg::Literal value = iceberg::LiteralAt(values, field.type, row);
    const auto* bytes = std::get_if<std::string>(&value);
    text.append(text.empty() ? "" : " ").append(field.name).append("=");
    text += bytes != nullptr ? *bytes : iceberg::ToText(field.type, value);
  }
  return text;
}

Status ForEachTable(Lake& lake, const std::function<Status(Process&, const Table&)>& visit) {
  Process reader(lake);
  for (const TableName& name : lake.pointers | std::views::keys) {
    ARROW_ASSIGN_OR_RAISE(const std::optional<Table> table, reader.catalog->Load(name));
    ARROW_RETURN_NOT_OK(WithContext(visit(reader, *table), ToString(name)));
  }
  return Status::OK();
}

}  // namespace

void Lake::Pass(Duration duration) {
  const std::scoped_lock lock(lake_mutex);
  now += duration;
}

WallTime ProcessClock::Now() {
  const std::scoped_lock lock(lake_mutex);
  return lake_.now + skew.load();
}

void ProcessClock::Sleep(Duration duration) {
  slept_ = slept_.load() + duration;
  lake_.Pass(duration);
}

Process::Process(Lake& lake)
    : clock(lake),
      catalog(std::make_shared<FaultyCatalog>(std::make_shared<MemoryCatalog>(lake, faults, clock),
                                              faults)) {}

Result<Rows> RowsOf(const Table& table) {
  const iceberg::Schema columns = ComparedColumns(table);
  ARROW_ASSIGN_OR_RAISE(const ScanPlan plan, PlanScan(table, table.metadata->Head()));
  ARROW_ASSIGN_OR_RAISE(const auto reader, TableReader::Make(table, {.columns = columns}));
  Rows rows;
  const auto add = [&](const std::shared_ptr<arrow::RecordBatch>& batch) {
    for (int64_t row = 0; row < batch->num_rows(); ++row) rows.insert(AsText(*batch, columns, row));
    return Status::OK();
  };
  for (const ScanTask& task : plan.tasks) ARROW_RETURN_NOT_OK(reader->ForEachBatch(task, add));
  return rows;
}

Result<Contents> ContentsOf(Lake& lake) {
  Contents contents;
  ARROW_RETURN_NOT_OK(ForEachTable(lake, [&](Process&, const Table& table) -> Status {
    if (table.name.name.ends_with("_positions")) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(Rows rows, RowsOf(table));
    if (!rows.empty()) contents[table.name.name] = std::move(rows);
    return Status::OK();
  }));
  return contents;
}

Status VerifyAll(Lake& lake, bool checks_progress) {
  return ForEachTable(lake, [&](Process& reader, const Table& table) -> Status {
    ARROW_ASSIGN_OR_RAISE(const Verification result,
                          Verify(*reader.catalog, reader.clock, table, {}));
    for (const Finding& finding : result.findings) {
      if (!checks_progress && finding.check == "progress") continue;
      return Error(ErrorKind::kFatal, finding.place, ": ", finding.problem);
    }
    return Status::OK();
  });
}

Status ExpectSame(const Contents& found, const Contents& expected) {
  std::string text;
  const auto describe = [&](const Contents& these, const Contents& those, std::string_view verb) {
    for (const auto& [name, rows] : these) {
      const auto others = those.find(name);
      std::vector<std::string> surplus;
      std::ranges::set_difference(rows, others == those.end() ? Rows() : others->second,
                                  std::back_inserter(surplus));
      for (const std::string& row : surplus) text += Concat("\n  ", name, verb, row);
    }
  };
  describe(expected, found, " lacks ");
  describe(found, expected, " should not have ");
  return text.empty() ? Status::OK() : Error(ErrorKind::kFatal, "wrong rows", text);
}

}  // namespace frazil::faults
