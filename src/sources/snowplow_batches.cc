#include "sources/snowplow_batches.h"

#include <algorithm>
#include <array>
#include <bit>
#include <deque>
#include <utility>

#include "formats/decoder.h"
#include "formats/snowplow/bad_row.h"
#include "sources/files/decompress.h"
#include "sources/message_buffer.h"
#include "storage/wire.h"

namespace frazil {
namespace {

constexpr char kFormatVersion = 1;
constexpr size_t kMaxEventBytes = 10'000'000;  // Snowplow's own limit.
constexpr size_t kMaxBatchBytes = size_t{1} << 30;

bool IsBatch(const Message& message) { return files::IsCompressed(message.value.value_or("")); }

class BytesInMemory final : public files::ByteStream {
 public:
  explicit BytesInMemory(std::string_view bytes) : bytes_(bytes) {}

  Result<size_t> Read(std::span<char> out) override {
    const size_t count = bytes_.copy(out.data(), out.size());
    bytes_.remove_prefix(count);
    return count;
  }
  bool ended() const override { return true; }

 private:
  std::string_view bytes_;
};

// Two bytes of versions, and then each event after its length.
class BatchReader {
 public:
  struct Event {
    std::string_view text;  // Only the beginning, if `size` is past the limit.
    size_t size = 0;
  };

  explicit BatchReader(std::string_view batch)
      : bytes_(files::Decompressed(
            batch, std::make_unique<files::Lookahead>(std::make_unique<BytesInMemory>(batch)))) {}

  // Nothing at the end. An error means that the rest cannot be read.
  Result<std::optional<Event>> Next(MessageBuffer& buffer) {
    if (!std::exchange(has_begun_, true)) ARROW_RETURN_NOT_OK(ReadVersions());
    std::array<char, 4> length{};
    ARROW_ASSIGN_OR_RAISE(const size_t count, bytes_->Fill(length));
    if (count == 0) return std::nullopt;
    ARROW_RETURN_NOT_OK(Read(std::span(length).subspan(count)));
    const size_t size = std::byteswap(std::bit_cast<uint32_t>(length));
    total_ += size + length.size();
    if (total_ > kMaxBatchBytes) {
      return Error(ErrorKind::kBadRecord, "it unpacks to more than the limit of 1 GiB");
    }
    const size_t kept = size > kMaxEventBytes ? kMaxEventBytes / 10 : size;
    char* const text = buffer.Allocate(kept);
    ARROW_RETURN_NOT_OK(Read({text, kept}));
    ARROW_RETURN_NOT_OK(Skip(size - kept));
    return Event{{text, kept}, size};
  }

 private:
  Status ReadVersions() {
    std::array<char, 2> versions{};
    ARROW_RETURN_NOT_OK(Read(versions));
    if (versions[0] == kFormatVersion) return Status::OK();
    return Error(ErrorKind::kBadRecord, "its format has the version ",
                 int{static_cast<uint8_t>(versions[0])}, ", and only 1 is known");
  }

  Status Read(std::span<char> out) {
    ARROW_ASSIGN_OR_RAISE(const size_t count, bytes_->Fill(out));
    return count == out.size() ? Status::OK() : Error(ErrorKind::kBadRecord, "it is cut short");
  }

  Status Skip(size_t size) {
    for (std::string scrap; size > 0; size -= scrap.size()) {
      scrap.resize(std::min(size, size_t{1} << 16));
      ARROW_RETURN_NOT_OK(Read(scrap));
    }
    return Status::OK();
  }

  std::unique_ptr<files::ByteStream> bytes_;
  bool has_begun_ = false;
  size_t total_ = 0;
};

// Hands out one chunk of the stream in pieces, the last of which has its advances.
class Unpacker {
 public:
  explicit Unpacker(Chunk packed) : packed_(std::move(packed)) {}

  int64_t serial() const { return packed_.serial; }

  Chunk Next(int64_t max_bytes) {
    const auto events = std::make_shared<Events>(packed_.records.messages_owner);
    Chunk piece{.origin = packed_.origin, .decoder = packed_.decoder, .labels = packed_.labels};
    while (has_more() && events->buffer.bytes() < max_bytes) TakeEvent(events->buffer, piece);
    piece.records = {.messages = events->buffer.messages(), .messages_owner = events};
    if (piece.records.messages.empty()) piece.decoder = nullptr;
    piece.is_mid_transaction = has_more();
    if (has_more()) return piece;
    piece.advances = std::move(packed_.advances);
    piece.input_bytes = packed_.input_bytes;
    return piece;
  }

 private:
  struct Events {
    std::shared_ptr<const void> packed;  // Has their keys and headers.
    MessageBuffer buffer;
  };

  bool has_more() const { return next_ < packed_.records.messages.size(); }

  void TakeEvent(MessageBuffer& buffer, Chunk& piece) {
    Message message = packed_.records.messages[next_];
    if (!IsBatch(message)) {
      buffer.Add(message);
      return void(++next_);
    }
    if (!batch_) batch_.emplace(*message.value);
    const auto event = batch_->Next(buffer);
    if (!event.ok()) {
      const std::string why = "the batch of events cannot be read: " + event.status().message();
      Refuse(snowplow::Undecodable(wire::Base64(*message.value), why), piece);
    }
    if (!event.ok() || !*event) {
      batch_.reset();
      return void(++next_);
    }
    const auto [text, size] = **event;
    if (size > text.size()) return Refuse(snowplow::TooLarge(text, size, kMaxEventBytes), piece);
    message.value = text;
    buffer.Add(message);
  }

  // The dead letter keeps the whole batch, so a replay would double its other events.
  void Refuse(snowplow::BadRow why, Chunk& piece) const {
    Refusal& refusal = piece.refusals.emplace_back(
        RefusalOf(packed_, {.number = packed_.records.first_number + static_cast<int64_t>(next_),
                            .error = std::move(why.error),
                            .record = std::string(*packed_.records.messages[next_].value),
                            .report = std::move(why.json)}));
    refusal.details["partial"] = "true";
  }

  Chunk packed_;
  size_t next_ = 0;  // Of its messages.
  std::optional<BatchReader> batch_;
};

class UnpackingSource final : public Source {
 public:
  explicit UnpackingSource(std::unique_ptr<Source> stream) : stream_(std::move(stream)) {}

  std::string identity() const override { return stream_->identity(); }

  Status Seek(Positions committed) override {
    unpacker_.reset();
    unacknowledged_.clear();
    return stream_->Seek(std::move(committed));
  }

  Result<std::optional<Chunk>> Read(int64_t max_bytes, Duration wait) override {
    if (!unpacker_) {
      ARROW_ASSIGN_OR_RAISE(std::optional<Chunk> chunk, stream_->Read(max_bytes, wait));
      if (!chunk) return chunk;
      const int64_t serial = chunk->serial;
      if (std::ranges::none_of(chunk->records.messages, IsBatch)) {
        return Numbered(*std::move(chunk), serial);
      }
      unpacker_.emplace(*std::move(chunk));
    }
    Chunk piece = Numbered(unpacker_->Next(max_bytes), unpacker_->serial());
    if (!piece.is_mid_transaction) unpacker_.reset();
    return piece;
  }

  bool at_end() const override { return !unpacker_ && stream_->at_end(); }
  void Stop() override { stream_->Stop(); }

  void Acknowledge(int64_t serial) override {
    std::optional<int64_t> last;
    for (; !unacknowledged_.empty() && unacknowledged_.front().ours <= serial;
         unacknowledged_.pop_front()) {
      last = unacknowledged_.front().streams;
    }
    if (last) stream_->Acknowledge(*last);
  }

  SourceStatus status() const override { return stream_->status(); }

 private:
  struct Serials {
    int64_t ours = 0;
    int64_t streams = 0;
  };

  Chunk Numbered(Chunk chunk, int64_t streams_serial) {
    chunk.serial = ++serial_;
    if (!chunk.is_mid_transaction) unacknowledged_.push_back({serial_, streams_serial});
    return chunk;
  }

  const std::unique_ptr<Source> stream_;
  std::optional<Unpacker> unpacker_;
  std::deque<Serials> unacknowledged_;
  int64_t serial_ = 0;
};

}  // namespace

std::unique_ptr<Source> UnpackSnowplowBatches(std::unique_ptr<Source> stream) {
  return std::make_unique<UnpackingSource>(std::move(stream));
}

}  // namespace frazil
