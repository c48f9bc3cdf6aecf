PYTHON ?= python$(shell cat .python-version)

DATA ?= ../shared/data

BIN := .venv/bin
DONE := .venv/done
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check --no-compile
INSTALL := $(PIP) --no-deps
SOURCES := $(shell find src -name '*.py')

# The ROS wheels install while numba compiles.
MAKEFLAGS += --jobs=2
export ROS_AUTOMATIC_DISCOVERY_RANGE := LOCALHOST
# pip leaves bytecode to the first import. Were it not kept, every process would start slowly.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: setup demo test lint test-without-ros bench coverage interfaces

setup: interfaces $(DONE)/numba $(DONE)/dev $(DONE)/train

demo: interfaces $(DONE)/numba
	$(BIN)/toponav sim --world demo --trips 6 --out out/demo

# Last, since nodes that run in real time need the cores. They wait enough for three to share two.
test: lint test-without-ros
	$(BIN)/pytest tests/system --numprocesses 3 --dist worksteal

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy src
	$(BIN)/lint-imports

test-without-ros: setup
	$(BIN)/pytest tests --ignore tests/system --numprocesses 2 --dist worksteal

coverage: setup
	$(BIN)/coverage erase
	$(BIN)/coverage run --branch -m pytest --numprocesses 2 --dist loadfile
	$(BIN)/coverage combine --quiet
	$(BIN)/coverage report --skip-covered

bench: setup
	$(BIN)/python -m benchmarks.headlines $(DATA)

interfaces: $(DONE)/ros
	$(BIN)/python -m toponav.ros.interfaces

$(BIN)/pip: .python-version
	$(PYTHON) -m venv --clear .venv

$(DONE)/base: requirements/base.txt setup.py $(BIN)/pip
	$(INSTALL) -r $<
	$(INSTALL) --no-build-isolation --editable .
	@mkdir -p $(DONE) && touch $@

$(DONE)/ros: requirements/ros.txt $(BIN)/pip | $(DONE)/base
	$(INSTALL) -r $<
	@touch $@

# After the ROS wheels, so that two pips never write to the environment at once.
$(DONE)/dev: requirements/dev.txt $(BIN)/pip | $(DONE)/ros
	$(INSTALL) -r $<
	@touch $@

# With dependencies, since those of torch differ from one platform and build to the next.
$(DONE)/train: requirements/train.txt $(BIN)/pip | $(DONE)/dev
	$(PIP) -r $< -c requirements/base.txt
	@touch $@

# numba keeps a cached function even when one that it calls, in another file, has changed.
# The stamp is dated before compiling, so that an edit made meanwhile still counts.
$(DONE)/numba: $(SOURCES) $(DONE)/base
	@touch $@.started
	find src -name '*.nb[ic]' -delete
	$(BIN)/python -m toponav.rehearsal
	@mv $@.started $@
