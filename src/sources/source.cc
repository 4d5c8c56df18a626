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

}  // namespace frazil
