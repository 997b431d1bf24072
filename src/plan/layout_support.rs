//! Refuses a layout that a candidate's engine, router or workload cannot run.

use super::{Candidate, Findings, Network, layouts, policy_notes, server_settings::flags_with};
use crate::{
    api::{spec::RouterKind, topology::ServerId},
    engines,
};

pub fn check(candidate: &Candidate, findings: &mut Findings) {
    let Candidate { layout, variant, topology, .. } = candidate;
    let field = match candidate.common.spec.layouts.is_empty() {
        true => "spec.layouts".into(),
        false => format!("spec.layouts[{}]", candidate.layout_index),
    };
    let cannot_run = format!("engine {} cannot run layout {}", variant.engine, layout.name);
    let unsupported = |server: ServerId| match variant.preset() {
        Some(preset) => Some((server, preset.unsupported(topology.group(server))?.into())),
        None => Some((server, unused_variable(candidate, server)?)),
    };
    if let Some((server, why)) = topology.first_servers().find_map(unsupported) {
        let side = if server.role.is_both() { String::new() } else { format!(".{}", server.role) };
        return findings.problem(format!("{field}{side}"), format!("{cannot_run}: {why}"));
    }
    if let Some(flag) =
        topology.first_servers().find_map(|server| unasked_experts(candidate, server))
    {
        let message = format!(
            "`{flag}` would give layout {} expert parallelism, which its name denies; remove the flag, and set `ep` in the layouts that should have it",
            layout.name
        );
        findings.problem(&field, message);
    }
    let Some(router) = &candidate.router else { return };
    if layout.is_disaggregated() {
        let pairs = variant.preset().map(|preset| preset.disaggregation_routers);
        let kind = router.choice.kind;
        if let Some(able @ [own, ..]) = pairs
            && kind != RouterKind::Custom
            && !able.contains(&kind)
        {
            let why =
                format!("the {kind} router cannot pair its two sides; set router.kind to {own}");
            findings.problem(&field, format!("{cannot_run}: {why}"));
        }
        let mut apis = variant.scenarios.iter().map(|scenario| scenario.shape.api);
        if let Some(api) = apis.find(|api| !api.counts_tokens() && !api.descriptor().runs_program) {
            findings
                .problem(&field, format!("`api: {api}` has no decoding to separate from prefill"));
        }
    }
    policy_notes::add(candidate, router, findings);
}

/// A command that starts a known engine directly has no other way to learn the layout. A script
/// can read the environment.
fn unused_variable(candidate: &Candidate, server: ServerId) -> Option<String> {
    let (group, command) =
        (candidate.topology.group(server), candidate.command(server, Network::Own));
    engines::started_by(&command)?;
    let has =
        |texts: &[&str]| command.iter().any(|word| texts.iter().any(|text| word.contains(text)));
    let lacks = [
        (
            "dp",
            group.dp > 1
                && !has(&["SWEEP_DP", "data-parallel", "data_parallel", "-dp", "_dp", "--config"]),
        ),
        ("ep", group.ep && !has(&["SWEEP_EP", "expert", "-ep", "--config"])),
    ];
    let (field, _) = lacks.into_iter().find(|(_, lacks)| *lacks)?;
    Some(format!("it sets `{field}`, but server.command has no flag for that; add one to its args"))
}

/// A sweep that never writes `ep` may leave expert parallelism to the engine's own flag.
fn unasked_experts(candidate: &Candidate, server: ServerId) -> Option<&'static str> {
    let mut shapes = candidate.common.spec.layouts.iter().flat_map(|layout| {
        layouts::sides(layout).map(|(_, side)| side.shape).chain([layout.shape])
    });
    if candidate.topology.group(server).ep || !shapes.any(|shape| shape.ep.is_some()) {
        return None;
    }
    let settings = candidate.settings_of(server);
    let is_on = |flag: &&str| settings.value(&[flag]).is_some_and(|value| value != "1");
    flags_with(|roles| roles.expert_parallel).into_iter().find(is_on)
}
