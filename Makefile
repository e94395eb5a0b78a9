PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed

.PHONY: demo test test-cluster lint bench audit

$(READY): pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

# Logs the transit line, improves it with Hi-CoLA on two Ray actors, and confirms the gain.
demo: $(READY)
	$(BIN)/python examples/demo.py build/demo

test: $(READY)
	$(BIN)/pytest -q

# A head and two workers in private network namespaces. Linux only; needs unshare and ip.
test-cluster: $(READY)
	tests/cluster/three_nodes/run.sh $(BIN)/python -q

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Writes build/bench.json. ONLY="scoring rollouts" picks some.
bench: $(READY)
	$(BIN)/python -m benchmarks $(ONLY)

audit: $(READY)
	$(BIN)/python -m benchmarks.audit
