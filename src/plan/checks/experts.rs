//! Whether a model has the experts that a layout's `ep` would spread.

use super::result::{Check, failed};
use crate::{
    api::topology::ServerId,
    plan::{Candidate, Settings},
};

/// None for a group without `ep`. `experts` is from the model's files.
pub fn check(
    candidate: &Candidate,
    server: ServerId,
    settings: &Settings<'_>,
    experts: Option<u64>,
) -> Option<Check> {
    let group = Some(candidate.topology.group(server)).filter(|group| group.ep)?;
    let side = if group.role.is_both() { String::new() } else { format!(".{}", group.role) };
    let field = format!("spec.layouts[{}]{side}.ep", candidate.layout_index);
    let model = candidate.variant.model.as_deref().unwrap_or("the model");
    let gpus = u64::from(group.ep_size());
    let must_divide = settings.engine().model.even_experts_unless;
    let must_divide =
        must_divide.is_some_and(|flags| !settings.has(flags) && !settings.lacks_its_file());
    Some(match experts {
        None if settings.engine().is_simulated => return None,
        None => Check::Unknown(format!("whether {model} has experts for `ep` to spread")),
        Some(0) => failed(
            format!("{field}: {model} is a dense model, with no experts to spread"),
            "Remove `ep`, or exclude this layout for this variant.",
        ),
        Some(count) if must_divide && !count.is_multiple_of(gpus) => failed(
            format!(
                "{field}: engine {} cannot divide the {count} experts of {model} among {gpus} GPUs",
                settings.engine().engine
            ),
            "Choose a `tp` and a `dp` whose product divides the number of experts.",
        ),
        Some(count) => Check::Passed(format!("{model} has {count} experts")),
    })
}
