//! Checks the fields that shape generated traffic: turns, think time, pictures and bursts.

use super::Findings;
use crate::{
    api::spec::{Arrival, Tokens, Traffic},
    protocol::{MAX_TURNS, RequestShape},
};

/// The pictures of one message then take about 50 MB, and every open request holds its own.
const MAX_MEGAPIXELS: u64 = 100;

/// Checks the fields as one overlay has them.
pub fn check(traffic: &Traffic, field: &str, findings: &mut Findings) {
    let largest = traffic.turns.map(|turns| match turns {
        Tokens::Drawn(drawn) => turns.mean().max(drawn.max.unwrap_or(0).into()),
        Tokens::Fixed(_) => turns.mean(),
    });
    if largest > Some(MAX_TURNS.into()) {
        let message = format!("a conversation can have at most {MAX_TURNS} turns");
        findings.problem(format!("{field}.turns"), message);
    }
    let pixels = traffic.images.map_or(0, |images| {
        let (width, height) = images.size();
        [images.count(), width, height].into_iter().map(u64::from).fold(1, u64::saturating_mul)
    });
    if pixels > MAX_MEGAPIXELS * 1_000_000 {
        let message = format!(
            "count × width × height is {} megapixels; the limit is {MAX_MEGAPIXELS}",
            pixels.div_ceil(1_000_000)
        );
        findings.problem(format!("{field}.images"), message);
    }
}

/// Checks them against the other fields, once the overlays are merged.
pub fn check_resolved(shape: &RequestShape, written: &Traffic, findings: &mut Findings) {
    let fixes_prompt = ["messages", "prompt"].iter().any(|name| shape.body.0.contains_key(*name));
    for (field, broken, message) in [
        (
            "turns",
            shape.turns.is_some() && fixes_prompt,
            "cannot go with `messages` or `prompt` in the body, which would replace the history",
        ),
        (
            "images",
            shape.images.is_some() && !shape.api.descriptor().uses_chat_template,
            "needs `api: chat`",
        ),
        (
            "burstiness",
            written.burstiness.is_some() && shape.arrival == Arrival::Constant,
            "cannot go with `arrival: constant`",
        ),
    ] {
        if broken {
            let message = format!("{message} (scenario {})", shape.scenario);
            findings.problem(format!("spec.workload.{field}"), message);
        }
    }
}
