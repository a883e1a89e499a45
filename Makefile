# Each target creates the virtual environment that it needs.
PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
GPU_EXTRA ?= gpu

.PHONY: demo test lint test-windows test-oldest gpu-report

demo: $(VENV)/installed
	$(BIN)/scratchnmt train

test: $(VENV)/installed-dev
	$(BIN)/pytest $(PYTEST_FLAGS)

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Needs wine and micromamba.
test-windows: $(BIN)/uv
	PATH="$(abspath $(BIN)):$$PATH" tests/wine.sh -m pytest -rs $(PYTEST_FLAGS)

# With the oldest version of each library that setup.cfg allows.
test-oldest: $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python build/oldest
	$(BIN)/uv pip install --quiet --python build/oldest --resolution lowest-direct \
		-r setup.cfg --extra serve --extra tables
	$(BIN)/uv pip install --quiet --python build/oldest build html5lib hypothesis openpyxl pytest setuptools
	build/oldest/bin/pytest $(PYTEST_FLAGS)

gpu-report: $(VENV)/installed-$(GPU_EXTRA)-report
	$(BIN)/python benchmarks/gpu_report.py $(REPORT_FLAGS)

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(BIN)/uv: | $(BIN)/pip
	$(BIN)/pip install --quiet uv

$(VENV)/installed: setup.cfg | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/installed-dev: setup.cfg | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ $(VENV)/installed

$(VENV)/installed-%-report: setup.cfg benchmarks/requirements.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[$*,dev]' -r benchmarks/requirements.txt
	touch $@ $(VENV)/installed $(VENV)/installed-dev
