//! The parts of a spec that `gpusweep run` ignores, and the specs that it must refuse as a result.

use std::collections::HashMap;

use crate::{
    api::spec::{Placement, Problem},
    plan::Plan,
};

/// Returns notes for the user.
pub fn check(plan: &Plan) -> Result<Vec<String>, Vec<Problem>> {
    let spec = &plan.spec;
    let mut problems = Vec::new();
    // By what has an effect on one machine, the first variant like that and its ignored settings.
    let mut first_alike = HashMap::new();
    for candidate in plan.candidates() {
        let variant = &candidate.variant;
        let mut problem = |field: &str, message: String| {
            let problem = Problem::new(field, message);
            if !problems.contains(&problem) {
                problems.push(problem);
            }
        };
        if let Some(first) = plan.variants().next()
            && first.hardware.devices.is_cores() != candidate.devices().is_cores()
        {
            let message = format!(
                "one machine runs a sweep on GPUs or on cores, and variant {} uses the other; write a sweep for each",
                first.name
            );
            problem(&format!("{}.resource", variant.field), message);
        }
        let mut environment = candidate.all_variables();
        for variable in &mut environment {
            let Some(source) = variable.value_from.take() else { continue };
            let optional = source
                .secret_key_ref
                .and_then(|key| key.optional)
                .or(source.config_map_key_ref.and_then(|key| key.optional));
            if optional != Some(true) && std::env::var_os(&variable.name).is_none() {
                problem(
                    &candidate.field_of_variable(&variable.name),
                    format!(
                        "{0} has a valueFrom, so one machine reads it from the environment; export {0}",
                        variable.name
                    ),
                );
            }
        }
        if let Some(name) =
            variant.api_key_variable().filter(|name| std::env::var_os(name).is_none())
        {
            problem(
                "spec.workload.apiKey",
                format!("one machine reads the key from the environment; export {name}"),
            );
        }
        let shapes: Vec<_> =
            variant.scenarios.iter().map(|scenario| format!("{scenario:?}")).collect();
        let effective = format!(
            "{:?}",
            (
                &candidate.layout.name,
                &candidate.matrix,
                candidate.all_commands(),
                &candidate.layout.router,
                &variant.model,
                environment,
                shapes,
                candidate.clients(),
                candidate.devices().is_cores()
            )
        );
        let ignored = (
            variant.image.clone(),
            variant.client_image(),
            variant.client_template.clone(),
            (&variant.hardware.devices, &variant.hardware.template),
            candidate.all_variables(),
            candidate.router.as_ref().map(|router| (router.image.clone(), router.template.clone())),
        );
        let (other, other_ignored) =
            first_alike.entry(effective).or_insert((&variant.name, ignored.clone()));
        if *other_ignored != ignored {
            let message = format!(
                "differs from variant {other} only in its image, resource, pod settings or valueFrom, which one machine ignores"
            );
            problem(&variant.field, message);
        }
    }
    if !problems.is_empty() {
        return Err(problems);
    }
    let routers = || plan.candidates().filter_map(|candidate| candidate.router.as_ref());
    let ignored: Vec<&str> = [
        (
            "image",
            plan.candidates().any(|candidate| {
                candidate.variant.image.is_some() || candidate.variant.client_image().is_some()
            }),
        ),
        ("server.podTemplate", spec.server.pod_template.is_some()),
        (
            "the hardware that variants choose",
            spec.all_devices().len() > 1
                || spec.variants.iter().any(|it| it.pod_template.is_some()),
        ),
        ("deviceClass", spec.device_class.is_some()),
        ("server.cache", spec.server.cache.is_some()),
        ("server.resourcesPerGpu", !spec.server.resources_per_gpu.is_empty()),
        (
            "workload.podTemplate",
            plan.candidates()
                .any(|candidate| candidate.variant.client_template != Default::default()),
        ),
        (
            "the network between layouts[].nodes",
            plan.candidates().any(|candidate| candidate.layout.nodes > 1),
        ),
        ("router.podTemplate", routers().any(|router| router.template != Default::default())),
        ("placement", spec.placement != Placement::default()),
        ("output", spec.output.is_some()),
    ]
    .into_iter()
    .filter_map(|(field, set)| set.then_some(field))
    .collect();
    Ok(if ignored.is_empty() {
        Vec::new()
    } else {
        vec![format!("one machine ignores {}", ignored.join(", "))]
    })
}
