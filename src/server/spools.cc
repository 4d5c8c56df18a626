#include "server/spools.h"

#include "base/cause.h"
#include "base/log.h"
#include "base/url.h"
#include "sql/sink.h"
#include "sql/sources/webhook.h"
#include "storage/wire.h"

namespace frazil::server {
namespace {

// A name may be longer than a folder's, be "..", or differ from another only in letter case.
std::string FolderName(const std::string& source) {
  return PercentEncode(source).substr(0, 100) + "-" + wire::Hex(wire::Sha256(source)).substr(0, 16);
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
