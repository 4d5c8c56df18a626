// Parquet's encodings of small numbers: levels, indices into a dictionary, and booleans.
#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace frazil {

// Appends numbers of `bit_width` bits in Parquet's mix of runs and bit-packed groups.
void AppendRuns(std::span<const uint8_t> numbers, int bit_width, std::string& out);
void AppendRuns(std::span<const uint32_t> numbers, int bit_width, std::string& out);

// Appends numbers of `bit_width` bits, lowest bit first, up to a whole byte.
void AppendPacked(std::span<const uint8_t> numbers, int bit_width, std::string& out);

}  // namespace frazil
