PYTHON ?= python$(shell cat .python-version)
CHROMIUM ?= chromium
BIN := .venv/bin
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)
export CHROMIUM

.PHONY: run test lint browser

run: .venv/.app
	$(BIN)/python app.py $(ARGS)

test: .venv/.dev browser
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -n 2 --dist loadfile $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# The tests drive a real browser. Without apt, install one and name it: make test CHROMIUM=/path/to/chrome
browser:
	@command -v "$(CHROMIUM)" >/dev/null || { $(SUDO) apt-get update && $(SUDO) apt-get install -y chromium; }

.venv/.app: pyproject.toml requirements.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -e .
	touch $@

.venv/.dev: .venv/.app
	$(BIN)/python -m pip install -e ".[dev]"
	touch $@
