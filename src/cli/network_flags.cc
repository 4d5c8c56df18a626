#include "cli/network_flags.h"

#include <cstdlib>
#include <utility>

#include "base/small_file.h"
#include "base/units.h"

namespace frazil::cli {
namespace {

constexpr size_t kMaxPasswordBytes = 4096;
constexpr IntegerBetween kPort{0, 65'535};

Result<std::optional<std::string>> ReadPassword(const Arguments& arguments) {
  const char* const variable = std::getenv("FRAZIL_PASSWORD");
  const std::optional<std::string> file = arguments.Text("--password-file");
  if (!file && variable == nullptr) return std::nullopt;
  std::string password = file ? "" : variable;
  if (file) ARROW_RETURN_NOT_OK(ReadSmallFile(*file, kMaxPasswordBytes).Value(&password));
  while (password.ends_with('\n') || password.ends_with('\r')) password.pop_back();
  if (!password.empty()) return password;
  return Error(ErrorKind::kUsage, file.value_or("FRAZIL_PASSWORD"),
               " is empty. Put a password in it");
}

Status ReadTls(const Arguments& arguments, server::PortOptions& ports) {
  const std::optional<std::string> certificate = arguments.Text("--tls-cert");
  const std::optional<std::string> key = arguments.Text("--tls-key");
  if (certificate && key) return server::TlsContext::Load(*certificate, *key).Value(&ports.tls);
  if (!certificate && !key) return Status::OK();
  return Error(ErrorKind::kUsage, "--tls-cert and --tls-key go together. Give both");
}

}  // namespace

FlagGroup NetworkFlags(std::vector<Flag> own) {
  own.append_range(std::vector<Flag>{
      {"--listen", "ADDRESS",
       "The address to listen on. Any but loopback needs a password. Default: 127.0.0.1."},
      {"--password-file", "FILE",
       "Holds the password of the administrator, frazil. Default: $FRAZIL_PASSWORD."},
      {"--tls-cert", "FILE", "Speak only TLS, with this certificate."},
      {"--tls-key", "FILE", "The certificate's key."},
      {"--allow-host", "NAME", "A name under which a proxy passes requests on.", true},
      {"--max-connections", "N", "For each port. Default: 256."},
      {"--request-timeout", "TIME",
       "How long a request may take to arrive, beside a second for each 64 KiB. Default: 10s."},
  });
  return {"Network", std::move(own)};
}

Result<server::NetworkOptions> ReadNetworkFlags(const Arguments& arguments) {
  server::NetworkOptions options;
  server::PortOptions& ports = options.ports;
  ports.address = arguments.Text("--listen").value_or(ports.address);
  ARROW_RETURN_NOT_OK(
      arguments.Read("--sql-port", kPort, options.sql_port) &
      arguments.Read("--http-port", kPort, options.http_port) &
      arguments.Read("--max-connections", IntegerBetween{1, 10'000}, ports.max_connections) &
      arguments.Read("--request-timeout", ParseDuration, ports.patience.least));
  if (ports.patience.least == Duration{})
    return Error(ErrorKind::kUsage, "--request-timeout must be above 0");
  for (const std::string& host : arguments.Texts("--allow-host"))
    options.allowed_hosts.push_back(ToLower(host));
  ARROW_ASSIGN_OR_RAISE(options.password, ReadPassword(arguments));
  ARROW_RETURN_NOT_OK(ReadTls(arguments, ports));
  return options;
}

}  // namespace frazil::cli
