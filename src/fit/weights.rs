//! Whether a model's weights fit one group's GPUs, and how much KV cache they leave room for.

use super::{
    memory::{AvailableMemory, GpuMemory},
    model_size::Model,
    outcome::{CheckResult, Outcome},
};
use crate::{
    analysis::number,
    api::topology::ServerGroup,
    plan::{Candidate, Settings, flags_with, token_count},
};

/// The size of a model is known to within this share.
const SIZE_ERROR: f64 = 0.02;
/// About what the engines take of a GPU by default, for weights and cache together.
const USABLE_MEMORY_FRACTION: f64 = 0.9;

pub struct Weights<'a> {
    pub model: &'a Model,
    /// The model's routed experts, if it is known whether it has any.
    pub experts: Option<u64>,
    pub candidate: &'a Candidate,
    pub group: &'a ServerGroup,
    pub settings: &'a Settings<'a>,
}

fn gibibytes(bytes: f64) -> String {
    format!("{:.1} GiB", bytes / f64::from(1 << 30))
}

impl Weights<'_> {
    pub fn check(&self, memory: &AvailableMemory) -> CheckResult {
        let (group, settings) = (self.group, self.settings);
        let quantization = settings.value(&["--quantization", "-q"]);
        let size = match self.model.size(quantization, settings.value(&["--dtype"])) {
            Ok(size) => size,
            Err(why) => return (Outcome::Unchecked, why),
        };
        let repeated = self.share_in_every_rank();
        let copies = 1.0 + repeated.unwrap_or(0.0) * f64::from(group.dp - 1);
        if self.candidate.devices().is_cores() {
            return self.on_host(size.bytes * copies, size.source, memory.host);
        }
        let gpus = group.gpus_per_stage() * group.pp;
        let each = size.bytes * copies / f64::from(gpus);
        let per_gpu = format!(
            "{}{} per GPU ({} in all, {})",
            if repeated.is_some() { "" } else { "at least " },
            gibibytes(each),
            gibibytes(size.bytes),
            size.source
        );
        let gpu = memory.gpus.get(&self.candidate.variant.name);
        let exceeds_every_gpu = gpu.is_some_and(|gpu| each > gpu.max as f64);
        let (outcome, verdict) = match gpu {
            _ if settings.has_role(|roles| roles.weight_offload) => {
                (Outcome::Unchecked, ", less what is offloaded".into())
            }
            // Experts can be spread over the GPUs that the layout's sizes leave.
            _ if exceeds_every_gpu && group.gpus_per_replica > gpus => (
                Outcome::Unchecked,
                ", unless the engine also spreads them over the replica's other GPUs".into(),
            ),
            None => {
                (Outcome::Unchecked, "; the GPUs' memory is not known, so give --gpu-memory".into())
            }
            Some(_) if repeated.is_none() && !exceeds_every_gpu => (
                Outcome::Unchecked,
                "; this config.json does not say how much each DP rank repeats".into(),
            ),
            Some(gpu)
                if !exceeds_every_gpu
                    && group.gpus_per_replica == gpus
                    && let Some(why) = self.exceeds_its_share(each, gpu.max as f64) =>
            {
                (Outcome::Failed, why)
            }
            Some(gpu) => self.on_gpu(each, *gpu),
        };
        (outcome, per_gpu + &verdict)
    }

    /// The fraction of the weights that each DP rank has a copy of. The ranks divide the rest, with
    /// or without `ep`. None if that is not known.
    fn share_in_every_rank(&self) -> Option<f64> {
        let only_attention = self.settings.engine().model.dp_shares_dense_layers;
        match self.model.shares() {
            _ if self.group.dp == 1 => Some(1.0),
            Some(shares) if only_attention => Some(shares.attention),
            Some(shares) => Some(1.0 - shares.routed_experts),
            None => (self.experts == Some(0) && !only_attention).then_some(1.0),
        }
    }

    fn on_gpu(&self, each: f64, gpu: GpuMemory) -> CheckResult {
        let (smallest, largest) = (gpu.min as f64, gpu.max as f64);
        let (size, usable) = (gibibytes(smallest), USABLE_MEMORY_FRACTION * smallest);
        if each > largest {
            (Outcome::Failed, format!(" is more than a GPU's {}", gibibytes(largest)))
        } else if each > smallest {
            (
                Outcome::Warning,
                format!(" does not fit the smallest GPUs, of {size}; select the nodes"),
            )
        } else if each > usable {
            (Outcome::Warning, format!(" leaves almost nothing of {size} for the KV cache"))
        } else {
            let (left, cache) = (gibibytes(smallest - each), self.cache(usable - each));
            let cache = cache.map(|cache| format!("; {cache}")).unwrap_or_default();
            (Outcome::Ok, format!(" leaves {left} of {size} for the KV cache and the rest{cache}"))
        }
    }

    /// Why the weights, or they and one whole context, exceed what a flag lets the engine take of a GPU.
    fn exceeds_its_share(&self, each: f64, memory: f64) -> Option<String> {
        let settings = self.settings;
        let flags = flags_with(|roles| roles.memory_share);
        let given = flags
            .into_iter()
            .find_map(|flag| Some((flag, settings.value(&[flag])?.parse::<f64>().ok()?)));
        let (allowed, limit) = match given.filter(|(_, share)| *share > 0.0 && *share < 1.0) {
            _ if settings.has_role(|roles| roles.cache_overrides) => return None,
            Some((flag, share)) => {
                (share * memory, format!("{flag} {share} of {}", gibibytes(memory)))
            }
            None => (memory, format!("a GPU's {}", gibibytes(memory))),
        };
        let left = allowed - (1.0 - SIZE_ERROR) * each;
        if left < 0.0 {
            return Some(format!(" is more than {limit}"));
        }
        let context =
            settings.value(&flags_with(|roles| roles.context_length)).and_then(token_count)?;
        (settings.engine().model.caches_a_whole_context
            && self.cached_tokens(left)? < context as f64)
            .then(|| {
                format!(" leaves too little of {limit} to cache one context of {context} tokens")
            })
    }

    fn cache(&self, bytes: f64) -> Option<String> {
        let tokens = number((self.cached_tokens(bytes)? / 1e3).floor());
        Some(match self.group.dp {
            1 => format!("a replica can cache about {tokens}k tokens"),
            ranks => format!("each of {ranks} DP ranks can cache about {tokens}k tokens"),
        })
    }

    /// How many tokens fit in this many bytes of each GPU.
    fn cached_tokens(&self, bytes: f64) -> Option<f64> {
        let (group, settings) = (self.group, self.settings);
        if group.dp == 1 && settings.may_have_dp_attention() {
            return None;
        }
        let bytes_per_number = match settings.value(&["--kv-cache-dtype"]) {
            Some(kind) if kind.starts_with("fp8") => 1.0,
            None | Some("auto" | "bf16" | "bfloat16" | "float16") => 2.0,
            Some(_) => return None,
        };
        let numbers = self.model.cache_numbers_per_token(group.tp)? / f64::from(group.pp);
        Some(bytes / (numbers * bytes_per_number))
    }

    /// On cores, every replica has its own copy of the weights in the host's memory.
    fn on_host(&self, each: f64, source: &str, memory: Option<u64>) -> CheckResult {
        let Some(memory) = memory.map(|bytes| bytes as f64) else {
            let message = format!("whether host memory holds {} for each replica", gibibytes(each));
            return (Outcome::Unchecked, message);
        };
        let replicas = self.group.replicas;
        let all = each * f64::from(replicas);
        let (outcome, verb) =
            if all > memory { (Outcome::Failed, "is more than") } else { (Outcome::Ok, "fits") };
        let (all, memory) = (gibibytes(all), gibibytes(memory));
        (
            outcome,
            format!("{all} for {replicas} replica(s) ({source}) {verb} this machine's {memory}"),
        )
    }
}
