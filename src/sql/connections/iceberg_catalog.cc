#include "sql/connections/iceberg_catalog.h"

#include <utility>

#include "base/postgres.h"
#include "catalog/check.h"
#include "catalog/rest/settings.h"
#include "sql/connections/cloud.h"
#include "sql/session.h"
#include "sql/wording.h"

namespace frazil::sql {
namespace {

std::string TypeOf(const Options& options) { return options.TextOr("CATALOG TYPE", "REST"); }

void Copy(const Options& options, std::string_view option, const char* property,
          CatalogOptions& catalog) {
  if (auto value = options.Text(option)) catalog.properties[property] = *std::move(value);
}

void DescribeRest(const Options& options, CatalogOptions& catalog) {
  catalog.catalog = options.TextOr("URL", "s3tables");
  if (TypeOf(options) == "S3TABLESREST") catalog.properties["rest.product"] = "s3tables";
  if (options.Has("GCP CONNECTION")) catalog.properties["rest.auth.type"] = "google";
  Copy(options, "CREDENTIAL", "credential", catalog);
  Copy(options, "SCOPE", "scope", catalog);
  Copy(options, "AUTH URL", "oauth2-server-uri", catalog);
  Copy(options, "OAUTH2 SERVER URL", "oauth2-server-uri", catalog);
  Copy(options, "TOKEN", "token", catalog);
  Copy(options, "USERNAME", "rest.auth.basic.username", catalog);
  Copy(options, "PASSWORD", "rest.auth.basic.password", catalog);
  Copy(options, "ACCOUNT ID", "rest.account-id", catalog);
  Copy(options, "ACCESS DELEGATION", "rest.access-delegation", catalog);
}

Result<rest::Settings> RestSettings(const CatalogOptions& catalog) {
  return rest::ResolveSettings(catalog.catalog, catalog.warehouse, catalog.properties);
}

CatalogOptions Describe(const Options& options) {
  CatalogOptions catalog{.warehouse = options.TextOr("WAREHOUSE")};
  const std::string type = TypeOf(options);
  if (const Connection* const aws = options.ConnectionOf("AWS CONNECTION")) {
    UseAws(*aws, "s3", catalog.properties);
    UseAws(*aws, type == "GLUE" ? "glue" : "rest", catalog.properties);
  }
  if (const Connection* const gcp = options.ConnectionOf("GCP CONNECTION")) {
    UseGcp(*gcp, catalog.properties);
  }
  if (type == "GLUE") {
    catalog.catalog = "glue";
    Copy(options, "URL", "glue.endpoint", catalog);
    Copy(options, "ACCOUNT ID", "glue.id", catalog);
  } else if (type == "SQL") {
    catalog.catalog = options.TextOr("URL");
    Copy(options, "USERNAME", "jdbc.user", catalog);
    Copy(options, "PASSWORD", "jdbc.password", catalog);
  } else {
    DescribeRest(options, catalog);
  }
  for (const auto& [key, value] : options.PropertiesOf("PROPERTIES"))
    catalog.properties[key] = value;

  if (!options.Has("CREDENTIAL")) return catalog;
  // A product that is known to want another scope keeps it.
  const auto settings = RestSettings(catalog);
  if (settings.ok() && !settings->properties.contains("scope")) {
    catalog.properties["scope"] = "PRINCIPAL_ROLE:ALL";
  }
  return catalog;
}

Status CheckRest(const Options& options) {
  if (TypeOf(options) == "REST") {
    ARROW_RETURN_NOT_OK(options.Require("URL", "https://HOST/PATH"));
  }
  const CatalogOptions catalog = Describe(options);
  if (!rest::IsRestCatalog(catalog.catalog)) {
    return options.Fail("URL", "a REST catalog's URL begins with https:// or http://. For a ",
                        "database, add CATALOG TYPE = 'SQL'");
  }
  const Status settings = RestSettings(catalog).status();
  return options.AtMostOneOf({"AUTH URL", "OAUTH2 SERVER URL"}) &
         options.AtMostOneOf({"CREDENTIAL", "USERNAME", "GCP CONNECTION"}) &
         options.Need("USERNAME", "PASSWORD") & options.Need("PASSWORD", "USERNAME") &
         (settings.ok() ? settings : options.Fail("URL", InConnectionTerms(settings.message())));
}

Status CheckOptions(const Options& options) {
  const std::string type = TypeOf(options);
  if (type.ends_with("REST")) return CheckRest(options);
  for (const std::string_view name :
       {"CREDENTIAL", "SCOPE", "AUTH URL", "OAUTH2 SERVER URL", "TOKEN", "ACCESS DELEGATION",
        type == "SQL" ? "ACCOUNT ID" : "USERNAME"}) {
    if (!options.Has(name)) continue;
    return options.Fail(name, "a ", type, " catalog takes no ", name, ". Leave it out");
  }
  if (type == "GLUE") return options.Need("PASSWORD", "USERNAME");
  const std::string url = options.TextOr("URL");
  if (!url.empty() && !url.starts_with("sqlite:///") && !IsPostgresUrl(url)) {
    return options.Fail("URL", "write the URL of a SQL catalog as postgresql://HOST/DATABASE or ",
                        "sqlite:///FILE, or leave it out for catalog.db in the warehouse");
  }
  return options.Require("WAREHOUSE", "s3://BUCKET/FOLDER");
}

void Validate(const Connection& connection, Environment& environment, Checklist& checklist) {
  CheckCatalogConnection(CatalogOptionsOf(connection, environment), environment.clock, checklist);
}

}  // namespace

ConnectionKind IcebergCatalogKind() {
  return {
      .name = "ICEBERG CATALOG",
      .options = {{"CATALOG TYPE", Takes::kChoice, "REST|S3TABLESREST|GLUE|SQL"},
                  {"URL"},
                  {"WAREHOUSE"},
                  {"CREDENTIAL", Takes::kPrivateText},
                  {"SCOPE"},
                  {"AUTH URL"},
                  {"OAUTH2 SERVER URL"},
                  {"TOKEN", Takes::kPrivateText},
                  {"USERNAME"},
                  {"PASSWORD", Takes::kPrivateText},
                  {"AWS CONNECTION", Takes::kConnection, "AWS"},
                  {"GCP CONNECTION", Takes::kConnection, "GCP"},
                  {"ACCOUNT ID"},
                  {"ACCESS DELEGATION", Takes::kChoice, "vended-credentials|remote-signing|none"},
                  {"PROPERTIES", Takes::kProperties}},
      .check_options = CheckOptions,
      .validate = Validate};
}

CatalogOptions CatalogOptionsOf(const Connection& catalog, const Environment& environment) {
  CatalogOptions options = Describe(catalog.options);
  for (const auto& property : environment.catalog.properties) {
    if (property.first.starts_with("http.")) options.properties.insert(property);
  }
  return options;
}

}  // namespace frazil::sql
