#include "pipeline/rescue_advice.h"

#include <algorithm>
#include <string_view>

#include "formats/text/number_text.h"
#include "iceberg/definition_reader.h"

namespace frazil {
namespace {

std::string AsSqlName(std::string_view name) {
  const bool is_word = !name.empty() && !IsDigit(name[0]) && name[0] != '$' &&
                       std::ranges::all_of(name, iceberg::DefinitionReader::IsWordByte);
  if (is_word) return std::string(name);
  std::string quoted = "\"";
  for (const char c : name) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

// Takes one name, as AppendToPath wrote it, off the front of `path`.
std::string TakeName(std::string_view& path) {
  std::string name;
  size_t at = 0;
  if (path.starts_with('"')) {
    for (at = 1; at + 1 < path.size() && path[at] != '"'; ++at) {
      name += path[path[at] == '\\' ? ++at : at];
    }
    ++at;
  } else {
    name = path.substr(0, path.find_first_of(".["));
    at = name.size();
  }
  path.remove_prefix(std::min(at, path.size()));
  return name;
}

std::string AsSqlPath(std::string_view path) {
  std::string sql = AsSqlName(TakeName(path));
  while (!path.empty()) {
    sql += path[0];
    path.remove_prefix(1);
    if (sql.ends_with('.')) sql += AsSqlName(TakeName(path));
  }
  return sql;
}

std::string_view TypeThatHolds(const RescueNote& note) {
  const NumberForm form = ClassifyNumber(note.example);
  if (form == NumberForm::kNone) return "string";
  if (note.type == "float") return "double";
  if (note.type != "int" && note.type != "long") return "string";
  if (form != NumberForm::kInteger) return "double";
  if (ParseLong(note.example)) return "long";
  return ParseDecimal(note.example, 0) ? "decimal(38, 0)" : "string";
}

}  // namespace

std::string AdviceOn(const TableName& table, const std::string& column, const RescueNote& note) {
  if (note.cause == RescueCause::kRepeated) {
    return Concat("a record has more than one value for ", Quoted(column),
                  " (letter case does not tell columns apart); the others are kept in _rescued");
  }
  if (note.cause == RescueCause::kNoColumn) {
    return Concat("field ", Quoted(column), " got no column, so its values are kept in _rescued. ",
                  "Its name is empty or taken, or the table is at its limit: raise --max-columns, "
                  "or make a free-form object one column with --schema 'name map<string, string>'");
  }
  std::string table_name;
  for (const std::string& level : table.namespace_levels) table_name += AsSqlName(level) + '.';
  return Concat("column ", Quoted(column), " is ", note.type, " and cannot hold ", note.example,
                "; such values are kept in _rescued. To have them in the column, give frazil sql ",
                "this: ALTER TABLE ", table_name, AsSqlName(table.name), " ALTER COLUMN ",
                AsSqlPath(column), " TYPE ", TypeThatHolds(note));
}

}  // namespace frazil
