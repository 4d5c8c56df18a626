#include "formats/text/time_text.h"

#include <array>
#include <bit>
#include <chrono>
#include <cstring>
#include <span>

#include "base/text.h"

namespace frazil {
namespace {

constexpr int64_t kNanosPerSecond = 1'000'000'000;
constexpr int64_t kSecondsPerDay = 86'400;
constexpr int kFractionDigits = 9;
constexpr size_t kShortestDate = 6;  // 1/1/24
constexpr size_t kIsoDateLength = 10;

constexpr std::array<std::string_view, 12> kMonths = {
    "january", "february", "march",     "april",   "may",      "june",
    "july",    "august",   "september", "october", "november", "december"};
constexpr std::array<std::string_view, 7> kWeekdays = {
    "monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"};

// Right for letters, and makes no letter of anything else.
constexpr char Lower(char c) { return static_cast<char>(c | 0x20); }
constexpr bool IsLetter(char c) { return Lower(c) >= 'a' && Lower(c) <= 'z'; }

struct Number {
  int value = 0;
  int digits = 0;

  bool is_short() const { return digits == 1 || digits == 2; }
};

// Each Take function moves past what it names if that comes next, and otherwise stays.
class Cursor {
 public:
  explicit Cursor(std::string_view text) : at_(text.data()), end_(text.data() + text.size()) {}

  bool at_end() const { return at_ == end_; }
  char Peek(ptrdiff_t ahead = 0) const { return ahead < end_ - at_ ? at_[ahead] : '\0'; }
  void Skip(ptrdiff_t count) { at_ += count; }

  bool Take(char c) {
    if (at_end() || *at_ != c) return false;
    ++at_;
    return true;
  }

  // `word` is in lower case, and the text may be in any.
  bool TakeWord(std::string_view word) {
    if (CountMatching(word) != std::ssize(word)) return false;
    Skip(std::ssize(word));
    return true;
  }

  bool TakeSpaces() {
    const char* start = at_;
    while (Take(' ')) {
    }
    return at_ != start;
  }

  Number TakeNumber(int max_digits = 4) {
    Number number;
    for (; number.digits < max_digits && IsDigit(Peek()); ++number.digits) {
      number.value = number.value * 10 + (*at_++ - '0');
    }
    return number;
  }

  // Negative if two digits do not follow.
  int TakeTwoDigits() {
    if (end_ - at_ < 2 || !IsDigit(at_[0]) || !IsDigit(at_[1])) return -1;
    at_ += 2;
    return (at_[-2] - '0') * 10 + (at_[-1] - '0');
  }

  // One of `names`, in full or cut short. Gives its place from 1, or 0.
  int TakeName(std::span<const std::string_view> names) {
    for (size_t i = 0; i < names.size(); ++i) {
      const ptrdiff_t length = CountMatching(names[i]);
      if (length < 3 || IsLetter(Peek(length))) continue;
      Skip(length);
      Take('.');
      return static_cast<int>(i) + 1;
    }
    return 0;
  }

 private:
  ptrdiff_t CountMatching(std::string_view word) const {
    ptrdiff_t count = 0;
    while (count < std::ssize(word) && Lower(Peek(count)) == word[count]) ++count;
    return count;
  }

  const char* at_;
  const char* end_;
};

inline bool SetDate(int year, int month, int day, DateTime& moment) {
  if (year < 1 || month < 1 || day < 1) return false;
  const auto date = std::chrono::year(year) / month / day;
  if (!date.ok()) return false;
  moment.days = static_cast<int32_t>(std::chrono::sys_days(date).time_since_epoch().count());
  return true;
}

bool SetDate(Number year, int month, int day, DateTime& moment) {
  if (year.digits == 2) {
    moment.has_short_year = true;
    return SetDate(year.value + (year.value >= 69 ? 1900 : 2000), month, day, moment);
  }
  return year.digits == 4 && SetDate(year.value, month, day, moment);
}

// In nanoseconds; zero if there is none. Java's logs write a comma.
inline int64_t TakeFraction(Cursor& in) {
  static constexpr std::array<int64_t, kFractionDigits + 1> kScales = {
      0, 100'000'000, 10'000'000, 1'000'000, 100'000, 10'000, 1'000, 100, 10, 1};
  if ((in.Peek() != '.' && in.Peek() != ',') || !IsDigit(in.Peek(1))) return 0;
  in.Skip(1);
  const Number fraction = in.TakeNumber(kFractionDigits);
  while (IsDigit(in.Peek())) in.Skip(1);
  return fraction.value * kScales[fraction.digits];
}

// Applies an AM or PM, if one follows. Gives an impossible hour if it does not suit this one.
int TakeHalfOfDay(Cursor& in, int hour) {
  Cursor ahead = in;
  // Browsers and newer Java put a narrow no-break space here.
  if (ahead.Take('\xe2') && !(ahead.Take('\x80') && ahead.Take('\xaf'))) return hour;
  ahead.TakeSpaces();
  const bool is_afternoon = ahead.TakeWord("pm") || ahead.TakeWord("p.m.");
  if (!is_afternoon && !ahead.TakeWord("am") && !ahead.TakeWord("a.m.")) return hour;
  in = ahead;
  if (hour > 12 || (hour == 0 && is_afternoon)) return 24;
  return hour % 12 + (is_afternoon ? 12 : 0);
}

inline bool TakeTime(Cursor& in, DateTime& moment) {
  const Number written_hour = in.TakeNumber(2);
  if (written_hour.digits == 0 || !in.Take(':')) return false;
  const int minute = in.TakeTwoDigits();
  int second = 0;
  int64_t fraction = 0;
  if (in.Take(':')) {
    second = in.TakeTwoDigits();
    fraction = TakeFraction(in);
  }
  int hour = written_hour.value;
  if (!in.at_end() && in.Peek() != 'Z') hour = TakeHalfOfDay(in, hour);
  if (hour > 23 || minute < 0 || minute > 59 || second < 0 || second > 59) return false;
  moment.nanoseconds = ((hour * 60 + minute) * 60 + second) * kNanosPerSecond + fraction;
  moment.has_time = true;
  return true;
}

// +05, +0530, +05:30, or with seconds as Postgres writes the local times of old.
bool TakeOffset(Cursor& in, DateTime& moment) {
  Cursor ahead = in;
  const bool is_west = ahead.Take('-');
  if (!is_west && !ahead.Take('+')) return false;
  const int hours = ahead.TakeTwoDigits();
  const int minutes = ahead.Take(':') || IsDigit(ahead.Peek()) ? ahead.TakeTwoDigits() : 0;
  const int seconds = ahead.Take(':') ? ahead.TakeTwoDigits() : 0;
  if (hours < 0 || hours > 18 || minutes < 0 || minutes > 59 || seconds < 0 || seconds > 59) {
    return false;
  }
  moment.offset_seconds = ((hours * 60 + minutes) * 60 + seconds) * (is_west ? -1 : 1);
  in = ahead;
  return true;
}

// Names such as CST and IST mean different zones in different countries, so they are not taken.
void TakeZone(Cursor& in, DateTime& moment) {
  Cursor ahead = in;
  ahead.TakeSpaces();
  const bool is_utc = ahead.TakeWord("utc") || ahead.TakeWord("gmt") || ahead.TakeWord("ut");
  const bool has_offset = TakeOffset(ahead, moment);  // As in GMT+0100 too.
  if (!is_utc && !has_offset && !ahead.TakeWord("z")) return;
  moment.has_zone = true;
  in = ahead;
}

// All that may follow a date.
inline bool TakeRest(Cursor& in, DateTime& moment) {
  if (in.at_end()) return true;
  if (!in.Take('T') && !in.Take('t') && !in.Take(':')) {
    in.Take(',');
    if (!in.TakeSpaces()) return false;
    if (in.TakeWord("at")) in.TakeSpaces();
  }
  if (!TakeTime(in, moment)) return false;
  if (in.Take('Z')) {
    moment.has_zone = true;
  } else if (!in.at_end()) {
    TakeZone(in, moment);
  }
  return in.at_end();
}

inline bool TakeIsoDate(Cursor& in, DateTime& moment) {
  const int century = in.TakeTwoDigits();
  const int year = in.TakeTwoDigits();
  if (century < 0 || year < 0 || !in.Take('-')) return false;
  const int month = in.TakeTwoDigits();
  if (!in.Take('-')) return false;
  return SetDate(century * 100 + year, month, in.TakeTwoDigits(), moment);
}

// 2024/03/01, 1/3/2024, 01-03-2024 or 01.03.2024, from its first separator on.
bool TakeNumericDate(Cursor& in, Number first, std::optional<DateOrder> order, DateTime& moment) {
  const char separator = in.Peek();
  if (separator != '/' && separator != '-' && separator != '.') return false;
  in.Skip(1);
  const Number second = in.TakeNumber();
  if (!second.is_short() || !in.Take(separator)) return false;
  const Number third = in.TakeNumber();
  const bool is_year_first = first.digits == 4;
  const Number year = is_year_first ? first : third;
  const Number other = is_year_first ? third : first;
  if (!other.is_short()) return false;

  if (separator != '/' && in.at_end()) {
    // Without a time, 1.2.10, 6.1.7601 and 2024.3.1 are versions.
    const bool is_padded = second.digits == 2 && other.digits == 2;
    const bool is_year_first_dotted = is_year_first && separator == '.';
    if (!is_padded && (year.value < 1900 || year.value > 2199 || is_year_first_dotted))
      return false;
    moment.could_be_code = year.digits == 2 || is_year_first_dotted;
  }
  if (is_year_first) return SetDate(year, second.value, third.value, moment);

  const bool depends_on_order = separator != '.';
  if (!order && depends_on_order) return false;
  return order == DateOrder::kMonthFirst ? SetDate(year, first.value, second.value, moment)
                                         : SetDate(year, second.value, first.value, moment);
}

void TakeOrdinalSuffix(Cursor& in) {
  for (const std::string_view suffix : {"st", "nd", "rd", "th"}) {
    if (in.TakeWord(suffix)) return;
  }
}

bool TakeGap(Cursor& in) { return in.Take('-') || in.Take('/') || in.TakeSpaces(); }

// 1 Mar 2024, 01-Mar-24 or 01MAR2024, from the end of the day on.
bool TakeDayThenMonthName(Cursor& in, Number day, DateTime& moment) {
  TakeOrdinalSuffix(in);
  TakeGap(in);
  const int month = in.TakeName(kMonths);
  if (month == 0) return false;
  in.Take(',');
  TakeGap(in);
  return SetDate(in.TakeNumber(), month, day.value, moment);
}

// March 1, 2024, or with the time before the year: Oct 10 20:19:24 +0000 2018.
bool TakeMonthNameThenDay(Cursor& in, DateTime& moment) {
  const int month = in.TakeName(kMonths);
  if (month == 0 || !TakeGap(in)) return false;
  const Number day = in.TakeNumber();
  if (!day.is_short()) return false;
  TakeOrdinalSuffix(in);
  const bool has_comma = in.Take(',');
  if (!TakeGap(in) && !has_comma) return false;
  if (in.Peek(2) != ':') return SetDate(in.TakeNumber(), month, day.value, moment);

  if (!TakeTime(in, moment)) return false;
  TakeZone(in, moment);
  return in.TakeSpaces() && SetDate(in.TakeNumber(), month, day.value, moment) && in.at_end();
}

bool TakeOtherDate(Cursor& in, std::optional<DateOrder> order, DateTime& moment) {
  if (IsLetter(in.Peek()) && in.TakeName(kWeekdays) != 0) {
    in.Take(',');
    if (!in.TakeSpaces()) return false;
  }
  if (IsLetter(in.Peek())) return TakeMonthNameThenDay(in, moment);
  const Number first = in.TakeNumber();
  if (IsDigit(in.Peek(1))) return TakeNumericDate(in, first, order, moment);
  return first.is_short() && TakeDayThenMonthName(in, first, moment);
}

// A bit for each letter that starts, and for each that comes second in, a month or a weekday.
constexpr uint32_t LettersAt(size_t place) {
  uint32_t letters = 0;
  for (const std::string_view name : kMonths) letters |= 1U << (name[place] - 'a');
  for (const std::string_view name : kWeekdays) letters |= 1U << (name[place] - 'a');
  return letters;
}

inline bool CouldStartDate(std::string_view text) {
  constexpr uint32_t kFirstLetters = LettersAt(0);
  constexpr uint32_t kSecondLetters = LettersAt(1);
  if (text.size() < kShortestDate) return false;
  if (IsDigit(text[0])) return true;
  return IsLetter(text[0]) && (kFirstLetters >> (Lower(text[0]) - 'a') & 1) != 0 &&
         IsLetter(text[1]) && (kSecondLetters >> (Lower(text[1]) - 'a') & 1) != 0;
}

// Eight bytes that are expected to look like a pattern, in which 0 stands for any digit.
class DigitGroup {
 public:
  [[gnu::always_inline]] DigitGroup(const char* at, const char (&pattern)[9]) {
    static_assert(std::endian::native == std::endian::little);
    constexpr uint64_t kEach = 0x0101010101010101;
    uint64_t expected = 0;
    std::memcpy(&expected, pattern, sizeof expected);
    std::memcpy(&digits_, at, sizeof digits_);
    digits_ ^= expected;
    const uint64_t separators = ((expected ^ '0' * kEach) + 0x7f * kEach) >> 7 & kEach;
    // The sum sets the top bit of a digit that is past 9, and of a separator that differs.
    fits_ = (((digits_ + 0x76 * kEach + 9 * separators) | digits_) & 0x80 * kEach) == 0;
  }

  bool fits() const { return fits_; }
  int TwoDigitsAt(int place) const {
    return static_cast<uint8_t>((digits_ * 10 + (digits_ >> 8)) >> 8 * place);
  }

 private:
  uint64_t digits_ = 0;
  bool fits_ = false;
};

// `day_and_hour` shows what stands between the date and the time.
[[gnu::always_inline]] inline bool ParseMicroseconds(std::string_view text,
                                                     const char (&day_and_hour)[9],
                                                     int64_t& microseconds) {
  constexpr size_t kSecondsEnd = 19;
  if (text.size() < kSecondsEnd) [[unlikely]]
    return false;
  const DigitGroup month(text.data(), "0000-00-");
  const DigitGroup day(text.data() + 8, day_and_hour);
  const DigitGroup time(text.data() + 11, "00:00:00");
  const int hour = time.TwoDigitsAt(0);
  const int minute = time.TwoDigitsAt(3);
  const int second = time.TwoDigitsAt(6);
  Cursor fraction(text.substr(kSecondsEnd));
  DateTime moment{.nanoseconds = ((hour * 60 + minute) * 60 + second) * kNanosPerSecond +
                                 TakeFraction(fraction)};
  const bool is_valid = month.fits() && day.fits() && time.fits() && fraction.at_end() &&
                        hour < 24 && minute < 60 && second < 60;
  if (!is_valid) [[unlikely]]
    return false;
  const int year = month.TwoDigitsAt(0) * 100 + month.TwoDigitsAt(2);
  if (!SetDate(year, month.TwoDigitsAt(5), day.TwoDigitsAt(0), moment)) [[unlikely]]
    return false;
  microseconds = ToMicroseconds(moment);
  return true;
}

}  // namespace

std::optional<DateTime> ParseDateTime(std::string_view text, std::optional<DateOrder> order) {
  if (!CouldStartDate(text)) return std::nullopt;
  DateTime moment;
  Cursor in(text);
  const bool is_iso = text.size() >= kIsoDateLength && text[4] == '-' && text[7] == '-' &&
                      IsDigit(text[0]) && IsDigit(text[9]);
  const bool has_date = is_iso ? TakeIsoDate(in, moment) : TakeOtherDate(in, order, moment);
  if (!has_date || !TakeRest(in, moment)) return std::nullopt;
  return moment;
}

[[gnu::flatten, gnu::hot]] bool ParseUtcMicroseconds(std::string_view text, int64_t& microseconds) {
  return text.ends_with('Z') &&
         ParseMicroseconds(text.substr(0, text.size() - 1), "00T00:00", microseconds);
}

[[gnu::flatten, gnu::hot]] bool ParseSqlMicroseconds(std::string_view text, int64_t& microseconds) {
  return ParseMicroseconds(text, "00 00:00", microseconds);
}

int64_t ToMicroseconds(const DateTime& moment) {
  return (moment.days * kSecondsPerDay - moment.offset_seconds) * 1'000'000 +
         moment.nanoseconds / 1'000;
}

std::optional<int64_t> ToNanoseconds(const DateTime& moment) {
  __extension__ using Wide = __int128;
  const Wide total = Wide{moment.days * kSecondsPerDay - moment.offset_seconds} * kNanosPerSecond +
                     moment.nanoseconds;
  if (total != static_cast<int64_t>(total)) return std::nullopt;
  return static_cast<int64_t>(total);
}

std::optional<int64_t> ParseTimeOfDay(std::string_view text) {
  DateTime moment;
  Cursor in(text);
  if (!TakeTime(in, moment) || !in.at_end()) return std::nullopt;
  return moment.nanoseconds / 1'000;
}

}  // namespace frazil
