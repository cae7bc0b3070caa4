PYTHON ?= python3
VENV ?= .venv
MODEL ?= smollm2-360m
PROMPT ?= In one sentence, what is a cache?

BIN := $(abspath $(VENV))/bin
export PATH := $(BIN):$(PATH):/usr/sbin
CXX_FILES = $(shell find csrc tests/native benchmarks -name '*.cpp' -o -name '*.h')
# The sanitizers of older compilers cannot start under the address randomisation of newer kernels.
FIXED_ADDRESSES = $(shell setarch -R true 2>/dev/null && echo setarch -R)
TIDY = xargs -n 1 -P "$$(getconf _NPROCESSORS_ONLN)" clang-tidy --quiet -p build/editable
GATES = pytest benchmarks/gates --benchmark-max-time=0.2 --benchmark-columns=min,median,rounds --benchmark-sort=name

.PHONY: run test bench bench-quick bench-record bench-counts build lint format sanitize release-check
.NOTPARALLEL:

run: build ## Answer PROMPT with MODEL.
	reame run "$$MODEL" "$$PROMPT" </dev/null
run: export MODEL := $(MODEL)
run: export PROMPT := $(PROMPT)

test: install-build+test build ## Run every test, on every core. The first run downloads the test models.
	pytest tests benchmarks --benchmark-disable --numprocesses auto --maxprocesses 8 --dist worksteal --hypothesis-profile ci

bench: build ## Fail if a hot path or a kernel has become slower.
	$(GATES)

bench-quick: build ## The same, without the gates that depend most on the CPU.
	$(GATES) -m "not thorough"

bench-record: build ## Keep this host's ratios in build/gates.json, which tightens the limits here.
	$(GATES) --record-ratios

bench-counts: build ## Record the hot paths' instructions, after a change that is meant to alter them.
	pytest benchmarks/gates/test_counts.py --record-counts

build: $(VENV)/.built ## Install Reame into the virtual environment, editable.

lint: install-build+lint build ## Run the linters and the type checker.
	ruff check .
	ruff format --check .
	python -m scripts.generate --check
	mypy
	lint-imports --no-cache
	python -m scripts.check_includes
	shellcheck .ci/run .ci/install .ci/check-*
	clang-format --dry-run --Werror $(CXX_FILES)
	find csrc tests/native -name '*.cpp' | $(TIDY)
ifeq ($(shell uname -m),x86_64) # Each instruction set has code of its own, and the build has only this host's.
	for set in avx2 avxvnni avx512bw avx512vnni; do \
		flags="no-avx512f no-avxvnni avx2 fma f16c $$set"; \
		case $$set in avx512*) flags="$$flags avx512bw avx512dq avx512vl";; esac; \
		find csrc/kernels -name '*.cpp' | $(TIDY) $$(printf -- '--extra-arg=-m%s ' $$flags) || exit 1; \
	done
endif
	clang-tidy --quiet --checks=-bugprone-signed-bitwise benchmarks/peak.cpp -- -std=c++20 -march=native -Icsrc

release-check: install-build+release sanitize ## The sanitizers, the portable wheel, the lowest dependencies, Valkey and the ARM build.
	.ci/check-valkey
	.ci/check-wheel
	.ci/check-arm

sanitize: build ## Stress the engine under ASan and UBSan, then under TSan.
	for checks in address,undefined thread; do \
		folder=build/sanitize-$${checks%,*}; \
		cmake -S . -B $$folder -G Ninja --log-level=WARNING -Dpybind11_DIR="$$(python -m pybind11 --cmakedir)" \
			-DCMAKE_BUILD_TYPE=Debug -DCMAKE_CXX_FLAGS_DEBUG="-Og -g1 -D_GLIBCXX_ASSERTIONS" \
			-DCMAKE_CXX_FLAGS="-fsanitize=$$checks -fno-sanitize-recover=all" && \
		cmake --build $$folder --target reame-stress -- --quiet && \
		$(FIXED_ADDRESSES) $$folder/csrc/tests/reame-stress || exit 1; \
	done

format: build ## Format the code, and write the files that are generated.
	python -m scripts.generate
	ruff check --fix-only .
	ruff format .
	clang-format -i $(CXX_FILES)

# System packages: install-build+test gets those for building and those for the tests.
install-%:
	@PYTHON="$(PYTHON)" .ci/install $(subst +, ,$*)

# pybind11 is held to one minor version here, since the generated stub shows how it spells types.
$(VENV)/.tools: pyproject.toml
	test -x "$(BIN)/python" || $(PYTHON) -m venv "$(VENV)"
	"$(BIN)/python" -m pip install --quiet "pip>=23.1" "scikit-build-core>=0.11" "pybind11~=3.1.0" "cmake>=3.25" ninja
	touch $@

# Without build isolation the build directory stays valid, so only what changed is compiled again.
$(VENV)/.built: $(VENV)/.tools CMakeLists.txt $(shell find cmake csrc tests/native)
	@echo "Building Reame. The first build compiles llama.cpp and takes several minutes."
	"$(BIN)/python" -m pip install --quiet --no-build-isolation --config-settings build-dir=build/editable \
		--editable ".[dev]"
	touch $@
