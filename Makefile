PYTHON ?= $(shell command -v python3.11 || command -v python3)
BIN = .venv/bin

.PHONY: demo test lint constraints

demo: .venv/local
	@$(BIN)/hyperagents demo $(ARGS)

test: .venv/dev
	PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/pytest -n auto $(ARGS)

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

.venv/local: pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[local]"
	@touch $@

.venv/dev: .venv/local
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[local,dask,dev]"
	@touch $@

# Pins whatever is installed now.
constraints: .venv/dev
	$(BIN)/pip list --format freeze --exclude-editable --exclude pip --exclude setuptools > constraints.txt
