// frazil load: files into a table.
#include <functional>
#include <memory>
#include <string>
#include <utility>

#include "base/clock.h"
#include "base/log.h"
#include "base/units.h"
#include "catalog/open.h"
#include "cli/arguments.h"
#include "cli/command.h"
#include "cli/common_flags.h"
#include "cli/load_steps.h"
#include "cli/progress_display.h"
#include "cli/signals.h"
#include "cli/snowplow_flags.h"
#include "cli/summary.h"
#include "formats/csv/settings.h"
#include "iceberg/definitions.h"
#include "pipeline/keying.h"
#include "pipeline/prepared.h"
#include "pipeline/replay.h"
#include "pipeline/sink.h"
#include "sources/files/file_source.h"
#include "storage/open.h"

namespace frazil::cli {
namespace {

FlagGroup TableFlags() {
  return {
      "Table",
      {
          {"--table", "NS.NAME",
           "The table, which is created if it is missing. Required. With {column} in it, each row "
           "goes to the table that its value names."},
          {.name = "--mode",
           .value = "append|replace",
           .help = "Add rows, or make the input the only rows. Default: append. replace reads all "
                   "the input every time, and commits once.",
           .other_choices = "insert|truncate_insert"},
          {"--schema", "COLUMNS",
           "Fix the types of some columns. The rest are inferred. Example: 'a long, b "
           "decimal(9,2)'."},
          {"--partition-by", "TERMS", "Partition a new table. Example: 'day(ts), bucket(16, id)'."},
          {"--sort-by", "TERMS", "Sort the rows in each file. Example: 'user_id, ts desc'."},
          {"--format-version", "2|3", "The Iceberg version of a new table. Default: 2."},
          {"--property", "KEY=VALUE", "A table property, such as write.target-file-size-bytes.",
           true},
          {"--branch", "NAME", "The branch to write to. Default: main."},
          {"--max-columns", "N", "The most columns to infer. More go to _rescued. Default: 1000."},
      }};
}

FlagGroup UpsertFlags() {
  return {"Upserts",
          {
              {"--key", "COLUMNS",
               "Keep one row for each key: that of its last record. Example: 'shop, id'."},
              {"--envelope", "upsert|debezium",
               "What the records are: whole rows, or Debezium's changes. Default: upsert."},
              {"--deletes", "position|equality|none",
               "How old rows are deleted. Default: position. none rewrites their files."},
              {"--version-column", "NAME",
               "A record with a lower value in it than its row is ignored."},
              {"--soft-deletes", "", "Keep a deleted row, with _is_deleted set to true."},
          }};
}

FlagGroup InputFlags() {
  return {
      "Input (worked out from each file unless given)",
      {
          {.name = "--format",
           .value = "json|csv|parquet|avro|arrow|snowplow",
           .help = "The format of every input. json covers JSON Lines, and csv any delimiter.",
           .other_choices = "jsonl|ndjson|tsv"},
          {"--encoding", "NAME", "The encoding of text, such as utf-16le or shift_jis."},
          {"--date-order", "dmy|mdy", "How to read a date such as 01/02/2024."},
          {"--delimiter", "CHAR", "What separates the fields of a CSV file. Write a tab as tab."},
          {"--decimal-mark", ".|,", "The decimal mark of numbers in a CSV file."},
          {"--header", "", "The first line of a CSV file names the columns."},
          {"--no-header", "", "A CSV file has no header. --schema can name its columns."},
          {"--skip-lines", "N", "The number of lines above the header of a CSV file."},
          {"--null", "TEXT", "A cell of a CSV file that stands for null.", true},
      }};
}

FlagGroup RunFlags() {
  return {"Running",
          {
              {"--follow", "", "Keep watching for new files and lines, until stopped."},
              {"--force", "", "Load files again that are already loaded."},
              {"--replay", "", "Read the table's dead letters again, in place of an INPUT."},
              {"--dry-run", "", "Read the input and show the schema, but write nothing."},
              {"--commit-interval", "TIME",
               "The longest that a row waits to be committed. Default: 1m."},
              {"--on-bad-record", "dead_letter|fail",
               "What a record does that cannot be a row. By default it goes to the table "
               "NS.NAME_dead_letters."},
              {"--maintenance", "auto|off",
               "Whether the load compacts the table and expires old snapshots. Default: auto."},
              {"--json", "", "Print the summary as one JSON object."},
          }};
}

Format FormatNamed(const std::string& name) {
  if (name == "csv" || name == "tsv") return Format::kCsv;
  if (name == "parquet") return Format::kParquet;
  if (name == "arrow") return Format::kArrow;
  return name == "avro" ? Format::kAvro : Format::kJson;
}

Result<std::optional<UpsertOptions>> ReadUpsertOptions(const Arguments& arguments) {
  if (!arguments.Has("--key") && !arguments.Has("--envelope")) {
    for (const Flag& flag : UpsertFlags().flags) {
      if (arguments.Has(flag.name))
        return Error(ErrorKind::kUsage, flag.name, " is for upserts, so it needs --key");
    }
    return std::nullopt;
  }
  UpsertOptions upsert{.takes_changes = arguments.Text("--envelope") == "debezium",
                       .has_soft_deletes = arguments.Has("--soft-deletes"),
                       .version_column = arguments.Text("--version-column")};
  ARROW_RETURN_NOT_OK(arguments.Read("--key", ParseColumnNames, upsert.key));
  upsert.deletes = arguments.Text("--deletes").transform(DeleteModeNamed);
  return upsert;
}

Result<SinkOptions> ReadSinkOptions(const Arguments& arguments) {
  if (!arguments.Has("--table")) {
    return Error(ErrorKind::kUsage, "name the table to load into, as in --table shop.orders");
  }
  SinkOptions sink;
  ARROW_RETURN_NOT_OK(arguments.Read("--table", ParseTableName, sink.table));
  ARROW_RETURN_NOT_OK(ReadSnowplowTable(arguments, sink));
  const std::optional<std::string> mode = arguments.Text("--mode");
  sink.replace = mode == "replace" || mode == "truncate_insert";
  ARROW_RETURN_NOT_OK(arguments.Read("--schema", iceberg::ParseColumns, sink.fixed_columns));
  ARROW_RETURN_NOT_OK(
      arguments.Read("--partition-by", iceberg::ParsePartitionTerms, sink.partition_by));
  ARROW_RETURN_NOT_OK(arguments.Read("--sort-by", iceberg::ParseSortTerms, sink.sort_by));
  ARROW_RETURN_NOT_OK(
      arguments.Read("--format-version", IntegerBetween{2, 3}, sink.format_version));
  ARROW_RETURN_NOT_OK(arguments.ReadProperties("--property", sink.properties));
  ARROW_RETURN_NOT_OK(
      arguments.Read("--max-columns", IntegerBetween{1, kMaxColumns}, sink.max_columns));
  ARROW_RETURN_NOT_OK(arguments.Read("--commit-interval", ParseDuration, sink.commit_interval));
  sink.branch = arguments.Text("--branch").value_or(sink.branch);
  if (Trim(sink.branch).empty()) return Error(ErrorKind::kUsage, "--branch needs a name");
  if (const auto order = arguments.Text("--date-order")) {
    sink.date_order = order == "dmy" ? DateOrder::kDayFirst : DateOrder::kMonthFirst;
  }
  if (arguments.Text("--on-bad-record") == "fail") sink.on_bad_record = BadRecordPolicy::kFail;
  ARROW_ASSIGN_OR_RAISE(sink.upsert, ReadUpsertOptions(arguments));
  sink.keeps_tables = arguments.Text("--maintenance") != "off";
  sink.dry_run = arguments.Has("--dry-run");
  return sink;
}

Result<FormatOptions> ReadFormatOptions(const Arguments& arguments, const SinkOptions& sink) {
  FormatOptions options = {.encoding = arguments.Text("--encoding")};
  options.is_debezium = arguments.Text("--envelope") == "debezium";
  CsvOptions& csv = options.csv;
  options.format = arguments.Text("--format").transform(FormatNamed);
  if (arguments.Text("--format") == "tsv") csv.delimiter = '\t';
  ARROW_RETURN_NOT_OK(arguments.Read("--delimiter", ParseDelimiter, csv.delimiter));
  if (const auto mark = arguments.Text("--decimal-mark")) csv.decimal_mark = mark->front();
  ARROW_RETURN_NOT_OK(arguments.Exclude("--header", "--no-header"));
  if (arguments.Has("--header")) csv.has_header = true;
  if (arguments.Has("--no-header")) csv.has_header = false;
  ARROW_RETURN_NOT_OK(
      arguments.Read("--skip-lines", IntegerBetween{0, kMaxSkipLines}, csv.skip_lines));
  csv.null_texts = arguments.Texts("--null");
  for (const iceberg::Field& column : sink.fixed_columns) csv.column_names.push_back(column.name);
  return options;
}

Result<FileSourceOptions> ReadSourceOptions(const Arguments& arguments, const SinkOptions& sink) {
  if (arguments.Has("--replay")) {
    if (arguments.operands().empty()) return FileSourceOptions{};
    return Error(ErrorKind::kUsage, "--replay reads the dead letters, so it takes no INPUT");
  }
  if (arguments.operands().empty()) {
    return Error(ErrorKind::kUsage,
                 "name the input: a file, a folder, a glob, a URL, or - for standard input");
  }
  ARROW_RETURN_NOT_OK(arguments.Exclude("--follow", "--dry-run"));
  if (sink.replace && arguments.Has("--follow")) {
    return Error(ErrorKind::kUsage,
                 "--mode replace commits at the end of the input, which --follow never reaches. "
                 "Leave one out");
  }
  ARROW_ASSIGN_OR_RAISE(FormatOptions format, ReadFormatOptions(arguments, sink));
  return FileSourceOptions{.inputs = arguments.operands(),
                           .format = std::move(format),
                           .follow = arguments.Has("--follow"),
                           .force = arguments.Has("--force"),
                           .all_or_nothing = sink.replace};
}

// Prints the summary.
using Summarise = std::function<Status(SinkReport report)>;

Status RunSink(Catalog& catalog, Source& source, const SinkOptions& options,
               const Arguments& arguments, const Summarise& summarise) {
  Clock& clock = SystemClock();
  Sink sink(catalog, clock, source, options);
  const StopOnSignal stop(sink);
  if (arguments.Has("--follow")) {
    Log(LogLevel::kInfo, Concat("Following the input, and committing new rows within ",
                                FormatDuration(options.commit_interval), ". Stop with Ctrl-C."));
  }
  const Status status = [&] {
    const ProgressDisplay progress(sink, clock);
    ARROW_RETURN_NOT_OK(sink.Run());
    return arguments.Has("--replay") && !options.dry_run
               ? DropReplayedLetters(catalog, clock, options)
               : Status::OK();
  }();

  const SinkReport report = sink.report();
  // After a failure there is something to sum up only if part of the input got through.
  if (!status.ok() && report.committed.records == 0 && report.source.refused.empty()) return status;
  const Status printed = summarise(report);
  if (status.ok() && StopOnSignal::has_fired() && report.source.total_bytes) {
    Log(LogLevel::kInfo, "Stopped by a signal. The same command goes on from here.");
  }
  return status.ok() ? printed : status;
}

Status RunLoad(const Arguments& arguments) {
  Clock& clock = SystemClock();
  const Duration start = clock.Elapsed();
  ARROW_ASSIGN_OR_RAISE(const CommonOptions common, ApplyCommonFlags(arguments));
  ARROW_ASSIGN_OR_RAISE(SinkOptions options, ReadSinkOptions(arguments));
  options.memory_bytes = common.memory_bytes;
  ARROW_ASSIGN_OR_RAISE(FileSourceOptions files, ReadSourceOptions(arguments, options));
  ARROW_RETURN_NOT_OK(ReadStepFlags(arguments, options, files));
  files.warehouse = WarehouseOf(common.catalog);
  ARROW_ASSIGN_OR_RAISE(files.format.snowplow,
                        ReadSnowplowFormat(arguments, common.catalog.properties));
  if (files.format.snowplow) files.format.format = Format::kSnowplow;
  const Summarise summarise = [&](SinkReport report) {
    if (options.on_prepared) return Status::OK();  // Standard output has the batch.
    const Outcome outcome = {.options = options,
                             .report = std::move(report),
                             .duration = clock.Elapsed() - start,
                             .has_version_hint = common.catalog.catalog.empty()};
    return Print(arguments.Has("--json") ? SummaryJson(outcome) : SummaryText(outcome));
  };

  ARROW_ASSIGN_OR_RAISE(const auto catalog, OpenCatalog(common.catalog, clock));
  ARROW_ASSIGN_OR_RAISE(auto storage, OpenStorage(common.catalog.properties));
  if (arguments.Has("--list")) return PrintList(*catalog, options, files, *storage);
  if (arguments.Has("--commit-prepared")) {
    ARROW_ASSIGN_OR_RAISE(
        SinkReport report,
        CommitPrepared(*catalog, clock, options, std::string(kFileSourceIdentity), files.inputs));
    return summarise(std::move(report));
  }
  const bool is_replay = arguments.Has("--replay");
  if (is_replay) ARROW_RETURN_NOT_OK(WithContext(ReplayOf(options), "--replay").Value(&options));
  ARROW_ASSIGN_OR_RAISE(
      const auto source,
      is_replay ? OpenDeadLetters(catalog, options.table, {.snowplow = files.format.snowplow})
                : OpenFileSource(files, std::move(storage), clock));
  return RunSink(*catalog, *source, options, arguments, summarise);
}

}  // namespace

Command LoadCommand() {
  return {
      .name = "load",
      .summary = "Load files into an Iceberg table.",
      .usage = "INPUT... --table NS.NAME [FLAGS]",
      .description =
          "An INPUT is a file, a folder, a glob, a URL, or - for standard input. It holds JSON, "
          "CSV, Parquet, Avro, Arrow or Snowplow's events, plain or compressed with gzip or zstd. "
          "Run the same command again and it loads only what is new.",
      .groups = {TableFlags(), UpsertFlags(), InputFlags(), SnowplowFlags(), RunFlags(),
                 StepFlags(), CommonFlags()},
      .examples =
          {
              {"Load a file into a new table in ./warehouse",
               "frazil load events.jsonl --table web.events"},
              {"See what a folder's table would look like",
               "frazil load exports/ --table shop.orders --dry-run"},
              {"Fix one type, and partition by day",
               "frazil load 'exports/**/*.csv.gz' --table shop.orders \\\n"
               "    --schema 'total decimal(9,2)' --partition-by 'day(placed_at)'"},
              {"Follow logs, through rotation",
               "frazil load /var/log/app/ --table ops.logs --follow --commit-interval 10s"},
              {"Replace a table's rows with a program's output",
               "./report.sh | frazil load - --table shop.report --mode replace"},
          },
      .run = RunLoad,
  };
}

}  // namespace frazil::cli
