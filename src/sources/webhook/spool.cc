#include "sources/webhook/spool.h"

#include <algorithm>
#include <format>
#include <ranges>
#include <utility>

#include "base/cause.h"
#include "base/log.h"
#include "base/random.h"
#include "base/units.h"
#include "base/versioned_json.h"
#include "storage/local.h"

namespace frazil::webhook {
namespace {

namespace fs = std::filesystem;

// Space comes free a segment at a time.
constexpr int64_t kMaxSegmentBytes = int64_t{32} << 20;
constexpr int64_t kLeastSegments = 8;
constexpr std::string_view kSegmentEnding = ".log";

}  // namespace

Result<std::shared_ptr<Spool>> Spool::Open(fs::path folder, int64_t max_bytes) {
  auto spool = std::make_shared<Spool>();
  spool->folder_ = std::move(folder);
  spool->max_bytes_ = max_bytes;
  ARROW_RETURN_NOT_OK(spool->Identify());
  ARROW_RETURN_NOT_OK(spool->keys_.Open(spool->folder_ / "keys"));
  ARROW_RETURN_NOT_OK(spool->Recover());
  return spool;
}

Status Spool::Identify() {
  const auto storage = MakeLocalStorage();
  const std::string file = folder_ / "spool.json";
  ARROW_ASSIGN_OR_RAISE(const auto found, storage->Stat(file));
  if (!found) {
    id_ = RandomUuid();
    return storage->Write(file, DumpJson({{"version", kRecordVersion}, {"id", id_}}));
  }
  ARROW_ASSIGN_OR_RAISE(const std::string text, storage->Read(file));
  const auto id_of = [](const nlohmann::json& record) {
    return record.at("id").get<std::string>();
  };
  return WithContext(ParseVersioned<std::string>(text, id_of), file).Value(&id_);
}

Status Spool::Recover() {
  ARROW_ASSIGN_OR_RAISE(const auto files, MakeLocalStorage()->List(folder_.native()));
  std::map<int64_t, fs::path> paths;
  for (const StoredFile& file : files) {
    const fs::path path = file.location;
    const std::optional<int64_t> first = ParseInteger(path.stem().native());
    if (first && path.extension() == kSegmentEnding) paths[*first] = path;
  }
  if (paths.empty()) return StartSegment();
  written_.record = paths.begin()->first;
  for (const auto& [first, path] : paths) {
    if (first != written_.record) {
      return Error(ErrorKind::kFatal, "the spool in ", folder_.native(), " lacks the records from ",
                   written_.record, " to ", first - 1, ". Restore them, or move the folder away");
    }
    ARROW_ASSIGN_OR_RAISE(const auto segment, Segment::Open(path));
    parts_.push_back({written_, segment});
    ARROW_ASSIGN_OR_RAISE(const auto frames, segment->Recover(first == paths.rbegin()->first));
    for (const FrameHeader& frame : frames) {
      keys_.Add(frame);
      written_ = {written_.record + frame.records, written_.byte + frame.frame_bytes()};
    }
  }
  synced_ = written_;
  return Status::OK();
}

// Only the newest segment may ever be unfinished, so the last one is synced first.
Status Spool::StartSegment() {
  if (synced_.byte < written_.byte) {
    ARROW_RETURN_NOT_OK(failure_ = parts_.back().segment->Sync());
    synced_ = written_;
    synced_changed_.notify_all();
  }
  const fs::path path = folder_ / std::format("{:020}{}", written_.record, kSegmentEnding);
  const Result<std::shared_ptr<Segment>> segment = Segment::Open(path);
  if (segment.ok()) parts_.push_back({written_, *segment});
  // An empty file that stayed behind would not follow on from later records.
  if (std::error_code ignored; !segment.ok()) fs::remove(path, ignored);
  return segment.status();
}

Result<bool> Spool::Append(std::span<const std::string_view> records, std::string_view key,
                           WallTime now) {
  const int64_t now_ms = now.time_since_epoch() / std::chrono::milliseconds(1);
  const Frame frame = Frame::Of(records, RecentKeys::Hash(key), now_ms);
  std::unique_lock lock(mutex_);
  ARROW_RETURN_NOT_OK(failure_);
  if (const uint32_t* const checksum = keys_.FindChecksum(frame.header.key, now_ms)) {
    if (*checksum != frame.header.checksum) {
      return Refuse(Cause::kExists, "this Idempotency-Key has come before, with other records. ",
                    "Give each request a key of its own");
    }
    ARROW_RETURN_NOT_OK(AwaitSync(lock, written_.byte));
    return false;
  }
  if (written_.byte - parts_.front().start.byte >= max_bytes_) return Full();
  const int64_t segment_bytes = std::min(kMaxSegmentBytes, max_bytes_ / kLeastSegments);
  if (written_.byte - parts_.back().start.byte > segment_bytes) ARROW_RETURN_NOT_OK(StartSegment());
  const Part& part = parts_.back();
  ARROW_RETURN_NOT_OK(part.segment->Write(written_.byte - part.start.byte, frame.bytes));
  written_ = {written_.record + frame.header.records, written_.byte + frame.header.frame_bytes()};
  keys_.Add(frame.header);
  ARROW_RETURN_NOT_OK(AwaitSync(lock, written_.byte));
  return true;
}

Status Spool::Full() const {
  return Refuse(Cause::kBusy, "the spool is full, at ", FormatSize(max_bytes_), ". ",
                committed_.empty() ? "Create a sink from this source"
                                   : "Send this again later, and look at the source's sinks");
}

// One caller syncs for all that have written by then.
Status Spool::AwaitSync(std::unique_lock<std::mutex>& lock, int64_t byte) {
  while (synced_.byte < byte) {
    ARROW_RETURN_NOT_OK(failure_);
    if (is_syncing_) {
      synced_changed_.wait(lock);
      continue;
    }
    is_syncing_ = true;
    const Cursor end = written_;
    const std::shared_ptr<Segment> segment = parts_.back().segment;
    lock.unlock();
    const Status status = segment->Sync();
    lock.lock();
    is_syncing_ = false;
    failure_ &= WithContext(status, "the spool takes nothing until the server is restarted");
    if (failure_.ok() && end.byte > synced_.byte) synced_ = end;
    synced_changed_.notify_all();
  }
  return Status::OK();
}

void Spool::SetReaders(const std::set<std::string>& readers, int64_t max_bytes) {
  const std::scoped_lock lock(mutex_);
  max_bytes_ = max_bytes;
  std::erase_if(committed_, [&](const auto& entry) { return !readers.contains(entry.first); });
  for (const std::string& reader : readers) committed_.try_emplace(reader, 0);
  if (const Status trimmed = Trim(); !trimmed.ok()) Log(LogLevel::kWarning, trimmed.message());
}

void Spool::NoteCommitted(const std::string& reader, int64_t record) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = committed_.find(reader); found != committed_.end()) found->second = record;
  if (const Status trimmed = Trim(); !trimmed.ok()) Log(LogLevel::kWarning, trimmed.message());
}

Status Spool::Trim() {
  if (committed_.empty() || !failure_.ok()) return Status::OK();
  const int64_t record = std::ranges::min(committed_ | std::views::values);
  if (record == written_.record && record > parts_.back().start.record) {
    ARROW_RETURN_NOT_OK(StartSegment());
  }
  while (parts_.size() > 1 && parts_[1].start.record <= record) {
    const Segment& segment = *parts_.front().segment;
    ARROW_ASSIGN_OR_RAISE(const auto frames, segment.Headers(EndOf(0) - parts_[0].start.byte));
    ARROW_RETURN_NOT_OK(keys_.Keep(frames));
    ARROW_RETURN_NOT_OK(MakeLocalStorage()->Delete(segment.path().native()));
    parts_.pop_front();
  }
  return Status::OK();
}

int64_t Spool::EndOf(size_t part) const {
  return part + 1 < parts_.size() ? parts_[part + 1].start.byte : synced_.byte;
}

Result<Cursor> Spool::Find(std::optional<int64_t> record) const {
  const std::scoped_lock lock(mutex_);
  if (record.value_or(0) <= parts_.front().start.record) return parts_.front().start;
  size_t part = parts_.size() - 1;
  while (parts_[part].start.record > *record) --part;
  Cursor cursor = parts_[part].start;
  ARROW_ASSIGN_OR_RAISE(const auto frames,
                        parts_[part].segment->Headers(EndOf(part) - cursor.byte));
  for (const FrameHeader& frame : frames) {
    if (cursor.record >= *record) break;
    cursor = {cursor.record + frame.records, cursor.byte + frame.frame_bytes()};
  }
  if (cursor.record == *record) return cursor;
  return Error(ErrorKind::kFatal, "the table has records that the webhook's spool never held, as ",
               "if an old copy of the spool had been restored. Restore the newest, or else ",
               "drop the source and create it again");
}

Result<std::optional<Frames>> Spool::Read(Cursor cursor, int64_t max_bytes, Duration wait) {
  std::unique_lock lock(mutex_);
  if (!synced_changed_.wait_for(lock, wait, [&] { return synced_.byte > cursor.byte; })) {
    return std::nullopt;
  }
  if (cursor.byte < parts_.front().start.byte) {
    return Error(ErrorKind::kConflict, "the spool has let go of records before this sink began");
  }
  size_t index = parts_.size() - 1;
  while (parts_[index].start.byte > cursor.byte) --index;
  const Part part = parts_[index];
  const int64_t end = EndOf(index);
  lock.unlock();
  return part.segment->Read(cursor.byte - part.start.byte, end - part.start.byte, max_bytes);
}

SpoolStatus Spool::status() const {
  const std::scoped_lock lock(mutex_);
  return {.first_record = parts_.front().start.record,
          .end = synced_,
          .bytes = written_.byte - parts_.front().start.byte,
          .max_bytes = max_bytes_};
}

Status Spool::Destroy() {
  const std::scoped_lock lock(mutex_);
  failure_ = Refuse(Cause::kNoObject, "the source has been dropped");
  // Renamed first, so that a crash leaves no half of it for a new source of the same name.
  const fs::path gone = folder_.parent_path() / (".dropped-" + id_);
  std::error_code error;
  fs::rename(folder_, gone, error);
  if (!error) fs::remove_all(gone, error);
  if (!error) return Status::OK();
  return Error(ErrorKind::kFatal, "cannot delete ", folder_.native(), ": ", error.message());
}

}  // namespace frazil::webhook
