//! Reads the parts of a spec that are Kubernetes' own types.

use k8s_openapi::api::core::v1::{PodTemplateSpec, Volume};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Findings;
use crate::api::spec::{Object, SweepSpec, Vendor};

pub const SERVER_CONTAINER: &str = "server";
pub const ROUTER_CONTAINER: &str = "router";
pub const CLIENT_CONTAINER: &str = "client";

/// A pod template whose container of the given name is ours.
pub fn pod_template(
    written: Option<&Object>,
    ours: &str,
    resource: &str,
    field: &str,
    findings: &mut Findings,
) -> PodTemplateSpec {
    let template: PodTemplateSpec =
        written.map(|written| typed(written, field, findings)).unwrap_or_default();
    let Some(spec) = &template.spec else { return template };
    if spec.node_name.is_some() {
        findings.problem(
            format!("{field}.spec.nodeName"),
            "bypasses the scheduler; use nodeSelector with kubernetes.io/hostname",
        );
    }
    if spec.restart_policy.as_deref().is_some_and(|policy| policy != "Never") {
        findings.problem(
            format!("{field}.spec.restartPolicy"),
            "must be Never, or a crash would go unnoticed",
        );
    }
    for (index, container) in spec.containers.iter().enumerate() {
        let field = format!("{field}.spec.containers[{index}]");
        if container.name != ours {
            if container.image.is_none() {
                findings.problem(
                    format!("{field}.name"),
                    format!("expected `{ours}`, or a container of your own with an image"),
                );
            }
            continue;
        }
        if container.command.is_some() || container.args.is_some() {
            let of = if ours == ROUTER_CONTAINER { ours } else { SERVER_CONTAINER };
            findings.problem(&field, format!("gpusweep sets this container's command and args; the {of}'s go in {of}.command and {of}.args"));
        }
        if ours == CLIENT_CONTAINER {
            continue;
        }
        if container.image.is_some() {
            findings.problem(format!("{field}.image"), format!("use {ours}.image"));
        }
        let mut names = container.env.iter().flatten().map(|variable| &variable.name);
        if let Some(name) = names.find(|name| Vendor::any_chooses_gpus_by(name)) {
            let message = format!("cannot set {name}: the layout chooses each replica's GPUs");
            findings.problem(format!("{field}.env"), message);
        }
        let resources = container
            .resources
            .iter()
            .flat_map(|resources| [&resources.requests, &resources.limits]);
        if resources.flatten().any(|amounts| amounts.contains_key(resource)) {
            let message = match ours {
                ROUTER_CONTAINER => format!("a router takes no {resource}"),
                _ => format!("the layout sets {resource}"),
            };
            findings.problem(format!("{field}.resources"), message);
        }
    }
    template
}

pub fn output_volume(spec: &SweepSpec, findings: &mut Findings) -> Option<Volume> {
    Some(volume(&spec.output.as_ref()?.volume, "spec.output.volume", findings))
}

pub fn cache_volume(spec: &SweepSpec, findings: &mut Findings) -> Option<Volume> {
    let (cache, field) = (spec.server.cache.as_ref()?, "spec.server.cache.volume");
    let volume = volume(cache.volume.as_ref()?, field, findings);
    if !cache.reuse {
        findings.problem(field, "is not used with `reuse: false`; remove one of the two");
    } else if volume.empty_dir.is_some() || volume.ephemeral.is_some() {
        findings.problem(field, "would end with each pod; use a persistentVolumeClaim");
    }
    Some(volume)
}

fn volume(written: &Object, field: &str, findings: &mut Findings) -> Volume {
    let volume: Volume = typed(written, field, findings);
    if volume == (Volume { name: volume.name.clone(), ..Volume::default() }) {
        findings.problem(field, "needs a source, such as persistentVolumeClaim");
    }
    volume
}

fn typed<T: DeserializeOwned + Default>(
    written: &Object,
    field: &str,
    findings: &mut Findings,
) -> T {
    let mut unknown = Vec::new();
    let mut on_unknown = |path: serde_ignored::Path<'_>| unknown.push(spelled(&path));
    let parsed = serde_path_to_error::deserialize(serde_ignored::Deserializer::new(
        Value::Object(written.0.clone()),
        &mut on_unknown,
    ));
    for path in unknown {
        findings.problem(format!("{field}{path}"), "unknown field");
    }
    parsed.unwrap_or_else(|error| {
        findings.problem(format!("{field}.{}", error.path()), error.inner().to_string());
        T::default()
    })
}

fn spelled(path: &serde_ignored::Path<'_>) -> String {
    use serde_ignored::Path;
    match path {
        Path::Root => String::new(),
        Path::Seq { parent, index } => format!("{}[{index}]", spelled(parent)),
        Path::Map { parent, key } => format!("{}.{key}", spelled(parent)),
        Path::Some { parent }
        | Path::NewtypeStruct { parent }
        | Path::NewtypeVariant { parent } => spelled(parent),
    }
}
