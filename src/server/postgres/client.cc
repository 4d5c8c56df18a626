#include "server/postgres/client.h"

#include <algorithm>
#include <array>
#include <limits>
#include <tuple>
#include <utility>

#include <arrow/record_batch.h>

#include "base/cause.h"
#include "base/units.h"
#include "server/service.h"
#include "server/status/dialect.h"

namespace frazil::server::postgres {
namespace {

using sql::TokenKind;

constexpr size_t kMaxSettings = 100;
constexpr size_t kMaxSettingBytes = 1024;

// A client may set these, to no effect.
Properties FixedSettings() {
  return {{"server_version", PostgresVersion()}, {"server_encoding", "UTF8"},
          {"client_encoding", "UTF8"},           {"DateStyle", "ISO, MDY"},
          {"IntervalStyle", "postgres"},         {"TimeZone", "UTC"},
          {"integer_datetimes", "on"},           {"standard_conforming_strings", "on"}};
}

Properties DefaultSettings() {
  return {{"application_name", ""},
          {"search_path", "public"},
          {"server_version_num", "160000"},
          {"max_identifier_length", "255"},
          {"password_encryption", "scram-sha-256"},
          {"transaction_isolation", "read committed"},
          {"transaction_read_only", "off"}};
}

// Its words in lower case, as in "time zone" or "a.b".
std::string ParseSettingName(sql::Parser& parser) {
  if (parser.Accept("TIME ZONE")) return "timezone";
  if (parser.Accept("TRANSACTION ISOLATION LEVEL")) return "transaction_isolation";
  std::string name = ToLower(parser.Take().value);
  while (parser.Accept(".")) name += "." + ToLower(parser.Take().value);
  return name;
}

// Some of a cursor's rows.
class Fetched final : public arrow::RecordBatchReader {
 public:
  Fetched(std::shared_ptr<Portal> cursor, sql::Rows rows, int64_t count)
      : cursor_(std::move(cursor)), rows_(std::move(rows)), left_(count) {}

  std::shared_ptr<arrow::Schema> schema() const override { return rows_->schema(); }
  Status ReadNext(std::shared_ptr<arrow::RecordBatch>* batch) override {
    ARROW_ASSIGN_OR_RAISE(*batch, cursor_->Take(left_));
    if (*batch) left_ -= (*batch)->num_rows();
    return Status::OK();
  }

 private:
  const std::shared_ptr<Portal> cursor_;
  const sql::Rows rows_;
  int64_t left_;
};

}  // namespace

Client::Client(Service& service, std::string role, const Properties& startup)
    : service_(service), role_(std::move(role)), settings_(DefaultSettings()) {
  for (const char* name : {"application_name", "statement_timeout"}) {
    if (const auto value = FindProperty(startup, name)) std::ignore = Change(name, value);
  }
}

Properties Client::ReportedSettings() const {
  Properties settings = FixedSettings();
  settings["application_name"] = settings_.at("application_name");
  settings["session_authorization"] = role_;
  settings["is_superuser"] = service_.registry()->IsAdministrator(role_) ? "on" : "off";
  return settings;
}

Result<Outcome> Client::Run(const std::string& text, bool only_describes) {
  using Form = std::pair<std::string_view, Result<Outcome> (Client::*)(Parser&)>;
  static constexpr auto kForms = std::to_array<Form>({
      {"BEGIN", &Client::Begin},
      {"START", &Client::Begin},
      {"COMMIT", &Client::Commit},
      {"END", &Client::Commit},
      {"ROLLBACK", &Client::Rollback},
      {"ABORT", &Client::Rollback},
      {"SET", &Client::Set},
      {"RESET", &Client::Reset},
      {"DEALLOCATE", &Client::Deallocate},
      {"DISCARD", &Client::Discard},
      {"DECLARE", &Client::Declare},
      {"FETCH", &Client::Fetch},
      {"CLOSE", &Client::Close},
  });
  const sql::Token first = sql::FirstToken(text);
  if (first.Is("SAVEPOINT") || first.Is("RELEASE")) return Outcome{ToUpper(first.value)};
  if (first.Is("COPY")) {
    return Refuse(Cause::kUnsupported,
                  "there is no COPY. Use INSERT or a webhook, or psql --csv for rows");
  }
  const auto form =
      std::ranges::find_if(kForms, [&](const Form& each) { return first.Is(each.first); });
  if (form != kForms.end() || first.Is("SHOW")) {
    ARROW_RETURN_NOT_OK(sql::CheckStatementSizes({.text = text}));
    const sql::Objects none;
    Parser parser(std::make_shared<const sql::Script>(sql::Script{.text = text}), none);
    parser.BeginStatement();
    parser.Take();
    if (form != kForms.end()) {
      return only_describes && !first.Is("FETCH") ? Outcome() : (this->*form->second)(parser);
    }
    if (auto shown = Show(parser)) return *std::move(shown);
  }
  Result<Outcome> outcome = server::Run(service_, {role_, text, only_describes, timeout_, cancel});
  if (outcome.ok() && !only_describes && (!outcome->rows || outcome->tag == "CALL"))
    has_changed_something_ = true;
  return outcome;
}

void Client::CloseCursors() {
  std::erase_if(portals, [](const auto& entry) { return !entry.second->outlasts_transaction; });
}

// Drivers begin one by themselves, so it cannot be refused. Each statement commits by itself.
Result<Outcome> Client::Begin(Parser& /*parser*/) {
  if (!std::exchange(is_in_transaction_, true)) has_changed_something_ = false;
  return Outcome{"BEGIN"};
}

Result<Outcome> Client::Commit(Parser& /*parser*/) {
  is_in_transaction_ = false;
  CloseCursors();
  return Outcome{"COMMIT"};
}

Result<Outcome> Client::Rollback(Parser& parser) {
  Outcome outcome{"ROLLBACK"};
  if (is_in_transaction_ && has_changed_something_) {
    outcome.warnings.emplace_back("nothing is undone: each statement has committed by itself");
  }
  if (!parser.Peek().Is("TO") && !parser.Peek(1).Is("TO")) ARROW_RETURN_NOT_OK(Commit(parser));
  return outcome;
}

Status Client::Change(const std::string& name, const std::optional<std::string>& value) {
  if (name == "role" || name == "authorization") {
    return Refuse(Cause::kUnsupported, "a connection keeps its role. Log in as the other");
  }
  if (value &&
      (settings_.size() > kMaxSettings || name.size() + value->size() > kMaxSettingBytes)) {
    return Refuse(Cause::kTooLarge, "a connection has at most ", kMaxSettings, " settings, of ",
                  kMaxSettingBytes, " bytes");
  }
  if (name == "statement_timeout" && value) {
    ARROW_ASSIGN_OR_RAISE(timeout_, ParseDuration(ParseInteger(*value) ? *value + "ms" : *value));
  } else if (name == "statement_timeout") {
    timeout_.reset();
  }
  settings_.erase(name);
  if (value) settings_[name] = *value;
  settings_.merge(DefaultSettings());
  return Status::OK();
}

Result<Outcome> Client::Set(Parser& parser) {
  if (!parser.Accept("SESSION")) parser.Accept("LOCAL");
  const std::string name = ParseSettingName(parser);
  if (!parser.Accept("=")) parser.Accept("TO");
  const bool is_default = parser.Sees("DEFAULT");
  std::string value;
  while (parser.Peek().kind != TokenKind::kEnd) value += parser.Take().value;
  ARROW_RETURN_NOT_OK(Change(name, is_default ? std::nullopt : std::optional(value)));
  Outcome outcome{"SET"};
  if ((name == "search_path" && value != "public") ||
      (name == "timezone" && !EqualsIgnoringCase(value, "UTC"))) {
    if (!is_default) outcome.warnings.push_back(name + " has no effect here");
  }
  return outcome;
}

Result<Outcome> Client::Reset(Parser& parser) {
  if (!parser.Accept("ALL")) {
    ARROW_RETURN_NOT_OK(Change(ParseSettingName(parser), std::nullopt));
    return Outcome{"RESET"};
  }
  settings_ = DefaultSettings();
  timeout_.reset();
  return Outcome{"RESET"};
}

std::optional<Result<Outcome>> Client::Show(Parser& parser) const {
  const std::string name = ParseSettingName(parser);
  Properties all = ReportedSettings();
  all.insert(settings_.begin(), settings_.end());
  all["statement_timeout"] =
      Concat(timeout_.value_or(service_.options().query_timeout).count() / 1000, "ms");
  for (const auto& [key, value] : all) {
    if (!EqualsIgnoringCase(key, name) || parser.Peek().kind != TokenKind::kEnd) continue;
    return sql::TextRows({key}, {{value}}).Map([](sql::Rows rows) {
      return Outcome{"SHOW", std::move(rows)};
    });
  }
  return std::nullopt;
}

Result<Outcome> Client::Deallocate(Parser& parser) {
  parser.Accept("PREPARE");
  if (parser.Accept("ALL")) {
    prepared.clear();
    return Outcome{"DEALLOCATE ALL"};
  }
  ARROW_ASSIGN_OR_RAISE(const std::string name, parser.Identifier());
  prepared.erase(name);
  return Outcome{"DEALLOCATE"};
}

Result<Outcome> Client::Discard(Parser& parser) {
  if (!parser.Sees("ALL")) return Outcome{"DISCARD"};
  ARROW_RETURN_NOT_OK(Reset(parser));
  prepared.clear();
  portals.clear();
  return Outcome{"DISCARD ALL"};
}

Result<Outcome> Client::Declare(Parser& parser) {
  ARROW_ASSIGN_OR_RAISE(const std::string name, parser.Identifier());
  parser.Accept("NO SCROLL");
  ARROW_RETURN_NOT_OK(parser.Expect("CURSOR"));
  const auto cursor = std::make_shared<Portal>();
  cursor->outlasts_transaction = parser.Accept("WITH HOLD");
  parser.Accept("WITHOUT HOLD");
  ARROW_RETURN_NOT_OK(parser.Expect("FOR"));
  ARROW_ASSIGN_OR_RAISE(const sql::Place query, parser.Rest());
  Request request{role_, std::string(query.text()), /*only_describes=*/true, timeout_, cancel};
  ARROW_ASSIGN_OR_RAISE(const Outcome columns, server::Run(service_, request));
  if (!columns.rows) return Refuse(Cause::kSyntax, "a cursor is for a query");
  request.only_describes = false;
  ARROW_ASSIGN_OR_RAISE(cursor->outcome, server::Run(service_, request));
  ARROW_RETURN_NOT_OK(AddPortal(portals, name, cursor));
  return Outcome{"DECLARE CURSOR"};
}

Result<Outcome> Client::Fetch(Parser& parser) {
  if (!parser.Accept("FORWARD")) parser.Accept("NEXT");
  int64_t count = parser.Accept("ALL") ? std::numeric_limits<int64_t>::max() : 1;
  if (parser.Peek().kind == TokenKind::kNumber)
    count = ParseInteger(parser.Take().value).value_or(1);
  if (!parser.Accept("FROM")) parser.Accept("IN");
  ARROW_ASSIGN_OR_RAISE(const std::string name, parser.Identifier());
  if (parser.Peek().kind != TokenKind::kEnd)
    return Refuse(Cause::kUnsupported, "a cursor only goes forward");
  ARROW_ASSIGN_OR_RAISE(const auto cursor, FindPortal(portals, name));
  if (!cursor->outcome || !cursor->outcome->rows || cursor->outcome->tag == "FETCH") {
    return Refuse(Cause::kNoObject, Quoted(name), " is no cursor");
  }
  return Outcome{"FETCH", std::make_shared<Fetched>(cursor, cursor->outcome->rows, count)};
}

Result<Outcome> Client::Close(Parser& parser) {
  if (parser.Accept("ALL")) portals.clear();
  portals.erase(parser.Take().value);
  return Outcome{"CLOSE CURSOR"};
}

}  // namespace frazil::server::postgres
