#pragma once

#include <cstdint>

namespace frazil {

// Has the allocators give the system what is free. Left alone, each thread's heap stays as large
// as it has ever been, and a process that runs for weeks ends up holding the sum of those peaks.
// It takes milliseconds, so call it after a burst of work, not on a hot path.
void ReturnFreeMemory();

// The kernel would fill the gaps that were given back, to make huge pages of them. And on a virtual
// machine a fresh one may have to come from the host, which costs a short run a tenth of its time.
void DoWithoutHugePages();

// What is allocated and not freed. It takes every heap's lock in turn.
int64_t AllocatedBytes();

}  // namespace frazil
