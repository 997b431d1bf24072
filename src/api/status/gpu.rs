//! What NVML said about a GPU.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A GPU that a replica ran on.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GpuDevice {
    /// As NVML gives it.
    pub uuid: String,
    /// The product name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// The driver's version.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub driver: Option<String>,
    /// The limit in force.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub power_limit_watts: Option<f64>,
    /// All of its memory.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory_bytes: Option<u64>,
}

/// One reading over a point's measured window.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct MeanAndPeak {
    pub mean: f64,
    pub peak: f64,
}

/// One GPU over a point's measured window. A reading that NVML did not give is absent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct GpuUsage {
    /// As NVML gives it.
    pub uuid: String,
    /// The index of the replica that had this GPU.
    pub replica: u32,
    /// Absent unless readings cover the window.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub energy_joules: Option<f64>,
    /// True where the energy counter was missing, and power was integrated instead.
    #[serde(skip_serializing_if = "super::is_false")]
    pub energy_from_power: bool,
    /// The share of time in which any kernel ran.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub utilization_percent: Option<MeanAndPeak>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory_bytes: Option<MeanAndPeak>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub power_watts: Option<MeanAndPeak>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub temperature_celsius: Option<MeanAndPeak>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sm_clock_mhz: Option<MeanAndPeak>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory_clock_mhz: Option<MeanAndPeak>,
    /// Compute processes on the GPU.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub processes: Option<MeanAndPeak>,
    /// Time slowed by heat or by the hardware's power brake.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub throttled_seconds: Option<f64>,
    /// Time held at the power limit, which is normal under full load.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub power_capped_seconds: Option<f64>,
    /// Every reason for lowered clocks that was seen, but idleness.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub throttle_reasons: Vec<String>,
    /// Corrected and uncorrected ECC errors.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ecc_errors: Option<u64>,
    /// The XID events that were seen.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub xids: Vec<u64>,
}
