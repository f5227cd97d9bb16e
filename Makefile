# Only `make web`, `make test-clients` and `make lint` need more than Go.

VERSION ?= $(shell git describe --tags --always --dirty)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64

# The folders with npm packages: the web UI, and the real clients that tests and benchmarks drive.
NPM := web mcp/testdata acp/testdata test/clients bench
VENV := test/clients/.venv

.PHONY: build test test-clients test-vendors lint web models cross size build-cost dist

build:
	CGO_ENABLED=0 go build -o paddock ./cmd/paddock

test:
	go test ./...

# Installs the third-party clients that some tests use. Without them, those tests skip.
test-clients:
	set -e; for dir in $(NPM); do npm --prefix $$dir ci --no-audit --no-fund --loglevel=error; done
	python3 -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --disable-pip-version-check -r test/clients/requirements.txt

# Checks our requests against the providers' SDKs. These compile slowly, so it does not use -race.
test-vendors:
	go test -C test/vendors ./...

lint:
	go mod tidy -diff
	go -C test/vendors mod tidy -diff
	go vet ./...
	go vet -tags live ./internal/provider
	go vet -C bench ./...
	go vet -C test/vendors ./...
	golangci-lint run
	cd bench && golangci-lint run
	cd test/vendors && golangci-lint run
	npm --prefix web run typecheck
	set -e; for dir in $(NPM); do npm --prefix $$dir run --if-present lint; done
	$(VENV)/bin/ruff check .
	actionlint
	actionlint examples/ci/fix-tests.yml

web:
	npm --prefix web ci
	npm --prefix web run build

# Refreshes the table of context windows and prices. FROM may name a copy of api.json.
models:
	go run ./internal/provider/catalog/refresh $(if $(FROM),-from '$(FROM)')

cross:
	CGO_ENABLED=0 GOOS=darwin GOARCH=arm64 go vet ./...
	CGO_ENABLED=0 GOOS=windows GOARCH=amd64 go vet ./...
	CGO_ENABLED=0 GOOS=darwin GOARCH=arm64 go build -o /dev/null ./cmd/paddock
	CGO_ENABLED=0 GOOS=windows GOARCH=amd64 go build -o /dev/null ./cmd/paddock

size:
	.ci/size.sh

build-cost:
	.ci/build-cost.sh

dist:
	go run ./packaging/dist -version '$(VERSION)' -out dist $(PLATFORMS)
