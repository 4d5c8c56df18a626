// The certificate authorities that this system trusts. The paths that are built into libcurl and
// OpenSSL are those of the machine that built them.
#pragma once

#include <string>

namespace frazil {

// The path of their file. Empty if there is none.
std::string SystemAuthorities();

// For libraries that take OpenSSL's default. Call it before any thread starts.
void MakeOpenSslUseSystemAuthorities();

}  // namespace frazil
