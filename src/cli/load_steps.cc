#include "cli/load_steps.h"

#include <string>
#include <string_view>
#include <vector>

#include "pipeline/committer.h"
#include "pipeline/router.h"
#include "pipeline/sink_table.h"

namespace frazil::cli {
namespace {

// Their outcome depends on the order of the records, or on one process seeing them all.
Status RefuseWhatNeedsOneProcess(const Arguments& arguments, std::string_view step,
                                 const SinkOptions& sink) {
  for (const char* flag : {"--key", "--envelope", "--deduplicate-within", "--follow", "--force",
                           "--replay", "--dry-run"}) {
    ARROW_RETURN_NOT_OK(arguments.Exclude(step, flag));
  }
  if (!sink.replace && !IsRouted(sink.table)) return Status::OK();
  return Error(ErrorKind::kUsage, step, " only appends, and to one table. Leave out ",
               sink.replace ? "--mode" : "the braces in --table");
}

}  // namespace

FlagGroup StepFlags() {
  return {"Several machines",
          {
              {"--list", "", "Print a line of JSON for each file, and load nothing."},
              {"--from-list", "", "Each INPUT holds lines that --list has printed."},
              {"--prepare", "",
               "Write the data files of a table that exists, and print a batch in place of a "
               "commit. It needs --from-list."},
              {"--commit-prepared", "",
               "Each INPUT holds batches that --prepare has printed. Commit them together."},
          }};
}

Status ReadStepFlags(const Arguments& arguments, SinkOptions& sink, FileSourceOptions& files) {
  for (const char* step : {"--list", "--from-list", "--commit-prepared"}) {
    if (arguments.Has(step)) ARROW_RETURN_NOT_OK(RefuseWhatNeedsOneProcess(arguments, step, sink));
  }
  ARROW_RETURN_NOT_OK(arguments.Exclude("--list", "--from-list"));
  ARROW_RETURN_NOT_OK(arguments.Exclude("--list", "--commit-prepared"));
  ARROW_RETURN_NOT_OK(arguments.Exclude("--from-list", "--commit-prepared"));
  files.inputs_are_lists = arguments.Has("--from-list");
  if (!arguments.Has("--prepare")) return Status::OK();
  if (!files.inputs_are_lists) return Error(ErrorKind::kUsage, "--prepare needs --from-list");
  sink.on_prepared = Print;
  return Status::OK();
}

Status PrintList(Catalog& catalog, const SinkOptions& sink, const FileSourceOptions& files,
                 Storage& storage) {
  CommitterOptions options = CommitterOptionsOf(sink, std::string(kFileSourceIdentity));
  options.read_only = true;
  ARROW_ASSIGN_OR_RAISE(const auto committer, Committer::Open(catalog, SystemClock(), options));
  ARROW_ASSIGN_OR_RAISE(const Positions positions, committer->LoadPositions());
  ARROW_ASSIGN_OR_RAISE(const std::string list, ListFiles(files, storage, positions));
  return Print(list);
}

}  // namespace frazil::cli
