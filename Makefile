# Each target sets up what it needs in .venv. You bring Python 3.11+, Rust and a C compiler.

PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
# The core is built for one version of Python, which its name says.
SUFFIX := import sysconfig; print(sysconfig.get_config_var("EXT_SUFFIX"))
CORE := python/vorq_fast/_core$(shell $(or $(wildcard $(BIN)/python),$(PYTHON)) -c '$(SUFFIX)')
# Folders are listed too, so that removing a file rebuilds.
SOURCES := Cargo.toml Cargo.lock build.rs $(shell find src)
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check

.PHONY: demo test lint bench build clean
.DELETE_ON_ERROR:

demo: build $(VENV)/.demo
	@set -e; dir=$$(mktemp -d); trap 'rm -rf "$$dir"' EXIT; \
	printf '\n== examples/requests.jsonl, through a stand-in exchange\n'; \
	$(BIN)/vorq-fast run examples/requests.jsonl -o "$$dir/answers.jsonl" --budget 2 --sandbox; \
	printf '\n== The answers\n'; \
	$(BIN)/python examples/show_answers.py "$$dir/answers.jsonl"
	@printf '\n== From quote to settled bill, on a private network\n'
	@$(BIN)/python examples/settled_bill.py

test: build $(VENV)/.dev
	cargo test --locked
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 4

lint: export PYO3_PYTHON = $(CURDIR)/$(BIN)/python
lint: build $(VENV)/.dev
	cargo fmt --check
	cargo fmt --check --manifest-path fuzz/Cargo.toml
	cargo clippy --locked --all-targets -- -D warnings
	cargo clippy --locked --all-targets --features python -- -D warnings
	cargo clippy --all-targets --manifest-path fuzz/Cargo.toml -- -D warnings
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/python -m mypy.stubtest vorq_fast._core

bench: build $(VENV)/.dev
	$(BIN)/python benches/ratios.py
	$(BIN)/python benches/by_shape.py

build: $(CORE)

clean:
	rm -rf $(VENV) python/vorq_fast/_core.*.so target fuzz/target dist

# maturin refuses to choose between an active conda environment and .venv.
$(CORE): $(SOURCES) $(VENV)/.build
	env -u CONDA_PREFIX VIRTUAL_ENV="$(CURDIR)/$(VENV)" $(BIN)/maturin develop --release --locked
	@touch $@

$(VENV)/.build $(VENV)/.demo $(VENV)/.dev: $(VENV)/.%: pyproject.toml $(VENV)/.made
	$(INSTALL) --group $*
	@touch $@

# Under make -j, two installs must not write to .venv at once.
$(VENV)/.demo: | $(VENV)/.build
$(VENV)/.dev: | $(VENV)/.demo

# Dependency groups came with pip 25.1.
$(VENV)/.made:
	@$(PYTHON) -c 'import sys; sys.version_info < (3, 11) and sys.exit("Python 3.11 or newer is needed: try make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) 'pip>=25.1'
	@touch $@
