// How a process that runs many things at once writes its log: the format, and whom a line is about.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "base/log.h"

namespace frazil {

enum class LogFormat : uint8_t {
  kText,
  kTimedText,
  kJson,  // One object a line: "time", "level", "sink" if there is one, "message", and any fields.
};

void SetLogFormat(LogFormat format);

// Every message passes through `filter`, which is called from any thread.
void SetLogFilter(std::function<std::string(std::string)> filter);

struct LogField {
  std::string_view name;
  std::variant<std::string, int64_t> value;
};

// Only JSON shows the fields, so `message` says the same in words.
void Log(LogLevel level, std::string_view message, const std::vector<LogField>& fields);

// While it lives, what this thread logs names the sink.
class LogScope {
 public:
  explicit LogScope(std::string sink);
  LogScope(const LogScope&) = delete;
  LogScope& operator=(const LogScope&) = delete;
  ~LogScope();

  static std::string Current();

 private:
  std::string outer_;
};

// Wraps work for another thread, so that its lines name the same sink as this thread's.
template <typename Work>
auto InLogScope(Work work) {
  return [work = std::move(work), sink = LogScope::Current()](auto&&... arguments) mutable {
    const LogScope scope(sink);
    return std::invoke(work, std::forward<decltype(arguments)>(arguments)...);
  };
}

}  // namespace frazil
