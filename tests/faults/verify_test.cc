#include <optional>
#include <string>

#include "base/testing.h"
#include "faults/stream.h"
#include "pipeline/router.h"

namespace frazil::faults {
namespace {

TEST(Verify, FindsThatPendingDeadLettersAreGone) {
  for (const StreamShape& shape :
       {StreamShape{.partitions = 1, .events = 9, .has_broken_records = true},
        StreamShape{.partitions = 1, .has_broken_records = true, .is_routed = true}}) {
    const Stream stream(shape, /*seed=*/4);
    const SinkOptions options = stream.Options();
    Lake lake;
    // As a sink leaves it that is killed right after its commit.
    std::optional<Lake> left;
    lake.on_commit = [&](const Table& table) {
      const bool has_batch =
          table.name == ProgressHolderOf(options.table) && table.metadata->Head() != nullptr;
      if (has_batch && !left) left = lake;
    };
    Process process(lake);
    const auto source = OpenStream(stream, {.chunk_size = [] { return 100; }});
    ASSERT_OK(Sink(*process.catalog, process.clock, *source, options).Run());
    ASSERT_TRUE(left.has_value());
    ASSERT_OK(VerifyAll(*left));

    std::erase_if(left->files,
                  [](const auto& file) { return file.first.contains("_dead_letters/data/"); });
    EXPECT_THAT(VerifyAll(*left).message(), testing::HasSubstr("holds dead letters of sink load"));
  }
}

}  // namespace
}  // namespace frazil::faults
