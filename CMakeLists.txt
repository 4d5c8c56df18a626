cmake_minimum_required(VERSION 3.28)
project(frazil VERSION 0.1.0 LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

find_package(Arrow REQUIRED)
find_package(Parquet REQUIRED)
find_package(simdjson REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(FastFloat REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(CURL REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(ZLIB REQUIRED)
find_package(zstd REQUIRED)
find_package(Protobuf CONFIG REQUIRED)
find_package(GTest REQUIRED)
find_library(ICONV_LIBRARY iconv REQUIRED)
find_library(PQ_LIBRARY pq REQUIRED)
find_library(YAML_LIBRARY yaml-cpp REQUIRED)
find_library(XXHASH_LIBRARY xxhash REQUIRED)
find_library(EDIT_LIBRARY edit REQUIRED)
find_library(ROARING_LIBRARY roaring REQUIRED)
find_library(KAFKA_LIBRARY rdkafka REQUIRED)
find_library(CRC32C_LIBRARY crc32c REQUIRED)
find_library(PROMETHEUS_LIBRARY prometheus-cpp-core REQUIRED)
# Arrow loads these anyway.
find_library(RE2_LIBRARY re2 REQUIRED)
find_library(AWS_LIBRARY aws-cpp-sdk-core REQUIRED)

# Every .cc under src/ is the library, but for main.cc and the unit tests beside the code.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cc)
set(test_sources ${sources})
list(FILTER test_sources INCLUDE REGEX "_test\\.cc$")
list(FILTER sources EXCLUDE REGEX "(_test|/cli/main)\\.cc$")

add_library(frazil_core STATIC ${sources})
target_include_directories(frazil_core PUBLIC src)
# Designated initializers leave defaulted members out on purpose. Clang only builds for the sanitizers.
target_compile_options(frazil_core PUBLIC
  "$<IF:$<CXX_COMPILER_ID:GNU>,-Wall;-Wextra;-Werror;-Wno-missing-field-initializers,-w>")
target_link_libraries(frazil_core PUBLIC
  Arrow::arrow_shared Parquet::parquet_shared simdjson::simdjson nlohmann_json::nlohmann_json
  FastFloat::fast_float SQLite3::SQLite3 ZLIB::ZLIB zstd::libzstd_shared
  CURL::libcurl ${ICONV_LIBRARY} ${PQ_LIBRARY} ${YAML_LIBRARY} ${XXHASH_LIBRARY} ${ROARING_LIBRARY} ${EDIT_LIBRARY}
  ${CMAKE_DL_LIBS}
  OpenSSL::SSL OpenSSL::Crypto ${AWS_LIBRARY} ${CRC32C_LIBRARY} ${PROMETHEUS_LIBRARY})
target_link_libraries(frazil_core PUBLIC
  ${KAFKA_LIBRARY} ${RE2_LIBRARY} $<LINK_ONLY:protobuf::libprotobuf>)
set_source_files_properties(src/base/version.cc PROPERTIES
  COMPILE_DEFINITIONS FRAZIL_VERSION="${PROJECT_VERSION}" SKIP_PRECOMPILE_HEADERS ON)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  set_source_files_properties(src/sources/files/hasher_avx2.cc PROPERTIES
    COMPILE_OPTIONS -mavx2 SKIP_PRECOMPILE_HEADERS ON)
endif()
# Their loops gain from vector code, which GCC is shy of at -O2.
set_source_files_properties(
  src/table/write/parquet/levels.cc src/table/write/parquet/runs.cc src/table/write/parquet/value_encoder.cc
  PROPERTIES COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU>:-fvect-cost-model=dynamic>)

# With GCC a larger precompiled header costs more to load than it saves.
set(common_headers <algorithm> <chrono> <functional> <map> <memory> <mutex> <optional> <span>
  <string> <unordered_map> <variant> <vector> <arrow/result.h>)
target_precompile_headers(frazil_core PRIVATE ${common_headers})

# Vite builds the console, and writes it as C++. `make` has installed its packages.
find_program(NODE node REQUIRED)
file(GLOB_RECURSE console_sources CONFIGURE_DEPENDS console/src/*)
file(GLOB console_settings console/*.html console/*.json console/*.ts)
add_custom_command(OUTPUT ${CMAKE_BINARY_DIR}/console.cc
  COMMAND ${NODE} node_modules/vite/bin/vite.js build --logLevel warn --outDir ${CMAKE_BINARY_DIR}/console
  DEPENDS ${console_sources} ${console_settings}
  WORKING_DIRECTORY ${CMAKE_SOURCE_DIR}/console
  COMMENT "Building the console")
add_library(frazil_console STATIC ${CMAKE_BINARY_DIR}/console.cc)
target_include_directories(frazil_console PRIVATE src)
target_link_libraries(frazil_core PRIVATE frazil_console)

add_executable(frazil src/cli/main.cc)
# The loader looks for each symbol in the libraries in this order, and most are in the first two.
target_link_libraries(frazil PRIVATE stdc++ c frazil_core)
target_link_options(frazil PRIVATE LINKER:--as-needed)

add_library(frazil_fuzz_targets OBJECT tests/fuzz/records.cc tests/fuzz/targets.cc)
target_include_directories(frazil_fuzz_targets PUBLIC tests)
target_link_libraries(frazil_fuzz_targets PUBLIC frazil_core)
if(CMAKE_CXX_FLAGS MATCHES "fuzzer-no-link")
  add_executable(frazil_fuzz tests/fuzz/main.cc)
  target_link_libraries(frazil_fuzz PRIVATE frazil_fuzz_targets)
  target_link_options(frazil_fuzz PRIVATE -fsanitize=fuzzer)
endif()

add_executable(frazil_unit_tests ${test_sources} tests/fuzz/findings_test.cc)
set_source_files_properties(tests/fuzz/findings_test.cc PROPERTIES
  COMPILE_DEFINITIONS FRAZIL_FINDINGS="${CMAKE_SOURCE_DIR}/tests/fuzz/findings" SKIP_PRECOMPILE_HEADERS ON)
target_link_libraries(frazil_unit_tests PRIVATE frazil_fuzz_targets GTest::gtest_main GTest::gmock)
target_precompile_headers(frazil_unit_tests PRIVATE ${common_headers} <gmock/gmock.h>)
# Optimising the tests' own code would only lengthen the build.
target_compile_options(frazil_unit_tests PRIVATE -O0)

file(GLOB fault_sources CONFIGURE_DEPENDS tests/faults/*.cc)
add_executable(frazil_fault_tests ${fault_sources})
target_include_directories(frazil_fault_tests PRIVATE tests)
target_link_libraries(frazil_fault_tests PRIVATE frazil_core GTest::gtest_main GTest::gmock)
target_precompile_headers(frazil_fault_tests PRIVATE ${common_headers})
target_compile_options(frazil_fault_tests PRIVATE -O1)
