#include "formats/snowplow/schema_tree.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <format>

#include "formats/json/members.h"
#include "formats/records.h"

namespace frazil::snowplow {
namespace {

// Below the limit for records, since a column's list and an envelope come on top.
constexpr int kMaxDepth = kMaxNesting - 4;

Status Fill(SchemaTree& tree, std::string_view json, int depth, JsonOpener& opener) {
  JsonMembers members;
  if (!opener.Open(json, members)) {
    tree.json = json;
    tree.text = opener.TextOf(json).value_or("");
    return Status::OK();
  }
  if (depth == kMaxDepth) {
    return Error(ErrorKind::kBadRecord, "it nests more than ", kMaxDepth, " deep");
  }
  tree.json = json.front();
  for (const JsonMember& member : members) {
    ARROW_RETURN_NOT_OK(
        Fill(tree.children.emplace_back(member.name), member.json, depth + 1, opener));
  }
  return Status::OK();
}

// What a member of a schema holds.
enum class Holds : uint8_t { kValue, kSchemas, kNamedSchemas };

struct Keyword {
  std::string_view name;
  Holds holds = Holds::kValue;
};

// The hash is of JSON in which every schema has exactly these members, in this order.
constexpr auto kHashedKeywords = std::to_array<Keyword>({
    {"multipleOf"},
    {"minimum"},
    {"maximum"},
    {"maxLength"},
    {"minLength"},
    {"pattern"},
    {"format"},
    {"$schema"},
    {"items", Holds::kSchemas},
    {"additionalItems", Holds::kSchemas},
    {"minItems"},
    {"maxItems"},
    {"properties", Holds::kNamedSchemas},
    {"additionalProperties", Holds::kSchemas},
    {"required"},
    {"patternProperties", Holds::kNamedSchemas},
    {"type"},
    {"enum"},
    {"oneOf", Holds::kSchemas},
    {"anyOf", Holds::kSchemas},
    {"description"},
});

// Control characters get their short escapes, where they have one.
void AppendText(std::string_view text, std::string& out) {
  constexpr std::string_view kMeanings = "\"\\\b\f\n\r\t";
  constexpr std::string_view kEscapes = R"("\bfnrt)";
  out += '"';
  for (const char c : text) {
    if (const size_t escape = kMeanings.find(c); escape != std::string_view::npos) {
      out += {'\\', kEscapes[escape]};
    } else if (static_cast<unsigned char>(c) < ' ') {
      out += std::format("\\u{:04x}", static_cast<int>(c));
    } else {
      out += c;
    }
  }
  out += '"';
}

void AppendHashed(const SchemaTree& tree, Holds holds, std::string& out) {
  if (tree.is_string()) return AppendText(tree.text, out);
  out += tree.json;
  if (!tree.is_object() && !tree.is_array()) return;
  const size_t start = out.size();
  const auto add = [&](std::string_view name, const SchemaTree* child, Holds child_holds) {
    if (out.size() > start) out += ',';
    if (tree.is_object()) {
      AppendText(name, out);
      out += ':';
    }
    child != nullptr ? AppendHashed(*child, child_holds, out) : void(out += "null");
  };
  if (tree.is_object() && holds == Holds::kSchemas) {
    for (const Keyword& word : kHashedKeywords) add(word.name, tree.Find(word.name), word.holds);
  } else {
    for (const SchemaTree& child : tree.children) {
      add(child.name, &child, holds == Holds::kValue ? holds : Holds::kSchemas);
    }
  }
  out += tree.is_object() ? '}' : ']';
}

// As String.hashCode, which goes by the units of UTF-16.
uint32_t JavaHash(std::string_view utf8) {
  uint32_t hash = 0;
  for (size_t at = 0; at < utf8.size();) {
    const auto first = static_cast<unsigned char>(utf8[at++]);
    const int more = first >= 0xF0 ? 3 : first >= 0xE0 ? 2 : first >= 0xC0 ? 1 : 0;
    uint32_t code = more == 0 ? first : first & (0x3F >> more);
    for (int i = 0; i < more && at < utf8.size(); ++i) code = code << 6 | (utf8[at++] & 0x3F);
    if (code > 0xFFFF) {
      hash = 31 * hash + 0xD800 + ((code - 0x10000) >> 10);
      code = 0xDC00 + (code & 0x3FF);
    }
    hash = 31 * hash + code;
  }
  return hash;
}

}  // namespace

Result<SchemaTree> SchemaTree::Parse(std::string_view json) {
  PaddedJson padded;
  JsonOpener opener;
  SchemaTree tree;
  ARROW_RETURN_NOT_OK(Fill(tree, padded.Hold(std::string(Trim(json))), 0, opener));
  if (!tree.is_object()) return Error(ErrorKind::kBadRecord, "it is no JSON object");
  return tree;
}

const SchemaTree* SchemaTree::Find(std::string_view member) const {
  const auto found = std::ranges::find(children, member, &SchemaTree::name);
  return found == children.end() ? nullptr : &*found;
}

std::string RecoveryHash(const SchemaTree& schema) {
  std::string json;
  AppendHashed(schema, Holds::kSchemas, json);
  return std::format("{:08x}", JavaHash(json));
}

}  // namespace frazil::snowplow
