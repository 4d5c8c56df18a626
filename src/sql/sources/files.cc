// CREATE SOURCE … FROM FILES ('path', …) [USING AWS CONNECTION name]
#include <algorithm>
#include <filesystem>
#include <utility>
#include <vector>

#include "base/units.h"
#include "sources/files/file_source.h"
#include "sources/files/inputs.h"
#include "sql/connections/cloud.h"
#include "sql/iam_policy.h"
#include "sql/session.h"
#include "sql/source.h"
#include "sql/sources/format.h"
#include "storage/open.h"

namespace frazil::sql {
namespace {

struct Files final : Connector {
  Result<std::unique_ptr<Source>> Open(const Reading& reading) const override {
    ARROW_ASSIGN_OR_RAISE(auto storage, OpenStorage(PropertiesFor(reading.environment)));
    ARROW_ASSIGN_OR_RAISE(FormatOptions format, clauses.MakeOptions());
    return OpenFileSource({.inputs = inputs,
                           .warehouse = reading.warehouse,
                           .format = std::move(format),
                           .follow = !reading.to_end,
                           .all_or_nothing = reading.replaces},
                          std::move(storage), reading.environment.clock);
  }

  Result<ReplayInput> ForReplay() const override {
    ARROW_ASSIGN_OR_RAISE(const FormatOptions format, clauses.MakeOptions());
    return ReplayInput{.snowplow = format.snowplow};
  }

  void Check(const Reading& reading, Checklist& checklist) const override {
    const Result<files::Listing> listing = List(reading);
    if (!listing.ok()) {
      checklist.Require("files", listing.status());
    } else if (!listing->unreadable.empty()) {
      checklist.Require("files", MakeError(ErrorKind::kFatal, listing->unreadable.front()));
    } else {
      // A sink waits for files that are not there yet.
      checklist.Prefer("files",
                       listing->missing.empty()
                           ? Status::OK()
                           : MakeError(ErrorKind::kFatal, listing->missing.front()),
                       FormatCount(std::ssize(listing->files), "file"));
    }
  }

  void ListRights(const Environment& environment, IamPolicy& policy) const override {
    for (const std::string& input : inputs) policy.AllowFiles(input, PropertiesFor(environment));
  }

  Properties PropertiesFor(const Environment& environment) const {
    Properties properties = environment.catalog.properties;
    if (aws) UseAws(*aws, "s3", properties);
    if (gcp) UseGcp(*gcp, properties);
    return properties;
  }

  Result<files::Listing> List(const Reading& reading) const {
    ARROW_ASSIGN_OR_RAISE(const auto storage, OpenStorage(PropertiesFor(reading.environment)));
    return files::ListInputs(inputs, reading.warehouse, *storage);
  }

  std::vector<std::string> inputs;
  std::shared_ptr<const Connection> aws;
  std::shared_ptr<const Connection> gcp;
  FileClauses clauses;
};

Result<std::string> ParseInput(Parser& parser) {
  const Place place = parser.Here();
  ARROW_ASSIGN_OR_RAISE(std::string input, parser.String());
  if (input.empty()) return ErrorAt(place, "name a file, a folder, a glob or a URL");
  if (IsPrivateUrl(input)) parser.Hide(place);
  if (std::error_code ignored; input == "-" || std::filesystem::is_fifo(input, ignored)) {
    return ErrorAt(place, "a sink that restarts could not read a pipe again. Use frazil load");
  }
  return input;
}

}  // namespace

Status ParseFilesSource(Parser& parser, SourceDefinition& source) {
  ARROW_RETURN_NOT_OK(parser.RequireAdministrator("create a source from files"));
  auto files = std::make_unique<Files>();
  ARROW_RETURN_NOT_OK(parser.Expect("("));
  do {
    ARROW_ASSIGN_OR_RAISE(files->inputs.emplace_back(), ParseInput(parser));
  } while (parser.Accept(","));
  ARROW_RETURN_NOT_OK(parser.Expect(")"));
  if (parser.Accept("USING AWS CONNECTION")) {
    ARROW_ASSIGN_OR_RAISE(files->aws, UseConnection(parser, "AWS"));
  } else if (parser.Accept("USING GCP CONNECTION")) {
    ARROW_ASSIGN_OR_RAISE(files->gcp, UseConnection(parser, "GCP"));
  }
  ARROW_ASSIGN_OR_RAISE(files->clauses, FileClauses::Parse(parser, source));
  source.connector = std::move(files);
  return Status::OK();
}

}  // namespace frazil::sql
