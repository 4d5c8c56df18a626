# The toolchain and libraries. `make` installs them outside the checkout; see docs/development.md.
name: frazil
channels:
  - conda-forge
  - nodefaults
dependencies:
  # Build
  - gxx=15.3
  - cmake=4.4
  - ninja=1.13
  - ccache=4.14
  - mold=2.40
  - clang-tools=22.1
  - clang-22=22.1
  - shellcheck=0.11
  - nodejs=24
  # Libraries
  - libarrow=25.0
  - libarrow-compute=25.0
  - libparquet=25.0
  - simdjson=4.6
  - nlohmann_json=3.12
  - fast_float=8.1
  - libsqlite=3.54
  - libpq=18
  - libcurl=8
  - libboost-headers=1.91
  - prometheus-cpp=1.3
  - aws-sdk-cpp=1.11
  - libcrc32c=1.1
  - openssl=3
  - yaml-cpp=0.8
  - libduckdb=1.5
  - croaring=4.7
  - libedit=3.1
  - librdkafka=2.14
  - libprotobuf=7.35
  - re2=2025.11
  - xxhash=0.8
  - zlib=1.3
  - zstd=1.5
  - gtest=1.18
  # Tests and benchmarks
  - python=3.12
  - uv=0.12
  - openjdk=21
  - maven=3.9
