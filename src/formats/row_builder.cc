#include "formats/row_builder.h"

#include <algorithm>
#include <ranges>

#include <arrow/type.h>

#include "base/text.h"
#include "formats/changes.h"

namespace frazil {
namespace {

constexpr size_t kMaxRescueNotes = 16;

std::string Shortened(std::string_view json) {
  constexpr size_t kShownBytes = 60;
  return Concat(CutToBytes(json, kShownBytes), json.size() > kShownBytes ? "..." : "");
}

// A column's type lacks its fields.
std::string Describe(const iceberg::Type& type) {
  if (!type.is_nested()) return ToString(type);
  if (type.kind == iceberg::TypeKind::kStruct) return "a struct";
  return type.kind == iceberg::TypeKind::kList ? "a list" : "a map";
}

}  // namespace

RowBuilder::RowBuilder(const Layout& layout)
    : state_{.layout = layout},
      root_(layout.root, nullptr, state_),
      rescued_({.kind = iceberg::TypeKind::kString}, false) {}

ColumnBuilder* RowBuilder::ColumnFor(const iceberg::Field& described) {
  const Layout& layout = state_.layout;
  if (layout.is_probe) return nullptr;
  if (const Column* known = FindColumn(layout.root.children, described.name)) {
    if (Column trial = *known; layout.is_full || !Accommodate(trial, described)) {
      return root_.Field(described.name);
    }
  } else if (layout.is_full &&
             (!layout.dormant || FindColumn(*layout.dormant, described.name) == nullptr)) {
    return nullptr;
  }
  described_.push_back({.described = described});
  LookFurther();
  return nullptr;
}

void RowBuilder::Rescue(ColumnBuilder& column, std::string_view json) {
  if (state_.layout.is_probe) return column.data_.AppendNulls(1);
  const Column& definition = column.column();
  if (definition.required) {
    column.Fail(Concat("is ", Describe(definition.type), " but the record has ", Shortened(json)));
  }
  const RescueCause cause =
      IsStored(definition) || definition.is_empty ? RescueCause::kMisfit : RescueCause::kNoColumn;
  NoteRescue(column.Path(false), cause, definition.type, json);
  Keep(column.Path(true), json);
  column.data_.AppendNulls(1);
}

void RowBuilder::RescueField(const ColumnBuilder& parent, std::string_view name,
                             std::string_view json, RescueCause cause) {
  if (state_.layout.is_probe) return;
  std::string column = parent.Path(false);
  std::string path = parent.Path(true);
  AppendToPath(name, column);
  AppendToPath(name, path);
  NoteRescue(std::move(column), cause, {}, json);
  Keep(std::move(path), json);
}

void RowBuilder::Keep(std::string path, std::string_view json) {
  // Readers would drop all but one value of a repeated key.
  if (const int uses = ++open_paths_[path]; uses > 1) path += Concat("[#", uses, "]");
  open_rescues_ += open_rescues_.empty() ? '{' : ',';
  AppendJsonString(path, open_rescues_);
  open_rescues_ += ':';
  open_rescues_ += json;
}

void RowBuilder::NoteRescue(std::string column, RescueCause cause, const iceberg::Type& type,
                            std::string_view json) {
  if (!open_rescue_notes_.empty() && open_rescue_notes_.back().first == column) {
    ++open_rescue_notes_.back().second.count;
    return;
  }
  open_rescue_notes_.emplace_back(std::move(column),
                                  RescueNote{cause, Describe(type), Shortened(json), 1});
}

std::optional<std::string> RowBuilder::EndRow(const Trace& trace) {
  if (!state_.layout.shared_fields.empty()) AddSharedFields();
  if (!root_.checked_fields_.empty()) root_.FillAbsentFields();
  if (!state_.fault.empty() || !state_.value_fault.empty()) {
    if (auto fault = FaultOfRow()) return fault;
    state_.fault.clear();
    state_.value_fault.clear();
  }
  if (!state_.notes.empty()) {
    AcceptNotes();
    LookFurther();
  }
  if (!open_rescues_.empty()) AcceptRescues();
  if (wants_traces()) result_.traces.push_back(trace);
  root_.data_.AppendStruct();
  state_.padded_bytes += root_.entry_bytes_;
  return std::nullopt;
}

std::optional<std::string> RowBuilder::EndExtraRow() {
  std::optional<std::string> fault = EndRow({});
  if (!fault) ++result_.extra_rows;
  return fault;
}

void RowBuilder::AddSharedFields() {
  const std::vector<SharedField>& fields = state_.layout.shared_fields;
  for (size_t i = 0; i < fields.size(); ++i) {
    const auto& [name, cell] = fields[i];
    // Only now, so that new columns come after those of the record.
    if (i == shared_columns_.size()) shared_columns_.push_back(root_.Field(name));
    ColumnBuilder* column = shared_columns_[i];
    if (column == nullptr) {
      if (cell) RescueField(root_, name, JsonString(*cell), RescueCause::kNoColumn);
    } else if (column->is_ignored() || column->adopted_ || !root_.Claim(*column)) {
      continue;
    } else if (!cell) {
      column->Null();
    } else if (!(*cell == "NULL" ? column->NullWord(*cell) : column->Cell(*cell))) {
      Rescue(*column, JsonString(*cell));
    }
  }
}

std::optional<std::string> RowBuilder::FaultOfRow() {
  if (!state_.layout.takes_changes) return state_.fault;
  const auto has_value = [&](const ColumnBuilder& column) {
    return column.data_.length() > root_.data_.length();
  };
  const ColumnBuilder& operations = *root_.Field(kOperationColumn);
  const std::string_view code = has_value(operations) ? operations.data_.last_bytes() : "";
  if (code.starts_with(operation::kTruncate)) return std::nullopt;
  if (!state_.fault.empty()) return state_.fault;
  ColumnBuilder& unchanged = *root_.Field(kUnchangedColumn);
  const bool is_partial = code.starts_with(operation::kDelete) ||
                          code.starts_with(operation::kMovedFrom) ||
                          (has_value(unchanged) && unchanged.data_.last_size() > 0);
  if (is_partial) return std::nullopt;
  return state_.value_fault;
}

void RowBuilder::AcceptNotes() {
  for (auto& [column, note] : state_.notes) {
    if (!column->surprise_) surprised_.push_back(column);
    Surprise& all = column->surprise_ ? *column->surprise_ : column->surprise_.emplace();
    all.need = Join(all.need, note.need);
    if (!all.date_order) all.date_order = note.date_order;
    all.date_doubt = std::max(all.date_doubt, note.date_doubt);
  }
  state_.notes.clear();
}

// After a surprise the rows are thrown away, so the pass goes on only while it finds more. The
// distance doubles, or each rare field would cost a pass over all the records before it.
void RowBuilder::LookFurther() {
  constexpr int64_t kLeastRows = 256;
  most_rows_ = 2 * root_.data_.length() + kLeastRows;
}

void RowBuilder::AcceptRescues() {
  rescued_.AppendNulls(root_.data_.length() - rescued_.length());
  rescued_.AppendBytes(open_rescues_ += '}');
  for (auto& [column, note] : open_rescue_notes_) {
    result_.rescued_values += note.count;
    if (const auto known = result_.rescue_notes.find(column); known != result_.rescue_notes.end()) {
      known->second.count += note.count;
    } else if (result_.rescue_notes.size() < kMaxRescueNotes) {
      result_.rescue_notes.emplace(std::move(column), std::move(note));
    }
  }
  ForgetRescues();
}

void RowBuilder::ForgetRescues() {
  open_rescues_.clear();
  open_paths_.clear();
  open_rescue_notes_.clear();
}

void RowBuilder::Undo() {
  root_.Truncate(root_.data_.length());
  state_.notes.clear();
  state_.fault.clear();
  state_.value_fault.clear();
  ForgetRescues();
}

void RowBuilder::Reject(Rejected rejected) {
  Undo();
  rejected.ordinal = root_.data_.length() - result_.extra_rows + std::ssize(result_.rejected);
  result_.rejected.push_back(std::move(rejected));
}

Result<Decoded> RowBuilder::Finish() && {
  AcceptNotes();
  if (has_surprises()) {
    Decoded decoded;
    for (ColumnBuilder* column : surprised_) {
      Surprise& surprise = decoded.surprises.emplace_back(*column->surprise_);
      for (const ColumnBuilder* step = column; step != &root_; step = step->parent_) {
        surprise.path.emplace(surprise.path.begin(), step->name_);
      }
    }
    decoded.surprises.append_range(std::views::as_rvalue(described_));
    return decoded;
  }
  const int64_t length = root_.data_.length();
  ARROW_ASSIGN_OR_RAISE(result_.rows, root_.Finish(length));
  if (rescued_.length() > 0) {
    rescued_.AppendNulls(length - rescued_.length());
    ARROW_ASSIGN_OR_RAISE(result_.rescued, rescued_.Finish(arrow::utf8()));
  }
  return std::move(result_);
}

}  // namespace frazil
