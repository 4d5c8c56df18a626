#include "pipeline/edit_source.h"

#include <algorithm>
#include <utility>

#include <arrow/array/array_binary.h>
#include <arrow/record_batch.h>
#include <arrow/util/byte_size.h>

#include "formats/layout.h"
#include "pipeline/result_decoder.h"

namespace frazil {
namespace {

using namespace std::chrono_literals;

constexpr int64_t kFirstRows = 2048;
// How often the inputs are looked at, within a quarter of the interval.
constexpr Duration kMinPause = 100ms;
constexpr Duration kMaxPause = 2s;

class EditSource final : public Source {
 public:
  EditSource(EditSourceOptions options, Clock& clock)
      : options_(std::move(options)), clock_(clock) {}

  std::string identity() const override { return options_.identity; }

  Status Seek(Positions committed) override {
    EndEdit();
    positions_ = std::move(committed);
    awaited_.reset();
    next_look_ = {};
    has_ended_ = false;
    return Status::OK();
  }

  Result<std::optional<Chunk>> Read(int64_t max_bytes, Duration wait) override {
    if (!planned_ && !awaited_ && clock_.Elapsed() >= next_look_) ARROW_RETURN_NOT_OK(Plan());
    if (planned_) return NextChunk(max_bytes);
    const Duration left = next_look_ - clock_.Elapsed();
    if (!has_ended_) clock_.Sleep(left > Duration{} ? std::min(wait, left) : wait);
    return std::nullopt;
  }

  bool at_end() const override { return has_ended_ || is_stopped_; }
  void Stop() override { is_stopped_ = true; }

  void Acknowledge(int64_t serial) override {
    if (awaited_ && serial >= *awaited_) awaited_.reset();
  }

  SourceStatus status() const override { return {}; }

 private:
  Status Plan() {
    const Duration start = clock_.Elapsed();
    ARROW_ASSIGN_OR_RAISE(planned_, options_.plan(positions_));
    const Duration interval = options_.interval.value_or(Duration{});
    next_look_ = start + (planned_ ? interval : std::clamp(interval / 4, kMinPause, kMaxPause));
    has_ended_ = !planned_ && !options_.interval;
    rows_given_ = 0;
    rows_wanted_ = kFirstRows;
    if (!planned_ || !planned_->edit.rows) return Status::OK();
    return planned_->edit.rows->Run().Value(&rows_);
  }

  Result<std::optional<Chunk>> NextChunk(int64_t max_bytes) {
    Chunk chunk{.serial = ++serial_, .origin = "the query's result"};
    if (rows_) {
      ARROW_ASSIGN_OR_RAISE(const auto batch, rows_->Next(rows_wanted_));
      ARROW_RETURN_NOT_OK(Fill(batch, chunk));
      rows_given_ += batch->num_rows();
      chunk.is_mid_transaction = batch->num_rows() >= rows_wanted_;
      rows_wanted_ = std::max<int64_t>(max_bytes * batch->num_rows() / (chunk.input_bytes + 1), 1);
    }
    if (!chunk.is_mid_transaction) Finish(chunk);
    return chunk;
  }

  Status Fill(std::shared_ptr<arrow::RecordBatch> batch, Chunk& chunk) const {
    chunk.input_bytes = arrow::util::TotalBufferSize(*batch);
    iceberg::Type type{.kind = iceberg::TypeKind::kStruct,
                       .fields = planned_->edit.rows->schema().fields};
    std::shared_ptr<arrow::StringArray> rescued;
    if (const int at = batch->schema()->GetFieldIndex(std::string(kRescuedColumn)); at >= 0) {
      rescued = std::dynamic_pointer_cast<arrow::StringArray>(batch->column(at));
      if (!rescued)
        return Error(ErrorKind::kUsage, kRescuedColumn, " has to be text. Rename it with AS");
      type.fields.erase(type.fields.begin() + at);
      ARROW_ASSIGN_OR_RAISE(batch, batch->RemoveColumn(at));
    }
    chunk.records = {.batch = std::move(batch), .first_number = 0};
    chunk.decoder = MakeResultDecoder(std::move(type), std::move(rescued), planned_->key);
    return Status::OK();
  }

  void Finish(Chunk& chunk) {
    Removals& removals = planned_->edit.removals;
    if (rows_given_ > 0 || !removals.rows.empty() || !planned_->is_void_without_rows) {
      chunk.advances = std::move(planned_->advances);
    }
    for (const auto& [key, advance] : chunk.advances) {
      positions_.erase(key);
      if (advance.to) positions_[key] = *advance.to;
    }
    if (!removals.rows.empty() || removals.removes_all || removals.check) {
      chunk.removals = std::make_shared<Removals>(std::move(removals));
    }
    chunk.ends_batch = true;
    awaited_ = chunk.serial;
    has_ended_ = !options_.interval;
    EndEdit();
  }

  void EndEdit() {
    rows_.reset();
    planned_.reset();
  }

  const EditSourceOptions options_;
  Clock& clock_;
  Positions positions_;  // Once the last edit is committed.
  int64_t serial_ = 0;
  std::optional<int64_t> awaited_;  // The next edit builds on the table that the last one leaves.
  Duration next_look_{};
  bool has_ended_ = false;
  bool is_stopped_ = false;

  std::optional<PlannedEdit> planned_;
  std::optional<query::Rows> rows_;
  int64_t rows_given_ = 0;
  int64_t rows_wanted_ = 0;
};

}  // namespace

std::unique_ptr<Source> OpenEditSource(EditSourceOptions options, Clock& clock) {
  return std::make_unique<EditSource>(std::move(options), clock);
}

}  // namespace frazil
