PYTHON ?= python3
# Test modules mostly wait for pods, so more of them run at once than there are cores.
E2E_WORKERS ?= 4
SEEDS ?= 0:10000

BIN := .venv/bin
VENV := .venv/.installed
DEV := $(BIN)/python -m dev
COMPILE := $(BIN)/uv pip compile --quiet --universal --python-version 3.11 --custom-compile-command "make lock"

.NOTPARALLEL:
.PHONY: help demo up image down test lint docs test-unit test-offline test-airflow test-e2e soak bench bench-peers generate lock

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "make %-10s %s\n", $$1, $$2}' Makefile

demo: $(VENV) ## Start a cluster, install Tidemill and run the tutorial
	@$(DEV) demo

up: $(VENV) ## Start the cluster
	@$(DEV) up

image: $(VENV) ## Build the image and load it into the cluster
	@$(DEV) image

down: $(VENV) ## Remove the cluster
	@$(DEV) down

test: lint test-unit test-offline test-airflow test-e2e ## Run every check

lint: $(VENV) docs ## Check style, types, import layers, generated files, the manual and the chart
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	$(BIN)/python -m dev.generate --check
	$(DEV) lint-chart

docs: $(VENV) ## Build the manual into site/, and check its links
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env --conf-dir docs . site

test-unit: $(VENV) ## Run the unit tests
	$(BIN)/pytest -q tests/unit --numprocesses 2

test-offline: $(VENV) ## Run the simulation, and the tests that start servers or processes but no cluster
	$(BIN)/pytest -q tests/simulation tests/integration --numprocesses 2 --dist loadfile

test-airflow: $(VENV) ## Compare imported DAGs with Airflow 2 and 3, which it installs
	$(BIN)/pytest -q tests/airflow --numprocesses 2 --dist loadgroup

test-e2e: $(VENV) ## Run the end-to-end tests
	$(DEV) uninstall
	$(BIN)/pytest tests/e2e -m "not exclusive" --numprocesses $(E2E_WORKERS) --dist loadfile
	$(BIN)/pytest tests/e2e -m exclusive

soak: $(VENV) ## Run the simulation's fault tests over many seeds; SEEDS=FROM:TO resumes
	$(BIN)/python -m dev.sim.soak $(SEEDS)

bench: $(VENV) ## Run the benchmarks; BENCH="--help" lists the options
	$(DEV) uninstall
	$(BIN)/python -m dev.bench $(BENCH)

bench-peers: $(VENV) ## Run the benchmarks, and Airflow and Argo beside them
	$(DEV) uninstall
	$(BIN)/python -m dev.bench --peers $(BENCH)

generate: $(VENV) ## Write the CRDs and the field reference from the models
	$(BIN)/python -m dev.generate

lock: $(VENV) ## Pin the dependencies of pyproject.toml; UPGRADE=1 moves to the newest
	$(COMPILE) $(if $(UPGRADE),--upgrade) pyproject.toml --all-extras --group dev -o requirements/dev.txt
	$(COMPILE) pyproject.toml --all-extras --constraints requirements/dev.txt --no-annotate -o requirements/runtime.txt
	$(COMPILE) $(if $(UPGRADE),--upgrade) --group build --constraints requirements/dev.txt --no-annotate -o requirements/build.txt

$(VENV): pyproject.toml requirements/dev.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=...")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	test -x $(BIN)/uv || $(BIN)/pip install --quiet --constraint requirements/dev.txt uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --requirements requirements/dev.txt --editable .
	@touch $@
