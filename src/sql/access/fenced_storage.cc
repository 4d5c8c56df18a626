#include "sql/access/fenced_storage.h"

#include <algorithm>
#include <utility>

#include "base/cause.h"
#include "storage/location.h"
#include "table/maintain/removal.h"

namespace frazil::sql {
namespace {

std::string AsFolder(std::string_view location) { return JoinLocation(PlainForm(location), ""); }

class FencedStorage final : public Storage {
 public:
  explicit FencedStorage(const Table& table)
      : real_(table.storage), folders_{AsFolder(table.metadata->location)} {
    for (const std::string_view key : kFolderProperties) {
      if (const auto folder = FindProperty(table.metadata->properties, key)) {
        folders_.push_back(AsFolder(*folder));
      }
    }
  }

  const std::shared_ptr<Storage>& real() const { return real_; }

  Result<std::shared_ptr<arrow::io::OutputStream>> Create(std::string_view location) override {
    ARROW_RETURN_NOT_OK(Admit(location));
    return real_->Create(location);
  }
  Status Write(std::string_view location, std::string_view bytes) override {
    ARROW_RETURN_NOT_OK(Admit(location));
    return real_->Write(location, bytes);
  }
  Result<std::shared_ptr<arrow::io::RandomAccessFile>> Open(std::string_view location,
                                                            std::optional<int64_t> size) override {
    ARROW_RETURN_NOT_OK(Admit(location));
    return real_->Open(location, size);
  }
  Result<std::string> Read(std::string_view location) override {
    ARROW_RETURN_NOT_OK(Admit(location));
    return real_->Read(location);
  }
  Result<std::optional<StoredFile>> Stat(std::string_view location) override {
    ARROW_RETURN_NOT_OK(Admit(location));
    return real_->Stat(location);
  }
  Result<std::vector<StoredFile>> List(std::string_view folder) override {
    ARROW_RETURN_NOT_OK(Admit(folder));
    return real_->List(folder);
  }
  Status Delete(std::string_view location) override {
    ARROW_RETURN_NOT_OK(Admit(location));
    return real_->Delete(location);
  }

  Status Admit(std::string_view location) const override {
    const std::string plain = AsFolder(location);
    const auto holds = [&](const std::string& folder) { return plain.starts_with(folder); };
    // The system would end a path at a zero byte, and a store may resolve dots.
    if (std::ranges::any_of(folders_, holds) && !location.contains('\0') &&
        !plain.contains("/../")) {
      return Status::OK();
    }
    return Refuse(Cause::kDenied, "permission denied: ", Quoted(location),
                  " is outside the table's ", "folder. Only an administrator may use it");
  }

 private:
  const std::shared_ptr<Storage> real_;
  std::vector<std::string> folders_;
};

}  // namespace

Table Fenced(Table table) {
  table = Unfenced(std::move(table));
  table.storage = std::make_shared<FencedStorage>(table);
  return table;
}

Table Unfenced(Table table) {
  if (const auto fenced = std::dynamic_pointer_cast<FencedStorage>(table.storage)) {
    table.storage = fenced->real();
  }
  return table;
}

}  // namespace frazil::sql
