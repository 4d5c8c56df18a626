#include "pipeline/tally.h"

namespace frazil {

SinkCounts& SinkCounts::operator+=(const SinkCounts& more) {
  input_bytes += more.input_bytes;
  records += more.records;
  rows += more.rows;
  dead_letters += more.dead_letters;
  duplicates += more.duplicates;
  rescued += more.rescued;
  return *this;
}

TableTally& TableTally::operator+=(const TableTally& more) {
  constexpr size_t kMaxRescueNotes = 8;
  counts += more.counts;
  snapshots += more.snapshots;
  data_files += more.data_files;
  data_bytes += more.data_bytes;
  for (const auto& [column, note] : more.rescue_notes) {
    if (const auto known = rescue_notes.find(column); known != rescue_notes.end()) {
      known->second.count += note.count;
    } else if (rescue_notes.size() < kMaxRescueNotes) {
      rescue_notes.emplace(column, note);
    }
  }
  return *this;
}

}  // namespace frazil
