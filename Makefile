# `make help` lists the targets.
IMAGE ?= gpusweep:0.1.0
# x86_64 or aarch64. Another than this machine's needs `rustup target add ARCH-unknown-linux-gnu`.
ARCH := $(shell uname -m)
export GPUSWEEP_ARCH := $(ARCH)
TARGET_DIR := $(or $(CARGO_TARGET_DIR),$(CURDIR)/target)
PORTABLE := $(TARGET_DIR)/$(ARCH)-unknown-linux-gnu/release/gpusweep
# Linked like the release, but built with the tests. A release build would double their time.
UNOPTIMIZED := $(TARGET_DIR)/$(ARCH)-unknown-linux-gnu/debug/gpusweep
export GPUSWEEP_CARGO := $(CURDIR)/scripts/cargo
check_glibc = newest=$$(readelf --wide --version-info "$(1)" | grep -o 'GLIBC_[0-9.]*' | sort -V | tail -n 1); \
	printf '%s\n' "$$newest" GLIBC_2.17 | sort -VC || { echo "The binary needs $$newest."; exit 1; }
SHELL := bash
.SHELLFLAGS := -euo pipefail -c
# Two builds at once only slow each other down.
.NOTPARALLEL:
.PHONY: help demo test test-local test-quick test-engines test-gpu soak bench portable image dist generate verify lint style prerequisites unoptimized

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-13s %s\n", $$1, $$2 }' Makefile

prerequisites:
	@command -v cargo >/dev/null || { echo "cargo is missing. Install Rust 1.95 or newer: https://rustup.rs"; exit 1; }
	@command -v cc >/dev/null || { echo "cc is missing. Install a C compiler, such as Debian's build-essential."; exit 1; }

demo: prerequisites ## Sweep real llama.cpp on two cores of this machine
	@llama=$$(scripts/tools llama); model=$$(scripts/tools model); \
	cargo build --locked; rm -rf "$(TARGET_DIR)/demo"; cd "$$model"; \
	PATH="$$llama/bin:$$PATH" "$(TARGET_DIR)/debug/gpusweep" run "$(CURDIR)/manifests/examples/llama-cpp-cpu.yaml" --out "$(TARGET_DIR)/demo"

# Downloads use little CPU, so they go beside the build.
unoptimized: prerequisites
	scripts/cargo test --locked --no-run & build=$$!; \
	for group in kubernetes grafana grpc model prometheus routers; do scripts/tools $$group >/dev/null; done; wait $$build
	@$(call check_glibc,$(UNOPTIMIZED))

test: unoptimized ## Run every test, on a cluster that it starts
	scripts/test all "$(UNOPTIMIZED)"

test-local: unoptimized ## Run the tests that need no cluster
	scripts/test local

test-quick: unoptimized ## Run the tests that need no cluster, except the slow ones
	scripts/test quick

test-engines: prerequisites ## Sweep real vLLM, and check the presets with the engines' parsers; installs a third party's CPU build (6 GB)
	scripts/cargo test --locked --no-run & build=$$!; \
	for group in vllm gpt2 sglang routers quantized; do scripts/tools $$group >/dev/null; done; wait $$build
	scripts/cargo test --locked --test it -- --ignored real_parsers:: real_quantization:: real_tuning:: real_vllm:: --nocapture --test-threads 1

test-gpu: portable ## Test against this machine's real NVIDIA GPUs; needs PyTorch
	GPUSWEEP_TEST_BINARY="$(PORTABLE)" scripts/cargo test --locked --test it -- --ignored real_gpu:: --nocapture --test-threads 1

soak: portable ## Upgrade from the last release in mid-sweep, and inject 1,000 random faults, on the test cluster
	GPUSWEEP_TEST_RELEASE=$$(scripts/release 0826859) scripts/with-cluster "$(PORTABLE)" upgrade:: --nocapture
	scripts/with-cluster "$(PORTABLE)" soak:: --nocapture

bench: portable ## Measure speed and memory against their baselines; replays the tables in GPUSWEEP_SURFACES
	scripts/cargo zigbuild --locked --release --example reference_server
	scripts/tools optuna >/dev/null
	scripts/cargo test --locked --release --bin gpusweep -- --ignored study:: --nocapture --test-threads 1
	GPUSWEEP_TEST_BINARY="$(PORTABLE)" scripts/cargo test --locked --test it -- --ignored bench::client bench::files --nocapture --test-threads 1
	missed=; for bench in operator parallel scale::a_thousand scale::ten_thousand; do scripts/with-cluster "$(PORTABLE)" bench::$$bench --nocapture || missed+=" $$bench"; done; \
	[ -z "$$missed" ] || { echo "These benchmarks failed:$$missed"; exit 1; }

portable: prerequisites ## Build the release binary, which needs only glibc 2.17
	scripts/cargo zigbuild --locked --release
	@$(call check_glibc,$(PORTABLE))

image: portable ## Build target/gpusweep-image.tar, named IMAGE, for ARCH
	scripts/image gpusweep "$(IMAGE)" "$(PORTABLE)" "$(TARGET_DIR)/gpusweep-image.tar"

dist: portable ## Build the binary's archive, the image named IMAGE and the chart into target/dist
	rm -rf "$(TARGET_DIR)/dist"
	scripts/dist "$(PORTABLE)" "$(IMAGE)" "$(TARGET_DIR)/dist"

generate: prerequisites ## Write the CRDs, the field reference, the dashboards and the plain install
	cargo run --locked -q -- generate .
	scripts/generate .

verify: unoptimized ## Fail if a generated file is out of date
	@fresh=$$(mktemp -d); trap 'rm -rf "$$fresh"' EXIT; "$(UNOPTIMIZED)" generate "$$fresh"; scripts/generate "$$fresh"; \
	(cd "$$fresh"; find . -type f) | while read -r file; do diff -u "$$file" "$$fresh/$$file" || { echo "Run make generate."; exit 1; }; done

lint: style ## Run clippy and the checks of `make style`
	cargo clippy --locked --all-targets -- -D warnings

style: prerequisites ## Run rustfmt, shellcheck, ruff, mypy and helm lint, and check the manual's links
	cargo fmt --check
	lint=$$(scripts/tools lint); PATH="$$lint/bin:$$PATH"; \
	grep -rl '^#!/bin/bash' .ci/run scripts/* | xargs shellcheck; ruff check .; ruff format --check .; mypy
	kubernetes=$$(scripts/tools kubernetes); "$$kubernetes/bin/helm" lint --strict --kube-version 1.34.3 charts/gpusweep
	scripts/manual
