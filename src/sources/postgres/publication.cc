// The source that copies a publication's tables, and then follows their changes.
//
// Its slot exists before any copy begins. Each table is then copied as of a later point of the log,
// and the stream passes over its changes before that point. So one rule serves the first start, a
// copy that was cut short, and a table that is added later.
#include <algorithm>
#include <chrono>
#include <deque>
#include <map>
#include <tuple>
#include <utility>

#include <xxhash.h>

#include "base/log.h"
#include "base/random.h"
#include "sources/postgres/change_stream.h"
#include "sources/postgres/copy.h"
#include "sources/postgres/postgres_source.h"
#include "sources/postgres/usable_tables.h"
#include "sources/rewinding.h"

namespace frazil::postgres {
namespace {

constexpr Duration kRefreshInterval = std::chrono::seconds(5);

// The keys of its positions.
constexpr const char* kServerKey = "server";
constexpr const char* kSlotKey = "slot";  // How many it has lost.
constexpr const char* kLsnKey = "lsn";
constexpr const char* kTimelineKey = "timeline";
// The LSN of its copy, and its last filled column.
constexpr std::string_view kTablePrefix = "table ";
// Of a table that has left: the LSN of its copy, and one past its last change.
constexpr std::string_view kLeftPrefix = "left ";

// A table that is renamed has another target, and one that has joined the publication anew may have
// changed unseen. Both are copied again.
std::string KeyOf(const PublishedTable& table) {
  return Concat(kTablePrefix, table.oid, " ", table.membership, " ", table.full_name());
}

// From either kind of key.
PublishedTable TableIn(std::string_view key) {
  const auto take = [&](char end) {
    const std::string_view part = key.substr(0, key.find(end));
    key.remove_prefix(std::min(key.size(), part.size() + 1));
    return part;
  };
  take(' ');
  PublishedTable table{.oid = static_cast<uint32_t>(ParseInteger(take(' ')).value_or(0))};
  table.membership = ParseInteger(take(' ')).value_or(0);
  table.schema = take('.');
  table.name = key;
  return table;
}

std::string SlotName(const std::string& reader, int64_t lost_slots) {
  constexpr size_t kShownBytes = 40;
  std::string name = ToLower(reader.substr(0, kShownBytes));
  std::ranges::replace_if(name, [](char c) { return !IsDigit(c) && (c < 'a' || c > 'z'); }, '_');
  if (reader.size() > kShownBytes) name += Concat("_", XXH32(reader.data(), reader.size(), 0));
  return lost_slots == 0 ? name : Concat(name, "_", lost_slots);
}

// Where the history of timeline `current` leaves `earlier`. 0 if it was never on it.
Result<Lsn> EndOfTimeline(const Endpoint& endpoint, int64_t earlier, int64_t current) {
  ARROW_ASSIGN_OR_RAISE(PostgresConnection connection, endpoint.Connect(/*replicates=*/true));
  ARROW_ASSIGN_OR_RAISE(
      const auto row, CopyStream(std::move(connection)).Run(Concat("TIMELINE_HISTORY ", current)));
  // Each line has a timeline, its end and a reason, between tabs.
  const std::string history = row.size() < 2 ? "" : "\n" + row[1];
  const std::string start = Concat("\n", earlier, "\t");
  const size_t at = history.find(start);
  return at == std::string::npos ? 0 : ParseLsn(history.substr(at + start.size()));
}

class Publication final : public Source {
 public:
  Publication(PublicationOptions options, Clock& clock)
      : options_(std::move(options)), clock_(clock) {}

  std::string identity() const override { return "postgres"; }

  Status Seek(Positions committed) override {
    copying_.reset();
    stream_.reset();
    snapshot_.reset();
    ready_.clear();
    unacknowledged_.clear();
    advances_.clear();
    copied_.clear();
    positions_ = std::move(committed);
    ARROW_ASSIGN_OR_RAISE(PostgresConnection connection, options_.endpoint.Connect());
    server_.emplace(std::move(connection));
    ARROW_RETURN_NOT_OK(server_->CheckWalLevel() & server_->CheckMayReplicate());
    // Before the slot, which would keep the server's log for nothing.
    ARROW_RETURN_NOT_OK(UsableTables(*server_, options_));
    ARROW_RETURN_NOT_OK(SettleSlot());
    if (options_.to_end && !end_) ARROW_RETURN_NOT_OK(server_->FlushedLsn().Value(&end_));
    ARROW_ASSIGN_OR_RAISE(
        stream_, ChangeStream::Start(options_.endpoint, slot_, options_.publication,
                                     ParseLsn(Position(kLsnKey)), *server_, copied_, clock_));
    return Refresh();
  }

  Result<std::optional<Chunk>> Read(int64_t max_bytes, Duration wait) override {
    if (ready_.empty()) ARROW_RETURN_NOT_OK(Fill(max_bytes, wait));
    if (ready_.empty()) return std::nullopt;
    Chunk chunk = std::move(ready_.front());
    ready_.pop_front();
    chunk.serial = ++serial_;
    unacknowledged_[serial_] = chunk.is_mid_transaction ? 0 : ParseLsn(Position(kLsnKey));
    return chunk;
  }

  bool at_end() const override {
    const bool is_done = end_ && stream_ && stream_->reached() >= *end_ &&
                         !stream_->is_in_transaction() && !copying_ && uncopied_.empty();
    return ready_.empty() && (is_stopped_ || is_done);
  }

  // What is left of the transactions in hand is given, so that they can be committed.
  void Stop() override { is_stopped_ = true; }

  void Acknowledge(int64_t serial) override {
    const auto end = unacknowledged_.upper_bound(serial);
    Lsn lsn = 0;
    for (auto chunk = unacknowledged_.begin(); chunk != end; ++chunk)
      lsn = std::max(lsn, chunk->second);
    unacknowledged_.erase(unacknowledged_.begin(), end);
    // A lost connection shows in the next Read.
    if (stream_) std::ignore = stream_->Confirm(IsIdle() ? stream_->reached() : lsn);
  }

  SourceStatus status() const override { return {}; }

 private:
  struct Copying {
    Copying(PublishedTable table, const Relation& relation, const Endpoint& endpoint, CopyPlan plan)
        : table(std::move(table)),
          lsn(plan.lsn),
          decoder(MakeRelationDecoder(relation)),
          copy(endpoint, std::move(plan)) {}

    PublishedTable table;
    Lsn lsn;
    std::shared_ptr<const Decoder> decoder;
    Copy copy;
  };

  // It lasts for as long as its connection does nothing else.
  struct Snapshot {
    CopyStream keeper;
    std::string name;
    Lsn lsn = 0;
  };

  std::string Position(const std::string& key) const {
    const auto found = positions_.find(key);
    return found == positions_.end() ? "" : found->second;
  }

  // Goes out with the next chunk that a commit may follow.
  void Move(const std::string& key, std::optional<std::string> to) {
    const auto old = positions_.find(key);
    const auto from = old == positions_.end() ? std::nullopt : std::optional(old->second);
    if (from == to) return;
    Advance& advance = advances_.try_emplace(key, Advance{from}).first->second;
    advance.to = to;
    if (advance.from == to) advances_.erase(key);
    to ? void(positions_[key] = *to) : void(positions_.erase(key));
  }

  void EndTransactions() {
    Move(kLsnKey, FormatLsn(stream_->reached()));
    ready_.push_back({.origin = options_.publication, .advances = std::exchange(advances_, {})});
    has_open_changes_ = false;
  }

  bool IsIdle() const {
    return unacknowledged_.empty() && ready_.empty() && !has_open_changes_ && !copying_;
  }

  // As after a restore, or the promotion of a standby that lagged.
  Result<bool> HasGoneBack(int64_t timeline) {
    const Lsn committed = ParseLsn(Position(kLsnKey));
    ARROW_ASSIGN_OR_RAISE(const Lsn flushed, server_->FlushedLsn());
    if (flushed < committed && timeline == 0) {
      return Error(ErrorKind::kRetryable, "the standby has yet to replay its log up to ",
                   FormatLsn(committed));
    }
    const int64_t before = ParseInteger(Position(kTimelineKey)).value_or(0);
    if (flushed < committed || timeline == 0 || before == 0 || timeline == before)
      return flushed < committed;
    if (timeline < before) return true;
    ARROW_ASSIGN_OR_RAISE(const Lsn end, EndOfTimeline(options_.endpoint, before, timeline));
    return end < committed;
  }

  // Empty if there is none.
  Result<std::string_view> FindLoss(const std::optional<SlotState>& slot, const std::string& server,
                                    int64_t timeline) {
    if (positions_.contains(kLsnKey)) {
      if (Position(kServerKey) != server) return "the database is not the one that was copied";
      if (!slot) return "the replication slot is gone";
      ARROW_ASSIGN_OR_RAISE(const bool has_gone_back, HasGoneBack(timeline));
      if (has_gone_back)
        return "the database has lost changes that were copied, as in a restore or a failover";
    }
    return slot && slot->is_lost ? "the replication slot has lost changes" : "";
  }

  Status DropSlot() {
    return Ask(server_->connection(), "SELECT pg_drop_replication_slot($1)", {slot_}).status();
  }

  Status SettleSlot() {
    has_open_changes_ = false;
    const std::string no_replay(kNoReplayKey);
    const bool is_rolled_back = Position(no_replay) == kRolledBack;
    if (is_rolled_back) positions_[no_replay] = "";
    ARROW_ASSIGN_OR_RAISE(const std::string server, server_->SystemId());
    int64_t lost_slots = ParseInteger(Position(kSlotKey)).value_or(0);
    slot_ = SlotName(options_.reader, lost_slots);
    ARROW_ASSIGN_OR_RAISE(std::optional<SlotState> slot, server_->FindSlot(slot_));
    const bool has_progress = positions_.contains(kLsnKey);
    ARROW_ASSIGN_OR_RAISE(const int64_t timeline, server_->Timeline());
    ARROW_ASSIGN_OR_RAISE(std::string_view loss, FindLoss(slot, server, timeline));
    if (is_rolled_back)
      loss = "the table was rolled back, and Postgres no longer has the changes since then";
    if (!loss.empty()) {
      if (has_progress && !options_.copies_again_if_lost) {
        return Error(ErrorKind::kFatal, loss, " (slot ", slot_,
                     "). To copy all tables again, give the source ON LOST SLOT = 'copy_again'");
      }
      if (has_progress) Log(LogLevel::kWarning, Concat(loss, "; copying all tables again"));
      if (slot) ARROW_RETURN_NOT_OK(DropSlot());
      for (const auto& [key, position] : Positions(positions_)) Move(key, std::nullopt);
      // Under the old name, a kill before the next commit would hide the loss.
      slot_ = SlotName(options_.reader, lost_slots += has_progress ? 1 : 0);
      ARROW_ASSIGN_OR_RAISE(slot, server_->FindSlot(slot_));
      if (slot && slot->is_lost) {
        ARROW_RETURN_NOT_OK(DropSlot());
        slot.reset();
      }
    }
    Move(kServerKey, server);
    Move(kTimelineKey, std::to_string(timeline));
    Move(kSlotKey, std::to_string(lost_slots));
    Move(no_replay, "");
    if (slot) return Status::OK();
    return Ask(server_->connection(), "SELECT pg_create_logical_replication_slot($1, 'pgoutput')",
               {slot_})
        .status();
  }

  Status Refresh() {
    next_refresh_ = clock_.Elapsed() + kRefreshInterval;
    ARROW_ASSIGN_OR_RAISE(const auto tables, UsableTables(*server_, options_));
    Positions others = positions_;
    copied_.clear();
    uncopied_.clear();
    for (const PublishedTable& table : tables) {
      others.erase(KeyOf(table));
      const std::string position = Position(KeyOf(table));
      // A column that was added with a default has changed rows, and the log says nothing of it.
      const bool is_copied =
          !position.empty() &&
          ParseInteger(position.substr(position.find(' ') + 1)) >= table.last_filled_column;
      is_copied ? void(copied_[table.oid] = {table, ParseLsn(position)})
                : uncopied_.push_back(table);
      // The stream will pass over its changes, so a restart must not take it for copied.
      if (!is_copied) Move(KeyOf(table), std::nullopt);
    }
    for (const auto& [key, position] : others) {
      if (key.starts_with(kTablePrefix) || key.starts_with(kLeftPrefix)) {
        ARROW_RETURN_NOT_OK(SeeOff(key, position, tables));
      }
    }
    // A table that has left must not count as copied when it comes back.
    if (uncopied_.empty() && !advances_.empty()) EndTransactions();
    return Status::OK();
  }

  // The slot may still hold changes of a table that has left, or was dropped. They count unless its
  // target is another's now.
  Status SeeOff(const std::string& key, const std::string& position,
                const std::vector<PublishedTable>& tables) {
    const PublishedTable table = TableIn(key);
    Move(key, std::nullopt);
    const auto takes_its_place = [&](const PublishedTable& other) {
      return other.oid == table.oid ||
             TargetOf(other, options_.upserted_table) == TargetOf(table, options_.upserted_table);
    };
    if (std::ranges::any_of(tables, takes_its_place)) return Status::OK();
    Lsn until = ParseLsn(position.substr(position.find(' ') + 1));
    if (key.starts_with(kTablePrefix)) ARROW_RETURN_NOT_OK(server_->FlushedLsn().Value(&until));
    if (stream_->reached() >= until) return Status::OK();
    const Lsn copied_at = ParseLsn(position);
    copied_[table.oid] = {table, copied_at};
    Move(Concat(kLeftPrefix, key.substr(key.find(' ') + 1)),
         Concat(FormatLsn(copied_at), " ", FormatLsn(until)));
    return Status::OK();
  }

  Status Fill(int64_t max_bytes, Duration wait) {
    if (copying_) return ContinueCopy(wait);
    if (!stream_->is_in_transaction()) {
      if (uncopied_.empty() && clock_.Elapsed() >= next_refresh_) ARROW_RETURN_NOT_OK(Refresh());
      if (!uncopied_.empty()) return StartCopy(max_bytes);
      if (!ready_.empty()) return Status::OK();
    }
    const Status read = stream_->Read(max_bytes, wait, end_, ready_);
    // After a failure the stream has reached further than it has given.
    has_open_changes_ = has_open_changes_ || !ready_.empty() || !read.ok();
    ARROW_RETURN_NOT_OK(read);
    if (has_open_changes_ && !stream_->is_in_transaction()) EndTransactions();
    return IsIdle() ? stream_->Confirm(stream_->reached()) : Status::OK();
  }

  Status TakeSnapshot() {
    ARROW_ASSIGN_OR_RAISE(PostgresConnection connection,
                          options_.endpoint.Connect(/*replicates=*/true));
    CopyStream keeper(std::move(connection));
    ARROW_RETURN_NOT_OK(keeper.LiftTransactionTimeout());
    ARROW_ASSIGN_OR_RAISE(const auto row,
                          keeper.Run(Concat("CREATE_REPLICATION_SLOT frazil_copy_", RandomBits(),
                                            " TEMPORARY LOGICAL pgoutput EXPORT_SNAPSHOT")));
    if (row.size() < 3 || row[2].contains('\''))
      return Error(ErrorKind::kFatal, "Postgres exported no snapshot");
    snapshot_ = Snapshot{std::move(keeper), row[2], ParseLsn(row[1])};
    return Status::OK();
  }

  Status StartCopy(int64_t chunk_bytes) {
    if (!snapshot_) ARROW_RETURN_NOT_OK(TakeSnapshot());
    const PublishedTable table = uncopied_.front();
    ARROW_ASSIGN_OR_RAISE(const Relation relation, server_->Describe(options_.publication, table));
    Log(LogLevel::kInfo,
        Concat("copying ", table.full_name(),
               relation.key->empty() ? ", which has no key and so becomes a log of changes" : ""));
    copying_.emplace(table, relation, options_.endpoint,
                     CopyPlan{SelectsOf(relation, table), snapshot_->name, snapshot_->lsn,
                              chunk_bytes, table.oid});
    uncopied_.pop_front();
    Pile start;
    start.Add(kStartOfCopy, "", snapshot_->lsn);
    ready_.emplace_back(ChunkFor(table, copying_->decoder)).records = start.Take();
    return Status::OK();
  }

  Status ContinueCopy(Duration wait) {
    ARROW_ASSIGN_OR_RAISE(
        std::optional<Records> records,
        WithContext(copying_->copy.Next(wait), "copying ", copying_->table.full_name()));
    const PublishedTable& table = copying_->table;
    if (records) {
      Chunk& chunk = ready_.emplace_back(ChunkFor(table, copying_->decoder));
      chunk.input_bytes =
          records->messages.back().value->end() - records->messages.front().value->begin();
      chunk.records = *std::move(records);
      chunk.has_distinct_keys = true;
    } else if (copying_->copy.at_end()) {
      copied_[table.oid] = {table, copying_->lsn};
      Move(KeyOf(table), Concat(FormatLsn(copying_->lsn), " ", table.last_filled_column));
      copying_.reset();
      if (uncopied_.empty()) snapshot_.reset();
      EndTransactions();
    }
    return Status::OK();
  }

  const PublicationOptions options_;
  Clock& clock_;
  std::optional<Server> server_;
  std::string slot_;
  std::optional<Lsn> end_;
  bool is_stopped_ = false;

  Positions positions_;  // As they will be once `advances_` and all chunks are committed.
  Advances advances_;
  CopiedTables copied_;
  std::deque<PublishedTable> uncopied_;
  Duration next_refresh_{};

  std::unique_ptr<ChangeStream> stream_;
  bool has_open_changes_ = false;  // Some were given since the last chunk that a commit may follow.
  std::optional<Snapshot> snapshot_;
  std::optional<Copying> copying_;

  std::deque<Chunk> ready_;
  int64_t serial_ = 0;
  std::map<int64_t, Lsn> unacknowledged_;  // By serial: what may then be confirmed.
};

}  // namespace

std::unique_ptr<Source> OpenPublication(PublicationOptions options, Clock& clock) {
  return std::make_unique<Publication>(std::move(options), clock);
}

}  // namespace frazil::postgres
