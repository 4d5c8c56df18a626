// Reads what a snapshot holds.
#pragma once

#include <string>
#include <vector>

#include "base/error.h"
#include "iceberg/data_file.h"
#include "iceberg/manifest.h"
#include "iceberg/metadata.h"
#include "storage/storage.h"

namespace frazil {

// Manifests and their lists never change, and each commit reads much the same ones. So the process
// keeps the last few that it has read, or been told of here.
void RememberManifest(const std::string& location, std::string bytes);
// As a restart would.
void ForgetManifests();

// Also those that list no live file. In version 1 they may lack their counts.
Result<std::vector<iceberg::ManifestFile>> AllManifests(Storage& storage,
                                                        const iceberg::Snapshot& snapshot);

// The snapshot's manifests, each with its counts, but for those that list no live file.
Result<std::vector<iceberg::ManifestFile>> LiveManifests(Storage& storage,
                                                         const iceberg::TableMetadata& metadata,
                                                         const iceberg::Snapshot& snapshot);

Result<std::vector<iceberg::ManifestEntry>> ReadManifest(Storage& storage,
                                                         const iceberg::TableMetadata& metadata,
                                                         const iceberg::ManifestFile& manifest);

// The snapshot's data files and delete files, which `content` tells apart.
Result<std::vector<iceberg::DataFile>> LiveFiles(Storage& storage,
                                                 const iceberg::TableMetadata& metadata,
                                                 const iceberg::Snapshot& snapshot);

}  // namespace frazil
