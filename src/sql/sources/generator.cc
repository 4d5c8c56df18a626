// CREATE SOURCE … FROM LOAD GENERATOR CLICKS [(RECORDS PER SECOND = 50)]
#include <array>
#include <utility>

#include "sources/generator/click_source.h"
#include "sql/environment.h"
#include "sql/source.h"
#include "sql/sources/format.h"

namespace frazil::sql {
namespace {

constexpr int64_t kMaxPerSecond = 100'000;
constexpr auto kOptions = std::to_array<OptionSpec>({{"RECORDS PER SECOND"}});

struct Generator final : Connector {
  Result<std::unique_ptr<Source>> Open(const Reading& reading) const override {
    ClickSourceOptions own = options;
    own.once = reading.to_end;
    ARROW_ASSIGN_OR_RAISE(own.decoder, MessageClauses::OfJson().MakeDecoder(/*upserts=*/false));
    return OpenClickSource(std::move(own), reading.environment.clock);
  }

  Result<ReplayInput> ForReplay() const override { return MessageClauses::OfJson().ForReplay(); }

  void Check(const Reading& /*reading*/, Checklist& checklist) const override {
    checklist.Require("settings", Status::OK());
  }

  ClickSourceOptions options;
};

}  // namespace

Status ParseGeneratorSource(Parser& parser, SourceDefinition& source) {
  ARROW_RETURN_NOT_OK(parser.Expect("CLICKS"));
  auto generator = std::make_unique<Generator>();
  generator->options.name = source.name;
  if (parser.Sees("(")) {
    ARROW_ASSIGN_OR_RAISE(const Options options, Options::Parse(parser, kOptions));
    ARROW_RETURN_NOT_OK(
        options.ReadInteger("RECORDS PER SECOND", 1, kMaxPerSecond, generator->options.per_second));
  }
  source.connector = std::move(generator);
  return Status::OK();
}

}  // namespace frazil::sql
