// Files that an administrator sends, for sources FROM FILES to read.
#include <cerrno>
#include <filesystem>
#include <fstream>
#include <system_error>

#include <fcntl.h>
#include <nlohmann/json.hpp>
#include <unistd.h>

#include "base/cause.h"
#include "base/units.h"
#include "server/execution.h"
#include "server/http/routes.h"
#include "server/service.h"
#include "storage/local.h"

namespace frazil::server::http {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxNameBytes = 200;
constexpr int64_t kMaxFileBytes = int64_t{4} << 30;
constexpr std::string_view kUnfinished = ".part";

Result<fs::path> PathOf(const Service& service, Call& call) {
  ARROW_RETURN_NOT_OK(call.caller->RequireAdministrator("keep files on the server"));
  const std::string& name = call.names["name"];
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '.' || c == '-' || c == '_';
  };
  if (name.size() > kMaxNameBytes || name.starts_with('.') ||
      !std::ranges::all_of(name, is_plain)) {
    return Error(ErrorKind::kUsage, "a file's name has at most ", kMaxNameBytes,
                 " letters, digits, dots, dashes and underscores, and no dot first");
  }
  return (fs::absolute(service.options().state) / "uploads" / name).lexically_normal();
}

Status Failure(const fs::path& path) {
  return Error(ErrorKind::kFatal, "cannot write ", path.native(), " (",
               std::system_category().message(errno), "). Look at the server's disk");
}

// Unfinished files, and those that were dropped on a form that was never sent.
void SweepAbandoned(const fs::path& folder, const sql::Objects& objects) {
  std::error_code ignored;
  const auto yesterday = fs::file_time_type::clock::now() - std::chrono::days(1);
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) {
    const std::string name = entry.path().filename();
    const auto names_it = [&](const auto& object) { return object->text.contains(name); };
    const bool is_unused = name.starts_with('.') || (name.starts_with("console-") &&
                                                     std::ranges::none_of(objects.all(), names_it));
    if (is_unused && entry.last_write_time(ignored) < yesterday) fs::remove(entry, ignored);
  }
}

// A sink sees the file only once it is whole.
Status Finish(const fs::path& draft, const fs::path& path) {
  ARROW_RETURN_NOT_OK(SyncFile(draft));
  if (::link(draft.c_str(), path.c_str()) != 0) return Failure(path);
  ::unlink(draft.c_str());
  return SyncFolder(path.parent_path());
}

Result<Reply> Upload(Service& service, Call& call) {
  ARROW_ASSIGN_OR_RAISE(const fs::path path, PathOf(service, call));
  const fs::path draft = path.parent_path() / Concat(".", call.names["name"], kUnfinished);
  std::error_code error;
  if (fs::exists(path, error)) return Refuse(Cause::kExists, "that file exists already");
  const int64_t offset =
      call.Query("offset").empty() ? 0 : ParseInteger(call.Query("offset")).value_or(-1);
  if (offset != 0 && (std::cmp_not_equal(fs::file_size(draft, error), offset) || error)) {
    return Error(ErrorKind::kUsage, "the offset is not the number of bytes that have come so far");
  }
  ARROW_ASSIGN_OR_RAISE(const std::string body, call.Body(kMaxRequestBytes));
  const int64_t size = offset + std::ssize(body);
  if (size > kMaxFileBytes) {
    return Refuse(Cause::kTooLarge, "a file has at most ", FormatSize(kMaxFileBytes),
                  ". Put it in a folder or a bucket that the server can read");
  }
  ARROW_RETURN_NOT_OK(CreateFolders(path.parent_path()));
  if (offset == 0) SweepAbandoned(path.parent_path(), service.definitions()->objects);
  std::ofstream file(draft, std::ios::binary | (offset == 0 ? std::ios::trunc : std::ios::app));
  if (!(file << body << std::flush)) return Failure(draft);
  if (call.Query("more") != "true") ARROW_RETURN_NOT_OK(Finish(draft, path));
  return JsonReply({{"path", path.native()}, {"bytes", size}});
}

Result<Reply> Remove(Service& service, Call& call) {
  ARROW_ASSIGN_OR_RAISE(const fs::path path, PathOf(service, call));
  if (::unlink(path.c_str()) != 0 && errno != ENOENT) return Failure(path);
  return Reply{.status = 204};
}

}  // namespace

std::vector<Route> UploadRoutes(Service& service) {
  return {{"PUT", "/v1/uploads/{name}",
           "Keeps a file, and gives its path. Send a large one in parts: each with ?offset=BYTES, "
           "and all but the last with &more=true.",
           std::bind_front(Upload, std::ref(service))},
          {"DELETE", "/v1/uploads/{name}", "Deletes such a file.",
           std::bind_front(Remove, std::ref(service))}};
}

}  // namespace frazil::server::http
