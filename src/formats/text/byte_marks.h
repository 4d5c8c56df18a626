// Finds a byte in many places at once.
#pragma once

#include <cstddef>
#include <cstdint>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "formats/records.h"

namespace frazil {

inline constexpr size_t kMarkedBytes = 64;
static_assert(kRecordPadding >= kMarkedBytes);

// A bit for each of kMarkedBytes bytes from `at` on that is `wanted`, and before `end`. It reads
// them all.
inline uint64_t MarksOf(char wanted, const char* at, const char* end) {
  __builtin_prefetch(at + 2048);  // The processor's own guess ends with each page of memory.
  uint64_t marks = 0;
#ifdef __SSE2__
#pragma GCC unroll 4
  for (size_t i = 0; i < kMarkedBytes; i += sizeof(__m128i)) {
    const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(at + i));
    const int equal = _mm_movemask_epi8(_mm_cmpeq_epi8(bytes, _mm_set1_epi8(wanted)));
    marks |= static_cast<uint64_t>(equal) << i;
  }
#else
  for (size_t i = 0; i < kMarkedBytes; ++i) marks |= static_cast<uint64_t>(at[i] == wanted) << i;
#endif
  const size_t left = end - at;
  return left < kMarkedBytes ? marks & ((uint64_t{1} << left) - 1) : marks;
}

}  // namespace frazil
