# Each target sets up what it needs in .venv, with uv if there is one and otherwise with pip.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL = $(if $(shell command -v uv),uv pip install --python $(BIN)/python,$(BIN)/python -m pip install) -q -c constraints.txt

.PHONY: run test test-slow test-extras lint bench chaos soak fuzz cluster docs stored-types constraints

run: $(VENV)/.with-local
	@$(BIN)/sayso run $(ARGS)

# Many tests wait for a real timer, so there are more workers than cores.
WORKERS ?= $(shell $(BIN)/python -c 'import os; print(min(3 * os.cpu_count(), 16))')
# Without cached bytecode, each worker would compile every library and every test again.
PYTEST = env -u PYTHONDONTWRITEBYTECODE $(BIN)/pytest --maxschedchunk 1

test: $(VENV)/.compiled
	$(PYTEST) -n $(WORKERS) -m "not slow" $(ARGS)

# All that `make test` leaves out: chaos, the cluster, the browser, real models, packaging, the benchmark, whole sweeps,
# and the tests that use up memory, disk or processor time until a limit trips.
test-slow: test-extras .synapse/.installed
	$(PYTEST) -n auto -m slow $(ARGS)

# The libraries behind the tests that are otherwise skipped.
test-extras: $(VENV)/.with-dev $(VENV)/.with-local $(VENV)/.with-recall $(VENV)/.with-voice $(VENV)/.with-cluster \
	$(VENV)/.with-matrix

# The homeserver that Matrix is tested against.
.synapse/.installed: tests/standins/synapse-requirements.txt
	$(PYTHON) -m venv .synapse
	$(if $(shell command -v uv),uv pip install --compile-bytecode --python .synapse/bin/python,.synapse/bin/python -m pip install) -q -r $<
	@touch $@

lint: test-extras
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.with-dev .bench/peer/.installed
	$(BIN)/python -m bench --peer .bench/peer/bin/python $(ARGS)

.bench/peer/.installed: bench/peer-requirements.txt
	$(PYTHON) -m venv .bench/peer
	.bench/peer/bin/python -m pip install -q -r $<
	@touch $@

chaos: $(VENV)/.with-dev $(VENV)/.with-matrix .synapse/.installed
	$(BIN)/python -m tests.chaos $(ARGS)

soak: $(VENV)/.with-dev
	$(BIN)/python -m tests.chaos.soak $(ARGS)

fuzz: $(VENV)/.with-dev $(VENV)/.with-fuzz
	$(BIN)/python -m tests.fuzz $(ARGS)

cluster: $(VENV)/.with-local $(VENV)/.with-cluster
	@$(BIN)/python -m deploy.cluster $(ARGS)

docs: $(VENV)/.with-dev
	$(BIN)/python -m sayso.gateway.reference.pages docs

stored-types: test-extras
	$(BIN)/python -m tests.released.stored_types

constraints:
	uv pip compile -q pyproject.toml --all-extras --universal --python-version 3.11 --no-header --no-annotate -o constraints.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Sayso needs Python 3.11 or later: make PYTHON=python3.11")'
	$(if $(shell command -v uv),uv venv -q --python $(PYTHON),$(PYTHON) -m venv) $(VENV)

# One process writes the bytecode, which all the workers would otherwise compile at once. Errors show in the real run.
$(VENV)/.compiled: $(VENV)/.with-dev
	@$(PYTEST) --collect-only >/dev/null 2>&1 || true
	@touch $@

$(VENV)/.with-%: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing Sayso with its $* extra in $(VENV)…"
	@$(INSTALL) -e '.[$*]'
	@touch $@
