// Builds the result of one Decoder::Decode call, a record at a time:
//
//   RowBuilder rows(layout);
//   for (each record, until rows.is_full()) {
//     ColumnBuilder* field = rows.root().Field("price");
//     if (field == nullptr) rows.RescueField(rows.root(), "price", json, RescueCause::kNoColumn);
//     else if (rows.root().Claim(*field) && !field->Cell(text)) rows.Rescue(*field, json);
//     if (auto fault = rows.EndRow({line, raw})) rows.Reject({line, *fault, raw});
//   }
//   return std::move(rows).Finish();
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "base/error.h"
#include "formats/column_builder.h"
#include "formats/column_data.h"
#include "formats/decoder.h"
#include "formats/layout.h"

namespace frazil {

class RowBuilder {
 public:
  explicit RowBuilder(const Layout& layout);  // `layout` outlives the builder.
  RowBuilder(const RowBuilder&) = delete;
  RowBuilder& operator=(const RowBuilder&) = delete;

  ColumnBuilder& root() { return root_; }
  const Layout& layout() const { return state_.layout; }

  // The top-level column for a format whose schemas say what it is. Null if the layout has no room
  // for it, and if the layout has to change first: has_surprises() then says so.
  ColumnBuilder* ColumnFor(const iceberg::Field& described);

  // Takes the place of a value that `column` refused: it leaves a null, and keeps `json`.
  void Rescue(ColumnBuilder& column, std::string_view json);
  // Keeps a value that the struct `parent` has no column for.
  void RescueField(const ColumnBuilder& parent, std::string_view name, std::string_view json,
                   RescueCause cause);

  // Makes a row of the open record. If it cannot be one, says why, and the caller must Reject it.
  // `trace` matters only if wants_traces().
  std::optional<std::string> EndRow(const Trace& trace);
  bool wants_traces() const { return state_.layout.wants_traces; }
  // As EndRow(), but the same record goes on to give another row, or to be rejected.
  std::optional<std::string> EndExtraRow();
  // For a reader whose record, such as a heartbeat, is neither a row nor bad. Whoever would end the
  // row asks first.
  void Skip() { is_skipped_ = true; }
  bool TakeSkip() { return std::exchange(is_skipped_, false); }
  // Forgets all that the open record has given, at whatever depth it stopped.
  void Undo();
  // Undoes the open record, and puts it aside.
  void Reject(Rejected rejected);

  // Tells how far the input has been read, so that buffers grow once rather than by doubling.
  void NoteProgress(size_t done, size_t total) {
    if (has_reserved_ || done < total / 16 || done == 0) return;
    has_reserved_ = true;
    root_.Reserve(1.125 * static_cast<double>(total) / static_cast<double>(done));
  }

  // For use after ColumnBuilder::Declare: whether decoding the records would be wasted.
  bool has_surprises() const {
    return !surprised_.empty() || !state_.notes.empty() || !described_.empty();
  }
  // The caller should stop, and return the other records as Decoded::rest. After a surprise
  // this comes early, and there is no rest.
  bool is_full() const {
    return state_.padded_bytes > kMaxPaddedBytes || root_.data_.length() > most_rows_;
  }

  Result<Decoded> Finish() &&;

 private:
  static constexpr int64_t kMaxPaddedBytes = int64_t{16} << 20;

  void Keep(std::string path, std::string_view json);
  void NoteRescue(std::string column, RescueCause cause, const iceberg::Type& type,
                  std::string_view json);
  void AddSharedFields();
  std::optional<std::string> FaultOfRow();
  void AcceptNotes();
  void LookFurther();
  void AcceptRescues();
  void ForgetRescues();

  BuildState state_;
  ColumnBuilder root_;
  std::vector<ColumnBuilder*> surprised_;
  std::vector<Surprise> described_;
  std::vector<ColumnBuilder*> shared_columns_;  // Null where the layout has no room.
  ColumnData rescued_;
  Decoded result_;
  int64_t most_rows_ = INT64_MAX;
  bool has_reserved_ = false;
  bool is_skipped_ = false;

  // Of the open record.
  std::string open_rescues_;
  std::unordered_map<std::string, int> open_paths_;
  std::vector<std::pair<std::string, RescueNote>> open_rescue_notes_;
};

}  // namespace frazil
