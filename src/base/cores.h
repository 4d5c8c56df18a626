#pragma once

namespace frazil {

// The cores that this process can keep busy, given its affinity and its container's CPU quota.
int UsableCores();

// For `top -H` and profilers. The system keeps 15 bytes of it.
void NameThisThread(const char* name);

}  // namespace frazil
