#include "query/duckdb_api.h"

#include <cstdlib>

#include <dlfcn.h>

namespace frazil::query::duck {
namespace {

Api functions;

// As by a preloaded allocator or a sanitizer, whose functions DuckDB then has to use too.
bool IsLibcOverridden() {
  if (secure_getenv("LD_PRELOAD") != nullptr) return true;
  void* libc = dlopen("libc.so.6", RTLD_LAZY | RTLD_NOLOAD);
  return libc == nullptr || dlsym(libc, "malloc") != dlsym(RTLD_DEFAULT, "malloc");
}

Status LoadOnce() {
  // The loader would look for each of DuckDB's own symbols in some 150 other libraries first, which
  // takes longer than a small query.
  const int own_first = IsLibcOverridden() ? 0 : RTLD_DEEPBIND;
  // The program's own search path has the folder of its libraries.
  void* library = dlopen("libduckdb.so", RTLD_LAZY | RTLD_LOCAL | own_first);
  if (library == nullptr) {
    return Error(ErrorKind::kFatal, "queries need DuckDB's library, which could not be loaded: ",
                 dlerror(),  // NOLINT(concurrency-mt-unsafe): glibc keeps it for each thread.
                 ". Put libduckdb.so 1.5 beside Frazil's other libraries.");
  }
#define FRAZIL_FIND(result, name, ...)                                                          \
  functions.name = reinterpret_cast<decltype(Api::name)>(dlsym(library, "duckdb_" #name));      \
  if (functions.name == nullptr) {                                                              \
    return Error(ErrorKind::kFatal, "libduckdb.so has no duckdb_" #name "; Frazil needs 1.5."); \
  }
  FRAZIL_DUCKDB_FUNCTIONS(FRAZIL_FIND)
#undef FRAZIL_FIND
  return Status::OK();
}

}  // namespace

Status Load() {
  static const Status status = LoadOnce();
  return status;
}

const Api& api() { return functions; }

}  // namespace frazil::query::duck
