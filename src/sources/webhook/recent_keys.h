// The idempotency keys that a spool has lately seen. Frames hold their own, so only those of frames
// that are deleted need a file. One thread at a time.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <filesystem>
#include <map>
#include <span>

#include "base/error.h"
#include "sources/webhook/segment.h"

namespace frazil::webhook {

class RecentKeys {
 public:
  static constexpr std::chrono::hours kLifetime{24};
  static constexpr size_t kMaxKeys = 250'000;

  static KeyHash Hash(std::string_view key);

  // Reads the file, if there is one. Call it before any Add().
  Status Open(std::filesystem::path file);

  // Of the records that came with the key; null if it is not known.
  const uint32_t* FindChecksum(const KeyHash& key, int64_t now_ms);
  void Add(const FrameHeader& frame);

  // Makes the keys of these frames outlast them.
  Status Keep(std::span<const FrameHeader> frames);

 private:
  struct Entry {
    KeyHash key{};
    int64_t time_ms = 0;
    uint32_t checksum = 0;
    uint32_t unused = 0;
  };

  void Add(const Entry& entry);
  Result<std::string> ReadFile() const;

  std::filesystem::path file_;
  size_t entries_in_file_ = 0;
  std::deque<Entry> entries_;  // Oldest first.
  std::map<KeyHash, const Entry*> newest_;
};

}  // namespace frazil::webhook
