//! The real planner, state machine and analysis, against modelled engines in simulated time.
//!
//! Here the truth is known, so the intervals and the search can be compared with it.

mod accuracy;
mod answers;
mod coverage;
mod early_stop;
mod engine;
mod load;
mod released;
mod running_trial;
mod savings;
mod server;
mod slos;
mod sweep;
mod truth;
mod tuned_sweeps;
mod tuning;

use engine::Model;

use crate::{plan::Plan, protocol::RequestShape};

fn plan(spec: &str) -> Plan {
    // Not through the schema, whose rules take longer to check than a sweep takes here.
    let spec: serde_json::Value =
        serde_yaml::from_str(&format!("{{server: {{engine: simulated}}, {spec}}}")).unwrap();
    Plan::new("study", &serde_json::from_value(spec).unwrap(), "").unwrap()
}

/// The requests of a plan's first scenario.
fn shape(plan: &Plan) -> &RequestShape {
    &plan.trial(0, 0).candidate.variant.scenarios[0].shape
}

fn video(clip_seconds: f64) -> Model {
    Model {
        load_seconds: 80.0,
        prefill_seconds: 0.0,
        step_seconds: clip_seconds,
        batch_cost: 0.0,
        max_batch: 1,
        silent_share: 0.0,
        speculation: (0, 1.0),
        compile_seconds: 0.0,
        error_share: 0.0,
        request_noise: 0.0,
        restart_noise: 0.0,
    }
}

/// A replica that is `speed` times as fast as one that decodes a token in 30 ms, and reads 1,000 in 100 ms.
fn text(speed: f64, max_batch: usize) -> Model {
    Model {
        load_seconds: 120.0,
        prefill_seconds: 0.0001 / speed,
        step_seconds: 0.03 / speed,
        batch_cost: 0.02,
        max_batch,
        ..video(0.0)
    }
}
