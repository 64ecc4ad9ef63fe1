# Every target makes .venv if need be, and installs what it needs into it.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint format bench docs study

demo: .venv/.core
	mkdir -p build
	$(BIN)/icselect severity example:claims loss --deductible deductible --limit limit
	$(BIN)/icselect counts example:santiago "operations ~ lower + vendors + budget + population" \
		--families poisson,negbin --objective prediction --save build/santiago.html

test: .venv/.test
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n 2

# The test extra too: mypy reads the types of the optional libraries.
lint: .venv/.lint .venv/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/.lint
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

# make bench ONLY=startup
bench: .venv/.bench
	$(BIN)/python -m benchmarks $(ONLY)

docs: .venv/.docs
	$(BIN)/mkdocs build --strict

# make study ONLY=<a file's name in studies/, without .py>
STUDIES = $(or $(ONLY),$(basename $(notdir $(shell grep -l '^if __name__' studies/*.py))))
study: .venv/.study
	for study in $(STUDIES); do $(BIN)/python -m studies.$$study || exit; done

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.core: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/.test .venv/.lint .venv/.bench .venv/.docs .venv/.study: .venv/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
