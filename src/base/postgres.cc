#include "base/postgres.h"

#include <algorithm>
#include <array>
#include <utility>

#include <libpq-fe.h>

#include "base/split.h"
#include "base/units.h"

namespace frazil {
namespace {

constexpr Oid kTextType = 25;

std::string TextOr(const char* text) { return text == nullptr ? "" : text; }

// libpq writes a line for each address that it has tried, with hints indented below.
std::string LastComplaint(std::string_view message) {
  std::string_view last;
  for (const std::string_view line : Split(message, '\n')) {
    if (!line.empty() && line[0] != '\t' && line[0] != ' ' && !line.starts_with("DETAIL:") &&
        !line.starts_with("HINT:")) {
      last = line;
    }
  }
  for (const std::string_view lead : {" failed: ", "FATAL:  "}) {
    if (const size_t at = last.find(lead); at != last.npos) last.remove_prefix(at + lead.size());
  }
  return std::string(last);
}

struct Refusal {
  std::string_view words;  // In libpq's message: a failure to connect has no code.
  ConnectStep step;
  std::string_view fix;  // Empty if waiting may help.
};

constexpr std::string_view kCheckLogin =
    "Check the user and the password. The password can also come from PGPASSWORD or ~/.pgpass";
constexpr std::string_view kCheckSettings = "Check the settings in the URL";

// The first that matches counts, and the last matches all.
constexpr auto kRefusals = std::to_array<Refusal>({
    {"the database system is", ConnectStep::kConnection, ""},
    {"too many ", ConnectStep::kConnection, ""},
    {"connection slots", ConnectStep::kConnection, ""},
    {"could not translate host name", ConnectStep::kName,
     "Check the host's spelling, and this machine's DNS"},
    {"pg_hba.conf", ConnectStep::kLogin,
     "Let this user in from this machine in the server's pg_hba.conf"},
    {"password", ConnectStep::kLogin, kCheckLogin},
    {"authentication", ConnectStep::kLogin, kCheckLogin},
    {"role \"", ConnectStep::kLogin, "Check the user's name, and that the role has LOGIN"},
    {"permission denied for database", ConnectStep::kLogin,
     "Grant this user CONNECT on the database"},
    {"database \"", ConnectStep::kPath, "Check the database's name, or create it"},
    {"does not support SSL", ConnectStep::kTls,
     "Turn on TLS in the server, or leave sslmode out of the URL"},
    {"certificate", ConnectStep::kTls,
     "Check the host's name; for a private authority, add sslrootcert=FILE to the URL"},
    {"received invalid response", ConnectStep::kConnection,
     "Check the port: this server is not PostgreSQL"},
    {"invalid ", ConnectStep::kSettings, kCheckSettings},
    {"timeout expired", ConnectStep::kConnection,
     "Check the address and the port, and any firewall on the way"},
    {"", ConnectStep::kConnection, "Check the port, and that the server is running"},
});

// By the classes of SQLSTATE: a lost race, a lack of resources, a lock, a cancelled statement.
ErrorKind KindOfState(std::string_view state) {
  // A pooler that has lost its server, or a cluster that has lost a node, cannot tell the outcome.
  if (state.starts_with("08") || state == "40003") return ErrorKind::kCommitUnknown;
  if (state.starts_with("40") || state.starts_with("53") || state == "55P03" || state == "57014") {
    return ErrorKind::kRetryable;
  }
  const bool is_of_setup = state.starts_with("42") || state.starts_with("3F") || state == "25006";
  return is_of_setup ? ErrorKind::kUsage : ErrorKind::kFatal;
}

std::vector<PostgresConnection::Row> RowsOf(const PGresult* result) {
  std::vector<PostgresConnection::Row> rows(PQntuples(result));
  for (int row = 0; row < PQntuples(result); ++row) {
    for (int column = 0; column < PQnfields(result); ++column) {
      std::optional<std::string>& cell = rows[row].emplace_back();
      if (PQgetisnull(result, row, column) == 0) cell = PQgetvalue(result, row, column);
    }
  }
  return rows;
}

}  // namespace

bool IsPostgresUrl(std::string_view text) {
  if (text.starts_with("jdbc:")) text.remove_prefix(5);
  const std::string scheme = ToLower(text.substr(0, text.find_first_of("+:")));
  return text.contains("://") && (scheme == "postgresql" || scheme == "postgres");
}

Result<Properties> ParsePostgresUrl(std::string_view url) {
  // libpq's own words would quote the URL, password and all.
  const Status invalid =
      Error(ErrorKind::kUsage, "the Postgres URL is not valid. Write it as ",
            "postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with only libpq's settings after a ",
            "\"?\". In a password, write @ as %40, / as %2F and % as %25");
  if (!IsPostgresUrl(url)) return invalid;
  const std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)> options(
      PQconninfoParse(Concat("postgresql", url.substr(url.find("://"))).c_str(), nullptr),
      PQconninfoFree);
  if (!options) return invalid;
  Properties keywords;
  for (const PQconninfoOption* option = options.get(); option->keyword != nullptr; ++option) {
    if (option->val != nullptr) keywords[option->keyword] = option->val;
  }
  // A password with a bare "@" or "/" spills into these, and messages show them.
  for (const char* keyword : {"host", "dbname"}) {
    if (FindProperty(keywords, keyword).value_or("").contains('@')) return invalid;
  }
  const std::string port = FindProperty(keywords, "port").value_or("");
  if (port.find_first_not_of("0123456789,") != port.npos) return invalid;
  return keywords;
}

void PostgresConnection::Closer::operator()(pg_conn* connection) const { PQfinish(connection); }
void PostgresConnection::Closer::operator()(pg_result* result) const { PQclear(result); }

PostgresConnection::PostgresConnection(pg_conn* connection)
    : connection_(connection),
      name_(Concat("postgresql://", TextOr(PQhost(connection)), ":", TextOr(PQport(connection)),
                   "/", TextOr(PQdb(connection)))),
      user_(TextOr(PQuser(connection))) {}

Result<PostgresConnection> PostgresConnection::Open(const Properties& keywords, bool has_answered,
                                                    ConnectStep* failed_step) {
  Properties all = keywords;
  all["client_encoding"] = "UTF8";
  all.insert({{"connect_timeout", "10"},
              {"fallback_application_name", "frazil"},
              {"keepalives_idle", "60"}});
  std::vector<const char*> names;
  std::vector<const char*> values;
  for (const auto& [name, value] : all) {
    names.push_back(name.c_str());
    values.push_back(value.c_str());
  }
  names.push_back(nullptr);
  values.push_back(nullptr);

  PostgresConnection connection(PQconnectdbParams(names.data(), values.data(), 0));
  if (PQstatus(connection.get()) == CONNECTION_OK) {
    // libpq would print notices to standard error.
    PQsetNoticeProcessor(connection.get(), [](void*, const char*) {}, nullptr);
    return connection;
  }
  const std::string complaint = LastComplaint(PQerrorMessage(connection.get()));
  const Refusal& refusal = *std::ranges::find_if(
      kRefusals, [&](const Refusal& known) { return complaint.contains(known.words); });
  if (failed_step != nullptr) *failed_step = refusal.step;
  const bool is_unreachable =
      refusal.step == ConnectStep::kName || refusal.step == ConnectStep::kConnection;
  const bool may_pass = refusal.fix.empty() || (has_answered && is_unreachable);
  return Error(may_pass ? ErrorKind::kRetryable : ErrorKind::kUsage, "cannot connect to ",
               connection.name(), " (", complaint, ")", refusal.fix.empty() ? "" : ". ",
               refusal.fix);
}

Result<std::vector<PostgresConnection::Row>> PostgresConnection::Run(
    std::string_view sql, std::span<const std::string_view> parameters, Duration timeout) {
  sql_state_.clear();
  if (!is_open()) return Error(ErrorKind::kRetryable, "the connection to ", name_, " is closed");
  const std::vector<std::string> texts(parameters.begin(), parameters.end());
  std::vector<const char*> values;
  for (const std::string& text : texts) {
    if (text.contains('\0')) {
      return Error(ErrorKind::kUsage, "Postgres cannot store ", Quoted(text), ": it holds a NUL");
    }
    values.push_back(text.c_str());
  }
  const std::vector<Oid> types(values.size(), kTextType);
  if (PQsendQueryParams(get(), std::string(sql).c_str(), static_cast<int>(values.size()),
                        types.data(), values.data(), nullptr, nullptr, 0) == 0) {
    return Lose(LastComplaint(PQerrorMessage(get())));
  }
  ARROW_ASSIGN_OR_RAISE(const OwnedResult result, Await(timeout));
  const ExecStatusType status = PQresultStatus(result.get());
  if (status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK) return RowsOf(result.get());
  sql_state_ = TextOr(PQresultErrorField(result.get(), PG_DIAG_SQLSTATE));
  return Error(KindOfState(sql_state_), name_, " refuses a statement (",
               TextOr(PQresultErrorField(result.get(), PG_DIAG_MESSAGE_PRIMARY)), ")");
}

// The last result counts: the commit that ends a lone statement can fail after its rows have come.
Result<PostgresConnection::OwnedResult> PostgresConnection::Await(Duration timeout) {
  const pg_usec_time_t deadline =
      PQgetCurrentTimeUSec() + std::chrono::floor<std::chrono::microseconds>(timeout).count();
  for (OwnedResult last;;) {
    while (PQisBusy(get()) != 0) {
      if (PQsocketPoll(PQsocket(get()), 1, 0, deadline) == 0) {
        return Lose("it was silent for " + FormatDuration(timeout));
      }
      if (PQconsumeInput(get()) == 0) break;
    }
    if (PQstatus(get()) != CONNECTION_OK) return Lose(LastComplaint(PQerrorMessage(get())));
    OwnedResult next(PQgetResult(get()));
    if (!next) return last;
    last = std::move(next);
  }
}

bool PostgresConnection::uses_tls() const { return PQsslInUse(get()) != 0; }

Status PostgresConnection::Lose(std::string_view cause) {
  connection_.reset();
  return Error(ErrorKind::kCommitUnknown, "lost the connection to ", name_, " (", cause, ")");
}

}  // namespace frazil
