#include "query/difference.h"

#include <algorithm>
#include <array>
#include <utility>

#include <arrow/array/array_binary.h>
#include <arrow/array/array_primitive.h>
#include <arrow/record_batch.h>

#include "query/syntax.h"
#include "query/types.h"

namespace frazil::query {
namespace {

using enum iceberg::TypeKind;

constexpr int64_t kRowsPerFetch = 32'768;

bool HasUsefulBounds(const iceberg::Type& type) {
  return std::ranges::contains(
      std::array{kInt, kLong, kDecimal, kDate, kTimestamp, kTimestampTz, kString, kUuid},
      type.kind);
}

}  // namespace

std::string Listed(size_t count, const std::function<std::string(size_t)>& part,
                   std::string_view joint) {
  std::string text;
  for (size_t i = 0; i < count; ++i) text.append(i == 0 ? "" : joint).append(part(i));
  return text;
}

std::string Numbered(size_t column) { return Concat("c", column); }

std::string Weighted(const iceberg::Schema& columns, const std::string& from, int weight) {
  const auto column = [&](size_t i) {
    return Concat("#", i + 1, "::", SqlTypeName(columns.fields[i].type), " AS c", i);
  };
  return Concat("SELECT ", Listed(columns.fields.size(), column), ", ", weight, " AS w FROM ",
                from);
}

std::string Net(size_t columns, std::span<const std::string> weighted) {
  const std::string names = Listed(columns, Numbered);
  const auto part = [&](size_t i) { return Concat("(", weighted[i], ")"); };
  return Concat("SELECT ", names, ", sum(w)::BIGINT AS w FROM (",
                Listed(weighted.size(), part, " UNION ALL "), ") GROUP BY ", names,
                " HAVING sum(w) <> 0");
}

std::string WithOperations(const std::string& net, std::span<const size_t> key) {
  const std::string same_key =
      "OVER (PARTITION BY " + Listed(key.size(), [&](size_t i) { return Numbered(key[i]); }) + ")";
  const std::string is_update =
      key.empty() ? "false" : Concat("min(w) ", same_key, " < 0 AND max(w) ", same_key, " > 0");
  return Concat("SELECT *, unnest(range(abs(w))) FROM (SELECT *, CASE WHEN ", is_update,
                " THEN if(w > 0, 'u', 'b') ELSE if(w > 0, 'c', 'd') END AS op FROM ", net, ")");
}

std::string ByName(const iceberg::Schema& columns) {
  return Listed(columns.fields.size(),
                [&](size_t i) { return Concat("c", i, " AS ", SqlName(columns.fields[i].name)); });
}

std::string TableChangesSql(const iceberg::Schema& table, const std::string& added,
                            const std::string& removed) {
  std::vector<size_t> key;
  for (size_t i = 0; i < table.fields.size(); ++i) {
    if (std::ranges::contains(table.identifier_fields, table.fields[i].id)) key.push_back(i);
  }
  if (key.size() < table.identifier_fields.size()) key.clear();
  const std::array parts{Weighted(table, added, 1), Weighted(table, removed, -1)};
  return Concat("SELECT ", ByName(table),
                ", CASE op WHEN 'c' THEN 'insert' WHEN 'd' THEN 'delete' WHEN 'b' THEN "
                "'update_before' ELSE 'update_after' END AS _change_type FROM (",
                WithOperations("(" + Net(table.fields.size(), parts) + ")", key), ")");
}

Result<std::vector<Range>> RangesOf(Workspace& workspace, const std::string& from,
                                    std::span<const iceberg::Field> columns) {
  std::vector<Range> ranges;
  for (size_t i = 0; i < columns.size(); ++i) {
    if (HasUsefulBounds(columns[i].type)) ranges.push_back({i});
  }
  if (ranges.empty()) return ranges;
  const auto ends = [&](size_t i) {
    const std::string name = SqlName(columns[ranges[i].index].name);
    return Concat("CASE WHEN count(*) = count(", name, ") THEN min(", name, ") END AS least", i,
                  ", max(", name, ") AS greatest", i);
  };
  ARROW_ASSIGN_OR_RAISE(
      const TextRow row,
      workspace.FirstRow(Concat("SELECT ", Listed(ranges.size(), ends), " FROM ", from)));
  std::vector<Range> usable;
  for (size_t i = 0; i < ranges.size(); ++i) {
    // Nulls are in no range, and SQL cannot hold a zero byte.
    const std::string zero(1, '\0');
    const Range range{ranges[i].index, row[2 * i].value_or(zero), row[2 * i + 1].value_or(zero)};
    if (!(range.least + range.greatest).contains(zero)) usable.push_back(range);
  }
  return usable;
}

std::string Within(std::span<const Range> ranges, std::span<const iceberg::Field> columns) {
  std::string condition = "true";
  for (const auto& [index, least, greatest] : ranges) {
    condition += Concat(" AND ", SqlName(columns[index].name), " BETWEEN ", SqlText(least), " AND ",
                        SqlText(greatest));
  }
  return condition;
}

Result<int64_t> CollectRemovals(Workspace& workspace, const std::string& sql, Removals& removals) {
  ARROW_ASSIGN_OR_RAISE(const Statement statement, workspace.Prepare(sql));
  ARROW_ASSIGN_OR_RAISE(Rows rows, statement.Run());
  auto file = removals.rows.end();
  for (int64_t count = 0;;) {
    ARROW_ASSIGN_OR_RAISE(const auto batch, rows.Next(kRowsPerFetch));
    if (batch->num_rows() == 0) return count;
    count += batch->num_rows();
    const arrow::StringArray paths(batch->column_data(0));
    const arrow::Int64Array positions(batch->column_data(1));
    for (int64_t row = 0; row < batch->num_rows(); ++row) {
      if (file == removals.rows.end() || file->first != paths.GetView(row)) {
        file = removals.rows.try_emplace(paths.GetString(row)).first;
      }
      file->second.Add(positions.Value(row));
    }
  }
}

}  // namespace frazil::query
