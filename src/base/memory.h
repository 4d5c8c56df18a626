#pragma once

#include <cstdint>

namespace frazil {

// Has the allocators give the system what is free. Left alone, each thread's heap stays as large
// as it has ever been, and a process that runs for weeks ends up holding the sum of those peaks.
// It takes milliseconds, so call it after a burst of work, not on a hot path.
void ReturnFreeMemory();

// For a process that mostly waits. The kernel would fill the gaps that were given back, to make
// huge pages of them.
void DoWithoutHugePages();

// What is allocated and not freed. It takes every heap's lock in turn.
int64_t AllocatedBytes();

}  // namespace frazil
