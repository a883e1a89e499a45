# Each target creates the virtual environment that it needs.
PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
GPU_EXTRA ?= gpu

.PHONY: demo test lint gpu-report

demo: $(VENV)/installed
	$(BIN)/scratchnmt train

test: $(VENV)/installed-dev
	$(BIN)/pytest $(PYTEST_FLAGS)

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

gpu-report: $(VENV)/installed-$(GPU_EXTRA)-report
	$(BIN)/python benchmarks/gpu_report.py $(REPORT_FLAGS)

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: setup.cfg | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/installed-dev: setup.cfg | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ $(VENV)/installed

$(VENV)/installed-%-report: setup.cfg benchmarks/requirements.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[$*,dev]' -r benchmarks/requirements.txt
	touch $@ $(VENV)/installed $(VENV)/installed-dev
