PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
MATHJAX = $(VENV)/mathjax

# Containers often set this. Each of the many kernels and workers would then compile its imports.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: assignments book browser pdf page lab check test study lint bench test-browser test-install test-binder test-lowest constraints clean

book: $(VENV)/.book
	$(BIN)/jupyter-book build --warningiserror --keep-going --all .

# The built pages as one file, and a link to it in each. Needs Chromium or Chrome, and npm.
pdf: browser $(MATHJAX)/node_modules book
	MATHJAX="$(abspath $(MATHJAX))/node_modules" $(BIN)/python -m scripts.pdf

browser: $(VENV)/.test
	$(BIN)/python -m scripts.browser

# Executes one notebook, as in: make page PAGE=05_bins
page: $(VENV)/.book
	$(if $(PAGE),,$(error Name a page, as in: make page PAGE=05_bins))
	SLB_PAGE="$(PAGE)" $(BIN)/jupyter-book build --warningiserror --keep-going --path-output _build/page .
	@echo "The page is _build/page/_build/html/book/$(basename $(notdir $(PAGE))).html"

lab: $(VENV)/.book
	$(BIN)/jupyter-lab --ServerApp.root_dir=. book/intro.ipynb

# What to run after each edit: the linter, the doctests and the quick unit tests.
check: lint
	$(BIN)/python -m pytest -n auto --dist worksteal -m "not slow and not study" slb tests

# All unit tests and doctests, and every notebook. TESTS=... narrows them.
test: $(VENV)/.test
	$(BIN)/python -m pytest -n auto -m "not study" $(TESTS)

# Statistical studies, which repeat an experiment many times.
study: $(VENV)/.test
	$(BIN)/python -m pytest -n auto --dist worksteal -m study -rP $(or $(TESTS),tests)

lint: $(VENV)/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: $(VENV)/.test
	$(BIN)/python -m benchmarks

# Reads the pages and the PDF that `make pdf` built. Needs Chromium or Chrome, and npm.
test-browser: $(VENV)/.test $(MATHJAX)/node_modules
	MATHJAX="$(abspath $(MATHJAX))/node_modules" $(BIN)/python -m pytest -n auto --maxprocesses 2 --dist worksteal tests/browser

test-install: $(VENV)/.test
	$(BIN)/python -m pytest -n auto --maxprocesses 2 --dist worksteal -k "not binder" tests/install

# Takes as long as the other installs together, so the workflow runs it after .ci/run.
test-binder: $(VENV)/.test
	$(BIN)/python -m pytest -k binder tests/install

# The tests on the oldest versions that pyproject.toml allows. TESTS=... narrows them.
test-lowest: $(BIN)/python
	$(BIN)/python -m venv --clear _build/lowest
	$(BIN)/python scripts/lowest_versions.py > _build/lowest/pins.txt
	_build/lowest/bin/python -m pip install --quiet -c _build/lowest/pins.txt -e ".[test]"
	_build/lowest/bin/python -m pytest -n auto -m "not study" $(TESTS)

# The students' versions in book/assignments/, from the sources in assignments/source/.
assignments: $(VENV)/.test
	$(BIN)/python assignments/publish.py

# Pin the newest versions that pyproject.toml allows. Use the Python of runtime.txt.
constraints:
	$(PYTHON) -m venv --clear _build/pins
	_build/pins/bin/python -m pip install --quiet -e ".[test]"
	echo "# The versions that the tests ran on. Rewrite with: make constraints" > constraints.txt
	_build/pins/bin/python -m pip freeze --exclude-editable >> constraints.txt
	rm -r _build/pins

clean:
	rm -rf _build

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or newer is needed. Name one, as in: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

# Each of these files records that the extra of its name is installed. Both include `book`.
$(VENV)/.book $(VENV)/.test: $(VENV)/.%: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python scripts/install.py $*
	touch $@ $(VENV)/.book

# The version that _config.yml names, and its fonts.
$(MATHJAX)/node_modules: | $(BIN)/python
	npm install --silent --no-save --ignore-scripts --prefix $(MATHJAX) mathjax@4.1.3
