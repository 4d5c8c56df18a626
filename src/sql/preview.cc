// PREVIEW SINK. The sink itself writes its first records into a warehouse that is then thrown away,
// so the rows and their types are those that it would really make.
#include <cstdlib>
#include <filesystem>
#include <future>
#include <utility>

#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <arrow/util/key_value_metadata.h>

#include "base/cause.h"
#include "base/temporary_file.h"
#include "base/units.h"
#include "sql/access/rights.h"
#include "sql/jobs.h"
#include "sql/trials.h"

namespace frazil::sql {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr int64_t kSampleBytes = 256 << 10;
constexpr int kMaxChunks = 20;
constexpr int kMaxRows = 100;
constexpr Duration kPatience = 20s;

// The start of a source, which is never told that anything is committed.
class Sample final : public Source {
 public:
  explicit Sample(std::unique_ptr<Source> whole) : whole_(std::move(whole)) {}

  std::string identity() const override { return whole_->identity(); }
  Status Seek(Positions committed) override {
    bytes_ = chunks_ = 0;
    return whole_->Seek(std::move(committed));
  }
  Result<std::optional<Chunk>> Read(int64_t max_bytes, Duration wait) override {
    ARROW_ASSIGN_OR_RAISE(auto chunk, whole_->Read(std::min(max_bytes, kSampleBytes), wait));
    if (!chunk) return chunk;
    chunk->is_mid_transaction = false;
    bytes_ += chunk->input_bytes;
    chunks_ += chunk->decoder ? 1 : 0;
    return chunk;
  }
  bool at_end() const override {
    return bytes_ >= kSampleBytes / 2 || chunks_ >= kMaxChunks || whole_->at_end();
  }
  void Stop() override { chunks_ = kMaxChunks; }
  void Acknowledge(int64_t /*serial*/) override {}
  SourceStatus status() const override { return {.refused = whole_->status().refused}; }

 private:
  const std::unique_ptr<Source> whole_;
  int64_t bytes_ = 0;
  int chunks_ = 0;
};

Result<std::shared_ptr<const std::string>> MakeScratchFolder() {
  std::error_code error;
  const fs::path parent = fs::temp_directory_path(error);
  std::string path = parent / "frazil-preview-XXXXXX";
  if (::mkdtemp(path.data()) == nullptr) {
    return TemporaryFileFailure(parent, std::system_category().message(errno));
  }
  return std::shared_ptr<const std::string>(new std::string(path), [](const std::string* made) {
    std::error_code ignored;
    fs::remove_all(*made, ignored);
    delete made;
  });
}

SinkOptions ForPreview(SinkOptions options) {
  options.table = {{"preview"}, "records"};
  options.branch = iceberg::kMainBranch;
  options.properties = {};
  options.keeps_tables = options.replace = false;
  options.on_bad_record = BadRecordPolicy::kDeadLetter;
  return options;
}

Result<SinkReport> Fill(const SinkJob& job, Environment& scratch, Session& session) {
  ARROW_ASSIGN_OR_RAISE(auto whole, job.open_source(/*to_end=*/true));
  Sample sample(std::move(whole));
  ARROW_ASSIGN_OR_RAISE(const auto catalog, scratch.OpenCatalog(scratch.catalog));
  Sink sink(*catalog, scratch.clock, sample, ForPreview(job.options));
  std::future<Status> outcome = std::async(std::launch::async, [&] { return sink.Run(); });
  const Duration deadline = scratch.clock.Elapsed() + kPatience;
  while (outcome.wait_for(50ms) != std::future_status::ready) {
    if (session.is_cancelled || scratch.clock.Elapsed() > deadline) sink.RequestStop();
  }
  const Status status = outcome.get();
  std::string_view message = status.message();
  constexpr std::string_view kContext = "table preview.records: ";
  if (message.starts_with(kContext)) message.remove_prefix(kContext.size());
  return status.ok() ? Result<SinkReport>(sink.report()) : status.WithMessage(message);
}

Result<Rows> RowsOf(const iceberg::Schema& schema, Environment& scratch) {
  Session session(scratch);
  const std::string text = Concat("FROM preview.records ORDER BY _file, _pos LIMIT ", kMaxRows);
  ARROW_ASSIGN_OR_RAISE(const auto statements, session.Prepare({{.text = text}}));
  ARROW_ASSIGN_OR_RAISE(const Rows rows, session.Execute(statements.front()));
  ARROW_ASSIGN_OR_RAISE(auto batches, rows->ToRecordBatches());
  arrow::FieldVector fields = rows->schema()->fields();
  for (size_t i = 0; i < std::min(fields.size(), schema.fields.size()); ++i) {
    fields[i] = fields[i]->WithMergedMetadata(arrow::key_value_metadata(
        {std::string(kIcebergTypeKey)}, {iceberg::ToString(schema.fields[i].type)}));
  }
  return arrow::RecordBatchReader::Make(std::move(batches), arrow::schema(fields));
}

Result<Rows> Preview(const std::shared_ptr<const SinkDefinition>& sink, Session& session) {
  Environment& environment = session.environment;
  ARROW_RETURN_NOT_OK(CheckMayRun(environment.caller, *sink));
  ARROW_ASSIGN_OR_RAISE(const auto folder, MakeScratchFolder());
  Environment scratch({.warehouse = *folder}, environment.memory_bytes / 2, environment.clock);
  const SinkJob job = UncheckedJobOf(sink, environment, session.objects, scratch.memory_bytes);
  ARROW_ASSIGN_OR_RAISE(const SinkReport report, Fill(job, scratch, session));
  session.warnings.append_range(report.source.refused);
  for (const std::string& rejection : report.first_rejections) {
    session.warnings.push_back("a dead letter: " + rejection);
  }
  if (report.committed.rows > 0) return RowsOf(report.schema, scratch);
  session.warnings.emplace_back("the source has no records yet that would be rows");
  return arrow::RecordBatchReader::Make({}, arrow::schema(arrow::FieldVector()));
}

}  // namespace

Result<Statement> ParsePreview(Parser& parser) {
  ARROW_ASSIGN_OR_RAISE(const auto sink, parser.Use<SinkDefinition>());
  if (sink->refresh) return Refuse(Cause::kUnsupported, "this sink reads tables. Use SELECT");
  for (const auto& [name, source] : sink->sources) {
    if (source->connector->can_be_sampled()) continue;
    return Refuse(Cause::kUnsupported, "to read the source ", name, " takes a replication slot. ",
                  "Preview one with a QUERY instead");
  }
  return Statement{.execute = std::bind_front(Preview, sink)};
}

}  // namespace frazil::sql
