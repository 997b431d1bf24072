//! Crosses layouts, variants and matrix cells, and drops what is excluded.

use std::{collections::HashSet, sync::Arc};

use super::{
    Candidate, Findings, Network, RouterPlan, Scenario, identity, layout_support, layouts,
    pairing::{CandidateId, Pairing, values_of_cell},
    ports, router,
    space::Space,
    variants::{self, VariantPlan},
};
use crate::{
    api::{
        spec::{Axis, Exclusion, Problem, RankBy, Scalar, SweepSpec, Variant, suggestion},
        status::Layout,
        topology::Topology,
    },
    protocol::{Length, MAX_CONFIG_BYTES},
};

const MAX_TRIALS: usize = 10_000;
/// The most that a tuned sweep may search. It also bounds the work of planning a grid that excludes
/// most of what it crosses.
const MAX_CROSSED: usize = 100_000;

/// The space, and the candidates of it that [`Plan::candidates`](super::Plan::candidates) lists.
pub fn resolve(
    sweep: &str,
    spec: &Arc<SweepSpec>,
    retry: &str,
    findings: &mut Findings,
) -> (Space, Vec<CandidateId>) {
    let layouts = layouts::resolve(spec, findings);
    let mut common = variants::common(spec, findings);
    let variants = variants::resolve(spec, findings);
    let routers: Vec<Option<Arc<RouterPlan>>> = variants
        .iter()
        .map(|variant| router::resolve(spec, variant, &layouts, findings).map(Arc::new))
        .collect();
    check_exclusions(&spec.exclude, &layouts, &variants, findings);
    let each = variants.iter().map(|variant| cell_count(&variant.matrix));
    let crossed = each.fold(0, usize::saturating_add).saturating_mul(layouts.len());
    if crossed > MAX_CROSSED {
        let limit = format!(
            "the limit is {MAX_TRIALS} trials, or {MAX_CROSSED} candidates with objective.tune"
        );
        findings.problem("spec.matrix", format!("the axes cross to {crossed} candidates; {limit}"));
    }

    let has_router = |variant: &Variant| variant.router.is_some();
    let mut pairings: Vec<Pairing> = Vec::new();
    for (layout_index, layout) in
        layouts.iter().enumerate().filter(|_| findings.problems.is_empty())
    {
        for (variant, router) in variants.iter().zip(&routers) {
            let is_routed = spec.router.is_some()
                || variant.written(spec).is_some_and(has_router)
                || layout.is_disaggregated();
            let router = router.clone().filter(|_| is_routed);
            let choice = router.as_ref().map(|own| own.choice.clone());
            let pairing = Pairing {
                layout: Layout { router: choice, ..layout.clone() },
                layout_index,
                variant: variant.clone(),
                retry_key: identity::retry_key(spec, variant, router.as_deref(), retry),
                router,
                first: pairings.last().map_or(0, |last| last.ids().end),
                cells: cells_left(&spec.exclude, layout, variant),
            };
            pairings.extend(Some(pairing).filter(|pairing| !pairing.cells.is_empty()));
        }
    }
    let may_route = spec.router.is_some() || spec.variants.iter().any(has_router);
    let topologies = layouts.iter().map(|layout| {
        Topology::new(layout.topology().groups().into(), may_route || layout.is_disaggregated())
    });
    let screened = pairings.iter().filter(|_| spec.tune().is_some()).map(Pairing::screening_layout);
    common.ports_per_trial = ports::per_trial(spec.gpus, topologies, screened);

    let space = Space::new(sweep, Arc::new(common), pairings);
    let listed =
        if findings.problems.is_empty() { list(&space, spec, findings) } else { Vec::new() };
    check(&Vec::from_iter(listed.iter().map(|id| space.candidate(*id).clone())), spec, findings);
    (space, listed)
}

/// Empty if there would be too many, since each candidate has a copy of the arguments.
fn list(space: &Space, spec: &SweepSpec, findings: &mut Findings) -> Vec<CandidateId> {
    let (listed, measured) = match spec.tune() {
        Some(tune) => (space.covering(), tune.finalists().min(space.count())),
        None => (Vec::from_iter(0..space.count()), space.count()),
    };
    let trials = measured.saturating_mul(spec.repeats as usize);
    if space.count() == 0 {
        findings.problem("spec.exclude", "every candidate is excluded");
    } else if trials > MAX_TRIALS {
        let advice = if measured > MAX_TRIALS { "; set objective.tune to search them" } else { "" };
        let message = format!("the sweep has {trials} trials; the limit is {MAX_TRIALS}{advice}");
        findings.problem("spec", message);
    } else if listed.len() > 2 * MAX_TRIALS {
        let message = format!(
            "it takes {} candidates to check every layout, variant and matrix value; the limit is {}",
            listed.len(),
            2 * MAX_TRIALS
        );
        findings.problem("spec", message);
    } else {
        return listed;
    }
    Vec::new()
}

fn cell_count(matrix: &[Axis]) -> usize {
    matrix.iter().map(|axis| axis.values.len()).fold(1, usize::saturating_mul)
}

/// The numbers of the matrix cells that no exclusion covers.
fn cells_left(exclusions: &[Exclusion], layout: &Layout, variant: &VariantPlan) -> Vec<u32> {
    let axes = &variant.matrix;
    let as_indices = |(key, value): (&String, &Scalar)| {
        let (axis, value) = (axes.iter().position(|axis| axis.key() == key)?, value.to_string());
        Some((axis, axes[axis].values.iter().position(|own| own.to_string() == value)?))
    };
    let excluded: Vec<Vec<(usize, usize)>> = exclusions
        .iter()
        .filter(|exclusion| variant.is_named_by(exclusion, layout))
        .filter_map(|exclusion| exclusion.matrix.iter().map(as_indices).collect())
        .collect();
    let is_left = |cell: &u32| {
        let values = values_of_cell(axes, *cell as usize);
        !excluded.iter().any(|all| all.iter().all(|(axis, value)| values[*axis] == *value))
    };
    (0..cell_count(axes) as u32).filter(is_left).collect()
}

/// A misspelt name would exclude nothing, and spend GPU hours on what the user ruled out.
fn check_exclusions(
    exclusions: &[Exclusion],
    layouts: &[Layout],
    variants: &[Arc<VariantPlan>],
    findings: &mut Findings,
) {
    let axes = || variants.iter().flat_map(|variant| &variant.matrix);
    for (index, exclusion) in exclusions.iter().enumerate() {
        let field = format!("spec.exclude[{index}]");
        if exclusion.layout.is_none() && exclusion.variant.is_none() && exclusion.matrix.is_empty()
        {
            findings.problem(&field, "needs a variant, a layout or matrix values");
        }
        let mut known = |key: &str, name: &str, names: Vec<String>| {
            let found = names.iter().any(|known| known == name);
            if !found {
                let nearest = suggestion(name, names.iter().map(String::as_str));
                findings.problem(
                    format!("{field}.{key}"),
                    format!("`{name}` matches nothing; {nearest}"),
                );
            }
            found
        };
        if let Some(name) = &exclusion.layout {
            known("layout", name, layouts.iter().map(|layout| layout.name.clone()).collect());
        }
        if let Some(name) = &exclusion.variant {
            known("variant", name, variants.iter().map(|variant| variant.name.clone()).collect());
        }
        for (key, value) in &exclusion.matrix {
            if known("matrix", key, axes().map(|axis| axis.key().into()).collect()) {
                let values = axes().filter(|axis| axis.key() == key).flat_map(|axis| &axis.values);
                known(
                    &format!("matrix.{key}"),
                    &value.to_string(),
                    values.map(Scalar::to_string).collect(),
                );
            }
        }
    }
}

fn check_objective(candidates: &[Arc<Candidate>], spec: &SweepSpec, findings: &mut Findings) {
    let objective = spec.objective();
    let scenarios = || candidates.iter().flat_map(|candidate| &candidate.variant.scenarios);
    if objective.search.is_some() && !scenarios().any(Scenario::is_searched) {
        findings.problem(
            "spec.objective.search",
            "takes the place of a list of loads; remove concurrency, concurrencyPerReplica, rate or traceSpeed from the workload",
        );
    }
    if objective.headroom() > 0.0 && objective.target_rate.is_none() {
        findings.problem("spec.objective.headroom", "is a share of targetRate, which is not set");
    }
    if objective.rank_by == Some(RankBy::Energy)
        && candidates.iter().any(|it| it.devices().is_cores())
    {
        findings.problem("spec.objective.rankBy", "energy is measured for GPUs only");
    }
    if spec.budget.is_some_and(|budget| budget.wall_time.is_some_and(|time| time.0.is_zero())) {
        findings.problem("spec.budget.wallTime", "must be longer than zero");
    }
    let own_workloads = spec.variants.iter().any(|variant| variant.workload.is_some());
    if objective.across_variants == Some(true) && own_workloads {
        findings.note("the variants compete with each other, though their workloads differ".into());
    }
}

fn check(candidates: &[Arc<Candidate>], spec: &SweepSpec, findings: &mut Findings) {
    if candidates.is_empty() {
        return;
    }
    check_objective(candidates, spec, findings);
    let mut names = HashSet::new();
    for candidate in candidates {
        let variant = &candidate.variant;
        if !names.insert(&candidate.name) {
            findings.problem(
                "spec",
                format!(
                    "two candidates are both named {}; rename a layout or variant",
                    candidate.name
                ),
            );
        }
        layout_support::check(candidate, findings);
        if !candidate.has_ports_for(1) {
            findings.problem(
                "spec.server.port",
                format!(
                    "leaves no room for the ports of {} servers, which take {}",
                    candidate.topology.server_count(),
                    ports::count(&candidate.topology)
                ),
            );
        }
        for server in candidate.topology.first_servers() {
            let command = serde_json::json!(candidate.command(server, Network::Own));
            if command.to_string().len() > MAX_CONFIG_BYTES / 2 {
                findings.problem(
                    "spec.server.args",
                    "the command line is over 50 KiB; put long input in a file",
                );
                continue;
            }
            for Problem { field, message } in candidate.settings_of(server).overrides() {
                findings.problem(field, message);
            }
        }
        for scenario in &variant.scenarios {
            let highest = candidate.listed_loads(scenario).map_or(0, |loads| {
                loads.iter().filter_map(|load| load.concurrency).max().unwrap_or(0)
            });
            if let Some(Length::Requests(requests)) = scenario
                .length
                .filter(|length| matches!(length, Length::Requests(n) if *n < highest))
            {
                findings.note(format!("{requests} requests cannot fill concurrency {highest}, so that point will not be valid"));
            }
        }
    }
}
