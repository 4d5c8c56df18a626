#include "sources/postgres/change_parser.h"

#include <algorithm>
#include <utility>

#include "formats/text/encoding.h"

namespace frazil::postgres {
namespace {

Status Damaged() {
  return Error(ErrorKind::kFatal, "Postgres sent a replication message that Frazil cannot read");
}

}  // namespace

Chunk ChunkFor(const PublishedTable& table, std::shared_ptr<const Decoder> decoder) {
  return {.origin = table.full_name(),
          .decoder = std::move(decoder),
          .is_mid_transaction = true,
          .labels = {{"schema", table.schema}, {"table", table.name}}};
}

Result<bool> ChangeParser::Take(std::string_view message, std::deque<Chunk>& chunks) {
  Wire wire(message);
  const char kind = wire.Take<char>();
  const Lsn lsn = wire.Take<Lsn>();
  if (kind == 'k') {
    if (!transaction_) reached_ = std::max(reached_, lsn);
    return message.ends_with('\1');
  }
  wire.TakeBytes(2 * sizeof(uint64_t));  // The log's end, and the time.
  if (kind != 'w' || wire.rest().empty()) return Damaged();
  ARROW_RETURN_NOT_OK(TakeChange(wire.rest(), chunks));
  return false;
}

void ChangeParser::Flush(std::deque<Chunk>& chunks) {
  for (const auto& [table, pending] : pending_) Flush(table, chunks);
  pending_bytes_ = 0;
}

Status ChangeParser::TakeChange(std::string_view message, std::deque<Chunk>& chunks) {
  Wire wire(message);
  switch (const char tag = wire.Take<char>()) {
    case 'B':
      transaction_ = wire.Take<Lsn>();
      break;
    case 'C':
      wire.TakeBytes(1 + sizeof(Lsn));
      reached_ = std::max(reached_, wire.Take<Lsn>());
      transaction_.reset();
      break;
    case 'R': {
      const auto table = wire.Take<uint32_t>();
      if (pending_[table].description == message) break;
      Flush(table, chunks);
      pending_[table] = {.description = std::string(message)};
      break;
    }
    case 'I':
    case 'U':
    case 'D':
      ARROW_RETURN_NOT_OK(Add(wire.Take<uint32_t>(), tag, message.substr(1)));
      break;
    case 'T': {
      auto count = wire.Take<uint32_t>();
      for (wire.Take<uint8_t>(); count > 0 && !wire.is_spoilt(); --count)
        ARROW_RETURN_NOT_OK(Add(wire.Take<uint32_t>(), tag, ""));
      break;
    }
    default:  // Origins, names of types, and applications' messages.
      break;
  }
  return wire.is_spoilt() ? Damaged() : Status::OK();
}

Status ChangeParser::Add(uint32_t table, char tag, std::string_view rest) {
  if (!transaction_) return Damaged();
  const auto copied = tables_.find(table);
  if (copied == tables_.end() || *transaction_ < copied->second.copied_at) return Status::OK();
  Pending& pending = pending_[table];
  if (!pending.decoder)
    ARROW_RETURN_NOT_OK(DecoderFor(pending.description).Value(&pending.decoder));
  pending_bytes_ -= pending.pile.bytes();
  pending.pile.Add(tag, rest, *transaction_);
  pending_bytes_ += pending.pile.bytes();
  return Status::OK();
}

Result<std::shared_ptr<const Decoder>> ChangeParser::DecoderFor(
    std::string_view description) const {
  Wire wire(description);
  wire.Take<char>();
  Relation relation;
  ARROW_ASSIGN_OR_RAISE(relation.key, lookups_.key_of(wire.Take<uint32_t>()));
  wire.TakeText();
  wire.TakeText();
  const bool flags_show_key = std::string_view("di").contains(wire.Take<char>());
  std::vector<std::string> flagged;
  for (auto count = wire.Take<uint16_t>(); count > 0 && !wire.is_spoilt(); --count) {
    const bool is_key = (wire.Take<uint8_t>() & 1) != 0;
    Relation::Column& column = relation.columns.emplace_back(std::string(wire.TakeText()));
    if (!IsUtf8(column.name)) return Damaged();
    const auto type = wire.Take<uint32_t>();
    ARROW_ASSIGN_OR_RAISE(column.type, lookups_.resolve(type, wire.Take<int32_t>()));
    if (is_key) flagged.push_back(column.name);
  }
  if (wire.is_spoilt()) return Damaged();
  // The catalog tells of today, when the table may be gone.
  if (relation.key->empty() && flags_show_key) relation.key = std::move(flagged);
  return MakeRelationDecoder(std::move(relation));
}

void ChangeParser::Flush(uint32_t table, std::deque<Chunk>& chunks) {
  Pending& pending = pending_[table];
  if (pending.pile.empty()) return;
  Chunk& chunk = chunks.emplace_back(ChunkFor(tables_.at(table).table, pending.decoder));
  chunk.input_bytes = pending.pile.bytes();
  chunk.records = pending.pile.Take();
}

}  // namespace frazil::postgres
