#include "formats/widening.h"

#include <algorithm>

#include "formats/text/number_text.h"

namespace frazil {
namespace {

using iceberg::Type;
using iceberg::TypeKind;
using enum TypeKind;

int Rank(const Need& need) {
  if (need.type.kind == kUnknown) return 0;
  if (need.is_empty) return 1;
  if (!need.type.is_nested()) return 2;
  return need.type.kind == kList ? 3 : need.type.kind == kMap ? 4 : 5;
}

bool IsInteger(TypeKind kind) { return kind == kInt || kind == kLong; }
bool IsExact(TypeKind kind) { return IsInteger(kind) || kind == kDecimal; }
bool IsNumber(TypeKind kind) { return IsExact(kind) || kind == kFloat || kind == kDouble; }
bool HasZone(TypeKind kind) { return kind == kTimestampTz || kind == kTimestampTzNs; }
bool HasNanoseconds(TypeKind kind) { return kind == kTimestampNs || kind == kTimestampTzNs; }
bool IsBytes(TypeKind kind) { return kind == kBinary || kind == kFixed; }
int WholeDigits(const Type& type) {
  return type.kind == kInt ? 10 : type.kind == kLong ? 19 : type.precision - type.scale;
}

Type JoinNumbers(const Type& a, const Type& b) {
  if (IsInteger(a.kind) && IsInteger(b.kind)) return {.kind = kLong};
  if (!IsExact(a.kind) || !IsExact(b.kind)) return {.kind = kDouble};
  const int scale = std::max(a.scale, b.scale);
  const int precision = std::max(WholeDigits(a), WholeDigits(b)) + scale;
  return {.kind = kDecimal, .precision = std::min(precision, kMaxDecimalDigits), .scale = scale};
}

Type JoinMoments(TypeKind a, TypeKind b) {
  const bool has_zone = HasZone(a) || HasZone(b);
  if (HasNanoseconds(a) || HasNanoseconds(b)) {
    return {.kind = has_zone ? kTimestampTzNs : kTimestampNs};
  }
  return {.kind = has_zone ? kTimestampTz : kTimestamp};
}

Type JoinPrimitives(const Type& a, const Type& b) {
  if (a == b) return a;
  if (IsNumber(a.kind) && IsNumber(b.kind)) return JoinNumbers(a, b);
  if (IsMoment(a.kind) && IsMoment(b.kind)) return JoinMoments(a.kind, b.kind);
  return {.kind = IsBytes(a.kind) && IsBytes(b.kind) ? kBinary : kString};
}

}  // namespace

Need Join(const Need& a, const Need& b) {
  if (Rank(a) != Rank(b)) return Rank(a) > Rank(b) ? a : b;
  if (a.type.is_nested()) return a;
  return {.type = JoinPrimitives(a.type, b.type), .is_empty = a.is_empty};
}

std::optional<Need> Widened(const Column& column, const Need& need, bool is_layout_full) {
  if (column.standing == Standing::kCommitted && iceberg::IsPromotion(column.type, need.type)) {
    return need;
  }
  if (column.standing != Standing::kProvisional) return std::nullopt;
  const bool adds_columns =
      column.type.kind == kUnknown || column.is_empty || need.type.is_nested();
  if (is_layout_full && adds_columns) return std::nullopt;
  const Need current{column.type, column.is_empty};
  Need joined = Join(current, need);
  if (joined == current) return std::nullopt;
  return joined;
}

}  // namespace frazil
