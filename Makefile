PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
SAMPLE := d2t_jax/data/quickstart/test.jsonl
RUN ?= runs/quickstart
# Three inputs with one subject each. So short a training still errs on longer ones.
SHOW := sed -n 4,6p
MAIN_JOB := tests/test_api.py tests/test_commands.py tests/test_evaluate.py tests/released \
	tests/models/test_hub.py tests/models/test_downloads.py tests/training/test_checkpoints.py \
	tests/systems/test_exports.py tests/data/test_public_data.py tests/data/readers/test_parquet.py \
	tests/studies/test_reports.py tests/language tests/outputs tests/chat

.PHONY: quickstart test test-real test-lowest lint

quickstart: $(VENV)/.installed
	@echo "== Before: t5-small as pretrained"
	@$(BIN)/d2t generate --model=google-t5/t5-small --guard=off --input=$(SAMPLE) --output=$(RUN)-before.txt --overwrite
	@$(SHOW) $(RUN)-before.txt
	@$(BIN)/d2t evaluate --predictions=$(RUN)-before.txt --references=$(SAMPLE) | head -n 1
	@echo "== Fine-tuning"
	@$(BIN)/d2t train --config=quickstart --workdir=$(RUN) > /dev/null
	@echo "== After, with each text verified"
	@$(BIN)/d2t generate --model=$(RUN) --input=$(SAMPLE) --output=$(RUN)-after.txt --overwrite
	@$(SHOW) $(RUN)-after.txt
	@$(BIN)/d2t evaluate --predictions=$(RUN)-after.txt --references=$(SAMPLE) | head -n 1

test: $(VENV)/.installed
	$(BIN)/pytest -q -n 2 --dist loadfile --no-loadscope-reorder

# Needs the corpora in D2T_DATA_DIR, WordNet, spaCy's English model, Chromium and llama-server. Downloads weights.
test-real: $(VENV)/.peers
	$(BIN)/pytest -q -n 2 --dist loadfile --no-loadscope-reorder -m "parity or real_data"

# The main job, with the oldest release of each dependency that pyproject.toml allows. Downloads weights.
# The stand-in for a bucket fits only the newest Orbax.
test-lowest: $(VENV)/.lowest
	$(VENV)/lowest/bin/pytest -q -n 2 --dist loadfile -m "not real_data" -k "not bucket" $(MAIN_JOB)

lint: $(VENV)/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(VENV)/.installed: pyproject.toml setup.py
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --editable ".[dev]"
	@touch $@

$(VENV)/.peers: $(VENV)/.installed
	$(BIN)/pip install --quiet torch==2.13.0
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --editable ".[spacy]" bert-score ctranslate2 gguf mlflow-skinny peft "ray[data]" datasets flask
	@# BLEURT's reference needs transformers 4, so it gets a folder of its own.
	$(BIN)/uv pip install --quiet --python $(BIN)/python --target $(VENV)/bleurt "transformers<5"
	$(BIN)/uv pip install --quiet --python $(BIN)/python --target $(VENV)/bleurt --no-deps bleurt-pytorch
	@# XLA's GPU compiler, with ptxas and libdevice. JAX would try to start a plugin that is on its path.
	version=$$($(BIN)/python -c "import jaxlib.version as v; print(v.__version__)") && \
	$(BIN)/uv pip install --quiet --python $(BIN)/python --target $(VENV)/cuda --no-deps \
		jax-cuda13-pjrt==$$version jax-cuda13-plugin==$$version nvidia-cuda-nvcc nvidia-nvvm
	@touch $@

$(VENV)/.lowest: $(VENV)/.installed
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(VENV)/lowest
	$(BIN)/uv pip install --quiet --python $(VENV)/lowest --resolution lowest-direct --editable ".[parquet,chat]"
	@# The tests' own tools must upgrade nothing.
	$(BIN)/uv pip freeze --quiet --python $(VENV)/lowest --exclude-editable > $(VENV)/lowest.txt
	$(BIN)/uv pip install --quiet --python $(VENV)/lowest --constraints $(VENV)/lowest.txt --editable ".[dev]"
	@touch $@
