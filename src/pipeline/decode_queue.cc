#include "pipeline/decode_queue.h"

#include <algorithm>
#include <utility>

#include <arrow/array/data.h>
#include <arrow/buffer.h>
#include <arrow/util/thread_pool.h>

#include "base/cores.h"
#include "base/log.h"
#include "base/log_context.h"
#include "base/trouble.h"

namespace frazil {
namespace {

// The wait for a chunk grows with the time since the last, so that an idle sink seldom wakes.
constexpr Duration kMinIdleWait = std::chrono::milliseconds(50);
constexpr Duration kMaxIdleWait = std::chrono::seconds(2);
constexpr Duration kPrepareWait = std::chrono::milliseconds(500);

// Enough that no core idles while the writer has the oldest chunk.
size_t WindowSize() { return static_cast<size_t>(arrow::GetCpuThreadPoolCapacity()) + 2; }

// A compressed file's `input_bytes` are fewer.
int64_t BytesOf(const Chunk& chunk) {
  return chunk.records.bytes ? chunk.records.bytes->size() : chunk.input_bytes;
}

}  // namespace

struct DecodeQueue::Job {
  DecodedChunk result;
  bool is_done = false;
};

DecodeQueue::DecodeQueue(Source& source, ReadPlan plan, std::shared_ptr<const Layout> layout)
    : source_(source),
      plan_(plan),
      window_(WindowSize()),
      layout_(std::move(layout)),
      chunk_size_(plan.memory_bytes / static_cast<int64_t>(window_)),
      source_status_(source.status()),
      reader_(InLogScope([this] { ReadAll(); })) {}

DecodeQueue::~DecodeQueue() {
  std::unique_lock lock(mutex_);
  is_closing_ = true;
  changed_.notify_all();
  changed_.wait(lock, [&] { return running_ == 0; });
  lock.unlock();
  reader_.join();
  if (acknowledged_) source_.Acknowledge(*acknowledged_);
}

void DecodeQueue::ReadAll() {
  NameThisThread("frazil-reader");
  int64_t bytes_read = 0;
  bool was_idle = false;
  Duration last_chunk = SystemClock().Elapsed();
  Status status;
  while (status.ok() && !source_.at_end()) {
    const std::optional<int64_t> max_bytes = AwaitRoom();
    if (!max_bytes) break;
    if (plan_.stop != nullptr && *plan_.stop && (was_idle || bytes_read >= plan_.least_bytes))
      break;
    Result<std::optional<Chunk>> chunk = ReadPrepared(
        *max_bytes,
        std::clamp((SystemClock().Elapsed() - last_chunk) / 10, kMinIdleWait, kMaxIdleWait));
    status = chunk.status();
    was_idle = !chunk.ok() || !*chunk;

    const std::scoped_lock lock(mutex_);
    source_status_ = source_.status();
    if (was_idle || is_closing_) continue;
    last_chunk = SystemClock().Elapsed();
    bytes_read += (*chunk)->input_bytes;
    Submit(jobs_.emplace_back(std::make_shared<Job>(DecodedChunk{.chunk = **std::move(chunk)})));
  }
  const std::scoped_lock lock(mutex_);
  outcome_ = std::move(status);
  changed_.notify_all();
}

// A stop gives up the wait. The chunk is then left unread, like all after it.
Result<std::optional<Chunk>> DecodeQueue::ReadPrepared(int64_t max_bytes, Duration wait) {
  ARROW_ASSIGN_OR_RAISE(std::optional<Chunk> chunk, source_.Read(max_bytes, wait));
  if (!chunk || !chunk->decoder) return chunk;
  Trouble trouble;
  for (bool is_first = true;; is_first = false) {
    const Status prepared = chunk->decoder->Prepare(chunk->records);
    if (prepared.ok()) return chunk;
    if (KindOf(prepared) != ErrorKind::kRetryable) return prepared;
    if (is_first) Log(LogLevel::kWarning, prepared.message() + "; records wait until it answers");
    trouble.Note(prepared);
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, kPrepareWait, [&] { return is_closing_; });
    if (is_closing_ || (plan_.stop != nullptr && *plan_.stop)) return prepared;
  }
}

// How large the next chunk may be. Nothing once the queue is closing.
std::optional<int64_t> DecodeQueue::AwaitRoom() {
  std::unique_lock lock(mutex_);
  // Until some columns are known, all decoding past the first chunk would be thrown away.
  const auto room = [&] { return layout_->root.children.empty() ? 1 : window_; };
  changed_.wait(lock, [&] { return is_closing_ || jobs_.size() < room(); });
  if (is_closing_) return std::nullopt;
  const int64_t max_bytes = std::min(chunk_size_.bytes(), plan_.max_chunk_bytes);
  const std::optional<int64_t> serial = std::exchange(acknowledged_, std::nullopt);
  lock.unlock();
  if (serial) source_.Acknowledge(*serial);
  return max_bytes;
}

// The caller holds the lock.
void DecodeQueue::Submit(const std::shared_ptr<Job>& job) {
  const Chunk& chunk = job->result.chunk;
  job->is_done = !chunk.decoder || (plan_.needs_decoding && !plan_.needs_decoding(chunk));
  if (job->is_done) return changed_.notify_all();
  ++running_;
  const Status started =
      arrow::internal::GetCpuThreadPool()->Spawn(InLogScope([this, job] { Decode(job); }));
  FRAZIL_CHECK(started.ok());
}

void DecodeQueue::Decode(const std::shared_ptr<Job>& job) {
  // Or it would keep the name of the reader, which has started it.
  if (thread_local bool is_named = false; !std::exchange(is_named, true))
    NameThisThread("frazil-pool");
  DecodedChunk& result = job->result;
  std::unique_lock lock(mutex_);
  while (!is_closing_ && result.layout != layout_) {
    result.layout = layout_;
    lock.unlock();
    result.decoded = result.chunk.decoder->Decode(result.chunk.records, *result.layout);
    lock.lock();
  }
  if (result.decoded.ok() && result.decoded->rows) {
    chunk_size_.Learn(BytesOf(result.chunk), result.decoded->rows->length,
                      result.decoded->rest.has_value());
  }
  job->is_done = true;
  --running_;
  changed_.notify_all();
}

std::optional<DecodedChunk> DecodeQueue::Take(Duration wait) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, wait,
                    [&] { return jobs_.empty() ? outcome_.has_value() : jobs_.front()->is_done; });
  if (jobs_.empty() || !jobs_.front()->is_done) return std::nullopt;
  DecodedChunk result = std::move(jobs_.front()->result);
  jobs_.pop_front();
  changed_.notify_all();
  return result;
}

std::optional<Status> DecodeQueue::outcome() const {
  const std::scoped_lock lock(mutex_);
  return jobs_.empty() ? outcome_ : std::nullopt;
}

void DecodeQueue::SetLayout(std::shared_ptr<const Layout> layout) {
  const std::scoped_lock lock(mutex_);
  if (layout == layout_) return;
  layout_ = std::move(layout);
  for (const auto& job : jobs_) {
    if (job->is_done) Submit(job);
  }
  changed_.notify_all();
}

void DecodeQueue::Acknowledge(int64_t serial) {
  const std::scoped_lock lock(mutex_);
  acknowledged_ = serial;
}

SourceStatus DecodeQueue::source_status() const {
  const std::scoped_lock lock(mutex_);
  return source_status_;
}

}  // namespace frazil
