#include "base/memory.h"

#include <arrow/memory_pool.h>
#include <malloc.h>
#include <sys/prctl.h>

namespace frazil {

void ReturnFreeMemory() {
  arrow::default_memory_pool()->ReleaseUnused();
  malloc_trim(0);
}

void DoWithoutHugePages() { prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0); }

int64_t AllocatedBytes() {
  const struct mallinfo2 heaps = mallinfo2();
  return static_cast<int64_t>(heaps.uordblks + heaps.hblkhd) +
         arrow::default_memory_pool()->bytes_allocated();
}

}  // namespace frazil
