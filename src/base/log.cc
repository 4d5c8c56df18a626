#include "base/log.h"

#include <cstdio>
#include <format>
#include <mutex>
#include <string>
#include <utility>

#include <nlohmann/json.hpp>

#include "base/json.h"
#include "base/log_context.h"
#include "base/units.h"

namespace frazil {
namespace {

std::mutex log_mutex;
std::function<void(std::string_view)> log_output;
std::function<std::string(std::string)> log_filter;
LogFormat log_format = LogFormat::kText;
thread_local std::string current_sink;

std::string_view NameOf(LogLevel level) {
  switch (level) {
    case LogLevel::kInfo:
      return "info";
    case LogLevel::kWarning:
      return "warning";
    case LogLevel::kError:
      return "error";
  }
  std::unreachable();
}

std::string TextLine(LogLevel level, const std::string& message) {
  std::string line;
  if (log_format == LogFormat::kTimedText) line = FormatTime(SystemClock().Now()) + " ";
  if (level != LogLevel::kInfo) line += Concat(NameOf(level), ": ");
  // Messages quote users' data, which must not be able to steer the terminal.
  for (const char c : current_sink.empty() ? message : "sink " + current_sink + ": " + message) {
    const bool is_control = (c >= 0 && c < ' ' && c != '\n') || c == '\x7f';
    line += is_control ? std::format("\\x{:02x}", c) : std::string(1, c);
  }
  return line;
}

std::string JsonLine(LogLevel level, const std::string& message,
                     const std::vector<LogField>& fields) {
  std::string line;
  const auto add = [&](std::string_view name, const nlohmann::json& value) {
    line += Concat(line.empty() ? "{\"" : ",\"", name, "\":", DumpJson(value));
  };
  add("time", FormatTime(SystemClock().Now()));
  add("level", NameOf(level));
  if (!current_sink.empty()) add("sink", current_sink);
  add("message", message);
  for (const LogField& field : fields) {
    std::visit([&](const auto& value) { add(field.name, value); }, field.value);
  }
  return line + "}";
}

}  // namespace

void Log(LogLevel level, std::string_view message) { Log(level, message, {}); }

void Log(LogLevel level, std::string_view message, const std::vector<LogField>& fields) {
  const std::scoped_lock lock(log_mutex);
  const std::string text = log_filter ? log_filter(std::string(message)) : std::string(message);
  const std::string line =
      log_format == LogFormat::kJson ? JsonLine(level, text, fields) : TextLine(level, text);
  if (log_output) return log_output(line);
  std::fputs((line + '\n').c_str(), stderr);
}

void SetLogOutput(std::function<void(std::string_view line)> output) {
  const std::scoped_lock lock(log_mutex);
  log_output = std::move(output);
}

void SetLogFormat(LogFormat format) {
  const std::scoped_lock lock(log_mutex);
  log_format = format;
}

void SetLogFilter(std::function<std::string(std::string)> filter) {
  const std::scoped_lock lock(log_mutex);
  log_filter = std::move(filter);
}

LogScope::LogScope(std::string sink) : outer_(std::exchange(current_sink, std::move(sink))) {}

LogScope::~LogScope() { current_sink = std::move(outer_); }

std::string LogScope::Current() { return current_sink; }

}  // namespace frazil
