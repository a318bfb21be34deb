# Needs only Python 3.11 or later. Everything is installed in .venv, at the versions in constraints.txt.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test bench format

demo: .venv/with-demo
	$(BIN)/matinee demo

test: .venv/with-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -q -n 2 --dist loadfile

bench: .venv/with-bench .venv-rectools/ready
	$(BIN)/python -m benchmarks $(if $(DATA),--data $(DATA)) $(ONLY)

format: .venv/with-dev
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

# RecTools needs NumPy 1, so it cannot share an environment with Matinee.
.venv-rectools/ready:
	$(PYTHON) -m venv .venv-rectools
	.venv-rectools/bin/pip install --quiet 'rectools[torch]==0.19.0' torch==2.13.0 catboost==1.2.10
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/with-%: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[$*]'
	touch $@
