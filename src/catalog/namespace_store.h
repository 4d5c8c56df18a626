// What a catalog that Frazil keeps itself offers beside the Catalog seam: namespaces of their own.
#pragma once

#include <optional>

#include "base/error.h"
#include "base/properties.h"
#include "catalog/table_name.h"

namespace frazil {

// Safe to share between threads.
class NamespaceStore {
 public:
  virtual ~NamespaceStore() = default;

  // Nothing if there is no such namespace.
  virtual Result<std::optional<Properties>> LoadNamespace(const Namespace& levels) = 0;

  // Creates it if it is missing. With nothing it forgets the namespace, which stays as long as it
  // holds a table or another namespace.
  virtual Status SaveNamespace(const Namespace& levels,
                               const std::optional<Properties>& properties) = 0;
};

}  // namespace frazil
