#include "sources/files/file_source.h"

#include <algorithm>
#include <deque>
#include <optional>
#include <utility>

#include "base/log.h"
#include "formats/text/encoding.h"
#include "sources/files/file_list.h"
#include "sources/files/file_walk.h"
#include "sources/files/inputs.h"
#include "sources/files/ledger.h"
#include "sources/files/pipe_reader.h"
#include "storage/location.h"

namespace frazil {
namespace {

using namespace std::chrono_literals;

constexpr Duration kLocalListInterval = 100ms;
constexpr Duration kRemoteListInterval = 5s;  // Each listing is paid for.
// However large the folders are, listing takes at most this share of the time.
constexpr int kListShare = 20;
// A Read() that may not wait still gets this long to find work.
constexpr Duration kMinWork = 10ms;

class FileSource final : public Source {
 public:
  FileSource(FileSourceOptions options, std::shared_ptr<Storage> storage, Clock& clock)
      : options_(std::move(options)),
        storage_(std::move(storage)),
        clock_(clock),
        settings_{.format = options_.format} {}

  Status Open() {
    if (options_.format.encoding) ARROW_RETURN_NOT_OK(Transcoder::Open(*options_.format.encoding));
    ARROW_RETURN_NOT_OK(
        options_.inputs_are_lists ? files::ReadLists(options_.inputs).Value(&listing_) : List());
    for (const std::string& message : listing_.missing) {
      if (!options_.follow) return Error(ErrorKind::kFatal, message);
      Log(LogLevel::kWarning, "waiting for input: " + message);
    }
    if (options_.all_or_nothing && !listing_.unreadable.empty()) {
      return Error(ErrorKind::kFatal, listing_.unreadable.front());
    }
    for (const std::string& message : listing_.empty) {
      if (options_.all_or_nothing) return Error(ErrorKind::kFatal, message);
      if (!options_.follow) Log(LogLevel::kWarning, message);
    }
    for (const std::string& path : listing_.pipes) pipes_.emplace_back(path, clock_, settings_);
    return Status::OK();
  }

  std::string identity() const override { return std::string(kFileSourceIdentity); }

  Status Seek(Positions committed) override {
    if (options_.force && !walk_) disregarded_ = committed;
    ARROW_ASSIGN_OR_RAISE(files::Ledger ledger, files::Ledger::From(committed, disregarded_));
    if (walk_) {
      files_skipped_ = status().files_skipped;
      if (!options_.inputs_are_lists) ARROW_RETURN_NOT_OK(List());
    }
    walk_.emplace(std::move(ledger), options_, *storage_, clock_, settings_);
    if (!is_stopping_) walk_->Offer(listing_.files);
    for (files::PipeReader& pipe : pipes_) pipe.Rewind();
    return Status::OK();
  }

  Result<std::optional<Chunk>> Read(int64_t max_bytes, Duration wait) override {
    const Duration deadline = clock_.Elapsed() + std::max(wait, kMinWork);
    for (Duration now = clock_.Elapsed(); now < deadline && !at_end(); now = clock_.Elapsed()) {
      ARROW_ASSIGN_OR_RAISE(std::optional<Chunk> chunk, Step(max_bytes, deadline - now));
      if (!chunk) continue;
      chunk->serial = next_serial_++;
      return chunk;
    }
    return std::nullopt;
  }

  bool at_end() const override {
    return walk_ && walk_->is_idle() && !is_watching() &&
           std::ranges::all_of(pipes_, &files::PipeReader::at_end);
  }

  void Stop() override {
    is_stopping_ = true;
    if (walk_) walk_->Abandon();
    for (files::PipeReader& pipe : pipes_) pipe.Stop();
  }

  void Acknowledge(int64_t serial) override {
    for (files::PipeReader& pipe : pipes_) pipe.Acknowledge(serial);
  }

  SourceStatus status() const override {
    SourceStatus status = walk_ ? walk_->status() : SourceStatus();
    if (options_.follow || !pipes_.empty()) status.total_bytes.reset();
    status.files_skipped = files_skipped_.value_or(status.files_skipped);
    status.refused.append_range(listing_.unreadable);
    return status;
  }

 private:
  bool is_watching() const {
    return options_.follow && !is_stopping_ && pipes_.size() < options_.inputs.size();
  }

  Status List() {
    const Duration start = clock_.Elapsed();
    ARROW_ASSIGN_OR_RAISE(listing_,
                          files::ListInputs(options_.inputs, options_.warehouse, *storage_));
    const bool is_local = std::ranges::all_of(
        options_.inputs, [](const std::string& input) { return LocalPathOf(input).has_value(); });
    const Duration end = clock_.Elapsed();
    next_listing_ = end + std::max(is_local ? kLocalListInterval : kRemoteListInterval,
                                   (end - start) * kListShare);
    return Status::OK();
  }

  Result<std::optional<Chunk>> Step(int64_t max_bytes, Duration wait) {
    if (!walk_->is_idle()) return walk_->Step(max_bytes);
    if (is_watching() && clock_.Elapsed() >= next_listing_) {
      ARROW_RETURN_NOT_OK(List());
      walk_->Offer(listing_.files);
      return std::nullopt;
    }
    // Pipes take turns: one writer may be feeding several, and would wait for ever on a full one.
    const auto open_pipes = std::ranges::count(pipes_, false, &files::PipeReader::at_end);
    if (open_pipes == 0) {
      // The caller's wait grows while nothing comes, and so the listings grow rarer.
      clock_.Sleep(wait);
      return std::nullopt;
    }
    files::PipeReader& pipe = pipes_[pipe_turn_++ % pipes_.size()];
    auto chunk =
        pipe.Next(next_serial_, max_bytes, open_pipes > 1 ? std::min(wait, kMinWork) : wait);
    ARROW_RETURN_NOT_OK(files::Naming(pipe.name(), chunk.status()));
    return chunk;
  }

  const FileSourceOptions options_;
  const std::shared_ptr<Storage> storage_;
  Clock& clock_;
  files::ReadSettings settings_;

  files::Listing listing_;
  Duration next_listing_{};
  Positions disregarded_;
  std::optional<files::FileWalk> walk_;
  // As the first walk counted them: a later one also skips what this run has loaded.
  std::optional<int64_t> files_skipped_;
  std::deque<files::PipeReader> pipes_;
  size_t pipe_turn_ = 0;
  int64_t next_serial_ = 1;
  bool is_stopping_ = false;
};

}  // namespace

Result<std::unique_ptr<Source>> OpenFileSource(FileSourceOptions options,
                                               std::shared_ptr<Storage> storage, Clock& clock) {
  auto source = std::make_unique<FileSource>(std::move(options), std::move(storage), clock);
  ARROW_RETURN_NOT_OK(source->Open());
  return source;
}

Result<std::string> ListFiles(const FileSourceOptions& options, Storage& storage,
                              const Positions& committed) {
  ARROW_ASSIGN_OR_RAISE(const files::Listing listing,
                        files::ListInputs(options.inputs, options.warehouse, storage));
  for (const auto* messages : {&listing.missing, &listing.unreadable}) {
    if (!messages->empty()) return Error(ErrorKind::kFatal, messages->front());
  }
  if (!listing.pipes.empty()) {
    return Error(ErrorKind::kUsage, "a pipe cannot be listed. Save what it gives in a file");
  }
  for (const std::string& message : listing.empty) Log(LogLevel::kWarning, message);
  ARROW_ASSIGN_OR_RAISE(const files::Ledger ledger, files::Ledger::From(committed, {}));
  std::string list;
  for (const files::InputFile& file : listing.files) {
    const files::FilePosition* position = ledger.Find(files::KeyOf(file.location));
    list += files::FormatListed(file, position != nullptr && position->Covers(file.stamp));
  }
  return list;
}

}  // namespace frazil
