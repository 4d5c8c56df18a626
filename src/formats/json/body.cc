#include "formats/json/body.h"

#include <algorithm>
#include <utility>

#include "base/cause.h"
#include "base/units.h"
#include "formats/json/framing.h"

namespace frazil {
namespace {

// Enough to tell lines from the rest. To frame all of a body would cost more than to decode it.
constexpr size_t kHeadBytes = 4096;

struct Body {
  bool has_room() const { return records.size() <= max_records; }

  void AddPieces(std::string_view text) {
    for (auto piece = NextJsonPiece(text, 0); piece && has_room();
         piece = NextJsonPiece(text, piece->end)) {
      records.push_back(text.substr(piece->start, piece->end - piece->start));
      has_object = has_object || piece->ending == JsonPiece::Ending::kBalanced;
    }
  }

  void AddLines(std::string_view text) {
    while (!text.empty() && has_room()) {
      const size_t end = std::min(text.find('\n'), text.size() - 1) + 1;
      const std::string_view line = Trim(text.substr(0, end));
      text.remove_prefix(end);
      if (!line.empty()) records.push_back(line);
      has_object = has_object || (line.starts_with('{') && line.ends_with('}'));
    }
  }

  size_t max_records = 0;
  std::vector<std::string_view> records;
  bool has_object = false;
};

}  // namespace

Result<std::vector<std::string_view>> SplitJsonBody(std::string_view text, size_t max_records) {
  Body body{max_records};
  if (ChooseJsonFraming(text.substr(0, kHeadBytes), /*is_enough=*/true) == JsonFraming::kLines) {
    body.AddLines(text);
  } else {
    body.AddPieces(text);
  }
  if (!body.has_room()) {
    return Refuse(Cause::kTooLarge, "a body has at most ",
                  FormatCount(static_cast<int64_t>(max_records), "record"), ". Send it in parts");
  }
  if (body.has_object || body.records.empty()) return std::move(body.records);
  return Error(ErrorKind::kBadRecord, "the body holds no whole JSON object. Send one, an array of ",
               "them, or one on each line");
}

}  // namespace frazil
