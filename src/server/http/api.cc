// The JSON API: statements, status, and tokens for a password.
#include <algorithm>
#include <utility>

#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <arrow/util/key_value_metadata.h>

#include "base/cause.h"
#include "base/json.h"
#include "base/json_members.h"
#include "base/units.h"
#include "base/version.h"
#include "server/authentication.h"
#include "server/execution.h"
#include "server/http/routes.h"
#include "server/parameters.h"
#include "server/postgres/types.h"
#include "server/service.h"
#include "server/statement_text.h"
#include "server/status/grid.h"
#include "sql/cells.h"
#include "sql/trials.h"
#include "storage/wire.h"

namespace frazil::server::http {
namespace {

using Json = nlohmann::json;

constexpr int64_t kDefaultMaxRows = 10'000;
constexpr size_t kMaxReplyBytes = size_t{64} << 20;
constexpr size_t kMaxFormBytes = 10'000;

Parameter ParameterOf(const Json& value) {
  if (value.is_null()) return {};
  if (value.is_string()) return {value.get<std::string>()};
  if (!value.is_array()) {
    return {DumpJson(value), value.is_boolean()          ? "BOOLEAN"
                             : value.is_number_integer() ? "BIGINT"
                             : value.is_number()         ? "DOUBLE"
                                                         : ""};
  }
  Parameter list{.elements = std::vector<Parameter>()};
  for (const Json& element : value) list.elements->push_back(ParameterOf(element));
  return list;
}

// Says whether it has left some out.
Result<bool> AppendRows(arrow::RecordBatchReader& rows, int64_t max_rows, std::string& out) {
  for (int64_t count = 0;;) {
    ARROW_ASSIGN_OR_RAISE(const auto batch, rows.Next());
    if (!batch) return false;
    for (int64_t row = 0; row < batch->num_rows(); ++row) {
      if (count == max_rows || out.size() > kMaxReplyBytes) return true;
      out += count++ == 0 ? "[" : ",[";
      for (const auto& column : batch->columns()) {
        if (!out.ends_with('[')) out += ',';
        sql::AppendJson(sql::CellOf(*column, row), out);
      }
      out += ']';
    }
  }
}

Status AppendResult(const Outcome& outcome, int64_t max_rows, std::string& out) {
  Json result{{"tag", outcome.tag}, {"warnings", outcome.warnings}};
  if (outcome.changed_rows) result["changed_rows"] = *outcome.changed_rows;
  if (outcome.rows) {
    const std::shared_ptr<arrow::Schema> schema = outcome.rows->schema();
    result["columns"] = Json::array();
    for (const auto& field : schema->fields()) {
      result["columns"].push_back(
          {{"name", field->name()}, {"type", postgres::TypeOf(*field->type()).name}});
      const auto& notes = field->metadata();
      if (!notes || !notes->Contains(sql::kIcebergTypeKey)) continue;
      result["columns"].back()[sql::kIcebergTypeKey] = notes->Get(sql::kIcebergTypeKey).ValueOr("");
    }
  }
  out += DumpJson(result);
  if (!outcome.rows) return Status::OK();
  out.pop_back();
  ARROW_ASSIGN_OR_RAISE(const bool is_cut,
                        AppendRows(*outcome.rows, max_rows, out += ",\"rows\":["));
  out += Concat("],\"truncated\":", is_cut ? "true" : "false", "}");
  return Status::OK();
}

// The requests that are under way, by their roles and the ids that their senders gave them.
class Cancels {
 public:
  std::shared_ptr<std::atomic<bool>> Of(const std::string& role, const std::string& id) {
    const std::scoped_lock lock(mutex_);
    std::erase_if(flags_, [](const auto& entry) { return entry.second.expired(); });
    auto flag = id.empty() ? nullptr : flags_[{role, id}].lock();
    if (!flag) flags_[{role, id}] = flag = std::make_shared<std::atomic<bool>>();
    return flag;
  }

 private:
  std::mutex mutex_;
  std::map<std::pair<std::string, std::string>, std::weak_ptr<std::atomic<bool>>> flags_;
};

Result<Reply> Cancel(const std::shared_ptr<Cancels>& cancels, Call& call) {
  *cancels->Of(call.caller->role(), call.names["id"]) = true;
  return Reply{.status = 204};
}

Result<Reply> RunStatements(Service& service, const std::shared_ptr<Cancels>& cancels, Call& call) {
  ARROW_ASSIGN_OR_RAISE(const Json body, call.JsonBody());
  const Json& values = MemberOf(body, "parameters");
  const Json& max_rows = MemberOf(body, "max_rows");
  if (!MemberOf(body, "query").is_string() || !(values.is_null() || values.is_array()) ||
      !(max_rows.is_null() || max_rows.is_number_unsigned())) {
    return Error(
        ErrorKind::kUsage,
        R"(send {"query": "TEXT"}, and if need be a list of "parameters" and a number "max_rows")");
  }
  // Or statements that were meant as a trial would be saved.
  if (const Json& draft = MemberOf(body, "draft"); !draft.is_null() && !draft.is_string()) {
    return Error(ErrorKind::kUsage,
                 R"("draft" has to be text: the statements that the query supposes)");
  }
  std::vector<Parameter> parameters;
  for (const Json& value : values) parameters.push_back(ParameterOf(value));
  server::Request request{.role = call.caller->role(),
                          .cancel = cancels->Of(call.caller->role(), TextOf(body, "id")),
                          .draft = TextOf(body, "draft"),
                          .came_with_token = IsApiToken(call.request.Header("Authorization"))};
  std::string out = "{\"results\":[";
  const std::vector<std::string> statements = SplitStatements(TextOf(body, "query"));
  for (size_t i = 0; i < statements.size(); ++i) {
    const Status status = [&]() -> Status {
      ARROW_ASSIGN_OR_RAISE(request.text, WithParameters(statements[i], parameters));
      ARROW_ASSIGN_OR_RAISE(const Outcome outcome, Run(service, request));
      return AppendResult(outcome, max_rows.is_null() ? kDefaultMaxRows : max_rows.get<int64_t>(),
                          out += i > 0 ? "," : "");
    }();
    ARROW_RETURN_NOT_OK(statements.size() == 1
                            ? status
                            : WithContext(status, "statement ", i + 1, " of ", statements.size()));
  }
  return Reply{.body = out + "]}"};
}

// The rows of these status tables, side by side, as one object for each name.
Result<Json> ObjectsIn(Service& service, const Call& call,
                       std::initializer_list<std::string_view> tables) {
  sql::Session session(service.EnvironmentOf(call.caller->role()));
  session.objects = service.definitions()->objects;
  Json by_name = Json::object();
  for (const std::string_view name : tables) {
    ARROW_ASSIGN_OR_RAISE(
        const auto batch,
        std::ranges::find(StatusTables(), name, &SystemTable::name)->Read({service, session}));
    for (int64_t row = 0; row < batch->num_rows(); ++row) {
      std::string text = "{";
      for (int i = 0; i < batch->num_columns(); ++i) {
        sql::AppendMember(batch->column_name(i), sql::CellOf(*batch->column(i), row), text);
      }
      ARROW_ASSIGN_OR_RAISE(const Json object, ParseJson(text + "}"));
      by_name[TextOf(object, "name")].update(object);
    }
  }
  Json list = Json::array();
  for (Json& object : by_name) list.push_back(std::move(object));
  return list;
}

Result<Reply> ShowStatus(Service& service, Call& call) {
  Json status{{"version", Version()},
              {"time", FormatTime(SystemClock().Now())},
              {"needs_login", !service.registry()->is_open()},
              {"role", call.caller->role()},
              {"administrator", call.caller->is_administrator()}};
  ARROW_ASSIGN_OR_RAISE(status["sinks"], ObjectsIn(service, call, {"sinks", "sink_statistics"}));
  ARROW_ASSIGN_OR_RAISE(status["webhooks"], ObjectsIn(service, call, {"webhooks"}));
  return JsonReply(status);
}

Result<Reply> ShowSink(Service& service, Call& call) {
  ARROW_ASSIGN_OR_RAISE(const Json sinks, ObjectsIn(service, call, {"sinks", "sink_statistics"}));
  for (const Json& sink : sinks) {
    if (TextOf(sink, "name") == call.names["name"]) return JsonReply(sink);
  }
  return Refuse(Cause::kNoObject, "there is no sink ", Quoted(call.names["name"]),
                " that this role may see");
}

// OAuth2's client credentials, with a role as the client. Its errors have a form of their own.
Result<Reply> GiveToken(Service& service, Call& call) {
  ARROW_ASSIGN_OR_RAISE(std::string body, call.Body(kMaxFormBytes));
  std::ranges::replace(body, '+', ' ');
  auto form = wire::ParseQuery(body) | std::ranges::to<std::map<std::string, std::string>>();
  // Java's client renews by an exchange, and sends its credentials when the old token alone fails.
  if (form["grant_type"] != "client_credentials" &&
      form["grant_type"] != "urn:ietf:params:oauth:grant-type:token-exchange") {
    return JsonReply({{"error", "unsupported_grant_type"},
                      {"error_description", "send grant_type=client_credentials"}},
                     400);
  }
  auto [role, password] = BasicOf(call.request.Header("Authorization"));
  if (form.contains("client_secret"))
    std::tie(role, password) = std::pair(form["client_id"], form["client_secret"]);
  const Result<std::string> token =
      StartSession(*service.registry(), role, password, SystemClock().Now());
  if (!token.ok()) {
    return JsonReply(
        {{"error", "invalid_client"}, {"error_description", "the role or its password is wrong"}},
        401);
  }
  return JsonReply({{"access_token", *token},
                    {"token_type", "bearer"},
                    {"expires_in", kSessionLifetime.count()}});
}

}  // namespace

std::vector<Route> ApiRoutes(Service& service) {
  const auto with = [&](auto answer) { return std::bind_front(answer, std::ref(service)); };
  const auto cancels = std::make_shared<Cancels>();
  return {
      {.method = "DELETE",
       .path = "/v1/sql/{id}",
       .summary = "Cancels the role's request with that id, if it is under way.",
       .answer = std::bind_front(Cancel, cancels)},
      {.method = "POST",
       .path = "/v1/sql",
       .summary = "Runs statements in order, until one fails. Each commits by itself.",
       .answer = std::bind_front(RunStatements, std::ref(service), cancels),
       .request_schema = "Statements",
       .reply_schema = "Results"},
      {.method = "GET",
       .path = "/v1/status",
       .summary = "The sinks and webhooks that the role may see.",
       .answer = with(ShowStatus),
       .reply_schema = "Status"},
      {.method = "GET",
       .path = "/v1/sinks/{name}",
       .summary = "One sink's status and statistics.",
       .answer = with(ShowSink),
       .reply_schema = "Sink"},
      {.method = "POST",
       .path = "/v1/oauth/tokens",
       .summary = "Gives a bearer token for a role and its password.",
       .answer = with(GiveToken),
       .is_for_anyone = true,
       .request_schema = "Credentials",
       .reply_schema = "Token"},
  };
}

}  // namespace frazil::server::http
