#include "server/execution.h"

#include <algorithm>
#include <array>
#include <utility>

#include <arrow/record_batch.h>

#include "base/cancellation.h"
#include "base/cause.h"
#include "base/units.h"
#include "server/service.h"
#include "server/status/dialect.h"
#include "server/status/system_tables.h"
#include "sql/access/rights.h"
#include "sql/secret.h"

namespace frazil::server {
namespace {

constexpr Duration kNoLimit = std::chrono::years(100);

Duration LimitOf(const Request& request, const sql::Caller& caller, Duration own) {
  const auto plain = [](Duration time) {
    return time == Duration{} ? kNoLimit : std::min(time, kNoLimit);
  };
  const Duration wanted = plain(request.timeout.value_or(own));
  return caller.is_administrator() ? wanted : std::min(wanted, plain(own));
}

// A statement from its start to its last row. Time in which the client does not ask is not counted.
class Running final : public arrow::RecordBatchReader {
 public:
  Running(Service& service, const Request& request)
      : session(service.EnvironmentOf(request.role)),
        service_(service),
        cancel_(request.cancel),
        limit_(LimitOf(request, session.environment.caller, service.options().query_timeout)) {}

  ~Running() override {
    for (const auto& secret : session.objects.All<sql::Secret>()) {
      if (secret->is_draft()) sql::ForgetRevealed(*secret);
    }
  }

  Status Timed(const std::function<Status()>& work) {
    Clock& clock = session.environment.clock;
    const Duration start = clock.Elapsed();
    const auto watch = service_.watchdog().Watch(session, start + limit_ - used_, *cancel_);
    const CancelScope cancellable(session.is_cancelled);
    const sql::SecretScope secrets(session.environment.caller, session.objects);
    Status status = session.CheckNotCancelled();
    if (status.ok()) status = work();
    used_ += clock.Elapsed() - start;
    return status.ok() ? status : Explain(status);
  }

  std::shared_ptr<arrow::Schema> schema() const override { return rows->schema(); }
  Status ReadNext(std::shared_ptr<arrow::RecordBatch>* batch) override {
    return Timed([&] { return rows->ReadNext(batch); });
  }

  sql::Session session;
  sql::Rows rows;

 private:
  Status Explain(const Status& failure) const {
    if (session.is_cancelled && used_ >= limit_) {
      return Refuse(Cause::kCancelled, "the statement took longer than its limit of ",
                    FormatDuration(limit_), ". See statement_timeout, and --query-timeout");
    }
    if (session.is_cancelled) return session.CheckNotCancelled();
    std::string message = sql::WithoutSecrets(failure.message());
    constexpr std::string_view kFlag = "Raise --memory";
    if (const size_t at = message.find(kFlag); at != std::string::npos) {
      message.replace(at, kFlag.size(), "Raise --query-memory");
    }
    return failure.WithMessage(std::move(message));
  }

  Service& service_;
  const std::shared_ptr<const std::atomic<bool>> cancel_;
  const Duration limit_;
  Duration used_{};
};

// Of those that give rows, all but CALL and CREATE TOKEN.
bool ChangesNothing(const sql::Statement& statement) {
  return std::ranges::any_of(
      std::array{"SHOW", "DESCRIBE", "EXPLAIN", "VALIDATE", "CHECK", "PREVIEW"},
      [&](std::string_view word) { return statement.tag.starts_with(word); });
}

Status Suppose(const std::string& draft, sql::Session& session) {
  ARROW_ASSIGN_OR_RAISE(const auto statements,
                        session.Prepare({{.text = draft, .is_draft = true}}));
  sql::Objects objects = session.objects;
  for (const sql::Statement& statement : statements) {
    constexpr std::array kTags = {"CREATE SECRET", "CREATE CONNECTION", "CREATE DESTINATION",
                                  "CREATE SOURCE", "CREATE SINK"};
    if (!std::ranges::contains(kTags, statement.tag)) {
      return sql::ErrorAt(
          statement.place,
          "a draft can only create secrets, connections, destinations, sources and sinks");
    }
    if (statement.define) statement.define(objects);
  }
  ARROW_RETURN_NOT_OK(sql::CheckMayDefine(session, objects));
  return sql::Relinked(objects).Value(&session.objects);
}

Status Execute(Service& service, const Request& request, Running& running, Outcome& outcome) {
  sql::Session& session = running.session;
  const std::shared_ptr<const Definitions> definitions = service.definitions();
  if (!definitions->registry.roles.contains(request.role)) {
    return Refuse(Cause::kLogin, "the role ", request.role, " has been dropped");
  }
  const std::string text = InDuckTerms(request.text, request.role);
  session.objects = definitions->objects;
  session.came_with_token = request.came_with_token;
  if (!request.draft.empty()) ARROW_RETURN_NOT_OK(Suppose(request.draft, session));
  session.system_tables = SystemTablesFor(service, session, text);
  ARROW_ASSIGN_OR_RAISE(const auto statements, session.Prepare({{.text = text}}));
  if (statements.size() != 1) return Refuse(Cause::kSyntax, "expected exactly one statement");
  const sql::Statement& statement = statements.front();
  outcome.tag = statement.tag;
  if (!request.draft.empty() && !ChangesNothing(statement)) {
    return Error(ErrorKind::kUsage, "a draft goes only with CHECK, PREVIEW, SHOW and their like");
  }
  if (!request.only_describes)
    return service.Execute(session, statement, text).Value(&running.rows);
  if (statement.describe) return statement.describe(session).Value(&running.rows);
  return ChangesNothing(statement) ? session.Execute(statement).Value(&running.rows) : Status::OK();
}

}  // namespace

Result<Outcome> Run(Service& service, const Request& request) {
  const auto running = std::make_shared<Running>(service, request);
  Outcome outcome;
  ARROW_RETURN_NOT_OK(running->Timed([&] { return Execute(service, request, *running, outcome); }));
  if (running->rows) outcome.rows = running;
  outcome.changed_rows = running->session.changed_rows;
  outcome.warnings = running->session.warnings;
  return outcome;
}

}  // namespace frazil::server
