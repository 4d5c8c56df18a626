// What a query reads, as far as the script shows it. Nobody is contacted.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "base/error.h"
#include "query/syntax.h"
#include "sql/parser.h"
#include "sql/source.h"
#include "sql/table_link.h"

namespace frazil::sql {

struct Inputs {
  // Sources that are no tables, by the names that the query has for them.
  std::map<std::string, std::shared_ptr<const SourceDefinition>> streams;
  std::vector<TableLink> tables;  // And views. One may be there more than once.
  bool has_materialized_view = false;
  bool has_changed_query = false;
};

// Looks through the script's plain views. Those that read a stream are put into `query`, since a
// sink's query is run without them.
Result<Inputs> FindInputs(Parser& parser, query::Syntax& query);

// In lower case, and with a namespace.
std::string FullNameOf(std::vector<std::string> parts);
std::set<std::string> FullNamesOf(const std::vector<TableLink>& tables);
// Any spelling of an object's name, as a query may have it.
std::shared_ptr<const Object> FindObject(const Objects& objects, ObjectKind kind,
                                         std::vector<std::string> parts);

template <typename T>
std::shared_ptr<const T> FindObject(const Objects& objects, const std::vector<std::string>& parts) {
  return std::static_pointer_cast<const T>(FindObject(objects, T::kKind, parts));
}

std::vector<std::string> SplitAtDots(std::string_view text);
// Each part in quotes.
std::string NameInSql(const std::vector<std::string>& parts);

}  // namespace frazil::sql
