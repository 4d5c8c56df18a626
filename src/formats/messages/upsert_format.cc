#include "formats/messages/upsert_format.h"

#include <algorithm>
#include <utility>

#include "formats/changes.h"
#include "formats/details.h"
#include "formats/json/members.h"
#include "formats/json/record_parser.h"
#include "formats/row_builder.h"
#include "formats/text/encoding.h"

namespace frazil {
namespace {

using Fault = std::optional<std::string>;
using Messages = std::span<const Message>;

bool OpenObject(JsonOpener& opener, std::string_view json, JsonMembers& members) {
  return Trim(json).starts_with('{') && opener.Open(json, members);
}

class UpsertReader final : public MessageFormat::Reader {
 public:
  UpsertReader(RowBuilder& rows, std::unique_ptr<Reader> values,
               std::unique_ptr<JsonView::Reader> keys,
               const std::optional<std::string>& included_key)
      : rows_(rows), values_(std::move(values)), keys_(std::move(keys)) {
    for (const Column& column : rows.layout().root.children) {
      const bool is_needed = column.is_key || rows.layout().is_probe;
      if (is_needed && !EqualsIgnoringCase(column.name, included_key.value_or("")))
        key_columns_.push_back(rows.root().Field(column.name));
    }
  }

  Fault Read(const Message& message) override {
    if (message.value) {
      if (Fault fault = values_->Read(message)) return fault;
    }
    if (Fault fault = FillKey(message)) return fault;
    const std::string position = rows_.layout().takes_changes ? "" : LogPositionOf(message);
    return changes_.Write(message.value ? operation::kUpdate : operation::kDelete, position);
  }

 private:
  Fault FillKey(const Message& message) {
    const auto is_absent = [&](ColumnBuilder* column) { return rows_.root().Claim(*column); };
    // A log of changes has no key columns, and its deletes would otherwise be empty.
    const bool wants_all = !message.value && rows_.layout().key.empty() && !rows_.layout().is_probe;
    if (!message.key || (!wants_all && std::ranges::none_of(key_columns_, is_absent)))
      return std::nullopt;
    const Result<JsonView::Document> key = keys_->Read(message);
    if (!key.ok()) return "the key: " + key.status().message();
    if (OpenObject(opener_, key->json, members_)) {
      std::erase_if(members_, [&](const JsonMember& member) {
        return !wants_all && std::ranges::none_of(key_columns_, [&](ColumnBuilder* column) {
          return EqualsIgnoringCase(column->column().name, member.name) && is_absent(column);
        });
      });
      return parser_.ParseMore(json_.Hold(members_));
    }
    if (key_columns_.size() != 1 || rows_.layout().is_probe) return std::nullopt;
    if (!IsUtf8(key->json)) return "the key is not text. Give its KEY FORMAT, and INCLUDE KEY";
    const std::optional<std::string> quoted =
        key->json.ends_with('"') ? opener_.TextOf(key->json) : std::nullopt;
    ColumnBuilder& column = *key_columns_[0];
    if (quoted ? column.String(*quoted) : column.Cell(key->json)) return std::nullopt;
    return Concat("the key is ", Quoted(key->json), ", but its column is ",
                  ToString(column.column().type));
  }

  RowBuilder& rows_;
  const std::unique_ptr<Reader> values_;
  const std::unique_ptr<JsonView::Reader> keys_;
  std::vector<ColumnBuilder*> key_columns_;
  ChangeColumns changes_{rows_};
  JsonRecordParser parser_{rows_};
  JsonOpener opener_;
  JsonMembers members_;
  PaddedJson json_;
};

class UpsertFormat final : public MessageFormat {
 public:
  UpsertFormat(std::shared_ptr<const MessageFormat> values, std::shared_ptr<const JsonView> keys,
               std::optional<std::string> included_key)
      : values_(std::move(values)),
        keys_(std::move(keys)),
        included_key_(std::move(included_key)) {}

  bool takes_tombstones() const override { return true; }

  std::optional<std::vector<std::string>> KeyOf(Messages messages) const override {
    if (included_key_) return std::vector{*included_key_};
    const auto reader = keys_->Open(messages);
    JsonOpener opener;
    JsonMembers members;
    for (const Message& message : messages) {
      if (!message.key || !OpenObject(opener, reader->Read(message).ValueOr({}).json, members) ||
          members.empty())
        continue;
      std::vector<std::string> names;
      for (const JsonMember& member : members) names.push_back(member.name);
      return names;
    }
    return std::nullopt;
  }

  Status Prepare(Messages messages) const override {
    ARROW_RETURN_NOT_OK(keys_->Prepare(messages));
    return values_->Prepare(messages);
  }

  std::unique_ptr<Reader> Open(RowBuilder& rows, Messages messages) const override {
    return std::make_unique<UpsertReader>(rows, values_->Open(rows, messages),
                                          keys_->Open(messages), included_key_);
  }

 private:
  const std::shared_ptr<const MessageFormat> values_;
  const std::shared_ptr<const JsonView> keys_;
  const std::optional<std::string> included_key_;
};

}  // namespace

std::shared_ptr<const MessageFormat> MakeUpsertFormat(std::shared_ptr<const MessageFormat> values,
                                                      std::shared_ptr<const JsonView> keys,
                                                      std::optional<std::string> included_key) {
  return std::make_shared<UpsertFormat>(std::move(values), std::move(keys),
                                        std::move(included_key));
}

}  // namespace frazil
