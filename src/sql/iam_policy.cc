#include "sql/iam_policy.h"

#include <utility>

#include <nlohmann/json.hpp>

#include "base/split.h"
#include "base/url.h"
#include "storage/aws/credentials.h"
#include "storage/settings.h"

namespace frazil::sql {
namespace {

std::string RoleOf(std::string_view service, const Properties& properties) {
  return FirstSetting(properties, {Concat(service, ".role-arn"), "client.assume-role.arn"});
}

std::string ArnStart(std::string_view service, const Properties& properties) {
  const std::string region = FindAwsRegion(properties, service).value_or("");
  return Concat("arn:", AwsPartitionOf(region).name, ':', service, ':');
}

// A resource that is named without an account is in that of the caller.
std::string RegionalArn(std::string_view service, const Properties& properties) {
  std::string account = FirstSetting(properties, {Concat(service, ".id")});
  const std::string role_arn = RoleOf(service, properties);
  const auto role = Split(role_arn, ':');
  if (account.empty()) account = role.size() > 4 ? role[4] : "*";
  return Concat(ArnStart(service, properties), FindAwsRegion(properties, service).value_or("*"),
                ':', account, ':');
}

std::string WithWildcards(std::string name) {
  for (size_t start = 0; (start = name.find('{', start)) != std::string::npos;) {
    name.replace(start, name.find('}', start) + 1 - start, "*");
  }
  return ToLower(name);
}

bool IsInS3(std::string_view url) {
  return url.starts_with("s3://") || url.starts_with("s3a://") || url.starts_with("s3n://");
}

}  // namespace

void IamPolicy::AllowStream(const std::string& name_or_arn, const Properties& properties) {
  NoteRole("kinesis", properties);
  Allow({"kinesis:DescribeStreamSummary", "kinesis:ListShards", "kinesis:GetShardIterator",
         "kinesis:GetRecords"},
        name_or_arn.starts_with("arn:")
            ? name_or_arn
            : Concat(RegionalArn("kinesis", properties), "stream/", name_or_arn));
}

void IamPolicy::AllowFiles(std::string_view input, const Properties& properties) {
  if (!IsInS3(input)) return;
  const std::string_view start = input.substr(0, input.find_first_of("*?[{"));
  const bool is_bucket = !start.substr(start.find("://") + 3).contains('/');
  AllowObjects(Concat(start, is_bucket ? "/*" : "*"), properties, /*writes=*/false);
}

void IamPolicy::AllowTable(const CatalogOptions& catalog, const TableName& table, bool writes) {
  std::string warehouse = WarehouseOf(catalog);
  while (warehouse.ends_with('/')) warehouse.pop_back();
  if (IsInS3(warehouse)) AllowObjects(warehouse + "/*", catalog.properties, writes);
  if (catalog.catalog != "glue") {
    if (!catalog.catalog.contains("amazonaws.com") && catalog.catalog != "s3tables") return;
    return void(
        notes_.insert("the policy leaves out the REST catalog " + ShownUrl(catalog.catalog)));
  }
  if (!IsInS3(warehouse)) {
    notes_.insert("the policy leaves out the tables' files. Give the catalog a WAREHOUSE in S3");
  }
  NoteRole("glue", catalog.properties);
  std::vector<std::string> actions{"glue:GetTable"};
  if (writes) actions.insert(actions.end(), {"glue:CreateTable", "glue:UpdateTable"});
  const std::string arn = RegionalArn("glue", catalog.properties);
  const std::string database = WithWildcards(table.namespace_levels.front());
  Allow(actions, arn + "catalog");
  Allow(actions, Concat(arn, "database/", database));
  Allow(actions, Concat(arn, "table/", database, '/', WithWildcards(table.name)));
}

void IamPolicy::AllowObjects(std::string_view url_pattern, const Properties& properties,
                             bool writes) {
  NoteRole("s3", properties);
  const std::string_view path = url_pattern.substr(url_pattern.find("://") + 3);
  const std::string arn = ArnStart("s3", properties) + "::";
  Allow({"s3:ListBucket"}, Concat(arn, path.substr(0, path.find('/'))));
  std::vector<std::string> actions{"s3:GetObject"};
  if (writes) {
    actions.insert(actions.end(), {"s3:PutObject", "s3:DeleteObject", "s3:AbortMultipartUpload"});
  }
  Allow(std::move(actions), Concat(arn, path));
  if (!FirstSetting(properties, {"s3.sse.type"}).ends_with("kms")) return;
  notes_.insert("the bucket's KMS key has to allow kms:Decrypt and kms:GenerateDataKey too");
}

void IamPolicy::Allow(std::vector<std::string> actions, std::string resource) {
  resources_[std::move(actions)].insert(std::move(resource));
}

void IamPolicy::NoteRole(std::string_view service, const Properties& properties) {
  const std::string role = RoleOf(service, properties);
  if (role.empty()) return;
  notes_.insert(
      Concat("the policy is for ", role, ". Whoever runs Frazil needs only sts:AssumeRole on it"));
}

std::string IamPolicy::Json() const {
  nlohmann::ordered_json policy{{"Version", "2012-10-17"}};
  for (const auto& [actions, resources] : resources_) {
    policy["Statement"].push_back(
        {{"Effect", "Allow"}, {"Action", actions}, {"Resource", resources}});
  }
  return policy.dump(2, ' ', false, nlohmann::ordered_json::error_handler_t::replace);
}

}  // namespace frazil::sql
