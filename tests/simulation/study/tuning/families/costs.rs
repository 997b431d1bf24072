//! What a transformer costs in memory and time on a layout, which the families' flags then change.

use rand::RngExt;
use rand_pcg::Pcg64Mcg;

use super::super::{Model, Server, choice::Sharding, text};
use super::{Effects, Lengths};

/// The shares of the start-up time by which the weights are loaded, and the first batch has run.
const WEIGHTS_LOADED: f64 = 0.4;
const FIRST_BATCH_RUN: f64 = 0.85;

/// With the speeds that engines reach, which are below the data sheet's.
#[derive(Clone, Copy)]
pub struct Gpu {
    pub gigabytes: f64,
    pub gigabytes_per_second: f64,
    pub teraflops: f64,
    /// For each doubling of TP: the seconds added to a step, and the share added to compute time.
    pub link: (f64, f64),
}

pub const H100: Gpu =
    Gpu { gigabytes: 80.0, gigabytes_per_second: 2500.0, teraflops: 550.0, link: (0.0006, 0.05) };
pub const A100: Gpu =
    Gpu { gigabytes: 80.0, gigabytes_per_second: 1600.0, teraflops: 220.0, link: (0.0009, 0.05) };

#[derive(Clone, Copy)]
pub struct Transformer {
    /// Billions of parameters: all, and those that one token uses.
    pub parameters: f64,
    pub active: f64,
    pub kv_megabytes_per_token: f64,
}

pub const fn dense(parameters: f64, kv_megabytes_per_token: f64) -> Transformer {
    Transformer { parameters, active: parameters, kv_megabytes_per_token }
}

/// What all candidates of a space have in common.
#[derive(Clone, Copy)]
pub struct Setting {
    pub gpu: Gpu,
    pub model: Transformer,
    pub lengths: Lengths,
    pub effects: Effects,
    /// The most that any layout is slowed by its neighbours.
    pub interference: f64,
    load_seconds: f64,
}

/// Of one replica.
pub struct Costs {
    /// The share of each GPU that weights and KV cache may take.
    pub memory_share: f64,
    /// On each GPU. The scratch memory must fit in what that share leaves.
    pub weight_gigabytes: f64,
    pub scratch_gigabytes: f64,
    pub kv_gigabytes_per_request: f64,
    pub max_requests: f64,
    /// The seconds of a step: to read the weights, and for launches and communication.
    pub weight_seconds: f64,
    pub overhead_seconds: f64,
    /// What each request adds to a step.
    pub attention_seconds: f64,
    pub compute_seconds: f64,
    /// For each prompt token.
    pub prefill_seconds: f64,
    pub load_seconds: f64,
    layout: Sharding,
    setting: Setting,
}

impl Setting {
    pub fn new(random: &mut Pcg64Mcg, gpu: Gpu, model: Transformer, lengths: Lengths) -> Self {
        Self {
            gpu,
            model,
            lengths,
            effects: Effects::new(random),
            interference: random.random_range(0.05..0.12),
            load_seconds: random.random_range(130.0..500.0),
        }
    }

    /// For weights of this many bytes each, and a KV cache of two.
    pub fn costs(&self, layout: Sharding, weight_bytes: f64) -> Costs {
        let (Self { gpu, model, lengths, .. }, gpus) = (*self, f64::from(layout.gpus()));
        let doublings = f64::from(layout.tp).log2();
        let kv = |tokens: u32| f64::from(tokens) * model.kv_megabytes_per_token / 1e3 / gpus;
        let token_seconds =
            2e-3 * model.active / gpu.teraflops / gpus * (1.0 + gpu.link.1 * doublings);
        let weight_gigabytes = model.parameters * weight_bytes / gpus;
        Costs {
            memory_share: 0.9,
            weight_gigabytes,
            scratch_gigabytes: 1.5,
            kv_gigabytes_per_request: kv(lengths.input + lengths.output),
            max_requests: 128.0,
            weight_seconds: weight_gigabytes / gpu.gigabytes_per_second,
            overhead_seconds: 0.0015 + gpu.link.0 * doublings,
            attention_seconds: kv(lengths.input + lengths.output / 2) / gpu.gigabytes_per_second,
            compute_seconds: token_seconds + 10e-6,
            prefill_seconds: token_seconds,
            load_seconds: self.load_seconds * self.effects.factor(0.15, ("load", layout)),
            layout,
            setting: *self,
        }
    }
}

impl Costs {
    /// How many requests the KV cache holds.
    pub fn kv_requests(&self) -> f64 {
        let free = self.memory_share * self.setting.gpu.gigabytes - self.weight_gigabytes;
        (free / self.kv_gigabytes_per_request).floor()
    }

    pub fn batch(&self) -> f64 {
        self.max_requests.min(self.kv_requests()).max(1.0)
    }

    pub fn speed_up_compute(&mut self, factor: f64) {
        self.compute_seconds /= factor;
        self.prefill_seconds /= factor;
    }

    pub fn halve_kv_cache(&mut self) {
        self.kv_gigabytes_per_request /= 2.0;
        self.attention_seconds *= 0.6;
    }

    /// Each chunk of a prompt reads the weights again, and a large one needs more scratch memory.
    pub fn prefill_in_chunks(&mut self, tokens: f64) {
        self.prefill_seconds += (self.weight_seconds + self.overhead_seconds) / tokens;
        self.scratch_gigabytes += tokens / 2500.0 / f64::from(self.layout.tp).sqrt();
    }

    /// An engine that admits more requests than its KV cache holds preempts some, and reads their
    /// prompts again.
    pub fn preempt(&mut self) {
        let excess = (self.max_requests / self.kv_requests().max(1.0)).log2();
        self.prefill_seconds *= 1.0 + 0.07 * excess.clamp(0.0, 3.0);
    }

    pub fn server(&self) -> Server {
        let Setting { gpu, effects, interference, .. } = self.setting;
        let each = self.attention_seconds + self.compute_seconds;
        let step_seconds = self.weight_seconds + self.overhead_seconds + each;
        let model = Model {
            load_seconds: self.load_seconds.clamp(120.0, 600.0),
            prefill_seconds: self.prefill_seconds,
            step_seconds,
            batch_cost: each / step_seconds,
            ..text(1.0, self.batch() as usize)
        };
        let out_of_memory = if self.kv_requests() < 1.0 {
            Some(WEIGHTS_LOADED)
        } else {
            (self.scratch_gigabytes > (1.0 - self.memory_share) * gpu.gigabytes)
                .then_some(FIRST_BATCH_RUN)
        };
        Server {
            out_of_memory,
            interference: interference * effects.between(0.2, 1.0, ("neighbours", self.layout)),
            // Kernels suit some sizes of shard better than others.
            ..Server::new(model.slowed(effects.factor(0.12, ("shards", self.layout))))
        }
    }
}
