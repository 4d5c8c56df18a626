// The name of a table in a catalog.
#pragma once

#include <compare>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace frazil {

using Namespace = std::vector<std::string>;  // Its levels, outermost first.

struct TableName {
  Namespace namespace_levels;  // At least one.
  std::string name;

  auto operator<=>(const TableName&) const = default;
};

// Reads "shop.orders" or "eu.shop.orders". A name with no namespace lives in "public".
Result<TableName> ParseTableName(std::string_view text);

// A usage error unless every part can be both a catalog's key and one folder's name.
Status ValidateTableName(const TableName& name);

// The nearest name with one level of namespaces and no capitals, as AWS's catalogs want them.
TableName FlatLowerCaseName(const TableName& name);

std::string ToString(const Namespace& levels);   // "eu.shop"
std::string NamespaceOf(const TableName& name);  // "eu.shop"
std::string ToString(const TableName& name);     // "eu.shop.orders"

}  // namespace frazil
