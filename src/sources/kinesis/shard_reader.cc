#include "sources/kinesis/shard_reader.h"

#include <algorithm>
#include <utility>

#include "base/log.h"
#include "sources/kinesis/lineage.h"

namespace frazil::kinesis {
namespace {

// Kinesis takes no signature from a clock that is further off.
constexpr Duration kMaxSkew = std::chrono::minutes(5);
constexpr Duration kEdgeOfRetention = std::chrono::minutes(10);

}  // namespace

ShardReader::ShardReader(const Client& client, const KinesisSourceOptions& options,
                         std::string shard, HashRange range, Position position, Clock& clock)
    : client_(client),
      options_(options),
      shard_(std::move(shard)),
      clock_(clock),
      strays_{range, options.skips_stray_messages},
      position_(std::move(position)) {}

// Kinesis passes over expired records in silence. So where any may have expired, the last record
// is asked for again: while it is there, so is all that came after it.
Result<Page> ShardReader::Next(Duration retention) {
  const WallTime asked = clock_.Now();
  // An empty stretch has to be crossed, which beginning again each time would never do.
  const Duration margin = is_in_empty_stretch_ ? Duration{} : kMaxSkew;
  if (!is_checking_ && asked + margin > position_.Expiry(retention)) {
    is_checking_ = true;
    if (!position_.sequence.empty()) iterator_.clear();
  }
  const bool knew_strays = strays_.count > 0;
  ARROW_ASSIGN_OR_RAISE(Page page, Fetch());
  if (!knew_strays && strays_.count > 0) WarnOfStrays();
  ARROW_RETURN_NOT_OK(CheckEnd(page));
  position_.is_finished = page.next_iterator.empty();
  is_caught_up_ = page.records.empty() && page.behind == Duration{};
  // A page may be empty with records still to come.
  if (page.records.empty() && !is_caught_up_ && !position_.is_finished && is_checking_) return page;
  if (std::exchange(is_checking_, false)) ARROW_RETURN_NOT_OK(CheckForGap(page, retention));

  is_in_empty_stretch_ = page.records.empty();
  if (page.records.empty() && !position_.is_finished) {
    position_.read_up_to = std::max(position_.read_up_to, asked - page.behind);
  } else if (!page.records.empty()) {
    // The oldest records are about to expire, so a start with them does not owe them all.
    if (position_.sequence.empty()) position_.read_up_to -= retention - kEdgeOfRetention;
    for (Record& record : page.records)
      record.arrival = std::max(record.arrival, position_.read_up_to);
    position_.read_up_to = page.records.back().arrival;
    position_.sequence = page.records.back().sequence;
    position_.start.reset();
  }
  position_.retention = retention;
  return page;
}

Result<Page> ShardReader::Fetch() {
  for (bool is_new = false; !is_new;) {
    is_new = iterator_.empty();
    if (is_new) {
      ARROW_ASSIGN_OR_RAISE(
          iterator_,
          client_.OpenIterator(shard_, {position_.sequence, is_checking_, position_.start}));
    }
    ARROW_ASSIGN_OR_RAISE(std::optional<Page> page, client_.Fetch(shard_, iterator_, strays_));
    iterator_ = page ? page->next_iterator : "";
    if (page) return *std::move(page);
  }
  return Error(ErrorKind::kRetryable, "Kinesis says that a new iterator has expired");
}

// A shard that counts as finished is never read again, so one sign of that is not enough.
Status ShardReader::CheckEnd(const Page& page) const {
  if (!page.next_iterator.empty() || page.names_children) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const Stream stream, client_.Describe());
  const auto listed = stream.shards.find(shard_);
  if (listed == stream.shards.end() || listed->second.is_closed) return Status::OK();
  return Error(ErrorKind::kRetryable, "Kinesis gives no next iterator for ", shard_,
               ", which is open");
}

void ShardReader::WarnOfStrays() const {
  Log(LogLevel::kWarning,
      Concat(shard_, " has aggregated messages whose keys belong to another shard. ",
             strays_.are_skipped
                 ? "They are skipped"
                 : "They are loaded. The Kinesis Producer Library sends such messages again, so if "
                   "it is the producer, give the source ON STRAY MESSAGES = 'skip'"));
}

Status ShardReader::CheckForGap(Page& page, Duration retention) {
  if (!page.records.empty() && page.records.front().sequence == position_.sequence) {
    page.records.erase(page.records.begin());
    return Status::OK();
  }
  if (clock_.Now() < position_.Expiry(retention) || has_skipped_) return Status::OK();
  has_skipped_ = options_.skips_missing_records;
  return NoteMissingRecords(options_, shard_);
}

}  // namespace frazil::kinesis
