//! NVIDIA's GPUs, through NVML.

use nvml_wrapper::{
    Device, EventSet, Nvml,
    bitmasks::event::EventTypes,
    enum_wrappers::device::{Clock, EccCounter, MemoryError, TemperatureSensor},
    enums::event::XidError,
    error::NvmlError,
};

use super::{
    reading::Reading,
    telemetry::{GpuError, GpuTelemetry, ListedGpu, Sampler, TelemetryError},
};
use crate::api::status::GpuDevice;

const LIBRARY_VARIABLE: &str = "GPUSWEEP_NVML_LIBRARY";
/// GKE mounts the driver off the loader's path.
const GKE_LIBRARY: &str = "/usr/local/nvidia/lib64/libnvidia-ml.so.1";
const MAX_EVENTS_PER_SAMPLE: usize = 64;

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

impl From<NvmlError> for TelemetryError {
    fn from(error: NvmlError) -> Self {
        Self { message: error.to_string(), is_gpu_lost: matches!(error, NvmlError::GpuLost) }
    }
}

impl GpuTelemetry for Nvml {
    fn name(&self) -> &'static str {
        "NVML"
    }

    fn driver_version(&self) -> Option<String> {
        self.sys_driver_version().ok()
    }

    fn list(&self) -> Result<Vec<ListedGpu>, TelemetryError> {
        let driver = self.driver_version();
        let described = |handle: &Device<'_>| -> Result<GpuDevice, NvmlError> {
            Ok(GpuDevice {
                uuid: handle.uuid()?,
                model: handle.name().ok(),
                driver: driver.clone(),
                power_limit_watts: handle
                    .enforced_power_limit()
                    .ok()
                    .map(|milliwatts| f64::from(milliwatts) / 1e3),
                memory_bytes: handle.memory_info().ok().map(|memory| memory.total),
            })
        };
        let mut found = Vec::new();
        for index in 0..self.device_count()? {
            let handle = self.device_by_index(index)?;
            let device = described(&handle)?;
            let slices = is_divided(&handle).then(|| {
                let places = 0..handle.mig_device_count().unwrap_or(0);
                places
                    .filter_map(|place| described(&handle.mig_device_by_index(place).ok()?).ok())
                    .collect()
            });
            let slot = handle.pci_info().ok().map(|pci| (pci.domain, pci.bus, pci.device));
            found.push((slot, ListedGpu { index, bus_index: index, device, slices }));
        }
        let slots: Vec<_> = found.iter().map(|(slot, gpu)| (*slot, gpu.index)).collect();
        let ranked = |(slot, gpu): (_, ListedGpu)| ListedGpu {
            bus_index: slots.iter().filter(|other| **other < (slot, gpu.index)).count() as u32,
            ..gpu
        };
        Ok(found.into_iter().map(ranked).collect())
    }

    fn read(&self, index: u32) -> Result<Reading, TelemetryError> {
        Ok(read(&self.device_by_index(index)?))
    }

    fn reports_errors(&self, index: u32) -> bool {
        let types = self.device_by_index(index).and_then(|device| device.supported_event_types());
        types.is_ok_and(|types| types.contains(EventTypes::CRITICAL_XID_ERROR))
    }

    fn sampler(&self, uuids: &[&str]) -> Result<Box<dyn Sampler + '_>, TelemetryError> {
        let devices: Vec<Device<'_>> =
            uuids.iter().map(|uuid| self.device_by_uuid(*uuid)).collect::<Result<_, _>>()?;
        let events = self.create_event_set().ok().and_then(|set| {
            devices.iter().try_fold(set, |set, device| {
                device.register_events(EventTypes::CRITICAL_XID_ERROR, set).ok()
            })
        });
        Ok(Box::new(NvmlSampler { devices, events }))
    }
}

struct NvmlSampler<'a> {
    devices: Vec<Device<'a>>,
    events: Option<EventSet<'a>>,
}

impl Sampler for NvmlSampler<'_> {
    fn read(&self, position: usize) -> Reading {
        read(&self.devices[position])
    }

    fn take_errors(&self) -> Option<Vec<GpuError>> {
        let events = self.events.as_ref()?;
        let pending = std::iter::from_fn(|| events.wait(0).ok()).take(MAX_EVENTS_PER_SAMPLE);
        let errors = pending.filter_map(|event| match event.event_data? {
            XidError::Value(xid) => {
                Some(GpuError { uuid: event.device.uuid().unwrap_or("a GPU".into()), xid })
            }
            XidError::Unknown => None,
        });
        Some(errors.collect())
    }
}

fn is_divided(device: &Device<'_>) -> bool {
    device.mig_mode().is_ok_and(|mode| mode.current == 1)
}

fn read(device: &Device<'_>) -> Reading {
    let memory = device.memory_info();
    let shares_host_memory = device.numa_node_id().is_ok();
    let own = Reading {
        lost: matches!(memory, Err(NvmlError::GpuLost | NvmlError::ResetRequired)),
        memory_bytes: memory.ok().map(|memory| memory.used).filter(|_| !shares_host_memory),
        processes: device.running_compute_processes().ok().map(|processes| processes.len() as u32),
        shares_host_memory,
        ..Reading::default()
    };
    // The other readings are those of the whole card, which each of its slices would count again.
    if is_divided(device) || device.mig_is_mig_device_handle().unwrap_or(false) {
        return own;
    }
    let ecc = |kind| device.total_ecc_errors(kind, EccCounter::Volatile).ok();
    Reading {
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
        ..own
    }
}
