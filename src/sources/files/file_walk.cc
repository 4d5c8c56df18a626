#include "sources/files/file_walk.h"

#include <algorithm>
#include <utility>

#include <arrow/io/interfaces.h>

#include "base/log.h"
#include "sources/files/folder_fields.h"

namespace frazil::files {
namespace {

using namespace std::chrono_literals;

// A followed file that has been closed is read from its start, to compare, when it next grows.
constexpr size_t kMaxIdleReaders = 256;
constexpr size_t kFilesAhead = 32;
// So long a writer may go on with a file that has been renamed or deleted.
constexpr Duration kUnlistedPatience = 1min;
// A followed file is often caught half written, which is worth no message.
constexpr Duration kTroublePatience = 2s;

Status Changed() {
  return Error(ErrorKind::kFatal,
               "it has changed since it was loaded, and not just by growing, so it is left out. "
               "Use --force to add all its records again, or --mode replace to rebuild the table "
               "from the input");
}

}  // namespace

FileWalk::FileWalk(Ledger ledger, const FileSourceOptions& options, Storage& storage, Clock& clock,
                   ReadSettings& settings)
    : ledger_(std::move(ledger)),
      options_(options),
      storage_(storage),
      clock_(clock),
      lineage_(ledger_, options.follow, storage, clock, settings) {}

void FileWalk::Offer(const std::vector<InputFile>& files) {
  // Open files first: the end of a rotated file comes before the start of the next.
  for (const auto& [key, reading] : idle_) {
    if (reading.reader->has_news()) queue_.push_back({.kind = Task::Kind::kPoll, .key = key});
  }
  const auto before = std::exchange(listed_, {});
  is_first_listing_ = before.empty();
  changed_by_inode_.clear();
  for (const InputFile& file : files) {
    std::string key = KeyOf(file.location);
    listed_.emplace(key, file.stamp);
    if (const auto old = before.find(key); old != before.end() && old->second == file.stamp)
      continue;
    if (const FilePosition* position = ledger_.Find(key);
        position && position->Covers(file.stamp)) {
      files_skipped_ += is_first_listing_ ? 1 : 0;
      troubles_.erase(key);
      continue;
    }
    if (file.is_local()) changed_by_inode_.emplace(file.stamp.inode, file);
    bytes_queued_ += file.stamp.size;
    queue_.push_back({.key = std::move(key), .file = file});
  }
  CloseIdleReaders();
  LogLastingTroubles();
}

Result<std::optional<Chunk>> FileWalk::Step(int64_t max_bytes) {
  if (active_) return ReadActive(max_bytes);
  if (!queue_.empty()) {
    FetchAhead();
    const Task task = std::move(queue_.front());
    queue_.pop_front();
    bytes_queued_ -= task.file.stamp.size;
    if (const Status begun = Begin(task); !begun.ok()) {
      ARROW_RETURN_NOT_OK(Refuse(task.key, task.file, begun));
    }
    return std::nullopt;
  }
  if (!std::exchange(has_moves_, false)) return std::nullopt;
  Advances advances = ledger_.TakeAdvances();
  if (advances.empty()) return std::nullopt;
  return Chunk{.advances = std::move(advances)};
}

// Each request to an object store takes tens of milliseconds, which small files would wait in turn.
void FileWalk::FetchAhead() {
  for (size_t i = 0; i < std::min(queue_.size(), kFilesAhead); ++i) {
    InputFile& file = queue_[i].file;
    if (file.is_local() || queue_[i].kind != Task::Kind::kExamine) continue;
    // Any failure shows again in the file's turn.
    if (!file.opened) file.opened = storage_.Open(file.location, file.stamp.size).ValueOr(nullptr);
    if (file.opened) std::ignore = file.opened->WillNeed({{0, file.stamp.size}});
  }
}

Status FileWalk::Begin(const Task& task) {
  if (const auto open = idle_.find(task.key); open != idle_.end()) {
    const bool is_same_file = open->second.file.stamp.inode == task.file.stamp.inode;
    if (task.kind == Task::Kind::kPoll || (task.kind == Task::Kind::kExamine && is_same_file)) {
      active_ = std::move(idle_.extract(open).mapped());
      return Status::OK();
    }
  }
  if (task.kind == Task::Kind::kPoll) return Status::OK();

  auto opened = lineage_.Open(task.file);
  if (task.kind == Task::Kind::kSupersede && HasRotatedAgain()) {
    DropSuccessors(task.key);
    bytes_queued_ += succession_.original.stamp.size;
    queue_.push_front({.key = task.key, .file = succession_.original});
    return Status::OK();
  }
  const bool was_swapped = opened.ok() && *opened != nullptr && options_.follow &&
                           (*opened)->position().stamp.inode != task.file.stamp.inode;
  // A mended permission changes no stamp; and a file rotated since the listing is another file.
  if (!opened.ok() || was_swapped) listed_[task.key].reset();
  ARROW_ASSIGN_OR_RAISE(std::unique_ptr<FileReader> reader, std::move(opened));
  if (was_swapped) return Status::OK();

  const FilePosition* position = ledger_.Find(task.key);
  if (position == nullptr || task.kind == Task::Kind::kSupersede) {
    return BeginUnplaced(task, std::move(reader), /*may_be_new=*/true);
  }
  ARROW_ASSIGN_OR_RAISE(const Match match, reader ? reader->Resume(*position) : Match::kOther);
  if (match == Match::kSame) {
    Activate(task.key, task.file, std::move(reader), /*has_position=*/true);
    return Status::OK();
  }
  // The files that rotation has made of it may be on another process's list.
  if (options_.inputs_are_lists) {
    return Error(ErrorKind::kFatal,
                 "it has changed or was rotated since it was loaded. Load it in the usual way");
  }
  if (QueueRotations(task, *position)) return Status::OK();
  if (match != Match::kOther) {
    ARROW_ASSIGN_OR_RAISE(reader, lineage_.Open(task.file));
  }
  // To a follower, a file with another first record is the next log under the old name.
  return BeginUnplaced(task, std::move(reader), options_.follow && match == Match::kOther);
}

// All of them go under the original's key, one after another. So after a crash that key leads to
// the file that was in hand, whether or not it is an input.
bool FileWalk::QueueRotations(const Task& task, const FilePosition& position) {
  std::vector<InputFile> rotations = ListRotations(task.file);
  succession_ = {task.file, rotations};
  std::vector<InputFile> candidates = rotations;
  if (const auto renamed = changed_by_inode_.find(position.stamp.inode);
      renamed != changed_by_inode_.end() && renamed->second.location != task.file.location) {
    candidates.insert(candidates.begin(), renamed->second);
  }
  std::optional<Heir> heir = lineage_.FindHeir(task.file, position, candidates);
  if (!heir) return false;

  std::erase_if(rotations,
                [&](const InputFile& file) { return listed_.contains(KeyOf(file.location)); });
  std::vector<InputFile> next = SuccessorsOf(heir->file, std::move(rotations));
  next.push_back(task.file);
  for (auto file = next.rbegin(); file != next.rend(); ++file) {
    bytes_queued_ += file->stamp.size;
    queue_.push_front({.kind = Task::Kind::kSupersede, .key = task.key, .file = *file});
  }
  if (heir->reader) Activate(task.key, heir->file, std::move(heir->reader), /*has_position=*/true);
  return true;
}

// Then the queued names hold later files than they did, and one between them would be passed over.
bool FileWalk::HasRotatedAgain() const {
  const auto identities = [](const std::vector<InputFile>& files) {
    std::map<std::string, uint64_t> inodes;
    for (const InputFile& file : files) inodes[file.location] = file.stamp.inode;
    return inodes;
  };
  return identities(ListRotations(succession_.original)) != identities(succession_.rotations);
}

void FileWalk::DropSuccessors(const std::string& key) {
  std::erase_if(queue_, [&](const Task& task) {
    const bool is_successor = task.kind == Task::Kind::kSupersede && task.key == key;
    if (is_successor) bytes_queued_ -= task.file.stamp.size;
    return is_successor;
  });
}

Status FileWalk::BeginUnplaced(const Task& task, std::unique_ptr<FileReader> reader,
                               bool may_be_new) {
  if (!reader) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(Ancestry ancestry, lineage_.Trace(task.file, *reader));
  const std::string own_key = KeyOf(task.file.location);
  if (task.key != own_key && (ancestry.kind != Ancestry::Kind::kNew || ledger_.Find(own_key))) {
    return Status::OK();  // A rotation that was loaded in its own time.
  }
  switch (ancestry.kind) {
    case Ancestry::Kind::kNew:
      if (!may_be_new) return Changed();
      Activate(task.key, task.file, std::move(reader), /*has_position=*/false);
      return Status::OK();
    case Ancestry::Kind::kMayBeCopy:
      listed_[task.key].reset();
      return Status::OK();
    case Ancestry::Kind::kCopy:
      return Status::OK();
    case Ancestry::Kind::kShortCopy:
      Retire(task.key);
      ledger_.Set(task.key, ancestry.reader->position());
      break;
    case Ancestry::Kind::kMoved:
      Retire(task.key);
      idle_.erase(ancestry.key);
      troubles_.erase(ancestry.key);
      ledger_.Move(ancestry.key, task.key);
      break;
  }
  has_moves_ = true;
  if (ancestry.reader) {
    Activate(task.key, task.file, std::move(ancestry.reader), /*has_position=*/true);
  } else {
    troubles_.erase(task.key);
    files_skipped_ += is_first_listing_ ? 1 : 0;
  }
  return Status::OK();
}

void FileWalk::Activate(const std::string& key, const InputFile& file,
                        std::unique_ptr<FileReader> reader, bool has_position) {
  if (has_position) idle_.erase(key);
  const int64_t bytes_passed = has_position ? reader->bytes_read() : 0;
  active_ = {.key = key,
             .file = file,
             .reader = std::move(reader),
             .has_position = has_position,
             .bytes_counted = bytes_passed};
}

Result<std::optional<Chunk>> FileWalk::ReadActive(int64_t max_bytes) {
  Result<std::optional<Piece>> piece = active_->reader->Next(max_bytes);
  if (!piece.ok()) {
    const Reading failed = *std::exchange(active_, std::nullopt);
    if (options_.follow && failed.reader->was_truncated()) {
      if (const auto listed = listed_.find(failed.key); listed != listed_.end()) {
        listed->second.reset();
      }
    } else {
      ARROW_RETURN_NOT_OK(Refuse(failed.key, failed.file, piece.status()));
    }
    return std::nullopt;
  }
  if (!*piece) {
    ARROW_RETURN_NOT_OK(FinishActive());
    return std::nullopt;
  }
  Reading& reading = *active_;
  // Only now, so that a crash never finds the key empty between one file and the next.
  if (!std::exchange(reading.has_position, true)) Retire(reading.key);
  reading.gave_records = true;
  ledger_.Set(reading.key, reading.reader->position());
  const int64_t bytes = reading.reader->bytes_read() - reading.bytes_counted;
  reading.bytes_counted += bytes;
  bytes_given_ += bytes;
  has_moves_ = false;
  auto decoder = std::move((*piece)->decoder);
  // Snowplow's archives have folders such as run=2026-03-01, and its table no such column.
  if (!options_.format.snowplow) decoder = WithFolderFields(std::move(decoder), reading.file.name);
  return Chunk{.origin = reading.file.name,
               .records = std::move((*piece)->records),
               .decoder = std::move(decoder),
               .advances = ledger_.TakeAdvances(),
               .input_bytes = bytes};
}

Status FileWalk::FinishActive() {
  Reading reading = *std::exchange(active_, std::nullopt);
  const FilePosition position = reading.reader->position();
  const int64_t lines_left = reading.reader->lines_left();
  if (reading.has_position) {
    // A new stamp alone is worth no snapshot. It waits for the next chunk.
    has_moves_ = has_moves_ || (reading.gave_records && !options_.follow);
    ledger_.Set(reading.key, position);
    const bool is_skipped = is_first_listing_ && !reading.gave_records && lines_left == 0;
    files_skipped_ += is_skipped && reading.key == KeyOf(reading.file.location) ? 1 : 0;
  }

  const std::string line = Concat("line ", position.count + 1);
  if (lines_left == 0) {
    troubles_.erase(reading.key);
  } else if (options_.follow) {
    NoteTrouble(reading.key, Concat(reading.file.name, ": waiting for the end of ", line), false);
  } else if (lines_left == 1 && !options_.all_or_nothing) {
    Log(LogLevel::kWarning,
        Concat(reading.file.name, ": ", line, " is unfinished, so it is left for a later run"));
  } else {
    return Refuse(reading.key, reading.file,
                  Error(ErrorKind::kFatal, "the file ends inside the record that starts on ", line,
                        ". If it is not still being written, look there for a quote or a bracket "
                        "that is never closed. Then run the command again"));
  }
  if (reading.has_position && reading.reader->is_growing()) {
    reading.last_active = clock_.Elapsed();
    const std::string key = reading.key;
    idle_.insert_or_assign(key, std::move(reading));
    if (idle_.size() > kMaxIdleReaders) {
      idle_.erase(std::ranges::min_element(
          idle_, {}, [](const auto& entry) { return entry.second.last_active; }));
    }
  }
  return Status::OK();
}

void FileWalk::Retire(const std::string& key) {
  const FilePosition* position = ledger_.Find(key);
  if (position == nullptr) return;
  const std::string retired = RetiredKey(key, *position);
  ledger_.Move(key, retired);
  if (auto open = idle_.extract(key)) {
    open.mapped().key = retired;
    idle_.insert_or_assign(retired, std::move(open.mapped()));
  }
}

void FileWalk::CloseIdleReaders() {
  std::erase_if(idle_, [&](const auto& entry) {
    return !listed_.contains(entry.first) && !entry.second.reader->has_news() &&
           clock_.Elapsed() > entry.second.last_active + kUnlistedPatience;
  });
}

void FileWalk::Abandon() {
  active_.reset();
  queue_.clear();
  bytes_queued_ = 0;
  has_moves_ = false;
}

Status FileWalk::Refuse(const std::string& key, const InputFile& file, const Status& cause) {
  Status named = Naming(file.name, cause);
  if (options_.all_or_nothing || KindOf(cause) == ErrorKind::kRetryable) return named;
  // What follows under this key would take the place of a position that is not at its end.
  DropSuccessors(key);
  NoteTrouble(key, named.message(), /*is_refusal=*/true);
  return Status::OK();
}

void FileWalk::NoteTrouble(const std::string& key, std::string message, bool is_refusal) {
  Trouble& trouble = troubles_[key];
  if (trouble.message == message) return;
  trouble = {.message = std::move(message), .is_refusal = is_refusal, .since = clock_.Elapsed()};
}

void FileWalk::LogLastingTroubles() {
  std::erase_if(troubles_, [&](const auto& entry) { return !listed_.contains(entry.first); });
  for (auto& [key, trouble] : troubles_) {
    if (trouble.is_logged || clock_.Elapsed() < trouble.since + kTroublePatience) continue;
    Log(trouble.is_refusal ? LogLevel::kWarning : LogLevel::kInfo, trouble.message);
    trouble.is_logged = true;
  }
}

SourceStatus FileWalk::status() const {
  const int64_t bytes_in_hand =
      active_ ? std::max<int64_t>(active_->file.stamp.size - active_->bytes_counted, 0) : 0;
  SourceStatus status = {.total_bytes = bytes_given_ + bytes_in_hand + bytes_queued_,
                         .files_skipped = files_skipped_};
  for (const auto& [key, trouble] : troubles_) {
    if (trouble.is_refusal && (trouble.is_logged || !options_.follow)) {
      status.refused.push_back(trouble.message);
    }
  }
  return status;
}

}  // namespace frazil::files
