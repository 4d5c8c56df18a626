#include "server/postgres/portal.h"

#include <algorithm>
#include <utility>

#include <arrow/record_batch.h>
#include <arrow/type.h>

#include "base/cause.h"
#include "server/postgres/types.h"
#include "server/postgres/values.h"

namespace frazil::server::postgres {
namespace {

constexpr size_t kMaxPortals = 16;

std::string TagOf(const Outcome& outcome, int64_t rows) {
  const std::string& tag = outcome.tag;
  const int64_t changed = outcome.changed_rows.value_or(0);
  if (tag == "INSERT") return Concat("INSERT 0 ", changed);
  if (tag == "UPDATE" || tag == "DELETE" || tag == "MERGE") return Concat(tag, " ", changed);
  return tag == "SELECT" || tag == "FETCH" ? Concat(tag, " ", rows) : tag;
}

}  // namespace

bool Portal::IsBinary(size_t column) const {
  return formats.size() == 1 ? formats[0] == 1 : column < formats.size() && formats[column] == 1;
}

Result<std::shared_ptr<arrow::RecordBatch>> Portal::Take(int64_t max_rows) {
  if (!outcome || !outcome->rows || max_rows == 0) return nullptr;
  if (!unsent) ARROW_RETURN_NOT_OK(outcome->rows->ReadNext(&unsent));
  if (!unsent || unsent->num_rows() <= max_rows) return std::exchange(unsent, nullptr);
  return std::exchange(unsent, unsent->Slice(max_rows))->Slice(0, max_rows);
}

void Portal::SendColumns(Channel& channel) const {
  if (!outcome || !outcome->rows) return channel.Send('n');
  const std::shared_ptr<arrow::Schema> schema = outcome->rows->schema();
  std::string& out = channel.Begin('T');
  AppendInteger(static_cast<int16_t>(schema->num_fields()), out);
  for (size_t column = 0; const auto& field : schema->fields()) {
    const Type& type = TypeOf(*field->type());
    const auto* const decimal = dynamic_cast<const arrow::DecimalType*>(field->type().get());
    AppendText(field->name(), out);
    out.append(sizeof(int32_t) + sizeof(int16_t), '\0');  // It names no table and no column there.
    AppendInteger(type.oid, out);
    AppendInteger(type.bytes, out);
    AppendInteger(decimal == nullptr ? -1 : DecimalModifier(decimal->precision(), decimal->scale()),
                  out);
    AppendInteger<int16_t>(IsBinary(column++) ? 1 : 0, out);
  }
  channel.End();
}

Status Portal::SendRows(Channel& channel, int64_t max_rows) {
  const std::vector<int32_t> oids = OidsOf(outcome.value().rows);
  for (int64_t sent = 0; sent < max_rows;) {
    ARROW_ASSIGN_OR_RAISE(const auto batch, Take(max_rows - sent));
    if (!batch) {
      AppendText(TagOf(outcome.value(), sent), channel.Begin('C'));
      channel.End();
      return Status::OK();
    }
    const arrow::ArrayVector& columns = batch->columns();
    for (int64_t row = 0; row < batch->num_rows(); ++row, ++sent) {
      std::string& out = channel.Begin('D');
      AppendInteger(static_cast<int16_t>(columns.size()), out);
      for (size_t i = 0; i < columns.size(); ++i)
        AppendValue(*columns[i], row, oids[i], IsBinary(i), out);
      channel.End();
      if (channel.is_full()) ARROW_RETURN_NOT_OK(channel.Flush());
    }
  }
  channel.Send('s');
  return Status::OK();
}

Status AddPortal(Portals& portals, const std::string& name, std::shared_ptr<Portal> portal) {
  if (portals.contains(name) && !name.empty()) {
    return Refuse(Cause::kExists, "the cursor ", Quoted(name), " is open already. Close it first");
  }
  if (!name.empty() && portals.size() - portals.count("") >= kMaxPortals) {
    return Refuse(Cause::kTooLarge, "a connection has at most ", kMaxPortals,
                  " open cursors. Close one");
  }
  portals[name] = std::move(portal);
  return Status::OK();
}

Result<std::shared_ptr<Portal>> FindPortal(const Portals& portals, const std::string& name) {
  if (const auto found = portals.find(name); found != portals.end()) return found->second;
  return Refuse(Cause::kNoObject, "there is no cursor ", Quoted(name),
                ". One ends with its transaction");
}

std::vector<int32_t> OidsOf(const sql::Rows& rows) {
  std::vector<int32_t> oids;
  if (!rows) return oids;
  const std::shared_ptr<arrow::Schema> schema = rows->schema();
  for (const auto& field : schema->fields()) oids.push_back(TypeOf(*field->type()).oid);
  return oids;
}

}  // namespace frazil::server::postgres
