#include "base/authorities.h"

#include <cstdlib>

#include <unistd.h>

namespace frazil {

std::string SystemAuthorities() {
  for (const char* variable : {"CURL_CA_BUNDLE", "SSL_CERT_FILE"}) {
    const char* const path = std::getenv(variable);
    if (path != nullptr && *path != '\0') return path;
  }
  for (const char* path : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                           "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
    if (access(path, R_OK) == 0) return path;
  }
  return "";
}

void MakeOpenSslUseSystemAuthorities() {
  if (const std::string path = SystemAuthorities(); !path.empty()) {
    setenv("SSL_CERT_FILE", path.c_str(), /*overwrite=*/0);
  }
}

}  // namespace frazil
