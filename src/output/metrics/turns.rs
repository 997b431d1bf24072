//! The turns of a finished point's conversations. Pure.

use super::page::{Labels, Page};
use crate::api::status::TurnPoint;

pub fn write(page: &mut Page, point: &Labels, turn: &TurnPoint) {
    let labels = &point.with("turn", turn.name());
    for (metric, value) in [
        (
            ("gpusweep_turn_input_tokens", "The mean length of the turn's prompts, with history."),
            turn.mean_input_tokens(),
        ),
        (
            ("gpusweep_turn_cache_hit_ratio", "The share of them that came from the prefix cache."),
            turn.cache_hit_share(),
        ),
        (
            ("gpusweep_turn_slo_attainment_ratio", "The share of its requests that met the SLO."),
            turn.slo_attainment,
        ),
    ] {
        page.add(metric, labels, value);
    }
    for (metric, times) in [
        (("gpusweep_turn_ttft_seconds", "The turn's time to the first token."), turn.ttft_ms),
        (("gpusweep_turn_tpot_seconds", "The turn's time per output token."), turn.tpot_ms),
    ] {
        page.add_times(metric, labels, times);
    }
}
