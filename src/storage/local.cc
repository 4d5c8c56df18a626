#include "storage/local.h"

#include <cerrno>
#include <set>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include <arrow/io/file.h>
#include <arrow/io/interfaces.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/random.h"
#include "storage/location.h"

namespace frazil {
namespace {

namespace fs = std::filesystem;

std::string_view Remedy(int error) {
  switch (error) {
    case ENOSPC:
    case EDQUOT:
      return ". The disk is full: free some space and run the command again";
    case EFBIG:
      return ". Raise the limit on file sizes (ulimit -f), or lower write.target-file-size-bytes";
    case EACCES:
    case EPERM:
      return ". Give this user access to it and to the folders above it, or choose another place";
    case EROFS:
      return ". Choose a place that can be written to";
    case EMFILE:
      return ". Raise the limit on open files (ulimit -n)";
    default:
      return "";
  }
}

Status Failure(std::string_view action, const fs::path& path, int error = errno) {
  return Error(ErrorKind::kFatal, "cannot ", action, " ", path.native(), ": ",
               std::generic_category().message(error), Remedy(error));
}

bool IsMissing(int error) { return error == ENOENT || error == ENOTDIR; }

class Descriptor {
 public:
  explicit Descriptor(int fd) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(other.Release()) {}
  ~Descriptor() {
    if (is_open()) ::close(fd_);
  }

  int get() const { return fd_; }
  bool is_open() const { return fd_ >= 0; }
  int Release() { return std::exchange(fd_, -1); }

 private:
  int fd_;
};

fs::path FolderOf(const fs::path& path) {
  return path.has_parent_path() ? path.parent_path() : fs::path(".");
}

Result<Descriptor> CreateFile(const fs::path& path) {
  const auto create = [&] {
    return ::open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
  };
  int fd = create();
  if (fd < 0 && errno == ENOENT) {
    ARROW_RETURN_NOT_OK(CreateFolders(FolderOf(path)));
    fd = create();
  }
  if (fd < 0) return Failure("create", path);
  return Descriptor(fd);
}

// Writes to `descriptor`, and names `path` in its errors.
class SyncedFile final : public arrow::io::OutputStream {
 public:
  SyncedFile(Descriptor descriptor, fs::path path)
      : descriptor_(std::move(descriptor)), path_(std::move(path)) {}

  using OutputStream::Write;
  Status Write(const void* data, int64_t size) override {
    const auto* bytes = static_cast<const char*>(data);
    while (size > 0) {
      const ssize_t written = ::write(descriptor_.get(), bytes, static_cast<size_t>(size));
      if (written < 0 && errno == EINTR) continue;
      if (written < 0) return failure_ = Failure("write", path_);
      bytes += written;
      size -= written;
      position_ += written;
    }
    StartWriteBack();
    return Status::OK();
  }

  // Makes the bytes durable, but not the name.
  Status CloseFile() {
    if (closed() || !failure_.ok()) return failure_;
    if (::fsync(descriptor_.get()) != 0 || ::close(descriptor_.Release()) != 0) {
      failure_ = Failure("write", path_);
    }
    return failure_;
  }

  Status Close() override {
    if (closed()) return failure_;
    ARROW_RETURN_NOT_OK(CloseFile());
    return failure_ = SyncFolder(FolderOf(path_));
  }

  Status Abort() override {
    if (!closed()) ::close(descriptor_.Release());
    return Status::OK();
  }

  Result<int64_t> Tell() const override { return position_; }
  bool closed() const override { return !descriptor_.is_open(); }

 private:
  // The disk works while the rest is encoded, which leaves Close() little to wait for.
  void StartWriteBack() {
    constexpr int64_t kStep = int64_t{2} << 20;
    if (position_ - written_back_ < kStep) return;
#ifdef __linux__
    ::sync_file_range(descriptor_.get(), written_back_, position_ - written_back_,
                      SYNC_FILE_RANGE_WRITE);
#endif
    written_back_ = position_;
  }

  Descriptor descriptor_;
  fs::path path_;
  int64_t position_ = 0;
  int64_t written_back_ = 0;
  // A second fsync() can succeed though the first lost data, so a failure is for good.
  Status failure_;
};

Result<fs::path> PathOf(std::string_view location) {
  const std::optional<std::string> path = LocalPathOf(location);
  if (!path || path->contains('\0')) {
    return Error(ErrorKind::kUsage, Quoted(location), " is not a path on this machine");
  }
  return fs::path(*path);
}

// Nothing if nothing is there.
Result<std::optional<struct stat>> StatPath(const fs::path& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) == 0) return status;
  if (IsMissing(errno)) return std::nullopt;
  return Failure("look at", path);
}

StoredFile Describe(std::string location, const struct stat& status) {
  const auto modified = std::chrono::seconds(status.st_mtim.tv_sec) +
                        std::chrono::nanoseconds(status.st_mtim.tv_nsec);
  return {.location = std::move(location),
          .size = status.st_size,
          .modified = std::chrono::sys_time<std::chrono::nanoseconds>(modified)};
}

class FolderWalk {
 public:
  Status Visit(const fs::path& folder, std::string_view location, const struct stat& status) {
    // Links can lead in a circle.
    if (!seen_.emplace(status.st_dev, status.st_ino).second) return Status::OK();
    std::error_code error;
    for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
      ARROW_ASSIGN_OR_RAISE(const auto child, StatPath(entry->path()));
      if (!child) continue;
      std::string child_location = JoinLocation(location, entry->path().filename().native());
      if (S_ISDIR(child->st_mode)) {
        ARROW_RETURN_NOT_OK(Visit(entry->path(), child_location, *child));
      } else if (S_ISREG(child->st_mode)) {
        files_.push_back(Describe(std::move(child_location), *child));
      }
    }
    if (error && !IsMissing(error.value())) return Failure("list", folder, error.value());
    return Status::OK();
  }

  std::vector<StoredFile> files() && { return std::move(files_); }

 private:
  std::set<std::pair<dev_t, ino_t>> seen_;
  std::vector<StoredFile> files_;
};

Status WriteThrough(const fs::path& temporary, const fs::path& path, std::string_view bytes) {
  ARROW_ASSIGN_OR_RAISE(Descriptor descriptor, CreateFile(temporary));
  SyncedFile file(std::move(descriptor), path);
  ARROW_RETURN_NOT_OK(file.Write(bytes));
  ARROW_RETURN_NOT_OK(file.CloseFile());
  if (::rename(temporary.c_str(), path.c_str()) != 0) return Failure("write", path);
  return SyncFolder(FolderOf(path));
}

class LocalStorage final : public Storage {
 public:
  Result<std::shared_ptr<arrow::io::OutputStream>> Create(std::string_view location) override {
    ARROW_ASSIGN_OR_RAISE(fs::path path, PathOf(location));
    ARROW_ASSIGN_OR_RAISE(Descriptor descriptor, CreateFile(path));
    return std::make_shared<SyncedFile>(std::move(descriptor), std::move(path));
  }

  Status Write(std::string_view location, std::string_view bytes) override {
    ARROW_ASSIGN_OR_RAISE(const fs::path path, PathOf(location));
    const fs::path temporary = FolderOf(path) / ("." + RandomUuid() + ".tmp");
    Status status = WriteThrough(temporary, path, bytes);
    if (!status.ok()) ::unlink(temporary.c_str());
    return status;
  }

  Result<std::shared_ptr<arrow::io::RandomAccessFile>> Open(
      std::string_view location, std::optional<int64_t> /*size*/) override {
    ARROW_ASSIGN_OR_RAISE(const fs::path path, PathOf(location));
    Descriptor descriptor(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
    struct stat status{};
    if (!descriptor.is_open() || ::fstat(descriptor.get(), &status) != 0) {
      return Failure("read", path);
    }
    if (S_ISDIR(status.st_mode)) return Failure("read", path, EISDIR);
    ARROW_ASSIGN_OR_RAISE(auto file, WithContext(arrow::io::ReadableFile::Open(descriptor.get()),
                                                 "cannot read ", path.native()));
    descriptor.Release();
    return file;
  }

  Result<std::string> Read(std::string_view location) override {
    ARROW_ASSIGN_OR_RAISE(const auto file, Open(location, std::nullopt));
    ARROW_ASSIGN_OR_RAISE(const int64_t size, file->GetSize());
    std::string bytes(static_cast<size_t>(size), '\0');
    ARROW_ASSIGN_OR_RAISE(const int64_t read,
                          WithContext(file->Read(size, bytes.data()), "cannot read ", location));
    bytes.resize(static_cast<size_t>(read));
    return bytes;
  }

  Result<std::optional<StoredFile>> Stat(std::string_view location) override {
    ARROW_ASSIGN_OR_RAISE(const fs::path path, PathOf(location));
    ARROW_ASSIGN_OR_RAISE(const auto status, StatPath(path));
    if (!status || S_ISDIR(status->st_mode)) return std::nullopt;
    return Describe(std::string(location), *status);
  }

  Result<std::vector<StoredFile>> List(std::string_view folder) override {
    ARROW_ASSIGN_OR_RAISE(const fs::path path, PathOf(folder));
    ARROW_ASSIGN_OR_RAISE(const auto status, StatPath(path));
    FolderWalk walk;
    if (status && S_ISDIR(status->st_mode)) ARROW_RETURN_NOT_OK(walk.Visit(path, folder, *status));
    return std::move(walk).files();
  }

  Status Delete(std::string_view location) override {
    ARROW_ASSIGN_OR_RAISE(const fs::path path, PathOf(location));
    if (::unlink(path.c_str()) != 0 && !IsMissing(errno)) return Failure("delete", path);
    return Status::OK();
  }
};

}  // namespace

std::shared_ptr<Storage> MakeLocalStorage() { return std::make_shared<LocalStorage>(); }

Status SyncFile(const fs::path& file) {
  const Descriptor descriptor(::open(file.c_str(), O_RDONLY | O_CLOEXEC));
  if (!descriptor.is_open()) return Failure("open", file);
  return ::fsync(descriptor.get()) == 0 ? Status::OK() : Failure("sync", file);
}

Status SyncFolder(const fs::path& folder) {
  const Descriptor descriptor(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!descriptor.is_open()) return Failure("open", folder);
  // Some network file systems cannot sync a folder, and need not.
  if (::fsync(descriptor.get()) != 0 && errno != EINVAL) return Failure("sync", folder);
  return Status::OK();
}

Status CreateFolders(const fs::path& folder) {
  int result = ::mkdir(folder.c_str(), 0777);
  if (result != 0 && errno == ENOENT && FolderOf(folder) != folder) {
    ARROW_RETURN_NOT_OK(CreateFolders(FolderOf(folder)));
    result = ::mkdir(folder.c_str(), 0777);
  }
  if (result == 0) return SyncFolder(FolderOf(folder));
  if (errno != EEXIST) return Failure("create the folder", folder);
  std::error_code ignored;
  if (!fs::is_directory(folder, ignored)) return Failure("create the folder", folder, EEXIST);
  return Status::OK();
}

}  // namespace frazil
