PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

# Modules are compiled on their first use and kept, or each run of the executable would compile them again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo test lint docs bench fuzz wheel clean

install: $(VENV)/.dev

$(BIN)/python:
	$(PYTHON) -m venv --without-pip $(VENV)

# Use the system's pip where there is one: a copy takes seconds to install, and some systems lack ensurepip.
PIP = $(if $(shell $(PYTHON) -m pip --version 2>/dev/null),$(PYTHON) -m pip --python $(BIN)/python,$(BIN)/python -m ensurepip && $(BIN)/python -m pip)

$(VENV)/.base: pyproject.toml | $(BIN)/python
	$(PIP) install -q -e .
	touch $@

# The extras are large, and uv installs them several times as fast as pip.
$(BIN)/uv: | $(BIN)/python
	$(PIP) install -q uv

$(VENV)/.%: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install -q --python $(BIN)/python -e '.[$*]'
	touch $@

demo: $(VENV)/.base
	$(BIN)/dsplit holdout sample_data/iris.csv --test 0.25 --stratify species --force

test: $(VENV)/.dev
	$(BIN)/python -m pytest -n auto --dist loadgroup

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

docs: $(VENV)/.dev
	$(BIN)/python docs/generate.py

# All is compiled first, the peers too, as after an install by pip.
bench: $(VENV)/.bench
	-$(BIN)/python -m compileall -qq -j 0 dataset_split $(VENV)/lib
	$(BIN)/python -m benchmarks $(SUITES)

fuzz: $(VENV)/.fuzz
	$(BIN)/python tests/fuzz.py -max_total_time=$(or $(SECONDS),180)

wheel: | $(BIN)/uv
	$(BIN)/uv build -q --wheel --python $(BIN)/python --out-dir dist

clean:
	rm -rf $(VENV) dist iris_split benchmarks/data
