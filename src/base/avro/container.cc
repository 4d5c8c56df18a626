#include "base/avro/container.h"

#include <algorithm>
#include <array>
#include <map>
#include <mutex>
#include <utility>

#include <arrow/buffer.h>
#include <arrow/io/memory.h>
#include <zlib.h>

#include "base/random.h"

namespace frazil::avro {
namespace {

constexpr int64_t kSyncBytes = 16;
constexpr size_t kChecksumBytes = 4;

struct NamedCodec {
  std::string_view name;
  Codec codec;
};
constexpr std::array<NamedCodec, 5> kCodecs = {{{"null", Codec::kNone},
                                                {"deflate", Codec::kDeflate},
                                                {"snappy", Codec::kSnappy},
                                                {"zstandard", Codec::kZstd},
                                                {"bzip2", Codec::kBzip2}}};

Status Corrupt(std::string_view why) { return Error(ErrorKind::kFatal, why); }

// What follows a snappy block: the CRC-32 of its plain bytes, big-endian.
std::string Checksum(std::string_view bytes) {
  const uLong crc = crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
  return {static_cast<char>(crc >> 24), static_cast<char>(crc >> 16), static_cast<char>(crc >> 8),
          static_cast<char>(crc)};
}

Result<std::string> Expand(Codec codec, std::string_view stored) {
  if (codec != Codec::kSnappy) return Decompress(codec, stored, kMaxBlockBytes);
  const size_t size = stored.size() - std::min(stored.size(), kChecksumBytes);
  ARROW_ASSIGN_OR_RAISE(auto bytes, Decompress(codec, stored.substr(0, size), kMaxBlockBytes));
  if (Checksum(bytes) != stored.substr(size)) return Corrupt("its checksum is wrong");
  return bytes;
}

// The manifests of a table share a schema, which costs more to parse than a small one's records.
Result<std::shared_ptr<const Schema>> ParseOnce(const std::string& text) {
  constexpr size_t kMaxKept = 32;
  constexpr size_t kMaxKeptBytes = 16 << 10;
  using Parsed = std::map<std::string, std::shared_ptr<const Schema>>;
  static std::mutex mutex;
  static auto* const parsed = new Parsed;  // Threads may outlive main().
  std::unique_lock lock(mutex);
  if (const auto found = parsed->find(text); found != parsed->end()) return found->second;
  lock.unlock();
  ARROW_ASSIGN_OR_RAISE(Schema fresh, Schema::Parse(text));
  auto schema = std::make_shared<const Schema>(std::move(fresh));
  lock.lock();
  if (parsed->size() == kMaxKept) parsed->clear();
  if (text.size() <= kMaxKeptBytes) parsed->emplace(text, schema);
  return schema;
}

}  // namespace

Result<ContainerReader> ContainerReader::Open(std::shared_ptr<arrow::io::InputStream> input) {
  ContainerReader reader;
  reader.input_ = std::move(input);
  ARROW_RETURN_NOT_OK(WithContext(reader.ReadHeader(), "cannot read the Avro header"));

  const std::string codec = FindProperty(reader.header_, "avro.codec").value_or("null");
  const auto* known = std::ranges::find(kCodecs, codec, &NamedCodec::name);
  if (known == kCodecs.end()) {
    return Error(ErrorKind::kFatal, "the Avro file is compressed with ", Quoted(codec),
                 "; write it with deflate, snappy, zstandard, bzip2 or none");
  }
  reader.codec_ = known->codec;
  ARROW_ASSIGN_OR_RAISE(reader.schema_,
                        ParseOnce(FindProperty(reader.header_, "avro.schema").value_or("")));
  return reader;
}

Result<ContainerReader> ContainerReader::Open(std::string_view bytes) {
  return Open(std::make_shared<arrow::io::BufferReader>(std::make_shared<arrow::Buffer>(bytes)));
}

Result<std::optional<ContainerReader::Block>> ContainerReader::Next(int64_t skip_below) {
  ARROW_RETURN_NOT_OK(Fill(1));
  if (Buffered().empty()) return std::nullopt;
  const int64_t start = bytes_read();
  return WithContext(ReadBlock(skip_below), "cannot read the Avro block at byte ", start);
}

// Reads a piece at a time, so that a corrupt length costs no more memory than the file has bytes.
Status ContainerReader::Fill(int64_t bytes) {
  constexpr int64_t kPieceBytes = 1 << 20;
  while (std::ssize(Buffered()) < bytes) {
    buffer_.erase(0, std::exchange(position_, 0));
    ARROW_ASSIGN_OR_RAISE(const auto piece, input_->Read(kPieceBytes));
    if (piece->size() == 0) break;
    buffer_ += std::string_view(*piece);
    bytes_fetched_ += piece->size();
  }
  return Status::OK();
}

Result<int64_t> ContainerReader::ReadLong() {
  ARROW_RETURN_NOT_OK(Fill(10));
  Reader reader(Buffered());
  const int64_t value = reader.Long();
  if (!reader.ok()) return Corrupt("the file is cut short or corrupt");
  position_ = buffer_.size() - reader.rest().size();
  return value;
}

Result<std::string_view> ContainerReader::ReadFixed(int64_t size) {
  if (size < 0 || size > kMaxBlockBytes) {
    return Corrupt(Concat("it claims ", size, " bytes, and the limit is ", kMaxBlockBytes));
  }
  ARROW_RETURN_NOT_OK(Fill(size));
  if (std::ssize(Buffered()) < size) return Corrupt("the file is cut short");
  const std::string_view bytes = Buffered().substr(0, size);
  position_ += size;
  return bytes;
}

Result<std::string> ContainerReader::ReadBytes() {
  ARROW_ASSIGN_OR_RAISE(const int64_t size, ReadLong());
  ARROW_ASSIGN_OR_RAISE(const std::string_view bytes, ReadFixed(size));
  return std::string(bytes);
}

Status ContainerReader::ReadHeader() {
  ARROW_RETURN_NOT_OK(Fill(kMagic.size()));
  if (!Buffered().starts_with(kMagic)) return Corrupt("this is not an Avro container file");
  position_ += kMagic.size();
  while (true) {
    ARROW_ASSIGN_OR_RAISE(int64_t count, ReadLong());
    if (count == 0) break;
    if (count < 0) ARROW_RETURN_NOT_OK(ReadLong());  // The size of these entries in bytes.
    for (; count != 0; count += count < 0 ? 1 : -1) {
      if (bytes_read() > kMaxBlockBytes) return Corrupt("it does not end");
      ARROW_ASSIGN_OR_RAISE(const std::string key, ReadBytes());
      ARROW_ASSIGN_OR_RAISE(header_[key], ReadBytes());
    }
  }
  ARROW_ASSIGN_OR_RAISE(sync_, ReadFixed(kSyncBytes));
  return Status::OK();
}

Result<ContainerReader::Block> ContainerReader::ReadBlock(int64_t skip_below) {
  Block block;
  ARROW_ASSIGN_OR_RAISE(block.records, ReadLong());
  if (block.records < 0 || block.records > kMaxBlockBytes) {
    return Corrupt(Concat("it claims ", block.records, " records"));
  }
  ARROW_ASSIGN_OR_RAISE(block.bytes, ReadBytes());
  ARROW_ASSIGN_OR_RAISE(const std::string_view sync, ReadFixed(kSyncBytes));
  if (sync != sync_) return Corrupt("it does not end with the file's marker");
  if (block.records < skip_below || block.records == 0) {
    block.bytes.clear();
  } else if (codec_ != Codec::kNone) {
    ARROW_ASSIGN_OR_RAISE(block.bytes, Expand(codec_, block.bytes));
  }
  return block;
}

ContainerWriter::ContainerWriter(std::string_view schema_json, Properties header,
                                 Compression compression)
    : compression_(compression) {
  const auto* named = std::ranges::find(kCodecs, compression.codec, &NamedCodec::codec);
  FRAZIL_CHECK(named != kCodecs.end());
  header["avro.codec"] = named->name;
  header["avro.schema"] = schema_json;
  const std::array<uint64_t, 2> sync = {RandomBits(), RandomBits()};
  sync_.assign(reinterpret_cast<const char*>(sync.data()), kSyncBytes);

  file_.Fixed(kMagic);
  file_.Array(header, [&](const auto& entry) {
    file_.Bytes(entry.first);
    file_.Bytes(entry.second);
  });
  file_.Fixed(sync_);
}

Status ContainerWriter::EndRecord() {
  constexpr size_t kTargetBlockBytes = 256 << 10;
  ++records_;
  return block_.bytes().size() < kTargetBlockBytes ? Status::OK() : EndBlock();
}

Status ContainerWriter::EndBlock() {
  const std::string plain = block_.Take();
  ARROW_ASSIGN_OR_RAISE(auto stored, Compress(compression_.codec, plain, compression_.level));
  if (compression_.codec == Codec::kSnappy) stored += Checksum(plain);
  file_.Long(std::exchange(records_, 0));
  file_.Bytes(stored);
  file_.Fixed(sync_);
  return Status::OK();
}

Result<std::string> ContainerWriter::Finish() && {
  if (records_ > 0) ARROW_RETURN_NOT_OK(EndBlock());
  return file_.Take();
}

}  // namespace frazil::avro
