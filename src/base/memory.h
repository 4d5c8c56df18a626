#pragma once

namespace frazil {

// Has the allocators give the system what is free. Left alone, each thread's heap stays as large
// as it has ever been, and a process that runs for weeks ends up holding the sum of those peaks.
// It takes milliseconds, so call it after a burst of work, not on a hot path.
void ReturnFreeMemory();

}  // namespace frazil
