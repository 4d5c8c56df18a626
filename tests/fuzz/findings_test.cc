// Each file in findings/TARGET/ is an input that has crashed or hung that parser.
#include <filesystem>

#include "base/log.h"
#include "base/testing.h"
#include "fuzz/targets.h"
#include "storage/local.h"

namespace frazil::fuzz {
namespace {

// A target ends the process if what it is given makes a parser misbehave.
TEST(Fuzzers, FindingsAreMended) {
  SetLogOutput([](std::string_view) {});
  const auto storage = MakeLocalStorage();
  const auto findings = Must(storage->List(FRAZIL_FINDINGS));
  ASSERT_THAT(findings, testing::Not(testing::IsEmpty()));
  for (const StoredFile& file : findings) {
    const Target* target =
        FindTarget(std::filesystem::path(file.location).parent_path().filename().native());
    ASSERT_NE(target, nullptr) << file.location;
    target->run(Must(storage->Read(file.location)));
  }
  SetLogOutput({});
}

}  // namespace
}  // namespace frazil::fuzz
