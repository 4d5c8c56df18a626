#include "faults/stream.h"

#include <algorithm>
#include <deque>
#include <map>
#include <numeric>
#include <random>
#include <utility>

#include "formats/messages/message_decoder.h"
#include "formats/messages/plain_formats.h"
#include "formats/messages/upsert_format.h"
#include "pipeline/dead_letters.h"
#include "pipeline/position_archive.h"
#include "pipeline/router.h"
#include "sources/message_buffer.h"

namespace frazil::faults {
namespace {

using enum Event::Kind;

std::string RowOf(const Event& event) {
  return Concat(event.extra.empty() ? "" : event.extra + "=x ", "id=", event.id,
                " side=", event.side, " value=", event.value);
}

class StreamSource final : public Source {
 public:
  StreamSource(const Stream& stream, Reading reading)
      : stream_(stream), reading_(std::move(reading)) {
    if (!reading_.partitions.empty()) return;
    reading_.partitions.resize(stream.shape.partitions);
    std::ranges::iota(reading_.partitions, 0);
  }

  std::string identity() const override { return "stream"; }

  Status Seek(Positions committed) override {
    next_ = stream_.OffsetsOf(committed);
    given_.clear();
    has_given_ = false;
    return Status::OK();
  }

  Result<std::optional<Chunk>> Read(int64_t /*max_bytes*/, Duration /*wait*/) override {
    if (reading_.is_in_step && has_given_) return Error(ErrorKind::kConflict, "the next step");
    if (at_end()) return std::nullopt;
    has_given_ = true;
    const int partition =
        std::ranges::min(reading_.partitions, {}, [&](int p) { return next_[p]; });
    const int first = next_[partition];
    next_[partition] = std::min(first + reading_.chunk_size(), stream_.shape.events);
    const auto buffer = std::make_shared<MessageBuffer>();
    for (int offset = first; offset < next_[partition]; ++offset) {
      const Event& event = stream_.events[partition][offset];
      Message message{.key = buffer->Copy(Concat(R"({"id":)", event.id, "}")),
                      .partition = partition,
                      .offset = offset};
      if (event.kind != kTombstone) message.value = buffer->Copy(event.Json());
      buffer->Add(message);
    }
    given_.emplace_back(++serial_, next_);
    const auto from = first == 0 ? std::nullopt : std::optional(Concat(first));
    return Chunk{.serial = serial_,
                 .origin = "stream",
                 .records = {.messages = buffer->messages(), .messages_owner = buffer},
                 .decoder = decoder_,
                 .advances = {{stream_.KeyOf(partition), {from, Concat(next_[partition])}}},
                 .input_bytes = 1,
                 .ends_batch = true};
  }

  bool at_end() const override {
    return is_stopped_ || std::ranges::all_of(reading_.partitions, [&](int partition) {
             return next_[partition] == stream_.shape.events;
           });
  }

  void Stop() override { is_stopped_ = true; }

  void Acknowledge(int64_t serial) override {
    for (; !given_.empty() && given_.front().first <= serial; given_.pop_front()) {
      if (reading_.on_acknowledged) reading_.on_acknowledged(given_.front().second);
    }
  }

  SourceStatus status() const override { return {}; }

 private:
  const Stream& stream_;
  Reading reading_;
  const std::shared_ptr<const Decoder> decoder_ = JsonDecoder(stream_.shape.has_keys);
  Offsets next_;
  int64_t serial_ = 0;
  std::deque<std::pair<int64_t, Offsets>> given_;
  bool has_given_ = false;
  bool is_stopped_ = false;
};

class FaultySource final : public Source {
 public:
  FaultySource(std::unique_ptr<Source> real, Faults& faults)
      : real_(std::move(real)), faults_(faults) {}

  std::string identity() const override { return real_->identity(); }
  Status Seek(Positions committed) override {
    return faults_.Around("source.seek", [&] { return real_->Seek(committed); });
  }
  Result<std::optional<Chunk>> Read(int64_t max_bytes, Duration wait) override {
    return faults_.Around("source.read", [&] { return real_->Read(max_bytes, wait); });
  }
  bool at_end() const override { return real_->at_end(); }
  void Stop() override { real_->Stop(); }
  void Acknowledge(int64_t serial) override {
    std::ignore = faults_.Around("source.acknowledge", [&] {
      real_->Acknowledge(serial);
      return Status::OK();
    });
  }
  SourceStatus status() const override { return real_->status(); }

 private:
  const std::unique_ptr<Source> real_;
  Faults& faults_;
};

}  // namespace

std::string Event::Json() const {
  if (kind == kBroken) return Concat("{broken ", value);
  return Concat(R"({"id":)", id, R"(,"side":")", side, R"(","value":)", value,
                extra.empty() ? "" : Concat(",\"", extra, R"(":"x")"), "}");
}

Stream::Stream(const StreamShape& shape, uint64_t seed) : shape(shape), events(shape.partitions) {
  std::mt19937_64 random(seed);
  const int keys = shape.events / 2 + 1;
  for (int partition = 0; partition < shape.partitions; ++partition) {
    for (int offset = 0; offset < shape.events; ++offset) {
      Event& event = events[partition].emplace_back();
      event.value = partition * 1000 + offset;
      event.id =
          shape.has_keys ? partition * 1000 + static_cast<int>(random() % keys) : event.value;
      // A routed key stays in its table. In one table it moves from partition to partition.
      event.side = (shape.is_routed ? event.id : random()) % 2 == 0 ? "a" : "b";
      if (offset > 2 && random() % 4 == 0) event.extra = Concat("extra", partition);
      // The first has the columns that the table is partitioned by.
      if (offset == 0) continue;
      if (shape.has_keys && !shape.is_routed && random() % 4 == 0) event.kind = kTombstone;
      if (shape.has_broken_records && random() % 4 == 0) event.kind = kBroken;
    }
  }
}

SinkOptions Stream::Options() const {
  SinkOptions options{.table = {{"n"}, shape.is_routed ? "t_{side}" : "t"},
                      .memory_bytes = int64_t{64} << 20,
                      .keeps_tables = false};
  if (shape.has_keys) options.upsert = {.key = {"id"}, .takes_changes = true};
  return options;
}

std::string Stream::KeyOf(int partition) const {
  return Concat("partition ", partition, std::string(shape.has_long_names ? 9000 : 0, '.'));
}

Offsets Stream::OffsetsOf(const Positions& positions) const {
  Offsets offsets;
  for (int partition = 0; partition < shape.partitions; ++partition) {
    const auto found = positions.find(KeyOf(partition));
    offsets.push_back(found == positions.end() ? 0 : std::stoi(found->second));
  }
  return offsets;
}

Contents Stream::Model(const Offsets& offsets) const {
  Contents contents;
  std::map<int, const Event*> rows;
  for (int partition = 0; partition < shape.partitions; ++partition) {
    for (const Event& event : std::span(events[partition]).first(offsets[partition])) {
      if (event.kind == kRow) rows[event.id] = &event;
      if (event.kind == kTombstone) rows.erase(event.id);
      if (event.kind != kBroken) continue;
      contents[DeadLetterTableName(HomeOf(Options().table)).name].insert("record=" + event.Json());
    }
  }
  for (const auto& [id, event] : rows) {
    contents[shape.is_routed ? "t_" + event->side : "t"].insert(RowOf(*event));
  }
  return contents;
}

std::unique_ptr<Source> OpenStream(const Stream& stream, Reading reading) {
  return std::make_unique<StreamSource>(stream, std::move(reading));
}

std::unique_ptr<Source> WithFaults(std::unique_ptr<Source> source, Faults& faults) {
  return std::make_unique<FaultySource>(std::move(source), faults);
}

std::shared_ptr<const Decoder> JsonDecoder(bool has_keys) {
  if (!has_keys) return MakeMessageDecoder({.format = MakeJsonFormat()});
  return MakeMessageDecoder(
      {.format =
           MakeUpsertFormat(MakeJsonFormat(), MakePlainJsonView(&Message::key), std::nullopt)});
}

Result<Offsets> CommittedOffsets(Lake& lake, const Stream& stream) {
  Process reader(lake);
  const SinkOptions options = stream.Options();
  const TableName name = ProgressHolderOf(options.table);
  ARROW_ASSIGN_OR_RAISE(const std::optional<Table> table, reader.catalog->Load(name));
  if (!table) return stream.OffsetsOf({});
  ARROW_ASSIGN_OR_RAISE(const auto progress,
                        FindProgress(*table->metadata, options.name, options.branch));
  if (!progress) return stream.OffsetsOf({});
  ARROW_ASSIGN_OR_RAISE(const Positions positions,
                        PositionArchive(*reader.catalog, reader.clock, name).All(*progress));
  return stream.OffsetsOf(positions);
}

}  // namespace frazil::faults
