#include "catalog/rest/reply.h"

#include <string>

#include <nlohmann/json.hpp>

#include "base/json.h"
#include "base/json_members.h"
#include "storage/shown_text.h"

namespace frazil::rest {
namespace {

using Json = nlohmann::json;

// `properties`, and under a secret's name whatever else in the request is one.
Properties WithSecretsOf(const HttpRequest& request, Properties properties) {
  for (const auto& [name, value] : request.headers) {
    if (EqualsIgnoringCase(name, "Authorization") || ToLower(name).contains("token")) {
      properties["secret." + name] = value.substr(value.rfind(' ') + 1);
    }
  }
  if (const auto pair = properties.find("credential"); pair != properties.end()) {
    pair->second.erase(0, pair->second.find(':') + 1);
  }
  return properties;
}

}  // namespace

Result<Json> BodyOf(const HttpResponse& response) {
  Result<Json> body = ParseJson(response.body);
  if (body.ok() && body->is_object()) return body;
  return Error(ErrorKind::kFatal, "the reply is not a JSON object");
}

Properties PropertiesOf(const Json& object, std::string_view name) {
  Properties properties;
  const Json& member = MemberOf(object, name);
  if (!member.is_object()) return properties;
  for (const auto& [key, value] : member.items()) {
    if (value.is_null()) continue;
    properties[key] = value.is_string() ? value.get<std::string>() : DumpJson(value);
  }
  return properties;
}

Refusal RefusalOf(const HttpRequest& request, const HttpResponse& response,
                  const Properties& properties) {
  std::string type;
  std::string message;
  if (const Result<Json> body = BodyOf(response); body.ok()) {
    const Json& nested = MemberOf(*body, "error");
    const Json& error = nested.is_object() ? nested : *body;
    for (const char* name : {"type", "error", "error_code", "__type"}) {
      if (type.empty()) type = TextOf(error, name);
    }
    for (const char* name : {"message", "error_description", "Message"}) {
      if (message.empty()) message = TextOf(error, name);
    }
  } else if (!Trim(response.body).starts_with('<')) {
    message = response.body;
  }
  const Properties secrets = WithSecretsOf(request, properties);
  Refusal refusal{.type = ShownText(type, secrets), .text = Concat("status ", response.status)};
  if (!refusal.type.empty()) refusal.text += ", " + refusal.type;
  if (!message.empty()) refusal.text += Concat(": \"", ShownText(message, secrets), "\"");
  return refusal;
}

}  // namespace frazil::rest
