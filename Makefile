GOLANGCI_LINT := go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.12.2
GOTESTSUM := go run gotest.tools/gotestsum@v1.13.0

# The race detector needs a C compiler. The product does not.
RACE := $(if $(shell command -v $$(go env CC)),-race)

.PHONY: build test lint bench demo

build:
	CGO_ENABLED=0 go build -o bin/aetheel ./cmd/aetheel

# A test that needs a program which is not installed is skipped, and named at the end. In CI it fails.
test:
	@$(if $(RACE),,echo "Skipped: the race detector, as there is no C compiler"; test -z "$$CI")
	$(GOTESTSUM) -- $(RACE) -timeout 30m ./...

FUZZTIME ?= 20s
FUZZ ?= .

.PHONY: fuzz

# Go fuzzes one target at a time. It lists a package's targets, and then names the package.
fuzz:
	@targets=$$(go test -list '^Fuzz' ./...) || { echo "$$targets"; exit 1; }; \
	echo "$$targets" | awk '/^Fuzz/ { names[n++] = $$1 } /^ok/ { while (n) print $$2, names[--n] }' | grep -E '$(FUZZ)' | { \
		failed=; \
		while read -r package name; do \
			echo "$$package $$name"; \
			go test -run '^$$' -fuzz "^$$name\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 5s $$package || failed="$$failed $$name"; \
		done; \
		test -z "$$failed" || { echo "Failed:$$failed"; exit 1; }; \
	}

lint:
	go vet ./...
	$(GOLANGCI_LINT) run
	GOOS=darwin CGO_ENABLED=0 go build ./...
	GOOS=windows CGO_ENABLED=0 go build ./...

# The figures in docs/performance.md.
bench:
	go test -p 1 -run '^$$' -bench '^Benchmark(Run|TeamList|Conversations|NextMessage|ForkEditMerge|Grep)$$' -benchtime 5x -timeout 30m ./...

demo: build
	bin/aetheel demo
