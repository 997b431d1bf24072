//! How alike two candidates are expected to be.

use super::inputs::{Axis, LAYOUT};

/// Layouts of neighbouring sizes are alike only in part, since throughput is not monotonic in TP.
const ORDERED_PART_OF_LAYOUTS: f64 = 0.4;
/// Of the distance between two numbers. The smooth part is half-way at this share of their range.
const STRAIGHT_PART: f64 = 0.3;
const SMOOTH_LENGTH: f64 = 0.5;

/// One for each axis: from 0 for the same value, to 1 for values that say nothing of each other.
pub fn distances(axes: &[Axis], a: &[usize], b: &[usize]) -> Vec<f64> {
    let distance = |(index, axis): (usize, &Axis)| {
        let ordered = match (axis.places[a[index]], axis.places[b[index]]) {
            _ if a[index] == b[index] => return 0.0,
            (Some(a), Some(b)) => distance_of_numbers((a - b).abs()),
            _ => 1.0,
        };
        if index == LAYOUT { 1.0 - ORDERED_PART_OF_LAYOUTS * (1.0 - ordered) } else { ordered }
    };
    axes.iter().enumerate().map(distance).collect()
}

/// Part of it is smooth, and part grows in a straight line, since a flag's effect can have a corner.
fn distance_of_numbers(gap: f64) -> f64 {
    let smooth = gap * gap / (gap * gap + SMOOTH_LENGTH * SMOOTH_LENGTH);
    STRAIGHT_PART * gap + (1.0 - STRAIGHT_PART) * smooth
}

/// Each axis's `weight`, below 1, is how much of the correlation its most distant values lose. With
/// small weights the axes act nearly on their own, and with large ones they interact.
pub fn correlation(weights: &[f64], distances: &[f64]) -> f64 {
    let (mut product, mut index) = (1.0, 0);
    while index < distances.len() {
        product *= 1.0 - weights[index] * distances[index];
        index += 1;
    }
    product
}
