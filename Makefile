PYTHON ?= python3
DEV := .venv/bin
DEMO := .venv-demo/bin

.PHONY: demo test lint bench docs develop

demo: $(DEMO)/pip
	$(DEMO)/pip install --quiet --constraint requirements-dev.txt .
	$(DEMO)/fastrel demo

# The many processes that the tests start would each compile the sources, if forbidden to keep the bytecode.
test: develop
	OMP_NUM_THREADS=1 PYTHONDONTWRITEBYTECODE= $(DEV)/pytest -q --numprocesses auto --maxprocesses 4 --dist loadfile tests

bench: develop
	$(DEV)/pytest --benchmark-only bench

docs: .venv/requirements
	$(DEV)/mkdocs build --strict

lint: develop
	$(DEV)/ruff check .
	$(DEV)/ruff format --check .
	$(DEV)/mypy
	$(DEV)/lint-imports
	$(DEV)/clang-format --dry-run --Werror csrc/*/*

develop: .venv/installed

.venv/installed: .venv/requirements pyproject.toml CMakeLists.txt $(wildcard csrc/*/*)
	FASTREL_DEVELOP=ON $(DEV)/pip install --quiet --no-build-isolation --config-settings build-dir=build --editable .
	touch $@

.venv/requirements: requirements-dev.txt | $(DEV)/pip
	$(DEV)/pip install --quiet --requirement requirements-dev.txt
	touch $@

$(DEV)/pip $(DEMO)/pip: %/bin/pip:
	$(PYTHON) -m venv $*
