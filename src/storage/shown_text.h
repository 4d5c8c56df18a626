// What a server has said, for a message. Servers echo what they were sent, secrets included.
#pragma once

#include <string>
#include <string_view>

#include "base/properties.h"

namespace frazil {

// On one line, not too long, and without the value of any property that is a secret.
std::string ShownText(std::string_view text, const Properties& properties);

}  // namespace frazil
