#include "sources/webhook/spool_source.h"

#include <deque>
#include <limits>
#include <utility>
#include <vector>

#include <arrow/buffer.h>

#include "base/log.h"
#include "sources/webhook/spool.h"

namespace frazil::webhook {
namespace {

constexpr std::string_view kVersion = "1:";

// A sink commits before its time once it holds this share of the spool, or that would fill up.
constexpr int64_t kBatchesInASpool = 3;

struct Messages {
  Frames frames;
  std::vector<Message> all;
};

class SpoolSource final : public Source {
 public:
  explicit SpoolSource(SpoolSourceOptions options)
      : options_(std::move(options)),
        spool_(*options_.spool),
        end_(options_.once ? spool_.status().end.record : std::numeric_limits<int64_t>::max()) {}

  std::string identity() const override { return "webhook"; }

  Status Seek(Positions committed) override {
    std::optional<int64_t> record;
    position_.reset();
    if (const auto found = committed.find(spool_.id()); found != committed.end()) {
      position_ = found->second;
      record = ParsePosition(found->second);
      if (!record) return UnreadablePosition(found->second);
    }
    ARROW_ASSIGN_OR_RAISE(cursor_, spool_.Find(record));
    // Nothing can bring them back, and to stop would only fill the spool.
    if (record && *record < cursor_.record) {
      Log(LogLevel::kWarning,
          Concat("the table lacks the webhook's records ", *record, " to ", cursor_.record - 1,
                 ", which have left the spool: it was rolled back, or its sink was dropped "
                 "meanwhile"));
    }
    batch_start_ = cursor_.byte;
    given_.clear();
    spool_.NoteCommitted(options_.reader, cursor_.record);
    return Status::OK();
  }

  Result<std::optional<Chunk>> Read(int64_t max_bytes, Duration wait) override {
    if (at_end()) return std::nullopt;
    ARROW_ASSIGN_OR_RAISE(std::optional<Frames> frames, spool_.Read(cursor_, max_bytes, wait));
    if (!frames) return std::nullopt;
    const auto messages = std::make_shared<Messages>(*std::move(frames));
    messages->frames.ForEachRecord([&](const FrameHeader& frame, std::string_view record) {
      messages->all.push_back(
          {.value = record, .offset = cursor_.record++, .timestamp_ms = frame.time_ms});
    });
    Chunk chunk{.serial = ++serial_,
                .origin = options_.name,
                .records = {.messages = messages->all, .messages_owner = messages},
                .decoder = options_.decoder,
                .input_bytes = messages->frames.bytes->size()};
    cursor_.byte += chunk.input_bytes;
    const std::string position = Concat(kVersion, cursor_.record);
    chunk.advances[spool_.id()] = {std::exchange(position_, position), position};
    chunk.ends_batch = cursor_.byte - batch_start_ >= spool_.status().max_bytes / kBatchesInASpool;
    if (chunk.ends_batch) batch_start_ = cursor_.byte;
    given_.emplace_back(serial_, cursor_);
    return chunk;
  }

  bool at_end() const override { return cursor_.record >= end_; }

  // What senders have been promised is worth a moment, unless there is much of it.
  void Stop() override {
    const Cursor end = spool_.status().end;
    constexpr int64_t kLastBytes = int64_t{16} << 20;
    end_ = end.byte - cursor_.byte <= kLastBytes ? std::min(end_, end.record) : 0;
  }

  void Acknowledge(int64_t serial) override {
    std::optional<Cursor> committed;
    for (; !given_.empty() && given_.front().first <= serial; given_.pop_front()) {
      committed = given_.front().second;
    }
    if (!committed) return;
    batch_start_ = std::max(batch_start_, committed->byte);
    spool_.NoteCommitted(options_.reader, committed->record);
  }

  SourceStatus status() const override {
    return {.lag_records = spool_.status().end.record - cursor_.record};
  }

 private:
  const SpoolSourceOptions options_;
  Spool& spool_;
  int64_t end_;

  Cursor cursor_;
  std::optional<std::string> position_;
  int64_t batch_start_ = 0;
  int64_t serial_ = 0;
  std::deque<std::pair<int64_t, Cursor>> given_;  // Where each chunk that is not committed ends.
};

}  // namespace

std::unique_ptr<Source> OpenSpoolSource(SpoolSourceOptions options) {
  return std::make_unique<SpoolSource>(std::move(options));
}

std::optional<int64_t> ParsePosition(std::string_view text) {
  return text.starts_with(kVersion) ? ParseInteger(text.substr(kVersion.size())) : std::nullopt;
}

}  // namespace frazil::webhook
