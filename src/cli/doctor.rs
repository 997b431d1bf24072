//! `gpusweep doctor`.

use std::fmt::Write;

use anyhow::Context;
use serde_json::{Value, json};

use super::stdio::print;
use crate::{
    api::spec::{Amount, Server, Vendor},
    system::gpu::{self, ListedGpu, Reading},
};

#[derive(clap::Args)]
pub struct Options {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

struct Gpu {
    found: ListedGpu,
    reading: Reading,
    reports_xids: bool,
}

pub fn run(options: &Options) -> anyhow::Result<()> {
    let opened = gpu::open(Vendor::Nvidia).map(|source| (Vendor::Nvidia, source));
    let (vendor, source) = opened.or_else(|nvidia| {
gpu::open(Vendor::Amd).map(|source| (Vendor::Amd, source)).map_err(|amd| {
anyhow::anyhow!("{nvidia}, and {amd}\nSweeps still run, with unchecked GPUs and no energy figures. Set GPUSWEEP_NVML_LIBRARY if NVIDIA's library is elsewhere.")
})
})?;
    let mut gpus = Vec::new();
    let name = source.name();
    for found in source.list().with_context(|| format!("{name} cannot list the GPUs"))? {
        let index = found.index;
        let reading =
            source.read(index).with_context(|| format!("{name} cannot open GPU {index}"))?;
        gpus.push(Gpu { found, reading, reports_xids: source.reports_errors(index) });
    }
    let (driver, visible) = (source.driver_version(), std::env::var("CUDA_VISIBLE_DEVICES").ok());
    if options.json {
        let gpus: Vec<Value> = gpus.iter().map(Gpu::json).collect();
        return print(&format!(
            "{:#}\n",
            json!({"vendor": vendor, "driver": driver, "cudaVisibleDevices": visible, "gpus": gpus})
        ));
    }
    let mut text = format!("Driver {}, {} GPU(s)\n", driver.unwrap_or_else(missing), gpus.len());
    if vendor == Vendor::Amd {
        text += "A sweep uses these GPUs if it has `resource: amd.com/gpu`.\n";
    }
    for name in vendor.visibility_variables() {
        if let Ok(visible) = std::env::var(name) {
            let _ = writeln!(text, "{name} limits `gpusweep run` to: {visible}");
        }
    }
    text.extend(gpus.iter().map(Gpu::text));
    print(&text)
}

fn missing() -> String {
    "not available".into()
}

impl Gpu {
    fn is_free(&self) -> Option<bool> {
        self.reading
            .is_free(Amount::parse(&Server::default().idle_gpu_memory).unwrap_or_default().units())
    }

    fn text(&self) -> String {
        let ListedGpu { index, device, .. } = &self.found;
        let state = match self.is_free() {
            _ if self.reading.lost => "lost",
            Some(true) => "free",
            Some(false) => "busy",
            None => "not known to be free",
        };
        let model = device.model.clone().unwrap_or_else(missing);
        let mut text = format!("\nGPU {index}: {model} ({}), {state}\n", device.uuid);
        let fixed = [
            ("total memory", device.memory_bytes.map(gpu::mebibytes)),
            ("power limit", device.power_limit_watts.map(|watts| format!("{watts} W"))),
            (
                "MIG slices",
                self.found.slices.as_ref().map(|own| own.len().to_string()).or(Some("none".into())),
            ),
            ("XID events", self.reports_xids.then(|| "reported".into())),
        ];
        for (name, value) in fixed.into_iter().chain(self.reading.described()) {
            let _ = writeln!(text, "  {name:<18}{}", value.unwrap_or_else(missing));
        }
        text
    }

    fn json(&self) -> Value {
        let (device, reading) = (&self.found.device, &self.reading);
        json!({
            "index": self.found.index,
            "uuid": device.uuid,
            "model": device.model,
            "free": self.is_free(),
            "lost": reading.lost,
            "reportsXids": self.reports_xids,
            "memoryBytes": device.memory_bytes,
            "usedMemoryBytes": reading.memory_bytes,
            "processes": reading.processes,
            "utilizationPercent": reading.utilization_percent,
            "powerLimitWatts": device.power_limit_watts,
            "powerWatts": reading.power_milliwatts.map(|milliwatts| f64::from(milliwatts) / 1e3),
            "energyJoules": reading.energy_millijoules.map(|millijoules| millijoules / 1000),
            "temperatureCelsius": reading.temperature_celsius,
            "smClockMhz": reading.sm_clock_mhz,
            "memoryClockMhz": reading.memory_clock_mhz,
            "throttleBits": reading.throttle_bits,
            "eccErrors": reading.ecc_errors,
        })
    }
}
