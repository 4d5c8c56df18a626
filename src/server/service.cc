#include "server/service.h"

#include <utility>

#include "base/cause.h"
#include "sql/access/passwords.h"
#include "sql/access/rights.h"
#include "sql/sink.h"

namespace frazil::server {
namespace {

// For a sink to commit and stop. In an outage it may need minutes, and then goes on by itself.
constexpr Duration kPatience = std::chrono::seconds(10);

// Those whose sinks must not write while the statement runs.
std::vector<sql::ObjectKey> Displaced(const Definitions& before, const sql::Objects& after) {
  std::vector<sql::ObjectKey> keys;
  for (const auto& sink : before.sinks) {
    const sql::ObjectKey key = sink->principal();
    const auto successor = after.Find(key.kind, key.name);
    if (!successor || (key.kind == sql::ObjectKind::kView && successor->text != sink->text)) {
      keys.push_back(key);
    }
  }
  return keys;
}

}  // namespace

Status PasswordIsNeeded() {
  return Error(ErrorKind::kUsage, "other machines can reach this address, so the server needs a ",
               "password. Set FRAZIL_PASSWORD, or give --password-file");
}

Service::Service(ServiceOptions options, Clock& clock)
    : options_(std::move(options)),
      process_(options_.catalog, options_.query_memory_bytes, clock),
      spools_(std::filesystem::absolute(options_.state) / "spools"),
      watchdog_(clock),
      supervisor_(*this, clock, options_.memory_bytes) {}

Result<std::unique_ptr<Service>> Service::Open(ServiceOptions options, Clock& clock) {
  auto service = std::make_unique<Service>(std::move(options), clock);
  const ServiceOptions& own = service->options_;
  ARROW_ASSIGN_OR_RAISE(service->catalog_, service->process_.OpenCatalog(own.catalog));
  ARROW_ASSIGN_OR_RAISE(service->store_, StateStore::Open(own.state, own.key_file));
  ARROW_RETURN_NOT_OK(service->Restore());
  return service;
}

void Service::StartSinks() {
  supervisor_.Follow(definitions_);
  supervisor_.Settle(kPatience);
}

Status Service::Restore() {
  ARROW_ASSIGN_OR_RAISE(SavedState saved, store_->Load());
  const std::string administrator(sql::kAdministrator);
  std::string& verifier = saved.registry.roles[administrator].verifier;
  if (options_.password) verifier = sql::VerifierFor(*options_.password, verifier);
  definitions_ = std::make_shared<Definitions>(Definitions{.registry = saved.registry});

  sql::Session session(EnvironmentOf(administrator));
  session.is_pipeline = true;
  std::vector<sql::Statement> statements;
  if (options_.file) ARROW_RETURN_NOT_OK(session.Prepare({*options_.file}).Value(&statements));
  ARROW_ASSIGN_OR_RAISE(Definitions next,
                        Merge(sql::DefinedBy(statements), options_.file.has_value(),
                              std::move(saved), process_.clock.Now()));
  for (const sql::Statement& statement : statements) {
    ARROW_RETURN_NOT_OK(session.Execute(statement));
    if (!statement.amend) continue;
    ARROW_RETURN_NOT_OK(Locate(statement.place, statement.amend(next.registry, session).status()));
    definitions_ = std::make_shared<Definitions>(Definitions{.registry = next.registry});
  }
  if (options_.needs_password && next.registry.is_open()) return PasswordIsNeeded();
  return Publish(std::move(next));
}

sql::Environment& Service::EnvironmentOf(const std::string& role) {
  const std::scoped_lock lock(environments_mutex_);
  const sql::Caller caller(role, [this] { return registry(); });
  return environments_.try_emplace(role, process_, caller, *this).first->second;
}

std::shared_ptr<const sql::Registry> Service::registry() const {
  const std::shared_ptr<const Definitions> newest = definitions_;
  return {newest, &newest->registry};
}

std::vector<SinkFacts> Service::SinksFor(const sql::Caller& caller) const {
  std::vector<SinkFacts> all = supervisor_.Facts();
  std::erase_if(all, [&](const SinkFacts& facts) { return !caller.Sees(facts.sink->principal()); });
  return all;
}

std::map<std::string, webhook::SpoolStatus> Service::SpoolsFor(const sql::Caller& caller) {
  auto all = spools_.Statuses();
  std::erase_if(all, [&](const auto& each) {
    return !caller.Sees(sql::ObjectKey{sql::ObjectKind::kSource, each.first});
  });
  return all;
}

Result<Definitions> Service::Plan(const sql::Session& session,
                                  const sql::Statement& statement) const {
  sql::Objects objects = session.objects;
  if (statement.define) statement.define(objects);
  ARROW_RETURN_NOT_OK(sql::CheckMayDefine(session, objects));
  return DefinitionsOf(objects);
}

// What a statement does to tables may take long, so it holds no lock meanwhile. If another has
// changed the objects by then, only its definition is made again.
Result<sql::Rows> Service::Execute(sql::Session& session, const sql::Statement& statement,
                                   const std::string& text) {
  if (!statement.define && !statement.amend) return session.Execute(statement);
  ARROW_ASSIGN_OR_RAISE(Definitions next, Plan(session, statement));
  const std::set<std::string> excused = supervisor_.Stopping();
  std::shared_ptr<void> hold;
  if (statement.execute) {
    hold = supervisor_.Hold(Displaced(*definitions(), next.objects));
    if (const auto slow = hold ? supervisor_.Settle(kPatience, excused) : std::nullopt) {
      return Refuse(
          Cause::kBusy, "the sink ", *slow,
          " has yet to commit and stop. Pause it, and try again once frazil.sinks says paused");
    }
    const sql::Objects before = session.objects;
    ARROW_RETURN_NOT_OK(session.Execute(statement));
    session.objects = before;
  }
  while (true) {
    ARROW_ASSIGN_OR_RAISE(const std::optional<sql::Rows> rows,
                          Commit(session, statement, std::move(next)));
    if (rows) {
      hold.reset();
      if (const auto slow = supervisor_.Settle(kPatience, excused)) {
        session.warnings.push_back(Concat("the sink ", *slow, " has yet to commit and stop"));
      }
      return *rows;
    }
    session.objects = definitions()->objects;
    ARROW_ASSIGN_OR_RAISE(const auto again, session.Prepare({{.text = text}}));
    ARROW_ASSIGN_OR_RAISE(next, Plan(session, again.front()));
  }
}

Result<std::optional<sql::Rows>> Service::Commit(sql::Session& session,
                                                 const sql::Statement& statement,
                                                 Definitions next) {
  const std::scoped_lock lock(change_mutex_);
  const std::shared_ptr<const Definitions> current = definitions_;
  if (current->objects.all() != session.objects.all()) return std::nullopt;
  next.registry = current->registry;
  Enrol(next, {.owner = session.environment.caller.role(), .created = process_.clock.Now()});
  sql::Rows rows;
  if (statement.amend) ARROW_RETURN_NOT_OK(statement.amend(next.registry, session).Value(&rows));
  ARROW_RETURN_NOT_OK(Publish(std::move(next)));
  supervisor_.Follow(definitions_);
  return rows;
}

Status Service::Publish(Definitions definitions) {
  ARROW_RETURN_NOT_OK(store_->Save(definitions.objects, definitions.registry));
  const auto published = std::make_shared<const Definitions>(std::move(definitions));
  spools_.Follow(*published);
  definitions_ = published;
  return Status::OK();
}

void Service::Stop() {
  is_stopping_ = true;
  watchdog_.CancelAll();
  supervisor_.Stop();
}

}  // namespace frazil::server
