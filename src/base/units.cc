#include "base/units.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <ctime>
#include <format>
#include <optional>
#include <span>

namespace frazil {
namespace {

struct Unit {
  std::string_view names;  // Each between spaces.
  double factor;
};

constexpr double kKi = 1024;
constexpr auto kSizeUnits = std::to_array<Unit>({
    {"  b ", 1},
    {" k ki kib ", kKi},
    {" m mi mib ", kKi * kKi},
    {" g gi gib ", kKi * kKi * kKi},
    {" t ti tib ", kKi * kKi * kKi * kKi},
    {" kb ", 1e3},
    {" mb ", 1e6},
    {" gb ", 1e9},
    {" tb ", 1e12},
});
constexpr auto kDurationUnits = std::to_array<Unit>({
    {" ms millisecond milliseconds ", 1e3},
    {" s sec secs second seconds ", 1e6},
    {" m min mins minute minutes ", 60e6},
    {" h hr hour hours ", 3600e6},
    {" d day days ", 86400e6},
});

// The sum of one or more numbers, each with a unit.
std::optional<int64_t> ParseAmount(std::string_view text, std::span<const Unit> units) {
  constexpr double kLimit = 1e18;
  constexpr std::string_view kDigits = "0123456789";
  double sum = 0;
  text = Trim(text);
  do {
    double number = 0;
    const auto [end, error] =
        std::from_chars(text.begin(), text.end(), number, std::chars_format::fixed);
    if (error != std::errc() || !kDigits.contains(text.front())) return std::nullopt;
    text = {end, text.end()};
    const std::string_view name = text.substr(0, text.find_first_of(kDigits));
    text.remove_prefix(name.size());
    const std::string word = " " + ToLower(Trim(name)) + " ";
    const auto unit =
        std::ranges::find_if(units, [&](const Unit& u) { return u.names.contains(word); });
    if (unit == units.end()) return std::nullopt;
    sum += number * unit->factor;
  } while (!text.empty());
  if (sum > kLimit) return std::nullopt;
  return std::llround(sum);
}

std::string Fixed(double number, int decimals) {
  std::array<char, 32> text{};
  return {text.data(),
          std::to_chars(text.begin(), text.end(), number, std::chars_format::fixed, decimals).ptr};
}

}  // namespace

Result<int64_t> ParseSize(std::string_view text) {
  if (const auto bytes = ParseAmount(text, kSizeUnits)) return *bytes;
  return Error(ErrorKind::kUsage, Quoted(text), " is not a size. Write it like 512MiB or 2GiB");
}

Result<Duration> ParseDuration(std::string_view text) {
  if (const auto microseconds = ParseAmount(text, kDurationUnits)) return Duration(*microseconds);
  return Error(ErrorKind::kUsage, Quoted(text),
               " is not a duration. Write it with a unit, like 500ms, 10s or 5m");
}

std::string FormatSize(int64_t bytes) {
  if (bytes < 1024) return Concat(bytes, " B");
  constexpr std::array kNames = {" KiB", " MiB", " GiB", " TiB"};
  double size = static_cast<double>(bytes) / kKi;
  size_t unit = 0;
  for (; size >= kKi && unit + 1 < kNames.size(); ++unit) size /= kKi;
  return Fixed(size, size < 100 ? 1 : 0) + kNames[unit];
}

std::string FormatDuration(Duration duration) {
  const double seconds = std::chrono::duration<double>(duration).count();
  if (seconds < 10 && seconds != std::floor(seconds)) return Fixed(seconds, 2) + " s";
  const int64_t whole = std::llround(seconds);
  if (whole < 60) return Concat(whole, " s");
  if (whole < 3600) return Concat(whole / 60, " min ", whole % 60, " s");
  return Concat(whole / 3600, " h ", whole / 60 % 60, " min");
}

std::string FormatTime(WallTime time) {
  const auto second = std::chrono::floor<std::chrono::seconds>(time);
  const std::time_t since_1970 = second.time_since_epoch().count();
  std::tm parts{};
  gmtime_r(&since_1970, &parts);
  return std::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}.{:03}Z", parts.tm_year + 1900,
                     parts.tm_mon + 1, parts.tm_mday, parts.tm_hour, parts.tm_min, parts.tm_sec,
                     (time - second).count() / 1000);
}

std::string FormatCount(int64_t count) {
  std::string text = std::to_string(count);
  const int64_t first_digit = count < 0 ? 1 : 0;
  for (int64_t at = std::ssize(text) - 3; at > first_digit; at -= 3) text.insert(at, ",");
  return text;
}

std::string FormatCount(int64_t count, std::string_view noun) {
  return Concat(FormatCount(count), " ", noun, count == 1 ? "" : "s");
}

}  // namespace frazil
