#include "server/state/key.h"

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <memory>
#include <system_error>

#include <openssl/evp.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hex.h"
#include "base/log.h"
#include "base/random.h"
#include "base/small_file.h"
#include "sql/access/passwords.h"
#include "storage/local.h"
#include "storage/wire.h"

namespace frazil::server {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMinKeyCharacters = 32;
constexpr size_t kMaxKeyFileBytes = 4096;
constexpr size_t kNonceBytes = 12;
constexpr size_t kTagBytes = 16;

const unsigned char* Bytes(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

// In place. `tag` is written when it seals, and checked when not.
bool Cipher(bool seals, std::string_view key, std::string_view nonce, std::string& text,
            std::string& tag) {
  const std::unique_ptr<EVP_CIPHER_CTX, decltype(&EVP_CIPHER_CTX_free)> owned(EVP_CIPHER_CTX_new(),
                                                                              EVP_CIPHER_CTX_free);
  EVP_CIPHER_CTX* const context = owned.get();
  auto* const out = reinterpret_cast<unsigned char*>(text.data());
  const auto pass_tag = [&](int way) {
    return EVP_CIPHER_CTX_ctrl(context, way, kTagBytes, tag.data()) == 1;
  };
  int size = 0;
  return EVP_CipherInit_ex(context, EVP_aes_256_gcm(), nullptr, Bytes(key), Bytes(nonce), seals) ==
             1 &&
         EVP_CipherUpdate(context, out, &size, out, static_cast<int>(text.size())) == 1 &&
         (seals || pass_tag(EVP_CTRL_GCM_SET_TAG)) &&
         EVP_CipherFinal_ex(context, out + size, &size) == 1 &&
         (!seals || pass_tag(EVP_CTRL_GCM_GET_TAG));
}

Result<fs::path> DefaultFile() {
  if (const char* const folder = std::getenv("XDG_CONFIG_HOME");
      folder != nullptr && *folder != 0) {
    return fs::path(folder) / "frazil/state.key";
  }
  if (const char* const home = std::getenv("HOME"))
    return fs::path(home) / ".config/frazil/state.key";
  return Error(ErrorKind::kUsage, "there is no home to keep the state's key in. Give --key-file, ",
               "or set FRAZIL_STATE_KEY");
}

bool IsInside(const fs::path& file, const fs::path& folder) {
  std::error_code ignored;
  const auto full = [&](const fs::path& path) {
    return fs::weakly_canonical(fs::absolute(path, ignored), ignored);
  };
  return full(file).native().starts_with((full(folder) / "").native());
}

// Nobody else can read it at any moment. Of two servers that start at once, the first wins.
Status CreateKeyFile(const fs::path& file) {
  std::error_code ignored;
  const fs::path folder = fs::absolute(file, ignored).parent_path();
  const fs::path room = folder / ("." + RandomUuid());
  const fs::path draft = room / "key";
  ARROW_RETURN_NOT_OK(CreateFolders(folder));
  ::mkdir(room.c_str(), S_IRWXU);
  Status status = MakeLocalStorage()->Write(draft.native(), Hex(sql::SecureRandomBytes(32)) + "\n");
  if (status.ok() && (::chmod(draft.c_str(), S_IRUSR | S_IWUSR) != 0 ||
                      (::link(draft.c_str(), file.c_str()) != 0 && errno != EEXIST))) {
    status = Error(ErrorKind::kFatal, "cannot create ", file.native(), ": ",
                   std::system_category().message(errno));
  }
  fs::remove_all(room, ignored);
  return status.ok() ? SyncFolder(folder) : status;
}

}  // namespace

Result<StateKey> StateKey::From(std::string_view text, std::string origin) {
  if (Trim(text).size() < kMinKeyCharacters) {
    return Error(ErrorKind::kUsage, "the key in ", origin, " has fewer than ", kMinKeyCharacters,
                 " characters. Make one with: openssl rand -hex 32");
  }
  return StateKey(wire::Sha256(Trim(text)), std::move(origin));
}

Result<StateKey> StateKey::Find(fs::path file, const fs::path& state, bool may_create) {
  if (const char* const text = std::getenv("FRAZIL_STATE_KEY"); text != nullptr && file.empty()) {
    return From(text, "FRAZIL_STATE_KEY");
  }
  if (file.empty()) ARROW_RETURN_NOT_OK(DefaultFile().Value(&file));
  if (IsInside(file, state)) {
    return Error(ErrorKind::kUsage, "the key ", file.native(), " would lie with the state that it ",
                 "protects. Give --key-file a place outside ", state.native());
  }
  if (std::error_code ignored; !fs::exists(file, ignored)) {
    if (!may_create) {
      return Error(ErrorKind::kFatal, "the state in ", state.native(), " needs its key, and there ",
                   "is no ", file.native(), ". Give --key-file, or set FRAZIL_STATE_KEY");
    }
    ARROW_RETURN_NOT_OK(CreateKeyFile(file));
    Log(LogLevel::kInfo,
        Concat("The key for saved secrets is now in ", file.native(), ". Back it up."));
  }
  ARROW_ASSIGN_OR_RAISE(const std::string text, ReadSmallFile(file, kMaxKeyFileBytes));
  return From(text, file);
}

std::string StateKey::Seal(std::string_view plain) const {
  const std::string nonce = sql::SecureRandomBytes(kNonceBytes);
  std::string text(plain);
  std::string tag(kTagBytes, '\0');
  FRAZIL_CHECK(Cipher(/*seals=*/true, key_, nonce, text, tag));
  return nonce + text + tag;
}

Result<std::string> StateKey::Unseal(std::string_view sealed) const {
  if (sealed.size() > kNonceBytes + kTagBytes) {
    std::string text(sealed.substr(kNonceBytes, sealed.size() - kNonceBytes - kTagBytes));
    std::string tag(sealed.substr(sealed.size() - kTagBytes));
    if (Cipher(/*seals=*/false, key_, sealed, text, tag)) return text;
  }
  return Error(ErrorKind::kFatal, "the key in ", origin_,
               " does not open it, so it was sealed with ",
               "another, or is damaged. Give that key with --key-file or FRAZIL_STATE_KEY");
}

}  // namespace frazil::server
