#include "sql/alter.h"

#include <algorithm>
#include <utility>

#include "base/cause.h"
#include "iceberg/reserved_fields.h"
#include "pipeline/belongings.h"
#include "sql/access/statements.h"
#include "sql/inputs.h"
#include "sql/landing.h"
#include "sql/session.h"
#include "sql/tables.h"
#include "table/alter.h"

namespace frazil::sql {
namespace {

using iceberg::Term;
using Terms = std::vector<Term>;
using TermParser = Result<Terms> (*)(std::string_view);

Result<Terms> TermsIn(const Place& text, TermParser parse) {
  Result<Terms> terms = parse(WithoutComments(text));
  ARROW_RETURN_NOT_OK(LocateInDefinition(text, terms.status()));
  return terms;
}

Result<Terms> ParseTerms(Parser& parser, TermParser parse) {
  if (parser.at_statement_end()) return parser.Unexpected("columns");
  ARROW_ASSIGN_OR_RAISE(const Place text, parser.Rest());
  return TermsIn(text, parse);
}

Result<Alteration> ParseSetPartitioning(Parser& parser) {
  ARROW_ASSIGN_OR_RAISE(const Terms terms, ParseTerms(parser, iceberg::ParsePartitionTerms));
  return InOneCommit([=](Draft& draft) { return SetPartitioning(draft, terms); });
}

Terms PartitioningOf(const iceberg::TableMetadata& table) {
  Terms terms;
  for (const iceberg::PartitionField& field : table.spec().fields) {
    if (field.transform.kind == iceberg::TransformKind::kVoid) continue;
    const std::string column = iceberg::DottedName(iceberg::PathTo(table.schema(), field.source));
    terms.push_back({.column = column, .transform = field.transform, .name = field.name});
  }
  return terms;
}

// A field to drop is given by its term or by its name.
Alteration Repartitioning(Terms dropped, Terms added) {
  return InOneCommit([dropped = std::move(dropped), added = std::move(added)](Draft& draft) {
    Terms terms = PartitioningOf(draft.metadata());
    const std::string before = iceberg::ToString(terms);
    for (const Term& term : dropped) {
      const auto is_meant = [&](const Term& own) {
        return (own.transform == term.transform && EqualsIgnoringCase(own.column, term.column)) ||
               (term.transform == iceberg::Transform() && own.name == term.column);
      };
      if (std::erase_if(terms, is_meant) > 0) continue;
      return Error(ErrorKind::kUsage, "it has no partition field ", iceberg::ToString({&term, 1}),
                   before.empty() ? "" : ". It is partitioned by ", before);
    }
    terms.append_range(added);
    return SetPartitioning(draft, terms);
  });
}

Result<Alteration> ParsePartitionField(Parser& parser, bool adds) {
  ARROW_ASSIGN_OR_RAISE(const Terms terms, ParseTerms(parser, iceberg::ParsePartitionTerms));
  return adds ? Repartitioning({}, terms) : Repartitioning(terms, {});
}

Result<Alteration> ParseReplacePartitionField(Parser& parser) {
  const Place start = parser.Here();
  do {
    if (parser.at_statement_end()) return parser.Unexpected();
    parser.Take();
  } while (!parser.Sees("WITH"));
  ARROW_ASSIGN_OR_RAISE(const Terms old,
                        TermsIn(parser.Since(start), iceberg::ParsePartitionTerms));
  parser.Take();
  ARROW_ASSIGN_OR_RAISE(const Terms terms, ParseTerms(parser, iceberg::ParsePartitionTerms));
  return Repartitioning(old, terms);
}

Result<Alteration> ParseOrder(Parser& parser, bool has_terms) {
  Terms terms;
  if (has_terms) ARROW_RETURN_NOT_OK(ParseTerms(parser, iceberg::ParseSortTerms).Value(&terms));
  return InOneCommit([=](Draft& draft) { return SetSortOrder(draft, terms); });
}

Result<std::string> ParsePropertyValue(Parser& parser) {
  const Token& token = parser.Peek();
  const bool is_plain = token.kind == TokenKind::kNumber || token.Is("true") || token.Is("false");
  return is_plain ? parser.Take().value : parser.String();
}

Result<Alteration> ParseSetProperties(Parser& parser) {
  ARROW_RETURN_NOT_OK(parser.Expect("("));
  Properties properties;
  do {
    ARROW_ASSIGN_OR_RAISE(const std::string key, parser.String());
    parser.Accept("=");
    ARROW_ASSIGN_OR_RAISE(properties[key], ParsePropertyValue(parser));
  } while (parser.Accept(","));
  ARROW_RETURN_NOT_OK(parser.Expect(")"));
  return InOneCommit([=](Draft& draft) { return SetTableProperties(draft, properties); });
}

Result<Alteration> ParseUnsetProperties(Parser& parser) {
  parser.Accept("IF EXISTS");
  ARROW_RETURN_NOT_OK(parser.Expect("("));
  std::vector<std::string> keys;
  do {
    ARROW_ASSIGN_OR_RAISE(keys.emplace_back(), parser.String());
  } while (parser.Accept(","));
  ARROW_RETURN_NOT_OK(parser.Expect(")"));
  return InOneCommit([=](Draft& draft) { return UnsetTableProperties(draft, keys); });
}

Result<Statement> ParseOwner(Parser& parser, const NameParts& name, bool may_be_missing) {
  ARROW_RETURN_NOT_OK(parser.RequireAdministrator("change an owner"));
  ARROW_ASSIGN_OR_RAISE(const std::string role, parser.Identifier());
  return Statement{.execute = [=](Session& session) -> Result<Rows> {
    ARROW_ASSIGN_OR_RAISE(const auto registry, RegistryOf(session));
    ARROW_RETURN_NOT_OK(CheckRoleExists(*registry, role));
    TableFinder finder(session);
    ARROW_ASSIGN_OR_RAISE(std::optional<Workplace> place, finder.WorkOn(name, may_be_missing));
    const Properties owner{{std::string(kOwnerProperty), role}};
    if (place) ARROW_RETURN_NOT_OK(place->Commit(std::bind_back(SetTableProperties, owner)));
    return Rows();
  }};
}

// A name without a namespace stays in the table's own.
Result<Statement> ParseRenameTable(Parser& parser, const NameParts& name, bool may_be_missing) {
  ARROW_ASSIGN_OR_RAISE(const NameParts parts, ParseNameParts(parser));
  return Statement{.execute = [=](Session& session) -> Result<Rows> {
    TableFinder finder(session);
    ARROW_ASSIGN_OR_RAISE(std::optional<Workplace> place,
                          finder.WorkOn(name, may_be_missing, Privilege::kOwnership));
    if (!place) return Rows();
    const auto users = UsersOf(session.objects, LinkOf(session.objects, name));
    if (!users.empty() && session.environment.host && !session.is_pipeline) {
      return Refuse(Cause::kInUse, "the ", ToString(users[0]->kind), " ", Quoted(users[0]->name),
                    " uses this table. Drop that first, and create it again with the new name");
    }
    ARROW_ASSIGN_OR_RAISE(auto target, finder.Resolve(parts));
    auto& [catalog, to] = target;
    const bool names_a_catalog = to.namespace_levels.size() + 1 < parts.size();
    if (names_a_catalog && catalog.get() != &place->catalog) {
      return Error(ErrorKind::kUsage, "a table cannot be renamed into another catalog. Call ",
                   "register_table there, and then drop it here");
    }
    if (parts.size() == 1) to.namespace_levels = place->table.name.namespace_levels;
    ARROW_RETURN_NOT_OK(RenameTable(place->catalog, place->table, to));
    return Rows();
  }};
}

// Without PURGE it needs no metadata, so that a table whose files are gone can be dropped.
Status Drop(Session& session, const NameParts& name, bool may_be_missing, bool purges) {
  TableFinder finder(session);
  Result<std::optional<Workplace>> found =
      finder.WorkOn(name, may_be_missing, Privilege::kOwnership);
  if (found.ok()) {
    std::optional<Workplace>& place = *found;
    if (!place) return Status::OK();
    if (!FindProperty(place->table.metadata->properties, iceberg::kViewProperty)) {
      return DropTable(*place, purges);
    }
    return Error(ErrorKind::kUsage, ToString(place->table.name),
                 " is a materialized view. To remove it, write DROP MATERIALIZED VIEW");
  }
  if (purges || KindOf(found.status()) != ErrorKind::kFatal) return found.status();
  ARROW_ASSIGN_OR_RAISE(const auto target, finder.Resolve(name));
  const auto& [catalog, table] = target;
  const auto listed = catalog->ListTables(table.namespace_levels);
  if (!listed.ok() || !std::ranges::contains(*listed, table)) return found.status();
  return catalog->DropTable(table);
}

struct Form {
  std::string name;
  std::function<Result<Alteration>(Parser&)> parse;
};

std::vector<Form> AllForms() {
  std::vector<Form> all = {
      {"ADD", ParseAddColumns},
      {"DROP", ParseDropColumns},
      {"RENAME", ParseRenameColumn},
      {"ALTER", ParseAlterColumn},
      {"SET PARTITION BY", ParseSetPartitioning},
      {"ADD PARTITION FIELD", std::bind_back(ParsePartitionField, true)},
      {"DROP PARTITION FIELD", std::bind_back(ParsePartitionField, false)},
      {"REPLACE PARTITION FIELD", ParseReplacePartitionField},
      {"WRITE ORDERED BY", std::bind_back(ParseOrder, true)},
      {"WRITE UNORDERED", std::bind_back(ParseOrder, false)},
  };
  for (const std::string word : {"PROPERTIES", "TBLPROPERTIES"}) {
    all.push_back({"SET " + word, ParseSetProperties});
    all.push_back({"UNSET " + word, ParseUnsetProperties});
  }
  for (const std::string word : {"BRANCH", "TAG"}) {
    const bool is_tag = word == "TAG";
    all.push_back({"CREATE " + word, std::bind_back(ParseCreateRef, is_tag, false)});
    all.push_back({"CREATE OR REPLACE " + word, std::bind_back(ParseCreateRef, is_tag, true)});
    all.push_back({"DROP " + word, std::bind_back(ParseDropRef, is_tag)});
  }
  return all;
}

Statement OnTable(NameParts name, bool may_be_missing, Alteration alter) {
  return {.execute = [=, name = std::move(name),
                      alter = std::move(alter)](Session& session) -> Result<Rows> {
    TableFinder finder(session);
    ARROW_ASSIGN_OR_RAISE(std::optional<Workplace> place, finder.WorkOn(name, may_be_missing));
    if (place) ARROW_RETURN_NOT_OK(alter(*place));
    return Rows();
  }};
}

}  // namespace

Alteration InOneCommit(Planner plan) {
  return [plan = std::move(plan)](Workplace& place) { return place.Commit(plan); };
}

Result<Statement> ParseAlterTable(Parser& parser) {
  static const std::vector<Form> forms = AllForms();
  const bool may_be_missing = parser.Accept("IF EXISTS");
  ARROW_ASSIGN_OR_RAISE(NameParts name, ParseNameParts(parser));
  if (parser.Accept("RENAME TO")) return ParseRenameTable(parser, name, may_be_missing);
  if (parser.Accept("OWNER TO")) return ParseOwner(parser, name, may_be_missing);
  const Form* const form = parser.AcceptOneOf(forms);
  if (form == nullptr) return parser.Unexpected();
  ARROW_ASSIGN_OR_RAISE(Alteration alter, form->parse(parser));
  return OnTable(std::move(name), may_be_missing, std::move(alter));
}

Result<Statement> ParseDropTable(Parser& parser) {
  const bool may_be_missing = parser.Accept("IF EXISTS");
  ARROW_ASSIGN_OR_RAISE(NameParts name, ParseNameParts(parser));
  bool purges = parser.Accept("PURGE");
  const bool cascades = parser.Accept("CASCADE");
  if (!cascades) parser.Accept("RESTRICT");
  purges = purges || parser.Accept("PURGE");
  const auto users = UsersOf(parser.objects(), LinkOf(parser.objects(), name));
  const auto object = FindObject<TableDefinition>(parser.objects(), name);
  const auto forget = [=](Objects& objects) {
    if (object) objects.Drop(*object);
    for (const auto& user : users) {
      if (cascades) objects.Drop(*user);
    }
  };
  // As in Flink, the table that a connector writes to stays.
  if (object && object->is_connector) return Statement{.define = forget};
  return Statement{
      .execute = [=](Session& session) -> Result<Rows> {
        // A script's sinks begin only after its last statement.
        if (!cascades && !users.empty() && session.environment.host && !session.is_pipeline) {
          return IsInUse(*users.front(), ObjectKind::kTable);
        }
        ARROW_RETURN_NOT_OK(Drop(session, name, may_be_missing, purges));
        return Rows();
      },
      .define = forget};
}

Result<Statement> ParseShowProperties(Parser& parser) {
  ARROW_ASSIGN_OR_RAISE(const NameParts name, ParseNameParts(parser));
  return Statement{.execute = [name](Session& session) -> Result<Rows> {
    ARROW_ASSIGN_OR_RAISE(const auto named, TableFinder(session).Find(name));
    // A plain view has none. Its `table` only stores it, with the namespace's other views.
    if (!named.view.empty()) return TextRows({"key", "value"}, {});
    Properties properties = named.table.metadata->properties;
    properties["format-version"] = std::to_string(named.table.metadata->format_version);
    std::vector<std::vector<std::string>> rows;
    for (const auto& [key, value] : properties) rows.push_back({key, value});
    return TextRows({"key", "value"}, rows);
  }};
}

}  // namespace frazil::sql
