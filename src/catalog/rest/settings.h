// From what the user typed to how a REST catalog is called. The product that serves the catalog is
// told here, and gives the defaults and the advice.
#pragma once

#include <string>
#include <string_view>

#include "base/error.h"
#include "base/properties.h"

namespace frazil::rest {

inline constexpr const char* kDelegationHeader = "X-Iceberg-Access-Delegation";

// A path comes encoded or not, so these stay as they are, and only what no URL can hold is encoded.
inline constexpr std::string_view kPathCharacters = "/%:@!$&'()*+,;=";

enum class Product {
  kGeneric,
  kPolaris,
  kLakekeeper,
  kNessie,
  kUnity,
  kBigLake,
  kOneLake,
  kS3Tables,
  kGlue,
};

struct Settings {
  Product product = Product::kGeneric;
  std::string url;  // With no user, and no slash at its end.
  std::string warehouse;
  // The user's, under Java's names, with the product's defaults. "rest.auth.type" is always there.
  Properties properties;

  // Both of AWS's catalogs have one level of namespaces, and cannot stage a table.
  bool is_aws() const { return product == Product::kS3Tables || product == Product::kGlue; }
};

// Whether --catalog names a REST catalog: an http(s) URL, "s3tables" or a table bucket's ARN.
bool IsRestCatalog(std::string_view catalog);

// Asks no server, so for S3 Tables the warehouse may still be a bucket's bare name.
Result<Settings> ResolveSettings(std::string_view catalog, std::string_view warehouse,
                                 Properties properties);

// A sentence on what this product takes as a warehouse, and one on its usual cause of a refusal.
std::string_view WarehouseAdvice(Product product);
std::string_view PermissionAdvice(Product product);

}  // namespace frazil::rest
