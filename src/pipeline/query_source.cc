#include "pipeline/query_source.h"

#include <algorithm>
#include <deque>
#include <future>
#include <set>
#include <utility>

#include <arrow/util/thread_pool.h>

#include "base/log.h"
#include "iceberg/evolution.h"
#include "pipeline/lookups.h"
#include "pipeline/query_chunk.h"
#include "pipeline/query_input.h"
#include "pipeline/query_positions.h"
#include "query/batch_query.h"

namespace frazil {
namespace {

// Of the sink's memory, for DuckDB and for the chunks on their way to it.
constexpr int64_t kEngineShare = 8;
constexpr int64_t kInputShare = 16;
// With several sources, how long an idle one is waited for before the next has its turn.
constexpr Duration kTurn = std::chrono::milliseconds(2);

void Add(const std::optional<int64_t>& part, std::optional<int64_t>& sum) {
  if (part) sum = sum.value_or(0) + *part;
}

query::IsStream AmongThese(const DeclaredColumns& sources) {
  return [&sources](const std::string& name) { return sources.contains(name); };
}

class QuerySource final : public Source {
 public:
  QuerySource(query::BatchQuery query, std::deque<DecodedInput> inputs,
              std::vector<QueryStream> streams, Lookups lookups)
      : query_(std::move(query)),
        lookups_(std::move(lookups)),
        identity_(streams[0].identity),
        inputs_(std::move(inputs)),
        states_(inputs_.size()),
        positions_(std::move(streams)) {}

  ~QuerySource() override { DropJobs(); }

  std::string identity() const override { return identity_; }

  Status Seek(Positions committed) override {
    DropJobs();
    unacknowledged_.clear();
    failure_ = Status::OK();
    ARROW_ASSIGN_OR_RAISE(std::vector<Positions> positions, positions_.Seek(committed));
    for (size_t i = 0; i < inputs_.size(); ++i) {
      // A batch that is read again must find the types that its first reading ended with.
      if (states_[i].committed != positions_.columns(i)) {
        states_[i].committed = positions_.columns(i);
        ARROW_RETURN_NOT_OK(inputs_[i].Commit(positions_.columns(i)));
      }
      states_[i].is_mid_transaction = false;
      ARROW_RETURN_NOT_OK(inputs_[i].Seek(std::move(positions[i])));
    }
    return Status::OK();
  }

  Result<std::optional<Chunk>> Read(int64_t /*max_bytes*/, Duration wait) override {
    const auto deadline = std::chrono::steady_clock::now() + wait;
    const Duration turn = inputs_.size() == 1 ? wait : std::min(wait, kTurn);
    while (failure_.ok() && !is_drained()) {
      failure_ = StartJobs(jobs_.empty() ? turn : Duration{});
      if (!jobs_.empty() || std::chrono::steady_clock::now() >= deadline) break;
    }
    if (jobs_.empty()) {
      ARROW_RETURN_NOT_OK(failure_);
      return std::nullopt;
    }
    Result<Chunk> chunk = jobs_.front().get();
    jobs_.pop_front();
    if (chunk.ok()) return *std::move(chunk);
    DropJobs();
    return failure_ = chunk.status();
  }

  bool at_end() const override { return jobs_.empty() && failure_.ok() && is_drained(); }

  void Stop() override {
    for (DecodedInput& input : inputs_) input.Stop();
  }

  void Acknowledge(int64_t serial) override {
    std::map<size_t, Given> newest;
    for (; !unacknowledged_.empty() && unacknowledged_.front().serial <= serial;
         unacknowledged_.pop_front()) {
      newest.insert_or_assign(unacknowledged_.front().stream, unacknowledged_.front());
    }
    for (const auto& [stream, given] : newest) {
      DecodedInput& input = inputs_[stream];
      input.Acknowledge(given.own_serial);
      states_[stream].committed = *given.columns;
      if (failure_.ok()) failure_ = input.Commit(ToSchema(*input.layout()));
    }
  }

  SourceStatus status() const override {
    SourceStatus all;
    bool is_total_known = true;
    for (const DecodedInput& input : inputs_) {
      const SourceStatus status = input.status();
      is_total_known = is_total_known && status.total_bytes;
      Add(status.total_bytes, all.total_bytes);
      Add(status.lag_records, all.lag_records);
      all.lag_time = std::max(all.lag_time, status.lag_time);
      all.files_skipped += status.files_skipped;
      all.refused.append_range(status.refused);
    }
    if (!is_total_known) all.total_bytes.reset();
    return all;
  }

 private:
  struct InputState {
    std::optional<iceberg::Schema> committed;  // The columns that the table holds for it.
    std::shared_ptr<const Layout> layout;      // That `columns` are of.
    std::shared_ptr<const iceberg::Schema> columns;
    bool is_mid_transaction = false;
  };

  // A chunk that was taken from a source.
  struct Given {
    int64_t serial = 0;
    size_t stream = 0;
    int64_t own_serial = 0;
    std::shared_ptr<const iceberg::Schema> columns;
  };

  bool is_drained() const { return std::ranges::all_of(inputs_, &DecodedInput::at_end); }

  void DropJobs() {
    for (const auto& job : jobs_) job.wait();
    jobs_.clear();
  }

  // The sources take turns, until all cores have work or no source has a chunk ready.
  Status StartJobs(Duration first_wait) {
    const auto window = static_cast<size_t>(arrow::GetCpuThreadPoolCapacity()) + 1;
    for (size_t idle = 0; idle < inputs_.size() && jobs_.size() < window;) {
      const size_t stream = turn_++ % inputs_.size();
      const Duration wait = inputs_[stream].at_end() ? Duration{} : std::exchange(first_wait, {});
      ARROW_ASSIGN_OR_RAISE(std::optional<DecodedChunk> next, inputs_[stream].Take(wait));
      idle = next ? 0 : idle + 1;
      if (next) ARROW_RETURN_NOT_OK(StartJob(stream, *std::move(next)));
    }
    if (failure_.ok() && bound_) WarnOfAbsentNames();
    return Status::OK();
  }

  Status StartJob(size_t stream, DecodedChunk next) {
    FollowLayouts();
    Chunk& chunk = next.chunk;
    if (chunk.decoder) ARROW_RETURN_NOT_OK(FollowLookups());
    if (chunk.decoder && !bound_) ARROW_RETURN_NOT_OK(Bind(chunk.origin));
    const auto& columns = states_[stream].columns;
    unacknowledged_.push_back({next_serial_, stream, chunk.serial, columns});
    chunk.serial = next_serial_++;
    states_[stream].is_mid_transaction = chunk.is_mid_transaction;
    chunk.is_mid_transaction = std::ranges::any_of(states_, &InputState::is_mid_transaction);
    chunk.advances = positions_.Translate(stream, chunk.advances, *columns);

    using Task = std::packaged_task<Result<Chunk>()>;
    auto task = std::make_shared<Task>([query = bound_, stream, name = inputs_[stream].name(),
                                        job = std::move(next)]() mutable -> Result<Chunk> {
      // The future keeps what is captured for as long as it lives.
      const auto bound = std::move(query);
      DecodedChunk own = std::move(job);
      if (!own.chunk.decoder) return std::move(own.chunk);
      const std::string origin = own.chunk.origin;
      return WithContext(ApplyQuery(*bound, stream, name, std::move(own.chunk), *own.layout,
                                    *std::move(own.decoded)),
                         origin);
    });
    jobs_.push_back(task->get_future());
    const Status started = arrow::internal::GetCpuThreadPool()->Spawn([task] { (*task)(); });
    FRAZIL_CHECK(started.ok());
    return Status::OK();
  }

  Status FollowLookups() {
    ARROW_ASSIGN_OR_RAISE(const bool have_changed, lookups_.Refresh([this] {
      for (const auto& job : jobs_) job.wait();
    }));
    if (have_changed) bound_.reset();
    return Status::OK();
  }

  void FollowLayouts() {
    for (size_t i = 0; i < inputs_.size(); ++i) {
      InputState& state = states_[i];
      if (state.layout == inputs_[i].layout()) continue;
      state.layout = inputs_[i].layout();
      iceberg::Schema columns = iceberg::WithFreshIds(ToSchema(*state.layout));
      if (state.columns && *state.columns == columns) continue;
      state.columns = std::make_shared<iceberg::Schema>(std::move(columns));
      bound_.reset();
    }
  }

  Status Bind(const std::string& origin) {
    std::vector<iceberg::Schema> schemas;
    for (const InputState& state : states_) schemas.push_back(*state.columns);
    const Status status = query_.Bind(std::move(schemas)).Value(&bound_);
    if (status.ok()) return status;
    return Error(ErrorKind::kFatal, "the query does not suit the columns inferred from ", origin,
                 ". Declare the column's type in CREATE SOURCE, or cast it. ", status.message());
  }

  void WarnOfAbsentNames() {
    for (size_t i = 0; i < inputs_.size(); ++i) {
      // All the columns of a source that has yet to give a record are absent, and that is no news.
      if (states_[i].columns->fields.empty()) return;
    }
    for (const std::string& name : bound_->absent_names()) {
      if (!warned_names_.insert(name).second) continue;
      Log(LogLevel::kWarning,
          Concat("the query names ", Quoted(name),
                 ", which no record has shown yet. It is null until one does."));
    }
  }

  const query::BatchQuery query_;
  Lookups lookups_;
  const std::string identity_;
  std::deque<DecodedInput> inputs_;
  std::vector<InputState> states_;
  QueryPositions positions_;
  std::shared_ptr<const query::BoundQuery> bound_;  // For the columns in `states_`, or null.
  std::set<std::string> warned_names_;

  size_t turn_ = 0;
  int64_t next_serial_ = 1;
  std::deque<std::future<Result<Chunk>>> jobs_;
  std::deque<Given> unacknowledged_;
  Status failure_;  // It follows the chunks of `jobs_`.
};

}  // namespace

Result<std::unique_ptr<Source>> OpenQuerySource(const QuerySourceOptions& options, Clock& clock) {
  ARROW_ASSIGN_OR_RAISE(auto query,
                        query::BatchQuery::Parse(options.query, options.memory_bytes / kEngineShare,
                                                 AmongThese(options.sources)));
  const int64_t input_bytes = options.memory_bytes / kInputShare / std::ssize(query.streams());
  std::deque<DecodedInput> inputs;
  std::vector<QueryStream> streams;
  std::vector<iceberg::Schema> declared;
  for (const std::string& name : query.streams()) {
    ARROW_ASSIGN_OR_RAISE(QueryInput input, options.open_input(name));
    streams.push_back({ToLower(name), input.source->identity()});
    declared.push_back({.fields = input.columns});
    inputs.emplace_back(name, std::move(input), options.max_columns, input_bytes);
  }
  Lookups lookups(query, options.tables, clock);
  ARROW_RETURN_NOT_OK(lookups.Refresh([] {}));
  ARROW_RETURN_NOT_OK(query.Bind(std::move(declared)));
  return std::make_unique<QuerySource>(std::move(query), std::move(inputs), std::move(streams),
                                       std::move(lookups));
}

Status CheckSinkQuery(std::string_view query, const DeclaredColumns& declared_columns,
                      std::optional<size_t>* error_offset) {
  ARROW_ASSIGN_OR_RAISE(
      const auto parsed,
      query::BatchQuery::Parse(query, 0, AmongThese(declared_columns), error_offset));
  if (!parsed.lookups().empty()) return Status::OK();
  std::vector<iceberg::Schema> declared;
  for (const std::string& name : parsed.streams())
    declared.push_back({.fields = declared_columns.at(name)});
  return parsed.Bind(std::move(declared)).status();
}

}  // namespace frazil
