# Each target sets up what it needs. Python 3.11+ and Rust must be installed.
PYTHON ?= python3
# Without bytecode, every test and benchmark that starts Python compiles pandas anew.
unexport PYTHONDONTWRITEBYTECODE
BIN := .venv/bin
UV := $(BIN)/uv
WHEEL := dist/crowdsift-*.whl
SOURCES := Cargo.toml Cargo.lock pyproject.toml $(shell find src python -type f \
	-not -name '*.so' -not -name '*.pyc')

.PHONY: demo build test lint docs parity parity-real-crowds parity-encoder oldest install-check test-arm slow-checks bench \
	s3-server check-hosts bench-encoders bench-s3 bench-dumps bench-cores bench-scale bench-kernels fuzz cross-validate model

demo: build
	$(BIN)/crowdsift aggregate examples/transcripts.csv
	$(BIN)/crowdsift audit examples/reviews.csv --tokenizer words --top 3

$(UV):
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv 'maturin>=1.9.4,<2'

.venv/dev.installed: pyproject.toml | $(UV)
	$(UV) pip install --quiet --python .venv --requirements pyproject.toml --extra encode --extra report \
		--extra cluster --group dev
	touch $@

# An editable install compiles a release extension into python/crowdsift/, and adds only the
# package's own dependencies. `maturin develop` would also install the whole dev group.
.venv/built: $(filter-out python/%,$(SOURCES)) | $(UV)
	@echo "Compiling the Rust core. The first time, this takes a few minutes."
	. $(BIN)/activate && uv pip install --quiet --python .venv --no-build-isolation \
		--reinstall-package crowdsift --editable .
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

.venv-docs/ready: pyproject.toml | $(UV)
	$(UV) venv --quiet --clear --python $(BIN)/python .venv-docs
	$(UV) pip install --quiet --python .venv-docs --group docs
	touch $@

docs: .venv-docs/ready
	.venv-docs/bin/mkdocs build --strict

# The peers need older libraries, and so an environment of their own. Its .pth file makes it import
# crowdsift from python/, with the extension that `build` compiled.
.venv-peers/ready: pyproject.toml | $(UV)
	rm -rf .venv-peers
	$(UV) venv --quiet --python $(BIN)/python .venv-peers
	$(UV) pip install --quiet --python .venv-peers --requirements pyproject.toml --extra encode \
		--group peers
	$(UV) pip install --quiet --python .venv-peers --no-deps variationist==0.1.6
	echo "$(CURDIR)/python" > "$$(echo .venv-peers/lib/*/site-packages)/crowdsift.pth"
	touch $@

# crowd-kit needs minutes for the real crowds, so those comparisons are among the slow checks.
REAL_CROWDS = real_data or bird or cf or music or zc_us
PARITY = .venv-peers/bin/pytest --quiet --numprocesses 2 --dist worksteal \
	tests/parity/test_crowdkit*.py tests/parity/test_variationist.py

parity: build .venv-peers/ready
	$(PARITY) -k 'not ($(REAL_CROWDS))'

parity-real-crowds: build .venv-peers/ready
	$(PARITY) -k '$(REAL_CROWDS)'

# These are too slow for .ci/run: they wait for crowd-kit, compile the crate again, or install
# torch. Run them before a release.
# As in .ci/run, a test that lacks the real data fails instead of being skipped.
slow-checks:
	CROWDSIFT_REQUIRE_DATA=1 $(MAKE) parity-real-crowds parity-encoder oldest install-check

dist/built: $(SOURCES) | $(UV)
	rm -rf dist
	. $(BIN)/activate && maturin build --release --quiet --out dist
	touch $@

# $(call environment,FOLDER,REQUIREMENTS) installs our wheel and REQUIREMENTS into FOLDER.
define environment
	test -d $(1) || $(UV) venv --quiet --python $(BIN)/python $(1)
	$(UV) pip install --quiet --python $(1) --reinstall-package crowdsift $(WHEEL) $(2)
endef

parity-encoder: dist/built
	$(call environment,.venv-torch,onnxruntime sentence-transformers hypothesis pytest)
	.venv-torch/bin/pytest --quiet tests/parity/test_sentence_transformers.py

bench-encoders: parity-encoder
	.venv-torch/bin/python -m benches.encoders $(ONLY)

oldest: dist/built
	$(call environment,.venv-oldest,--group test --group oldest)
	.venv-oldest/bin/pytest --quiet --numprocesses 2 --dist worksteal -m 'not extras' \
		tests/aggregation tests/artifacts tests/tables

install-check: dist/built
	scripts/check_installs.sh

# Needs Rust's standard library for this target, and Debian's qemu-user and g++-aarch64-linux-gnu.
# The test that is skipped is too slow under emulation.
test-arm:
	CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc \
	CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER="qemu-aarch64 -L /usr/aarch64-linux-gnu" \
		cargo test --quiet --lib --tests --target aarch64-unknown-linux-gnu \
		-- --skip consensus_keeps_its_promises_on_odd_text

.venv-tokie .venv-tokenizers: | $(UV)
	$(UV) venv --quiet --python $(BIN)/python $@
	$(UV) pip install --quiet --python $@ $(if $(findstring tokie,$@),tokie==0.1.4 numpy,tokenizers==1.0.0)

bench: build .venv-peers/ready | .venv-tokie .venv-tokenizers
	.venv-peers/bin/python -m benches $(ONLY)

bench-dumps: build .venv/dev.installed
	$(UV) pip install --quiet --python .venv --group dumps
	$(BIN)/python -m benches.dumps $(ONLY)

# The tests of object storage are skipped without this server.
s3-server: .venv-s3/bin/weed
.venv-s3/bin/weed:
	micromamba create --quiet --yes --prefix $(CURDIR)/.venv-s3 --channel conda-forge seaweedfs

bench-s3: build .venv/dev.installed s3-server
	$(UV) pip install --quiet --python .venv --group dumps
	$(BIN)/python -m benches.object_storage $(ONLY)

check-hosts: build .venv/dev.installed s3-server
	$(UV) pip install --quiet --python .venv --group dumps
	unshare --net $(BIN)/python -m benches.hosts

bench-cores: build .venv/dev.installed
	$(UV) pip install --quiet --python .venv --group dumps
	$(BIN)/python -m benches.cores

bench-scale: build
	$(BIN)/python -m benches.scale $(ONLY)

bench-kernels:
	cargo bench --bench kernels

FUZZ_SECONDS ?= 180
# Needs `cargo install cargo-fuzz --locked`. Without a sanitizer it runs on stable Rust.
# Without -len_control=0, the slower targets never get beyond inputs of a few bytes.
fuzz:
	targets=$$(cargo fuzz list) && for target in $$targets; do \
		cargo fuzz run --sanitizer none $$target -- -max_total_time=$(FUZZ_SECONDS) \
			-len_control=0 || exit 1; \
	done

cross-validate model: build
	$(UV) pip install --quiet --python .venv --group model
	$(BIN)/python scripts/fit_consensus.py $(if $(findstring model,$@),--write)
