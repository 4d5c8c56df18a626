#include "formats/text/encoding.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstdint>
#include <utility>

#include <iconv.h>
#include <simdjson.h>

#include "base/log.h"
#include "base/text.h"
#include "formats/records.h"

namespace frazil {
namespace {

using namespace std::string_view_literals;

struct Mark {
  std::string_view bytes;
  std::string_view encoding;
};
// UTF-32LE's mark starts with UTF-16LE's, so it comes first.
constexpr std::array<Mark, 5> kMarks = {{{"\xEF\xBB\xBF"sv, "UTF-8"},
                                         {"\xFF\xFE\0\0"sv, "UTF-32LE"},
                                         {"\0\0\xFE\xFF"sv, "UTF-32BE"},
                                         {"\xFF\xFE"sv, "UTF-16LE"},
                                         {"\xFE\xFF"sv, "UTF-16BE"}}};

// In lower case, without hyphens and underscores.
std::string Folded(std::string_view name) {
  std::string folded = ToLower(name);
  std::erase_if(folded, [](char c) { return c == '-' || c == '_'; });
  return folded;
}

// iconv's name for an encoding that Python and pandas users spell another way.
std::string IconvName(const std::string& name) {
  const std::string folded = Folded(name);
  if (folded == "utf8" || folded == "utf8sig") return "UTF-8";
  if (folded == "utf16le") return "UTF-16LE";
  if (folded == "utf16be") return "UTF-16BE";
  if (folded == "latin1") return "ISO-8859-1";
  return name;
}

// Delimiters and line ends are ASCII, so UTF-16 has zero bytes, nearly all on one side.
std::optional<std::string> Utf16ByZeros(std::string_view head) {
  constexpr size_t kSampleBytes = 1024;
  const size_t units = std::min(head.size(), kSampleBytes) / 2;
  size_t little = 0;
  size_t big = 0;
  for (size_t i = 0; i < units; ++i) {
    little += head[2 * i] != 0 && head[2 * i + 1] == 0 ? 1 : 0;
    big += head[2 * i] == 0 && head[2 * i + 1] != 0 ? 1 : 0;
  }
  const size_t most = std::max(little, big);
  if (most < 2 || most * 6 < units || std::min(little, big) * 4 > most) return std::nullopt;
  return little > big ? "UTF-16LE" : "UTF-16BE";
}

Encoding Certain(std::string name, size_t mark_bytes) {
  Encoding encoding{.mark_bytes = mark_bytes, .is_certain = true};
  if (name != "UTF-8") encoding.transcode_from = std::move(name);
  return encoding;
}

void AppendFault(std::string_view bytes, std::string& out) {
  constexpr std::string_view kHex = "0123456789ABCDEF";
  out += '\xFF';
  for (const char c : bytes) {
    const auto byte = static_cast<uint8_t>(c);
    out += {'\\', 'x', kHex[byte >> 4], kHex[byte & 0xF]};
  }
}

bool IsHigh(char c) { return static_cast<uint8_t>(c) >= 0x80; }

bool IsUnusedIn1252(char c) { return "\x81\x8D\x8F\x90\x9D"sv.contains(c); }

// Whether a run of bytes above 127, which `next` follows, reads as Western European text.
bool LooksWestern(std::string_view run, char next) {
  // Whole words of such bytes belong to another alphabet.
  if (run.size() > 3 || IsUtf8(run)) return false;
  if (std::ranges::any_of(run, IsUnusedIn1252) || run.contains('\xFF')) return false;
  // What is left of a UTF-8 character that lost its end, unless it is the capital of SÃO.
  const bool is_lead = run.back() == '\xC2' || run.back() == '\xC3';
  return !is_lead || (next >= 'A' && next <= 'Z');
}

// As is left where a producer has cut UTF-8 at a number of bytes. In a file the other records
// outvote it.
bool HasCutCharacter(std::string_view bytes) {
  const auto is_cut = [](uint8_t lead, uint8_t next) {
    const bool continues = (next & 0xC0) == 0x80;
    return lead >= 0xE0 && lead <= 0xF4 &&
           (continues || ((lead == 0xE2 || lead == 0xF0) && next == '"'));
  };
  return std::ranges::adjacent_find(bytes, is_cut) != bytes.end();
}

bool IsPlausibly1252(std::string_view bytes) {
  size_t western = 0;
  size_t other = 0;
  for (auto at = std::ranges::find_if(bytes, IsHigh); at != bytes.end();) {
    const auto end = std::find_if_not(at, bytes.end(), IsHigh);
    ++(LooksWestern({at, end}, end == bytes.end() ? '\n' : *end) ? western : other);
    at = std::find_if(end, bytes.end(), IsHigh);
  }
  return western >= other * 4;
}

}  // namespace

std::optional<Encoding> DetectEncoding(std::string_view head, bool is_whole,
                                       const std::optional<std::string>& declared) {
  for (const Mark& mark : kMarks) {
    if (head.starts_with(mark.bytes)) return Certain(std::string(mark.encoding), mark.bytes.size());
    if (!is_whole && mark.bytes.starts_with(head)) return std::nullopt;
  }
  const std::optional<std::string> utf16 = Utf16ByZeros(head);
  if (!declared) return utf16 ? Certain(*utf16, 0) : Encoding{};
  // With no mark iconv assumes big-endian, which Windows never writes.
  if (Folded(*declared) == "utf16") return Certain(utf16.value_or("UTF-16LE"), 0);
  return Certain(IconvName(*declared), 0);
}

Transcoder::Transcoder(std::shared_ptr<void> converter, size_t unit_bytes)
    : converter_(std::move(converter)), unit_bytes_(unit_bytes) {}

Result<Transcoder> Transcoder::Open(const std::string& encoding) {
  iconv_t converter = iconv_open("UTF-8", encoding.c_str());
  if (reinterpret_cast<intptr_t>(converter) == -1) {
    return Error(ErrorKind::kUsage, "the encoding ", Quoted(encoding),
                 " is not known. Give --encoding a name such as UTF-16LE, Windows-1251 or "
                 "Shift_JIS; `iconv -l` shows them all");
  }
  const std::string folded = Folded(encoding);
  size_t unit_bytes = 1;
  if (folded.starts_with("utf16") || folded.starts_with("ucs2")) unit_bytes = 2;
  if (folded.starts_with("utf32") || folded.starts_with("ucs4")) unit_bytes = 4;
  return Transcoder(std::shared_ptr<void>(converter, iconv_close), unit_bytes);
}

void Transcoder::Convert(std::string_view bytes, std::string& out) {
  pending_.append(bytes);
  char* in = pending_.data();
  size_t in_left = pending_.size();
  std::array<char, 16 << 10> block;
  while (in_left > 0) {
    char* to = block.data();
    size_t room = block.size();
    const bool stopped = iconv(converter_.get(), &in, &in_left, &to, &room) == ~size_t{0};
    const int cause = stopped ? errno : 0;
    out.append(block.data(), to);
    if (cause == EINVAL) break;  // Half a character.
    if (cause == EILSEQ) {
      const size_t length = std::min(unit_bytes_, in_left);
      AppendFault({in, length}, out);
      in += length;
      in_left -= length;
    }
  }
  pending_.erase(0, pending_.size() - in_left);
}

void Transcoder::Finish(std::string& out) {
  // Some converters hold a letter back, to see whether an accent follows.
  std::array<char, 16> block{};
  char* to = block.data();
  size_t room = block.size();
  iconv(converter_.get(), nullptr, nullptr, &to, &room);
  out.append(block.data(), to);
  if (!pending_.empty()) AppendFault(pending_, out);
  pending_.clear();
}

bool IsUtf8(std::string_view bytes) { return simdjson::validate_utf8(bytes.data(), bytes.size()); }

std::optional<std::string> FromWindows1252(std::string_view records) {
  if (IsUtf8(records) || !IsPlausibly1252(records)) return std::nullopt;
  Result<Transcoder> transcoder = Transcoder::Open("WINDOWS-1252");
  if (!transcoder.ok()) return std::nullopt;
  std::string out;
  out.reserve(records.size() + records.size() / 8);
  const char line_end = records.contains('\n') ? '\n' : '\r';
  while (!records.empty()) {
    const std::string_view line =
        records.substr(0, std::min(records.find(line_end), records.size() - 1) + 1);
    records.remove_prefix(line.size());
    if (IsUtf8(line)) {
      out += line;
    } else {
      transcoder->Convert(line, out);
    }
  }
  return out;
}

bool IsPlainUtf8(std::string_view text) {
  return !DetectEncoding(text, /*is_whole=*/true, std::nullopt)->is_certain && IsUtf8(text);
}

std::optional<std::string> RecodeAsUtf8(std::string_view text) {
  const Encoding encoding = *DetectEncoding(text, /*is_whole=*/true, std::nullopt);
  text.remove_prefix(encoding.mark_bytes);
  std::optional<std::string> recoded;
  if (!encoding.is_certain) {
    recoded = FromWindows1252(text);
    if (recoded && HasCutCharacter(text)) return std::nullopt;
    if (static std::atomic<bool> has_warned; recoded && !has_warned.exchange(true)) {
      Log(LogLevel::kWarning,
          "messages that are not UTF-8 are read as Windows-1252. If that is wrong, have their "
          "producer send UTF-8");
    }
  } else if (!encoding.transcode_from) {
    recoded = text;
  } else if (Result<Transcoder> transcoder = Transcoder::Open(*encoding.transcode_from);
             transcoder.ok()) {
    transcoder->Convert(text, recoded.emplace());
    transcoder->Finish(*recoded);
  }
  if (recoded) {
    // Padding is read, so it has to be initialised.
    recoded->append(kRecordPadding, '\0');
    recoded->resize(recoded->size() - kRecordPadding);
  }
  return recoded;
}

}  // namespace frazil
