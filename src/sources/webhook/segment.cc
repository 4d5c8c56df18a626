#include "sources/webhook/segment.h"

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstring>
#include <system_error>

#include <arrow/buffer.h>
#include <crc32c/crc32c.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/log.h"
#include "base/units.h"
#include "sources/files/scratch.h"
#include "storage/local.h"

namespace frazil::webhook {
namespace {

static_assert(sizeof(FrameHeader) == 40 && std::endian::native == std::endian::little);
constexpr int64_t kHeaderBytes = sizeof(FrameHeader);

template <typename T>
T LoadAt(std::string_view bytes, size_t at = 0) {
  T value;
  std::memcpy(&value, bytes.data() + at, sizeof value);
  return value;
}

uint32_t Checksum(std::string_view bytes) { return crc32c::Crc32c(bytes.data(), bytes.size()); }

uint32_t ChecksumOf(const FrameHeader& header) {
  return Checksum(std::string_view(reinterpret_cast<const char*>(&header), sizeof header)
                      .substr(sizeof header.header_checksum));
}

// The length of the sound frames that `bytes` begins with.
int64_t SoundFrames(std::string_view bytes) {
  int64_t at = 0;
  while (at + kHeaderBytes <= std::ssize(bytes)) {
    const auto header = LoadAt<FrameHeader>(bytes, at);
    if (header.header_checksum != ChecksumOf(header) ||
        at + header.frame_bytes() > std::ssize(bytes) ||
        header.checksum != Checksum(bytes.substr(at + kHeaderBytes, header.bytes))) {
      break;
    }
    at += header.frame_bytes();
  }
  return at;
}

Status Failure(std::string_view action, const std::filesystem::path& path) {
  return Error(ErrorKind::kFatal, "cannot ", action, " ", path.native(), ": ",
               std::system_category().message(errno));
}

}  // namespace

Frame Frame::Of(std::span<const std::string_view> records, KeyHash key, int64_t time_ms) {
  size_t size = 0;
  for (const std::string_view record : records) size += sizeof(uint32_t) + record.size();
  Frame frame{{.bytes = static_cast<uint32_t>(size),
               .records = static_cast<uint32_t>(records.size()),
               .time_ms = time_ms,
               .key = key}};
  frame.bytes.reserve(kHeaderBytes + size);
  frame.bytes.resize(kHeaderBytes);
  for (const std::string_view record : records) {
    const auto length = static_cast<uint32_t>(record.size());
    frame.bytes.append(reinterpret_cast<const char*>(&length), sizeof length).append(record);
  }
  frame.header.checksum = Checksum(std::string_view(frame.bytes).substr(kHeaderBytes));
  frame.header.header_checksum = ChecksumOf(frame.header);
  std::memcpy(frame.bytes.data(), &frame.header, kHeaderBytes);
  return frame;
}

void Frames::ForEachRecord(
    const std::function<void(const FrameHeader&, std::string_view)>& visit) const {
  for (std::string_view rest(*bytes); !rest.empty();) {
    const auto header = LoadAt<FrameHeader>(rest);
    rest.remove_prefix(kHeaderBytes);
    for (uint32_t i = 0; i < header.records; ++i) {
      const auto length = LoadAt<uint32_t>(rest);
      visit(header, rest.substr(sizeof length, length));
      rest.remove_prefix(sizeof length + length);
    }
  }
}

Result<std::shared_ptr<Segment>> Segment::Open(std::filesystem::path path) {
  if (std::error_code ignored; !std::filesystem::exists(path, ignored)) {
    ARROW_RETURN_NOT_OK(MakeLocalStorage()->Write(path.native(), ""));
  }
  const int descriptor = ::open(path.c_str(), O_RDWR | O_CLOEXEC);
  if (descriptor < 0) return Failure("open", path);
  return std::make_shared<Segment>(std::move(path), descriptor);
}

Segment::~Segment() { ::close(descriptor_); }

Result<std::shared_ptr<arrow::Buffer>> Segment::ReadBytes(int64_t at, int64_t size) const {
  ARROW_ASSIGN_OR_RAISE(auto buffer, files::AllocatePadded(size));
  for (int64_t done = 0; done < size;) {
    const ssize_t count =
        ::pread(descriptor_, buffer->mutable_data() + done, size - done, at + done);
    if (count == 0) return Damage(at + done);
    if (count < 0 && errno != EINTR) return Failure("read", path_);
    done += std::max<ssize_t>(count, 0);
  }
  return buffer;
}

Result<std::optional<FrameHeader>> Segment::HeaderAt(int64_t at, int64_t end) const {
  if (at + kHeaderBytes > end) return std::nullopt;
  ARROW_ASSIGN_OR_RAISE(const auto bytes, ReadBytes(at, kHeaderBytes));
  const auto header = LoadAt<FrameHeader>(std::string_view(*bytes));
  if (header.header_checksum != ChecksumOf(header) || at + header.frame_bytes() > end) {
    return std::nullopt;
  }
  return header;
}

Result<std::vector<FrameHeader>> Segment::Headers(int64_t end) const {
  std::vector<FrameHeader> headers;
  for (int64_t at = 0; at < end; at += headers.back().frame_bytes()) {
    ARROW_ASSIGN_OR_RAISE(const std::optional<FrameHeader> header, HeaderAt(at, end));
    if (!header) return Damage(at);
    headers.push_back(*header);
  }
  return headers;
}

Result<std::vector<FrameHeader>> Segment::Recover(bool is_newest) {
  const int64_t size = ::lseek(descriptor_, 0, SEEK_END);
  if (size < 0) return Failure("read", path_);
  if (!is_newest) return Headers(size);
  ARROW_ASSIGN_OR_RAISE(const auto bytes, ReadBytes(0, size));
  const int64_t end = SoundFrames(std::string_view(*bytes));
  if (end < size) ARROW_RETURN_NOT_OK(CutOff(end, size));
  // A process that was killed may have left frames that only the page cache holds.
  ARROW_RETURN_NOT_OK(Sync());
  return Headers(end);
}

// A disk's fault looks like a crash, so the bytes are kept for a person.
Status Segment::CutOff(int64_t at, int64_t size) {
  ARROW_ASSIGN_OR_RAISE(const auto rest, ReadBytes(at, size - at));
  const std::string copy = Concat(path_.native(), ".", at, ".cut");
  ARROW_RETURN_NOT_OK(MakeLocalStorage()->Write(copy, std::string_view(*rest)));
  Log(LogLevel::kWarning,
      Concat("the last ", FormatSize(size - at), " of a webhook's spool are no ",
             "whole request, as after a crash. They are now in ", copy));
  return ::ftruncate(descriptor_, at) == 0 ? Status::OK() : Failure("write", path_);
}

Status Segment::Write(int64_t at, std::string_view bytes) {
  for (int64_t done = 0; done < std::ssize(bytes);) {
    const ssize_t count =
        ::pwrite(descriptor_, bytes.data() + done, bytes.size() - done, at + done);
    if (count < 0 && errno != EINTR) {
      const Status failure = Failure("write", path_);
      return ::ftruncate(descriptor_, at) == 0 ? failure : Failure("shorten", path_);
    }
    done += std::max<ssize_t>(count, 0);
  }
  return Status::OK();
}

Status Segment::Sync() {
  return ::fdatasync(descriptor_) == 0 ? Status::OK() : Failure("sync", path_);
}

Result<Frames> Segment::Read(int64_t at, int64_t end, int64_t max_bytes) const {
  ARROW_ASSIGN_OR_RAISE(const std::optional<FrameHeader> first, HeaderAt(at, end));
  if (!first) return Damage(at);
  const int64_t size = std::max(first->frame_bytes(), std::min(end - at, max_bytes));
  ARROW_ASSIGN_OR_RAISE(const auto bytes, ReadBytes(at, size));
  const int64_t sound = SoundFrames(std::string_view(*bytes));
  if (sound == 0) return Damage(at);
  return Frames{arrow::SliceBuffer(bytes, 0, sound)};
}

Status Segment::Damage(int64_t at) const {
  return Error(ErrorKind::kFatal, "the spool's file ", path_.native(), " is damaged at byte ", at,
               ". Restore it, or move its folder away to go on without the records in it");
}

}  // namespace frazil::webhook
