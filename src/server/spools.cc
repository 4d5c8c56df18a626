#include "server/spools.h"

#include "base/cause.h"
#include "base/hex.h"
#include "base/log.h"
#include "base/random.h"
#include "base/url.h"
#include "sql/sink.h"
#include "sql/sources/webhook.h"
#include "storage/wire.h"

namespace frazil::server {
namespace {

// A name may be longer than a folder's, be "..", or differ from another only in letter case.
std::string FolderName(const std::string& source) {
  return PercentEncode(source).substr(0, 100) + "-" + Hex(wire::Sha256(source)).substr(0, 16);
}

}  // namespace

void Spools::Follow(const Definitions& definitions) {
  std::map<std::string, Entry> next;
  for (const auto& source : definitions.objects.All<sql::SourceDefinition>()) {
    if (const auto* const hook = WebhookOf(*source))
      next[source->name].max_bytes = hook->max_spool_bytes;
  }
  for (const auto& sink : definitions.sinks) {
    for (const auto& [spelling, source] : sink->sources) {
      if (WebhookOf(*source) != nullptr) next[source->name].readers.insert(UseOf(*sink, spelling));
    }
  }
  const std::scoped_lock lock(mutex_);
  if (!std::exchange(has_followed_, true)) SetAsideOthers(next);
  for (auto& [source, entry] : entries_) {
    if (const auto kept = next.find(source); kept != next.end()) {
      kept->second.spool = entry.spool;
      if (entry.spool) entry.spool->SetReaders(kept->second.readers, kept->second.max_bytes);
      continue;
    }
    const Status opened = Open(source, entry);
    const Status status = opened.ok() ? entry.spool->Destroy() : opened;
    if (!status.ok()) Log(LogLevel::kWarning, status.message());
  }
  entries_ = std::move(next);
}

// Of sources that went while no server ran. Whoever takes such a name must not get their records.
void Spools::SetAsideOthers(const std::map<std::string, Entry>& wanted) const {
  std::set<std::string> names;
  for (const auto& [source, entry] : wanted) names.insert(FolderName(source));
  std::error_code error;
  for (const auto& folder : std::filesystem::directory_iterator(folder_, error)) {
    const std::string name = folder.path().filename();
    if (name.starts_with(".dropped-")) std::filesystem::remove_all(folder, error);
    if (name.starts_with(".dropped-") || name.starts_with(".forgotten-") || names.contains(name))
      continue;
    const std::filesystem::path aside = folder_ / Concat(".forgotten-", RandomUuid(), "-", name);
    std::filesystem::rename(folder, aside, error);
    Log(LogLevel::kWarning,
        error ? Concat("cannot move ", folder.path().native(), " aside: ", error.message())
              : Concat("no source has the spool ", name, " any more. It is now ", aside.native(),
                       ", for you to delete or to move back"));
  }
}

Status Spools::Open(const std::string& source, Entry& entry) const {
  if (entry.spool) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(entry.spool,
                        webhook::Spool::Open(folder_ / FolderName(source), entry.max_bytes));
  entry.spool->SetReaders(entry.readers, entry.max_bytes);
  return Status::OK();
}

Result<std::shared_ptr<webhook::Spool>> Spools::Get(const std::string& source) {
  const std::scoped_lock lock(mutex_);
  const auto found = entries_.find(source);
  if (found == entries_.end())
    return Refuse(Cause::kNoObject, "there is no webhook ", Quoted(source));
  ARROW_RETURN_NOT_OK(Open(source, found->second));
  return found->second.spool;
}

std::map<std::string, webhook::SpoolStatus> Spools::Statuses() {
  const std::scoped_lock lock(mutex_);
  std::map<std::string, webhook::SpoolStatus> statuses;
  for (auto& [source, entry] : entries_) {
    if (Open(source, entry).ok()) statuses[source] = entry.spool->status();
  }
  return statuses;
}

}  // namespace frazil::server
