#include "sources/source.h"

#include <utility>

#include "formats/decoder.h"

namespace frazil {

Refusal RefusalOf(const Chunk& chunk, Rejected rejected) {
  return {chunk.origin,
          chunk.decoder->Place(chunk.records, rejected.number),
          std::move(rejected.error),
          std::move(rejected.record),
          chunk.decoder->Details(chunk.records, rejected.number),
          std::move(rejected.report)};
}

Status NeedsSeek(std::string_view why) { return Error(ErrorKind::kConflict, why); }

Status UnreadablePosition(std::string_view position) {
  return Error(ErrorKind::kFatal, "the table holds the position ", Quoted(position),
               ", which this release cannot read. Use a newer one");
}

}  // namespace frazil
