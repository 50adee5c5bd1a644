PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

TEST_WORKERS ?= 3
IN_PARALLEL := --numprocesses $(TEST_WORKERS) --dist loadgroup --no-loadscope-reorder
# Left alone, NumPy and torch would start a thread for every core in every process.
ONE_THREAD := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1

OLDEST := .venv-oldest
OLDEST_TESTS ?= tests/api tests/cli tests/store tests/promises tests/learning/test_learner.py \
	tests/sim/cli tests/sim/test_datasets.py tests/files/tables tests/snapshots/test_archive.py \
	tests/process/test_logs.py tests/client tests/faults/test_redis.py

TORCH := torch==2.13.0
TORCH_CPU_INDEX := https://download.pytorch.org/whl/cpu

.PHONY: install demo test test-slow test-oldest lint benchmark speed dashboards constraints promises

install: $(INSTALLED)

demo: $(INSTALLED)
	$(BIN)/belated-sim run mnist --offline --rounds 4000 --sync-every 50 \
		--policy auto --policy lin-ucb --policy uniform

test: MARKED := not slow
test-slow: MARKED := slow

# The tests start hundreds of processes, and Python may have been told to keep no bytecode.
test test-slow: $(INSTALLED)
	$(BIN)/python -m compileall -q service client sim_client benchmarks
	$(ONE_THREAD) $(BIN)/pytest $(IN_PARALLEL) -m '$(MARKED)'

# Tests the lower bounds in pyproject.toml. On Linux, UV_TORCH_BACKEND=cpu saves several GB.
test-oldest: $(INSTALLED)
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(OLDEST)
	$(BIN)/uv pip compile --quiet --python $(OLDEST) --resolution lowest-direct pyproject.toml \
		--output-file $(OLDEST)/versions.txt
	$(BIN)/uv pip install --quiet --python $(OLDEST) --constraints $(OLDEST)/versions.txt \
		--editable '.[dev]'
	$(ONE_THREAD) $(OLDEST)/bin/pytest $(IN_PARALLEL) $(OLDEST_TESTS)

lint: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: $(INSTALLED)
	$(BIN)/python -m benchmarks.regret
	$(BIN)/python -m benchmarks.growth
	$(BIN)/python -m benchmarks.shop

speed: $(INSTALLED)
	$(BIN)/python -m benchmarks.speed

dashboards: $(INSTALLED)
	$(BIN)/python -m deploy.grafana.build

# The newest versions, for the image. Its torch is the CPU build, which needs nothing of CUDA's.
constraints: $(INSTALLED)
	printf '%s\n' '$(TORCH)' hatchling | $(BIN)/uv pip compile --quiet pyproject.toml - \
		--python-version 3.11 --python-platform linux --no-header --no-annotate > constraints.new
	{ echo '# The versions in the image. `make constraints` writes this file.'; \
		grep -Ev '^(cuda-|nvidia-|triton=)' constraints.new; } > constraints.txt
	rm constraints.new

# Records what this version promises. Run it as the last step of a release.
promises: $(INSTALLED)
	$(ONE_THREAD) $(BIN)/python -m tests.promises.record

# The passwords and keys of docker-compose.yml. A file that exists is left as it is.
.env:
	umask 077; for name in POSTGRES_PASSWORD REDIS_PASSWORD GRAFANA_PASSWORD API_KEY ADMIN_KEY; do \
		echo "$$name=$$(od -An -N24 -tx1 /dev/urandom | tr -d ' \n')"; \
	done > $@

# On Linux the default torch is a CUDA build of several GB, so the CPU build is tried first.
$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv .venv
ifeq ($(shell uname),Linux)
	$(BIN)/pip install --quiet --no-deps '$(TORCH)+cpu' 2>/dev/null \
		|| $(BIN)/pip install --quiet --no-deps '$(TORCH)+cpu' --index-url $(TORCH_CPU_INDEX) \
		|| echo 'No CPU build of torch is within reach, so the default one will be installed.'
endif
	$(BIN)/pip install --quiet '$(TORCH)' --editable '.[dev]'
	touch $@
