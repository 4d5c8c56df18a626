#include "base/avro/schema.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <utility>

#include <nlohmann/json.hpp>

#include "base/json.h"
#include "base/json_members.h"

namespace frazil::avro {
namespace {

using Json = nlohmann::json;

// In the order of Kind.
constexpr std::array<std::string_view, 14> kKindNames = {
    "null",   "boolean", "int",  "long",  "float", "double", "bytes",
    "string", "record",  "enum", "array", "map",   "fixed",  "union"};

// Records that name each other twice over can describe one value of astronomic size.
constexpr int64_t kMaxExpandedFields = 100'000;

template <typename... Parts>
Status Invalid(Parts&&... parts) {
  return Error(ErrorKind::kFatal, std::forward<Parts>(parts)...);
}

std::optional<Kind> KindNamed(std::string_view name) {
  if (name == "error") return Kind::kRecord;
  const auto kind = static_cast<Kind>(std::ranges::find(kKindNames, name) - kKindNames.begin());
  return kind < Kind::kUnion ? std::optional(kind) : std::nullopt;
}

std::optional<int32_t> IntegerMember(const Json& json, const char* key) {
  const Json& member = MemberOf(json, key);
  const auto value = member.is_number_integer() ? std::optional(member.get<int64_t>())
                                                : ParseInteger(TextOf(json, key));
  if (!value || !std::in_range<int32_t>(*value)) return std::nullopt;
  return static_cast<int32_t>(*value);
}

std::string FullName(const std::string& name, const std::string& space) {
  return name.contains('.') || space.empty() ? name : space + "." + name;
}

class Parser {
 public:
  explicit Parser(std::vector<std::unique_ptr<Node>>& nodes) : nodes_(nodes) {}

  Result<const Node*> Parse(const Json& json, const std::string& space) {
    if (json.is_array()) return ParseUnion(json, space);
    const Json& type = json.is_object() ? MemberOf(json, "type") : json;
    if (type.is_structured()) return Parse(type, space);
    if (!type.is_string()) return Invalid("a type is missing");
    const auto& name = type.get_ref<const std::string&>();
    const auto kind = KindNamed(name);
    if (!kind || (json.is_string() && *kind > Kind::kString)) return FindNamed(name, space);

    Node& node = *nodes_.emplace_back(std::make_unique<Node>());
    node.kind = *kind;
    node.logical_type = TextOf(json, "logicalType");
    node.precision = IntegerMember(json, "precision").value_or(0);
    node.scale = IntegerMember(json, "scale").value_or(0);
    if (const Json& mark = MemberOf(json, "adjust-to-utc"); mark.is_boolean()) {
      node.adjust_to_utc = mark.get<bool>();
    }
    if (node.kind == Kind::kArray || node.kind == Kind::kMap) {
      const char* key = node.kind == Kind::kArray ? "items" : "values";
      ARROW_ASSIGN_OR_RAISE(node.items, Parse(MemberOf(json, key), space));
    } else if (node.kind > Kind::kString) {
      ARROW_RETURN_NOT_OK(ParseNamed(json, space, node));
    }
    return &node;
  }

 private:
  Result<const Node*> FindNamed(const std::string& name, const std::string& space) const {
    auto found = named_.find(FullName(name, space));
    if (found == named_.end()) found = named_.find(name);
    if (found == named_.end()) return Invalid("type ", Quoted(name), " is not defined");
    return found->second;
  }

  Result<const Node*> ParseUnion(const Json& json, const std::string& space) {
    Node& node = *nodes_.emplace_back(std::make_unique<Node>());
    node.kind = Kind::kUnion;
    for (const Json& branch_json : json) {
      ARROW_ASSIGN_OR_RAISE(const Node* branch, Parse(branch_json, space));
      if (branch->kind == Kind::kUnion) return Invalid("a union holds another union");
      node.branches.push_back(branch);
    }
    return &node;
  }

  Status ParseNamed(const Json& json, const std::string& outer_space, Node& node) {
    const bool has_space = MemberOf(json, "namespace").is_string();
    node.name = FullName(TextOf(json, "name"), has_space ? TextOf(json, "namespace") : outer_space);
    named_[node.name] = &node;  // Some writers define a name again, which does no harm.
    if (node.kind == Kind::kFixed) {
      node.size = IntegerMember(json, "size").value_or(-1);
      return node.size >= 0 ? Status::OK() : Invalid("fixed ", Quoted(node.name), " has no size");
    }
    const Json& parts = MemberOf(json, node.kind == Kind::kEnum ? "symbols" : "fields");
    if (!parts.is_array()) return Invalid(Quoted(node.name), " lists no fields or symbols");
    if (node.kind == Kind::kRecord) return ParseFields(parts, node);
    for (const Json& symbol : parts) {
      if (!symbol.is_string()) return Invalid("a symbol of ", Quoted(node.name), " is no string");
      node.symbols.push_back(symbol.get<std::string>());
    }
    return Status::OK();
  }

  Status ParseFields(const Json& fields, Node& record) {
    const size_t dot = record.name.rfind('.');
    const std::string space = dot == std::string::npos ? "" : record.name.substr(0, dot);
    std::set<std::string> names;
    int64_t expanded = 0;
    for (const Json& json : fields) {
      Field field{.name = TextOf(json, "name"), .id = IntegerMember(json, "field-id")};
      if (!names.insert(field.name).second) {
        return Invalid("record ", Quoted(record.name), " has two fields ", Quoted(field.name));
      }
      ARROW_ASSIGN_OR_RAISE(field.type, Parse(MemberOf(json, "type"), space));
      expanded += 1 + expanded_fields_[field.type];
      record.fields.push_back(std::move(field));
    }
    if (expanded > kMaxExpandedFields) {
      return Invalid("record ", Quoted(record.name), " has more than ", kMaxExpandedFields,
                     " fields in all");
    }
    expanded_fields_[&record] = expanded;
    return Status::OK();
  }

  std::vector<std::unique_ptr<Node>>& nodes_;
  std::map<std::string, const Node*> named_;
  std::map<const Node*, int64_t> expanded_fields_;
};

}  // namespace

Result<Schema> Schema::Parse(std::string_view json, std::span<const std::string> references) {
  Schema schema;
  Parser parser(schema.nodes_);
  const auto parse = [&](std::string_view text) -> Result<const Node*> {
    ARROW_ASSIGN_OR_RAISE(const Json parsed, ParseJson(text));
    return parser.Parse(parsed, "");
  };
  constexpr std::string_view kContext = "cannot read the Avro schema";
  for (const std::string& reference : references) {
    ARROW_RETURN_NOT_OK(WithContext(parse(reference), kContext));
  }
  ARROW_ASSIGN_OR_RAISE(schema.root_, WithContext(parse(json), kContext));
  return schema;
}

std::string_view ToString(Kind kind) { return kKindNames[std::to_underlying(kind)]; }

}  // namespace frazil::avro
