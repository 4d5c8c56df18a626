// An object never changes. So ALTER edits its CREATE statement, and defines it anew from that.
#include "sql/alter_object.h"

#include <algorithm>
#include <functional>
#include <span>
#include <utility>

#include "base/units.h"
#include "sql/access/statements.h"
#include "sql/inputs.h"
#include "sql/jobs.h"
#include "sql/secret.h"
#include "sql/session.h"
#include "sql/views.h"

namespace frazil::sql {
namespace {

using ObjectPtr = std::shared_ptr<const Object>;
using Specs = std::span<const OptionSpec>;

struct Item {
  std::string_view name;
  std::string text;
};

// Reads "(option [value], …)". Options::Parse() is what checks the values.
Result<std::vector<Item>> ParseItems(Parser& parser, Specs specs) {
  std::vector<Item> items;
  ARROW_RETURN_NOT_OK(parser.Expect("("));
  while (!parser.Accept(")")) {
    const Place start = parser.Here();
    const OptionSpec* const spec = parser.AcceptOneOf(specs);
    if (spec == nullptr) return parser.Unexpected();
    for (int depth = 0; depth > 0 || !(parser.Peek().Is(",") || parser.Peek().Is(")"));) {
      const Token& token = parser.Take();
      if (token.kind == TokenKind::kEnd) return parser.Unexpected("\")\"");
      depth += (token.Is("(") || token.Is("[") ? 1 : 0) - (token.Is(")") || token.Is("]") ? 1 : 0);
    }
    items.push_back({spec->name, std::string(parser.Since(start).text())});
    parser.Accept(",");
  }
  return items;
}

// Moves on to the object's list of options, and says whether it has one.
Result<bool> SkipToOptions(Parser& parser, const Object& object) {
  while (parser.Peek().kind != TokenKind::kEnd) {
    if (object.kind == ObjectKind::kConnection ? parser.Sees("(") : parser.Accept("WITH"))
      return true;
    if (parser.Sees("(")) {
      ARROW_RETURN_NOT_OK(parser.Bracketed());
    } else {
      parser.Take();
    }
  }
  return false;
}

Result<std::string> WithOptions(const Object& object, Specs specs, const std::vector<Item>& changes,
                                bool resets) {
  const Objects none;
  Parser parser(std::make_shared<const Script>(Script{.text = object.text}), none);
  ARROW_ASSIGN_OR_RAISE(const bool has_list, SkipToOptions(parser, object));
  std::vector<Item> items;
  const Place start = parser.Here();
  if (has_list) ARROW_RETURN_NOT_OK(ParseItems(parser, specs).Value(&items));
  for (const Item& change : changes) {
    const auto old = std::ranges::find(items, change.name, &Item::name);
    (old == items.end() ? items.emplace_back() : *old) = change;
    if (resets) std::erase_if(items, [&](const Item& item) { return item.name == change.name; });
  }
  std::string list;
  for (const Item& item : items) list += (list.empty() ? "" : ", ") + item.text;
  return Concat(object.text.substr(0, start.begin), has_list ? "(" : " WITH (", list, ")",
                object.text.substr(parser.Since(start).end));
}

Result<Statement> Redefinition(const Parser& parser, const ObjectKey& key, std::string text) {
  Objects others = parser.objects();
  if (const ObjectPtr old = others.Find(key.kind, key.name)) others.Drop(*old);
  ARROW_ASSIGN_OR_RAISE(const ObjectPtr made,
                        DefineLike(parser.statement(), std::move(text), others));
  Objects next = parser.objects();
  next.Replace(made);
  ARROW_ASSIGN_OR_RAISE(next, Relinked(next));
  return Statement{.define = [next](Objects& objects) { objects = next; }};
}

Result<Statement> ParseSetOptions(Parser& parser, const Object& object) {
  const bool resets = parser.Accept("RESET");
  if (!resets) ARROW_RETURN_NOT_OK(parser.Expect("SET"));
  const auto* const connection = dynamic_cast<const Connection*>(&object);
  const Specs specs = connection == nullptr ? SinkOptionSpecs() : connection->to->options;
  ARROW_ASSIGN_OR_RAISE(const std::vector<Item> changes, ParseItems(parser, specs));
  if (!FirstToken(object.text).Is("CREATE")) {
    return ErrorAt(parser.statement(), "this sink is an INSERT, and takes its options from its ",
                   "table's declaration. Drop it, and write a CREATE SINK of the same name");
  }
  ARROW_ASSIGN_OR_RAISE(std::string text, WithOptions(object, specs, changes, resets));
  return Redefinition(parser, object.key(), std::move(text));
}

Result<Statement> ParseNewSecret(Parser& parser, const Object& secret) {
  if (!parser.Sees("AS") && !parser.Sees("FROM")) return parser.Unexpected();
  ARROW_ASSIGN_OR_RAISE(const Place rest, parser.Rest());
  ARROW_ASSIGN_OR_RAISE(Statement statement,
                        Redefinition(parser, secret.key(),
                                     Concat("CREATE SECRET ", NameInSql(SplitAtDots(secret.name)),
                                            " ", rest.text())));
  // Or its success would tell that the secret has this very text.
  statement.execute = [key = secret.key()](Session& session) -> Result<Rows> {
    ARROW_RETURN_NOT_OK(session.environment.caller.Require(Privilege::kOwnership, key));
    return Rows();
  };
  return statement;
}

Statement Pausing(ObjectKey key, bool pauses) {
  return {.amend = [key = std::move(key), pauses](Registry& registry,
                                                  Session& session) -> Result<Rows> {
    ARROW_RETURN_NOT_OK(session.environment.caller.Require(Privilege::kAlter, key));
    registry.standings[key].is_paused = pauses;
    return Rows();
  }};
}

Result<Rows> RunNow(const ObjectKey& key, Session& session) {
  ARROW_RETURN_NOT_OK(RegistryOf(session).status() &
                      session.environment.caller.Require(Privilege::kAlter, key));
  // A file runs at each start, before there is any sink.
  if (!session.is_pipeline) ARROW_RETURN_NOT_OK(session.environment.host->RunNow(key));
  return Rows();
}

Status ReplayAs(Environment& environment, const std::shared_ptr<const SinkDefinition>& sink,
                Session& session) {
  ARROW_ASSIGN_OR_RAISE(const SinkJob job,
                        ReplayJobOf(sink, environment, session.objects, environment.memory_bytes));
  ARROW_ASSIGN_OR_RAISE(const auto catalog, job.open_catalog());
  ARROW_ASSIGN_OR_RAISE(const auto source, job.open_source(/*to_end=*/true));
  const auto running = std::make_shared<Sink>(*catalog, environment.clock, *source, job.options);
  session.interrupt = std::make_shared<std::function<void()>>([weak = std::weak_ptr(running)] {
    if (const auto stopped = weak.lock()) stopped->RequestStop();
  });
  ARROW_RETURN_NOT_OK(running->Run());
  ARROW_RETURN_NOT_OK(DropReplayedLetters(*catalog, environment.clock, job.options));
  ARROW_RETURN_NOT_OK(session.CheckNotCancelled());
  const SinkCounts counts = running->report().committed;
  session.changed_rows = counts.rows;
  if (counts.dead_letters > 0) {
    session.warnings.push_back(FormatCount(counts.dead_letters, "record") + " failed again");
  }
  return Status::OK();
}

// With the rights of the sink's owner, as the sink has them.
Result<Rows> Replay(const std::shared_ptr<const SinkDefinition>& sink, Session& session) {
  Environment& own = session.environment;
  ARROW_RETURN_NOT_OK(own.caller.Require(Privilege::kAlter, sink->key()));
  const auto registry = own.caller.registry();
  Environment& owner =
      registry ? own.host->EnvironmentOf(registry->StandingOf(sink->key()).owner) : own;
  ARROW_RETURN_NOT_OK(
      WithoutSecretsOf(owner.caller, session.objects, ReplayAs(owner, sink, session)));
  return Rows();
}

Result<Statement> ParseOwner(Parser& parser, ObjectKey key) {
  ARROW_RETURN_NOT_OK(parser.RequireAdministrator("change an owner"));
  ARROW_ASSIGN_OR_RAISE(const std::string role, parser.Identifier());
  return Statement{
      .amend = [key = std::move(key), role](Registry& registry, Session&) -> Result<Rows> {
        ARROW_RETURN_NOT_OK(CheckRoleExists(registry, role));
        registry.standings[key].owner = role;
        return Rows();
      }};
}

}  // namespace

Result<Statement> ParseReplaceSink(Parser& parser) {
  const Place start = parser.Here();
  ARROW_ASSIGN_OR_RAISE(const std::string name, parser.Name());
  ARROW_RETURN_NOT_OK(parser.Rest());
  return Redefinition(parser, {ObjectKind::kSink, name},
                      Concat("CREATE SINK ", parser.Since(start).text()));
}

Result<Statement> ParseAlterObject(Parser& parser, ObjectKind kind) {
  ARROW_ASSIGN_OR_RAISE(const ObjectPtr found, ParseNamed(parser, kind));
  const Object& object = *found;
  if (parser.Accept("OWNER TO")) return ParseOwner(parser, object.key());
  if (SinkOf(object) != nullptr) {
    if (parser.Accept("PAUSE")) return Pausing(object.key(), true);
    if (parser.Accept("RESUME")) return Pausing(object.key(), false);
    if (parser.Accept("RUN NOW"))
      return Statement{.execute = std::bind_front(RunNow, object.key())};
  }
  if (kind == ObjectKind::kSink && parser.Accept("REPLAY DEAD LETTERS")) {
    return Statement{
        .execute = std::bind_front(Replay, std::static_pointer_cast<const SinkDefinition>(found))};
  }
  if (kind == ObjectKind::kSecret) return ParseNewSecret(parser, object);
  if (kind == ObjectKind::kConnection) {
    ARROW_RETURN_NOT_OK(parser.RequireAdministrator("change a connection"));
  } else if (kind != ObjectKind::kSink) {
    return parser.Unexpected();
  }
  return ParseSetOptions(parser, object);
}

}  // namespace frazil::sql
