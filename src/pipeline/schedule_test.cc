#include "pipeline/schedule.h"

#include <string>
#include <vector>

#include "base/testing.h"
#include "base/units.h"
#include "formats/text/time_text.h"

namespace frazil {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// In UTC, to the minute.
std::vector<std::string> Runs(const char* cron, const char* zone, const char* after, int count) {
  const Schedule schedule = Must(Schedule::Parse(cron, zone));
  WallTime time(Duration(ToMicroseconds(*ParseDateTime(after, std::nullopt))));
  std::vector<std::string> runs;
  while (count-- > 0) runs.push_back(FormatTime(time = schedule.Next(time)).substr(0, 16));
  return runs;
}

TEST(Schedule, ReadsListsRangesStepsAndNames) {
  EXPECT_THAT(
      Runs("10-40/15,59 23 * * *", "", "2023-12-31T23:10:00", 4),
      ElementsAre("2023-12-31T23:25", "2023-12-31T23:40", "2023-12-31T23:59", "2024-01-01T23:10"));
  EXPECT_THAT(
      Runs("0 9 * Feb fri-SUN", "", "2024-01-01", 4),
      ElementsAre("2024-02-02T09:00", "2024-02-03T09:00", "2024-02-04T09:00", "2024-02-09T09:00"));
  EXPECT_THAT(Runs("@monthly", "", "2024-01-31", 2),
              ElementsAre("2024-02-01T00:00", "2024-03-01T00:00"));
  EXPECT_THAT(Runs("0 0 29 2 *", "", "2096-03-01", 1), ElementsAre("2104-02-29T00:00"));
  EXPECT_THAT(Runs("*/40 * * * * *", "", "2024-01-01", 3),
              ElementsAre("2024-01-01T00:00", "2024-01-01T00:01", "2024-01-01T00:01"));
}

TEST(Schedule, ADayAndAWeekdayEachCountUnlessOneIsAStar) {
  EXPECT_THAT(Runs("0 0 13 * fri", "", "2024-01-06", 3),
              ElementsAre("2024-01-12T00:00", "2024-01-13T00:00", "2024-01-19T00:00"));
  EXPECT_THAT(Runs("0 0 */2 * fri", "", "2024-01-06", 1), ElementsAre("2024-01-19T00:00"));
}

TEST(Schedule, ATimeThatIsSkippedRunsAsTheClocksChange) {
  EXPECT_THAT(Runs("15,45 2 * * *", "Europe/Berlin", "2024-03-30T01:30:00", 3),
              ElementsAre("2024-03-30T01:45", "2024-03-31T01:00", "2024-04-01T00:15"));
  EXPECT_THAT(Runs("30 2 * * *", "Europe/Berlin", "2024-03-31T00:59:59", 1),
              ElementsAre("2024-03-31T01:00"));
  // Here it is midnight that is missing.
  EXPECT_THAT(Runs("@daily", "America/Santiago", "2024-09-07T12:00:00", 2),
              ElementsAre("2024-09-08T04:00", "2024-09-09T03:00"));
}

TEST(Schedule, ATimeThatComesTwiceRunsOnce) {
  EXPECT_THAT(Runs("CRON_TZ=America/New_York 30 1 * * *", "", "2024-11-02T12:00:00", 2),
              ElementsAre("2024-11-03T05:30", "2024-11-04T06:30"));
  // Also for a process that starts between the two.
  EXPECT_THAT(Runs("30 1 * * *", "America/New_York", "2024-11-03T06:10:00", 1),
              ElementsAre("2024-11-04T06:30"));
}

TEST(Schedule, AnHourlyOneKeepsItsPace) {
  EXPECT_THAT(Runs("30 * * * *", "America/New_York", "2024-11-03T05:00:00", 3),
              ElementsAre("2024-11-03T05:30", "2024-11-03T06:30", "2024-11-03T07:30"));
  EXPECT_THAT(Runs("30 * * * *", "America/New_York", "2024-03-10T06:00:00", 2),
              ElementsAre("2024-03-10T06:30", "2024-03-10T07:30"));
  EXPECT_THAT(Runs("@hourly", "Asia/Kathmandu", "2024-01-01", 1), ElementsAre("2024-01-01T00:15"));
}

TEST(Schedule, ADailyOneRunsOnceOnEachLocalDay) {
  for (const char* name :
       {"Europe/London", "Australia/Lord_Howe", "America/Havana", "Asia/Tokyo"}) {
    const std::chrono::time_zone* zone = std::chrono::locate_zone(name);
    for (const char* cron : {"0 0 * * *", "30 0 * * *", "45 1 * * *", "10 2 * * *"}) {
      const Schedule schedule = Must(Schedule::Parse(cron, name));
      const auto day = [&](WallTime at) { return floor<std::chrono::days>(zone->to_local(at)); };
      WallTime time = schedule.Next(WallTime(std::chrono::days(20'000)));
      for (int i = 0; i < 370; ++i) {
        const WallTime last = std::exchange(time, schedule.Next(time));
        ASSERT_EQ((day(time) - day(last)).count(), 1) << name << cron << FormatTime(time);
      }
    }
  }
}

TEST(Schedule, SaysWhatIsWrong) {
  const auto failure = [](const char* cron, const char* zone = "") {
    return FailureOf(Schedule::Parse(cron, zone));
  };
  EXPECT_THAT(failure(""), HasSubstr("five fields"));
  EXPECT_THAT(failure("0 24 * * *"), HasSubstr("\"24\" is no hour. Give 0 to 23"));
  EXPECT_THAT(failure(", * * * *"), HasSubstr("is no minute"));
  EXPECT_THAT(failure("*/0 * * * *"), HasSubstr("the step"));
  EXPECT_THAT(failure("0 22-2 * * *"), HasSubstr("runs backwards"));
  EXPECT_THAT(failure("0 0 30 2 *"), HasSubstr("never run"));
  EXPECT_THAT(failure("@daily", "Europe/Pari"), HasSubstr("Did you mean Europe/Paris?"));
  EXPECT_THAT(failure("TZ=UTC @daily", "UTC"), HasSubstr("given twice"));
}

}  // namespace
}  // namespace frazil
