#include "formats/avro/datum_type.h"

#include <utility>

#include "formats/avro/batch_builder.h"

namespace frazil {
namespace {

class DatumBuilder final : public RecordType::Builder {
 public:
  DatumBuilder(std::unique_ptr<AvroBatchBuilder> rows, bool is_bare_bytes)
      : rows_(std::move(rows)), is_bare_bytes_(is_bare_bytes) {}

  Result<std::string> Append(std::string_view record) override {
    avro::Writer with_length;
    if (is_bare_bytes_) with_length.Bytes(record);
    avro::Reader in(is_bare_bytes_ ? with_length.bytes() : record);
    ARROW_RETURN_NOT_OK(rows_->Append(in));
    if (in.rest().empty()) return "";
    return Error(ErrorKind::kBadRecord, in.rest().size(), " bytes are left after the Avro value");
  }

  int64_t bytes() const override { return rows_->bytes(); }
  Result<std::shared_ptr<arrow::RecordBatch>> Finish() override { return rows_->Flush(); }

 private:
  std::unique_ptr<AvroBatchBuilder> rows_;
  bool is_bare_bytes_;
};

class DatumType final : public RecordType {
 public:
  DatumType(std::shared_ptr<const avro::Schema> schema, const iceberg::Type& row_type)
      : RecordType(row_type, schema->root().kind != avro::Kind::kRecord),
        schema_(std::move(schema)) {}

  Result<std::unique_ptr<Builder>> NewBuilder() const override {
    ARROW_ASSIGN_OR_RAISE(auto rows, AvroBatchBuilder::Make(schema_));
    // Confluent's serializers write a value of the type "bytes" without its length, a decimal too.
    return std::make_unique<DatumBuilder>(std::move(rows),
                                          schema_->root().kind == avro::Kind::kBytes);
  }

 private:
  std::shared_ptr<const avro::Schema> schema_;
};

}  // namespace

Result<std::shared_ptr<const RecordType>> MakeAvroType(std::string_view schema,
                                                       std::span<const std::string> references) {
  ARROW_ASSIGN_OR_RAISE(avro::Schema parsed, avro::Schema::Parse(schema, references));
  auto shared = std::make_shared<const avro::Schema>(std::move(parsed));
  ARROW_ASSIGN_OR_RAISE(const auto builder, AvroBatchBuilder::Make(shared));
  return std::make_shared<DatumType>(std::move(shared), builder->row_type());
}

}  // namespace frazil
