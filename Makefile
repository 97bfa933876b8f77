PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup demo test

setup: .venv/installed

# mmcv 1.4.0 builds only with an older setuptools; --build-constraint needs pip 25.3.
.venv/installed: setup.py build-constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet "pip>=25.3"
	$(BIN)/python -m pip install --quiet --build-constraint build-constraints.txt -e ".[host,dev]"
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
	$(BIN)/pytest
