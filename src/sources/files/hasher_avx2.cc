// The library is built for the oldest processors, and all of a file passes through its hash on one
// thread. This file alone is compiled for AVX2, so it must include nothing that others share.
#ifdef __AVX2__
#define XXH_INLINE_ALL
#include <xxhash.h>

namespace frazil::files {

void HashWithAvx2(void* state, const char* bytes, size_t size) {
  XXH3_64bits_update(static_cast<XXH3_state_t*>(state), bytes, size);
}

}  // namespace frazil::files
#endif
