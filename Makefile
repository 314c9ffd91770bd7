# On Debian and Ubuntu each target first installs whatever it needs.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test floor drivers toolkits clients lint bench system

demo: $(VENV)/.demo
	$(BIN)/python samples/demo.py

test: $(VENV)/.dev
	@sh .ci/system-packages test $(PYTHON)
	$(BIN)/python -m pytest -n 2

# The shaders' tests again, with Mesa posing as the oldest drivers that pixelops supports, at their lowest limits.
FLOOR_TESTS := tests/ops tests/gpu tests/floor/test_models.py -k "not cpu- and not benchmark_graph"

floor: $(VENV)/.dev
	@sh .ci/system-packages test $(PYTHON)
	PIXELOPS_FLOOR=gl31 $(BIN)/python -m pytest -n 2 -rfE $(FLOOR_TESTS)
	PIXELOPS_FLOOR=es30 $(BIN)/python -m pytest -n 2 -rfE $(FLOOR_TESTS)

# Other drivers and GPUs' compilers, unpacked into build/drivers. DRIVERS may name some, or be --quick.
drivers: $(VENV)/.dev
	@sh .ci/system-packages drivers $(PYTHON)
	$(BIN)/python -m tests.drivers $(DRIVERS)

# An upscale under a HUD in each game toolkit. They get an environment of their own, as arcade pins an older Pillow.
toolkits:
	@sh .ci/system-packages toolkits $(PYTHON)
	$(MAKE) VENV=build/toolkits/venv build/toolkits/venv/.toolkits
	build/toolkits/venv/bin/python -m tests.hosts.toolkits build/toolkits $(TOOLKITS)

# Packages built on onnxruntime, in an environment of their own that lacks it. CLIENTS may name some.
clients: build/clients/.installed
	build/clients/venv/bin/python -m benchmarks.clients --onnxruntime build/clients/onnxruntime $(CLIENTS)

build/clients/.installed: setup.cfg benchmarks/clients/requirements.txt | system
	$(PYTHON) -m venv build/clients/venv
	build/clients/venv/bin/pip install --quiet --editable . --requirement benchmarks/clients/requirements.txt
	build/clients/venv/bin/pip uninstall --quiet --yes onnxruntime
	build/clients/venv/bin/pip install --quiet --upgrade --no-deps --target build/clients/onnxruntime onnxruntime==1.32.0
	@touch $@

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy pixelops

bench: $(VENV)/.dev
	$(BIN)/python -m benchmarks

system:
	@sh .ci/system-packages runtime $(PYTHON)

$(BIN)/pip: | system
	$(PYTHON) -m venv $(VENV)

# One stamp for each extra of setup.cfg. A compiler is fetched only where moderngl has no wheel.
$(VENV)/.demo $(VENV)/.toolkits $(VENV)/.dev: $(VENV)/.%: setup.cfg | $(BIN)/pip
	$(BIN)/pip install --quiet --only-binary :all: 'moderngl>=5.11' || sh .ci/system-packages build $(PYTHON)
	$(BIN)/pip install --quiet --editable '.[$*]'
	@touch $@
