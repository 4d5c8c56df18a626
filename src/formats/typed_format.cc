#include "formats/typed_format.h"

#include <algorithm>
#include <utility>

#include "base/avro/container.h"
#include "formats/arrow/ipc_reader.h"
#include "formats/avro/avro_reader.h"
#include "formats/parquet/parquet_reader.h"

namespace frazil {

bool IsTyped(Format format) {
  return format == Format::kParquet || format == Format::kAvro || format == Format::kArrow;
}

std::optional<Format> SniffTypedFormat(std::string_view head) {
  if (StartsLikeArrow(head)) return Format::kArrow;
  if (head.starts_with(avro::kMagic)) return Format::kAvro;
  // Text can start with these letters too, but Parquet follows them with binary bytes at once.
  const bool is_binary = std::ranges::any_of(head.substr(0, 32), [](char c) {
    return static_cast<unsigned char>(c) < ' ' && c != '\t' && c != '\n' && c != '\r';
  });
  if (is_binary && (head.starts_with("PAR1") || head.starts_with("PARE"))) return Format::kParquet;
  return std::nullopt;
}

Result<std::unique_ptr<TypedReader>> OpenTyped(Format format,
                                               std::shared_ptr<arrow::io::RandomAccessFile> file,
                                               int64_t skip_rows) {
  FRAZIL_CHECK(IsTyped(format));
  if (format == Format::kArrow) return OpenArrow(std::move(file), skip_rows);
  return format == Format::kParquet ? OpenParquet(std::move(file), skip_rows)
                                    : OpenAvro(std::move(file), skip_rows);
}

}  // namespace frazil
