# Each target creates .venv with the interpreter that .python-version names. uv finds or downloads it.
BIN := .venv/bin
UV := .bootstrap/bin/uv
INSTALL := $(UV) pip install --quiet --python $(BIN)/python --constraints constraints.txt --editable

.PHONY: demo test lint benchmark

demo: .venv/installed
	$(BIN)/ppl-models demo

test: lint
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

benchmark: .venv/installed-dev
	$(BIN)/python -m benchmarks.peers

# Outside this directory, because pyenv's python3 fails here if it lacks the version named.
$(UV):
	cd / && python3 -m venv "$(CURDIR)/.bootstrap"
	.bootstrap/bin/pip install --quiet --constraint constraints.txt uv

$(BIN)/activate: .python-version | $(UV)
	$(UV) venv --quiet --clear --seed .venv

.venv/installed: pyproject.toml constraints.txt $(BIN)/activate
	$(INSTALL) .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt $(BIN)/activate
	$(INSTALL) '.[dev]'
	touch $@ .venv/installed
