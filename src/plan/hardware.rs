//! What a variant's servers run on, and whether each variant has the price that its ranking needs.

use std::{collections::BTreeMap, sync::Arc};

use k8s_openapi::{DeepMerge, api::core::v1::PodTemplateSpec};

use super::{Findings, SERVER_CONTAINER, templates};
use crate::api::spec::{Amount, DeviceRequest, Object, RankBy, SweepSpec, Variant};

const SERVER_TEMPLATE: &str = "spec.server.podTemplate";

#[derive(Clone, Debug)]
pub struct Hardware {
    pub devices: DeviceRequest,
    /// The servers' pod template, which also says which nodes they may use.
    pub template: PodTemplateSpec,
    pub resources_per_gpu: BTreeMap<String, Amount>,
    /// A GPU that has no more memory in use than this counts as free.
    pub idle_gpu_bytes: u64,
}

/// One for each variant, or for the default one. Variants that ask for the same share one value.
pub fn resolve(spec: &SweepSpec, findings: &mut Findings) -> Vec<Arc<Hardware>> {
    let common = common(spec, findings);
    note_a_queue_label(spec, &common, findings);
    if spec.variants.is_empty() {
        return vec![Arc::new(common)];
    }
    let mut all: Vec<Arc<Hardware>> = Vec::new();
    for (index, variant) in spec.variants.iter().enumerate() {
        let own = overlaid(&common, spec, variant, &format!("spec.variants[{index}]"), findings);
        let same = all
            .iter()
            .find(|other| (&other.devices, &other.template) == (&own.devices, &own.template));
        all.push(same.cloned().unwrap_or_else(|| Arc::new(own)));
    }
    check_prices(spec, &common, &all, findings);
    all
}

fn note_a_queue_label(spec: &SweepSpec, common: &Hardware, findings: &mut Findings) {
    let mut labels = common.template.metadata.iter().flat_map(|own| own.labels.iter().flatten());
    let names_a_queue =
        |name: &str| ["kueue.x-k8s.io/queue-name", "kai.scheduler/queue"].contains(&name);
    if spec.placement.queue.is_none()
        && let Some((name, _)) = labels.find(|(name, _)| names_a_queue(name))
    {
        findings.note(format!("with the label {name}, each pod waits in the queue by itself; set placement.queue to have a trial admitted whole"));
    }
}

fn common(spec: &SweepSpec, findings: &mut Findings) -> Hardware {
    let (server, devices) = (&spec.server, spec.devices());
    let written = Some(&*spec.resource).filter(|name| *name != SweepSpec::DEFAULT_RESOURCE);
    check_resource(written, &devices, "spec", findings);
    if server.resources_per_gpu.contains_key(devices.name()) {
        findings.problem(
            format!("spec.server.resourcesPerGpu.{}", devices.name()),
            "this is spec.resource, whose amount the layout sets",
        );
    }
    let mut amount = |text: &str, field: String| {
        Amount::parse(text).unwrap_or_else(|message| {
            findings.problem(field, message);
            Amount::default()
        })
    };
    let idle = amount(&server.idle_gpu_memory, "spec.server.idleGpuMemory".into());
    let resources_per_gpu = server.resources_per_gpu.iter().map(|(name, each)| {
        (name.clone(), amount(&each.to_string(), format!("spec.server.resourcesPerGpu.{name}")))
    });
    Hardware {
        idle_gpu_bytes: idle.units(),
        resources_per_gpu: resources_per_gpu.collect(),
        template: template(server.pod_template.as_ref(), &devices, SERVER_TEMPLATE, findings),
        devices,
    }
}

fn overlaid(
    common: &Hardware,
    spec: &SweepSpec,
    variant: &Variant,
    field: &str,
    findings: &mut Findings,
) -> Hardware {
    let mut own = common.clone();
    if let Some(devices) = variant.devices() {
        check_resource(variant.resource.as_deref(), &devices, field, findings);
        own.devices = devices;
        // The cores that go with each GPU of the other variants are this one's devices.
        own.resources_per_gpu.remove(own.devices.name());
        // The server's template may not ask for this resource either.
        template(spec.server.pod_template.as_ref(), &own.devices, SERVER_TEMPLATE, findings);
    }
    let field = format!("{field}.podTemplate");
    merge(
        &mut own.template,
        template(variant.pod_template.as_ref(), &own.devices, &field, findings),
    );
    own
}

/// As Kubernetes merges, except that it would replace the selector and the tolerations whole. A
/// variant that names its GPU model would then leave the nodes that the server is confined to.
fn merge(template: &mut PodTemplateSpec, mut overlay: PodTemplateSpec) {
    if let (Some(base), Some(own)) = (&template.spec, &mut overlay.spec) {
        if let Some(selector) = &mut own.node_selector {
            let inherited = base.node_selector.clone().into_iter().flatten();
            *selector = inherited.chain(std::mem::take(selector)).collect();
        }
        if let Some(tolerations) = &mut own.tolerations {
            tolerations.splice(..0, base.tolerations.iter().flatten().cloned());
        }
    }
    template.merge_from(overlay);
}

/// `owner` is the field that has `resource` and `deviceClass`.
fn check_resource(
    resource: Option<&str>,
    devices: &DeviceRequest,
    owner: &str,
    findings: &mut Findings,
) {
    let message = match (resource, devices) {
        (Some(_), DeviceRequest::Class(_)) => "set only one of resource and deviceClass",
        (_, DeviceRequest::ExtendedResource(name)) if !name.contains('/') => {
            "expected `cpu` or an extended resource such as nvidia.com/gpu"
        }
        _ => return,
    };
    findings.problem(format!("{owner}.resource"), message);
}

fn template(
    written: Option<&Object>,
    devices: &DeviceRequest,
    field: &str,
    findings: &mut Findings,
) -> PodTemplateSpec {
    templates::pod_template(written, SERVER_CONTAINER, devices.name(), field, findings)
}

impl Hardware {
    fn chooses_the_same_gpus(&self, other: &Self) -> bool {
        let nodes = |hardware: &Self| {
            let pod = hardware.template.spec.clone().unwrap_or_default();
            (pod.node_selector, pod.affinity.and_then(|affinity| affinity.node_affinity))
        };
        self.devices == other.devices && nodes(self) == nodes(other)
    }
}

fn check_prices(
    spec: &SweepSpec,
    common: &Hardware,
    hardware: &[Arc<Hardware>],
    findings: &mut Findings,
) {
    let (objective, written) = (spec.objective(), spec.objective.clone().unwrap_or_default());
    for (index, (variant, own)) in spec.variants.iter().zip(hardware).enumerate() {
        let name = &variant.name;
        match (variant.price_per_gpu_hour, objective.price_per_gpu_hour) {
            (None, None) if objective.rank_by == Some(RankBy::Cost) => findings.problem(
                format!("spec.variants[{index}].pricePerGpuHour"),
                "needed for rankBy: cost; or set objective.pricePerGpuHour",
            ),
            (None, None) if objective.has_variant_prices() => findings.note(format!(
                "variant {name} has no pricePerGpuHour, so it has no cost, and the ranking is not by cost"
            )),
            (None, Some(price)) if !own.chooses_the_same_gpus(common) => findings.note(format!(
                "variant {name} chooses its own GPUs but not their price, so it has the objective's, {price}"
            )),
            _ => {}
        }
    }
    if (written.across_variants, objective.across_variants) == (None, Some(false)) {
        findings.note("the variants differ in model or workload, so each has a ranking of its own; objective.acrossVariants: true ranks them in one table".into());
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::plan::{Plan, tests::planned};

    fn with(variants: &str, rest: &str) -> Result<Plan, String> {
        planned(&format!(
            "gpus: 1, variants: [{variants}], {rest}
             server: {{engine: simulated, resourcesPerGpu: {{cpu: 4}}, podTemplate: {{spec: {{
                nodeSelector: {{pool: gpu, model: H100}}, tolerations: [{{key: a}}],
                containers: [{{name: server, env: [{{name: A, value: a}}], resources: {{limits: {{a/nic: '1'}}}}}}]}}}}}}"
        ))
    }

    #[test]
    fn a_variant_overlays_the_servers_hardware() {
        let own = "podTemplate: {spec: {nodeSelector: {model: L40S}, tolerations: [{key: b}], containers: [{name: server, env: [{name: B, value: b}]}]}}";
        let variants = format!(
            "{{name: a}}, {{name: b, {own}}}, {{name: c, {own}}}, {{name: d, resource: cpu}}"
        );
        let plan = with(&variants, "").unwrap();
        let all = Vec::from_iter(plan.variants().map(|variant| &variant.hardware));
        let pod = json!(all[1].template.spec);
        assert_eq!(pod["nodeSelector"], json!({"pool": "gpu", "model": "L40S"}));
        assert_eq!(pod["tolerations"], json!([{"key": "a"}, {"key": "b"}]));
        assert_eq!(
            pod["containers"][0]["env"],
            json!([{"name": "A", "value": "a"}, {"name": "B", "value": "b"}])
        );
        assert!(Arc::ptr_eq(all[1], all[2]) && !Arc::ptr_eq(all[0], all[1]));
        assert!(all[3].devices.is_cores() && all[3].resources_per_gpu.is_empty());
        assert_eq!(plan.spec.device_unit(), "device");
    }

    #[test]
    fn other_hardware_is_measured_again_and_another_price_is_not() {
        let name = |fields: &str| {
            with(&format!("{{name: v, {fields}}}"), "").unwrap().trial(0, 0).name.clone()
        };
        assert_eq!(name("pricePerGpuHour: 2, resource: nvidia.com/gpu"), name(""));
        assert_ne!(name("resource: amd.com/gpu"), name(""));
        assert_ne!(name("deviceClass: gpu.nvidia.com"), name(""));
        assert_ne!(name("deviceClass: cpu"), name("resource: cpu"));
        assert_ne!(name("podTemplate: {spec: {nodeSelector: {model: L40S}}}"), name(""));
    }

    #[test]
    fn variants_with_prices_are_ranked_by_cost_and_together_if_they_do_the_same_work() {
        let (cost, priced) = (Some(RankBy::Cost), "objective: {pricePerGpuHour: 3},");
        for (first, rest, rank_by, across, note) in [
            ("pricePerGpuHour: 3", "", cost, Some(true), ""),
            ("", priced, cost, Some(true), ""),
            ("", "", None, None, "variant a has no pricePerGpuHour"),
            ("model: other", priced, cost, Some(false), "each has a ranking of its own"),
            ("resource: amd.com/gpu", priced, cost, Some(true), "chooses its own GPUs but not"),
            (
                "pricePerGpuHour: 3",
                "objective: {rankBy: gpu, acrossVariants: false},",
                Some(RankBy::Gpu),
                Some(false),
                "",
            ),
        ] {
            let plan =
                with(&format!("{{name: a, {first}}}, {{name: b, pricePerGpuHour: 1}}"), rest)
                    .unwrap();
            let (objective, notes) = (plan.spec.objective(), plan.notes.concat());
            assert_eq!(
                (objective.rank_by, objective.across_variants),
                (rank_by, across),
                "{first}"
            );
            assert!(
                notes.contains(note) && notes.is_empty() == note.is_empty(),
                "{first}: {notes}"
            );
        }
    }

    #[test]
    fn bad_hardware_is_refused_by_its_field() {
        for (fields, rest, error) in [
            ("resource: gpu", "", "spec.variants[1].resource: expected `cpu`"),
            ("resource: a/gpu, deviceClass: gpu.a", "", "spec.variants[1].resource: set only one"),
            ("", "resource: a/gpu, deviceClass: gpu.a,", "spec.resource: set only one"),
            ("deviceClass: nvidia.com/gpu", "", "spec.variants[1].deviceClass"),
            ("resource: a/nic", "", "spec.server.podTemplate.spec.containers[0].resources"),
            (
                "podTemplate: {spec: {nodeName: x}}",
                "",
                "spec.variants[1].podTemplate.spec.nodeName",
            ),
            ("podTemplate: {spec: {nodeSelecter: {}}}", "", "did you mean `nodeSelector`?"),
            ("pricePerGpuHour: 0", "", "spec.variants[1].pricePerGpuHour: found 0"),
            ("", "objective: {rankBy: cost},", "spec.variants[1].pricePerGpuHour: needed"),
            ("resource: cpu", "objective: {rankBy: energy},", "measured for GPUs only"),
        ] {
            let variants = format!("{{name: a, pricePerGpuHour: 1}}, {{name: b, {fields}}}");
            let found = with(&variants, rest).unwrap_err();
            assert!(found.contains(error), "{fields}: {found}");
        }
    }
}
