// libFuzzer's entry. FRAZIL_FUZZ_TARGET names the parser; tests/fuzz/run.py sets it.
#include <cstdint>
#include <cstdlib>

#include "base/error.h"
#include "base/log.h"
#include "fuzz/targets.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const frazil::fuzz::Target* const target = [] {
    frazil::SetLogOutput([](std::string_view) {});
    const char* name = std::getenv("FRAZIL_FUZZ_TARGET");
    return frazil::fuzz::FindTarget(name != nullptr ? name : "");
  }();
  FRAZIL_CHECK(target != nullptr);
  target->run({reinterpret_cast<const char*>(data), size});
  return 0;
}
