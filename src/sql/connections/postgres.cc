#include "sql/connections/postgres.h"

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "base/blame.h"
#include "base/postgres.h"

namespace frazil::sql {
namespace {

constexpr auto kKeywords = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"HOST", "host"},
    {"PORT", "port"},
    {"USER", "user"},
    {"PASSWORD", "password"},
    {"DATABASE", "dbname"},
    {"SSL MODE", "sslmode"},
    {"SSL CERTIFICATE AUTHORITY", "sslrootcert"},
    {"SSL CERTIFICATE", "sslcert"},
    {"SSL KEY", "sslkey"},
});

Status CheckOptions(const Options& options) {
  for (const std::string_view name : {"SSL CERTIFICATE AUTHORITY", "SSL CERTIFICATE", "SSL KEY"}) {
    if (options.TextOr(name).contains("-----BEGIN"))
      return options.Fail(name,
                          "Postgres's library reads this only from a file. Give the file's path");
  }
  int port = 0;
  return options.Require("HOST", "HOST") & options.Require("DATABASE", "NAME") &
         options.ReadInteger("PORT", 1, 65535, port);
}

std::string_view KeywordAtFault(ConnectStep step) {
  switch (step) {
    case ConnectStep::kName:
    case ConnectStep::kConnection:
      return "host";
    case ConnectStep::kTls:
      return "sslmode";
    case ConnectStep::kLogin:
      return "password";
    case ConnectStep::kPath:
      return "dbname";
    default:
      return "";
  }
}

void Validate(const Connection& connection, Environment& /*environment*/, Checklist& checklist) {
  ConnectStep step = ConnectStep::kSettings;
  const Result<PostgresConnection> opened = PostgresConnection::Open(
      PostgresKeywordsOf(connection.options), /*has_answered=*/false, &step);
  checklist.Require("login", Blame(KeywordAtFault(step), opened.status()),
                    opened.ok() ? opened->name() : "");
}

}  // namespace

ConnectionKind PostgresKind() {
  return {.name = "POSTGRES",
          .options = {{"HOST"},
                      {"PORT"},
                      {"USER"},
                      {"PASSWORD", Takes::kPrivateText},
                      {"DATABASE"},
                      {"SSL MODE", Takes::kChoice,
                       "disable|prefer|require|verify-ca|verify-full|verify_ca|verify_full"},
                      {"SSL CERTIFICATE AUTHORITY"},
                      {"SSL CERTIFICATE"},
                      {"SSL KEY", Takes::kPrivateText},
                      {"PROPERTIES", Takes::kProperties}},
          .check_options = CheckOptions,
          .validate = Validate};
}

Properties PostgresKeywordsOf(const Options& options) {
  Properties keywords = options.PropertiesOf("PROPERTIES");
  for (const auto& [name, keyword] : kKeywords) {
    std::optional<std::string> value = options.Text(name);
    if (value && name == "SSL MODE") std::ranges::replace(*value, '_', '-');
    if (value) keywords[std::string(keyword)] = *value;
  }
  return keywords;
}

}  // namespace frazil::sql
