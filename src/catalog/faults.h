// A Catalog and a Storage that fail on demand. For tests only.
#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include <arrow/io/interfaces.h>

#include "catalog/catalog.h"
#include "storage/storage.h"

namespace frazil {

enum class Fault : uint8_t {
  kNone,
  kRefuse,     // The call has no effect, and may be tried again.
  kDeny,       // The call has no effect, and trying again is no use.
  kLoseReply,  // The call has its effect, and seems to fail.
  kDelay,      // A commit seems to fail, and is still on its way. For other calls, as kLoseReply.
};

// Decides the fate of each call of the wrappers that share it.
struct Faults {
  // Gets a name such as "storage.write". It may take its time. If it is empty, nothing fails.
  std::function<Fault(std::string_view call)> choose;
  // Gets the commits that are still on their way.
  std::function<void(std::function<void()> commit)> on_delayed;
  int calls = 0;

  template <typename Call>
  auto Around(std::string_view name, const Call& call) -> decltype(call()) {
    return Apply(Choose(name), name, call, ErrorKind::kRetryable);
  }

  // `commit` owns all that it uses.
  template <typename Call>
  auto AroundCommit(std::string_view name, const Call& commit) -> decltype(commit()) {
    const Fault fault = Choose(name);
    if (fault != Fault::kDelay) return Apply(fault, name, commit, ErrorKind::kCommitUnknown);
    on_delayed([commit] { std::ignore = commit(); });
    return Error(ErrorKind::kCommitUnknown, "injected: ", name, " timed out");
  }

 private:
  Fault Choose(std::string_view name) {
    ++std::atomic_ref(calls);
    return choose ? choose(name) : Fault::kNone;
  }

  template <typename Call>
  static auto Apply(Fault fault, std::string_view name, const Call& call, ErrorKind lost_reply)
      -> decltype(call()) {
    if (fault == Fault::kNone) return call();
    if (fault == Fault::kRefuse)
      return Error(ErrorKind::kRetryable, "injected: ", name, " refused");
    if (fault == Fault::kDeny) return Error(ErrorKind::kFatal, "injected: ", name, " denied");
    std::ignore = call();
    return Error(lost_reply, "injected: the reply to ", name, " was lost");
  }
};

class FaultyUpload final : public arrow::io::OutputStream {
 public:
  FaultyUpload(std::shared_ptr<arrow::io::OutputStream> real, Faults& faults)
      : real_(std::move(real)), faults_(faults) {}

  Status Write(const void* data, int64_t size) override { return real_->Write(data, size); }
  Status Close() override {
    return closed() ? Status::OK()
                    : faults_.Around("storage.close", [&] { return real_->Close(); });
  }
  Status Abort() override { return real_->Abort(); }
  Result<int64_t> Tell() const override { return real_->Tell(); }
  bool closed() const override { return real_->closed(); }

 private:
  std::shared_ptr<arrow::io::OutputStream> real_;
  Faults& faults_;
};

class FaultyStorage final : public Storage {
 public:
  FaultyStorage(std::shared_ptr<Storage> real, Faults& faults)
      : real_(std::move(real)), faults_(faults) {}

  Result<std::shared_ptr<arrow::io::OutputStream>> Create(std::string_view location) override {
    ARROW_ASSIGN_OR_RAISE(
        auto stream, faults_.Around("storage.create", [&] { return real_->Create(location); }));
    return std::make_shared<FaultyUpload>(std::move(stream), faults_);
  }
  Status Write(std::string_view location, std::string_view bytes) override {
    return faults_.Around("storage.write", [&] { return real_->Write(location, bytes); });
  }
  Result<std::shared_ptr<arrow::io::RandomAccessFile>> Open(std::string_view location,
                                                            std::optional<int64_t> size) override {
    return faults_.Around("storage.open", [&] { return real_->Open(location, size); });
  }
  Result<std::string> Read(std::string_view location) override {
    return faults_.Around("storage.read", [&] { return real_->Read(location); });
  }
  Result<std::optional<StoredFile>> Stat(std::string_view location) override {
    return faults_.Around("storage.stat", [&] { return real_->Stat(location); });
  }
  Result<std::vector<StoredFile>> List(std::string_view folder) override {
    return faults_.Around("storage.list", [&] { return real_->List(folder); });
  }
  Status Delete(std::string_view location) override {
    return faults_.Around("storage.delete", [&] { return real_->Delete(location); });
  }

 private:
  std::shared_ptr<Storage> real_;
  Faults& faults_;
};

// One thread at a time.
class FaultyCatalog final : public Catalog {
 public:
  // Gets the real commit, to run now, later or never, and returns what the writer is to hear.
  using Interceptor = std::function<Status(const std::function<Status()>& commit)>;

  FaultyCatalog(std::shared_ptr<Catalog> real, Faults& faults)
      : real_(std::move(real)), faults_(faults) {}

  // Each serves one commit, in the order given.
  void OnNextCommit(Interceptor interceptor) { interceptors_.push_back(std::move(interceptor)); }

  Result<std::optional<Table>> Load(const TableName& name) override {
    return faults_.Around("catalog.load", [&] { return real_->Load(name); });
  }

  Result<Table> StageCreate(const TableName& name,
                            const iceberg::TableDefinition& definition) override {
    return faults_.Around("catalog.stage_create",
                          [&] { return real_->StageCreate(name, definition); });
  }

  Result<Table> Commit(const Table& base, const iceberg::TableChange& change) override {
    if (interceptors_.empty()) {
      return faults_.AroundCommit(
          "catalog.commit", [real = real_, base, change] { return real->Commit(base, change); });
    }
    const Interceptor intercept = std::move(interceptors_.front());
    interceptors_.pop_front();
    const auto result = std::make_shared<Result<Table>>();
    ARROW_RETURN_NOT_OK(intercept([this, base, change, result] {
      *result = real_->Commit(base, change);
      return result->status();
    }));
    return *result;
  }

  Result<std::vector<Namespace>> ListNamespaces(const Namespace& parent) override {
    return faults_.Around("catalog.list_namespaces", [&] { return real_->ListNamespaces(parent); });
  }
  Result<std::vector<TableName>> ListTables(const Namespace& levels) override {
    return faults_.Around("catalog.list_tables", [&] { return real_->ListTables(levels); });
  }
  ServerDescription Describe() override { return real_->Describe(); }
  Result<Rehearsal> Rehearse(const TableName& name, const Table* existing) override {
    return real_->Rehearse(name, existing);
  }
  Status DropTable(const TableName& name) override {
    return faults_.Around("catalog.drop_table", [&] { return real_->DropTable(name); });
  }
  Status RenameTable(const Table& table, const TableName& to) override {
    return faults_.Around("catalog.rename_table", [&] { return real_->RenameTable(table, to); });
  }
  Status RegisterTable(const TableName& name, const std::string& metadata_location) override {
    return faults_.Around("catalog.register_table",
                          [&] { return real_->RegisterTable(name, metadata_location); });
  }

 private:
  std::shared_ptr<Catalog> real_;
  Faults& faults_;
  std::deque<Interceptor> interceptors_;
};

}  // namespace frazil
