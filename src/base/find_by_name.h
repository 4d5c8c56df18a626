// The one rule by which a name finds a field or a column.
#pragma once

#include <algorithm>
#include <span>
#include <string_view>

#include "base/text.h"

namespace frazil {

// The item of this name, else of this name in another letter case; or null.
template <typename Item>
const Item* FindByName(std::span<const Item> items, std::string_view name) {
  auto found = std::ranges::find(items, name, &Item::name);
  if (found == items.end()) {
    found = std::ranges::find_if(
        items, [&](const Item& item) { return EqualsIgnoringCase(item.name, name); });
  }
  return found == items.end() ? nullptr : &*found;
}

}  // namespace frazil
