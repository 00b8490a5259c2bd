GOLANGCI_LINT := go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.12.2
GOTESTSUM := go run gotest.tools/gotestsum@v1.13.0

# The race detector needs a C compiler. The product does not.
RACE := $(if $(shell command -v $$(go env CC)),-race)

.PHONY: build test lint bench bench-go bench-peers dist demo

build:
	CGO_ENABLED=0 go build -o bin/aetheel ./cmd/aetheel

# A test that needs a program which is not installed is skipped, and named at the end. In CI it fails.
test:
	@$(if $(RACE),,echo "Skipped: the race detector, as there is no C compiler"; test -z "$$CI")
	$(GOTESTSUM) -- $(RACE) -timeout 30m ./...
	cd bench && $(GOTESTSUM) -- . ./standin ./eval

FUZZTIME ?= 20s
FUZZ ?= .

.PHONY: fuzz soak

# Go fuzzes one target at a time.
fuzz:
	@failed=; for dir in $$(go list -f '.{{slice .ImportPath (len .Module.Path)}}' ./...); do \
		for name in $$(sed -n 's/^func \(Fuzz[A-Za-z0-9_]*\)(.*/\1/p' $$dir/*_test.go 2>/dev/null); do \
			echo "$$dir $$name" | grep -E '$(FUZZ)' || continue; \
			go test -run '^$$' -fuzz "^$$name\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 5s $$dir || failed="$$failed $$name"; \
		done; \
	done; test -z "$$failed" || { echo "Failed:$$failed"; exit 1; }

KILLS ?= 1000
SEED ?= 0

soak:
	go test ./internal/soak -count=1 -v -timeout 4h -kills $(KILLS) -seed $(SEED)

lint:
	go vet ./...
	$(GOLANGCI_LINT) run
	cd bench && go vet ./... && $(GOLANGCI_LINT) run
	GOOS=darwin CGO_ENABLED=0 go build ./...
	GOOS=windows CGO_ENABLED=0 go build ./...

# The figures in docs/performance.md.
bench: bench-go bench-peers

bench-go:
	go test -p 1 -run '^$$' -bench '^Benchmark(Commands|Usage|TeamList|ServeStart|Conversations|LongConversation|ForkEditMerge|Grep)$$' -benchtime 5x -timeout 30m ./...
	go test -p 1 -run '^$$' -bench '^Benchmark(PlainTasks|Failover|Nodes)$$' -benchtime 2x -timeout 30m . ./internal/cluster
	go test -run '^$$' -bench '^BenchmarkRoutes$$' -benchtime 5x -timeout 30m ./cmd/internal/gateway
	go test -run '^$$' -bench '^BenchmarkAcknowledge$$' -benchtime 1000x ./cmd/internal/gateway

# Aetheel beside other frameworks. BENCH takes the arguments in bench/README.md.
bench-peers:
	go -C bench run . $(BENCH)

EVAL_CACHE := $(HOME)/.cache/aetheel-eval
EVAL_VENV := $(EVAL_CACHE)/venv
EVAL_MODEL := SmolLM2-1.7B-Instruct
EVAL_GGUF := $(EVAL_CACHE)/$(EVAL_MODEL)-Q4_0.gguf

.PHONY: eval eval-model eval-lint

# Small real tasks on a model. EVAL takes the arguments in docs/evaluation.md.
eval: $(if $(findstring --aetheel,$(EVAL)),,build)
	go -C bench build -o ../bin/eval ./eval
	bin/eval $(EVAL)

# The model that eval serves when it is given no other.
eval-model: $(EVAL_GGUF)

$(EVAL_GGUF): | $(EVAL_VENV)/requirements.txt
	command -v llama-quantize
	$(EVAL_VENV)/bin/python bench/eval/model/convert.py HuggingFaceTB/$(EVAL_MODEL) $@.f16
	llama-quantize $@.f16 $@.part Q4_0
	rm $@.f16
	mv $@.part $@

eval-lint: $(EVAL_VENV)/requirements.txt
	$(EVAL_VENV)/bin/mypy --strict --cache-dir $(EVAL_CACHE)/mypy bench/eval/model

$(EVAL_VENV)/requirements.txt: bench/eval/model/requirements.txt
	python3 -m venv $(EVAL_VENV)
	$(EVAL_VENV)/bin/pip install --quiet --requirement $<
	cp $< $@

VERSION ?= $(shell git describe --tags --dirty 2>/dev/null || echo devel)
PLATFORMS ?= linux_amd64 linux_arm64 darwin_amd64 darwin_arm64
DIST ?= dist
STAMP = $(VERSION),$(shell TZ=UTC git log -1 --format=%H,%cd --date=format-local:%Y-%m-%dT%H:%M:%SZ 2>/dev/null)
RELEASE = CGO_ENABLED=0 go build -trimpath -ldflags '-s -w -X github.com/aetheel/aetheel/cmd/cli.stamp=$(STAMP)'
SHA256 = $(if $(shell command -v sha256sum),sha256sum,shasum -a 256)

# One archive for each platform. The completions come from a build for this machine.
dist:
	set -e; stage=$$(mktemp -d); trap 'rm -rf "$$stage"' EXIT; \
	mkdir -p "$(DIST)" "$$stage/completions"; \
	$(RELEASE) -o "$$stage/host" ./cmd/aetheel; \
	for shell in bash zsh fish; do "$$stage/host" completion $$shell > "$$stage/completions/aetheel.$$shell"; done; \
	for platform in $(PLATFORMS); do \
		name=aetheel_$(VERSION)_$$platform; mkdir "$$stage/$$name"; \
		cp -R README.md aetheel.toml docs "$$stage/completions" "$$stage/$$name"; \
		GOOS=$${platform%_*} GOARCH=$${platform#*_} $(RELEASE) -o "$$stage/$$name/aetheel" ./cmd/aetheel; \
		tar -C "$$stage" -czf "$(DIST)/$$name.tar.gz" "$$name"; \
	done
	cd "$(DIST)" && $(SHA256) $(PLATFORMS:%=aetheel_$(VERSION)_%.tar.gz) > checksums.txt

demo: build
	bin/aetheel demo

# PostgreSQL and three nodes on this machine, until Ctrl-C.
.PHONY: cluster
cluster: build
	AETHEEL=bin/aetheel examples/cluster/local.sh
