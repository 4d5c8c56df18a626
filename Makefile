# Every target first installs what it needs, outside the checkout. See docs/development.md.

FRAZIL_CACHE ?= $(HOME)/.cache/frazil
JOBS ?= $(shell nproc)
TESTS ?=
BENCH ?=
SEEDS ?= 1-100000
SOAK ?=
FUZZ ?=
DIST ?= build/dist

ENV := $(FRAZIL_CACHE)/env
PYTHON := $(FRAZIL_CACHE)/python
BENCH_PYTHON := $(FRAZIL_CACHE)/bench-python
SOAK_PYTHON := $(FRAZIL_CACHE)/soak-python
INSTALLER := $(firstword \
  $(shell for name in micromamba mamba conda; do command -v $$name; done; true) \
  $(MAMBA_EXE) $(CONDA_EXE))

# By full path where a recipe starts a program, since make itself ignores the PATH set here.
CMAKE := $(ENV)/bin/cmake
PYTEST := $(PYTHON)/bin/pytest -n $(JOBS) --dist worksteal

export FRAZIL_CACHE
export PATH := $(ENV)/bin:$(PATH)
export CONDA_PREFIX := $(ENV)
export CCACHE_DIR := $(FRAZIL_CACHE)/ccache
export MYPY_CACHE_DIR := $(FRAZIL_CACHE)/mypy
# conda's Node does not know the certificate authorities that were added to this system.
export NODE_EXTRA_CA_CERTS ?= $(wildcard /etc/ssl/certs/ca-certificates.crt)
export AWS_EC2_METADATA_DISABLED := true

CPP_FILES = $(shell find src tests -name '*.cc' -o -name '*.h')
SHELL_FILES = .ci/run $(wildcard examples/*/*.sh tools/*.sh tests/stored/*/*.sh)

.PHONY: build demo test bench screenshot package wheel test-package lint format clean
.PHONY: simulate soak fuzz sanitize sanitize-asan sanitize-tsan
.PHONY: lint-format lint-python lint-console lint-shell lint-tidy
.DELETE_ON_ERROR:
.NOTPARALLEL:

# A stamp's name holds a checksum of its inputs. A fresh clone has new file times but the same
# checksums, so it repeats no set-up.
stamp = $(1)/.ready-$(firstword $(shell cat $(2) | cksum))
ENV_READY := $(call stamp,$(ENV),environment.yml)
PYTHON_READY := $(call stamp,$(PYTHON),environment.yml tests/requirements.txt)
BENCH_READY := $(call stamp,$(BENCH_PYTHON),environment.yml bench/requirements.txt)
SOAK_READY := $(call stamp,$(SOAK_PYTHON),environment.yml tests/requirements.txt tests/soak/requirements.txt)
CONSOLE_READY := $(call stamp,console/node_modules,environment.yml console/package-lock.json)

# Divides the tests of a GoogleTest program among processes.
in_shards = seq 0 $$(($(JOBS) - 1)) | \
  xargs -P $(JOBS) -I {} env GTEST_TOTAL_SHARDS=$(JOBS) GTEST_SHARD_INDEX={} $(1) --gtest_brief=1

build: build/release/build.ninja
	$(CMAKE) --build --preset release -j $(JOBS) --target frazil

demo: build $(PYTHON_READY)
	@$(PYTHON)/bin/python bench/demo.py build/release/frazil build/demo

test: build/release/build.ninja $(PYTHON_READY)
	$(CMAKE) --build --preset release -j $(JOBS)
	build/release/frazil_unit_tests --gtest_brief=1
	$(call in_shards,build/release/frazil_fault_tests)
	$(PYTEST) $(TESTS)

simulate: export FRAZIL_SEEDS := $(SEEDS)
simulate: build/release/build.ninja
	$(CMAKE) --build --preset release -j $(JOBS) --target frazil_fault_tests
	$(call in_shards,build/release/frazil_fault_tests --gtest_filter='*/Simulation.*')

soak: build $(SOAK_READY)
	PYTHONPATH=tests $(SOAK_PYTHON)/bin/python -m soak.run $(SOAK)

fuzz: build build/asan/build.ninja $(PYTHON_READY)
	$(CMAKE) --build --preset asan -j $(JOBS) --target frazil_fuzz
	PYTHONPATH=tests $(PYTHON)/bin/python -m fuzz.run build/asan/frazil_fuzz --jobs $(JOBS) $(FUZZ)

sanitize: sanitize-asan sanitize-tsan

sanitize-asan sanitize-tsan: sanitize-%: build/%/build.ninja $(PYTHON_READY)
	$(CMAKE) --build --preset $* -j $(JOBS) --target frazil $(UNIT_TESTS)
	$(if $(UNIT_TESTS),build/$*/$(UNIT_TESTS) --gtest_brief=1)
	FRAZIL_BINARY=build/$*/frazil FRAZIL_SANITIZER=$* $(PYTEST) $(or $(TESTS),$(addprefix tests/test_,$(SANITIZED:=.py)))

THREADED := exactly_once follow kafka_group routing serve upserts views webhooks
sanitize-tsan: SANITIZED := $(THREADED)
sanitize-asan: SANITIZED := $(THREADED) arrow compaction csv debezium json kafka message_formats postgres \
  prepared queries select snowplow statements storage typed_input types wire
sanitize-asan: UNIT_TESTS := frazil_unit_tests

# Arrow is not built with the sanitizers: only its system allocator shows them its buffers.
fuzz sanitize-asan sanitize-tsan: export ARROW_DEFAULT_MEMORY_POOL := system
# Nor can ThreadSanitizer see how the libraries' threads synchronise.
sanitize-tsan: export TSAN_OPTIONS := ignore_noninstrumented_modules=1
sanitize-asan: export ASAN_OPTIONS := suppressions=$(CURDIR)/tests/asan.supp

bench: build $(BENCH_READY) $(PYTHON_READY)
	$(BENCH_PYTHON)/bin/python bench/run.py --frazil build/release/frazil \
	  --data $(FRAZIL_CACHE)/bench-data $(BENCH)

screenshot: build $(PYTHON_READY)
	$(PYTHON)/bin/python tests/screenshot.py docs/console.png

package wheel: build
	$(ENV)/bin/python tools/package.py build/release/frazil $(DIST) $(if $(filter wheel,$@),--only-wheel)

test-package: package $(PYTHON_READY)
	FRAZIL_DIST=$(DIST) $(PYTHON)/bin/pytest tests/test_package.py

lint: lint-format lint-python lint-console lint-shell lint-tidy

lint-format: $(ENV_READY)
	@$(ENV)/bin/clang-format --dry-run --Werror $(CPP_FILES)

lint-python: $(PYTHON_READY)
	$(PYTHON)/bin/ruff format --no-cache --check .
	$(PYTHON)/bin/ruff check --no-cache .
	$(PYTHON)/bin/mypy

lint-console: $(CONSOLE_READY)
	cd console && npm run --silent lint

lint-shell: $(ENV_READY)
	$(ENV)/bin/shellcheck $(SHELL_FILES)

lint-tidy: build/release/build.ninja
	$(ENV)/bin/ninja -C build/release build.ninja
	$(ENV)/bin/python tools/tidy.py build/release $(FRAZIL_CACHE)/tidy --jobs $(JOBS)

format: $(PYTHON_READY) $(CONSOLE_READY)
	@$(ENV)/bin/clang-format -i $(CPP_FILES)
	$(PYTHON)/bin/ruff check --no-cache --select I --fix .
	$(PYTHON)/bin/ruff format --no-cache .
	cd console && npm run --silent format

clean:
	rm -rf build

build/%/build.ninja: CMakePresets.json $(ENV_READY) | $(CONSOLE_READY)
	$(CMAKE) --preset $* --fresh
	@touch $@

$(ENV_READY):
ifeq ($(INSTALLER),)
	@echo "Frazil's compiler and libraries come from conda-forge, so the build needs one of" >&2
	@echo "micromamba, mamba or conda, and none is on PATH. The smallest is micromamba:" >&2
	@echo "https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html" >&2
	@exit 1
else
	@rm -f $(ENV)/.ready-*
	CONDA_ALWAYS_YES=true MAMBA_ALWAYS_YES=true $(INSTALLER) \
	  $(if $(wildcard $(ENV)/conda-meta),$(if $(findstring micromamba,$(INSTALLER)),install,env update),env create) \
	  --prefix $(ENV) --file environment.yml
	@touch $@
endif

$(CONSOLE_READY): | $(ENV_READY)
	cd console && npm ci --loglevel error
	@touch $@

define install_python
$(ENV)/bin/uv venv --quiet --clear --python $(ENV)/bin/python $(@D)
$(ENV)/bin/uv pip install --quiet --compile-bytecode --python $(@D) --requirements $(1)
@touch $@
endef

$(PYTHON_READY): | $(ENV_READY)
	$(call install_python,tests/requirements.txt)

$(SOAK_READY): | $(ENV_READY)
	$(call install_python,tests/soak/requirements.txt)

$(BENCH_READY): | $(ENV_READY)
	$(call install_python,bench/requirements.txt)
