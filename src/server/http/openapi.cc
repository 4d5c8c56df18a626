// The OpenAPI description, made from the routes so that it cannot miss one.
#include <nlohmann/json.hpp>

#include "base/json.h"
#include "base/split.h"
#include "base/version.h"
#include "server/http/router.h"

namespace frazil::server::http {
namespace {

using Json = nlohmann::json;

constexpr std::string_view kFrame = R"({
"openapi": "3.1.0",
"info": {"title": "Frazil", "description": "The routes marked Iceberg follow Apache Iceberg's REST specification, which describes their bodies."},
"security": [{"bearer": []}, {"basic": []}],
"components": {
  "securitySchemes": {"bearer": {"type": "http", "scheme": "bearer"}, "basic": {"type": "http", "scheme": "basic"}},
  "schemas": {
    "Object": {"type": "object"},
    "Text": {"type": "string"},
    "Error": {"type": "object", "required": ["error"], "properties": {"error": {
      "type": "object", "required": ["message", "type", "code"], "properties": {
        "message": {"type": "string"}, "type": {"type": "string"}, "code": {"type": "integer"},
        "sqlstate": {"type": "string"}}}}},
    "Statements": {"type": "object", "required": ["query"], "properties": {
      "query": {"type": "string"},
      "parameters": {"type": "array", "description": "The values of $1, $2 and so on."},
      "id": {"type": "string", "description": "By which to cancel it."},
      "draft": {"type": "string", "description": "CREATE statements that hold only for this request."},
      "max_rows": {"type": "integer", "minimum": 0, "default": 10000}}},
    "Results": {"type": "object", "required": ["results"], "properties": {"results": {"type": "array", "items": {
      "type": "object", "required": ["tag", "warnings"], "properties": {
        "tag": {"type": "string"},
        "warnings": {"type": "array", "items": {"type": "string"}},
        "changed_rows": {"type": "integer"},
        "columns": {"type": "array", "items": {"type": "object", "required": ["name", "type"],
          "properties": {"name": {"type": "string"}, "type": {"type": "string"}, "iceberg_type": {"type": "string"}}}},
        "rows": {"type": "array", "items": {"type": "array"}},
        "truncated": {"type": "boolean"}}}}}},
    "Sink": {"type": "object", "description": "The columns of frazil.sinks and frazil.sink_statistics.",
      "required": ["id", "name", "status", "error"], "properties": {
        "id": {"type": "string"}, "name": {"type": "string"}, "error": {"type": ["string", "null"]},
        "status": {"enum": ["starting", "running", "scheduled", "stalled", "failed", "stopped", "finished", "paused"]}}},
    "Status": {"type": "object", "required": ["version", "role", "administrator", "sinks", "webhooks"], "properties": {
      "version": {"type": "string"}, "role": {"type": "string"}, "administrator": {"type": "boolean"},
      "time": {"type": "string"}, "needs_login": {"type": "boolean"},
      "sinks": {"type": "array", "items": {"$ref": "#/components/schemas/Sink"}},
      "webhooks": {"type": "array", "items": {"type": "object", "description": "The columns of frazil.webhooks."}}}},
    "Credentials": {"type": "object", "required": ["grant_type"], "properties": {
      "grant_type": {"const": "client_credentials"}, "client_id": {"type": "string"}, "client_secret": {"type": "string"}}},
    "Token": {"type": "object", "required": ["access_token", "token_type", "expires_in"], "properties": {
      "access_token": {"type": "string"}, "token_type": {"const": "bearer"}, "expires_in": {"type": "integer"}}},
    "Records": {"oneOf": [{"type": "object"}, {"type": "array", "items": {"type": "object"}}]},
    "Receipt": {"type": "object", "required": ["records", "duplicate"], "properties": {
      "records": {"type": "integer"}, "duplicate": {"type": "boolean"}}}
  }
}})";

Json Content(std::string_view schema) {
  const char* const type = schema == "Text"          ? "text/plain"
                           : schema == "Credentials" ? "application/x-www-form-urlencoded"
                                                     : "application/json";
  Json content;
  content["content"][type]["schema"]["$ref"] =
      Concat("#/components/schemas/", schema.empty() ? "Object" : schema);
  return content;
}

Json OperationOf(const Route& route) {
  Json operation{{"summary", route.summary}};
  if (route.is_for_anyone) operation["security"] = Json::array();
  if (route.method == "POST") operation["requestBody"] = Content(route.request_schema);
  for (const std::string_view part : Split(route.path, '/')) {
    if (!part.starts_with('{')) continue;
    Json parameter{{"name", part.substr(1, part.size() - 2)}, {"in", "path"}, {"required", true}};
    parameter["schema"]["type"] = "string";
    operation["parameters"].push_back(std::move(parameter));
  }
  Json& replies = operation["responses"];
  (replies["2XX"] = Content(route.reply_schema))["description"] = "It has succeeded.";
  (replies["default"] = Content("Error"))["description"] = "It has failed.";
  return operation;
}

}  // namespace

std::string OpenApiOf(const std::vector<Route>& routes) {
  Json json = ParseJson(kFrame).ValueOrDie();
  json["info"]["version"] = Version();
  for (const Route& route : routes)
    json["paths"][route.path][ToLower(route.method)] = OperationOf(route);
  return DumpJson(json);
}

}  // namespace frazil::server::http
