PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint .ci/constraints.txt

.PHONY: demo test lint bench

demo: .venv/.installed
	$(BIN)/nimark-lab demo

test: .venv/.installed-dev
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --platform linux
	$(BIN)/mypy --platform win32 --cache-dir .mypy_cache/win32
	$(BIN)/mypy --platform darwin --cache-dir .mypy_cache/darwin
	$(BIN)/lint-imports

bench: .venv/.installed-dev
	$(BIN)/python -m benchmarks

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "Python 3.11 or newer is needed. Name one: make PYTHON=python3.12 ..."; exit 2; }
	$(PYTHON) -m venv --clear .venv || { rm -rf .venv; exit 2; }

.venv/.installed: pyproject.toml .ci/constraints.txt | $(BIN)/python
	@echo "Installing into .venv; the first time takes a few minutes."
	$(INSTALL) --editable .
	touch $@

.venv/.installed-dev: pyproject.toml .ci/constraints.txt | $(BIN)/python
	@echo "Installing into .venv, with the test tools; the first time takes a few minutes."
	$(INSTALL) --editable '.[dev]'
	$(INSTALL) --no-deps invisible-watermark
	touch .venv/.installed $@
