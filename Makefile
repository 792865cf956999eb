PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo docs read-docs references pictures test test-all test-arm lint bench

demo: $(VENV)/.installed
	$(BIN)/fltui demo

# Many tests wait on processes, so three workers suit even two cores.
PYTEST := $(BIN)/pytest -n 3 --dist loadfile --no-loadscope-reorder

test: $(VENV)/.installed-test
	$(PYTEST) -m 'not slow and not arm' $(ARGS)

# Also the long checks against real outside parts: pip, SuperLink, submitit, an old Python, and boards over SSH.
# It plans every shipped scenario at its dataset's real size, too.
SLOW ?= slow
test-all: test
	$(PYTEST) -m '$(SLOW)' $(ARGS)

# Three releases of Raspberry Pi OS's base under QEMU, from a bare root to every algorithm. It needs qemu-user-static.
ARM_BOARDS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/fltui-ci/arm
test-arm: $(VENV)/.installed-test
	$(BIN)/python scripts/prepare_arm_boards.py $(ARM_BOARDS) bullseye bookworm trixie
	FLTUI_TEST_ARM=$(ARM_BOARDS) $(BIN)/pytest -n 2 tests/deploy/test_arm.py $(ARGS)

lint: $(VENV)/.installed-test $(VENV)/.installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# pfl asks for an older dp-accounting than fltui needs, and the benchmarks use none of its privacy.
bench: $(VENV)/.installed-bench
	$(BIN)/pip install --quiet --no-deps 'pfl>=0.6,<0.7'
	$(BIN)/python -m benchmarks.peers $(ARGS)

# The manual, as a site in build/site. It fails on a broken link or anchor.
# The pages are copied with the repository's layout, so that the same links work in both.
docs: $(VENV)/.installed-docs
	rm -rf build/pages
	mkdir -p build/pages/examples
	cp -R docs CHANGELOG.md CONTRIBUTING.md build/pages
	cp README.md build/pages/about.md
	cp examples/README.md build/pages/examples
	$(BIN)/zensical build --clean --strict

# The search works only from a server.
read-docs: docs
	$(BIN)/python -m http.server --bind 127.0.0.1 --directory build/site $(ARGS)

# The manual's pages that are written from the code.
references: $(VENV)/.installed
	$(BIN)/python scripts/write_command_reference.py
	$(BIN)/python scripts/write_key_reference.py
	$(BIN)/python scripts/write_library_reference.py

# The README's recording of the dashboard, and the manual's pictures of it.
pictures: $(VENV)/.installed
	$(BIN)/python scripts/capture_dashboard.py $(ARGS)

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.installed-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@
