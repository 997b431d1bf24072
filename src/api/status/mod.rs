//! What a sweep records: the status of sweeps and trials, and `results.json`.
//!
//! These types are stored, so every later version must read them: add only fields that have a
//! default. A figure that was not measured is `None`, never zero.

mod answer;
mod failure;
mod gpu;
mod interval;
mod judged;
mod layout;
mod limits;
mod load;
mod percentiles;
mod phase;
mod point;
mod progress;
mod provenance;
mod quality;
mod replica;
mod requests;
mod sides;
mod sizing;
mod slo;
mod spending;
mod sweep;
mod trial;
mod tuning;
mod turn;
mod warning;

pub use answer::{Exclusion, FrontierPoint, NearestMiss, Recommendation};
pub use failure::{Failure, Reason, shorten};
pub use gpu::{GpuDevice, GpuUsage, MeanAndPeak};
pub use interval::{Basis, Interval};
pub use judged::Judged;
pub use layout::{Layout, RouterChoice, ServerRole, Shape};
pub use limits::Limits;
pub use load::Load;
pub use percentiles::Percentiles;
pub use phase::Phase;
pub use point::{
    ClassPoint, Cut, CutReason, EngineFigures, Figures, Point, Purpose, ReplicaPoint, SearchStep,
    Sizing, Steady,
};
pub use progress::{Ending, Progress, Sharing};
pub use provenance::{Digests, EngineInfo, InputFiles, ModelFiles, StoredWeights};
pub use quality::{Mistake, Quality, QualityOutcome, QualityVerdict};
pub use replica::{Replica, Signal, server_name};
pub use requests::{FailureKind, Requests};
pub use sides::{Bottleneck, RouterUsage, SideUsage};
pub use sizing::DeploymentSize;
pub use slo::{PercentileOutcome, SloOutcome};
pub use spending::{GpuHours, PhaseTime};
pub use sweep::{
    FORMAT_VERSION, FailedNode, NodeUse, PendingNodes, Results, SweepPhase, SweepStatus,
    TrialCounts,
};
pub use trial::{Incident, Shortfall, Summary, Trial, TrialSpec, TrialStatus, Trials};
pub use tuning::{AxisEffect, BestSoFar, Pruned, Stage, Tuning, TuningSearch, Untried};
pub use turn::TurnPoint;
pub use warning::{Warning, WarningReason};

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};

/// Sets a condition, moving its transition time only if it flips.
pub fn set_condition(
    conditions: &mut Vec<Condition>,
    kind: &str,
    holds: bool,
    reason: &str,
    message: &str,
    now: Timestamp,
) {
    let status = if holds { "True" } else { "False" };
    let position = conditions.iter().position(|condition| condition.type_ == kind);
    let unchanged = position.map(|index| &conditions[index]).filter(|old| old.status == status);
    // Conditions are stored in whole seconds; a finer time would never compare equal to its copy.
    let whole_second = Timestamp::from_second(now.as_second()).unwrap_or(now);
    let condition = Condition {
        type_: kind.into(),
        status: status.into(),
        reason: reason.into(),
        message: message.into(),
        last_transition_time: unchanged
            .map_or(Time(whole_second), |old| old.last_transition_time.clone()),
        observed_generation: None,
    };
    match position {
        Some(index) => conditions[index] = condition,
        None => conditions.push(condition),
    }
}

fn is_false(value: &bool) -> bool {
    !value
}

fn is_zero(count: &u32) -> bool {
    *count == 0
}

/// Rounds to six significant digits: finer than any measurement, and short to store and read.
pub fn rounded(value: f64) -> f64 {
    format!("{value:.5e}").parse().unwrap_or(value)
}
