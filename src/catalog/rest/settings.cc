#include "catalog/rest/settings.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>
#include <vector>

#include "base/split.h"
#include "base/url.h"
#include "storage/aws/credentials.h"

namespace frazil::rest {
namespace {

struct ProductFacts {
  Product product;
  std::string_view name;
  std::string_view scope;
  std::string_view warehouse;
  std::string_view permission;
};

constexpr std::array<ProductFacts, 9> kProducts{{
    {Product::kGeneric, "generic", "", "Give --warehouse a name that the catalog knows",
     "Grant this principal the right to create, read and write tables in the namespace"},
    {Product::kPolaris, "polaris", "PRINCIPAL_ROLE:ALL",
     "Give --warehouse the Polaris catalog's name",
     "Grant TABLE_CREATE, TABLE_READ_DATA and TABLE_WRITE_DATA, and NAMESPACE_CREATE for a new "
     "namespace, to a role that the scope covers"},
    {Product::kLakekeeper, "lakekeeper", "",
     "Give --warehouse the warehouse's name, or PROJECT_ID/NAME",
     "Grant \"create\" on the namespace and \"modify\" on the table"},
    {Product::kNessie, "nessie", "",
     "Leave --warehouse out, or give it a warehouse from Nessie's configuration",
     "Allow this role to read, create and update entities, and to commit, on the branch"},
    {Product::kUnity, "unity", "all-apis", "Give --warehouse the Unity catalog's name",
     "Grant USE CATALOG, USE SCHEMA, EXTERNAL USE SCHEMA, CREATE TABLE, SELECT and MODIFY. Only "
     "managed Iceberg tables can be written, at /api/2.1/unity-catalog/iceberg-rest"},
    {Product::kBigLake, "biglake", "",
     "Give --warehouse gs://BUCKET or bl://projects/PROJECT/catalogs/NAME",
     "Grant roles/biglake.editor, and name the project to bill in gcs.project-id"},
    {Product::kOneLake, "onelake", "https://storage.azure.com/.default",
     "Give --warehouse WORKSPACE_ID/ITEM_ID",
     "Make this principal a contributor to the workspace. OneLake may offer only reading"},
    {Product::kS3Tables, "s3tables", "",
     "Give --warehouse the table bucket's ARN or name, and check its region and account",
     "Allow s3tables:GetTableBucket, GetNamespace, CreateNamespace, CreateTable, GetTable, "
     "GetTableMetadataLocation, UpdateTableMetadataLocation, GetTableData and PutTableData"},
    {Product::kGlue, "glue", "",
     "Give --warehouse the account's id, or ACCOUNT:s3tablescatalog/BUCKET",
     "Allow glue:GetCatalog, GetDatabase, CreateTable, GetTable and UpdateTable, and the same in "
     "Lake Formation if it governs the database"},
}};

const ProductFacts& FactsOf(Product product) {
  return *std::ranges::find(kProducts, product, &ProductFacts::product);
}

// The region in arn:PARTITION:s3tables:REGION:ACCOUNT:bucket/NAME; nothing for any other text.
std::optional<std::string> RegionOfBucket(std::string_view arn) {
  const auto parts = Split(arn, ':');
  if (parts.size() != 6 || parts[0] != "arn" || parts[2] != "s3tables" || parts[3].empty() ||
      !parts[5].starts_with("bucket/")) {
    return std::nullopt;
  }
  return std::string(parts[3]);
}

// The region in SERVICE.REGION.amazonaws.com, also behind a private endpoint's name.
std::optional<std::string> RegionOfHost(std::string_view host, std::string_view service) {
  if (!host.contains(".amazonaws.com") && !host.ends_with(".api.aws")) return std::nullopt;
  const auto labels = Split(host, '.');
  for (size_t i = 0; i + 3 < labels.size(); ++i) {
    if (labels[i] == service || labels[i] == Concat(service, "-fips")) {
      return std::string(labels[i + 1]);
    }
  }
  return std::nullopt;
}

Product GuessProduct(std::string_view host, std::string_view path) {
  if (RegionOfHost(host, "s3tables")) return Product::kS3Tables;
  if (RegionOfHost(host, "glue")) return Product::kGlue;
  if (host == "biglake.googleapis.com") return Product::kBigLake;
  if (host.ends_with(".fabric.microsoft.com")) return Product::kOneLake;
  if (path.contains("/unity-catalog/")) return Product::kUnity;
  if (path.ends_with("/api/catalog")) return Product::kPolaris;
  if (path == "/catalog") return Product::kLakekeeper;
  if (host.ends_with(":19120")) return Product::kNessie;
  return Product::kGeneric;
}

Result<Product> ProductNamed(std::string_view name) {
  std::string names;
  for (const ProductFacts& facts : kProducts) {
    if (EqualsIgnoringCase(facts.name, name)) return facts.product;
    names += Concat(names.empty() ? "" : ", ", facts.name);
  }
  return Error(ErrorKind::kUsage, "rest.product is ", Quoted(name), ". Give one of ", names);
}

void CopyIfMissing(Properties& properties, std::string_view from, std::string_view to) {
  if (auto value = FindProperty(properties, from)) properties.emplace(to, *std::move(value));
}

// PyIceberg's names, and Java's for what the HTTP client calls otherwise.
void AcceptAliases(Properties& properties) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 11> kAliases{{
      {"gcp.auth.credentials-path", "gcs.credentials-path"},
      {"auth.google.credentials_path", "gcs.credentials-path"},
      {"auth.type", "rest.auth.type"},
      {"auth.basic.username", "rest.auth.basic.username"},
      {"auth.basic.password", "rest.auth.basic.password"},
      {"auth.oauth2.token_url", "oauth2-server-uri"},
      {"auth.oauth2.scope", "scope"},
      {"rest.authorization-url", "oauth2-server-uri"},
      {"rest.signing-region", "rest.region"},
      {"rest.client.connection-timeout-ms", "http.connect-timeout-ms"},
      {"rest.client.socket-timeout-ms", "http.timeout-ms"},
  }};
  for (const auto& [alias, key] : kAliases) CopyIfMissing(properties, alias, key);
  if (const auto secret = FindProperty(properties, "auth.oauth2.client_secret")) {
    const std::string id = FindProperty(properties, "auth.oauth2.client_id").value_or("");
    properties.emplace("credential", Concat(id, ":", *secret));
  }
}

void TakeLoginFromUrl(std::string_view user, Properties& properties) {
  if (user.empty()) return;
  const size_t colon = std::min(user.find(':'), user.size());
  properties.emplace("rest.auth.basic.username", PercentDecode(user.substr(0, colon)));
  if (colon == user.size()) return;
  properties.emplace("rest.auth.basic.password", PercentDecode(user.substr(colon + 1)));
}

Result<std::string> ChooseAuthType(const Settings& settings) {
  const Properties& properties = settings.properties;
  if (const auto type = FindProperty(properties, "rest.auth.type")) {
    return *type == "noop" ? "none" : ToLower(*type);
  }
  ARROW_ASSIGN_OR_RAISE(const bool is_signed,
                        BooleanProperty(properties, "rest.sigv4-enabled", settings.is_aws()));
  if (is_signed) return "sigv4";
  if (properties.contains("credential") || properties.contains("token") ||
      properties.contains("token-file")) {
    return "oauth2";
  }
  if (properties.contains("rest.auth.basic.username")) return "basic";
  if (settings.product == Product::kBigLake) return "google";
  return settings.product == Product::kOneLake ? "entra" : "none";
}

// A table bucket and its catalog lie in one region, and one identity reaches both.
Status ApplyAwsDefaults(Settings& settings, std::string_view host) {
  Properties& properties = settings.properties;
  const std::string_view service = FactsOf(settings.product).name;
  if (!settings.url.ends_with("/iceberg")) settings.url += "/iceberg";
  properties.emplace("rest.signing-name", service);

  const auto in_url = RegionOfHost(host, service);
  const auto in_arn = RegionOfBucket(settings.warehouse);
  if (in_url && in_arn && in_url != in_arn) {
    return Error(ErrorKind::kUsage, "the table bucket is in ", *in_arn, " and the URL is for ",
                 *in_url, ". Write --catalog ", AwsEndpoint(service, *in_arn));
  }
  if (const auto& region = in_url ? in_url : in_arn) {
    properties.emplace("rest.region", *region);
    properties.emplace("client.region", *region);
  }
  if (settings.product != Product::kS3Tables) return Status::OK();
  if (settings.warehouse.empty() || (!in_arn && settings.warehouse.contains(':'))) {
    return Error(ErrorKind::kUsage, "S3 Tables needs a table bucket. Give --warehouse its name, ",
                 "or arn:aws:s3tables:REGION:ACCOUNT:bucket/NAME");
  }
  if (!properties.contains("s3.access-key-id")) {
    for (const char* key : {"access-key-id", "secret-access-key", "session-token"}) {
      CopyIfMissing(properties, Concat("rest.", key), Concat("s3.", key));
    }
  }
  return Status::OK();
}

// With a user's own keys for the store, asking for the catalog's would only need more rights.
bool HasStorageKeys(const Properties& properties) {
  return std::ranges::any_of(properties, [](const auto& property) {
    const std::string& key = property.first;
    return key == "s3.access-key-id" || key == "s3.profile-name" || key == "s3.role-arn" ||
           key == "gcs.oauth2.token" || key == "adls.account-key" || key == "adls.token" ||
           key == "adls.connection-string" || key.starts_with("adls.sas-token") ||
           key.starts_with("adls.auth.");
  });
}

std::string ChooseDelegation(const Settings& settings) {
  // Java and PyIceberg have only the header.
  if (auto given = FindProperty(settings.properties, Concat("header.", kDelegationHeader))) {
    return given->empty() ? "none" : *std::move(given);
  }
  if (HasStorageKeys(settings.properties)) return "none";
  // These two sign where the store has no STS. Others may refuse a way that they do not know.
  const bool signs =
      settings.product == Product::kLakekeeper || settings.product == Product::kNessie;
  return signs ? "vended-credentials,remote-signing" : "vended-credentials";
}

Status ApplyDefaults(Settings& settings, std::string_view host) {
  Properties& properties = settings.properties;
  if (settings.is_aws()) ARROW_RETURN_NOT_OK(ApplyAwsDefaults(settings, host));
  if (const std::string_view scope = FactsOf(settings.product).scope; !scope.empty()) {
    properties.emplace("scope", scope);
  }
  if (settings.product == Product::kUnity) {
    properties.emplace("oauth2-server-uri", OriginOf(settings.url) + "/oidc/v1/token");
  }
  if (settings.product == Product::kBigLake) {
    CopyIfMissing(properties, "gcs.project-id", "header.x-goog-user-project");
  }
  ARROW_ASSIGN_OR_RAISE(properties["rest.auth.type"], ChooseAuthType(settings));
  properties.emplace("rest.access-delegation", ChooseDelegation(settings));
  properties.erase(Concat("header.", kDelegationHeader));
  return Status::OK();
}

Result<std::string> S3TablesUrl(const Settings& settings) {
  auto region = RegionOfBucket(settings.warehouse);
  if (!region) region = FindAwsRegion(settings.properties, "rest");
  if (region) return AwsEndpoint("s3tables", *region);
  return Error(ErrorKind::kUsage, "S3 Tables needs a region. Give --warehouse the table bucket's ",
               "ARN, or --set client.region=REGION");
}

// People paste the URL of a route where that of the catalog belongs.
std::string_view WithoutRoute(std::string_view path) {
  while (path.ends_with('/')) path.remove_suffix(1);
  for (const std::string_view route : {"/v1/config", "/v1"}) {
    if (path.ends_with(route)) return path.substr(0, path.size() - route.size());
  }
  return path;
}

}  // namespace

bool IsRestCatalog(std::string_view catalog) {
  const std::string scheme = ToLower(SplitUrl(catalog).scheme);
  return scheme == "http" || scheme == "https" || catalog == "s3tables" || RegionOfBucket(catalog);
}

Result<Settings> ResolveSettings(std::string_view catalog, std::string_view warehouse,
                                 Properties properties) {
  AcceptAliases(properties);
  Settings settings{.warehouse = std::string(warehouse), .properties = std::move(properties)};
  if (RegionOfBucket(catalog)) settings.warehouse = catalog;
  if (settings.warehouse.empty()) {
    settings.warehouse = FindProperty(settings.properties, "warehouse").value_or("");
  }
  std::string url(catalog);
  if (!url.contains("://")) {
    ARROW_ASSIGN_OR_RAISE(url, S3TablesUrl(settings));
  }

  const UrlParts parts = SplitUrl(url);
  // The end of such a password would pass for the host and the path, which messages show.
  if (url.find('@', url.find_first_of("/?#", url.find("://") + 3)) != url.npos) {
    return Error(ErrorKind::kUsage, "--catalog has an @ after its host. In a password or a path, ",
                 "write @ as %40; in a password, also / as %2F, ? as %3F and # as %23");
  }
  if (parts.authority.empty() || !parts.query.empty()) {
    return Error(ErrorKind::kUsage, "--catalog needs a host, and takes no query. Write it as ",
                 "https://host:port/path, and name the warehouse with --warehouse");
  }
  const std::string host = ToLower(parts.authority);
  const std::string_view path = WithoutRoute(parts.path);
  // Nessie's URLs hold a "|".
  settings.url = OriginOf(url) + PercentEncode(path, kPathCharacters);
  TakeLoginFromUrl(parts.user, settings.properties);

  settings.product = GuessProduct(host, path);
  if (const auto name = FindProperty(settings.properties, "rest.product")) {
    ARROW_ASSIGN_OR_RAISE(settings.product, ProductNamed(*name));
  }
  ARROW_RETURN_NOT_OK(ApplyDefaults(settings, host));
  return settings;
}

std::string_view WarehouseAdvice(Product product) { return FactsOf(product).warehouse; }
std::string_view PermissionAdvice(Product product) { return FactsOf(product).permission; }

}  // namespace frazil::rest
