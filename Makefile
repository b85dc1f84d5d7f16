PYTHON ?= $(shell command -v python3.11 || command -v python3)
BIN = .venv/bin

# Compiling every dependency takes minutes, so each module is compiled when it is first imported, and then kept.
INSTALL = $(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-live lint constraints

demo: .venv/local
	@$(BIN)/hyperagents demo $(ARGS)

test: .venv/dev
	PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/pytest -n auto --dist worksteal $(ARGS)

# One at a time, since the model needs every core.
test-live: .venv/dev
	PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/pytest -m live $(ARGS)

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/python .ci/style.py hyperagents
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/local: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) ".[local]"
	@touch $@

.venv/dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) ".[local,dask,dev]"
	@touch .venv/local $@

# Pins whatever is installed now.
constraints: .venv/dev
	$(BIN)/pip list --format freeze --exclude-editable --exclude pip --exclude setuptools > constraints.txt
