//! Trial names, which decide what an edit or an upgrade runs again.
//!
//! The hash covers what the user wrote that bears on the measurement, and nothing that gpusweep
//! fills in. Absent and empty fields are left out, so a new optional field changes no name.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Candidate, Findings, RouterPlan, layouts, variants::VariantPlan};
use crate::api::{
    spec::{EarlyStop, Engine, Objective, Router, SweepSpec, Traffic},
    status::Layout,
};

/// Change this only to run every stored trial again.
const VERSION: &str = "1";
/// Names become label values.
const MAX_NAME_LENGTH: usize = 63;
const HASH_LENGTH: usize = 10;

pub fn check_sweep_name(name: &str, findings: &mut Findings) {
    let plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_label = |part: &str| {
        part.starts_with(plain)
            && part.ends_with(plain)
            && part.chars().all(|c| plain(c) || c == '-')
    };
    if name.len() > MAX_NAME_LENGTH || !name.split('.').all(is_label) {
        findings.problem(
            "metadata.name",
            "expected at most 63 lower-case letters and digits, with `-` or `.` between them",
        );
    }
}

impl Candidate {
    /// Equal for two candidates if their trials differ at most in the loads that they list.
    pub fn setup_key(&self) -> &str {
        let without_loads = |traffic: Traffic| Traffic {
            concurrency: traffic.concurrency.as_ref().map(|_| Vec::new()),
            concurrency_per_replica: traffic.concurrency_per_replica.as_ref().map(|_| Vec::new()),
            rate: traffic.rate.as_ref().map(|_| Vec::new()),
            trace_speed: traffic.trace_speed.as_ref().map(|_| Vec::new()),
            ..traffic
        };
        self.setup_key.get_or_init(|| hash(what_is_measured("", self, 0, without_loads)))
    }
}

fn what_is_measured(
    sweep: &str,
    candidate: &Candidate,
    repeat: u32,
    edit: fn(Traffic) -> Traffic,
) -> Value {
    let (spec, variant) = (&candidate.common.spec, &candidate.variant);
    let scenarios: Vec<Value> = variant
        .scenarios
        .iter()
        .map(|scenario| {
            json!([
                scenario.name,
                edit(Traffic { timeout: None, stall_timeout: None, ..scenario.written.clone() })
            ])
        })
        .collect();
    // Every field is named, so that a new one cannot be left out of the hash by mistake.
    let Layout {
        name: layout,
        tp,
        pp,
        dp,
        ep,
        replicas,
        gpus_per_replica,
        nodes,
        prefill,
        decode,
        router,
    } = &candidate.layout;
    let sides = spec.layouts.get(candidate.layout_index).into_iter().flat_map(layouts::sides);
    let sides =
        sides.zip([prefill, decode]).map(|((_, side), shape)| json!([shape, side.args, side.env]));
    let router = router.as_ref().zip(candidate.router.as_ref()).map(|(choice, own)| {
        json!([choice, Router { kind: None, policy: None, health: None, ..own.written.clone() }])
    });
    let parts = candidate.parts.iter().filter(|part| part.is_in_name && part.only_for.is_none());
    let args: Vec<&String> = parts.flat_map(|part| &part.words).collect();
    // How the results are ranked can change without measuring them again.
    let Objective { slo, search, .. } = spec.objective();
    let precision = spec.objective().precision();
    let early_stop = precision.map(|_| EarlyStop { precision, drop_losers: None });
    let measured_by = Objective { slo, search, early_stop, ..Objective::default() };
    let mut written = json!({
        "sweep": sweep,
        "repeat": repeat,
        "screenedFor": candidate.screened_for,
        "resource": Some(candidate.devices().name()).filter(|resource| *resource != SweepSpec::DEFAULT_RESOURCE),
        "deviceClass": candidate.devices().class(),
        "layout": [layout, tp, pp, replicas, gpus_per_replica],
        "nodes": Some(*nodes).filter(|nodes| *nodes > 1),
        "dp": dp.filter(|dp| *dp > 1),
        "ep": ep.filter(|ep| *ep),
        "sides": Vec::from_iter(sides),
        "router": router,
        "variant": variant.name,
        "matrix": candidate.matrix,
        "engine": Some(variant.engine).filter(|engine| *engine != Engine::Custom),
        "image": variant.image,
        "model": variant.model,
        "command": variant.command.iter().map(ToString::to_string).collect::<Vec<_>>(),
        "args": args,
        "env": candidate.env,
        "resourcesPerGpu": spec.server.resources_per_gpu,
        "podTemplate": spec.server.pod_template,
        "variantTemplate": variant.written(spec).and_then(|written| written.pod_template.as_ref()),
        "scenarios": scenarios,
        "clients": variant.workload.clients,
        "clientImage": variant.workload.image,
        "objective": measured_by,
        "clientTemplate": variant.workload.pod_template,
    });
    if let Some(fields) = written.as_object_mut() {
        fields.retain(|_, value| !(value.is_null() || *value == json!([]) || *value == json!({})));
    }
    written
}

pub fn trial_name(sweep: &str, candidate: &Candidate, repeat: u32) -> String {
    let written = what_is_measured(sweep, candidate, repeat, |traffic| traffic);
    let (variant, layout) = (&candidate.variant, &candidate.layout.name);
    let variant_name = if variant.name == "default" { "" } else { &variant.name };
    let kind = match repeat {
        _ if candidate.is_screening() => "s".into(),
        0 => String::new(),
        _ => format!("r{repeat}"),
    };
    let readable = format!("{sweep} {layout} {variant_name} {kind}").to_ascii_lowercase();
    let words: Vec<&str> = readable
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    let mut prefix = words.join("-");
    prefix.truncate(MAX_NAME_LENGTH - HASH_LENGTH - 1);
    format!("{}-{}", prefix.trim_end_matches('-'), hash(written))
}

/// Covers the settings that cannot change a measurement but can prevent one. Defaults are left
/// out, so that an upgrade which adds or changes one retries nothing.
pub fn retry_key(
    spec: &SweepSpec,
    variant: &VariantPlan,
    router: Option<&RouterPlan>,
    retry: &str,
) -> String {
    let limits = |spec: &SweepSpec| {
        let server = &spec.server;
        json!({
            "port": server.port,
            "health": server.health,
            "stop": server.stop,
            "idleGpuMemory": server.idle_gpu_memory,
            "placement": spec.placement,
            "output": spec.output,
            "cache": server.cache,
        })
    };
    let defaults = SweepSpec {
        server: Default::default(),
        placement: Default::default(),
        output: None,
        ..spec.clone()
    };
    let timeouts: Vec<_> = variant
        .scenarios
        .iter()
        .map(|scenario| (scenario.written.timeout, scenario.written.stall_timeout))
        .collect();
    let changed = json_patch::diff(&limits(&defaults), &limits(spec));
    let always = [json!(retry), json!(changed), json!(timeouts)];
    let of_router = router.and_then(|router| router.written.health.as_ref());
    let of_quality = spec.quality.as_ref().map(|quality| json!(quality.without_limits()));
    hash(
        always.into_iter().chain(of_router.map(|health| json!(health))).chain(of_quality).collect(),
    )
}

/// Covers what can change a trial's answers. It is no part of the trial's name, so an edit to it
/// asks the questions again and keeps the points.
pub fn quality_settings(spec: &SweepSpec) -> Option<String> {
    let mut asked = spec.quality.as_ref()?.without_limits();
    (asked.timeout, asked.concurrency) = (None, None);
    Some(hash(json!(asked)))
}

fn hash(mut value: Value) -> String {
    value.sort_all_objects();
    let mut hex = format!("{:x}", Sha256::digest(format!("{VERSION} {value}")));
    hex.truncate(HASH_LENGTH);
    hex
}
