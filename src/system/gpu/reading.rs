//! One GPU at one instant. Any value may be missing, and none is ever replaced by zero.

/// Throttle reasons are bits, numbered as in NVML. Another source translates its own to these.
pub const POWER_CAP: u64 = 0x4;
/// The reasons that make a measurement unreliable: hardware slowdown, heat and the power brake.
pub const SLOWDOWNS: u64 = 0x8 | 0x20 | 0x40 | 0x80;
const THROTTLE_REASONS: [(u64, &str); 8] = [
    (0x2, "ApplicationClocks"),
    (POWER_CAP, "PowerCap"),
    (0x8, "HardwareSlowdown"),
    (0x10, "SyncBoost"),
    (0x20, "SoftwareThermal"),
    (0x40, "HardwareThermal"),
    (0x80, "PowerBrake"),
    (0x100, "DisplayClocks"),
];

pub fn throttle_reasons(bits: u64) -> Vec<String> {
    THROTTLE_REASONS
        .iter()
        .filter(|(bit, _)| bits & bit != 0)
        .map(|(_, name)| (*name).into())
        .collect()
}

pub fn mebibytes(bytes: u64) -> String {
    format!("{} MiB", bytes >> 20)
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reading {
    /// Without the driver's own reservation.
    pub memory_bytes: Option<u64>,
    /// Only their number: the driver may give PIDs of another namespace, so they are never used.
    pub processes: Option<u32>,
    pub utilization_percent: Option<u32>,
    pub power_milliwatts: Option<u32>,
    /// Since the driver was loaded.
    pub energy_millijoules: Option<u64>,
    pub temperature_celsius: Option<u32>,
    pub sm_clock_mhz: Option<u32>,
    pub memory_clock_mhz: Option<u32>,
    pub throttle_bits: Option<u64>,
    pub ecc_errors: Option<u64>,
    /// The GPU's memory is part of the host's, as on Grace. Its pages then outlive a process, so its use says nothing.
    pub shares_host_memory: bool,
    /// The GPU has fallen off the bus, or needs a reset.
    pub lost: bool,
}

impl Reading {
    /// Each reading's name, and its value with its unit.
    pub fn described(&self) -> [(&'static str, Option<String>); 10] {
        let with = |unit: &'static str| move |value: u32| format!("{value}{unit}");
        [
            ("memory", self.memory_bytes.map(|bytes| format!("{} used", mebibytes(bytes)))),
            ("processes", self.processes.map(with(""))),
            ("utilization", self.utilization_percent.map(with("%"))),
            ("power", self.power_milliwatts.map(|milliwatts| format!("{} W", milliwatts / 1000))),
            (
                "energy",
                self.energy_millijoules.map(|millijoules| format!("{} J", millijoules / 1000)),
            ),
            ("temperature", self.temperature_celsius.map(with(" °C"))),
            ("SM clock", self.sm_clock_mhz.map(with(" MHz"))),
            ("memory clock", self.memory_clock_mhz.map(with(" MHz"))),
            (
                "throttle reasons",
                self.throttle_bits.map(|bits| format!("[{}]", throttle_reasons(bits).join(", "))),
            ),
            ("ECC errors", self.ecc_errors.map(|errors| errors.to_string())),
        ]
    }

    /// Whether nothing holds the GPU: no process, and at most `limit` bytes in use. Unknown if
    /// the memory cannot be read, since the process list may leave out other containers.
    pub fn is_free(&self, limit: u64) -> Option<bool> {
        if self.processes > Some(0) {
            Some(false)
        } else if self.shares_host_memory {
            self.processes.map(|_| true)
        } else {
            self.memory_bytes.map(|used| used <= limit)
        }
    }

    /// What holds the GPU, for a message.
    pub fn occupancy(&self) -> String {
        let memory = self.memory_bytes.map_or("unknown memory".into(), mebibytes);
        let processes = self.processes.map_or("unknown".into(), |count| count.to_string());
        format!("{memory} in use and {processes} process(es)")
    }
}
