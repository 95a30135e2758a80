# Each target does its own set-up. All that it needs is Python 3.11 or later, Rust, gcc and g++.
PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
# Makes cargo and maturin agree on the interpreter, so that neither rebuilds after the other.
export PYO3_PYTHON := $(BIN)/python
# The package's build backend wraps maturin, which would warn of that.
export MATURIN_NO_MISSING_BUILD_BACKEND_WARNING := 1

SDK := python/ipupy/_sdk
CODELET_HEADERS := crates/ipu-core/include
BENCH_PYTHON := env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python
CPP_WARNINGS := -Wall -Wextra -Werror
CPP_FILES = $(shell find crates benches examples tests validation -type f ! -name abi.h ! -path '*/build/*' \
	\( -path '*/include/*' -o -name '*.[ch]' -o -name '*.[ch]pp' \))

# These build C++ programs, or simulate whole applications on full chips, and take minutes each.
SLOW_TESTS := tests/test_cpp.py tests/test_examples.py tests/test_validation.py

.PHONY: demo test test-slow develop lint docs serve-docs pages operators abi snapshot sanitise validate bench bench-wide growth check-models check-installs clean

demo: .venv-demo/ready
	rm -rf dist
	crates/ipu-c/install.sh $(SDK)
	env -u PYO3_PYTHON .venv-demo/bin/maturin build --release --interpreter .venv-demo/bin/python --out dist
	.venv-demo/bin/pip install --quiet "$$(echo dist/*.whl)[jit]"
	.venv-demo/bin/pip install --quiet --force-reinstall --no-deps dist/*.whl
	.venv-demo/bin/python examples/heat.py

test: develop lint docs
	cargo test --locked --workspace --exclude ipu-py
	$(BIN)/pytest -q -n auto --maxprocesses 4 $(addprefix --ignore=,$(SLOW_TESTS))

test-slow: develop
	$(BIN)/pytest -q -n auto --maxprocesses 3 --dist loadfile $(SLOW_TESTS)

# Installs the package into .venv, in place, with the C++ SDK.
develop: .venv/ready
	crates/ipu-c/install.sh $(SDK)
	VIRTUAL_ENV=$(CURDIR)/.venv $(BIN)/maturin develop --release --locked --quiet

lint: develop
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	$(BIN)/clang-format --dry-run --Werror $(CPP_FILES)
	g++ $(CPP_WARNINGS) -std=gnu++17 -fsyntax-only $(CODELET_HEADERS)/ipupy/runtime.cpp
	g++ $(CPP_WARNINGS) -std=gnu++17 -fsyntax-only -D__POPC__ -DIPUPY_WORKERS=6 -DIPUPY_ARCH_VERSION=2 \
		-I$(CODELET_HEADERS) -include ipupy/prelude.hpp -include ipupy/wrapper.hpp \
		tests/codelet_headers/vertices.cpp tests/faulty_codelets.cpp
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy
	$(BIN)/python -m mypy.stubtest --mypy-config-file pyproject.toml ipupy._native

# Builds the manual into site/. It needs no Rust. A broken link or anchor fails the build.
docs: .venv-docs/ready
	.venv-docs/bin/mkdocs build

serve-docs: .venv-docs/ready
	.venv-docs/bin/mkdocs serve --open

# Generates the API reference, and the tutorial's page and notebook.
pages: develop
	$(BIN)/python tools/generate_reference.py
	$(BIN)/python tools/generate_tutorial.py

# Generates the Python functions of the element-wise operators, and their entries in docs/api.md, from their records.
operators: develop
	$(BIN)/python tools/generate_operators.py
	$(BIN)/python tools/generate_reference.py
	$(BIN)/python tests/api_snapshot.py

# Generates the C header of the C++ SDK from the crate ipu-c.
abi:
	IPUPY_WRITE_ABI=1 cargo test --locked -p ipu-c --test abi

# Adds new public Python names to tests/released_api.txt. It refuses to drop or change an old one.
snapshot: develop
	$(BIN)/python tests/api_snapshot.py

# Runs the core's tests under the address sanitiser. Stable Rust ships it, but wants RUSTC_BOOTSTRAP to turn it on.
sanitise:
	RUSTC_BOOTSTRAP=1 RUSTFLAGS=-Zsanitizer=address ASAN_OPTIONS=allocator_may_return_null=1 \
		cargo test --locked -p ipu-core --lib --test engine --test ring --test dynamic \
		--target "$$(rustc --print host-tuple)" --target-dir target/sanitised

validate: develop
	$(BIN)/python -m validation

bench: develop
	$(BIN)/pip install --quiet --group bench
	$(BENCH_PYTHON) benches/compare.py $(ONLY)
	$(if $(ONLY),,$(BENCH_PYTHON) -m benches.wide)

# Runs only the wide benchmark. For a part of it, add something like ONLY="tanh large --each".
bench-wide: develop
	$(BENCH_PYTHON) -m benches.wide $(ONLY)

check-models: develop
	$(BIN)/pip install --quiet --group bench
	$(BIN)/pytest -q tests/large_models.py

# ONLY chooses some of the checks, as in ONLY="wheel crate".
check-installs:
	PYTHON=$(PYTHON) tests/installs.sh $(ONLY)

growth: develop
	$(BIN)/python benches/growth.py

clean:
	rm -rf .venv .venv-demo .venv-docs dist site target python/ipupy/*.so $(SDK)

.venv/ready: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet "pip>=25.1"
	$(BIN)/pip install --quiet --group dev
	touch $@

.venv-docs/ready: pyproject.toml
	$(PYTHON) -m venv .venv-docs
	.venv-docs/bin/pip install --quiet "pip>=25.1"
	.venv-docs/bin/pip install --quiet --group docs
	touch $@

.venv-demo/ready:
	$(PYTHON) -m venv .venv-demo
	.venv-demo/bin/pip install --quiet "maturin>=1.9,<2"
	touch $@
