// The named things that statements define. An object never changes, and holds those that it uses,
// so a running sink is not touched by later statements.
#pragma once

#include <compare>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "sql/place.h"

namespace frazil::sql {

// Each kind has its own names. A namespace is no object, but privileges are granted on it too.
enum class ObjectKind : uint8_t {
  kSecret,
  kConnection,
  kDestination,
  kSource,
  kSink,
  kView,
  kTable,
  kNamespace
};

std::string_view ToString(ObjectKind kind);  // "secret"

struct ObjectKey {
  ObjectKind kind{};
  std::string name;

  auto operator<=>(const ObjectKey&) const = default;
};

struct Object {
  explicit Object(ObjectKind kind) : kind(kind) {}
  virtual ~Object() = default;

  ObjectKey key() const { return {kind, name}; }
  bool is_draft() const { return place.script && place.script->is_draft; }

  ObjectKind kind;
  std::string name;
  std::string type;     // Such as "kafka".
  std::string cluster;  // Empty without IN CLUSTER.
  std::vector<std::shared_ptr<const Object>> uses;

  // Its CREATE statement, without the semicolon. Running those of all objects, in order, makes them
  // again. It may hold a secret's text; `shown_text` never does.
  std::string text;
  std::string shown_text;
  Place place;  // Of its name.
};

// Cheap to copy.
class Objects {
 public:
  // Oldest first, so each comes after those that it uses.
  const std::vector<std::shared_ptr<const Object>>& all() const { return all_; }

  template <typename T>
  std::vector<std::shared_ptr<const T>> All() const {
    std::vector<std::shared_ptr<const T>> found;
    for (const auto& object : all_) {
      if (object->kind == T::kKind) found.push_back(std::static_pointer_cast<const T>(object));
    }
    return found;
  }

  std::shared_ptr<const Object> Find(ObjectKind kind, std::string_view name) const;  // Or null.
  // Fails with a usage error that suggests another name.
  Result<std::shared_ptr<const Object>> Get(ObjectKind kind, const std::string& name) const;

  // Those that use `object`, directly or not.
  std::vector<std::shared_ptr<const Object>> DependentsOf(const Object& object) const;

  void Add(std::shared_ptr<const Object> object) { all_.push_back(std::move(object)); }
  // For the one of its kind and name, if there is one. Those that use that move behind it.
  void Replace(std::shared_ptr<const Object> object);
  void Drop(const Object& object);  // With its dependents.

 private:
  std::vector<std::shared_ptr<const Object>> all_;
};

// Joins the parts of a name with dots. Materialize's default database and schema are left out.
std::string ObjectName(std::vector<std::string> parts);

}  // namespace frazil::sql
