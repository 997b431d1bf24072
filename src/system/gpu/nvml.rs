//! The calls into NVML. Any reading may be missing, and none is ever replaced by zero.

use nvml_wrapper::{
    Device, Nvml,
    enum_wrappers::device::{Clock, EccCounter, MemoryError, TemperatureSensor},
    error::NvmlError,
};

use crate::api::status::GpuDevice;

const LIBRARY_VARIABLE: &str = "GPUSWEEP_NVML_LIBRARY";
/// GKE mounts the driver off the loader's path.
const GKE_LIBRARY: &str = "/usr/local/nvidia/lib64/libnvidia-ml.so.1";

/// Loads NVML, or says why it is not there.
pub fn open() -> Result<Nvml, String> {
    let from = |path: &std::ffi::OsStr| Nvml::builder().lib_path(path).init();
    let opened = match std::env::var_os(LIBRARY_VARIABLE) {
        Some(path) => from(&path),
        None => Nvml::init().or_else(|error| from(GKE_LIBRARY.as_ref()).map_err(|_| error)),
    };
    opened.map_err(|error| match error {
        NvmlError::LibloadingError(cause) => format!("NVML is not available ({cause})"),
        error => format!("NVML did not start ({error})"),
    })
}

/// A GPU as NVML lists it.
#[derive(Clone, Debug)]
pub struct Found {
    /// As nvidia-smi numbers it.
    pub index: u32,
    /// As CUDA numbers it under `CUDA_DEVICE_ORDER=PCI_BUS_ID`.
    pub cuda_index: u32,
    pub device: GpuDevice,
}

pub fn survey(nvml: &Nvml) -> Result<Vec<Found>, NvmlError> {
    let driver = nvml.sys_driver_version().ok();
    let mut found = Vec::new();
    for index in 0..nvml.device_count()? {
        let handle = nvml.device_by_index(index)?;
        let device = GpuDevice {
            uuid: handle.uuid()?,
            model: handle.name().ok(),
            driver: driver.clone(),
            power_limit_watts: handle
                .enforced_power_limit()
                .ok()
                .map(|milliwatts| f64::from(milliwatts) / 1e3),
            memory_bytes: handle.memory_info().ok().map(|memory| memory.total),
        };
        let slot = handle.pci_info().ok().map(|pci| (pci.domain, pci.bus, pci.device));
        found.push((slot, Found { index, cuda_index: index, device }));
    }
    let slots: Vec<_> = found.iter().map(|(slot, gpu)| (*slot, gpu.index)).collect();
    let ranked = |(slot, gpu): (_, Found)| Found {
        cuda_index: slots.iter().filter(|other| **other < (slot, gpu.index)).count() as u32,
        ..gpu
    };
    Ok(found.into_iter().map(ranked).collect())
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reading {
    /// Without the driver's own reservation.
    pub memory_bytes: Option<u64>,
    /// Only their number: NVML may give PIDs of another namespace, so they are never used.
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
    /// The GPU has fallen off the bus, or needs a reset.
    pub lost: bool,
}

impl Reading {
    pub fn take(device: &Device<'_>) -> Self {
        let memory = device.memory_info();
        let ecc = |kind| device.total_ecc_errors(kind, EccCounter::Volatile).ok();
        Self {
            lost: matches!(memory, Err(NvmlError::GpuLost | NvmlError::ResetRequired)),
            memory_bytes: memory.ok().map(|memory| memory.used),
            processes: device
                .running_compute_processes()
                .ok()
                .map(|processes| processes.len() as u32),
            utilization_percent: device.utilization_rates().ok().map(|rates| rates.gpu),
            power_milliwatts: device.power_usage().ok(),
            energy_millijoules: device.total_energy_consumption().ok(),
            temperature_celsius: device.temperature(TemperatureSensor::Gpu).ok(),
            sm_clock_mhz: device.clock_info(Clock::SM).ok(),
            memory_clock_mhz: device.clock_info(Clock::Memory).ok(),
            throttle_bits: device.current_throttle_reasons().ok().map(|reasons| reasons.bits()),
            ecc_errors: ecc(MemoryError::Corrected)
                .zip(ecc(MemoryError::Uncorrected))
                .map(|(a, b)| a.saturating_add(b)),
        }
    }

    /// Each reading's name, and its value with its unit.
    pub fn described(&self) -> [(&'static str, Option<String>); 10] {
        let with = |unit: &'static str| move |value: u32| format!("{value}{unit}");
        [
            ("memory", self.memory_bytes.map(|bytes| format!("{} used", super::mebibytes(bytes)))),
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
                self.throttle_bits
                    .map(|bits| format!("[{}]", super::history::throttle_reasons(bits).join(", "))),
            ),
            ("ECC errors", self.ecc_errors.map(|errors| errors.to_string())),
        ]
    }

    /// Whether nothing holds the GPU: no process, and at most `limit` bytes in use. Unknown if
    /// the memory cannot be read, since the process list may leave out other containers.
    pub fn is_free(&self, limit: u64) -> Option<bool> {
        if self.processes > Some(0) {
            Some(false)
        } else {
            self.memory_bytes.map(|used| used <= limit)
        }
    }

    /// What holds the GPU, for a message.
    pub fn occupancy(&self) -> String {
        let memory = self.memory_bytes.map_or("unknown memory".into(), super::mebibytes);
        let processes = self.processes.map_or("unknown".into(), |count| count.to_string());
        format!("{memory} in use and {processes} process(es)")
    }
}
