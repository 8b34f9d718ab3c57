BIN := .venv/bin
UV := $(BIN)/uv
VENV := .venv/.installed
NATIVE := engine/specserve/native
WINDOWS_PAGES := $(BIN)/python -m website.stamp build/windows.json scripts/windows/pages.sh
# The image needs nothing from .venv, so it is built beside the rest.
INSTALL := $(MAKE) --no-print-directory --jobs 2 image shells llama
# Options for pytest, such as ARGS='-k "mtp and windows"'.
ARGS ?=
# `all`, or the names of routes that must run: one that cannot is then a failure.
REQUIRE ?=
# How many routes `make test-docs` runs at a time.
export JOBS ?= 2
# The platforms that `make dist` builds the engine for. Empty means this machine.
PLATFORMS ?=

.PHONY: help setup venv shells llama test-tools image test-docs test test-peers test-windows test-windows-quick test-fresh mutate bench lint site dist lock clean

help: ## List the targets
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile | expand -t 20

setup: ## Install both programs, the test tools and what every route needs
	@$(INSTALL) test-tools
	@$(BIN)/runthrough doctor

test-docs: ## Check, then run, every page on every route
	@$(INSTALL)
	$(BIN)/runthrough check README.md demos docs examples
	$(BIN)/pytest tests/test_docs.py --quiet --capture=no -p website.stamp \
		--runthrough-report build/routes.json $(addprefix --runthrough-require=,$(REQUIRE)) $(ARGS)

test: ## Run the unit and integration tests
	@$(INSTALL) test-tools
	$(BIN)/pytest --numprocesses 2 --dist loadfile --ignore tests/test_docs.py --ignore tests/peers $(ARGS)

test-peers: $(VENV) ## Run the tests that need large third-party installs
	$(BIN)/pytest tests/peers $(ARGS)

test-windows: shells ## Run the pages and the tester's tests with Windows builds, under Wine
	@scripts/windows/install.sh powershell
	$(WINDOWS_PAGES) 'windows powershell' demos
	scripts/windows/tests.sh $(ARGS)

test-windows-quick: shells ## Run only the install page and one demo that way, in cmd
	@scripts/windows/install.sh
	$(WINDOWS_PAGES) windows demos/prompt-lookup

test-fresh: ## Run the README's two commands in a clean Debian 12 container
	@scripts/test-fresh-debian.sh

mutate: shells image ## Plant faults in the demos, and count those that go unnoticed
	$(BIN)/runthrough mutate demos --budget 300 --fail-under 95

bench: shells image ## Measure the figures of docs/performance.md, on a quiet machine
	$(BIN)/python benchmarks/engine_speed.py
	$(BIN)/python benchmarks/engine_server.py
	$(BIN)/python benchmarks/engine_profile.py
	$(BIN)/python benchmarks/engine_formats.py
	$(BIN)/python benchmarks/engine_peers.py
	$(BIN)/python benchmarks/docs_run.py

lint: $(VENV) ## Run ruff, mypy and import-linter
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

site: $(VENV) ## Build the site into site/
	$(BIN)/mkdocs build --strict

dist: $(UV) ## Build a wheel of each program into dist/
	@scripts/build-wheels.sh $(PLATFORMS)

venv: $(VENV) ## Install both programs and the test tools into .venv

shells: $(VENV) ## Install Wine, PowerShell and bubblewrap
	@scripts/install-shells.sh

llama: $(VENV) ## Install llama.cpp's server, for its walkthrough
	@scripts/install-llama-cpp.sh

test-tools: ## Install Chromium, Neovim, QEMU and SIMDe, for `make test`
	@scripts/install-test-tools.sh

image: ## Build the specserve image
	@scripts/build-image.sh

# 3.11.2 is the Python of Debian 12, and some packages leave out the first releases of 3.11.
lock: $(UV) ## Pin the development environment's versions anew
	$(UV) pip compile pyproject.toml --all-extras --no-emit-package specserve --system-certs \
		--quiet --no-header --no-annotate --python-version 3.11.2 --output-file requirements-dev.lock

clean: ## Remove .venv, the site, the reports and what was built
	rm -rf .venv site build dist $(NATIVE)/*.so $(NATIVE)/*.dylib

$(UV):
	@scripts/make-venv.sh

$(VENV): pyproject.toml engine/pyproject.toml requirements-dev.lock | $(UV)
	@scripts/install-programs.sh
	@touch $@
