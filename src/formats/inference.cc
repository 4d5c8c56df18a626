#include "formats/inference.h"

#include <algorithm>
#include <functional>
#include <set>
#include <utility>

#include "base/log.h"
#include "base/text.h"
#include "formats/changes.h"

namespace frazil {
namespace {

using iceberg::TypeKind;

// Containers, and fields that have had only nulls, take room in a layout too.
constexpr int kLayoutEntriesPerColumn = 4;
constexpr size_t kMaxNameBytes = 1024;

// Calls `visit` for each column below `parent`, with its dotted name; parents come first.
void ForEach(Column& parent, const std::function<void(Column&, const std::string&)>& visit,
             const std::string& prefix = "") {
  for (Column& column : parent.children) {
    const std::string name = prefix + column.name;
    visit(column, name);
    ForEach(column, visit, name + '.');
  }
}

Column* FindChild(Column& parent, std::string_view name) {
  const Column* found = FindColumn(parent.children, name);
  return found == nullptr ? nullptr : &parent.children[found - parent.children.data()];
}

bool HoldsValues(const iceberg::Type& type) {
  return !type.is_nested() && type.kind != TypeKind::kUnknown;
}

// Engines address a nested field by its dotted name, and refuse a schema where two share one.
// `name` is such a name; the elements of a list, and the values of a map, may be left out of it.
bool IsTaken(const Column& parent, std::string_view name) {
  return std::ranges::any_of(parent.children, [&](const Column& child) {
    if (child.standing == Standing::kRefused) return false;
    if (parent.type.kind != TypeKind::kStruct && IsTaken(child, name)) return true;
    const size_t size = child.name.size();
    if (!EqualsIgnoringCase(child.name, name.substr(0, size))) return false;
    return name.size() == size || (name[size] == '.' && IsTaken(child, name.substr(size + 1)));
  });
}

bool IsUsableName(const Column& root, std::span<const std::string> path) {
  const std::string& name = path.back();
  if (name.empty() || name.size() > kMaxNameBytes || name.contains('\0')) return false;
  std::string dotted = path.front();
  for (const std::string& step : path.subspan(1)) dotted += '.' + step;
  return !EqualsIgnoringCase(dotted, kRescuedColumn) && !IsTaken(root, dotted);
}

Status Fix(Column& parent, std::span<const iceberg::Field> fields, const std::string& prefix) {
  for (const iceberg::Field& field : fields) {
    Column fixed = ToColumn(field, Standing::kFixed);
    Column* column = FindChild(parent, field.name);
    if (column == nullptr) {
      parent.children.push_back(std::move(fixed));
      continue;
    }
    if (column->type != fixed.type && !iceberg::IsPromotion(column->type, fixed.type)) {
      const auto name_of = [](const iceberg::Type& type) -> std::string {
        if (!type.is_nested()) return ToString(type);
        return type.kind == TypeKind::kList  ? "a list"
               : type.kind == TypeKind::kMap ? "a map"
                                             : "a struct";
      };
      return Error(ErrorKind::kUsage, "column ", Quoted(prefix + field.name), " is ",
                   name_of(column->type), " in the table, and Iceberg cannot change that to ",
                   name_of(fixed.type),
                   ". Leave it out of --schema, or rewrite the column with ALTER TABLE ... ALTER "
                   "COLUMN ... TYPE.");
    }
    column->type = fixed.type;
    column->standing = Standing::kFixed;
    column->required = column->required || fixed.required;
    ARROW_RETURN_NOT_OK(Fix(*column, field.type.fields, prefix + field.name + '.'));
  }
  return Status::OK();
}

// A dot leads into a struct, unless a column is known to have it in its name.
Status MarkKey(const Layout& layout, Column& parent, std::string_view name) {
  const size_t end =
      FindChild(parent, name) != nullptr ? name.size() : std::min(name.find('.'), name.size());
  const bool is_last = end == name.size();
  Column* column = FindChild(parent, name.substr(0, end));
  if (column == nullptr && !layout.is_full) {
    column = &parent.children.emplace_back(
        std::string(name.substr(0, end)),
        iceberg::Type{is_last ? TypeKind::kUnknown : TypeKind::kStruct});
  }
  if (column == nullptr || (!is_last && column->type.kind != TypeKind::kStruct)) {
    return Error(ErrorKind::kUsage, "the table has no column ", Quoted(name), " for the key");
  }
  column->required = column->is_key = true;
  return is_last ? Status::OK() : MarkKey(layout, *column, name.substr(end + 1));
}

Status AddChangeColumns(Column& root) {
  const iceberg::Type text{TypeKind::kString};
  const iceberg::Type names{.kind = TypeKind::kList, .fields = {{.name = "element", .type = text}}};
  for (const auto& [name, type] :
       {std::pair(kOperationColumn, text), {kLogPositionColumn, text}, {kUnchangedColumn, names}}) {
    if (FindChild(root, name) != nullptr) {
      return Error(ErrorKind::kUsage, "the table has the column ", name,
                   ", as a log of changes does. Upsert into another table, or drop the column");
    }
    root.children.push_back(ToColumn({.name = std::string(name), .type = type}, Standing::kFixed));
  }
  return Status::OK();
}

// What a run has learnt of a column's dates outlasts a commit.
void KeepDateOrders(Column& old_parent, Column& new_parent) {
  for (Column& old_column : old_parent.children) {
    const bool has_learnt = old_column.date_order || old_column.date_doubt == DateDoubt::kRescued;
    if (!has_learnt && old_column.children.empty()) continue;
    Column* column = FindChild(new_parent, old_column.name);
    if (column == nullptr) continue;
    column->date_order = old_column.date_order;
    if (old_column.date_doubt == DateDoubt::kRescued) column->date_doubt = DateDoubt::kRescued;
    KeepDateOrders(old_column, *column);
  }
}

Status SettleDoubt(Column& column, const std::string& name) {
  const std::string problem =
      Concat("column ", Quoted(name), " has dates such as 01/02/2024, and none of them shows ",
             "whether the day or the month comes first. ");
  constexpr std::string_view kFix = "--date-order dmy or --date-order mdy";
  if (column.date_doubt == DateDoubt::kInCell) {
    return Error(ErrorKind::kUsage, problem, "Say which with ", kFix, ".");
  }
  const bool stays_text = column.standing == Standing::kProvisional;
  if (stays_text) column.type = {.kind = TypeKind::kString};
  column.date_doubt = DateDoubt::kRescued;
  Log(LogLevel::kWarning, Concat(problem, "They are kept ", stays_text ? "as text" : "in _rescued",
                                 "; to read them as dates, load with ", kFix, "."));
  return Status::OK();
}

}  // namespace

Inference::Inference(InferenceOptions options) : options_(std::move(options)) { Publish(); }

void Inference::SetKey(std::vector<std::string> key, bool takes_changes) {
  key_ = std::move(key);
  takes_changes_ = takes_changes;
}

Status Inference::Rebase(const iceberg::Schema& committed, int format_version) {
  Layout next{.key = key_,
              .takes_changes = takes_changes_,
              .wants_traces = options_.wants_traces,
              .is_full = !options_.adds_columns && !committed.fields.empty(),
              .date_order = options_.date_order,
              .format_version = format_version};
  for (const iceberg::Field& field : committed.fields) {
    if (!EqualsIgnoringCase(field.name, kRescuedColumn)) {
      next.root.children.push_back(ToColumn(field, Standing::kCommitted));
    } else if (field.name != kRescuedColumn || field.type.kind != TypeKind::kString ||
               field.required) {
      return Error(ErrorKind::kUsage, "the table's column ", Quoted(field.name),
                   " is in the way of ", kRescuedColumn,
                   ", the optional string column for values that fit no other. "
                   "Rename it, or load into a new table.");
    }
  }
  if (iceberg::FindField(options_.fixed_columns, kRescuedColumn) != nullptr) {
    return Error(ErrorKind::kUsage, "the column ", kRescuedColumn,
                 " is added when it is needed. Leave it out of --schema.");
  }
  ARROW_RETURN_NOT_OK(Fix(next.root, options_.fixed_columns, ""));
  for (const std::string& name : key_) ARROW_RETURN_NOT_OK(MarkKey(next, next.root, name));
  if (takes_changes_) ARROW_RETURN_NOT_OK(AddChangeColumns(next.root));
  if (!options_.sparse_prefixes.empty()) PutToSleep(next);
  KeepDateOrders(layout_.root, next.root);
  layout_ = std::move(next);
  must_restart_ = false;
  Publish();
  return Status::OK();
}

// A column that has once been needed stays, since bringing it in ends the files that are open.
void Inference::PutToSleep(Layout& next) const {
  std::vector<Column> dormant;
  for (Column& column : std::exchange(next.root.children, {})) {
    const bool is_sparse = std::ranges::any_of(
        options_.sparse_prefixes,
        [&](const std::string& start) { return column.name.starts_with(start); });
    const bool sleeps = is_sparse && column.standing == Standing::kCommitted && !column.required &&
                        FindColumn(layout_.root.children, column.name) == nullptr;
    (sleeps ? dormant : next.root.children).push_back(std::move(column));
  }
  next.dormant = layout_.dormant && *layout_.dormant == dormant
                     ? layout_.dormant
                     : std::make_shared<std::vector<Column>>(std::move(dormant));
}

void Inference::Wake(std::string_view name) {
  if (!layout_.dormant || FindChild(layout_.root, name) != nullptr) return;
  if (const Column* column = FindColumn(*layout_.dormant, name)) {
    layout_.root.children.push_back(*column);
  }
}

void Inference::Describe(const iceberg::Field& described) {
  Wake(described.name);
  if (layout_.is_full) return;
  if (Column* column = FindChild(layout_.root, described.name)) {
    Accommodate(*column, described);
  } else {
    layout_.root.children.push_back(ToColumn(described, Standing::kFixed));
  }
}

void Inference::Adapt(std::span<const Surprise> surprises) {
  for (const Surprise& surprise : surprises) Apply(surprise);
  // An order that is learnt in the same step settles a doubt before any row depends on it.
  ForEach(layout_.root, [&](Column& column, const std::string&) {
    if (column.date_order || column.type.kind == TypeKind::kString || column.type.is_nested()) {
      column.date_doubt = DateDoubt::kNone;
    }
    must_restart_ = must_restart_ || column.date_doubt == DateDoubt::kInCell ||
                    column.date_doubt == DateDoubt::kInString;
  });
  const Layout* before = published_.get();
  Publish();
  FRAZIL_CHECK(published_.get() != before);  // Or the same surprises would come back for ever.
}

void Inference::Apply(const Surprise& surprise) {
  if (surprise.described) return Describe(*surprise.described);
  Wake(surprise.path.front());
  std::vector<Column*> chain{&layout_.root};
  for (const std::string& name : surprise.path) {
    Column& parent = *chain.back();
    Column* column = FindChild(parent, name);
    if (column == nullptr) {
      // An earlier surprise may have turned the parent into something else.
      const bool is_last = chain.size() == surprise.path.size();
      if (!is_last || parent.type.kind != TypeKind::kStruct || layout_.is_full) return;
      const bool is_usable = IsUsableName(layout_.root, surprise.path);
      column = &parent.children.emplace_back(Column{.name = name});
      if (!is_usable) column->standing = Standing::kRefused;
      ++all_columns_;
    }
    chain.push_back(column);
  }
  Column& column = *chain.back();
  if (!column.date_order) column.date_order = surprise.date_order;
  column.date_doubt = std::max(column.date_doubt, surprise.date_doubt);
  if (const auto need = Widened(column, surprise.need, layout_.is_full)) Retype(column, *need);

  // An empty container that was written as nothing at all is now a column.
  if (column.type.kind != TypeKind::kUnknown && !column.is_empty) {
    for (Column* container : chain) {
      if (std::exchange(container->is_empty, false) && container->was_written) must_restart_ = true;
    }
  }
  layout_.is_full = layout_.is_full || typed_columns_ >= options_.max_columns ||
                    all_columns_ / kLayoutEntriesPerColumn >= options_.max_columns;
}

void Inference::Retype(Column& column, const Need& need) {
  const bool keeps_rows =
      column.type.kind == TypeKind::kUnknown || iceberg::IsPromotion(column.type, need.type);
  if (column.was_written && !keeps_rows) must_restart_ = true;
  column.was_written = column.was_written && column.type.kind != TypeKind::kUnknown;
  if (HoldsValues(need.type) && !HoldsValues(column.type)) ++typed_columns_;
  if (column.type.kind != need.type.kind) {
    column.children.clear();
    if (need.type.kind == TypeKind::kList) column.children = {{.name = "element"}};
    if (need.type.kind == TypeKind::kMap) {
      column.children = {{.name = "key", .required = true}, {.name = "value"}};
    }
  }
  column.type = need.type;
  column.is_empty = need.is_empty;
}

void Inference::NoteWritten() {
  if (std::exchange(is_marked_written_, true)) return;
  ForEach(layout_.root, [](Column& column, const std::string&) { column.was_written = true; });
}

Status Inference::Restart() {
  std::set<DateOrder> orders;
  ForEach(layout_.root, [&](Column& column, const std::string&) {
    column.was_written = false;
    if (column.date_order) orders.insert(*column.date_order);
  });
  Status status;
  ForEach(layout_.root, [&](Column& column, const std::string& name) {
    if (column.date_doubt == DateDoubt::kNone || column.date_doubt == DateDoubt::kRescued) return;
    if (orders.size() == 1) {  // One input has one way to write dates.
      column.date_order = *orders.begin();
      column.date_doubt = DateDoubt::kNone;
    } else if (status.ok()) {
      status = SettleDoubt(column, name);
    }
  });
  must_restart_ = false;
  Publish();
  return status;
}

void Inference::Publish() {
  typed_columns_ = all_columns_ = 0;
  ForEach(layout_.root, [&](Column& column, const std::string&) {
    ++all_columns_;
    if (HoldsValues(column.type)) ++typed_columns_;
  });
  layout_.is_full = layout_.is_full || typed_columns_ >= options_.max_columns;
  is_marked_written_ = false;
  if (!published_ || *published_ != layout_) published_ = std::make_shared<Layout>(layout_);
}

}  // namespace frazil
