# Each target makes the virtual environment that it needs. `make PYTHON=python3.13 test` picks the Python.
PYTHON ?= python3

.PHONY: example test test-oldest test-install lint benchmark peers strangers spellings adjoints clean

example: .venv-example/ready
	.venv-example/bin/python examples/conductivity.py

test: .venv-test/ready
	.venv-test/bin/python -m pytest -n 2

# The same tests, on the oldest dependencies that pyproject.toml admits.
test-oldest: .venv-oldest/ready
	.venv-oldest/bin/python -m pytest -n 2

test-install:
	PYTHON='$(PYTHON)' .ci/check-install

lint: .venv-lint/ready
	.venv-lint/bin/ruff check .
	.venv-lint/bin/ruff format --check .
	.venv-lint/bin/mypy
	.venv-lint/bin/lint-imports

benchmark: .venv-example/ready
	.venv-example/bin/python -m benchmarks.gradients

# `make peers OPTIONS='--kernels lu --sizes small'` runs a part.
peers: .venv-peers/ready
	@mkdir -p build
	.venv-peers/bin/python -m benchmarks.peers --json build/peers.json --chart build/peers.png $(OPTIONS)

# `make strangers OPTIONS='tmm filterpy --quick'` runs a part.
strangers: .venv-strangers/ready
	.venv-strangers/bin/python -m benchmarks.strangers $(OPTIONS)

# `make spellings OPTIONS='--kernels lu --sizes small'` runs a part.
spellings: .venv-example/ready
	@mkdir -p build
	.venv-example/bin/python -m benchmarks.spellings --json build/spellings.json $(OPTIONS)

# Needs a C compiler. `make adjoints OPTIONS='--problems lstm --size tiny'` runs a part.
adjoints: .venv-example/ready
	.venv-example/bin/python -m benchmarks.adjoints $(OPTIONS)

clean:
	rm -rf .venv-example .venv-test .venv-oldest .venv-lint .venv-peers .venv-strangers

.venv-example/ready: INSTALL = --editable '.[examples]'
.venv-test/ready: INSTALL = --editable '.[test]'
.venv-oldest/ready: INSTALL = --editable '.[test]' --constraint .ci/oldest-constraints.txt
.venv-oldest/ready: .ci/oldest-constraints.txt
.venv-peers/ready: INSTALL = --editable '.[peers]'
.venv-strangers/ready: INSTALL = --editable . --requirement benchmarks/strangers/requirements.txt
.venv-strangers/ready: benchmarks/strangers/requirements.txt
.venv-lint/ready: INSTALL = --editable '.[lint]' --constraint .ci/lint-constraints.txt
.venv-lint/ready: .ci/lint-constraints.txt

# `ready` is written last, so an interrupted install starts again. Wheels only, so no compiler is needed.
.venv-%/ready: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Set PYTHON to Python 3.11 or later.")'
	$(PYTHON) -m venv --clear $(@D)
	$(@D)/bin/python -m pip install --quiet --disable-pip-version-check --only-binary :all: $(INSTALL)
	@touch $@
