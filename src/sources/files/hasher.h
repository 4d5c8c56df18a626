// XXH3, of bytes at hand or of a stream.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include <xxhash.h>

#include "base/error.h"

namespace frazil::files {

inline uint64_t Hash(std::string_view bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

class Hasher {
 public:
  Hasher() { FRAZIL_CHECK(XXH3_64bits_reset(state_.get()) == XXH_OK); }

  void Add(std::string_view bytes);
  uint64_t hash() const { return XXH3_64bits_digest(state_.get()); }

 private:
  std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> state_{XXH3_createState(),
                                                                  XXH3_freeState};
};

}  // namespace frazil::files
