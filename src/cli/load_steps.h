// The flags of `frazil load` that divide one load among machines: list, prepare, commit.
#pragma once

#include "base/error.h"
#include "catalog/catalog.h"
#include "cli/arguments.h"
#include "cli/command.h"
#include "pipeline/sink.h"
#include "sources/files/file_source.h"

namespace frazil::cli {

FlagGroup StepFlags();

// Refuses what a step cannot be combined with, and sets what it needs.
Status ReadStepFlags(const Arguments& arguments, SinkOptions& sink, FileSourceOptions& files);

// For --list.
Status PrintList(Catalog& catalog, const SinkOptions& sink, const FileSourceOptions& files,
                 Storage& storage);

}  // namespace frazil::cli
