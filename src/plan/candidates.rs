//! Crosses layouts, variants and matrix cells, and drops what is excluded.

use std::{collections::HashSet, sync::Arc};

use k8s_openapi::api::core::v1::EnvVar;

use super::{
    Candidate, Findings, Network, RouterPlan, Scenario, arguments, identity, layout_support,
    layouts, ports, router,
    variants::{self, Common, VariantPlan},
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
/// Bounds the work of planning a sweep that excludes most of what it crosses.
const MAX_CROSSED: usize = 10 * MAX_TRIALS;

type Cell<'a> = Vec<(&'a Axis, &'a Scalar)>;

pub fn resolve(spec: &Arc<SweepSpec>, retry: &str, findings: &mut Findings) -> Vec<Arc<Candidate>> {
    let layouts = layouts::resolve(spec, findings);
    let has_router = |variant: &Variant| variant.router.is_some();
    let may_route = spec.router.is_some() || spec.variants.iter().any(has_router);
    let topologies = layouts.iter().map(|layout| {
        Topology::new(layout.topology().groups().into(), may_route || layout.is_disaggregated())
    });
    let common =
        Arc::new(variants::common(spec, ports::per_trial(spec.gpus, topologies), findings));
    let variants = variants::resolve(spec, findings);
    let routers: Vec<Option<Arc<RouterPlan>>> = variants
        .iter()
        .map(|variant| router::resolve(spec, variant, &layouts, findings).map(Arc::new))
        .collect();
    check_exclusions(&spec.exclude, &layouts, &variants, findings);

    let cell_count = |variant: &VariantPlan| {
        variant.matrix.iter().map(|axis| axis.values.len()).fold(1, usize::saturating_mul)
    };
    let crossed = variants
        .iter()
        .map(|variant| cell_count(variant))
        .fold(0, usize::saturating_add)
        .saturating_mul(layouts.len());
    if crossed > MAX_CROSSED {
        findings.problem(
            "spec.matrix",
            format!("the axes cross to {crossed} candidates; the limit is {MAX_TRIALS} trials"),
        );
    }
    // Found before any candidate is made, since each has a copy of the arguments.
    let trials = crossed.saturating_mul(spec.repeats as usize);
    if spec.exclude.is_empty() && crossed <= MAX_CROSSED && trials > MAX_TRIALS {
        findings
            .problem("spec", format!("the sweep has {trials} trials; the limit is {MAX_TRIALS}"));
    }
    if !findings.problems.is_empty() {
        return Vec::new();
    }

    let mut candidates = Vec::new();
    for (index, layout) in layouts.iter().enumerate() {
        for (variant, router) in variants.iter().zip(&routers) {
            let is_routed = spec.router.is_some()
                || variant.written(spec).is_some_and(has_router)
                || layout.is_disaggregated();
            let router = router.as_ref().filter(|_| is_routed);
            let retry_key =
                identity::retry_key(&common.spec, variant, router.map(|own| &**own), retry);
            let wanted = |cell: &Cell<'_>| {
                !spec.exclude.iter().any(|exclusion| excludes(exclusion, layout, variant, cell))
            };
            for (place, cell) in cells(&variant.matrix).into_iter().filter(wanted).enumerate() {
                if candidates.len() == MAX_TRIALS {
                    findings.problem("spec", format!("more than {MAX_TRIALS} candidates are left; the limit is {MAX_TRIALS} trials"));
                    return Vec::new();
                }
                let candidate =
                    Candidate::new(&common, (index, layout), variant, router, &cell, &retry_key);
                candidates.push(Arc::new(Candidate { cell: place, ..candidate }));
            }
        }
    }
    check(&candidates, spec, findings);
    candidates
}

/// Every combination of values, the last axis changing fastest.
fn cells(matrix: &[Axis]) -> Vec<Cell<'_>> {
    matrix.iter().fold(vec![Vec::new()], |cells, axis| {
        cells
            .iter()
            .flat_map(|cell| {
                axis.values.iter().map(move |value| [&cell[..], &[(axis, value)]].concat())
            })
            .collect()
    })
}

fn excludes(
    exclusion: &Exclusion,
    layout: &Layout,
    variant: &VariantPlan,
    cell: &Cell<'_>,
) -> bool {
    let in_cell = |(key, value): (&String, &Scalar)| {
        cell.iter().any(|(axis, own)| axis.key() == key && own.to_string() == value.to_string())
    };
    exclusion.layout.as_ref().is_none_or(|name| *name == layout.name)
        && exclusion.variant.as_ref().is_none_or(|name| *name == variant.name)
        && exclusion.matrix.iter().all(in_cell)
}

impl Candidate {
    fn new(
        common: &Arc<Common>,
        (layout_index, layout): (usize, &Layout),
        variant: &Arc<VariantPlan>,
        router: Option<&Arc<RouterPlan>>,
        cell: &Cell<'_>,
        retry_key: &str,
    ) -> Self {
        let spec = &common.spec;
        let layout = &Layout { router: router.map(|own| own.choice.clone()), ..layout.clone() };
        let mut env = Vec::new();
        let mut name = if spec.variants.is_empty() {
            layout.name.clone()
        } else {
            format!("{}/{}", variant.name, layout.name)
        };
        for (axis, value) in cell {
            name += &format!("/{}={value}", axis.key().trim_start_matches('-'));
            env.extend(axis.env.clone().map(|name| EnvVar {
                name,
                value: Some(value.to_string()),
                value_from: None,
            }));
        }
        Self {
            name,
            layout: layout.clone(),
            topology: layout.topology(),
            variant: variant.clone(),
            router: router.cloned(),
            layout_index,
            matrix: cell
                .iter()
                .map(|(axis, value)| (axis.key().into(), value.to_string()))
                .collect(),
            common: common.clone(),
            retry_key: retry_key.into(),
            setup_key: Default::default(),
            cell: 0,
            parts: arguments::compose(spec, (layout_index, layout), variant, cell),
            env: variants::overlaid(&variant.env, &env, |variable| &variable.name),
        }
    }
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
    if objective.search.is_some()
        && !candidates.is_empty()
        && !scenarios().any(Scenario::is_searched)
    {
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
    match candidates.len().saturating_mul(spec.repeats as usize) {
        0 => findings.problem("spec.exclude", "every candidate is excluded"),
        trials if trials > MAX_TRIALS => {
            return findings.problem(
                "spec",
                format!("the sweep has {trials} trials; the limit is {MAX_TRIALS}"),
            );
        }
        _ => {}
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
