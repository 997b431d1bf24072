//! Refuses a layout that a candidate's engine, router or workload cannot run.

use super::{Candidate, Findings, Network, RouterPlan};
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
    note_idle_policy(candidate, router, findings);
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

fn note_idle_policy(candidate: &Candidate, router: &RouterPlan, findings: &mut Findings) {
    let has_choice = candidate.topology.groups().iter().any(|group| group.replicas > 1)
        || candidate.ranks_to_route_to(router).is_some();
    if let Some(policy) = router.written.policy.as_ref().filter(|_| !has_choice) {
        findings.note(format!(
            "layout {} gives the router no choice of replicas, so `{policy}` changes nothing there",
            candidate.layout.name
        ));
    }
}
