PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
export PATH := $(abspath $(BIN)):$(PATH)
# The tests start hundreds of commands, and each would compile irkit anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint types layers pytest lit frameworks fuzz bench growth format clean

demo: $(VENV)/.installed
	$(BIN)/python examples/demo.py

# The others run beside pytest, since several of them would leave a core idle.
test: $(VENV)/.installed-test
	$(MAKE) --no-print-directory -j2 pytest lint types layers lit

lint: $(VENV)/.installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

types: $(VENV)/.installed-test
	$(BIN)/pyright

layers: $(VENV)/.installed-test
	$(BIN)/lint-imports

# The workers fill the cores already, and idle threads of BLAS spin.
pytest: $(VENV)/.installed-test
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n auto $(PYTEST_FLAGS)

lit: $(VENV)/.installed-test
	$(BIN)/lit -sv test/lit

# Too heavy for `test`. PyTorch's come first, so that they see a wheel with its extra alone.
APART := $(VENV)/frameworks
frameworks:
	rm -rf $(APART)
	$(PYTHON) -m venv $(APART)
	$(APART)/bin/pip wheel --quiet --no-deps --wheel-dir $(APART) .
	$(APART)/bin/pip install --quiet --no-compile "$$(ls $(APART)/*.whl)[torch]" pytest hypothesis
	$(APART)/bin/python -c "import torch"
	$(APART)/bin/pytest tests/frontends/test_from_torch.py
	$(APART)/bin/pip install --quiet --no-compile "$$(ls $(APART)/*.whl)[jax]" flax optax
	$(APART)/bin/python -c "import flax, optax"
	$(APART)/bin/pytest tests/frontends/test_flax.py

FUZZ_MINUTES ?= 20
fuzz: $(VENV)/.installed-test
	@end=$$(($$(date +%s) + 60 * $(FUZZ_MINUTES))); \
	while $(BIN)/pytest -q tests/properties --hypothesis-profile fuzz $(ARGS); do \
		[ $$(date +%s) -lt $$end ] || exit 0; \
	done; exit 1

# Some machines pin OpenBLAS to an older kernel, which slows numpy and none of its peers.
bench: $(VENV)/.installed-bench
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python benchmarks/latency.py $(ARGS)
	$(if $(ARGS),,env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python benchmarks/beside_xla.py)
	$(if $(ARGS),,$(BIN)/python benchmarks/scans.py --ways fast reference)
	$(if $(ARGS),,$(BIN)/python benchmarks/large_program.py)
	$(if $(ARGS),,$(BIN)/python benchmarks/xla_folder.py)

growth: $(VENV)/.installed
	$(BIN)/python benchmarks/growth.py $(ARGS)

format: $(VENV)/.installed-test
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

clean:
	rm -rf $(VENV) build dist *.egg-info

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-compile --editable ".[$*]"
	touch $@
