#include "cli/summary.h"

#include <algorithm>
#include <span>
#include <string_view>
#include <vector>

#include "base/units.h"
#include "cli/terminal.h"
#include "iceberg/metadata.h"
#include "pipeline/dead_letters.h"
#include "pipeline/router.h"
#include "query/syntax.h"
#include "storage/location.h"

namespace frazil::cli {
namespace {

// A dry run shows all of them.
constexpr size_t kMaxColumnsShown = 30;
constexpr size_t kMaxTypeShown = 100;
constexpr size_t kMaxNameWidth = 32;

struct ColumnLine {
  std::string name;
  std::string type;
};

// What `after` adds to `before`, or widens.
void Compare(std::span<const iceberg::Field> before, std::span<const iceberg::Field> after,
             const std::string& prefix, std::vector<ColumnLine>& lines) {
  for (const iceberg::Field& field : after) {
    const iceberg::Field* old = iceberg::FindField(before, field.name);
    const std::string name = prefix + field.name;
    if (field.type.is_nested() &&
        (old != nullptr || field.type.kind == iceberg::TypeKind::kStruct)) {
      Compare(old != nullptr ? old->type.fields : std::span<const iceberg::Field>(),
              field.type.fields, name + ".", lines);
    } else if (old == nullptr) {
      lines.push_back({name, ToString(field.type) + (field.required ? " not null" : "")});
    } else if (old->type != field.type) {
      lines.push_back({name, ToString(field.type) + ", was " + ToString(old->type)});
    }
  }
}

std::string ColumnList(std::span<const iceberg::Field> before, const Outcome& outcome) {
  std::vector<ColumnLine> lines;
  Compare(before, outcome.report.schema.fields, "", lines);
  const bool shows_all = outcome.options.dry_run;
  const size_t hidden = shows_all ? 0 : lines.size() - std::min(lines.size(), kMaxColumnsShown);
  lines.resize(lines.size() - hidden);
  size_t width = 0;
  for (const ColumnLine& line : lines) {
    width = std::max(width, std::min(CountCharacters(line.name), kMaxNameWidth));
  }
  std::string text;
  for (ColumnLine& line : lines) {
    line.name.append(width - std::min(width, CountCharacters(line.name)), ' ');
    if (const size_t cut = line.type.find(' ', kMaxTypeShown);
        !shows_all && cut != std::string::npos) {
      line.type.replace(cut, std::string::npos, " ...");
    }
    text += Printable("  " + line.name + "  " + line.type) + "\n";
  }
  return hidden == 0 ? text : Concat(text, "  and ", hidden, " more\n");
}

std::string SchemaText(const Outcome& outcome) {
  const SinkReport& report = outcome.report;
  const bool is_dry = outcome.options.dry_run;
  if (report.schema.fields.empty() || (!is_dry && !report.table)) return "";
  if (!report.schema_before) {
    return (is_dry ? "The table would be created with:\n" : "Created the table with:\n") +
           ColumnList({}, outcome);
  }
  const std::string changes = ColumnList(report.schema_before->fields, outcome);
  if (!is_dry) return changes.empty() ? "" : "New or widened columns:\n" + changes;
  return "The table would have:\n" + ColumnList({}, outcome) +
         (changes.empty() ? "" : "Of these, new or widened:\n" + changes);
}

std::string Headline(const Outcome& outcome) {
  const SinkReport& report = outcome.report;
  const std::string rows = FormatCount(report.committed.rows, "row");
  std::string table = ToString(outcome.options.table);
  if (outcome.options.branch != iceberg::kMainBranch) {
    table = Concat("branch ", outcome.options.branch, " of ", table);
  }
  if (outcome.options.dry_run) {
    return Concat("Dry run: ", rows, " would go into ", table, ". Nothing was written.\n");
  }
  if (report.committed.records == 0 && (!outcome.options.replace || report.snapshots == 0)) {
    if (report.table || IsRouted(outcome.options.table)) return "No new rows for " + table + ".\n";
    return Concat(report.source.refused.empty() ? "No records" : "Nothing could be read", ", so ",
                  table, " was not created.\n");
  }
  const bool has_replaced = outcome.options.replace && report.schema_before;
  return Concat(has_replaced ? "Replaced the rows of " + table + " with " + rows
                             : "Loaded " + rows + " into " + table,
                " in ", FormatDuration(outcome.duration), " (",
                FormatCount(report.data_files, "file"), ", ", FormatSize(report.data_bytes), ", ",
                FormatCount(report.snapshots, "snapshot"), ").\n");
}

std::string RoutesText(const Outcome& outcome) {
  if (!IsRouted(outcome.options.table)) return "";
  std::string text;
  for (const auto& [name, tally] : outcome.report.tables) {
    text += Concat("  ", ToString(name), ": ", FormatCount(tally.counts.rows, "row"), "\n");
  }
  return text;
}

std::string RescuedColumns(const SinkReport& report) {
  std::string names;
  for (const auto& [column, note] : report.rescue_notes) {
    names += (names.empty() ? ", from " : ", ") + Printable(Quoted(column));
  }
  return names;
}

std::string ShellQuoted(std::string text) {
  if (text.find_first_of("\"$`\\!") == std::string::npos) return '"' + text + '"';
  ReplaceAll(text, "'", "'\\''");
  return "'" + text + "'";
}

std::string QueryText(const Outcome& outcome) {
  const std::optional<Table>& table = outcome.report.table;
  if (!table || table->is_staged() || outcome.options.dry_run) return "";
  const iceberg::Snapshot* head = table->metadata->Head(outcome.options.branch);
  if (head == nullptr) return "";
  const std::string& location =
      outcome.has_version_hint ? table->metadata->location : table->metadata_location;
  std::string scan = query::SqlText(LocalPathOf(location).value_or(location));
  if (outcome.options.branch != iceberg::kMainBranch) {
    scan += Concat(", snapshot_from_id = ", std::to_underlying(head->id));
  }
  return "Query it with any Iceberg engine, such as DuckDB:\n  duckdb -c " +
         Printable(ShellQuoted("SELECT * FROM iceberg_scan(" + scan + ") LIMIT 10")) + "\n";
}

std::string JsonMembers(const TableOutcome& outcome) {
  const SinkCounts& counts = outcome.tally.counts;
  std::string json = "\"table\":";
  AppendJsonString(ToString(outcome.table), json);
  return Concat(json, ",\"records\":", counts.records,
                ",\"rows_written\":", outcome.options.dry_run ? 0 : counts.rows,
                ",\"dead_letters\":", counts.dead_letters, ",\"rescued\":", counts.rescued,
                outcome.options.deduplication ? Concat(",\"duplicates\":", counts.duplicates) : "",
                ",\"files_skipped\":", outcome.source.files_skipped,
                ",\"files_refused\":", outcome.source.refused.size(),
                ",\"snapshots\":", outcome.tally.snapshots, ",\"seconds\":",
                std::to_string(std::chrono::duration<double>(outcome.duration).count()));
}

}  // namespace

std::string SummaryText(const Outcome& outcome) {
  const SinkReport& report = outcome.report;
  const std::string_view went = outcome.options.dry_run ? " would go to " : " went to ";
  std::string text = Headline(outcome) + RoutesText(outcome);
  if (report.source.files_skipped > 0) {
    text += Concat("Skipped ", FormatCount(report.source.files_skipped, "file"),
                   " already loaded (--force loads again).\n");
  }
  if (report.batches_left_out.value_or(0) > 0) {
    text += Concat("Batches left out: ", *report.batches_left_out,
                   ". List the files again, and prepare any that remain.\n");
  }
  if (report.committed.rescued > 0) {
    text += Concat(FormatCount(report.committed.rescued, "value"), " that did not fit", went,
                   "the column _rescued", RescuedColumns(report), ".\n");
  }
  if (report.committed.duplicates > 0) {
    text += FormatCount(report.committed.duplicates, "duplicate") + " left out.\n";
  }
  if (report.committed.dead_letters > 0) {
    text +=
        Concat(FormatCount(report.committed.dead_letters, "rejected record"), went, "the table ",
               ToString(DeadLetterTableName(HomeOf(outcome.options.table))), ".\n");
  }
  return text + SchemaText(outcome) + QueryText(outcome);
}

std::string SummaryJson(const Outcome& outcome) {
  const SinkReport& report = outcome.report;
  const bool is_dry = outcome.options.dry_run;
  std::string json = "{" + JsonMembers({outcome.options,
                                        outcome.options.table,
                                        {report.committed, report.snapshots},
                                        report.source,
                                        outcome.duration});
  if (report.batches_left_out) json += Concat(",\"batches_left_out\":", *report.batches_left_out);
  if (is_dry) {
    json += ",\"schema\":[";
    for (const iceberg::Field& field : report.schema.fields) {
      json += json.ends_with('[') ? "{\"name\":" : ",{\"name\":";
      AppendJsonString(field.name, json);
      json += ",\"type\":";
      AppendJsonString(ToString(field.type), json);
      json += field.required ? ",\"required\":true}" : ",\"required\":false}";
    }
    json += "]";
  }
  return json + "}\n";
}

std::string SummaryLine(const TableOutcome& outcome) {
  const SinkCounts& counts = outcome.tally.counts;
  std::string text = Concat(outcome.options.name, ": ", FormatCount(counts.rows, "row"), " into ",
                            ToString(outcome.table), " in ", FormatDuration(outcome.duration), " (",
                            FormatCount(outcome.tally.snapshots, "snapshot"));
  if (counts.dead_letters > 0) text += ", " + FormatCount(counts.dead_letters, "dead letter");
  if (counts.duplicates > 0) text += ", " + FormatCount(counts.duplicates, "duplicate");
  if (counts.rescued > 0) text += ", " + FormatCount(counts.rescued, "rescued value");
  return Printable(text) + ").\n";
}

std::string SummaryJson(const TableOutcome& outcome) {
  std::string json = "{" + JsonMembers(outcome) + ",\"sink\":";
  AppendJsonString(outcome.options.name, json);
  return json + "}\n";
}

}  // namespace frazil::cli
