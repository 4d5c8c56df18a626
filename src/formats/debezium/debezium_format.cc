#include "formats/debezium/debezium_format.h"

#include <algorithm>
#include <array>
#include <utility>

#include "formats/changes.h"
#include "formats/debezium/connect_writer.h"
#include "formats/debezium/event.h"
#include "formats/debezium/extended_json.h"
#include "formats/details.h"
#include "formats/json/record_parser.h"
#include "formats/messages/plain_formats.h"

namespace frazil {
namespace debezium {
namespace {

using Fault = std::optional<std::string>;
using Messages = std::span<const Message>;

// What stands for a value that has not changed: as the UUID that is named by the text, as that
// text, as base64, and as the numbers of its bytes.
constexpr std::array<std::string_view, 4> kPlaceholders = {
    R"("b68a35a7-17ad-35b3-af2a-ae46edb4545a")", R"("__debezium_unavailable_value")",
    R"("X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==")",
    "95,95,100,101,98,101,122,105,117,109,95,117,110,97,118,97,105,108,97,98,108,101,95,118,97,108,"
    "117,101"};

// In blocks of a fixed size, which compilers turn into vector code. It reads into the padding.
bool HasPairOfPlaceholder(std::string_view json) {
  constexpr size_t kBlockBytes = 32;
  uint8_t found = 0;
  for (const char* block = json.data(); block < json.end(); block += kBlockBytes) {
    for (size_t i = 0; i < kBlockBytes; ++i) {
      const auto is = [&](char first, char second) -> uint8_t {
        return static_cast<uint8_t>(block[i] == first) &
               static_cast<uint8_t>(block[i + 1] == second);
      };
      found |= is('_', '_') | is('X', '1') | is('[', '9') | is('b', '6');
    }
  }
  return found != 0;
}

bool MayHavePlaceholder(std::string_view json) {
  if (!HasPairOfPlaceholder(json)) return false;
  return json.contains("__debezium_") || json.contains("X19kZWJleml1bV") || json.contains("[95,") ||
         json.contains("b68a35a7-");
}

bool IsPlaceholder(std::string_view json) {
  if (!MayHavePlaceholder(json) || json.size() > 200) return false;
  std::string bare(json);
  std::erase_if(bare,
                [](char c) { return c == ' ' || c == '[' || c == ']' || c == '{' || c == '}'; });
  return std::ranges::any_of(kPlaceholders, [&](std::string_view text) {
    return bare == text || bare == Concat(text, ":", text);
  });
}

// `before`, `after` or a key.
struct Row {
  std::string_view json = "null";
  const ConnectType* type = nullptr;

  bool is_null() const { return json == "null"; }
};

class DebeziumReader final : public MessageFormat::Reader {
 public:
  DebeziumReader(RowBuilder& rows, std::unique_ptr<JsonView::Reader> values,
                 std::unique_ptr<JsonView::Reader> keys, bool has_key_records)
      : rows_(rows),
        layout_(rows.layout()),
        values_(std::move(values)),
        keys_(std::move(keys)),
        has_key_records_(has_key_records) {
    for (const Column& column : layout_.root.children) {
      if (column.is_key) key_columns_.push_back(column.name);
    }
  }

  Fault Read(const Message& message) override {
    message_ = &message;
    key_record_ = std::exchange(next_key_record_, {});
    if (!message.value) return ReadTombstone();
    const Result<JsonView::Document> value = values_->Read(message);
    if (!value.ok()) return value.status().message();
    if (Fault fault = event_.Read(*value)) return fault;
    if (event_.is_null()) return ReadTombstone();
    const std::string_view code = event_["op"];
    if (code.size() == 3 && std::string_view("rcudt").contains(code[1])) return ReadChange(code[1]);
    if (!event_.is_notice()) {
      if (!has_key_records_ || code != "null" || !key_record_.empty())
        return R"(it is not one of Debezium's changes, whose "op" is r, c, u, d or t)";
      next_key_record_ = value->json;
    }
    rows_.Skip();
    return std::nullopt;
  }

 private:
  // It follows a delete, but compaction may have removed that.
  Fault ReadTombstone() {
    const bool can_apply = layout_.takes_changes || (layout_.is_probe && !RoutesBySource());
    const Row key =
        can_apply ? ReadKey(/*is_mongo=*/key_columns_ == std::vector<std::string>{"_id"}) : Row{};
    if (HasKey(key)) return WriteKey(key, operation::kDelete);
    rows_.Skip();
    return std::nullopt;
  }

  Fault ReadChange(char code) {
    if (layout_.is_probe && RoutesBySource(/*only=*/true)) return WriteSource();
    const Row before = RowOf("before", before_json_);
    const Row after = RowOf("after", after_json_);
    Fault fault;
    if (code == operation::kTruncate) {
      fault = changes_.Write(code, Position());
    } else if (code == operation::kDelete) {
      fault = WriteDelete(before);
    } else if (after.is_null()) {
      return R"(the change has no "after". With MongoDB, set the connector's capture.mode to change_streams_update_full)";
    } else {
      fault = WritePut(code, before, after);
    }
    return fault || !layout_.is_probe ? fault : WriteSource();
  }

  Fault WriteDelete(const Row& before) {
    const bool needs_key = before.is_null() || (layout_.takes_changes && !HasKey(before));
    const Row row = needs_key ? ReadKey(IsMongo()) : before;
    if (row.is_null())
      return R"(the delete has no "before" with its key, and the record has no key either)";
    if (layout_.takes_changes) return WriteKey(row, operation::kDelete);
    if (Fault fault = Write(row)) return fault;
    return changes_.Write(operation::kDelete, Position());
  }

  Fault WritePut(char code, const Row& before, Row after) {
    const std::vector<std::string> unchanged = TakeOutPlaceholders(before, after);
    if (layout_.takes_changes) {
      const bool has_new_key = code == operation::kUpdate && HasOtherKey(before, after);
      const Row old_key = has_new_key ? before : unchanged.empty() ? Row{} : OldKeyInHeader();
      Fault fault = has_new_key ? AddExtraRow(old_key, operation::kDelete) : std::nullopt;
      if (!fault && !unchanged.empty() && HasKey(old_key))
        fault = AddExtraRow(old_key, operation::kMovedFrom);
      if (fault) return fault;
    }
    if (Fault fault = Write(after)) return fault;
    return changes_.Write(code, Position(), unchanged);
  }

  Fault AddExtraRow(const Row& key, char code) {
    Fault fault = WriteKey(key, code);
    return fault ? fault : rows_.EndExtraRow();
  }

  // With a full replica identity, `before` has the values.
  std::vector<std::string> TakeOutPlaceholders(const Row& before, Row& after) {
    std::vector<std::string> unchanged;
    if (!MayHavePlaceholder(after.json) || !opener_.Open(after.json, members_)) return unchanged;
    opener_.Open(before.json, other_members_);
    std::erase_if(members_, [&](const JsonMember& member) {
      const std::string_view old = JsonOf(other_members_, member.name);
      if (!IsPlaceholder(member.json) || (old != "null" && !IsPlaceholder(old))) return false;
      unchanged.push_back(member.name);
      return true;
    });
    for (JsonMember& member : members_) {
      if (IsPlaceholder(member.json)) member.json = JsonOf(other_members_, member.name);
    }
    after.json = whole_json_.Hold(members_);
    return unchanged;
  }

  bool HasKey(const Row& row) {
    const bool is_object = row.json.starts_with('{') && opener_.Open(row.json, members_);
    return is_object && std::ranges::all_of(key_columns_, [&](const std::string& name) {
             return KeyPart(members_, name) != "null";
           });
  }

  // The usual update, whose rows need not be taken apart.
  bool StartWithSameKey(std::string_view before, std::string_view after) const {
    if (key_columns_.size() != 1 || !before.starts_with("{\"")) return false;
    const std::string& name = key_columns_[0];
    const std::string_view rest = before.substr(2);
    if (!rest.starts_with(name) || !rest.substr(name.size()).starts_with("\":")) return false;
    const auto ends_value = [](char c) { return c == ',' || c == '}'; };
    const std::string_view value = rest.substr(name.size() + 2);
    const std::string_view key(value.begin(), std::ranges::find_if(value, ends_value));
    const bool is_whole =
        key.starts_with('"')
            ? key.size() > 1 && key.ends_with('"') && !key.contains('\\')
            : !key.empty() && IsDigit(key.back()) && key[0] != '{' && key[0] != '[';
    const std::string_view start(before.begin(), key.end());
    return is_whole && after.size() > start.size() && after.starts_with(start) &&
           ends_value(after[start.size()]);
  }

  bool HasOtherKey(const Row& before, const Row& after) {
    if (StartWithSameKey(before.json, after.json)) return false;
    return HasKey(before) && opener_.Open(after.json, other_members_) &&
           std::ranges::any_of(key_columns_, [&](const std::string& name) {
             return KeyPart(members_, name) != KeyPart(other_members_, name);
           });
  }

  static std::string_view KeyPart(const JsonMembers& members, const std::string& name) {
    const auto found = std::ranges::find_if(
        members, [&](const JsonMember& member) { return EqualsIgnoringCase(member.name, name); });
    return found == members.end() ? "null" : found->json;
  }

  // The other fields of a deleted row may be filler.
  Fault WriteKey(const Row& row, char code) {
    if (!opener_.Open(row.json, members_)) return "not valid JSON";
    std::erase_if(members_, [&](const JsonMember& member) {
      return !layout_.is_probe && std::ranges::none_of(key_columns_, [&](const std::string& name) {
        return EqualsIgnoringCase(member.name, name);
      });
    });
    if (Fault fault = Write({key_json_.Hold(members_), row.type})) return fault;
    return changes_.Write(code);
  }

  Fault Write(const Row& row) {
    if (row.type == nullptr) return parser_.Parse(row.json);
    if (!row.json.starts_with('{') || !opener_.Open(row.json, members_))
      return "its row is not a valid JSON object";
    // A declaration counts only with a row, and this record may yet be rejected.
    rows_.root().Declare(row.type->type);
    writer_.WriteFields(rows_.root(), *row.type, members_);
    return std::nullopt;
  }

  // MongoDB's documents come inside strings.
  Row RowOf(std::string_view side, PaddedJson& holder) {
    const std::string_view json = event_[side];
    const std::optional<std::string> document = opener_.TextOf(json);
    if (!document) return {json, event_.type() != nullptr ? event_.type()->Find(side) : nullptr};
    return {holder.Hold(ToPlainJson(holder.Hold(*document), opener_).value_or(*document))};
  }

  Row ReadKey(bool is_mongo) {
    if (key_record_.empty() && !message_->key) return {};
    const Result<JsonView::Document> document =
        key_record_.empty() ? keys_->Read(*message_) : JsonView::Document{key_record_};
    return document.ok() ? KeyIn(*document, is_mongo) : Row{};
  }

  Row OldKeyInHeader() {
    const auto header =
        std::ranges::find(message_->headers, "__debezium.oldkey", &MessageHeader::name);
    if (header == message_->headers.end() || !header->value) return {};
    return KeyIn({header_json_.Hold(std::string(*header->value))}, /*is_mongo=*/false);
  }

  Row KeyIn(const JsonView::Document& document, bool is_mongo) {
    if (key_.Read(document) || key_.is_null()) return {};
    if (is_mongo) key_.ReadAsMongoKey();
    return {bare_key_json_.Hold(key_.members()), key_.type()};
  }

  std::optional<std::string> SourceField(std::string_view name) {
    const std::string_view json =
        opener_.Open(event_["source"], source_) ? JsonOf(source_, name) : "null";
    if (json == "null") return std::nullopt;
    return opener_.TextOf(json).value_or(std::string(json));
  }

  bool IsMongo() { return SourceField("connector") == "mongodb"; }

  std::string Position() {
    if (layout_.takes_changes || layout_.is_probe) return "";
    if (const auto lsn = SourceField("lsn")) return *lsn;
    if (const auto offset = SourceField("pos"))
      return Concat(SourceField("file").value_or(""), ":", *offset, ":",
                    SourceField("row").value_or("0"));
    if (const auto order = SourceField("ord"))
      return Concat(SourceField("ts_ms").value_or(""), ":", *order);
    return message_->timestamp_ms ? LogPositionOf(*message_) : "";
  }

  // Whether some, or `only`, of the probe's columns are {schema} and {table}.
  bool RoutesBySource(bool only = false) const {
    const auto count = std::ranges::count_if(layout_.root.children, [](const Column& column) {
      return column.name == "schema" || column.name == "table";
    });
    return count > 0 && (!only || count == std::ssize(layout_.root.children));
  }

  Fault WriteSource() {
    for (const auto& [name, other] : {std::pair("schema", "db"), {"table", "collection"}}) {
      ColumnBuilder* column = rows_.root().Field(name);
      const std::optional<std::string> value =
          SourceField(name).or_else([&] { return SourceField(other); });
      if (column != nullptr && !column->is_ignored() && value && rows_.root().Claim(*column))
        column->String(*value);
    }
    return std::nullopt;
  }

  RowBuilder& rows_;
  const Layout& layout_;
  const std::unique_ptr<JsonView::Reader> values_;
  const std::unique_ptr<JsonView::Reader> keys_;
  const bool has_key_records_;
  std::vector<std::string> key_columns_;  // Those at the top level.

  const Message* message_ = nullptr;
  std::string_view key_record_;
  std::string_view next_key_record_;
  Event event_{layout_.format_version};
  Event key_{layout_.format_version};

  ChangeColumns changes_{rows_};
  JsonRecordParser parser_{rows_};
  ConnectWriter writer_{rows_};
  JsonOpener opener_;
  JsonMembers members_, other_members_, source_;
  PaddedJson before_json_, after_json_, whole_json_, key_json_, bare_key_json_, header_json_;
};

class DebeziumFormat final : public MessageFormat {
 public:
  DebeziumFormat(std::shared_ptr<const JsonView> values, std::shared_ptr<const JsonView> keys,
                 bool has_key_records)
      : values_(std::move(values)), keys_(std::move(keys)), has_key_records_(has_key_records) {}

  bool takes_tombstones() const override { return true; }

  // Nothing in an event says which columns are the key, but for MongoDB, where it is always the
  // same.
  std::optional<std::vector<std::string>> KeyOf(Messages messages) const override {
    const auto values = values_->Open(messages);
    const auto keys = keys_->Open(messages);
    Event event(/*format_version=*/3);
    JsonOpener opener;
    JsonMembers source;
    for (const Message& message : messages) {
      if (!message.value || event.Read(values->Read(message).ValueOr({})) ||
          event["op"] == "null" || event.is_notice())
        continue;
      if (opener.Open(event["source"], source) && JsonOf(source, "connector") == R"("mongodb")")
        return {{"_id"}};
      if (!message.key || event.Read(keys->Read(message).ValueOr({})) || event.members().empty())
        continue;
      std::vector<std::string> names;
      for (const JsonMember& member : event.members()) names.push_back(member.name);
      return names;
    }
    return std::nullopt;
  }

  Status Prepare(Messages messages) const override {
    ARROW_RETURN_NOT_OK(keys_->Prepare(messages));
    return values_->Prepare(messages);
  }

  std::unique_ptr<Reader> Open(RowBuilder& rows, Messages messages) const override {
    return std::make_unique<DebeziumReader>(rows, values_->Open(messages), keys_->Open(messages),
                                            has_key_records_);
  }

 private:
  const std::shared_ptr<const JsonView> values_;
  const std::shared_ptr<const JsonView> keys_;
  const bool has_key_records_;
};

}  // namespace
}  // namespace debezium

std::shared_ptr<const MessageFormat> MakeDebeziumFormat(std::shared_ptr<const JsonView> values,
                                                        std::shared_ptr<const JsonView> keys) {
  return std::make_shared<debezium::DebeziumFormat>(std::move(values), std::move(keys), false);
}

std::shared_ptr<const MessageFormat> MakeDebeziumFileFormat(bool has_keys) {
  return std::make_shared<debezium::DebeziumFormat>(MakePlainJsonView(&Message::value),
                                                    MakePlainJsonView(&Message::key), has_keys);
}

bool LooksLikeDebeziumEvent(std::string_view text) {
  text = Trim(text);
  return text.contains(R"("op")") || text.contains(R"("ts_ms")") || text.ends_with("null");
}

}  // namespace frazil
