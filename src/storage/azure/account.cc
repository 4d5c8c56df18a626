#include "storage/azure/account.h"

#include <utility>

#include "base/split.h"
#include "storage/settings.h"

namespace frazil {
namespace {

using Login = AzureAccount::Login;

// "AccountName=a;AccountKey=k", with the names in lower case. Iceberg's Java library takes an
// endpoint for one.
Properties ParseConnectionString(std::string_view text) {
  if (text.starts_with("http")) return {{"blobendpoint", std::string(text)}};
  Properties parts;
  for (const std::string_view part : Split(text, ';')) {
    if (const size_t equals = part.find('='); equals != part.npos) {
      parts[ToLower(Trim(part.substr(0, equals)))] = Trim(part.substr(equals + 1));
    }
  }
  return parts;
}

Result<std::string> EndpointOf(const std::string& account, std::string host,
                               const Properties& settings, const Properties& connection) {
  const auto checked = [](std::string_view name, std::string url) {
    return EndpointSetting({{std::string(name), std::move(url)}}, {name});
  };
  if (std::string url = FirstSetting(settings, {"adls.endpoint"}); !url.empty()) {
    return checked("adls.endpoint", std::move(url));
  }
  if (std::string url = FirstSetting(connection, {"blobendpoint"}); !url.empty()) {
    return checked("the connection string's BlobEndpoint", std::move(url));
  }
  constexpr std::string_view kAuthority = "adls.blob-storage-authority";
  if (const std::string authority = FirstSetting(settings, {kAuthority}); !authority.empty()) {
    const std::string scheme = FirstSetting(settings, {"adls.blob-storage-scheme"});
    return checked(kAuthority, Concat(scheme.empty() ? "https" : scheme, "://",
                                      authority.starts_with('.') ? account + authority
                                                                 : authority + "/" + account));
  }
  if (!host.contains('.')) {
    const std::string suffix = FirstSetting(connection, {"endpointsuffix"});
    host = Concat(account, ".blob.", suffix.empty() ? "core.windows.net" : suffix);
  }
  // The Blob API serves every account, and Data Lake's only those with a hierarchical namespace.
  if (const size_t at = host.find(".dfs."); at != host.npos) host.replace(at, 5, ".blob.");
  return checked("the account's host", "https://" + host);
}

// What catalogs vend comes first, then the other properties, then the environment.
Status FindLogin(const std::string& host, const Properties& settings, const Properties& connection,
                 AzureAccount& account) {
  const auto take = [&](Login login, const Properties& from, std::string_view name) {
    const std::string secret(Trim(FirstSetting(from, {name})));
    if (secret.empty() || account.login != Login::kEntra) return;
    account.login = login;
    account.secret = secret.substr(secret.starts_with('?') ? 1 : 0);
    account.origin = &from == &connection ? "the connection string" : SettingName(name);
  };
  // A key or a signature is for one account. An input may be in another.
  const auto is_for_it = [&](std::initializer_list<std::string_view> names) {
    const std::string name = FirstSetting(settings, names);
    return name.empty() || name == account.name;
  };
  for (const std::string& name : {host, account.name, account.name + ".dfs.core.windows.net",
                                  account.name + ".blob.core.windows.net"}) {
    take(Login::kSignature, settings, "adls.sas-token." + name);
  }
  take(Login::kToken, settings, "adls.token");
  if (is_for_it({"adls.account-name", "adls.auth.shared-key.account.name"})) {
    take(Login::kSignature, settings, "adls.sas-token");
    take(Login::kKey, settings, "adls.account-key");
    take(Login::kKey, settings, "adls.auth.shared-key.account.key");
  }
  ARROW_ASSIGN_OR_RAISE(const bool is_anonymous, BooleanProperty(settings, "adls.anon", false));
  if (is_anonymous && account.login == Login::kEntra) {
    account.login = Login::kAnonymous;
    account.origin = "adls.anon";
  }
  if (settings.contains("adls.client-id")) return Status::OK();
  take(Login::kSignature, connection, "sharedaccesssignature");
  take(Login::kKey, connection, "accountkey");
  if (is_for_it({"$AZURE_STORAGE_ACCOUNT_NAME", "$AZURE_STORAGE_ACCOUNT"})) {
    take(Login::kSignature, settings, "$AZURE_STORAGE_SAS_TOKEN");
    take(Login::kKey, settings, "$AZURE_STORAGE_ACCOUNT_KEY");
    take(Login::kKey, settings, "$AZURE_STORAGE_KEY");
  }
  return Status::OK();
}

}  // namespace

Result<AzureAccount> FindAzureAccount(std::string_view host, const Properties& settings) {
  AzureAccount account{.name = std::string(host.substr(0, host.find('.')))};
  if (account.name.empty()) {
    account.name =
        FirstSetting(settings, {"adls.account-name", "adls.auth.shared-key.account.name",
                                "$AZURE_STORAGE_ACCOUNT_NAME", "$AZURE_STORAGE_ACCOUNT"});
  }
  Properties connection = ParseConnectionString(FirstSetting(
      settings, {Concat("adls.connection-string.", host), "adls.connection-string." + account.name,
                 "adls.connection-string", "$AZURE_STORAGE_CONNECTION_STRING"}));
  if (const std::string name = FirstSetting(connection, {"accountname"}); !name.empty()) {
    if (account.name.empty()) account.name = name;
    if (account.name != name) connection.clear();
  }
  if (!IsPlainName(account.name)) {
    return Error(ErrorKind::kUsage,
                 "no storage account is named. Write abfss://CONTAINER@ACCOUNT.dfs.core.windows.net"
                 "/path, or set adls.account-name");
  }
  ARROW_ASSIGN_OR_RAISE(account.endpoint,
                        EndpointOf(account.name, std::string(host), settings, connection));
  ARROW_RETURN_NOT_OK(FindLogin(std::string(host), settings, connection, account));
  return account;
}

}  // namespace frazil
