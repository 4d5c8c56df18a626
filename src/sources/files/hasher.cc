#include "sources/files/hasher.h"

namespace frazil::files {

void HashWithAvx2(void* state, const char* bytes, size_t size);  // In hasher_avx2.cc.

void Hasher::Add(std::string_view bytes) {
#ifdef __x86_64__
  // The two share a state, whose form may differ between versions.
  if (__builtin_cpu_supports("avx2") && XXH_versionNumber() == XXH_VERSION_NUMBER)
    return HashWithAvx2(state_.get(), bytes.data(), bytes.size());
#endif
  XXH3_64bits_update(state_.get(), bytes.data(), bytes.size());
}

}  // namespace frazil::files
