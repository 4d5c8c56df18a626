// The least that AWS has to allow for a pipeline, worked out from its text alone.
#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/properties.h"
#include "catalog/open.h"

namespace frazil::sql {

// `properties` are those that the service would be used with. They give the region and the account.
class IamPolicy {
 public:
  void AllowStream(const std::string& name_or_arn, const Properties& properties);
  void AllowFiles(std::string_view input, const Properties& properties);  // If they are in S3.
  // `table` may be a pattern, with {column} in it.
  void AllowTable(const CatalogOptions& catalog, const TableName& table, bool writes);

  bool empty() const { return resources_.empty(); }
  std::string Json() const;
  // What the policy cannot cover, for people.
  const std::set<std::string>& notes() const { return notes_; }

 private:
  void Allow(std::vector<std::string> actions, std::string resource);
  void AllowObjects(std::string_view url_pattern, const Properties& properties, bool writes);
  void NoteRole(std::string_view service, const Properties& properties);

  std::map<std::vector<std::string>, std::set<std::string>> resources_;  // By actions.
  std::set<std::string> notes_;
};

}  // namespace frazil::sql
