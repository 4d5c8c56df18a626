// What the statements of all kinds of object share.
#include "sql/statement.h"

#include <algorithm>
#include <utility>

#include <arrow/array/builder_binary.h>
#include <arrow/record_batch.h>

#include "base/cause.h"
#include "sql/session.h"

namespace frazil::sql {
namespace {

// SQL's LIKE.
bool Matches(std::string_view pattern, std::string_view name) {
  std::vector<bool> reaches(name.size() + 1);  // How much of the name the pattern so far can cover.
  reaches[0] = true;
  for (size_t at = 0; at < pattern.size(); ++at) {
    const bool is_escaped = pattern[at] == '\\' && at + 1 < pattern.size();
    const char c = pattern[is_escaped ? ++at : at];
    if (c == '%' && !is_escaped) {
      for (size_t i = 1; i <= name.size(); ++i) reaches[i] = reaches[i] || reaches[i - 1];
      continue;
    }
    for (size_t i = name.size(); i > 0; --i) {
      reaches[i] = reaches[i - 1] && (name[i - 1] == c || (c == '_' && !is_escaped));
    }
    reaches[0] = false;
  }
  return reaches.back();
}

// As in Materialize, a secret has only a name, and a connection no cluster.
std::vector<std::string> ShownOf(ObjectKind kind, std::vector<std::string> name_type_cluster) {
  if (kind == ObjectKind::kSecret) name_type_cluster.resize(1);
  if (kind == ObjectKind::kConnection || kind == ObjectKind::kDestination)
    name_type_cluster.resize(2);
  return name_type_cluster;
}

}  // namespace

Result<Statement> ParseCreate(Parser& parser, const std::shared_ptr<Object>& object,
                              const std::function<Status()>& parse_rest) {
  const bool may_exist = parser.Accept("IF NOT EXISTS");
  const Place start = parser.Here();
  ARROW_ASSIGN_OR_RAISE(object->name, parser.Name());
  object->place = parser.Since(start);
  const bool exists = parser.objects().Find(object->kind, object->name) != nullptr;
  if (exists && !may_exist) {
    return Locate(
        object->place,
        Refuse(Cause::kExists, "the ", ToString(object->kind), " ", Quoted(object->name),
               " exists already. Choose another name, DROP it first, or write IF NOT EXISTS"));
  }
  ARROW_RETURN_NOT_OK(parse_rest());
  if (exists) return Statement{};
  parser.Describe(*object);
  return Statement{.define = [object](Objects& objects) { objects.Add(object); }};
}

Status IsInUse(const Object& user, ObjectKind used) {
  return Refuse(Cause::kInUse, "the ", ToString(user.kind), " ", Quoted(user.name), " uses this ",
                ToString(used), ". Drop that first, or add CASCADE to drop all that use it");
}

Status ParseInCluster(Parser& parser, Object& object) {
  return parser.Accept("IN CLUSTER") ? parser.Identifier().Value(&object.cluster) : Status::OK();
}

Result<Statement> ParseDrop(Parser& parser, ObjectKind kind) {
  const bool may_be_missing = parser.Accept("IF EXISTS");
  std::vector<std::pair<Place, std::shared_ptr<const Object>>> dropped;
  do {
    const Place start = parser.Here();
    ARROW_ASSIGN_OR_RAISE(const std::string name, parser.Name());
    const auto object = parser.objects().Get(kind, name);
    if (object.ok()) dropped.emplace_back(parser.Since(start), *object);
    if (!may_be_missing) ARROW_RETURN_NOT_OK(Locate(parser.Since(start), object.status()));
  } while (parser.Accept(","));

  if (!parser.Accept("CASCADE")) {
    const bool is_at_end = parser.Accept("RESTRICT") || parser.Sees(";");
    if (!is_at_end && parser.Peek().kind != TokenKind::kEnd) return parser.Unexpected();
    for (const auto& [place, object] : dropped) {
      for (const auto& user : parser.objects().DependentsOf(*object)) {
        if (std::ranges::any_of(dropped, [&](const auto& other) { return other.second == user; })) {
          continue;
        }
        return Locate(place, IsInUse(*user, kind));
      }
    }
  }
  return Statement{.define = [dropped](Objects& objects) {
    for (const auto& [place, object] : dropped) objects.Drop(*object);
  }};
}

Result<Statement> ParseShow(Parser& parser, ObjectKind kind) {
  Object filter(kind);
  ARROW_RETURN_NOT_OK(ParseInCluster(parser, filter));
  std::string pattern = "%";
  if (parser.Accept("LIKE")) ARROW_RETURN_NOT_OK(parser.String().Value(&pattern));
  return Statement{.execute = [kind, cluster = filter.cluster, pattern](Session& session) {
    std::vector<std::vector<std::string>> rows;
    for (const auto& object : session.objects.all()) {
      if (object->kind != kind || !Matches(pattern, object->name)) continue;
      if (!cluster.empty() && object->cluster != cluster) continue;
      if (!session.environment.caller.Sees(object->key())) continue;
      rows.push_back(ShownOf(kind, {object->name, object->type, object->cluster}));
    }
    std::ranges::sort(rows);
    return TextRows(ShownOf(kind, {"name", "type", "cluster"}), rows);
  }};
}

Result<std::shared_ptr<const Object>> ParseNamed(Parser& parser, ObjectKind kind) {
  const Place start = parser.Here();
  ARROW_ASSIGN_OR_RAISE(const std::string name, parser.Name());
  auto found = parser.objects().Get(kind, name);
  ARROW_RETURN_NOT_OK(Locate(parser.Since(start), found.status()));
  return found;
}

Result<Statement> ParseShowCreate(Parser& parser, ObjectKind kind) {
  return ParseNamed(parser, kind).Map(ShowCreate);
}

Statement ShowCreate(std::shared_ptr<const Object> object) {
  return {.execute = [object = std::move(object)](Session& session) -> Result<Rows> {
    const Caller& caller = session.environment.caller;
    if (!caller.Sees(object->key())) return caller.Require(Privilege::kOwnership, object->key());
    return TextRows({"name", "create_sql"}, {{object->name, object->shown_text}});
  }};
}

// A cluster is only a label, so there is nothing to make, and its size means nothing.
Result<Statement> ParseCreateCluster(Parser& parser) {
  parser.Accept("IF NOT EXISTS");
  ARROW_RETURN_NOT_OK(parser.Identifier());
  if (parser.Sees("(")) ARROW_RETURN_NOT_OK(parser.Bracketed());
  return Statement{};
}

Result<Rows> PlanRows(const std::vector<std::string>& lines) {
  std::vector<std::vector<std::string>> rows;
  for (const std::string& line : lines) rows.push_back({line});
  return TextRows({"plan"}, rows);
}

Result<Rows> TextRows(const std::vector<std::string>& columns,
                      const std::vector<std::vector<std::string>>& rows) {
  arrow::FieldVector fields;
  arrow::ArrayVector arrays;
  for (size_t column = 0; column < columns.size(); ++column) {
    arrow::StringBuilder builder;
    for (const std::vector<std::string>& row : rows) {
      ARROW_RETURN_NOT_OK(row[column].empty() ? builder.AppendNull() : builder.Append(row[column]));
    }
    fields.push_back(arrow::field(columns[column], arrow::utf8()));
    ARROW_ASSIGN_OR_RAISE(arrays.emplace_back(), builder.Finish());
  }
  return arrow::RecordBatchReader::Make(
      {arrow::RecordBatch::Make(arrow::schema(fields), std::ssize(rows), arrays)});
}

}  // namespace frazil::sql
