// Work that mostly waits, on a store or a catalog, done side by side.
#pragma once

#include <cstddef>
#include <functional>
#include <future>

#include "base/error.h"

namespace frazil {

// Calls `work` with each index below `count`, on a few threads of its own, so `work` may wait for
// Arrow's pools. After a failure it starts no more, and returns the first.
Status ForEachSideBySide(size_t count, const std::function<Status(size_t index)>& work);

// It is 8 until this is called. With 1 the order of the calls is repeatable.
void SetSideBySideThreads(size_t count);

// How to launch such work singly.
std::launch SideBySide();

}  // namespace frazil
