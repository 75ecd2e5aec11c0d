# Needs only Python 3.11 or later. Each target installs what it uses into .venv.
PYTHON ?= python3
VENV ?= .venv
JOBS ?= 2

PY := $(VENV)/bin/python
PYTEST = $(PY) -m pytest -q -o cache_dir=build/$@
UNCOMPILED := -m "not compiled and not processes"
NOTEBOOKS := $(sort $(wildcard notebooks/*.ipynb))
# Between them these drive the compiled kernels. Two more passes repeat them.
KERNEL_TESTS := tests/kernels/local tests/kernels/test_network.py tests/kernels/exact/entropy \
	tests/matrices tests/test_limits.py \
	$(addprefix tests/subsets/exact/,test_exact.py test_constrained.py spectral/test_search.py) \
	tests/subsets/heuristics/test_constrained.py tests/subsets/likelihood \
	tests/blending/methods/test_pcr.py tests/blending/summaries
# They run side by side, the longest first.
PASSES := test-unit test-bounds test-no-jit test-notebooks test-processes test-types test-style

.PHONY: help demo test coverage lab notebooks bench bench-quick bench-hard clean $(PASSES)
.PRECIOUS: $(VENV)/%.stamp

help: ## list the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-15s %s\n", $$1, $$2 }' Makefile

demo: $(VENV)/demo.stamp ## execute the tour and print its answers
	@$(PY) notebooks/execute.py notebooks/01-tour.ipynb

# The root is the checkout, so that the notebooks' links to docs/ and data/ open.
lab: $(VENV)/lab.stamp ## open the notebooks in JupyterLab
	$(PY) -m jupyterlab --ServerApp.root_dir=. --FileContentsManager.preferred_dir=notebooks \
		--LabApp.default_url=/lab/tree/notebooks/01-tour.ipynb \
		--ContentsManager.pre_save_hook=notebooks.lab.before_save

notebooks: $(VENV)/test.stamp ## refresh the outputs that the notebooks store
	$(PY) notebooks/execute.py --store $(NOTEBOOKS)

# A missed target fails the run, but only after both tables are printed.
bench: $(VENV)/demo.stamp ## time the exact search and check every optimum
	$(PY) -m benchmarks.search; first=$$?; $(PY) -m benchmarks.hard && exit $$first

bench-quick: $(VENV)/demo.stamp ## the same, on the short cases
	$(PY) -m benchmarks.search --quick

bench-hard: $(VENV)/demo.stamp ## the longest searches: an hour or more, on all cores
	$(PY) -m benchmarks.hard twenty sizes open

coverage: $(VENV)/test.stamp ## the coverage of the whole package, with the JIT off
	NUMBA_DISABLE_JIT=1 $(PYTEST) $(UNCOMPILED) --cov

test: $(VENV)/test.stamp ## compile the kernels on all cores, then run all of the following
	TOOLKIT_QUIET=1 $(PY) -m toolkit compile
	@$(MAKE) --no-print-directory --keep-going --jobs=$(JOBS) \
		$(if $(filter output-sync,$(.FEATURES)),--output-sync) $(PASSES)

$(PASSES): $(VENV)/test.stamp
$(PASSES): export TOOLKIT_QUIET = 1
$(PASSES) coverage: export OPENBLAS_NUM_THREADS = 1

test-unit: ## the tests, and the examples in the manual and the docstrings
	$(PYTEST) -m "not processes" --doctest-modules tests toolkit

test-processes: ## the tests that start processes or a Dask cluster, and those of the GPU
	$(PYTEST) -m processes

test-bounds: ## the kernels' tests with bounds checks, unoptimised so as to compile sooner
	NUMBA_BOUNDSCHECK=1 NUMBA_OPT=0 NUMBA_CACHE_DIR=$(CURDIR)/build/checked-kernels \
		$(PYTEST) -m "not optimised and not processes" $(KERNEL_TESTS)

test-no-jit: ## the quick ones with the JIT off, as under a debugger
	NUMBA_DISABLE_JIT=1 $(PYTEST) $(UNCOMPILED) $(KERNEL_TESTS)

test-notebooks: ## every notebook against its stored outputs
	$(PYTEST) --nbval --nbval-sanitize-with notebooks/sanitize.cfg $(NOTEBOOKS)

test-types: ## mypy
	$(PY) -m mypy

test-style: ## ruff, on the notebooks too
	$(PY) -m ruff check
	$(PY) -m ruff format --check

clean: ## remove .venv and the compiled kernels
	rm -rf .venv build
	find toolkit -name '*.nb[ic]' -delete

$(PY):
	$(PYTHON) -m venv $(VENV)

# One stamp for each extra of pyproject.toml.
$(VENV)/%.stamp: pyproject.toml | $(PY)
	$(PY) -m pip install --quiet --disable-pip-version-check --editable ".[$*]"
	@touch $@
