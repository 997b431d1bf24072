//! `gpusweep doctor`.

use std::fmt::Write;

use anyhow::Context;
use nvml_wrapper::bitmasks::event::EventTypes;

use super::print;
use crate::{
    gpu::{self, Found, Reading},
    spec::{Amount, Server},
};

pub fn run() -> anyhow::Result<()> {
    let nvml = gpu::open().map_err(|why| {
        anyhow::anyhow!("{why}\nSweeps still run, with unchecked GPUs and no energy figures. Set GPUSWEEP_NVML_LIBRARY if the library is elsewhere.")
    })?;
    let found = gpu::survey(&nvml).context("NVML cannot list the GPUs")?;
    let idle = Amount::parse(&Server::default().idle_gpu_memory).unwrap_or_default().units();
    let missing = || String::from("not available");
    let mut text = format!(
        "Driver {}, {} GPU(s)\n",
        nvml.sys_driver_version().unwrap_or_else(|_| missing()),
        found.len()
    );
    if let Ok(visible) = std::env::var("CUDA_VISIBLE_DEVICES") {
        let _ = writeln!(text, "CUDA_VISIBLE_DEVICES limits `gpusweep run` to: {visible}");
    }
    for Found { index, device, .. } in found {
        let handle =
            nvml.device_by_index(index).with_context(|| format!("NVML cannot open GPU {index}"))?;
        let reading = Reading::take(&handle);
        let state = match reading.is_free(idle) {
            _ if reading.lost => "lost",
            Some(true) => "free",
            Some(false) => "busy",
            None => "not known to be free",
        };
        let _ = writeln!(
            text,
            "\nGPU {index}: {} ({}), {state}",
            device.model.unwrap_or_else(missing),
            device.uuid
        );
        let xids = handle
            .supported_event_types()
            .ok()
            .filter(|types| types.contains(EventTypes::CRITICAL_XID_ERROR));
        let fixed = [
            ("total memory", device.memory_bytes.map(gpu::mebibytes)),
            ("power limit", device.power_limit_watts.map(|watts| format!("{watts} W"))),
            ("XID events", xids.map(|_| "reported".into())),
        ];
        for (name, value) in fixed.into_iter().chain(reading.described()) {
            let _ = writeln!(text, "  {name:<18}{}", value.unwrap_or_else(missing));
        }
    }
    print(&text)
}
