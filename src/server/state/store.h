// The folder in which a server keeps its definitions. docs/serve.md has the stored form.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "server/state/key.h"
#include "sql/access/registry.h"
#include "sql/objects.h"

namespace frazil::server {

struct SavedObject {
  sql::ObjectKey key;
  std::string text;
  std::vector<sql::ObjectKey> uses;
};

struct SavedState {
  std::vector<SavedObject> objects;  // Each after those that it uses.
  sql::Registry registry;
};

// One thread at a time.
class StateStore {
 public:
  // Creates the folder if need be, and holds it against other servers until this object ends.
  static Result<std::unique_ptr<StateStore>> Open(const std::filesystem::path& folder,
                                                  const std::filesystem::path& key_file);

  StateStore(std::filesystem::path file, int lock) : file_(std::move(file)), lock_(lock) {}
  ~StateStore();

  Result<SavedState> Load() const;
  // All or nothing, and durably.
  Status Save(const sql::Objects& objects, const sql::Registry& registry) const;

 private:
  const std::filesystem::path file_;
  const int lock_;
  std::optional<StateKey> key_;
};

}  // namespace frazil::server
