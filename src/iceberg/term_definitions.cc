// Partitioning and sort orders as users type them.
#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "base/text.h"
#include "iceberg/definition_reader.h"
#include "iceberg/definitions.h"
#include "iceberg/transform.h"

namespace frazil::iceberg {
namespace {

using enum TransformKind;

constexpr int32_t kFirstPartitionFieldId = 1000;

// The plurals, and `date`, are Spark's.
constexpr auto kTransformWords = std::to_array<std::pair<std::string_view, TransformKind>>({
    {"identity", kIdentity},
    {"bucket", kBucket},
    {"truncate", kTruncate},
    {"year", kYear},
    {"month", kMonth},
    {"day", kDay},
    {"hour", kHour},
    {"void", kVoid},
    {"years", kYear},
    {"months", kMonth},
    {"days", kDay},
    {"hours", kHour},
    {"date", kDay},
});

Result<TransformKind> KindNamed(const std::string& word, size_t position,
                                const DefinitionReader& reader) {
  std::vector<std::string> known;
  for (const auto& [name, kind] : kTransformWords) {
    if (EqualsIgnoringCase(name, word)) return kind;
    known.emplace_back(name);
  }
  const auto nearest = Nearest(word, known);
  return reader.FailAt(position, Quoted(word), " is not a transform; ",
                       nearest ? "did you mean " + *nearest + "?"
                               : "use year, month, day, hour, bucket or truncate");
}

// A column, or a transform of one. Spark puts a transform's number first and Trino last.
Result<Term> ReadTerm(DefinitionReader& reader) {
  const size_t start = reader.Position();
  ARROW_ASSIGN_OR_RAISE(const auto path, reader.Path());
  Term term{.column = JoinWith(path, ".")};
  if (!reader.Skip('(')) return term;

  const std::string function = term.column;
  ARROW_ASSIGN_OR_RAISE(term.transform.kind, KindNamed(function, start, reader));
  std::vector<std::string> arguments;
  do {
    const std::string sign = reader.Skip('-') ? "-" : "";
    ARROW_ASSIGN_OR_RAISE(const auto argument, reader.Path());
    arguments.push_back(sign + JoinWith(argument, "."));
  } while (reader.Skip(','));
  if (!reader.Skip(')')) return reader.Fail("expected ) to end ", function, "(");

  if (term.transform.kind != kBucket && term.transform.kind != kTruncate) {
    if (arguments.size() != 1) {
      return reader.FailAt(start, function, " takes one column, as in ", function, "(ts)");
    }
    term.column = arguments[0];
    return term;
  }
  if (!ParseInteger(arguments.front())) std::ranges::reverse(arguments);
  const int64_t number = ParseInteger(arguments.front()).value_or(0);
  if (arguments.size() != 2 || number < 1 || !std::in_range<int32_t>(number)) {
    return reader.FailAt(start, function,
                         " takes a number from 1 to 2147483647 and a column, as in ", function,
                         "(16, id)");
  }
  term.transform.argument = static_cast<int32_t>(number);
  term.column = arguments[1];
  return term;
}

Status ReadPartitionName(DefinitionReader& reader, Term& term) {
  return reader.SkipWord("as") ? reader.Name().Value(&term.name) : Status::OK();
}

Status ReadDirection(DefinitionReader& reader, Term& term) {
  term.descending = !reader.SkipWord("asc") && reader.SkipWord("desc");
  term.nulls_first = !term.descending;
  if (!reader.SkipWord("nulls")) return Status::OK();
  term.nulls_first = reader.SkipWord("first");
  if (term.nulls_first || reader.SkipWord("last")) return Status::OK();
  return reader.Fail("expected \"nulls first\" or \"nulls last\"");
}

Result<std::vector<Term>> ParseTerms(std::string_view text,
                                     Status (*read_ending)(DefinitionReader&, Term&)) {
  text = Trim(text);
  if (text.starts_with('(') && text.ends_with(')')) text = text.substr(1, text.size() - 2);
  DefinitionReader reader(text);
  std::vector<Term> terms;
  while (!reader.AtEnd()) {
    ARROW_ASSIGN_OR_RAISE(terms.emplace_back(), ReadTerm(reader));
    ARROW_RETURN_NOT_OK(read_ending(reader, terms.back()));
    if (!reader.Skip(',') && !reader.AtEnd()) {
      return reader.Fail("expected a comma; a name with spaces or signs goes in \"double quotes\"");
    }
  }
  return terms;
}

std::string NameText(std::string_view name) {
  const auto is_plain = [](char c) { return c == '.' || DefinitionReader::IsWordByte(c); };
  if (std::ranges::all_of(name, is_plain)) return std::string(name);
  std::string text = "\"";
  for (const char c : name) text.append(c == '"' ? 2 : 1, c);
  return text + '"';
}

// "day(ts)", without a name or a direction.
std::string CallText(const Term& term) {
  if (term.transform.kind == kIdentity) return NameText(term.column);
  const std::string name = ToString(term.transform);
  const int32_t argument = term.transform.argument;
  return Concat(name.substr(0, name.find('[')), "(", argument > 0 ? Concat(argument, ", ") : "",
                NameText(term.column), ")");
}

void ListColumns(std::span<const Field> fields, const std::string& prefix,
                 std::vector<std::string>& names) {
  for (const Field& field : fields) {
    names.push_back(prefix + field.name);
    if (field.type.kind == TypeKind::kStruct) {
      ListColumns(field.type.fields, prefix + field.name + '.', names);
    }
  }
}

Status NoSuchColumn(const std::string& column, const Schema& schema) {
  constexpr size_t kMaxListed = 20;
  std::vector<std::string> names;
  ListColumns(schema.fields, "", names);
  if (const auto nearest = Nearest(column, names)) {
    return Error(ErrorKind::kUsage, "there is no column ", Quoted(column), "; did you mean ",
                 Quoted(*nearest), "?");
  }
  if (names.size() > kMaxListed) {
    names.resize(kMaxListed);
    names.emplace_back("and more");
  }
  return Error(ErrorKind::kUsage, "there is no column ", Quoted(column), "; the columns are ",
               JoinWith(names, ", "), ". Declare one that has no value yet with --schema");
}

std::string_view AcceptedTypes(TransformKind kind) {
  switch (kind) {
    case kIdentity:
      return "a column of a primitive type";
    case kBucket:
      return "an integer, decimal, date, time, timestamp, string, uuid or binary column";
    case kTruncate:
      return "an integer, decimal, string or binary column";
    case kHour:
      return "a timestamp column";
    default:
      return "a date or timestamp column";
  }
}

Result<std::vector<const Field*>> FindSource(const Term& term, const Schema& schema) {
  auto path = PathTo(schema, term.column);
  if (path.empty()) return NoSuchColumn(term.column, schema);
  const Type& type = path.back()->type;
  if (type.is_nested() || !Accepts(term.transform, type)) {
    return Error(ErrorKind::kUsage, CallText(term), " needs ", AcceptedTypes(term.transform.kind),
                 ", but ", Quoted(term.column), " is ", ToString(type),
                 "; choose another column, or set its type with --schema");
  }
  for (const Field* parent : std::span(path).first(path.size() - 1)) {
    if (parent->type.kind == TypeKind::kStruct) continue;
    return Error(ErrorKind::kUsage, Quoted(term.column),
                 " is inside a list or a map, so a row has ",
                 "no single value of it; choose another column");
  }
  return path;
}

std::string DefaultName(const std::string& column, const Transform& transform) {
  // In the order of TransformKind.
  constexpr std::array kEndings = {"",     "_bucket", "_trunc", "_year", "_month",
                                   "_day", "_hour",   "_null",  ""};
  return column + kEndings[std::to_underlying(transform.kind)];
}

// Iceberg allows a column only one of year, month, day and hour.
bool IsRedundant(const PartitionField& a, const PartitionField& b) {
  const auto is_time = [](const Transform& t) { return t.kind >= kYear && t.kind <= kHour; };
  return a.source == b.source &&
         (a.transform == b.transform || (is_time(a.transform) && is_time(b.transform)));
}

bool IsNameFree(const PartitionField& field, const PartitionSpec& spec, const Schema& schema) {
  const auto column = PathTo(schema, field.name);
  const bool is_own =
      !column.empty() && column.back()->id == field.source && field.transform.kind == kIdentity;
  return (column.empty() || is_own) &&
         !std::ranges::contains(spec.fields, field.name, &PartitionField::name);
}

Term TermOf(FieldId source, const Transform& transform, const Schema& schema) {
  const auto path = PathTo(schema, source);
  return {.column = path.empty() ? Concat("dropped column ", std::to_underlying(source))
                                 : DottedName(path),
          .transform = transform};
}

std::vector<Term> TermsOf(const PartitionSpec& spec, const Schema& schema) {
  std::vector<Term> terms;
  for (const PartitionField& field : spec.fields) {
    if (field.transform.kind != kVoid)
      terms.push_back(TermOf(field.source, field.transform, schema));
  }
  return terms;
}

std::vector<Term> TermsOf(const SortOrder& order, const Schema& schema) {
  std::vector<Term> terms;
  for (const SortField& field : order.fields) {
    if (field.transform.kind == kVoid) continue;
    Term& term = terms.emplace_back(TermOf(field.source, field.transform, schema));
    term.descending = field.descending;
    term.nulls_first = field.nulls_first;
  }
  return terms;
}

// As TermsOf would give them: with the schema's spelling of each column.
std::vector<Term> Normalized(std::span<const Term> terms, const Schema& schema) {
  std::vector<Term> normalized;
  for (Term term : terms) {
    if (term.transform.kind == kVoid) continue;
    if (const auto path = PathTo(schema, term.column); !path.empty())
      term.column = DottedName(path);
    term.name.clear();
    normalized.push_back(std::move(term));
  }
  return normalized;
}

}  // namespace

Result<std::vector<Term>> ParsePartitionTerms(std::string_view text) {
  return ParseTerms(text, ReadPartitionName);
}

Result<std::vector<Term>> ParseSortTerms(std::string_view text) {
  return ParseTerms(text, ReadDirection);
}

Result<PartitionSpec> BindPartitionSpec(std::span<const Term> terms, const Schema& schema) {
  PartitionSpec spec;
  int32_t next_id = kFirstPartitionFieldId;
  for (const Term& term : terms) {
    ARROW_ASSIGN_OR_RAISE(const auto path, FindSource(term, schema));
    PartitionField field{
        .source = path.back()->id,
        .id = FieldId{next_id++},
        .name = term.name.empty() ? DefaultName(DottedName(path), term.transform) : term.name,
        .transform = term.transform};
    for (size_t i = 0; i < spec.fields.size(); ++i) {
      if (!IsRedundant(spec.fields[i], field)) continue;
      return Error(ErrorKind::kUsage, "a table cannot be partitioned by both ", CallText(terms[i]),
                   " and ", CallText(term), "; keep the finer one");
    }
    // Data often has a column such as `ts_day` of its own.
    const std::string wanted = field.name;
    for (int suffix = 2; !IsNameFree(field, spec, schema); ++suffix) {
      if (!term.name.empty()) {
        return Error(ErrorKind::kUsage, "the name ", Quoted(term.name), " of ", CallText(term),
                     " is taken by a column or another partition field; choose another");
      }
      field.name = Concat(wanted, "_", suffix);
    }
    spec.fields.push_back(std::move(field));
  }
  return spec;
}

Result<SortOrder> BindSortOrder(std::span<const Term> terms, const Schema& schema) {
  SortOrder order{.id = SortOrderId{terms.empty() ? 0 : 1}};
  for (const Term& term : terms) {
    ARROW_ASSIGN_OR_RAISE(const auto path, FindSource(term, schema));
    order.fields.push_back({.source = path.back()->id,
                            .transform = term.transform,
                            .descending = term.descending,
                            .nulls_first = term.nulls_first});
  }
  return order;
}

bool Matches(std::span<const Term> terms, const PartitionSpec& spec, const Schema& schema) {
  // The order of partition fields changes only the paths.
  return std::ranges::is_permutation(Normalized(terms, schema), TermsOf(spec, schema));
}

bool Matches(std::span<const Term> terms, const SortOrder& order, const Schema& schema) {
  return Normalized(terms, schema) == TermsOf(order, schema);
}

std::string ToString(std::span<const Term> terms) {
  std::vector<std::string> texts;
  for (const Term& term : terms) {
    std::string& text = texts.emplace_back(CallText(term));
    if (!term.name.empty()) text += " as " + NameText(term.name);
    if (term.descending) text += " desc";
    if (term.nulls_first == term.descending)
      text += term.nulls_first ? " nulls first" : " nulls last";
  }
  return JoinWith(texts, ", ");
}

std::string ToString(const PartitionSpec& spec, const Schema& schema) {
  return ToString(TermsOf(spec, schema));
}

std::string ToString(const SortOrder& order, const Schema& schema) {
  return ToString(TermsOf(order, schema));
}

}  // namespace frazil::iceberg
