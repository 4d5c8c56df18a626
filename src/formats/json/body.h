// The records of a small text that is all there, such as a request's body.
#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace frazil {

// Takes one object, an array of them, or JSON Lines. What is broken among them is given as a record
// too, for the decoder to reject. Fails if there is text, and none of it looks like an object.
Result<std::vector<std::string_view>> SplitJsonBody(std::string_view text, size_t max_records);

}  // namespace frazil
