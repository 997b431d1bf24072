//! What makes a point not valid, or is worth knowing about it.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Warning {
    /// The kind of warning, in CamelCase.
    #[schemars(with = "String")]
    pub reason: WarningReason,
    /// What was seen.
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum WarningReason {
    RequestsFailed,
    ClientsOutOfStep,
    LoadNotDelivered,
    IdleReplica,
    TokensEstimated,
    TokenCountsOff,
    NotStreamed,
    CacheHit,
    ClientBehind,
    RouterBehind,
    QueueGrowing,
    FewSamples,
    Straggler,
    CountsAssumed,
    RecordsIncomplete,
    Throttled,
    IdleGpu,
    GpuErrors,
    HardwareChanged,
    GpuReadingsMissing,
    DetailDropped,
    GpuShared,
    FewPrompts,
    LoadNotSteady,
    SloNotJudged,
    SpeculationOnRandomPrompts,
}

impl fmt::Display for WarningReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
