// Storage on this machine's file systems, for "file:" locations and plain paths.
#pragma once

#include <filesystem>
#include <memory>

#include "base/error.h"
#include "storage/storage.h"

namespace frazil {

// Whatever it reports as written has been synced, with the folders that lead to it. Write() is
// atomic: a reader, or a crash, sees the old bytes or the new. List() follows symbolic links.
std::shared_ptr<Storage> MakeLocalStorage();

// For what is written by other means. A new name survives a power cut only once its folder has been
// synced too.
Status SyncFile(const std::filesystem::path& file);
Status SyncFolder(const std::filesystem::path& folder);

// Creates `folder` and any that are missing above it, durably.
Status CreateFolders(const std::filesystem::path& folder);

}  // namespace frazil
