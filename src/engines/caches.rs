//! The folders in which engines and their libraries keep downloaded weights and compiled kernels.

/// One such folder.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cache {
    /// Its name in results, and that of its folder on a volume.
    pub name: &'static str,
    /// Each variable that can say where it is, and its path below that variable's value. The first
    /// variable that is set counts, and the first in the list is the one to set.
    pub places: &'static [(&'static str, &'static str)],
}

impl Cache {
    /// Weights are large, and several servers can safely download them into one folder.
    pub fn holds_weights(&self) -> bool {
        self.name == WEIGHTS
    }
}

const WEIGHTS: &str = "weights";

/// Not moved by `HF_HOME`, which would also move the user's token.
pub(super) const HUGGING_FACE: Cache = Cache {
    name: WEIGHTS,
    places: &[
        ("HF_HUB_CACHE", ""),
        ("HUGGINGFACE_HUB_CACHE", ""),
        ("HF_HOME", "hub"),
        ("XDG_CACHE_HOME", "huggingface/hub"),
        ("HOME", ".cache/huggingface/hub"),
    ],
};

/// Recent releases share Hugging Face's folder, and older ones have their own.
pub(super) const LLAMA_CPP: Cache = Cache {
    name: WEIGHTS,
    places: &[
        ("LLAMA_CACHE", ""),
        ("HF_HUB_CACHE", ""),
        ("HUGGINGFACE_HUB_CACHE", ""),
        ("HF_HOME", "hub"),
        ("XDG_CACHE_HOME", "huggingface/hub"),
        ("HOME", ".cache/huggingface/hub"),
        ("HOME", ".cache/llama.cpp"),
    ],
};

/// It has vLLM's `torch.compile` cache, and its DeepGEMM kernels.
pub(super) const VLLM: Cache = Cache {
    name: "vllm",
    places: &[("VLLM_CACHE_ROOT", ""), ("XDG_CACHE_HOME", "vllm"), ("HOME", ".cache/vllm")],
};

/// Recent releases also put the caches of their libraries here, unless those have a variable.
pub(super) const SGLANG: Cache =
    Cache { name: "sglang", places: &[("SGLANG_CACHE_DIR", ""), ("HOME", ".cache/sglang")] };

pub(super) const SGLANG_DIFFUSION: Cache = Cache {
    name: "sglang-diffusion",
    places: &[
        ("SGLANG_DIFFUSION_CACHE_ROOT", ""),
        ("XDG_CACHE_HOME", "sgl_diffusion"),
        ("HOME", ".cache/sgl_diffusion"),
    ],
};

/// SGLang overwrites DeepGEMM's own variable.
pub(super) const SGLANG_DEEP_GEMM: Cache = Cache {
    name: "deepgemm",
    places: &[
        ("SGLANG_DG_CACHE_DIR", ""),
        ("SGL_DG_CACHE_DIR", ""),
        ("SGLANG_CACHE_DIR", "deep_gemm"),
        ("HOME", ".cache/sglang/deep_gemm"),
        ("HOME", ".cache/deep_gemm"),
    ],
};

/// Without a variable it is in `/tmp`, under the name of the user.
pub(super) const INDUCTOR: Cache = Cache {
    name: "inductor",
    places: &[
        ("TORCHINDUCTOR_CACHE_DIR", ""),
        ("SGLANG_CACHE_DIR", "inductor"),
        ("HOME", ".cache/sglang/inductor"),
    ],
};

pub(super) const TRITON: Cache = Cache {
    name: "triton",
    places: &[
        ("TRITON_CACHE_DIR", ""),
        ("SGLANG_CACHE_DIR", "triton"),
        ("TRITON_HOME", ".triton/cache"),
        ("HOME", ".triton/cache"),
        ("HOME", ".cache/sglang/triton"),
    ],
};

pub(super) const FLASHINFER: Cache = Cache {
    name: "flashinfer",
    places: &[
        ("FLASHINFER_WORKSPACE_BASE", ".cache/flashinfer"),
        ("SGLANG_CACHE_DIR", ".cache/flashinfer"),
        ("HOME", ".cache/flashinfer"),
        ("HOME", ".cache/sglang/.cache/flashinfer"),
    ],
};

/// The driver's, for kernels that an image has only as PTX.
pub(super) const CUDA: Cache = Cache {
    name: "cuda",
    places: &[
        ("CUDA_CACHE_PATH", ""),
        ("SGLANG_CACHE_DIR", "nv"),
        ("HOME", ".nv/ComputeCache"),
        ("HOME", ".cache/sglang/nv"),
    ],
};

pub(super) const SIMULATED: Cache =
    Cache { name: "simulated", places: &[("GPUSWEEP_SIMULATED_CACHE", "")] };
