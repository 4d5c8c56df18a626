// Reads the usual record with no index of its tokens: one whose values
// all go straight into their columns. It gives up on anything else, broken JSON included, and
// leaves that to JsonRecordParser, which has all the rules and the messages.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace frazil {

class ColumnBuilder;

class JsonShortcut {
 public:
  // kRecordPadding bytes follow `record`. After false, undo the open row.
  bool Read(std::string_view record, ColumnBuilder& root);

 private:
  void MarkSpecials();
  const char* FindSpecial(const char* at) const;

  // Each gives the place after what it has read, or null. That may lie a few bytes past the end.
  const char* Members(const char* at, ColumnBuilder& parent, int depth);
  const char* Elements(const char* at, ColumnBuilder& list, int depth);
  const char* Value(const char* at, ColumnBuilder& column, int depth);
  const char* OtherKey(const char* at, ColumnBuilder& parent, ColumnBuilder*& field);
  const char* OtherText(const char* at, std::string_view& text);
  const char* OtherNumber(const char* at, ColumnBuilder& column) const;

  const char* start_ = nullptr;
  const char* end_ = nullptr;
  std::vector<uint64_t> specials_;  // A bit for each byte that ends a plain stretch of a string.
  std::string unescaped_;
};

}  // namespace frazil
