#include "sources/webhook/recent_keys.h"

#include <cstring>
#include <utility>

#include <xxhash.h>

#include "storage/local.h"

namespace frazil::webhook {

KeyHash RecentKeys::Hash(std::string_view key) {
  if (key.empty()) return {};
  const XXH128_hash_t hash = XXH3_128bits(key.data(), key.size());
  return {hash.low64, hash.high64};
}

// A crash may have left a part of an entry, whose frame is then still there.
Result<std::string> RecentKeys::ReadFile() const {
  if (std::error_code ignored; !std::filesystem::exists(file_, ignored)) return "";
  ARROW_ASSIGN_OR_RAISE(std::string bytes, MakeLocalStorage()->Read(file_.native()));
  bytes.resize(bytes.size() - bytes.size() % sizeof(Entry));
  return bytes;
}

Status RecentKeys::Open(std::filesystem::path file) {
  file_ = std::move(file);
  ARROW_ASSIGN_OR_RAISE(const std::string bytes, ReadFile());
  entries_in_file_ = bytes.size() / sizeof(Entry);
  for (size_t at = 0; at < bytes.size(); at += sizeof(Entry)) {
    Entry entry;
    std::memcpy(&entry, bytes.data() + at, sizeof entry);
    Add(entry);
  }
  return Status::OK();
}

const uint32_t* RecentKeys::FindChecksum(const KeyHash& key, int64_t now_ms) {
  const auto found = newest_.find(key);
  if (found == newest_.end()) return nullptr;
  const std::chrono::milliseconds age(now_ms - found->second->time_ms);
  return age < kLifetime ? &found->second->checksum : nullptr;
}

void RecentKeys::Add(const FrameHeader& frame) {
  if (frame.key != KeyHash{}) Add(Entry{frame.key, frame.time_ms, frame.checksum});
}

void RecentKeys::Add(const Entry& entry) {
  if (entries_.size() == kMaxKeys) {
    const auto oldest = newest_.find(entries_.front().key);
    if (oldest->second == &entries_.front()) newest_.erase(oldest);
    entries_.pop_front();
  }
  newest_[entry.key] = &entries_.emplace_back(entry);
}

Status RecentKeys::Keep(std::span<const FrameHeader> frames) {
  std::string bytes;
  for (const FrameHeader& frame : frames) {
    const Entry entry{frame.key, frame.time_ms, frame.checksum};
    if (frame.key != KeyHash{}) bytes.append(reinterpret_cast<const char*>(&entry), sizeof entry);
  }
  if (bytes.empty()) return Status::OK();
  if (entries_in_file_ >= 2 * kMaxKeys) {
    ARROW_ASSIGN_OR_RAISE(const std::string all, ReadFile());
    const size_t kept = std::min(all.size(), kMaxKeys * sizeof(Entry));
    ARROW_RETURN_NOT_OK(MakeLocalStorage()->Write(file_.native(), all.substr(all.size() - kept)));
    entries_in_file_ = kept / sizeof(Entry);
  }
  ARROW_ASSIGN_OR_RAISE(const auto file, Segment::Open(file_));
  ARROW_RETURN_NOT_OK(file->Write(static_cast<int64_t>(entries_in_file_ * sizeof(Entry)), bytes));
  ARROW_RETURN_NOT_OK(file->Sync());
  entries_in_file_ += bytes.size() / sizeof(Entry);
  return Status::OK();
}

}  // namespace frazil::webhook
