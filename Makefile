# `make demo` and `make test` set up everything that they need.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
export ORT_DISABLE_TELEMETRY := 1

.PHONY: demo test lint test-install test-installer test-vm test-arm test-home-assistant model docs \
	accuracy speed speed-arm paper scale site soak console

demo: .venv-demo/installed
	.venv-demo/bin/edgeface demo

test: $(VENV)/installed
	$(BIN)/python -m tests.fetch_weights
	$(BIN)/pytest $(TESTS)

lint: $(VENV)/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# These build environments of their own. The installer and Arm tests need root.
test-install: $(VENV)/installed
	$(MAKE) test TESTS=tests/daemon/check_installs.py

test-installer: $(VENV)/installed
	$(MAKE) test TESTS=tests/deploy/check_installer.py

test-vm: $(VENV)/installed
	$(MAKE) test TESTS=tests/deploy/check_vm.py

test-arm: $(VENV)/installed
	tests/deploy/arm.sh

test-home-assistant:
	tests/home_assistant/run.sh

# These need the public face sets in EDGEFACE_DATA_DIR.
model: $(VENV)/installed
	$(BIN)/python -m edgeface.training.shipped "$(EDGEFACE_DATA_DIR)"

accuracy speed speed-arm paper scale site soak console: $(VENV)/installed
	$(BIN)/python -m benchmarks.$(subst -,_,$@)

docs: $(VENV)/installed
	$(BIN)/python -m edgeface.cli.reference docs > docs/settings.md

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q -e '.[test,lint]' $(PINS)
	touch $@

# Apart from the other one, because the demo holds OpenCV at version 4.
.venv-demo/installed: pyproject.toml
	$(PYTHON) -m venv .venv-demo
	.venv-demo/bin/pip install -q -e '.[demo]'
	touch $@
