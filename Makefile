PYTHON ?= python3
VENV ?= .venv
CORPUS ?= sample:course
OUT ?= runs/$(shell date +%Y%m%d-%H%M%S)
# Names reach the shell through the environment, so that spaces and quotes in them stay text.
OUT := $(OUT)
export CORPUS OUT
BIN := $(VENV)/bin

.PHONY: run install test lint check notebooks docs release-check check-installs check-long check-versions

run: install
	$(BIN)/hf-lm train "$$CORPUS" --from model:french --out "$$OUT" $(if $(MINUTES),--minutes $(MINUTES))
	$(BIN)/hf-lm generate "$$OUT" --paragraphs 3 --temperature 0.7

install: $(VENV)/installed

test: $(VENV)/installed-dev
	$(BIN)/pytest -q -n 2

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/python tools/write_stub.py
	$(BIN)/mypy
	$(BIN)/lint-imports

# What CI adds to the quick tests: real pretrained weights, real corpora, kills, several processes, a browser, the course.
check: $(VENV)/installed-dev
	$(BIN)/pytest -q -n 2 -m slow

# Runs the course in both languages, in half an hour on a Zen 5. The site then shows the cells' outputs too.
notebooks: $(VENV)/installed-dev
	$(BIN)/python docs/run_course.py build/course

docs: $(VENV)/installed-dev
	$(BIN)/mkdocs build --strict

release-check: lint test docs check-installs check-long check-versions

check-installs: $(VENV)/installed-dev
	for way in space zero-gpu git course; do PYTHON=$(PYTHON) VENV=$(abspath $(VENV)) .ci/check-install $$way || exit; done

check-long: $(VENV)/installed-dev
	$(BIN)/pip install -q --no-compile -e ".[recipes]"
	$(BIN)/pytest -q -n 2 -m "slow or release"

check-versions:
	for end in oldest newest; do PYTHON=$(PYTHON) .ci/check-versions $$end || exit; done

# Compiling every module of every library would take longer than installing them. Python compiles those that it uses.
$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	sh .ci/install-torch $(BIN)/python
	$(BIN)/pip install -q --no-compile -e .
	touch $@

$(VENV)/installed-dev: $(VENV)/installed
	$(BIN)/pip install -q --no-compile -e ".[dev]"
	touch $@
