//! The top of the spec, and the axes that it crosses.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::EnvVar;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Budget, Class, DeviceRequest, Engine, LayoutSpec, Object, Objective, Placement, QualityCheck,
    RankBy, Router, Scalar, Server, Tune, Workload,
};

/// Which servers to try on which GPUs, and the load to measure them under.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "!has(self.layouts) || self.layouts.all(l, !has(l.tp) || l.tp <= self.gpus)",
    "message": "a layout's tp is more than spec.gpus",
    "fieldPath": ".layouts",
}, {
    "rule": "!has(self.objective) || !has(self.objective.rankBy) || self.objective.rankBy != 'cost' || has(self.objective.pricePerGpuHour) || (has(self.variants) && self.variants.exists(v, has(v.pricePerGpuHour)))",
    "message": "rankBy: cost needs pricePerGpuHour",
    "fieldPath": ".objective",
}, {
    // A class of a mix may have the SLO. Planning checks that one has.
    "rule": "!has(self.objective) || !has(self.objective.search) || has(self.objective.slo) \
        || has(self.workload.mix) \
        || (has(self.workload.scenarios) && self.workload.scenarios.exists(s, has(s.mix))) \
        || (has(self.variants) && self.variants.exists(v, has(v.workload)))",
    "message": "search needs an slo to search for",
    "fieldPath": ".objective",
}]))]
pub struct SweepSpec {
    /// How many GPUs each trial gets. A layout divides them among replicas.
    #[schemars(range(min = 1, max = 4096))]
    pub gpus: u32,
    /// The Kubernetes resource that counts as a GPU. Any extended resource works, and `cpu` uses CPU cores in place of GPUs.
    #[serde(default = "nvidia_gpu")]
    #[schemars(length(min = 1, max = 253))]
    pub resource: String,
    /// A DeviceClass such as `gpu.nvidia.com`. GPUs are then claimed through Dynamic Resource Allocation, in place of `resource`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 253), regex(pattern = r"^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$"))]
    pub device_class: Option<String>,
    /// The ways to divide the GPUs among replicas. Default: one for each power of two that divides `gpus`, used as the TP, largest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 256))]
    pub layouts: Vec<LayoutSpec>,
    /// The things to serve, such as models or precisions. Each is tried in every layout. Default: one, named `default`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 256))]
    pub variants: Vec<Variant>,
    /// Server settings to try. Every combination of their values is a candidate with every layout and variant.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16))]
    pub matrix: Vec<Axis>,
    /// Candidates to leave out. An entry excludes those that match all of its fields.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 1024))]
    pub exclude: Vec<Exclusion>,
    /// How to start, check and stop one replica.
    #[serde(default)]
    pub server: Server,
    /// A router in front of the replicas, which then takes all the load. A disaggregated layout always has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub router: Option<Router>,
    /// The requests to send.
    #[serde(default)]
    pub workload: Workload,
    /// Questions that every candidate must answer well enough to be measured and ranked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quality: Option<QualityCheck>,
    /// How candidates are ranked: latency limits, the rate search, prices and early stop.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub objective: Option<Objective>,
    /// Limits on the GPU time and the elapsed time of the whole sweep.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub budget: Option<Budget>,
    /// How a trial gets its nodes. `gpusweep run` ignores this.
    #[serde(default)]
    pub placement: Placement,
    /// Where pods store whole logs and request records. `gpusweep run` uses `--out` instead.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<Output>,
    /// How many times each candidate is started and measured. Every candidate runs once before any runs again. With `objective.tune`, only the finalists are repeated.
    #[serde(default = "once")]
    #[schemars(range(min = 1, max = 10000))]
    pub repeats: u32,
    /// How many trials may run at once, each on `gpus` GPUs of its own. With `objective.tune`, several screening trials share that many GPUs.
    #[serde(default = "once")]
    #[schemars(range(min = 1, max = 1024))]
    pub parallelism: u32,
    /// Pauses the sweep. Running trials stop and keep their finished points, and continue when this is false again.
    #[serde(default)]
    pub suspend: bool,
}

impl SweepSpec {
    pub const DEFAULT_RESOURCE: &str = "nvidia.com/gpu";

    /// Every class that is written anywhere in it.
    pub fn classes(&self) -> impl Iterator<Item = &Class> {
        let workloads = self.variants.iter().flat_map(|variant| &variant.workload);
        let traffic = workloads.chain([&self.workload]).flat_map(|workload| {
            workload.scenarios.iter().map(|own| &own.traffic).chain([&workload.traffic])
        });
        traffic.flat_map(|traffic| traffic.mix.iter().flatten())
    }

    /// With the variants' prices, and the defaults that follow from them.
    pub fn objective(&self) -> Objective {
        let mut objective = self.objective.clone().unwrap_or_default();
        let chooses = |variant: &&Variant| {
            variant.devices().is_some()
                || variant.pod_template.is_some()
                || variant.price_per_gpu_hour.is_some()
        };
        objective.device = Some(self.device_unit());
        let own = self.variants.iter().filter(chooses);
        objective.own_hardware =
            own.map(|variant| (variant.name.clone(), variant.price_per_gpu_hour)).collect();
        if objective.has_variant_prices()
            && self.variants.iter().all(|variant| objective.price_of(&variant.name).is_some())
        {
            objective.rank_by.get_or_insert(RankBy::Cost);
            objective.across_variants.get_or_insert(self.variants_do_the_same_work());
        }
        if self.variants_differ_only_in_their_router() {
            objective.across_variants.get_or_insert(true);
        }
        objective
    }

    pub fn tune(&self) -> Option<Tune> {
        self.objective.as_ref()?.tune
    }

    fn variants_differ_only_in_their_router(&self) -> bool {
        let rest = |own: &Variant| Variant { name: String::new(), router: None, ..own.clone() };
        self.variants.len() > 1
            && self.variants.iter().any(|variant| variant.router.is_some())
            && self.variants.windows(2).all(|pair| rest(&pair[0]) == rest(&pair[1]))
    }

    fn variants_do_the_same_work(&self) -> bool {
        let model = |variant: &Variant| variant.model.clone().or(self.server.model.clone());
        self.variants
            .windows(2)
            .all(|pair| model(&pair[0]) == model(&pair[1]) && pair[0].workload == pair[1].workload)
    }

    /// None without a quality check, or if it judges by `minScore` alone.
    pub fn quality_baseline(&self) -> Option<&str> {
        let quality = self.quality.as_ref()?;
        let first = self.variants.first().map_or("default", |variant| &variant.name);
        let compares = quality.max_drop.is_some() || quality.min_score.is_none();
        quality.baseline.as_deref().or(compares.then_some(first))
    }

    /// What counts as a GPU, unless a variant says otherwise.
    pub fn devices(&self) -> DeviceRequest {
        let class = self.device_class.clone().map(DeviceRequest::Class);
        class.unwrap_or_else(|| DeviceRequest::of_resource(&self.resource))
    }

    pub fn devices_of(&self, variant: &str) -> DeviceRequest {
        let written = self.variants.iter().find(|written| written.name == variant);
        written.and_then(Variant::devices).unwrap_or_else(|| self.devices())
    }

    /// Each thing that a variant counts as a GPU.
    pub fn all_devices(&self) -> BTreeSet<DeviceRequest> {
        let each = self.variants.iter().map(Variant::devices);
        let each = each.chain(self.variants.is_empty().then_some(None));
        each.map(|own| own.unwrap_or_else(|| self.devices())).collect()
    }

    /// What messages about the whole sweep call one of its GPUs or cores.
    pub fn device_unit(&self) -> &'static str {
        let units = self.all_devices().into_iter().map(|devices| devices.unit());
        units.reduce(|a, b| if a == b { a } else { "device" }).unwrap_or("GPU")
    }
}

fn nvidia_gpu() -> String {
    SweepSpec::DEFAULT_RESOURCE.into()
}

fn once() -> u32 {
    1
}

/// One thing to serve: a model, a precision, an engine or a kind of GPU.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Variant {
    /// The variant's name in results.
    #[schemars(length(min = 1, max = 63))]
    pub name: String,
    /// Replaces `server.engine`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub engine: Option<Engine>,
    /// Replaces `server.image`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub image: Option<String>,
    /// Replaces `server.model`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// Replaces `spec.resource` and `spec.deviceClass`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 253))]
    pub resource: Option<String>,
    /// Replaces `spec.deviceClass` and `spec.resource`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 253), regex(pattern = r"^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$"))]
    pub device_class: Option<String>,
    /// A pod template that is merged over `server.podTemplate`, such as one whose `nodeSelector` chooses a GPU model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod_template: Option<Object>,
    /// Replaces `objective.pricePerGpuHour`. If that leaves no variant without a price, candidates are ranked by cost by default, and variants of one model and workload are ranked together.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0.000001, max = 1_000_000_000))]
    pub price_per_gpu_hour: Option<f64>,
    /// Replaces `server.command`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub command: Vec<Scalar>,
    /// Arguments added after those of the server and the layout.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub args: Vec<Scalar>,
    /// Environment variables added to `server.env`. They replace any of the same name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub env: Vec<EnvVar>,
    /// Matrix axes for this variant only. They replace any axis of `spec.matrix` for the same flag or variable.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16))]
    pub matrix: Vec<Axis>,
    /// Fields that override those of `spec.router`. Its `args` and `env` are added to those there.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub router: Option<Router>,
    /// Fields that override those of `spec.workload` for this variant.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workload: Option<Workload>,
}

impl Variant {
    /// None if it has those of the sweep.
    pub fn devices(&self) -> Option<DeviceRequest> {
        let class = self.device_class.clone().map(DeviceRequest::Class);
        class.or_else(|| self.resource.as_deref().map(DeviceRequest::of_resource))
    }
}

/// A flag or an environment variable, and the values to try.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "has(self.flag) != has(self.env)",
    "message": "set exactly one of flag and env",
}]))]
pub struct Axis {
    /// A command-line flag, which is passed with each value in turn. `true` turns the flag on. `false` turns it off, even if `server.args` or the engine's default has it on.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 128))]
    pub flag: Option<String>,
    /// In place of `flag`: an environment variable, which is set to each value in turn.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 128))]
    pub env: Option<String>,
    /// The values to try, as text, numbers or booleans.
    #[schemars(length(min = 1, max = 10000))]
    pub values: Vec<Scalar>,
}

impl Axis {
    /// The flag or variable, which names the axis in results and in `exclude`.
    pub fn key(&self) -> &str {
        self.flag.as_deref().or(self.env.as_deref()).unwrap_or_default()
    }
}

/// Candidates to leave out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Exclusion {
    /// A variant's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub variant: Option<String>,
    /// A layout's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub layout: Option<String>,
    /// Matrix values, by their flag or variable, such as `{--max-num-seqs: 256}`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub matrix: BTreeMap<String, Scalar>,
}

/// Where pods store whole logs and request records.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Output {
    /// A pod volume without its name, such as `{persistentVolumeClaim: {claimName: sweeps}}`. Server logs go to `logs/TRIAL/` on it, and request records to `requests/TRIAL/`.
    pub volume: Object,
}
