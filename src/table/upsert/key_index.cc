#include "table/upsert/key_index.h"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <optional>
#include <string>
#include <system_error>
#include <utility>

#include <unistd.h>

#include "base/temporary_file.h"

namespace frazil {
namespace {

// A lookup reads one block.
constexpr int kEntriesPerBlock = 32;
constexpr size_t kTransferBytes = size_t{256} << 10;
// Entries of rows that are gone then take at most half as much again as the others.
constexpr int64_t kRunGrowth = 3;

struct Entry {
  Key key;
  RowPlace place{};
  int64_t version = kNoVersion;
};

// The code and the place; then the version, and the length and bytes of the key, where there are
// any.
struct EntryFormat {
  bool has_versions = false;
  bool has_bytes = false;

  size_t fixed_bytes() const { return 16 + (has_versions ? 8 : 0) + (has_bytes ? 4 : 0); }

  void Append(const Entry& entry, std::string& out) const {
    const size_t start = out.size();
    out.resize_and_overwrite(
        start + fixed_bytes() + entry.key.bytes.size(), [&](char* data, size_t size) {
          char* at = data + start;
          const auto put = [&](auto value) {
            at = static_cast<char*>(std::memcpy(at, &value, sizeof value)) + sizeof value;
          };
          put(entry.key.code);
          put(entry.place);
          if (has_versions) put(entry.version);
          if (has_bytes) put(static_cast<uint32_t>(entry.key.bytes.size()));
          std::ranges::copy(entry.key.bytes, at);
          return size;
        });
  }

  Entry Take(std::string_view& in) const {
    Entry entry;
    const auto get = [&](auto& value) {
      std::memcpy(&value, in.data(), sizeof value);
      in.remove_prefix(sizeof value);
    };
    get(entry.key.code);
    get(entry.place);
    if (has_versions) get(entry.version);
    if (has_bytes) {
      uint32_t length = 0;
      get(length);
      entry.key.bytes = {in.data(), length};
      in.remove_prefix(length);
    }
    return entry;
  }
};

uint64_t CodeAt(std::string_view entries) {
  uint64_t code = 0;
  std::memcpy(&code, entries.data(), sizeof code);
  return code;
}

Status DiskFailure() { return TemporaryFileFailure({}, std::generic_category().message(errno)); }

}  // namespace

// Entries in the order of their codes: Start, Append, End, and then any number of reads.
class KeyIndex::Run {
 public:
  Run(IndexMemory& memory, EntryFormat format) : memory_(memory), format_(format) {}
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;
  ~Run() {
    memory_.used -= reserved_;
    if (file_) close(*file_);
  }

  EntryFormat format() const { return format_; }
  int64_t bytes() const { return written_ + std::ssize(buffer_); }
  int64_t fence_bytes() const { return std::ssize(fences_) * int64_t{sizeof(Fence)}; }

  Status Start(int64_t most_bytes) {
    if (memory_.used + most_bytes > memory_.limit) return OpenTemporaryFile().Value(&file_);
    memory_.used += reserved_ = most_bytes;
    buffer_.reserve(most_bytes);
    return Status::OK();
  }

  Status Append(const Entry& entry) {
    // Equal codes stay in one block.
    if (fences_.empty() || (++in_block_ >= kEntriesPerBlock && entry.key.code != last_code_)) {
      ARROW_RETURN_NOT_OK(StartBlock(entry.key.code));
    }
    last_code_ = entry.key.code;
    format_.Append(entry, buffer_);
    return Status::OK();
  }

  Status End() {
    if (file_) ARROW_RETURN_NOT_OK(Flush());
    if (buffer_.size() < buffer_.capacity() / 8 * 7) buffer_.shrink_to_fit();
    fences_.shrink_to_fit();
    const int64_t held = static_cast<int64_t>(buffer_.capacity()) + fence_bytes();
    memory_.used += held - std::exchange(reserved_, held);
    return Status::OK();
  }

  template <typename Take>
  Status Find(const Keys& keys, std::span<const Keys::Ranked> order, const Take& take) const {
    std::string scratch;
    std::string_view block;
    auto next_fence = fences_.begin();
    for (const auto [code, index] : order) {
      if (code > last_code_) break;
      if (next_fence != fences_.end() && next_fence->code <= code) {
        next_fence = std::ranges::upper_bound(next_fence, fences_.end(), code, {}, &Fence::code);
        const size_t number = next_fence - fences_.begin() - 1;
        ARROW_ASSIGN_OR_RAISE(block, ReadBlocks(number, number + 1, scratch));
      }
      // No later key needs what lies before.
      while (!block.empty() && CodeAt(block) < code) format_.Take(block);
      for (std::string_view rest = block; !rest.empty() && CodeAt(rest) == code;) {
        const Entry entry = format_.Take(rest);
        if (!format_.has_bytes || entry.key == keys[index]) take(index, entry);
      }
    }
    return Status::OK();
  }

  // Goes through a run from its start.
  class Cursor {
   public:
    explicit Cursor(const Run& run) : run_(run) {}

    // Empty at the end. It lasts until the next Refill().
    std::string_view& entries() { return rest_; }

    Status Refill() {
      if (!rest_.empty() || next_block_ == run_.fences_.size()) return Status::OK();
      const size_t first =
          std::exchange(next_block_, std::min(next_block_ + 256, run_.fences_.size()));
      return run_.ReadBlocks(first, next_block_, scratch_).Value(&rest_);
    }

   private:
    const Run& run_;
    size_t next_block_ = 0;
    std::string scratch_;
    std::string_view rest_;
  };

 private:
  struct Fence {
    uint64_t code;  // The block's first.
    int64_t offset;
  };

  [[gnu::noinline]] Status StartBlock(uint64_t code) {
    if (file_ && buffer_.size() >= kTransferBytes) ARROW_RETURN_NOT_OK(Flush());
    fences_.push_back({code, bytes()});
    in_block_ = 0;
    return Status::OK();
  }

  Status Flush() {
    for (std::string_view rest = buffer_; !rest.empty();) {
      const ssize_t count = write(*file_, rest.data(), rest.size());
      if (count < 0 && errno != EINTR) return DiskFailure();
      rest.remove_prefix(std::max<ssize_t>(count, 0));
    }
    written_ += std::ssize(buffer_);
    buffer_.clear();
    return Status::OK();
  }

  Result<std::string_view> ReadBlocks(size_t first, size_t end, std::string& scratch) const {
    const int64_t start = fences_[first].offset;
    const int64_t size = (end < fences_.size() ? fences_[end].offset : bytes()) - start;
    if (!file_) return std::string_view(buffer_).substr(start, size);
    scratch.resize(size);
    if (pread(*file_, scratch.data(), size, start) != size) return DiskFailure();
    return scratch;
  }

  IndexMemory& memory_;
  const EntryFormat format_;
  int64_t reserved_ = 0;
  std::optional<int> file_;
  int64_t written_ = 0;
  std::string buffer_;  // All the entries, or those that the file has yet to get.
  std::vector<Fence> fences_;
  int in_block_ = 0;
  uint64_t last_code_ = 0;
};

KeyIndex::KeyIndex(std::shared_ptr<IndexMemory> memory, bool has_versions, IsGone is_gone)
    : memory_(std::move(memory)), has_versions_(has_versions), is_gone_(std::move(is_gone)) {}

KeyIndex::~KeyIndex() = default;

int64_t KeyIndex::bytes_per_call() const {
  return std::clamp<int64_t>(memory_->limit / 32, 64 << 10, 8 << 20);
}

Status KeyIndex::Add(const Keys& keys, std::span<const RowPlace> places) {
  if (keys.size() == 0) return Status::OK();
  const EntryFormat format{has_versions_, !keys[0].bytes.empty()};
  int64_t bytes = 0;
  for (size_t i = 0; i < keys.size(); ++i)
    bytes += static_cast<int64_t>(format.fixed_bytes() + keys[i].bytes.size());
  Run& run = *runs_.emplace_back(std::make_unique<Run>(*memory_, format));
  ARROW_RETURN_NOT_OK(run.Start(bytes));
  for (const auto [code, index] : keys.InOrder())
    ARROW_RETURN_NOT_OK(run.Append({keys[index], places[index], keys.version(index)}));
  ARROW_RETURN_NOT_OK(run.End());
  while (runs_.size() > 1 && runs_.end()[-2]->bytes() < kRunGrowth * runs_.back()->bytes())
    ARROW_RETURN_NOT_OK(MergeLastTwo());
  return Status::OK();
}

Status KeyIndex::MergeLastTwo() {
  const Run& older = *runs_.end()[-2];
  const Run& newer = *runs_.back();
  auto merged = std::make_unique<Run>(*memory_, older.format());
  ARROW_RETURN_NOT_OK(merged->Start(older.bytes() + newer.bytes()));
  Run::Cursor a(older);
  Run::Cursor b(newer);
  ARROW_RETURN_NOT_OK(a.Refill() & b.Refill());
  while (!a.entries().empty() || !b.entries().empty()) {
    const bool takes_older =
        b.entries().empty() || (!a.entries().empty() && CodeAt(a.entries()) <= CodeAt(b.entries()));
    Run::Cursor& next = takes_older ? a : b;
    const Entry entry = older.format().Take(next.entries());
    if (!is_gone_(entry.place)) ARROW_RETURN_NOT_OK(merged->Append(entry));
    if (next.entries().empty()) ARROW_RETURN_NOT_OK(next.Refill());
  }
  ARROW_RETURN_NOT_OK(merged->End());
  runs_.pop_back();
  runs_.back() = std::move(merged);
  return Status::OK();
}

Status KeyIndex::Find(const Keys& keys, const Found& found) const {
  const std::span<const Keys::Ranked> order = keys.InOrder();
  for (const auto& run : runs_) {
    ARROW_RETURN_NOT_OK(run->Find(keys, order, [&](uint32_t key, const Entry& entry) {
      if (!is_gone_(entry.place)) found(key, entry.place, entry.version);
    }));
  }
  return Status::OK();
}

}  // namespace frazil
