#include "table/write/parquet/runs.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace frazil {
namespace {

static_assert(std::endian::native == std::endian::little);

void AppendVarint(uint64_t value, std::string& out) {
  for (; value >= 0x80; value >>= 7) out += static_cast<char>(value | 0x80);
  out += static_cast<char>(value);
}

uint64_t WordAt(const void* bytes) {
  uint64_t word = 0;
  std::memcpy(&word, bytes, sizeof word);
  return word;
}

// Eight numbers of a byte each, with the gaps between them closed: in pairs, in fours, and whole.
uint64_t Squeeze(uint64_t word, unsigned bit_width) {
  word = (word & 0x00FF00FF00FF00FF) | (word >> 8 & 0x00FF00FF00FF00FF) << bit_width;
  word = (word & 0x0000FFFF0000FFFF) | (word >> 16 & 0x0000FFFF0000FFFF) << 2 * bit_width;
  return (word & 0xFFFFFFFF) | word >> 32 << 4 * bit_width;
}

// Appends exactly `bytes`, which are zero past the last number.
template <typename Number>
void Pack(std::span<const Number> numbers, unsigned bit_width, size_t bytes, std::string& out) {
  const size_t start = out.size();
  uint64_t word = 0;
  out.resize(start + bytes + sizeof word);
  char* next = out.data() + start;
  if constexpr (sizeof(Number) == 1) {
    for (; numbers.size() >= 8; numbers = numbers.subspan(8), next += bit_width) {
      const uint64_t group = Squeeze(WordAt(numbers.data()), bit_width);
      std::memcpy(next, &group, sizeof group);
    }
  }
  unsigned bits = 0;
  for (const Number number : numbers) {
    word |= uint64_t{number} << bits;
    std::memcpy(next, &word, sizeof word);
    bits += bit_width;
    next += bits / 8;
    word >>= bits / 8 * 8;
    bits %= 8;
  }
  out.resize(start + bytes);
}

template <typename Number>
void AppendGroups(std::span<const Number> numbers, int bit_width, std::string& out) {
  // As many as the Java library puts under one header, so that every reader has met the like.
  constexpr size_t kMostInOne = size_t{63} * 8;
  while (!numbers.empty()) {
    const size_t count = std::min(numbers.size(), kMostInOne);
    const size_t groups = (count + 7) / 8;
    AppendVarint(groups << 1 | 1, out);
    Pack(numbers.first(count), bit_width, groups * bit_width, out);
    numbers = numbers.subspan(count);
  }
}

// How many of the first equal the very first, which `known` do.
template <typename Number>
size_t RunLength(std::span<const Number> numbers, size_t known) {
  constexpr size_t kInAWord = sizeof(uint64_t) / sizeof(Number);
  const uint64_t repeated = WordAt(numbers.data());
  while (known + kInAWord <= numbers.size() && WordAt(&numbers[known]) == repeated)
    known += kInAWord;
  while (known < numbers.size() && numbers[known] == numbers[0]) ++known;
  return known;
}

// A run starts only between groups of eight, since a group that is not the last must be full.
template <typename Number>
void AppendRunsOf(std::span<const Number> numbers, int bit_width, std::string& out) {
  // Shorter repeats are left to the page's compression, which keeps this loop predictable.
  const size_t shortest_run = bit_width > 2 ? 32 : 256;
  size_t unwritten = 0;
  for (size_t at = 0; at + shortest_run <= numbers.size();) {
    const Number* start = &numbers[at];
    if (std::memcmp(start, start + 1, (shortest_run - 1) * sizeof(Number)) != 0) {
      at += shortest_run / 2;
      continue;
    }
    AppendGroups(numbers.subspan(unwritten, at - unwritten), bit_width, out);
    const uint32_t value = *start;
    const size_t length = RunLength(numbers.subspan(at), shortest_run);
    AppendVarint(length << 1, out);
    out.append(reinterpret_cast<const char*>(&value), (bit_width + 7) / 8);
    unwritten = at += length;
  }
  AppendGroups(numbers.subspan(unwritten), bit_width, out);
}

}  // namespace

void AppendRuns(std::span<const uint8_t> numbers, int bit_width, std::string& out) {
  AppendRunsOf(numbers, bit_width, out);
}

void AppendRuns(std::span<const uint32_t> numbers, int bit_width, std::string& out) {
  AppendRunsOf(numbers, bit_width, out);
}

void AppendPacked(std::span<const uint8_t> numbers, int bit_width, std::string& out) {
  Pack(numbers, bit_width, (numbers.size() * bit_width + 7) / 8, out);
}

}  // namespace frazil
