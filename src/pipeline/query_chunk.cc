#include "pipeline/query_chunk.h"

#include <algorithm>
#include <mutex>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include <arrow/array/array_nested.h>
#include <arrow/array/array_primitive.h>
#include <arrow/record_batch.h>

#include "formats/selection.h"
#include "pipeline/dead_letters.h"
#include "pipeline/result_decoder.h"

namespace frazil {
namespace {

// The records of a source's chunk, by the number of the row that each became.
struct Origins {
  Records records;
  std::shared_ptr<const Decoder> decoder;
  std::string input;
  std::vector<Trace> traces;

  std::string Place(int64_t row) const { return decoder->Place(records, traces[row].number); }
  std::string Bytes(int64_t row) const { return RawRecord(records, traces[row]); }

  Properties Details(int64_t number) const {
    Properties details = decoder->Details(records, number);
    details[std::string(kQueryInputDetail)] = input;
    return details;
  }
};

// Tells each row of a query's result by the record that it came from.
class TracingDecoder final : public Decoder {
 public:
  TracingDecoder(const query::BatchResult& result, Origins origins)
      : rows_(MakeResultDecoder(result.row_type, result.rescued)),
        origin_rows_(result.origins),
        origins_(std::move(origins)) {}

  Result<Decoded> Decode(const Records& records, const Layout& layout) const override {
    ARROW_ASSIGN_OR_RAISE(Decoded decoded, rows_->Decode(records, layout));
    if (!decoded.surprises.empty()) return decoded;
    for (Rejected& rejected : decoded.rejected) {
      rejected.record = origins_.Bytes(origin_rows_->Value(ResultRowOf(records, rejected.number)));
    }
    for (Trace& trace : decoded.traces) {
      trace.record =
          origins_.traces[origin_rows_->Value(ResultRowOf(records, trace.number))].record;
    }
    return decoded;
  }

  std::string Place(const Records& /*records*/, int64_t number) const override {
    return origins_.Place(origin_rows_->Value(number));
  }

  Properties Details(const Records& /*records*/, int64_t number) const override {
    const int64_t origin = origin_rows_->Value(number);
    Properties details = origins_.Details(origins_.traces[origin].number);
    if (has_siblings()[origin]) details["partial"] = "true";
    return details;
  }

 private:
  // By origin: whether the record gave several rows, of which the others may have landed.
  const std::vector<bool>& has_siblings() const {
    std::call_once(siblings_found_, [&] {
      std::vector<bool> is_seen(origins_.traces.size());
      has_siblings_ = is_seen;
      for (int64_t row = 0; row < origin_rows_->length(); ++row) {
        const int64_t origin = origin_rows_->Value(row);
        has_siblings_[origin] = is_seen[origin];
        is_seen[origin] = true;
      }
    });
    return has_siblings_;
  }

  std::shared_ptr<const Decoder> rows_;
  std::shared_ptr<arrow::Int64Array> origin_rows_;
  Origins origins_;
  mutable std::once_flag siblings_found_;
  mutable std::vector<bool> has_siblings_;
};

}  // namespace

Result<Chunk> ApplyQuery(const query::BoundQuery& query, size_t stream, const std::string& input,
                         Chunk chunk, const Layout& layout, Decoded decoded) {
  Origins origins{chunk.records, chunk.decoder, input};
  std::vector<Rejected> rejected;
  const std::shared_ptr<arrow::Schema> schema = query.input_schema(stream);
  bool is_taken = false;
  const auto next_part = [&]() -> Result<std::shared_ptr<arrow::RecordBatch>> {
    if (std::exchange(is_taken, true)) {
      if (!decoded.rest) return nullptr;
      ARROW_ASSIGN_OR_RAISE(decoded, chunk.decoder->Decode(*decoded.rest, layout));
    }
    FRAZIL_CHECK(decoded.surprises.empty() && std::ssize(decoded.traces) == decoded.rows->length);
    origins.traces.append_range(decoded.traces);
    rejected.append_range(decoded.rejected);
    return ToBatch(decoded, schema);
  };
  ARROW_ASSIGN_OR_RAISE(const query::BatchResult result, query.Run(stream, next_part));

  for (const auto& [row, error] : result.failures) {
    rejected.push_back(
        {origins.traces[row].number, "the query failed: " + error, origins.Bytes(row)});
  }
  std::ranges::stable_sort(rejected, {}, &Rejected::number);
  for (Rejected& record : rejected) {
    chunk.refusals.push_back({chunk.origin, chunk.decoder->Place(chunk.records, record.number),
                              std::move(record.error), std::move(record.record),
                              origins.Details(record.number), std::move(record.report)});
  }
  chunk.has_distinct_keys = false;
  chunk.records = {.batch = result.rows, .first_number = 0};
  chunk.decoder = std::make_shared<TracingDecoder>(result, std::move(origins));
  return chunk;
}

}  // namespace frazil
