#include "formats/snowplow/snowplow_format.h"

#include <algorithm>
#include <utility>

#include "formats/row_builder.h"
#include "formats/snowplow/atomic_values.h"
#include "formats/snowplow/bad_row.h"
#include "formats/snowplow/entity_writer.h"
#include "formats/snowplow/named_schemas.h"
#include "formats/text/encoding.h"

namespace frazil {
namespace snowplow {
namespace {

using enum AtomicField::Kind;

constexpr std::string_view kAtomicSchema =
    "iglu:com.snowplowanalytics.snowplow/atomic/jsonschema/1-0-0";
constexpr size_t kMaxPayloadBytes = 1'000'000;

// In the order of AtomicField::Kind.
constexpr auto kExpectations =
    std::to_array<std::string_view>({"text", "a UUID", "a time such as 2024-03-01 12:00:00.000",
                                     "an integer of 32 bits", "a number", "a number", "0 or 1"});

// From which a field needs a look. A required one does even if it is empty, and JSON never.
constexpr auto kLeastSizes = [] {
  std::array<uint32_t, kAtomicFields.size()> sizes{};
  std::ranges::transform(kAtomicFields, sizes.begin(), [](const AtomicField& field) {
    return field.required ? 0 : field.has_column() ? 1 : UINT32_MAX;
  });
  return sizes;
}();

class EventReader final : public MessageFormat::Reader {
 public:
  EventReader(EntityTypes& types, RowBuilder& rows, WallTime now)
      : rows_(rows), entities_(types, rows), load_time_(now.time_since_epoch().count()) {
    for (size_t i = 0; i < kAtomicFields.size(); ++i) {
      const AtomicField& field = kAtomicFields[i];
      if (field.has_column()) columns_[i] = Bind(field.name, TypeOf(field.kind));
      columns_[i].kind = field.kind;
    }
    load_time_column_ = Bind(kLoadTimeColumn, TypeOf(kTime)).fitting;
  }

  std::optional<std::string> Read(const Message& message) override {
    if (!message.value) {
      rows_.Skip();
      return std::nullopt;
    }
    std::optional<BadRow> bad = ReadLine(*message.value);
    if (!bad) return std::nullopt;
    report_ = std::move(bad->json);
    return std::move(bad->error);
  }

  std::string Report(const Message& message, std::string_view error) override {
    if (!report_.empty()) return std::exchange(report_, {});
    return Undecodable(message.value.value_or("").substr(0, kMaxPayloadBytes), error).json;
  }

  Status status() const override { return entities_.status(); }

 private:
  // At most one column is set. A table's column has another type only if somebody has changed it.
  struct Target {
    ColumnBuilder* fitting = nullptr;
    ColumnBuilder* other = nullptr;
    AtomicField::Kind kind{};
  };

  Target Bind(std::string_view name, const iceberg::Type& type) {
    ColumnBuilder* column = rows_.root().Field(name);
    if (column == nullptr || column->is_ignored()) return {};
    return column->column().type == type ? Target{.fitting = column} : Target{.other = column};
  }

  std::optional<BadRow> ReadLine(std::string_view line) {
    if (line.ends_with('\n')) line.remove_suffix(1);
    if (line.ends_with('\r')) line.remove_suffix(1);
    const size_t count = SplitEvent(line, fields_);
    if (count != fields_.size()) return WrongFieldCount(line, count);
    if (!IsUtf8(line)) return Undecodable(line, "the event is not UTF-8");
    // Money that does not fit is another kind of bad row, whose payload needs the other fields.
    std::optional<size_t> odd_money;
    for (size_t i = 0; (i = WriteAtomics(i)) < fields_.size(); ++i) {
      const AtomicField& field = kAtomicFields[i];
      const std::string_view text = fields_[i];
      if (text.empty()) return InvalidField(line, field.name, text, "is empty");
      if (field.kind != kMoney || !ParseEventDouble(text)) {
        return InvalidField(line, field.name, text,
                            Concat("has ", Quoted(text), ", which is not ",
                                   kExpectations[std::to_underlying(field.kind)]));
      }
      odd_money = i;
    }
    if (odd_money) {
      return Misfit(fields_, kAtomicSchema, kAtomicFields[*odd_money].name, fields_[*odd_money],
                    ToString(TypeOf(kMoney)));
    }
    if (load_time_column_ != nullptr) {
      rows_.root().Claim(*load_time_column_);
      load_time_column_->StoreInteger(load_time_);
    }
    return entities_.Write(line, fields_);
  }

  // From the field at `first` on. Gives the place of the first that is wrong, or else of the end.
  [[gnu::hot, gnu::noinline]] size_t WriteAtomics(size_t first) {
    // Most are empty, and are passed over without a branch.
    std::array<uint8_t, kAtomicFields.size()> places;
    size_t count = 0;
    for (size_t i = first; i < fields_.size(); ++i) {
      places[count] = static_cast<uint8_t>(i);
      count += fields_[i].size() >= kLeastSizes[i] ? 1 : 0;
    }
    for (const uint8_t place : std::span(places).first(count)) {
      const Target& target = columns_[place];
      const std::string_view text = fields_[place];
      if (target.fitting != nullptr) rows_.root().Claim(*target.fitting);
      if (text.empty() || !Cast(target.kind, text, target.fitting)) [[unlikely]]
        return place;
      if (target.other != nullptr) [[unlikely]]
        Convert(text, *target.other);
    }
    return fields_.size();
  }

  [[gnu::noinline]] void Convert(std::string_view text, ColumnBuilder& column) {
    if (!rows_.root().Claim(column) || column.Convert(text)) return;
    rows_.Rescue(column, JsonString(text));
  }

  // Without a column it only checks.
  [[gnu::always_inline]] static bool Cast(AtomicField::Kind kind, std::string_view text,
                                          ColumnBuilder* column) {
    if (kind == kText) [[likely]]
      return column == nullptr || column->StringInRecord(text);
    switch (kind) {
      case kTime:
        return StoreInteger(ParseEventTime(text), column);
      case kInt:
        return StoreInteger(ParseEventInt(text), column);
      case kFlag:
        return text.size() == 1 && (text[0] | 1) == '1' && StoreInteger(text[0] - '0', column);
      case kDouble: {
        const std::optional<double> value = ParseEventDouble(text);
        if (value && column != nullptr) column->StoreFloating(*value);
        return value.has_value();
      }
      case kMoney: {
        const std::optional<iceberg::Int128> cents = ParseMoney(text);
        if (cents && column != nullptr) column->StoreDecimal(*cents);
        return cents.has_value();
      }
      case kUuid: {
        if (!IsUuid(text)) return false;
        std::array<char, 36> lower{};
        std::ranges::transform(text, lower.begin(),
                               [](char c) { return static_cast<char>(c | 0x20); });
        return column == nullptr || column->String({lower.data(), lower.size()});
      }
      default:
        return false;
    }
  }

  RowBuilder& rows_;
  EntityWriter entities_;
  const int64_t load_time_;
  std::array<Target, kAtomicFields.size()> columns_;
  ColumnBuilder* load_time_column_ = nullptr;
  EventFields fields_;
  std::string report_;
};

class SnowplowFormat final : public MessageFormat {
 public:
  SnowplowFormat(SnowplowOptions options, std::unique_ptr<Iglu> iglu, Clock& clock)
      : types_(std::move(options), std::move(iglu), clock), clock_(clock) {}

  bool takes_tombstones() const override { return true; }

  Status Prepare(std::span<const Message> messages) const override {
    return RefreshTypesOf(messages, types_);
  }

  std::unique_ptr<Reader> Open(RowBuilder& rows, std::span<const Message>) const override {
    return std::make_unique<EventReader>(types_, rows, clock_.Now());
  }

 private:
  mutable EntityTypes types_;
  Clock& clock_;
};

}  // namespace
}  // namespace snowplow

std::vector<iceberg::Field> AtomicColumns() {
  std::vector<iceberg::Field> columns;
  for (const snowplow::AtomicField& field : snowplow::kAtomicFields) {
    if (!field.has_column()) continue;
    columns.push_back({.name = std::string(field.name),
                       .type = snowplow::TypeOf(field.kind),
                       .required = field.required});
  }
  columns.push_back({.name = std::string(kLoadTimeColumn),
                     .type = {iceberg::TypeKind::kTimestampTz},
                     .required = true});
  return columns;
}

Result<std::shared_ptr<const MessageFormat>> MakeSnowplowFormat(SnowplowOptions options,
                                                                Clock& clock) {
  ARROW_ASSIGN_OR_RAISE(auto iglu, snowplow::Iglu::Open(options.iglu, clock));
  return std::make_shared<snowplow::SnowplowFormat>(std::move(options), std::move(iglu), clock);
}

}  // namespace frazil
