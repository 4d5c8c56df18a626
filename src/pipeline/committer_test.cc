#include "pipeline/committer.h"

#include <filesystem>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "base/log.h"
#include "base/random.h"
#include "base/testing.h"
#include "catalog/faults.h"
#include "catalog/sql/sql_catalog.h"
#include "catalog/sql/sqlite.h"
#include "iceberg/evolution.h"
#include "pipeline/progress.h"
#include "storage/local.h"
#include "table/snapshot_files.h"

namespace frazil {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Optional;
using testing::UnorderedElementsAre;

iceberg::Schema Longs(const std::vector<std::string>& names) {
  iceberg::Schema schema;
  for (const std::string& name : names) {
    schema.fields.push_back({.name = name, .type = {.kind = iceberg::TypeKind::kLong}});
  }
  return iceberg::WithFreshIds(schema);
}

// A warehouse in which each data file holds one word, its batch's input.
class CommitterTest : public testing::Test {
 protected:
  // Each injected fault would leave a warning.
  CommitterTest() {
    SetLogOutput([](std::string_view) {});
  }
  ~CommitterTest() override { SetLogOutput({}); }

  CommitterOptions Options() const {
    return {.table = name_,
            .dead_letters = DeadLetterTableName(name_),
            .sink = "load",
            .source = "files"};
  }

  std::unique_ptr<Committer> Open(Catalog& catalog) {
    return Must(Committer::Open(catalog, clock_, Options()));
  }

  Result<Batch> Write(Committer& committer, const std::string& input,
                      const std::vector<std::string>& columns = {"a"}) {
    if (!committer.table()) ARROW_RETURN_NOT_OK(committer.Stage({.schema = Longs(columns)}));
    const Table table = committer.table().value();
    const iceberg::TableMetadata& metadata = *table.metadata;
    const std::string path = metadata.location + "/data/" + RandomUuid();
    ARROW_RETURN_NOT_OK(table.storage->Write(path, input));
    return Batch{
        .id = RandomUuid(),
        .schema = iceberg::MergeByName(metadata.schema(), Longs(columns), metadata.last_column_id),
        .files = {{.path = path, .records = 1, .size = std::ssize(input)}},
        .advances = {{input, {.to = "done"}}}};
  }

  void Load(Committer& committer, const std::string& input) {
    EXPECT_EQ(Must(committer.Commit(Must(Write(committer, input)))).stale, std::nullopt);
  }

  // What a run does with the inputs that are not loaded yet, each with one dead letter.
  Status RunAll(Catalog& catalog, const std::vector<std::string>& inputs) {
    ARROW_ASSIGN_OR_RAISE(const auto committer, Committer::Open(catalog, clock_, Options()));
    ARROW_ASSIGN_OR_RAISE(const Positions loaded, committer->LoadPositions());
    for (const std::string& input : inputs) {
      if (loaded.contains(input)) continue;
      ARROW_ASSIGN_OR_RAISE(Batch batch, Write(*committer, input));
      DeadLetterWriter letters(catalog, clock_, DeadLetterTableName(name_),
                               {.memory_bytes = 8 << 20});
      ARROW_RETURN_NOT_OK(letters.Add({.source = input, .error = "bad \xff", .record = "\xff"}));
      ARROW_ASSIGN_OR_RAISE(batch.dead_letters, std::move(letters).Finish());
      ARROW_ASSIGN_OR_RAISE(const CommitOutcome outcome, committer->Commit(std::move(batch)));
      EXPECT_EQ(outcome.stale, std::nullopt);
    }
    return Status::OK();
  }

  // The contents of the table's live files, all of which have to be there.
  std::vector<std::string> Contents(const TableName& name) {
    const Table table = Must(real_->Load(name)).value();
    std::vector<std::string> contents;
    if (table.metadata->Head() == nullptr) return contents;
    for (const auto& file :
         Must(LiveFiles(*table.storage, *table.metadata, *table.metadata->Head()))) {
      contents.push_back(Must(table.storage->Read(file.path)));
    }
    return contents;
  }

  TemporaryFolder folder_;
  const std::filesystem::path warehouse_ = folder_.path() / "warehouse";
  const TableName name_{.namespace_levels = {"n"}, .name = "t"};
  InstantClock clock_;
  Faults faults_;
  const std::shared_ptr<Catalog> real_ =
      MakeSqlCatalog(MakeSqliteConnection(warehouse_ / "catalog.db"), MakeLocalStorage(), clock_,
                     {.name = "frazil", .warehouse = warehouse_});
  const std::unique_ptr<FaultyCatalog> faulty_ = std::make_unique<FaultyCatalog>(real_, faults_);
};

TEST_F(CommitterTest, FindsABatchWithoutPositionsAfterALostReply) {
  const auto committer = Open(*faulty_);
  for (const char* input : {"creates", "appends"}) {
    Batch batch = Must(Write(*committer, input));
    batch.advances.clear();
    faulty_->OnNextCommit([](const auto& commit) {
      ARROW_RETURN_NOT_OK(commit());
      return Error(ErrorKind::kCommitUnknown, "reply lost");
    });
    EXPECT_TRUE(Must(committer->Commit(std::move(batch))).snapshot);
  }
  EXPECT_THAT(Contents(name_), UnorderedElementsAre("creates", "appends"));
}

TEST_F(CommitterTest, TakesALateCommitOnce) {
  ASSERT_OK(RunAll(*real_, {"x"}));
  std::function<Status()> held;
  faulty_->OnNextCommit([&](const auto& commit) {
    held = commit;
    return Error(ErrorKind::kCommitUnknown, "timed out");
  });
  // It lands after the writer has reloaded the table and planned again.
  faulty_->OnNextCommit([&](const auto& commit) {
    EXPECT_TRUE(held().ok());
    return commit();
  });
  ASSERT_OK(RunAll(*faulty_, {"y"}));
  EXPECT_THAT(Contents(name_), UnorderedElementsAre("x", "y"));
  EXPECT_EQ(Contents(DeadLetterTableName(name_)).size(), 2);
}

TEST_F(CommitterTest, CommitsOnceThoughOthersGetInFirst) {
  const auto other = Open(*real_);
  Load(*other, "0");
  for (const char* input : {"1", "2", "3", "4", "5"}) {
    faulty_->OnNextCommit([&, input](const auto& commit) {
      Load(*other, input);
      return commit();
    });
  }
  Load(*Open(*faulty_), "x");
  EXPECT_THAT(Contents(name_), UnorderedElementsAre("0", "1", "2", "3", "4", "5", "x"));
  EXPECT_EQ(Must(Open(*real_)->LoadPositions()).size(), 7);
}

TEST_F(CommitterTest, FencesAWriterThatWasOvertaken) {
  const auto slow = Open(*real_);
  const Batch batch = Must(Write(*slow, "x"));
  ASSERT_OK(RunAll(*real_, {"x", "y", "z"}));
  EXPECT_THAT(Must(slow->Commit(batch)).stale, Optional(HasSubstr("position of x")));
  EXPECT_FALSE(std::filesystem::exists(batch.files[0].path));
  EXPECT_THAT(Contents(name_), UnorderedElementsAre("x", "y", "z"));
}

TEST_F(CommitterTest, JoinsATableThatAnotherCreatedOnlyIfTheIdsAgree) {
  const auto same = Open(*real_);
  const auto swapped = Open(*real_);
  const auto late = Open(*real_);
  const Batch fits = Must(Write(*same, "fits", {"a", "b"}));
  const Batch clashes = Must(Write(*swapped, "clashes", {"b", "a"}));
  Load(*Open(*real_), "first");

  const CommitOutcome joined = Must(same->Commit(fits));
  EXPECT_THAT(joined.table->metadata->schema().fields,
              ElementsAre(testing::Field(&iceberg::Field::name, "a"),
                          testing::Field(&iceberg::Field::name, "b")));
  EXPECT_TRUE(Must(swapped->Commit(clashes)).stale);
  EXPECT_FALSE(Must(late->Stage({.schema = Longs({"a"})})));
  EXPECT_THAT(Contents(name_), UnorderedElementsAre("first", "fits"));
}

TEST_F(CommitterTest, RefusesATableThatWasDroppedAndCreatedAgain) {
  const auto committer = Open(*real_);
  Load(*committer, "old");
  const Batch batch = Must(Write(*committer, "x"));
  ASSERT_OK(MakeSqliteConnection(warehouse_ / "catalog.db")->Run("DELETE FROM iceberg_tables"));
  Load(*Open(*real_), "new");
  EXPECT_THAT(FailureOf(committer->Commit(batch)), HasSubstr("dropped"));
  EXPECT_THAT(Contents(name_), ElementsAre("new"));
}

TEST_F(CommitterTest, MakesNoSnapshotWhenIdle) {
  const auto committer = Open(*real_);
  EXPECT_FALSE(Must(committer->Commit({.id = "1"})).table);
  EXPECT_FALSE(std::filesystem::exists(warehouse_));
  Load(*committer, "x");
  EXPECT_FALSE(Must(committer->Commit({.id = "2"})).snapshot);
  EXPECT_EQ(Must(real_->Load(name_)).value().metadata->snapshots.size(), 1);
}

TEST_F(CommitterTest, HoldsAdvancesUntilThereIsATable) {
  const auto committer = Open(*real_);
  ASSERT_OK(committer->Commit({.id = "1", .advances = {{"x", {.to = "1"}}, {"y", {.to = "1"}}}}));
  Batch batch = Must(Write(*committer, "x"));
  batch.advances["x"].from = "1";
  EXPECT_TRUE(Must(committer->Commit(batch)).snapshot);
  EXPECT_EQ(Must(committer->LoadPositions()), (Positions{{"x", "done"}, {"y", "1"}}));
}

TEST_F(CommitterTest, ReplaceLeavesOnlyItsOwnRowsAndPositions) {
  ASSERT_OK(RunAll(*real_, {"x", "y"}));
  CommitterOptions options = Options();
  options.replace = true;
  const auto committer = Must(Committer::Open(*real_, clock_, options));
  EXPECT_THAT(Must(committer->LoadPositions()), IsEmpty());
  Load(*committer, "y");
  EXPECT_THAT(Contents(name_), ElementsAre("y"));
  EXPECT_EQ(Must(Open(*real_)->LoadPositions()), (Positions{{"y", "done"}}));

  ASSERT_OK(committer->Commit({.id = "empty"}));
  EXPECT_THAT(Contents(name_), IsEmpty());
}

TEST_F(CommitterTest, StopsAtAnotherSourceOrARenamedSink) {
  ASSERT_OK(RunAll(*real_, {"x"}));
  EXPECT_THAT(FailureOf(Committer::Open(*real_, clock_,
                                        {.table = name_, .sink = "load", .source = "topic 7"})),
              HasSubstr("its source is now \"topic 7\""));

  const auto renamed =
      Must(Committer::Open(*real_, clock_, {.table = name_, .sink = "new", .source = "files"}));
  Load(*renamed, "y");
  EXPECT_THAT(FailureOf(renamed->Commit(Must(Write(*renamed, "x")))),
              HasSubstr("sink load has loaded x already"));
}

TEST_F(CommitterTest, KeepsLongListsOfPositionsOutOfTheRecord) {
  SeedRandom(7);
  const auto committer = Open(*real_);
  Load(*committer, "x");
  Positions expected = {{"x", "done"}};
  for (const int keys : {20'000, 100, 100, 100, 1, 700, 700, 700, 100, 100, 100, 3000, 1}) {
    Batch batch{.id = RandomUuid()};
    for (int i = 0; i < keys; ++i) {
      const std::string key = Concat("file:///some/folder/", RandomBits() % 25'000, ".json");
      if (batch.advances.contains(key)) continue;
      Advance& advance = batch.advances[key];
      if (expected.contains(key)) advance.from = expected[key];
      expected.erase(key);
      if (RandomBits() % 4 != 0) advance.to = expected[key] = RandomUuid();
    }
    ASSERT_EQ(Must(committer->Commit(std::move(batch))).stale, std::nullopt);
    const Properties properties = committer->table().value().metadata->properties;
    const std::string& record = properties.at("frazil.progress.main.load");
    EXPECT_LT(record.size(), 16'000);
    EXPECT_LE(Must(ParseProgress(record)).segments.size(), 5);
  }
  EXPECT_TRUE(Must(Open(*real_)->LoadPositions()) == expected);
}

}  // namespace
}  // namespace frazil
