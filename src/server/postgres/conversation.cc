#include "server/postgres/conversation.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "base/cause.h"
#include "server/postgres/types.h"
#include "server/postgres/values.h"
#include "server/sql_state.h"
#include "server/statement_text.h"

namespace frazil::server::postgres {
namespace {

constexpr int64_t kAllRows = std::numeric_limits<int64_t>::max();
constexpr size_t kMaxPrepared = 1000;
constexpr size_t kMaxPreparedBytes = 4 * kMaxRequestBytes;
constexpr size_t kMaxNameBytes = 255;

template <typename Integer>
std::vector<Integer> TakeList(Reader& reader) {
  std::vector<Integer> list(reader.Take<uint16_t>());
  for (Integer& item : list) item = reader.Take<Integer>();
  return list;
}

// These two give rows, and only running them shows which.
bool ChangesAndGivesRows(const std::string& text) {
  const sql::Token first = sql::FirstToken(text);
  return first.Is("CALL") ||
         (first.Is("CREATE") && sql::FirstToken(text.substr(first.end)).Is("TOKEN"));
}

bool MayGiveRows(const std::string& text) {
  const sql::Token first = sql::FirstToken(text);
  const auto is_first = [&](std::string_view word) { return first.Is(word); };
  if (std::ranges::any_of(std::array{"INSERT", "UPDATE", "DELETE", "MERGE", "DECLARE"}, is_first))
    return false;
  return TakesExpressions(text) ||
         std::ranges::any_of(
             std::array{"SHOW", "DESC", "DESCRIBE", "VALIDATE", "CHECK", "PREVIEW", "FETCH"},
             is_first);
}

class Conversation {
 public:
  Conversation(Channel& channel, Client& client) : channel_(channel), client_(client) {}

  Status Run() {
    ARROW_RETURN_NOT_OK(Ready());
    while (true) {
      ARROW_ASSIGN_OR_RAISE(const Message message, channel_.Await(kMaxRequestBytes));
      if (message.type == 'X') return Status::OK();
      // After a failure, the rest of a batch is dropped.
      if (is_skipping_ && message.type != 'S') continue;
      Reader reader(message.body);
      const Status status = Handle(message.type, reader);
      if (CauseOf(status) == Cause::kProtocol) return status;
      if (!status.ok()) channel_.SendError("ERROR", SqlStateOf(status), status.message());
      is_skipping_ = !status.ok() && message.type != 'Q';
      if (message.type == 'Q' || message.type == 'S') {
        ARROW_RETURN_NOT_OK(Ready());
      } else if (message.type == 'H' || !status.ok() || channel_.is_full()) {
        ARROW_RETURN_NOT_OK(channel_.Flush());
      }
    }
  }

 private:
  Status Handle(char type, Reader& reader) {
    // A cancellation that came while nothing ran is for nothing.
    if (std::exchange(is_idle_, false)) *client_.cancel = false;
    switch (type) {
      case 'Q':
        return Query(reader);
      case 'P':
        return Parse(reader);
      case 'B':
        return Bind(reader);
      case 'D':
        return Describe(reader);
      case 'E':
        return Execute(reader);
      case 'C':
        return Close(reader);
      case 'S':
      case 'H':
        return reader.Finish();
      default:
        return Refuse(Cause::kProtocol, "there is no message of type ", static_cast<int>(type),
                      " here");
    }
  }

  Status Ready() {
    is_idle_ = true;
    if (!client_.is_in_transaction()) client_.CloseCursors();
    channel_.Send('Z', client_.is_in_transaction() ? "T" : "I");
    return channel_.Flush();
  }

  Status Start(Portal& portal) {
    if (portal.outcome) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(portal.outcome, client_.Run(portal.text));
    for (const std::string& warning : portal.outcome->warnings) channel_.SendWarning(warning);
    return Status::OK();
  }

  Status Query(Reader& reader) {
    const std::vector<std::string> statements = SplitStatements(reader.Text());
    ARROW_RETURN_NOT_OK(reader.Finish());
    if (statements.empty()) channel_.Send('I');
    for (const std::string& text : statements) {
      Portal portal{.text = text};
      ARROW_RETURN_NOT_OK(Start(portal));
      if (portal.outcome->rows) portal.SendColumns(channel_);
      ARROW_RETURN_NOT_OK(portal.SendRows(channel_, kAllRows));
      if (channel_.is_full()) ARROW_RETURN_NOT_OK(channel_.Flush());
    }
    return Status::OK();
  }

  Status CheckRoomFor(const std::string& name) const {
    if (name.empty()) return Status::OK();
    if (client_.prepared.contains(name)) {
      return Refuse(Cause::kExists, "the prepared statement ", Quoted(name), " exists already");
    }
    size_t bytes = 0;
    for (const auto& [other, prepared] : client_.prepared) bytes += prepared->text.size();
    if (client_.prepared.size() < kMaxPrepared && bytes < kMaxPreparedBytes &&
        name.size() <= kMaxNameBytes) {
      return Status::OK();
    }
    return Refuse(Cause::kTooLarge, "a connection has at most ", kMaxPrepared,
                  " prepared statements, of ", kMaxPreparedBytes >> 20, " MiB in all. Close some");
  }

  Status Parse(Reader& reader) {
    const std::string name = reader.Text();
    const std::vector<std::string> statements = SplitStatements(reader.Text());
    const auto prepared = std::make_shared<Prepared>();
    prepared->parameter_types = TakeList<int32_t>(reader);
    ARROW_RETURN_NOT_OK(reader.Finish() & CheckRoomFor(name));
    if (statements.size() > 1)
      return Refuse(Cause::kSyntax, "a prepared statement is only one statement");
    if (!statements.empty()) prepared->text = statements.front();
    const size_t count = std::min(CountParameters(prepared->text), kMaxParameters);
    prepared->parameter_types.resize(std::max(prepared->parameter_types.size(), count),
                                     kUnspecified);
    client_.prepared[name] = prepared;
    channel_.Send('1');
    return Status::OK();
  }

  Result<std::shared_ptr<Prepared>> FindPrepared(const std::string& name) const {
    if (const auto found = client_.prepared.find(name); found != client_.prepared.end())
      return found->second;
    return Refuse(Cause::kNoObject, "there is no prepared statement ", Quoted(name));
  }

  Status Bind(Reader& reader) {
    const std::string name = reader.Text();
    const std::string statement = reader.Text();
    const Portal given{.formats = TakeList<int16_t>(reader)};
    std::vector<std::optional<std::string_view>> values(reader.Take<uint16_t>());
    for (auto& value : values) value = reader.Value();
    const auto portal = std::make_shared<Portal>(Portal{.formats = TakeList<int16_t>(reader)});
    ARROW_RETURN_NOT_OK(reader.Finish());
    ARROW_ASSIGN_OR_RAISE(portal->prepared, FindPrepared(statement));
    const std::vector<int32_t>& types = portal->prepared->parameter_types;
    if (values.size() != types.size()) {
      return Refuse(Cause::kSyntax, "the statement takes ", types.size(), " values, and got ",
                    values.size());
    }
    std::vector<Parameter> parameters;
    for (size_t i = 0; i < values.size(); ++i) {
      ARROW_ASSIGN_OR_RAISE(
          parameters.emplace_back(),
          WithContext(ReadParameter(types[i], given.IsBinary(i), values[i]), "$", i + 1));
    }
    ARROW_ASSIGN_OR_RAISE(portal->text, WithParameters(portal->prepared->text, parameters));
    ARROW_RETURN_NOT_OK(AddPortal(client_.portals, name, portal));
    channel_.Send('2');
    return Status::OK();
  }

  // With stand-ins for its values. Empty text goes with most places, and null with the rest.
  Result<Outcome> ColumnsOf(const Prepared& prepared) {
    if (!MayGiveRows(prepared.text)) return Outcome();
    Result<Outcome> outcome;
    for (const std::optional<std::string>& text : {std::optional<std::string>(""), {"0"}, {}}) {
      std::vector<Parameter> parameters;
      for (const int32_t type : prepared.parameter_types) {
        ARROW_ASSIGN_OR_RAISE(Parameter parameter, ReadParameter(type, false, std::nullopt));
        if (parameter.type.empty()) parameter.text = text;
        parameters.push_back(std::move(parameter));
      }
      ARROW_ASSIGN_OR_RAISE(const std::string whole, WithParameters(prepared.text, parameters));
      outcome = client_.Run(whole, /*only_describes=*/true);
      if (outcome.ok() || parameters.empty()) break;
    }
    return outcome;
  }

  Status DescribeStatement(Prepared& prepared) {
    if (ChangesAndGivesRows(prepared.text)) {
      return Refuse(Cause::kUnsupported,
                    "the columns of this statement show only when it runs. Send it ",
                    "without preparing it, and give each parameter a type");
    }
    Portal columns;
    ARROW_ASSIGN_OR_RAISE(columns.outcome, ColumnsOf(prepared));
    prepared.column_types = OidsOf(columns.outcome->rows);
    std::string& out = channel_.Begin('t');
    AppendInteger(static_cast<uint16_t>(prepared.parameter_types.size()), out);
    for (const int32_t type : prepared.parameter_types)
      AppendInteger<int32_t>(type == kUnspecified ? kText : type, out);
    channel_.End();
    columns.SendColumns(channel_);
    return Status::OK();
  }

  Status Describe(Reader& reader) {
    const char kind = reader.Take<char>();
    const std::string name = reader.Text();
    ARROW_RETURN_NOT_OK(reader.Finish());
    if (kind == 'S') {
      ARROW_ASSIGN_OR_RAISE(const auto prepared, FindPrepared(name));
      return DescribeStatement(*prepared);
    }
    ARROW_ASSIGN_OR_RAISE(const auto portal, FindPortal(client_.portals, name));
    // Whoever asks this is about to run it, and a query is not worth planning twice.
    if (MayGiveRows(portal->text) || ChangesAndGivesRows(portal->text))
      ARROW_RETURN_NOT_OK(Start(*portal));
    if (portal->prepared)
      portal->prepared->column_types = OidsOf(portal->outcome.value_or(Outcome()).rows);
    portal->SendColumns(channel_);
    return Status::OK();
  }

  // Unless it has asked again, the client reads the rows by the columns that it was once told.
  static Status CheckColumns(const Portal& portal) {
    if (!portal.prepared || !portal.prepared->column_types) return Status::OK();
    const std::vector<int32_t>& told = *portal.prepared->column_types;
    const std::vector<int32_t> types = OidsOf(portal.outcome.value().rows);
    bool agree = told.size() == types.size();
    for (size_t i = 0; agree && i < types.size(); ++i)
      agree = told[i] == types[i] || !portal.IsBinary(i);
    return agree ? Status::OK()
                 : Refuse(Cause::kUnsupported, "cached plan must not change result type");
  }

  Status Execute(Reader& reader) {
    const std::string name = reader.Text();
    const auto max_rows = reader.Take<int32_t>();
    ARROW_RETURN_NOT_OK(reader.Finish());
    ARROW_ASSIGN_OR_RAISE(const auto portal, FindPortal(client_.portals, name));
    if (portal->text.empty() && !portal->outcome) {
      channel_.Send('I');
      return Status::OK();
    }
    ARROW_RETURN_NOT_OK(Start(*portal));
    ARROW_RETURN_NOT_OK(CheckColumns(*portal));
    return portal->SendRows(channel_, max_rows > 0 ? max_rows : kAllRows);
  }

  Status Close(Reader& reader) {
    const char kind = reader.Take<char>();
    const std::string name = reader.Text();
    ARROW_RETURN_NOT_OK(reader.Finish());
    kind == 'S' ? client_.prepared.erase(name) : client_.portals.erase(name);
    channel_.Send('3');
    return Status::OK();
  }

  Channel& channel_;
  Client& client_;
  bool is_skipping_ = false;
  bool is_idle_ = true;
};

}  // namespace

Status Converse(Channel& channel, Client& client) { return Conversation(channel, client).Run(); }

}  // namespace frazil::server::postgres
