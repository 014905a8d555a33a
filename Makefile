PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt
# The sources and their hot loops are compiled at install, so that no start has to wait for them.
COMPILE := $(BIN)/python -m compileall -q service && $(BIN)/python -m fitline.worker.preload

.PHONY: run test lint format openapi bench up

# The API and a worker on http://localhost:8000. Options: make run ARGS="--port 9000".
run: $(VENV)/.service
	$(BIN)/fitline serve $(ARGS)

test: $(VENV)/.tools
	$(BIN)/pytest --numprocesses 2 --dist loadfile $(ARGS)

lint: $(VENV)/.tools
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports
	$(BIN)/mypy

format: $(VENV)/.tools
	$(BIN)/ruff format
	$(BIN)/ruff check --fix

# Records the replies' examples from a real server, then writes openapi/openapi.json.
openapi: $(VENV)/.tools
	$(BIN)/python -m openapi.generate

bench: $(VENV)/.tools
	$(BIN)/python -m benchmarks $(ARGS)

# Postgres takes its password only when its volume is new, so an older one is told of it.
up: .env
	docker compose up --detach --wait database
	echo "ALTER ROLE fitline PASSWORD :'password'" | docker compose exec -T database sh -c \
		'psql --quiet --username fitline --set ON_ERROR_STOP=1 --set password="$$POSTGRES_PASSWORD"'
	docker compose up --build --detach --wait
	@echo "fitline is at http://localhost:8000. Its key is FITLINE_API_KEY in .env."

.env:
	umask 077 && $(PYTHON) -c 'from secrets import token_hex as new; print(f"FITLINE_API_KEY=fl_{new(24)}\nPOSTGRES_PASSWORD={new(24)}")' > $@

# With these, `make test` also replays the Postman collection and compiles a TypeScript caller.
tests/callers/node_modules: tests/callers/package.json
	npm install --prefix tests/callers --no-package-lock --no-audit --no-fund --ignore-scripts --loglevel error
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.service: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	$(COMPILE)
	touch $@

$(VENV)/.tools: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[test,lint]'
	$(COMPILE)
	touch $@ $(VENV)/.service
