// What a sink has read and written.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "formats/decoder.h"

namespace frazil {

struct SinkCounts {
  int64_t input_bytes = 0;
  int64_t records = 0;  // Rows, dead letters and duplicates.
  int64_t rows = 0;
  int64_t dead_letters = 0;
  int64_t duplicates = 0;
  int64_t rescued = 0;  // Values.

  SinkCounts& operator+=(const SinkCounts& more);
  friend SinkCounts operator+(SinkCounts a, const SinkCounts& b) { return a += b; }
};

struct TableTally {
  SinkCounts counts;
  int64_t snapshots = 0;
  int64_t data_files = 0;
  int64_t data_bytes = 0;
  std::map<std::string, RescueNote> rescue_notes;  // By column, for the first few columns.

  TableTally& operator+=(const TableTally& more);
};

}  // namespace frazil
