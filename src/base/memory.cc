#include "base/memory.h"

#include <arrow/memory_pool.h>
#include <malloc.h>

namespace frazil {

void ReturnFreeMemory() {
  arrow::default_memory_pool()->ReleaseUnused();
  malloc_trim(0);
}

}  // namespace frazil
