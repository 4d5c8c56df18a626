#include <cmath>
#include <limits>
#include <string>

#include <gmock/gmock.h>

#include "base/testing.h"
#include "formats/text/encoding.h"
#include "formats/text/number_text.h"
#include "formats/text/time_text.h"

namespace frazil {
namespace {

using namespace std::string_view_literals;

constexpr auto kDayFirst = DateOrder::kDayFirst;
constexpr auto kMonthFirst = DateOrder::kMonthFirst;
constexpr int64_t kHour = 3'600'000'000;
constexpr int64_t kMarchFirst = int64_t{19'783} * 24 * kHour;  // Of 2024.

std::optional<int64_t> Micros(std::string_view text, std::optional<DateOrder> order = {}) {
  const std::optional<DateTime> moment = ParseDateTime(text, order);
  if (!moment) return std::nullopt;
  return ToMicroseconds(*moment);
}

DateTime Moment(std::string_view text) {
  return ParseDateTime(text, kDayFirst).value_or(DateTime{});
}

TEST(NumberText, OnlyThePlainFormIsANumber) {
  for (const char* text : {"", "-", "007", "+1", "1.", ".5", "1e", "1e+", "1 ", "0x1", "-NaN"}) {
    EXPECT_EQ(ClassifyNumber(text), NumberForm::kNone) << text;
    EXPECT_FALSE(ParseLong(text) || ParseDouble(text) || ParseDecimal(text, 2)) << text;
  }
  EXPECT_EQ(ClassifyNumber("-12"), NumberForm::kInteger);
  EXPECT_EQ(ClassifyNumber("1E5"), NumberForm::kFraction);
  EXPECT_EQ(ClassifyNumber("-Infinity"), NumberForm::kNonFinite);
}

TEST(NumberText, LongsAreExact) {
  EXPECT_EQ(ParseLong("0"), 0);
  EXPECT_EQ(ParseLong("-42"), -42);
  EXPECT_EQ(ParseLong("3.0"), 3);
  EXPECT_EQ(ParseLong("1.5e2"), 150);
  EXPECT_EQ(ParseLong("0e99999999999999999999"), 0);
  EXPECT_EQ(ParseLong("-9223372036854775808"), std::numeric_limits<int64_t>::min());
  for (const char* text : {"2.5", "9223372036854775808", "1e19", "1e-1", "1e999999999999", "NaN"}) {
    EXPECT_EQ(ParseLong(text), std::nullopt) << text;
  }
}

TEST(NumberText, DecimalsAreNeverRounded) {
  EXPECT_TRUE(ParseDecimal("123456.78", 2) == 12345678);
  EXPECT_TRUE(ParseDecimal("5E+3", 2) == 500000);
  EXPECT_TRUE(ParseDecimal("-0.0400", 2) == -4);
  EXPECT_FALSE(ParseDecimal("0.0004", 2));
  EXPECT_EQ(CountDigits(ParseDecimal(std::string(38, '9'), 0).value_or(0)), 38);
  EXPECT_FALSE(ParseDecimal(std::string(38, '9'), 1));
  EXPECT_EQ(CountDigits(0), 1);
  EXPECT_EQ(CountDigits(-100), 3);
}

TEST(NumberText, FloatingPointKeepsTheValue) {
  EXPECT_EQ(ParseDouble("0.1"), 0.1);
  EXPECT_EQ(ParseDouble("9007199254740992"), 9007199254740992.0);
  EXPECT_EQ(ParseDouble("-Infinity"), -std::numeric_limits<double>::infinity());
  EXPECT_TRUE(std::isnan(ParseDouble("NaN").value_or(0)));
  for (const char* text : {"9007199254740993", "1e999", "1e-999"}) {
    EXPECT_EQ(ParseDouble(text), std::nullopt) << text;
  }
  EXPECT_EQ(ParseFloat("0.1"), 0.1F);
  EXPECT_EQ(ParseFloat("0.10000000149011612"), 0.1F);
  for (const char* text : {"16777217", "0.123456789", "1e39", "1e-50"}) {
    EXPECT_EQ(ParseFloat(text), std::nullopt) << text;
  }
}

TEST(NumberText, ShortFractionsAreTheNearestDouble) {
  for (int64_t digits = 1; digits < 100'000'000'000'000; digits += digits / 50 + 1) {
    std::string text = std::to_string(digits);
    text.insert(1 + digits % text.size(), ".");
    text = "-" + text + "7";
    ASSERT_EQ(ParseDouble(text), std::stod(text)) << text;
  }
}

TEST(TimeText, ReadsTheUsualDates) {
  for (const char* text :
       {"2024-03-01", "2024/03/01", "2024/3/1", "2024-3-1", "01.03.2024", "1.3.2024", "1 Mar 2024",
        "01-Mar-2024", "01-MAR-24", "01MAR2024", "March 1, 2024", "Mar. 1st, 2024",
        "1st March 2024", "Friday, March 1, 2024"}) {
    EXPECT_EQ(Micros(text), kMarchFirst) << text;
    EXPECT_FALSE(Moment(text).has_time || Moment(text).could_be_code) << text;
  }
}

TEST(TimeText, ReadsOneInstantInEveryZoneSpelling) {
  for (const char* text :
       {"2024-03-01T13:00:00Z", "2024-03-01t13:00z", "2024-03-01T18:30:00+05:30",
        "2024-03-01T18:30:00.000+0530", "2024-03-01 18:00:00+05", "2024-03-01 13:00:00 UTC",
        "2024-02-29 23:00:00 -14:00", "Fri, 01 Mar 2024 13:00:00 GMT", "1 Mar 2024 08:00 -0500",
        "Fri Mar 01 13:00:00 +0000 2024", "Fri Mar  1 13:00:00 UTC 2024",
        "01/Mar/2024:06:00:00 -0700", "Mar 1, 2024, 2:00 PM GMT+01:00"}) {
    EXPECT_EQ(Micros(text), kMarchFirst + 13 * kHour) << text;
    EXPECT_TRUE(Moment(text).has_zone) << text;
  }
  EXPECT_FALSE(Moment("2024-03-01 13:00").has_zone);
}

TEST(TimeText, SomeDatesNeedAnOrder) {
  EXPECT_EQ(Micros("1/3/2024"), std::nullopt);
  EXPECT_EQ(Micros("01-03-2024", kDayFirst), kMarchFirst);
  EXPECT_EQ(Micros("3/1/24 12:00 AM", kMonthFirst), kMarchFirst);
  EXPECT_EQ(Micros("03.01.2024", kMonthFirst), kMarchFirst);
  EXPECT_EQ(Micros("31/01/2024", kMonthFirst), std::nullopt);
  EXPECT_EQ(Micros("1/1/2024"), std::nullopt);
  EXPECT_EQ(Micros("01.03.2024"), kMarchFirst);
}

TEST(TimeText, MarksWhatIsInDoubt) {
  EXPECT_TRUE(Moment("1/1/70").has_short_year);
  EXPECT_EQ(Micros("1/1/70", kDayFirst), 0);
  for (const char* text : {"10.11.12", "10-11-12", "2024.03.01"}) {
    EXPECT_TRUE(Moment(text).could_be_code) << text;
  }
  EXPECT_FALSE(Moment("01.03.24 10:00").could_be_code);
}

TEST(TimeText, RefusesOtherText) {
  for (const char* text : {"",
                           "1.2.10",
                           "6.1.7601",
                           "2024.3.1",
                           "10.1.1.1",
                           "2023-02-29",
                           "0000-01-01",
                           "2024-13-01",
                           "2024-03-01T",
                           "2024-03-01T24:00:00",
                           "2024-03-01T23:59:60Z",
                           "2024-03-01 10:00 CST",
                           "2024-03-01T10:00+5",
                           "2024-03-011",
                           "20240301",
                           "March 2024",
                           "Market 1 2024",
                           "2024-03-01 13:00 PM",
                           "2024-03-01T10:00:00.Z",
                           "555-12-1234",
                           "1/2/345"}) {
    EXPECT_EQ(Micros(text, kDayFirst), std::nullopt) << text;
  }
}

TEST(TimeText, FractionsRoundDown) {
  EXPECT_EQ(Micros("1969-12-31T23:59:59.999999999Z"), -1);
  EXPECT_EQ(ToNanoseconds(Moment("1970-01-01 00:00:00,1234567899")), 123456789);
  EXPECT_EQ(ToNanoseconds(Moment("2263-01-01")), std::nullopt);
}

TEST(TimeText, TheShortcutAgreesWhateverByteIsChanged) {
  for (const std::string usual : {"2024-02-29T23:59:59Z", "1969-12-01T00:00:00.123456789Z"}) {
    int64_t quick = 0;
    ASSERT_TRUE(ParseUtcMicroseconds(usual, quick));
    for (size_t at = 0; at < usual.size(); ++at) {
      for (int byte = 0; byte < 256; ++byte) {
        std::string text = usual;
        text[at] = static_cast<char>(byte);
        EXPECT_TRUE(!ParseUtcMicroseconds(text, quick) || quick == Micros(text)) << text;
      }
    }
  }
}

TEST(TimeText, ReadsTimesOfDay) {
  EXPECT_EQ(ParseTimeOfDay("22:00:00.5"), 22 * kHour + 500'000);
  EXPECT_EQ(ParseTimeOfDay("9:00 PM"), 21 * kHour);
  EXPECT_EQ(ParseTimeOfDay("12:00am"), 0);
  EXPECT_EQ(ParseTimeOfDay("10:00Z"), std::nullopt);
}

// As a source reads it, a byte at a time.
std::string Decoded(std::string_view bytes, const std::optional<std::string>& declared = {}) {
  const Encoding encoding = DetectEncoding(bytes, true, declared).value_or(Encoding{});
  bytes.remove_prefix(encoding.mark_bytes);
  if (!encoding.transcode_from) return std::string(bytes);
  Transcoder transcoder = Must(Transcoder::Open(*encoding.transcode_from));
  std::string out;
  for (const char& c : bytes) transcoder.Convert({&c, 1}, out);
  transcoder.Finish(out);
  return out;
}

TEST(Encoding, FindsUnicodeWithOrWithoutAMark) {
  EXPECT_EQ(Decoded("\xEF\xBB\xBFx,é", "latin1"), "x,é");
  EXPECT_EQ(Decoded("\xFF\xFEx\0\x3D\xD8\x00\xDE"sv), "x😀");
  EXPECT_EQ(Decoded("\xFF\xFE\0\0x\0\0\0"sv), "x");
  EXPECT_EQ(Decoded("\0x\0,\0\xE9"sv), "x,é");
  EXPECT_EQ(Decoded("x\0,\0\xE9\0"sv, "utf_16"), "x,é");
  EXPECT_EQ(Decoded("x,y\n1,\0\n"sv), "x,y\n1,\0\n"sv);
  EXPECT_FALSE(DetectEncoding("\xEF\xBB", false, {}));
}

TEST(Encoding, KeepsFaultsVisible) {
  EXPECT_EQ(Decoded("\xFF\xFEx\0\x00\xDEy\0z"sv), "x\xFF\\x00\\xDEy\xFF\\x7A");
  EXPECT_THAT(FailureOf(Transcoder::Open("klingon")), testing::HasSubstr("--encoding"));
}

TEST(Encoding, TakesWindows1252OnlyWherePlausible) {
  EXPECT_EQ(FromWindows1252("K\xF6ln,\x80 5\nS\xC3O"), "Köln,€ 5\nSÃO");
  EXPECT_EQ(FromWindows1252("Köln\n"), std::nullopt);
  EXPECT_EQ(FromWindows1252("Köln\nK\xF6ln\n"), std::nullopt);
  EXPECT_EQ(FromWindows1252("caf\xC3\n"), std::nullopt);
  EXPECT_EQ(FromWindows1252("x\xFFy\n"), std::nullopt);
  EXPECT_EQ(FromWindows1252("\xCC\xEE\xF1\xEA\xE2\xE0\n"), std::nullopt);  // Windows-1251.
}

}  // namespace
}  // namespace frazil
