#include "sql/destination.h"

#include <array>

#include "pipeline/router.h"
#include "sql/inputs.h"

namespace frazil::sql {
namespace {

constexpr auto kOwnOptions = std::to_array<OptionSpec>({{"NAMESPACE"}});
constexpr auto kTableOptions = std::to_array<OptionSpec>({{"TABLE"}});

}  // namespace

Result<Statement> ParseCreateDestination(Parser& parser) {
  const auto destination = std::make_shared<Destination>();
  return ParseCreate(parser, destination, [&]() -> Status {
    destination->type = "iceberg";
    ARROW_RETURN_NOT_OK(parser.Expect("TO ICEBERG"));
    if (parser.Accept("CATALOG CONNECTION")) {
      ARROW_ASSIGN_OR_RAISE(destination->catalog, UseConnection(parser, "ICEBERG CATALOG"));
    }
    ARROW_ASSIGN_OR_RAISE(const Options options, Options::Parse(parser, kOwnOptions));
    ARROW_RETURN_NOT_OK(options.Require("NAMESPACE", "NAME"));
    destination->levels = SplitAtDots(options.TextOr("NAMESPACE"));
    const TableName any = destination->LinkTo("table").name;
    if (IsRouted(any)) return options.Fail("NAMESPACE", "a destination's namespace has no { or }");
    return options.Blame("NAMESPACE", ValidateTableName(any));
  });
}

Result<TableLink> ParseTableInDestination(Parser& parser) {
  ARROW_ASSIGN_OR_RAISE(const auto destination, parser.Use<Destination>());
  if (destination->catalog) parser.NoteUse(destination->catalog);
  ARROW_ASSIGN_OR_RAISE(const Options options, Options::Parse(parser, kTableOptions));
  ARROW_RETURN_NOT_OK(options.Require("TABLE", "NAME"));
  TableLink link = destination->LinkTo(options.TextOr("TABLE"));
  ARROW_RETURN_NOT_OK(options.Blame("TABLE", ValidateTableName(link.name)));
  if (IsRouted(link.name)) {
    ARROW_RETURN_NOT_OK(options.Blame("TABLE", Router::Make(link.name, 1).status()));
  }
  return link;
}

}  // namespace frazil::sql
