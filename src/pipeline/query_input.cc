#include "pipeline/query_input.h"

#include <utility>

#include "base/log.h"

namespace frazil {
namespace {

// No table holds these columns, so they may have any type.
constexpr int kNewestFormatVersion = 3;
constexpr size_t kMaxWarnedColumns = 8;

// A declaration beats what was inferred or declared before: that is how a wrong type is mended.
void Override(std::span<const iceberg::Field> declared, std::vector<iceberg::Field>& fields,
              bool are_of_map = false) {
  for (iceberg::Field& field : fields) {
    const iceberg::Field* wanted = iceberg::FindField(declared, field.name);
    field.required = are_of_map && &field == fields.data();
    if (wanted == nullptr) continue;
    if (field.type.is_nested() && field.type.kind == wanted->type.kind) {
      Override(wanted->type.fields, field.type.fields, field.type.kind == iceberg::TypeKind::kMap);
    } else {
      field.type = wanted->type;
    }
  }
}

}  // namespace

DecodedInput::DecodedInput(std::string name, QueryInput input, int max_columns,
                           int64_t memory_bytes)
    : name_(std::move(name)),
      input_(std::move(input)),
      memory_bytes_(memory_bytes),
      inference_({.fixed_columns = input_.columns,
                  .date_order = input_.date_order,
                  .max_columns = max_columns,
                  .wants_traces = true}) {}

Status DecodedInput::Commit(const iceberg::Schema& columns) {
  iceberg::Schema inferred = columns;
  Override(input_.columns, inferred.fields);
  ARROW_RETURN_NOT_OK(
      WithContext(inference_.Rebase(inferred, kNewestFormatVersion), "source ", name_));
  if (queue_) queue_->SetLayout(layout());
  return Status::OK();
}

Result<std::optional<DecodedChunk>> DecodedInput::Take(Duration wait) {
  if (at_end()) return std::nullopt;
  if (!queue_) {
    // What a query may make of one chunk is limited, so larger ones would stop some that run.
    // Half the memory keeps them as small where it is the budget that sets their size.
    constexpr int64_t kMaxChunkBytes = int64_t{2} << 20;
    const ReadPlan plan{.memory_bytes = memory_bytes_ / 2,
                        .stop = &is_stopping_,
                        .max_chunk_bytes = kMaxChunkBytes};
    queue_.emplace(*input_.source, plan, layout());
  }
  std::optional<DecodedChunk> next = queue_->Take(wait);
  if (!next) {
    if (const std::optional<Status> outcome = queue_->outcome()) {
      ARROW_RETURN_NOT_OK(EndQueue(*outcome));
    }
  } else if (next->chunk.decoder) {
    ARROW_RETURN_NOT_OK(WithContext(Adapt(*next), next->chunk.origin));
    queue_->SetLayout(layout());
    WarnOfRescues(*next->decoded);
  }
  return next;
}

Status DecodedInput::EndQueue(const Status& outcome) {
  queue_.reset();
  if (is_stopping_.exchange(false)) Stop();
  return outcome;
}

Status DecodedInput::Adapt(DecodedChunk& next) {
  const Decoder& decoder = *next.chunk.decoder;
  while (true) {
    if (next.layout != layout()) {
      next.layout = layout();
      next.decoded = decoder.Decode(next.chunk.records, *next.layout);
    }
    ARROW_RETURN_NOT_OK(next.decoded);
    std::vector<Surprise> surprises = next.decoded->surprises;
    for (std::optional<Records> rest = next.decoded->rest; rest && surprises.empty();) {
      ARROW_ASSIGN_OR_RAISE(Decoded part, decoder.Decode(*rest, *next.layout));
      surprises = std::move(part.surprises);
      rest = std::move(part.rest);
    }
    if (!surprises.empty()) {
      inference_.Adapt(surprises);
    } else if (inference_.must_restart()) {
      ARROW_RETURN_NOT_OK(inference_.Restart());
    } else {
      return Status::OK();
    }
  }
}

void DecodedInput::WarnOfRescues(const Decoded& decoded) {
  for (const auto& [column, note] : decoded.rescue_notes) {
    if (warned_columns_.size() == kMaxWarnedColumns || !warned_columns_.insert(column).second) {
      continue;
    }
    const std::string cause =
        note.cause == RescueCause::kMisfit
            ? Concat(" is ", note.type, " and cannot hold ", note.example,
                     ". The query sees null for such values; to mend that, declare the column's "
                     "type in CREATE SOURCE. They")
            : " has values that got no column, and that the query does not see. They";
    Log(LogLevel::kWarning, Concat("source ", name_, ": field ", Quoted(column), cause,
                                   " are kept in ", kRescuedColumn, "."));
  }
}

Status DecodedInput::Seek(Positions committed) {
  ARROW_RETURN_NOT_OK(EndQueue(Status::OK()));
  return input_.source->Seek(std::move(committed));
}

void DecodedInput::Stop() {
  if (is_stopped_) return;
  if (queue_) {
    is_stopping_ = true;
  } else {
    is_stopped_ = true;
    input_.source->Stop();
  }
}

void DecodedInput::Acknowledge(int64_t serial) {
  if (queue_) return queue_->Acknowledge(serial);
  input_.source->Acknowledge(serial);
}

SourceStatus DecodedInput::status() const {
  return queue_ ? queue_->source_status() : input_.source->status();
}

}  // namespace frazil
