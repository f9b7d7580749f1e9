# Each target sets up what it needs. Python 3.11+ and Rust must be installed.
PYTHON ?= python3
# Without bytecode, every test and benchmark that starts Python compiles pandas anew.
unexport PYTHONDONTWRITEBYTECODE
BIN := .venv/bin
UV := $(BIN)/uv
WHEEL := dist/crowdsift-*.whl
SOURCES := Cargo.toml Cargo.lock pyproject.toml $(shell find src python -type f \
	-not -name '*.so' -not -name '*.pyc')

.PHONY: demo build test lint parity parity-encoder oldest install-check bench bench-scale \
	bench-kernels fuzz cross-validate model

demo: build
	$(BIN)/crowdsift aggregate examples/transcripts.csv
	$(BIN)/crowdsift audit examples/reviews.csv --tokenizer words --top 3

$(UV):
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv 'maturin>=1.9.4,<2'

.venv/run.installed: pyproject.toml | $(UV)
	$(UV) pip install --quiet --python .venv --requirements pyproject.toml
	touch $@

.venv/dev.installed: pyproject.toml | $(UV)
	$(UV) pip install --quiet --python .venv --requirements pyproject.toml --all-extras --group dev
	touch $@

.venv/built: $(filter-out python/%,$(SOURCES)) .venv/run.installed
	. $(BIN)/activate && maturin develop --release --uv --quiet
	touch $@

build: .venv/built

test: build .venv/dev.installed
	cargo test --quiet
	$(BIN)/pytest --quiet --numprocesses 2 --dist worksteal

lint: build .venv/dev.installed
	cargo fmt --check
	rustfmt --check --edition 2024 fuzz/fuzz_targets/*.rs
	. $(BIN)/activate && cargo clippy --quiet --all-targets --features python -- -D warnings
	cargo clippy --quiet --manifest-path fuzz/Cargo.toml --target-dir target -- -D warnings
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy
	$(BIN)/python -m mypy.stubtest --mypy-config-file pyproject.toml crowdsift._core

dist/built: $(SOURCES) | $(UV)
	rm -rf dist
	. $(BIN)/activate && maturin build --release --quiet --out dist
	touch $@

# $(call environment,FOLDER,REQUIREMENTS): our wheel and more, apart from .venv.
define environment
	test -d $(1) || $(UV) venv --quiet --python $(BIN)/python $(1)
	$(UV) pip install --quiet --python $(1) --reinstall-package crowdsift $(WHEEL) $(2)
endef

.venv-peers/installed: dist/built
	$(call environment,.venv-peers,onnxruntime --group peers)
	$(UV) pip install --quiet --python .venv-peers --no-deps variationist==0.1.6
	touch $@

parity: .venv-peers/installed
	.venv-peers/bin/pytest --quiet --numprocesses 2 --dist worksteal \
		tests/parity/test_crowdkit.py tests/parity/test_variationist.py

parity-encoder: dist/built
	$(call environment,.venv-torch,onnxruntime sentence-transformers hypothesis pytest)
	.venv-torch/bin/pytest --quiet tests/parity/test_sentence_transformers.py

oldest: dist/built
	$(call environment,.venv-oldest,--group test --group oldest)
	.venv-oldest/bin/pytest --quiet --numprocesses 2 --dist worksteal -m 'not extras' \
		tests/aggregation tests/artifacts tests/tables

install-check: dist/built
	scripts/check_installs.sh

.venv-tokie .venv-tokenizers: | $(UV)
	$(UV) venv --quiet --python $(BIN)/python $@
	$(UV) pip install --quiet --python $@ $(if $(findstring tokie,$@),tokie==0.1.4 numpy,tokenizers==1.0.0)

bench: .venv-peers/installed | .venv-tokie .venv-tokenizers
	.venv-peers/bin/python -m benches $(ONLY)

bench-scale: build
	$(BIN)/python -m benches.scale $(ONLY)

bench-kernels:
	cargo bench --bench kernels

FUZZ_SECONDS ?= 180
# Needs `cargo install cargo-fuzz --locked`. Without a sanitizer it runs on stable Rust.
fuzz:
	targets=$$(cargo fuzz list) && for target in $$targets; do \
		cargo fuzz run --sanitizer none $$target -- -max_total_time=$(FUZZ_SECONDS) || exit 1; \
	done

cross-validate model: build
	$(UV) pip install --quiet --python .venv --group model
	$(BIN)/python scripts/fit_consensus.py $(if $(findstring model,$@),--write)
