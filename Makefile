PYTHON ?= python3
DOMAIN ?= domains/pumps.yaml
BIN := .venv/bin

.PHONY: run test lint bench study

run: .venv/fresh
	$(BIN)/tempo run $(DOMAIN) -o out

test: .venv/dev .venv/fresh
	$(BIN)/pytest -n 2 --dist worksteal

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: .venv/bench .venv/fresh
	for name in timings planning diagrams simulation startup fleets sweeps service prism fitting chains pepa learning; do $(BIN)/python benchmarks/$$name.py || exit 1; done

study: .venv/fresh
	$(BIN)/python benchmarks/study.py

.venv/core: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/dev .venv/bench: .venv/core
	$(BIN)/pip install --quiet --editable ".[$(@F)]"
	touch $@

# numba does not notice when a kernel that a cached one calls has changed in another file.
.venv/fresh: .venv/core $(shell grep -rl 'tempo.jit' tempo --include='*.py') tempo/operators.py
	@find tempo -name '*.nb[ic]' -delete
	@touch $@
