//! The questions that each engine's file answers.

use super::{
    caches::Cache,
    flags::{EffectiveSettings, FlagRoles, Flags},
    preset::Preset,
    tuning::TuningTemplate,
};
use crate::api::spec::{Api, Engine, RouterKind, Vendor};

type Names = &'static [&'static str];

pub struct Descriptor {
    pub engine: Engine,
    /// Whether it runs from gpusweep's own binary, and so needs no image, model or GPU.
    pub is_simulated: bool,
    /// For a workload that names none.
    pub default_api: Api,
    /// Its command. Without one, the user must write `server.command`.
    pub preset: Option<Preset>,
    /// The router of its makers.
    pub router: Option<RouterKind>,
    /// Whether `vllm-router` can get a prompt's tokens from its `/render` or `/tokenize` route.
    pub tokenizes_for_routers: bool,
    /// Whether the header `X-Data-Parallel-Rank` chooses one of its DP ranks.
    pub takes_rank_header: bool,
    /// What its preset adds to serve embeddings, given the longest input if that is known.
    pub embedding_arguments: fn(Option<u32>) -> String,
    /// The programs and Python modules by which a user's own command is known to start it.
    pub programs: Names,
    /// Where its image keeps its program, if not on `PATH`.
    pub program_folders: Names,
    /// Set for its servers, unless the user sets them.
    pub environment: &'static [(&'static str, &'static str)],
    /// How the names of the environment variables that it reads begin.
    pub variable_prefixes: Names,
    /// Where it keeps what it downloads and compiles. If empty, it may use those of any engine.
    pub caches: &'static [Cache],
    /// Each route that may report its version, and the JSON field that holds it.
    pub version_routes: &'static [(&'static str, &'static str)],
    /// The image repositories whose tag for a release is `v` and the version.
    pub release_repositories: Names,
    pub flags: Flags,
    pub roles: FlagRoles,
    pub model: ModelRules,
    pub metrics: Metrics,
    pub logs: LogPatterns,
    pub init: InitTemplate,
}

impl Descriptor {
    /// What is assumed of an engine whose file says nothing else.
    pub(super) const DEFAULT: Self = Self {
        engine: Engine::Custom,
        is_simulated: false,
        default_api: Api::Chat,
        preset: None,
        router: None,
        tokenizes_for_routers: false,
        takes_rank_header: false,
        embedding_arguments: |_| String::new(),
        programs: &[],
        program_folders: &[],
        environment: &[],
        variable_prefixes: &[],
        caches: &[],
        version_routes: &[],
        release_repositories: &[],
        flags: Flags::DEFAULT,
        roles: FlagRoles::NONE,
        model: ModelRules::DEFAULT,
        metrics: Metrics::NONE,
        logs: LogPatterns::NONE,
        init: InitTemplate::DEFAULT,
    };

    /// Whether its preset cannot run without `server.model`.
    pub fn needs_model(&self) -> bool {
        self.preset.is_some() && !self.is_simulated
    }
}

/// The tokens that one request may have, and the flags beside the context length that decide it.
pub type RequestContext = (u64, Option<String>);

/// How an engine treats its model, for the checks that come before the model loads.
pub struct ModelRules {
    /// Whether the model's files say how long its context is, and whether it has a chat template.
    pub is_language_model: bool,
    /// Whether TP splits the heads, and PP the layers, that a `config.json` lists.
    pub splits_by_config: bool,
    /// Whether the file that `--config` names could lift the need for TP to divide the heads.
    pub file_may_enable_dp_attention: bool,
    /// Whether its DP ranks each have their own attention only, and share all other layers.
    pub dp_shares_dense_layers: bool,
    /// If `ep` needs the experts to divide evenly among the GPUs, the flags that add copies of some.
    pub even_experts_unless: Option<Names>,
    /// Whether it refuses a request whose reply could pass the end of the context.
    pub reserves_context_for_reply: bool,
    /// Whether it refuses to start unless its KV cache holds one request of the whole context.
    pub caches_a_whole_context: bool,
    /// What one request gets of the context length that a flag sets.
    pub request_context: fn(u64, &dyn EffectiveSettings) -> RequestContext,
    /// Whether it supplies a chat template for this model, if the model has none.
    pub has_fallback_template: fn(&str) -> bool,
}

impl ModelRules {
    pub(super) const DEFAULT: Self = Self {
        is_language_model: true,
        splits_by_config: true,
        file_may_enable_dp_attention: true,
        dp_shares_dense_layers: false,
        even_experts_unless: None,
        reserves_context_for_reply: false,
        caches_a_whole_context: false,
        request_context: |tokens, _| (tokens, None),
        has_fallback_template: |_| false,
    };
}

/// The route and the names of an engine's Prometheus metrics.
pub struct Metrics {
    pub path: &'static str,
    /// A gauge of the requests that wait.
    pub queue: Names,
    /// Gauges of further requests that wait, on one side of a disaggregated layout.
    pub transfer_queues: Names,
    /// A gauge of the requests that run.
    pub running: Names,
    /// A gauge of the KV cache's use, from 0 to 1.
    pub kv_usage: Names,
    pub preemptions: Names,
    /// Prompt tokens that were found in the prefix cache, and that were looked up in it.
    pub cache_hits: Names,
    pub cache_queries: Names,
    /// Requests that have ended.
    pub requests: Names,
    /// The time that they spent in the engine, added up.
    pub request_seconds: Names,
    pub input_tokens: Names,
    pub output_tokens: Names,
    /// Under speculative decoding: the tokens that were drafted, and those that were accepted.
    pub draft_tokens: Names,
    pub accepted_tokens: Names,
    /// In their place, a gauge of the share that recent steps accepted. It is 0 where none drafted.
    pub acceptance_rate: Names,
    /// The labels that say how a request ended.
    pub outcome_labels: Names,
    /// Series that differ only in these labels describe the same requests.
    pub rank_labels: Names,
    /// The queue is given in total, and again for each value of these labels.
    pub queue_breakdown_labels: Names,
}

impl Metrics {
    pub(super) const NONE: Self = Self {
        path: "/metrics",
        queue: &[],
        transfer_queues: &[],
        running: &[],
        kv_usage: &[],
        preemptions: &[],
        cache_hits: &[],
        cache_queries: &[],
        requests: &[],
        request_seconds: &[],
        input_tokens: &[],
        output_tokens: &[],
        draft_tokens: &[],
        accepted_tokens: &[],
        acceptance_rate: &[],
        outcome_labels: &[],
        rank_labels: &[],
        queue_breakdown_labels: &[],
    };
}

/// What an engine writes in its log, beyond what Python, CUDA and the C library do.
pub struct LogPatterns {
    /// Phrases in lower case, for each cause that has a failure reason of its own.
    pub gpu_out_of_memory: Names,
    pub gpu_busy: Names,
    pub access_denied: Names,
    pub port_in_use: Names,
    /// Regular expressions for what it puts before each line of a traceback.
    pub line_prefixes: Names,
    /// Regular expressions, in any case, for errors that it does not survive.
    pub fatal: Names,
    /// The same, for what its other processes say once one has failed.
    pub consequences: Names,
    /// The same, for lines that only look like errors.
    pub harmless: Names,
    /// The same, for lines that show that it survived the errors before them.
    pub progress: Names,
}

impl LogPatterns {
    pub(super) const NONE: Self = Self {
        gpu_out_of_memory: &[],
        gpu_busy: &[],
        access_denied: &[],
        port_in_use: &[],
        line_prefixes: &[],
        fatal: &[],
        consequences: &[],
        harmless: &[],
        progress: &[],
    };
}

/// What `gpusweep init` writes for an engine.
pub struct InitTemplate {
    /// Its makers' image for a vendor's GPUs, or for CPU cores if there is no vendor.
    pub image: fn(Option<Vendor>) -> Option<&'static str>,
    /// Written as a comment where there is no image.
    pub image_example: &'static str,
    /// Whether to suggest a variant with `--quantization fp8`.
    pub suggests_fp8: bool,
    /// The flag that limits a batch, and two values to try.
    pub batch_axis: Option<(&'static str, [u32; 2])>,
    /// More lines of `spec.server`, without their indentation.
    pub server_lines: Names,
    pub tuning: TuningTemplate,
}

impl InitTemplate {
    pub(super) const DEFAULT: Self = Self {
        image: |_| None,
        image_example: "registry.example.com/my-server:VERSION",
        suggests_fp8: false,
        batch_axis: None,
        server_lines: &[],
        tuning: TuningTemplate::NONE,
    };
    pub(super) const ABOUT_ARGS: &str = "# Added to the command that `gpusweep plan` shows.";
}
