PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup demo test

setup: .venv/installed

.venv/installed: setup.py
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -e ".[dev]"
	$(BIN)/mmfs-marine install-host
	touch $@

demo: setup
	$(BIN)/mmfs-marine fit data/reef/supports --steps 50 --out work_dirs/demo/reef.safetensors
	rm -rf work_dirs/demo/results
	$(BIN)/mmfs-marine detect work_dirs/demo/reef.safetensors data/reef/survey --out work_dirs/demo/results

test: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile
