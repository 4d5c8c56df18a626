// Where a webhook's records wait, on disk, until every sink that reads them has committed them.
// Records are numbered from 0, and those numbers are the positions that tables hold.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>

#include "base/clock.h"
#include "base/error.h"
#include "sources/webhook/recent_keys.h"
#include "sources/webhook/segment.h"

namespace frazil::webhook {

// Between two frames.
struct Cursor {
  int64_t record = 0;
  int64_t byte = 0;  // Among all the frames that this process has known.
};

struct SpoolStatus {
  int64_t first_record = 0;
  Cursor end;  // Of what is synced.
  int64_t bytes = 0;
  int64_t max_bytes = 0;
};

// Any thread may call it.
class Spool {
 public:
  // Creates `folder` if it is missing, and else recovers what it holds.
  static Result<std::shared_ptr<Spool>> Open(std::filesystem::path folder, int64_t max_bytes);

  // Different for each folder that is made, so a table tells a new spool from the one it has read.
  const std::string& id() const { return id_; }

  // Returns once the records are synced, and says whether they are new: if a request has lately
  // come with the same `key`, nothing is added. Cause::kBusy means that the spool is full.
  Result<bool> Append(std::span<const std::string_view> records, std::string_view key,
                      WallTime now);

  // Records are kept until all of these have committed them; with none, for good.
  void SetReaders(const std::set<std::string>& readers, int64_t max_bytes);
  void NoteCommitted(const std::string& reader, int64_t record);

  // Where that record is, which has to be the first of a request. Nothing, or one that has
  // left, means the oldest.
  Result<Cursor> Find(std::optional<int64_t> record) const;
  // What follows `cursor`. Nothing if none is synced within `wait`.
  Result<std::optional<Frames>> Read(Cursor cursor, int64_t max_bytes, Duration wait);

  SpoolStatus status() const;

  // Deletes the folder. The spool takes nothing more.
  Status Destroy();

 private:
  struct Part {
    Cursor start;
    std::shared_ptr<Segment> segment;
  };

  Status Identify();
  Status Recover();
  Status StartSegment();
  Status AwaitSync(std::unique_lock<std::mutex>& lock, int64_t byte);
  Status Trim();
  int64_t EndOf(size_t part) const;
  Status Full() const;

  std::filesystem::path folder_;
  std::string id_;

  mutable std::mutex mutex_;
  std::condition_variable synced_changed_;
  int64_t max_bytes_ = 0;
  std::deque<Part> parts_;  // Oldest first, and never empty.
  Cursor written_;
  Cursor synced_;
  bool is_syncing_ = false;
  Status failure_;  // After a failed sync nobody knows what the disk holds.
  RecentKeys keys_;
  std::map<std::string, int64_t> committed_;  // By reader.
};

}  // namespace frazil::webhook
