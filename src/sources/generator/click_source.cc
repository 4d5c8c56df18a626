#include "sources/generator/click_source.h"

#include <algorithm>
#include <array>
#include <random>
#include <utility>
#include <vector>

#include "base/units.h"

namespace frazil {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view kKey = "clicks";
constexpr std::string_view kVersion = "1:";
constexpr Duration kStep = 200ms;

constexpr std::array kEvents = {"view", "view", "view", "view", "click", "click", "purchase"};
constexpr std::array kPages = {"/", "/", "/search", "/boots", "/tents", "/lamps", "/cart"};
constexpr std::array kCountries = {"US", "US", "US", "DE", "DE", "BR", "IN", "IN", "JP", "NG"};

std::string Click(int64_t id, const std::string& time) {
  std::mt19937_64 random(id);
  const auto any = [&](const auto& words) { return words[random() % words.size()]; };
  const std::string_view event = any(kEvents);
  const std::string amount = event == "purchase" ? Concat(5 + random() % 200, ".5") : "null";
  return Concat(R"({"id":)", id, R"(,"occurred_at":")", time, R"(","user_id":)", random() % 5000,
                R"(,"event":")", event, R"(","page":")", any(kPages), R"(","country":")",
                any(kCountries), R"(","amount":)", amount, "}");
}

struct Clicks {
  std::string text;
  std::vector<Message> messages;
};

class ClickSource final : public Source {
 public:
  ClickSource(ClickSourceOptions options, Clock& clock)
      : options_(std::move(options)), clock_(clock) {}

  std::string identity() const override { return "generator"; }

  Status Seek(Positions committed) override {
    position_ = FindProperty({committed.begin(), committed.end()}, kKey);
    const std::string text = position_.value_or(Concat(kVersion, 0));
    const auto next =
        text.starts_with(kVersion) ? ParseInteger(text.substr(kVersion.size())) : std::nullopt;
    if (!next) return UnreadablePosition(text);
    first_ = next_ = *next;
    start_ = clock_.Elapsed() - 1s;
    return Status::OK();
  }

  Result<std::optional<Chunk>> Read(int64_t max_bytes, Duration wait) override {
    if (!options_.once) clock_.Sleep(std::min(wait, kStep));
    const Duration age = options_.once ? 1s : clock_.Elapsed() - start_;
    const int64_t end = first_ + age / kStep * options_.per_second / (1s / kStep);
    if (at_end() || next_ >= end) return std::nullopt;
    const auto clicks = Make(end, max_bytes);
    Chunk chunk{.serial = ++serial_,
                .origin = options_.name,
                .records = {.messages = clicks->messages, .messages_owner = clicks},
                .decoder = options_.decoder,
                .input_bytes = std::ssize(clicks->text)};
    const std::string position = Concat(kVersion, next_);
    chunk.advances[std::string(kKey)] = {std::exchange(position_, position), position};
    return chunk;
  }

  bool at_end() const override {
    return is_stopped_ || (options_.once && next_ >= first_ + options_.per_second);
  }
  void Stop() override { is_stopped_ = true; }
  void Acknowledge(int64_t /*serial*/) override {}
  SourceStatus status() const override { return {.lag_records = 0}; }

 private:
  std::shared_ptr<Clicks> Make(int64_t end, int64_t max_bytes) {
    auto clicks = std::make_shared<Clicks>();
    const std::string time = FormatTime(clock_.Now());
    std::vector<size_t> ends;
    for (int64_t id = next_; id < end && std::ssize(clicks->text) <= max_bytes; ++id) {
      ends.push_back((clicks->text += Click(id, time)).size());
    }
    clicks->text.reserve(clicks->text.size() + kRecordPadding);
    for (size_t begin = 0; const size_t each : ends) {
      const std::string_view value = std::string_view(clicks->text).substr(begin, each - begin);
      clicks->messages.push_back({.value = value, .offset = next_++});
      begin = each;
    }
    return clicks;
  }

  const ClickSourceOptions options_;
  Clock& clock_;
  std::optional<std::string> position_;
  Duration start_{};
  int64_t first_ = 0;
  int64_t next_ = 0;
  int64_t serial_ = 0;
  bool is_stopped_ = false;
};

}  // namespace

std::unique_ptr<Source> OpenClickSource(ClickSourceOptions options, Clock& clock) {
  return std::make_unique<ClickSource>(std::move(options), clock);
}

}  // namespace frazil
