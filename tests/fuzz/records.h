// The targets whose input becomes rows. Each takes the path of a sink, up to its writer.
#pragma once

#include <filesystem>
#include <string_view>

namespace frazil::fuzz {

// It is the process's own, and goes with it.
const std::filesystem::path& ScratchFolder();

void FuzzJson(std::string_view input);
void FuzzCsv(std::string_view input);
void FuzzAvro(std::string_view input);
// Before any zero byte, the one schema that the registry has, as com.acme/thing/jsonschema/1-0-0.
void FuzzSnowplow(std::string_view input);
// Each message follows two bytes of length. One that starts with 'r' is a row of a first copy.
void FuzzPgoutput(std::string_view input);

}  // namespace frazil::fuzz
