//! Fills in each layout's numbers and name.

use super::Findings;
use crate::api::{
    spec::{LayoutSpec, ShapeSpec, SideSpec, SweepSpec},
    status::{Layout, ServerRole, Shape},
};

pub fn resolve(spec: &SweepSpec, findings: &mut Findings) -> Vec<Layout> {
    let powers_of_two = (0..=spec.gpus.trailing_zeros().min(12))
        .rev()
        .filter(|power| spec.placement.gpus_per_node.is_none_or(|size| 1 << power <= size))
        .map(|power| ShapeSpec { tp: Some(1 << power), ..ShapeSpec::default() })
        .map(|shape| LayoutSpec { shape, ..LayoutSpec::default() });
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

/// The sides that a layout has written, each with its role.
pub fn sides(written: &LayoutSpec) -> impl Iterator<Item = (ServerRole, &SideSpec)> {
    let both = [(ServerRole::Prefill, &written.prefill), (ServerRole::Decode, &written.decode)];
    both.into_iter().filter_map(|(role, side)| Some((role, side.as_ref()?)))
}

fn fill_in(written: &LayoutSpec, spec: &SweepSpec, field: &str, findings: &mut Findings) -> Layout {
    let (gpus, known) = (spec.gpus, findings.problems.len());
    let layout = match (&written.prefill, &written.decode) {
        (Some(prefill), Some(decode)) => {
            let (prefill, decode) = side_shapes(&prefill.shape, &decode.shape, gpus);
            check_shape(&prefill, spec, &format!("{field}.prefill"), findings);
            check_shape(&decode, spec, &format!("{field}.decode"), findings);
            let own = serde_json::json!(written.shape);
            for name in own.as_object().into_iter().flat_map(|fields| fields.keys()) {
                let message = "a disaggregated layout sets this in `prefill` and in `decode`";
                findings.problem(format!("{field}.{name}"), message);
            }
            let name = || format!("p-{}-d-{}", name_of(&prefill), name_of(&decode));
            Layout::disaggregated(written.name.clone().unwrap_or_else(name), prefill, decode)
        }
        (Some(_), None) | (None, Some(_)) => {
            let (has, lacks) = if written.prefill.is_some() {
                ("prefill", "decode")
            } else {
                ("decode", "prefill")
            };
            findings.problem(
                format!("{field}.{lacks}"),
                format!("needed, since the layout has `{has}`"),
            );
            return Layout { name: field.into(), ..Layout::default() };
        }
        (None, None) => {
            let shape = shape_of(&written.shape, gpus);
            check_shape(&shape, spec, field, findings);
            Layout::of_replicas(written.name.clone().unwrap_or_else(|| name_of(&shape)), shape)
        }
    };
    let used = layout.gpus();
    if findings.problems.len() > known {
        return layout;
    }
    if used > gpus {
        let what = match layout.is_disaggregated() {
            true => layout.division(),
            false => format!("{} replica(s) of {}", layout.replicas, layout.gpus_per_replica),
        };
        findings.problem(field, format!("{what} need {used} GPUs, but spec.gpus is {gpus}"));
    } else if used < gpus {
        findings.note(format!(
            "layout {} uses {used} of the {gpus} GPUs; the ranking is per GPU",
            layout.name
        ));
    }
    layout
}

/// By default, with as many replicas as fit in `gpus`.
fn shape_of(written: &ShapeSpec, gpus: u32) -> Shape {
    let [tp, pp, dp, nodes] =
        [written.tp, written.pp, written.dp, written.nodes].map(|size| size.unwrap_or(1).max(1));
    let sharded = tp.saturating_mul(pp).saturating_mul(dp);
    let gpus_per_replica = written.gpus_per_replica.unwrap_or(sharded).max(1);
    let replicas = written.replicas.unwrap_or(gpus / gpus_per_replica).max(1);
    Shape { tp, pp, dp, ep: written.ep == Some(true), replicas, gpus_per_replica, nodes }
}

/// A side that does not give its number of replicas gets the GPUs that the other leaves.
fn side_shapes(prefill: &ShapeSpec, decode: &ShapeSpec, gpus: u32) -> (Shape, Shape) {
    let least_for_decode = shape_of(decode, 0).gpus();
    let for_decode = if decode.replicas.is_some() {
        least_for_decode
    } else {
        least_for_decode.max(gpus.div_ceil(2))
    };
    let prefill = shape_of(prefill, gpus.saturating_sub(for_decode));
    (prefill, shape_of(decode, gpus.saturating_sub(prefill.gpus())))
}

fn sharded(shape: &Shape) -> u32 {
    shape.tp.saturating_mul(shape.pp).saturating_mul(shape.dp)
}

fn name_of(shape: &Shape) -> String {
    let &Shape { tp, pp, dp, ep, replicas, gpus_per_replica, nodes } = shape;
    let sizes = [
        ("pp", pp, pp > 1),
        ("dp", dp, dp > 1),
        ("ep", tp.saturating_mul(dp), ep),
        ("g", gpus_per_replica, gpus_per_replica > sharded(shape)),
        ("n", nodes, nodes > 1),
    ];
    let shown = sizes.into_iter().filter(|(.., is_shown)| *is_shown);
    let sizes: String = shown.map(|(letters, size, _)| format!("{letters}{size}")).collect();
    format!("tp{tp}{sizes}x{replicas}")
}

fn check_shape(shape: &Shape, spec: &SweepSpec, field: &str, findings: &mut Findings) {
    let &Shape { gpus_per_replica, nodes, .. } = shape;
    let (sharded, gpus_per_server) = (sharded(shape), gpus_per_replica / nodes);
    if gpus_per_replica < sharded {
        let product = if shape.dp > 1 { "tp × pp × dp" } else { "tp × pp" };
        findings.problem(
            format!("{field}.gpusPerReplica"),
            format!("{gpus_per_replica} is less than {product}, which is {sharded}"),
        );
    } else if !gpus_per_replica.is_multiple_of(nodes) {
        findings.problem(
            format!("{field}.nodes"),
            format!(
                "a replica's {gpus_per_replica} GPU(s) cannot be shared equally among {nodes} nodes"
            ),
        );
    } else if shape.gpus() <= spec.gpus
        && let Some(size) = spec.placement.gpus_per_node.filter(|size| gpus_per_server > *size)
    {
        findings.problem(format!("{field}.nodes"), format!("a server of {gpus_per_server} GPUs does not fit in placement.gpusPerNode, {size}; span more nodes"));
    }
}
