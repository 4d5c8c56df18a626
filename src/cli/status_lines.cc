#include "cli/status_lines.h"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <utility>

#include "base/log_context.h"
#include "base/units.h"
#include "cli/terminal.h"

namespace frazil::cli {
namespace {

constexpr Duration kRedrawInterval = std::chrono::seconds(1);

std::string Describe(const SinkStatus& status, int64_t rate, WallTime now) {
  std::string text(ToString(status.state));
  if (status.next_run) text += " for " + FormatTime(*status.next_run);
  if (status.state == SinkState::kRunning) text += ", " + FormatCount(rate, "record") + "/s";
  if (status.source.lag_records) {
    text += ", lag " + FormatCount(*status.source.lag_records, "record");
  } else if (status.source.lag_time) {
    text += ", lag " + FormatDuration(*status.source.lag_time);
  } else if (status.lag_bytes && status.state == SinkState::kRunning) {
    text += ", lag " + FormatSize(*status.lag_bytes);
  }
  text += ", " + FormatCount(status.committed.rows, "row") + " committed";
  if (status.committed.dead_letters > 0) {
    text += ", " + FormatCount(status.committed.dead_letters, "dead letter");
  }
  if (status.last_commit) {
    const auto age = std::chrono::floor<std::chrono::seconds>(now - *status.last_commit);
    text += ", last commit " + FormatDuration(std::max<Duration>(age, {})) + " ago";
  }
  const std::string& error = status.error.message();
  return error.empty() ? text : text + ": " + error.substr(0, error.find('\n'));
}

std::vector<LogField> FieldsOf(const SinkStatus& status, int64_t rate) {
  std::vector<LogField> fields = {{"event", "status"},
                                  {"state", std::string(ToString(status.state))},
                                  {"records_per_second", rate},
                                  {"records", status.committed.records},
                                  {"rows_written", status.committed.rows},
                                  {"dead_letters", status.committed.dead_letters},
                                  {"snapshots", status.snapshots},
                                  {"restarts", status.restarts}};
  if (status.source.lag_records) fields.emplace_back("lag_records", *status.source.lag_records);
  if (const auto lag = status.source.lag_time) fields.emplace_back("lag_ms", lag->count() / 1000);
  if (status.lag_bytes) fields.emplace_back("lag_bytes", *status.lag_bytes);
  if (status.last_commit) fields.emplace_back("last_commit", FormatTime(*status.last_commit));
  if (status.next_run) fields.emplace_back("next_run", FormatTime(*status.next_run));
  if (!status.error.ok()) fields.emplace_back("error", status.error.message());
  return fields;
}

// A line that wrapped could not be drawn over, and an error may quote users' data.
std::string Fitted(std::string line, size_t width) {
  line = Printable(std::move(line));
  if (line.size() < width) return line;
  return std::string(CutToBytes(line, width - 1));
}

}  // namespace

StatusLines::StatusLines(const std::deque<SinkRunner>& runners, std::optional<Duration> interval,
                         Clock& clock)
    : runners_(runners),
      interval_(interval),
      clock_(clock),
      last_time_(clock.Elapsed()),
      last_records_(runners.size()) {
  if (interval_) return;
  SetLogOutput([this](std::string_view line) {
    const std::scoped_lock lock(mutex_);
    Draw(std::string(line) + "\n");
  });
}

StatusLines::~StatusLines() {
  if (interval_) return;
  SetLogOutput({});
  lines_.clear();
  Draw("");
}

void StatusLines::Update() {
  const Duration now = clock_.Elapsed();
  if (now < last_time_ + interval_.value_or(kRedrawInterval)) return;
  const double seconds =
      std::chrono::duration<double>(now - std::exchange(last_time_, now)).count();
  std::vector<std::string> lines;
  for (size_t i = 0; i < runners_.size(); ++i) {
    const std::string& name = runners_[i].job().options.name;
    const SinkStatus status = runners_[i].status();
    const int64_t records =
        status.records_read - std::exchange(last_records_[i], status.records_read);
    const int64_t rate = std::llround(static_cast<double>(std::max<int64_t>(records, 0)) / seconds);
    const std::string text = Describe(status, rate, clock_.Now());
    if (interval_) {
      const LogScope scope(name);
      Log(LogLevel::kInfo, text, FieldsOf(status, rate));
    } else {
      lines.push_back(name + ": " + text);
    }
  }
  if (interval_) return;
  const std::scoped_lock lock(mutex_);
  lines_ = std::move(lines);
  Draw("");
}

void StatusLines::Draw(const std::string& above) {
  const TerminalSize size = MeasureTerminal();
  std::string text = lines_drawn_ == 0 ? above : Concat("\r\x1b[", lines_drawn_, "A\x1b[J", above);
  lines_drawn_ = std::min(lines_.size(), size.height - 1);
  for (size_t i = 0; i < lines_drawn_; ++i) {
    const bool is_cut = i + 1 == lines_drawn_ && lines_drawn_ < lines_.size();
    text +=
        Fitted(is_cut ? Concat("and ", lines_.size() - i, " more") : lines_[i], size.width) + "\n";
  }
  std::fputs(text.c_str(), stderr);
}

}  // namespace frazil::cli
