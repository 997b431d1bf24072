//! Fills in each layout's numbers and name.

use super::Findings;
use crate::api::{
    spec::{LayoutSpec, SweepSpec},
    status::Layout,
};

pub fn resolve(spec: &SweepSpec, findings: &mut Findings) -> Vec<Layout> {
    let powers_of_two = (0..=spec.gpus.trailing_zeros().min(12))
        .rev()
        .filter(|power| spec.placement.gpus_per_node.is_none_or(|size| 1 << power <= size))
        .map(|power| LayoutSpec { tp: Some(1 << power), ..Default::default() });
    let written: Vec<LayoutSpec> =
        if spec.layouts.is_empty() { powers_of_two.collect() } else { spec.layouts.clone() };
    let layouts: Vec<_> = written
        .into_iter()
        .enumerate()
        .map(|(index, layout)| fill_in(&layout, spec, &format!("spec.layouts[{index}]"), findings))
        .collect();
    findings.unique("spec.layouts", layouts.iter().map(|layout| layout.name.as_str()));
    layouts
}

fn fill_in(written: &LayoutSpec, spec: &SweepSpec, field: &str, findings: &mut Findings) -> Layout {
    let gpus = spec.gpus;
    let (tp, pp) = (written.tp.unwrap_or(1), written.pp.unwrap_or(1));
    let nodes = written.nodes.unwrap_or(1).max(1);
    let sharded = tp.saturating_mul(pp);
    let gpus_per_replica = written.gpus_per_replica.unwrap_or(sharded).max(1);
    let replicas = written.replicas.unwrap_or(gpus / gpus_per_replica).max(1);
    let name = written.name.clone().unwrap_or_else(|| {
        let pipeline = if pp > 1 { format!("pp{pp}") } else { String::new() };
        let extra =
            if gpus_per_replica > sharded { format!("g{gpus_per_replica}") } else { String::new() };
        let span = if nodes > 1 { format!("n{nodes}") } else { String::new() };
        format!("tp{tp}{pipeline}{extra}{span}x{replicas}")
    });
    let layout = Layout { name, tp, pp, replicas, gpus_per_replica, nodes };

    let (used, gpus_per_server) = (layout.gpus(), gpus_per_replica / nodes);
    if gpus_per_replica < sharded {
        findings.problem(
            format!("{field}.gpusPerReplica"),
            format!("{gpus_per_replica} is less than tp × pp, which is {sharded}"),
        );
    } else if !gpus_per_replica.is_multiple_of(nodes) {
        findings.problem(
            format!("{field}.nodes"),
            format!(
                "a replica's {gpus_per_replica} GPU(s) cannot be shared equally among {nodes} nodes"
            ),
        );
    } else if used > gpus {
        findings.problem(field, format!("{replicas} replica(s) of {gpus_per_replica} need {used} GPUs, but spec.gpus is {gpus}"));
    } else if let Some(size) = spec.placement.gpus_per_node.filter(|size| gpus_per_server > *size) {
        findings.problem(format!("{field}.nodes"), format!("a server of {gpus_per_server} GPUs does not fit in placement.gpusPerNode, {size}; span more nodes"));
    } else if used < gpus {
        findings.note(format!(
            "layout {} uses {used} of the {gpus} GPUs; the ranking is per GPU",
            layout.name
        ));
    }
    layout
}
