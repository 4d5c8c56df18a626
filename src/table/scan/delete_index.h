// Finds the delete files that apply to a data file, by the specification's rules.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "iceberg/manifest.h"

namespace frazil {

using DeleteEntries = std::vector<std::shared_ptr<const iceberg::ManifestEntry>>;

inline bool IsDeletionVector(const iceberg::DataFile& file) {
  return EqualsIgnoringCase(file.format, "PUFFIN");
}

// The one data file that a file of position deletes is for, if it says so.
std::optional<std::string> TargetOf(const iceberg::DataFile& position_deletes);
// Whether `entry` deletes from one data file in particular, and not from a whole partition.
bool IsForOneFile(const iceberg::ManifestEntry& entry);

// Equal for two files if they are in the same partition of the same spec.
std::string PartitionKey(const iceberg::DataFile& file);

// The field with this id in the newest schema that has it, as from iceberg::PathTo.
std::vector<const iceberg::Field*> PathInAnySchema(const iceberg::TableMetadata& table,
                                                   iceberg::FieldId id);

class DeleteIndex {
 public:
  // `deletes` are live in one snapshot.
  DeleteIndex(const iceberg::TableMetadata& table, std::vector<iceberg::ManifestEntry> deletes);

  // From any thread. Where `data` has its metrics, they rule out more equality deletes.
  DeleteEntries For(const iceberg::ManifestEntry& data) const;

 private:
  bool MayShareKeys(const iceberg::DataFile& data, const iceberg::DataFile& deletes) const;

  std::map<iceberg::FieldId, iceberg::Type> key_types_;
  // Each list is in order of sequence number.
  std::unordered_map<std::string, DeleteEntries> by_target_;
  std::unordered_map<std::string, DeleteEntries> by_partition_;
  DeleteEntries global_;
};

}  // namespace frazil
