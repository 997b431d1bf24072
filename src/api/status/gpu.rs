//! What the driver said about a GPU.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A GPU that a replica ran on.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GpuDevice {
    /// The GPU's UUID.
    pub uuid: String,
    /// The product name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// The driver's version.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub driver: Option<String>,
    /// The GPU's power limit, in watts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub power_limit_watts: Option<f64>,
    /// The GPU's total memory, in bytes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory_bytes: Option<u64>,
}

/// The mean and the peak of this reading during the point.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct MeanAndPeak {
    pub mean: f64,
    pub peak: f64,
}

/// One GPU over a point's measured window. A reading that the driver did not give is absent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct GpuUsage {
    /// The GPU's UUID.
    pub uuid: String,
    /// The index of the replica that had this GPU.
    pub replica: u32,
    /// The energy that the GPU used, in joules. It is absent unless the readings cover the whole point.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub energy_joules: Option<f64>,
    /// True if the GPU has no energy counter, so that the energy was calculated from its power readings.
    #[serde(skip_serializing_if = "super::is_false")]
    pub energy_from_power: bool,
    /// The percentage of time in which a kernel was running.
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
    /// The number of compute processes on the GPU.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub processes: Option<MeanAndPeak>,
    /// The seconds in which heat or the power brake slowed the GPU down.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub throttled_seconds: Option<f64>,
    /// The seconds that the GPU spent at its power limit, which is normal under full load.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub power_capped_seconds: Option<f64>,
    /// Every reason for lowered clocks that was seen, except for being idle.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub throttle_reasons: Vec<String>,
    /// The number of new ECC errors, both corrected and uncorrected.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ecc_errors: Option<u64>,
    /// The XID events, which are the driver's error reports.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub xids: Vec<u64>,
}
