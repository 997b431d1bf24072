//! Tests of the real binary, in one test program so that it is linked once.
//!
//! Those that need a cluster, a GPU, vLLM or a long time are ignored by a plain `cargo test`; the
//! Makefile's targets set them up and run them.

mod bench;
mod cluster;
mod ipv6;
mod local;
mod real_gpu;
mod real_parsers;
mod real_quantization;
mod real_tuning;
mod real_vllm;
mod soak;
mod structure;
mod support;
mod upgrade;
