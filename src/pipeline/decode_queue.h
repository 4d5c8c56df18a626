// Reads a source on a thread of its own, decodes the chunks on all cores, and hands them back in
// order. While it lives, no one else may use the source.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "base/clock.h"
#include "base/error.h"
#include "formats/decoder.h"
#include "formats/layout.h"
#include "pipeline/chunk_size.h"
#include "sources/source.h"

namespace frazil {

struct ReadPlan {
  int64_t memory_bytes = 0;  // For the chunks on their way, raw and decoded.
  // Reading ends early once this is set and `least_bytes` are read, or the source is idle.
  const std::atomic<bool>* stop = nullptr;
  int64_t least_bytes = 0;
  // If set, chunks for which it is false are handed back undecoded.
  std::function<bool(const Chunk&)> needs_decoding;
  int64_t max_chunk_bytes = INT64_MAX;
};

struct DecodedChunk {
  Chunk chunk;
  std::shared_ptr<const Layout> layout;  // What it was decoded with; null if it has no records.
  Result<Decoded> decoded = Decoded{};
};

class DecodeQueue {
 public:
  DecodeQueue(Source& source, ReadPlan plan, std::shared_ptr<const Layout> layout);
  ~DecodeQueue();

  // The next chunk, decoded with the latest layout. Nothing if none is ready within `wait`.
  std::optional<DecodedChunk> Take(Duration wait);
  // Once all chunks are taken: why there are no more. Success is the source's end, or a stop.
  std::optional<Status> outcome() const;

  // Chunks that were decoded with another layout are decoded again.
  void SetLayout(std::shared_ptr<const Layout> layout);

  void Acknowledge(int64_t serial);
  SourceStatus source_status() const;

 private:
  struct Job;

  void ReadAll();
  Result<std::optional<Chunk>> ReadPrepared(int64_t max_bytes, Duration wait);
  std::optional<int64_t> AwaitRoom();
  void Submit(const std::shared_ptr<Job>& job);
  void Decode(const std::shared_ptr<Job>& job);

  Source& source_;
  const ReadPlan plan_;
  const size_t window_;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::shared_ptr<const Layout> layout_;
  ChunkSize chunk_size_;
  std::deque<std::shared_ptr<Job>> jobs_;
  int running_ = 0;
  bool is_closing_ = false;
  std::optional<Status> outcome_;
  std::optional<int64_t> acknowledged_;
  SourceStatus source_status_;
  std::thread reader_;
};

}  // namespace frazil
