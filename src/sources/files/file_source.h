// Files, folders, globs, URLs and pipes as a Source. Each file is loaded once, however it is named,
// renamed or rotated. docs/load.md has the rules.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "base/error.h"
#include "formats/format_options.h"
#include "sources/source.h"
#include "storage/storage.h"

namespace frazil {

inline constexpr std::string_view kFileSourceIdentity = "files";

struct FileSourceOptions {
  std::vector<std::string> inputs;
  bool inputs_are_lists = false;  // Each holds lines of ListFiles(). Not with `follow`.
  std::string warehouse;          // Folders and globs never lead into it.
  FormatOptions format;
  bool follow = false;  // Never end: watch for new files and lines.
  bool force = false;   // Disregard the positions that the table holds at the start.
  // An input that cannot be read ends the run at once, as it must when the run replaces a table.
  bool all_or_nothing = false;
};

// Fails if an input stands for nothing, unless it is to be followed. `clock` outlives the source.
Result<std::unique_ptr<Source>> OpenFileSource(FileSourceOptions options,
                                               std::shared_ptr<Storage> storage, Clock& clock);

// A line for each of the inputs' files, which says whether `committed` covers it whole.
Result<std::string> ListFiles(const FileSourceOptions& options, Storage& storage,
                              const Positions& committed);

}  // namespace frazil
