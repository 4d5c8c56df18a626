#include "sql/trials.h"

#include <set>

#include "sql/checks.h"

namespace frazil::sql {
namespace {

// The object, and all that it uses.
void Gather(const Object& object, std::set<ObjectKey>& keys) {
  keys.insert(object.key());
  for (const auto& used : object.uses) Gather(*used, keys);
}

Result<ObjectFilter> ParseSubject(Parser& parser) {
  using enum ObjectKind;
  for (const ObjectKind kind : {kConnection, kDestination, kSource, kSink}) {
    if (!parser.Accept(ToUpper(ToString(kind)))) continue;
    ARROW_ASSIGN_OR_RAISE(const auto object, ParseNamed(parser, kind));
    std::set<ObjectKey> keys;
    Gather(*object, keys);
    return ObjectFilter([keys](const Object& each) { return keys.contains(each.key()); });
  }
  return parser.Unexpected();
}

}  // namespace

// It writes a file with the server's own access to storage.
Result<Statement> ParseCheck(Parser& parser) {
  ARROW_RETURN_NOT_OK(parser.RequireAdministrator("check an object"));
  ARROW_ASSIGN_OR_RAISE(const ObjectFilter is_wanted, ParseSubject(parser));
  return Statement{.execute = [is_wanted](Session& session) {
    std::vector<std::vector<std::string>> rows;
    const auto note = [&](const Object& object, const CheckResult& result) {
      rows.push_back({std::string(ToString(object.kind)), object.name, result.step,
                      std::string(ToString(result.outcome)), result.note, result.cause, result.fix,
                      result.property});
    };
    CheckObjects(session, note, is_wanted);
    return TextRows({"kind", "name", "step", "outcome", "note", "cause", "fix", "property"}, rows);
  }};
}

Result<Statement> ParseShowPolicy(Parser& parser) {
  ARROW_RETURN_NOT_OK(parser.RequireAdministrator("see an IAM policy"));
  ARROW_RETURN_NOT_OK(parser.Expect("FOR"));
  ARROW_ASSIGN_OR_RAISE(const ObjectFilter is_wanted, ParseSubject(parser));
  return Statement{.execute = [is_wanted](Session& session) -> Result<Rows> {
    ARROW_ASSIGN_OR_RAISE(const IamPolicy policy, PolicyFor(session, is_wanted));
    std::string notes = JoinWith(std::vector(std::from_range, policy.notes()), "\n");
    if (policy.empty() && notes.empty())
      notes = "it uses no Kinesis, Glue or S3, so it needs no policy";
    return TextRows({"policy", "notes"}, {{policy.empty() ? "" : policy.Json(), notes}});
  }};
}

}  // namespace frazil::sql
