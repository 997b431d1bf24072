//! The matrix and the exclusions that `gpusweep init --tune` writes.

use std::ops::RangeInclusive;

use crate::engines::{TunedFlag, TuningTemplate};

/// A search saves little on fewer candidates, and takes long on more.
const CANDIDATES: RangeInclusive<usize> = 200..=2000;
/// These are searched even if the layouts alone make the space large enough.
const MAIN_AXES: usize = 3;

/// Two flags, each with a value.
type Pair = [(&'static str, &'static str); 2];

/// The values that do not go together.
fn invalid_pairs(axes: &[&TunedFlag]) -> Vec<Pair> {
    let mut pairs = Vec::new();
    for larger in axes {
        for smaller in axes.iter().filter(|other| larger.at_least == Some(other.flag)) {
            for own in larger.values() {
                let above = |other: &&str| other.parse::<f64>().ok() > own.parse().ok();
                let others = smaller.values().into_iter().filter(above);
                pairs.extend(others.map(|other| [(smaller.flag, other), (larger.flag, own)]));
            }
        }
    }
    pairs
}

fn cell_count(axes: &[&TunedFlag]) -> usize {
    let mut cells = vec![Vec::new()];
    for axis in axes {
        let longer = |cell: Vec<(&'static str, &'static str)>| {
            axis.values().into_iter().map(move |value| [&cell[..], &[(axis.flag, value)]].concat())
        };
        cells = cells.into_iter().flat_map(longer).collect();
    }
    let invalid = invalid_pairs(axes);
    cells.retain(|cell| !invalid.iter().any(|pair| pair.iter().all(|own| cell.contains(own))));
    cells.len()
}

/// `mark` is `#` for one that is left as a comment.
fn written(axis: &TunedFlag, mark: &str) -> String {
    let (TunedFlag { flag, about, .. }, values) = (axis, axis.values().join(", "));
    format!("    # {about}\n    {mark}- {{flag: {flag}, values: [{values}]}}\n")
}

/// Lines of `spec`. The fewer the layouts, the more axes are searched.
pub fn text(template: &TuningTemplate, layouts: usize, on_cores: bool) -> String {
    let applies = |axis: &&TunedFlag| !(axis.needs_gpus && on_cores);
    let axes = Vec::from_iter(template.axes.iter().filter(applies));
    let size = |count: usize| layouts * cell_count(&axes[..count]);
    let is_wanted = |index: &usize| {
        (*index < MAIN_AXES || size(*index) < *CANDIDATES.start())
            && size(index + 1) <= *CANDIDATES.end()
    };
    let (searched, others) = axes.split_at((0..axes.len()).take_while(is_wanted).count());

    let mut text =
        "  # The settings to search. Only a few of their combinations are started.\n  matrix:\n"
            .to_owned();
    text.extend(searched.iter().map(|axis| written(axis, "")));
    text.extend(others.iter().map(|axis| written(axis, "#")));
    for axis in template.lossy_axes.iter().filter(applies) {
        text += "    # The next one changes the model's answers. Check them with `quality` if you use it.\n";
        text += &written(axis, "#");
    }
    let invalid = invalid_pairs(searched);
    if !invalid.is_empty() {
        text +=
            "  # The engine refuses these, or cannot make use of the first value.\n  exclude:\n";
    }
    for [(flag, value), (other_flag, other_value)] in invalid {
        text += &format!("    - {{matrix: {{{flag}: {value}, {other_flag}: {other_value}}}}}\n");
    }
    text
}
