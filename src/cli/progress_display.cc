#include "cli/progress_display.h"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <optional>
#include <string_view>
#include <utility>

#include "base/log.h"
#include "base/units.h"
#include "cli/signals.h"
#include "cli/terminal.h"

namespace frazil::cli {
namespace {

using namespace std::chrono_literals;

constexpr Duration kTick = 200ms;
constexpr Duration kLineInterval = 10s;
constexpr double kRateWindowSeconds = 3;

std::optional<double> ShareRead(const SinkReport& report) {
  const int64_t total = report.source.total_bytes.value_or(0);
  if (total == 0) return std::nullopt;
  return std::min(static_cast<double>(report.read.input_bytes) / static_cast<double>(total), 1.0);
}

std::string Bar(double share) {
  constexpr size_t kCells = 20;
  std::string bar(static_cast<size_t>(share * kCells), '#');
  bar.resize(kCells, '-');
  return "[" + bar + "] ";
}

}  // namespace

ProgressDisplay::ProgressDisplay(const Sink& sink, Clock& clock)
    : sink_(sink),
      clock_(clock),
      is_terminal_(IsTerminal()),
      last_time_(clock.Elapsed()),
      last_line_time_(last_time_) {
  if (is_terminal_) {
    SetLogOutput([this](std::string_view line) {
      const std::scoped_lock lock(mutex_);
      Draw(std::string(line) + "\n", bar_);
    });
  }
  thread_ = std::thread([this] { Run(); });
}

ProgressDisplay::~ProgressDisplay() {
  {
    const std::scoped_lock lock(mutex_);
    is_done_ = true;
  }
  done_.notify_one();
  thread_.join();
  if (!is_terminal_) return;
  SetLogOutput({});
  Draw("", "");
}

void ProgressDisplay::Run() {
  std::unique_lock lock(mutex_);
  while (!done_.wait_for(lock, kTick, [this] { return is_done_; })) {
    lock.unlock();
    Update();
    lock.lock();
  }
}

void ProgressDisplay::Update() {
  if (StopOnSignal::has_fired() && !std::exchange(has_told_of_stop_, true)) {
    Log(LogLevel::kInfo, kStoppingNotice);
  }
  const SinkReport report = sink_.report();
  const std::string text = Describe(report);
  if (is_terminal_) {
    const std::string bar = ShareRead(report).transform(Bar).value_or("") + text;
    const std::scoped_lock lock(mutex_);
    if (bar != bar_) Draw("", bar);
  } else if (last_time_ >= last_line_time_ + kLineInterval) {
    last_line_time_ = last_time_;
    const int64_t records = report.read.records + report.committed.records;
    if (std::exchange(last_line_records_, records) != records) Log(LogLevel::kInfo, text);
  }
}

std::string ProgressDisplay::Describe(const SinkReport& report) {
  const Duration now = clock_.Elapsed();
  const double seconds =
      std::chrono::duration<double>(now - std::exchange(last_time_, now)).count();
  const int64_t bytes = report.read.input_bytes;
  const int64_t new_bytes = std::max<int64_t>(bytes - std::exchange(last_bytes_, bytes), 0);
  const double weight = bytes_per_second_ == 0 ? 1 : 1 - std::exp(-seconds / kRateWindowSeconds);
  bytes_per_second_ += weight * ((static_cast<double>(new_bytes) / seconds) - bytes_per_second_);

  const std::string records = FormatCount(report.read.records, "record");
  const std::string rate = FormatSize(std::llround(bytes_per_second_)) + "/s";
  const std::optional<double> share = ShareRead(report);
  if (!share) {
    return Concat(records, " read, ", FormatCount(report.committed.records), " committed, ", rate);
  }
  const std::string text = Concat(static_cast<int>(*share * 100), "%, ", records, ", ", rate);
  if (*share == 1) return text + ", finishing";
  if (bytes_per_second_ < 1) return text;
  const double left = static_cast<double>(*report.source.total_bytes - bytes) / bytes_per_second_;
  return Concat(text, ", ", FormatDuration(std::chrono::seconds(std::llround(left + 0.5))),
                " left");
}

void ProgressDisplay::Draw(const std::string& above, const std::string& bar) {
  if (above.empty() && bar.empty() && bar_.empty()) return;
  bar_ = bar;
  // A line that wrapped could not be drawn over.
  std::fputs(("\r\x1b[K" + above + bar_.substr(0, MeasureTerminal().width - 1)).c_str(), stderr);
}

}  // namespace frazil::cli
