#include "pipeline/router.h"

#include <algorithm>
#include <span>
#include <string_view>
#include <utility>

#include <arrow/array/data.h>
#include <arrow/record_batch.h>
#include <arrow/util/thread_pool.h>

#include "formats/selection.h"
#include "pipeline/dead_letters.h"
#include "table/write/batches.h"

namespace frazil {
namespace {

constexpr size_t kMaxValueBytes = 128;
constexpr size_t kFewestRecordsToDivide = 256;
constexpr std::string_view kCompanionSuffix = "_routes";

template <typename Name, typename Visit>
void ForEachPart(Name& name, const Visit& visit) {
  for (auto& level : name.namespace_levels) visit(level);
  visit(name.name);
}

TableName Filled(TableName pattern, const std::string& column, std::string_view value) {
  ForEachPart(pattern, [&](std::string& part) { ReplaceAll(part, "{" + column + "}", value); });
  return pattern;
}

// In lower case, since some catalogs would take two spellings for one table.
std::optional<std::string> SafeName(std::string_view value) {
  if (value.empty() || value.size() > kMaxValueBytes) return std::nullopt;
  std::string name = ToLower(value);
  const auto is_plain = [](char c) {
    return IsDigit(c) || (c >= 'a' && c <= 'z') || c == '_' || c == '-';
  };
  for (size_t i = 0; i < name.size(); ++i) {
    if (is_plain(name[i])) continue;
    const bool joins_words = i > 0 && i + 1 < name.size() && is_plain(name[i + 1]);
    if ((name[i] != '.' && name[i] != ' ') || !joins_words) return std::nullopt;
    name[i] = '_';
  }
  return name;
}

Refusal Refuse(const Chunk& chunk, const Trace& trace, std::string error) {
  return RefusalOf(chunk, {trace.number, std::move(error), RawRecord(chunk.records, trace)});
}

}  // namespace

bool IsRouted(const TableName& pattern) {
  return ToString(pattern).find_first_of("{}") != std::string::npos;
}

TableName HomeOf(const TableName& pattern) {
  TableName home = pattern;
  if (IsRouted({.namespace_levels = pattern.namespace_levels})) {
    home = {{"public"}, ToString(pattern)};
    ReplaceAll(home.name, ".", "_");
  }
  std::erase_if(home.name, [](char c) { return c == '{' || c == '}'; });
  return home;
}

TableName CompanionOf(const TableName& pattern) {
  TableName companion = HomeOf(pattern);
  companion.name += kCompanionSuffix;
  return companion;
}

std::optional<TableName> HomeOfCompanion(TableName companion) {
  if (!companion.name.ends_with(kCompanionSuffix) || companion.name == kCompanionSuffix)
    return std::nullopt;
  companion.name.resize(companion.name.size() - kCompanionSuffix.size());
  return companion;
}

TableName ProgressHolderOf(const TableName& pattern) {
  return IsRouted(pattern) ? CompanionOf(pattern) : pattern;
}

Result<Router> Router::Make(const TableName& pattern, int max_tables) {
  Router router;
  router.pattern_ = pattern;
  router.max_tables_ = max_tables;
  Layout probe{.is_probe = true, .wants_traces = true};
  for (TableName rest = pattern; IsRouted(rest);) {
    const std::string text = ToString(rest);
    const size_t open = text.find_first_of("{}");
    const size_t close = text.find_first_of("{}.", open + 1);
    if (text[open] != '{' || close == std::string::npos || text[close] != '}' ||
        close == open + 1) {
      return Error(
          ErrorKind::kUsage,
          "braces in a table's name hold the name of one top-level column, as in events_{type}");
    }
    const std::string& column =
        router.columns_.emplace_back(text.substr(open + 1, close - open - 1));
    probe.root.children.push_back({.name = column,
                                   .type = {.kind = iceberg::TypeKind::kString},
                                   .standing = Standing::kFixed});
    rest = Filled(std::move(rest), column, "x");
  }
  router.probe_ = std::make_shared<Layout>(std::move(probe));
  return router;
}

bool Router::NeedsProbe(const Chunk& chunk) const {
  const auto is_label = [&](const std::string& column) { return chunk.labels.contains(column); };
  return chunk.decoder && (chunk.records.bytes || !std::ranges::all_of(columns_, is_label));
}

Result<std::vector<Share>> Router::Split(const Chunk& chunk, Result<Decoded> probed,
                                         std::vector<Refusal>& refusals) {
  Groups groups;
  if (!NeedsProbe(chunk)) {
    std::vector<Trace> traces = TracesOf(chunk.records);
    const Result<TableName> name = NameFor(Values(columns_.size()), chunk);
    if (name.ok()) {
      groups[*name] = std::move(traces);
    } else if (KindOf(name.status()) != ErrorKind::kBadRecord) {
      return name.status();
    } else {
      for (const Trace& trace : traces)
        refusals.push_back(Refuse(chunk, trace, name.status().message()));
    }
  }
  for (bool has_more = NeedsProbe(chunk); has_more;) {
    ARROW_RETURN_NOT_OK(WithContext(probed.status(), chunk.origin));
    ARROW_RETURN_NOT_OK(Group(chunk, *probed, groups, refusals));
    has_more = probed->rest.has_value();
    if (has_more) probed = chunk.decoder->Decode(Records(*probed->rest), *probe_);
  }

  size_t total = 0;
  for (const auto& [name, traces] : groups) total += traces.size();
  const size_t most =
      std::max(kFewestRecordsToDivide, total / arrow::GetCpuThreadPoolCapacity() + 1);
  std::vector<Share> shares;
  for (const auto& [name, traces] : groups) {
    for (size_t at = 0; at < traces.size(); at += most) {
      const auto some = std::span(traces).subspan(at, std::min(most, traces.size() - at));
      Share& share = shares.emplace_back(name);
      ARROW_ASSIGN_OR_RAISE(share.records, Select(chunk.records, some));
      for (const Trace& trace : some) share.numbers.push_back(trace.number);
    }
  }
  return shares;
}

Status Router::Group(const Chunk& chunk, const Decoded& probed, Groups& groups,
                     std::vector<Refusal>& refusals) {
  FRAZIL_CHECK(probed.surprises.empty());
  for (const Rejected& rejected : probed.rejected) {
    refusals.push_back(Refuse(chunk, {rejected.number, rejected.record}, rejected.error));
    refusals.back().report = rejected.report;
  }
  std::map<Values, std::vector<Trace>*> known;
  Values values(columns_.size());
  for (int64_t row = 0; row < probed.rows->length; ++row) {
    for (size_t i = 0; i < values.size(); ++i) {
      const arrow::ArrayData& column = *probed.rows->child_data[i];
      values[i] =
          column.IsNull(row) ? std::nullopt : std::optional<std::string>(ValueBytes(column, row));
    }
    auto group = known.find(values);
    if (group == known.end()) {
      const Result<TableName> name = NameFor(values, chunk);
      if (!name.ok()) {
        if (KindOf(name.status()) != ErrorKind::kBadRecord) return name.status();
        refusals.push_back(Refuse(chunk, probed.traces[row], name.status().message()));
        continue;
      }
      group = known.emplace(values, &groups[*name]).first;
    }
    group->second->push_back(probed.traces[row]);
  }
  return Status::OK();
}

Result<TableName> Router::NameFor(const Values& values, const Chunk& chunk) {
  TableName name = pattern_;
  std::string labels;
  for (size_t i = 0; i < columns_.size(); ++i) {
    const std::string& column = columns_[i];
    const auto label = chunk.labels.find(column);
    const std::optional<std::string> value =
        label == chunk.labels.end() ? values[i] : label->second;
    if (!value) {
      return Error(ErrorKind::kBadRecord, "it has no value for ", Quoted(column),
                   ", which names its table");
    }
    const std::optional<std::string> safe = SafeName(*value);
    if (!safe) {
      return Error(ErrorKind::kBadRecord, Quoted(column), " is ", Quoted(*value),
                   ", which cannot name a table: use 1 to ", kMaxValueBytes,
                   " ASCII letters, digits, _ and -, with single dots or spaces between them");
    }
    if (label != chunk.labels.end()) labels += (labels.empty() ? "" : ".") + *value;
    name = Filled(std::move(name), column, *safe);
  }
  if (const auto known = tables_.find(name); known != tables_.end()) {
    if (known->second == labels) return name;
    return Error(ErrorKind::kFatal, Quoted(known->second), " and ", Quoted(labels),
                 " would both go to table ", ToString(name),
                 ". Give one of them a sink of its own");
  }
  if (const Status valid = ValidateTableName(name); !valid.ok())
    return MakeError(ErrorKind::kBadRecord, valid.message());
  if (name == DeadLetterTableName(HomeOf(pattern_)) ||
      ToString(name).starts_with(ToString(CompanionOf(pattern_)))) {
    return Error(ErrorKind::kBadRecord, "it would go to ", ToString(name),
                 ", a name that the sink keeps for itself");
  }
  if (tables_.size() == max_tables_) {
    return Error(ErrorKind::kBadRecord, "it would go to ", ToString(name),
                 ", but the sink is at its limit of ", max_tables_,
                 " tables. Route by a column with fewer values, or raise MAX TABLES");
  }
  tables_.emplace(name, std::move(labels));
  return name;
}

}  // namespace frazil
