//! AMD's GPUs, through the files that the amdgpu driver keeps in sysfs.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    str::FromStr,
};

use super::{
    reading::Reading,
    telemetry::{GpuError, GpuTelemetry, ListedGpu, Sampler, TelemetryError},
};
use crate::api::status::GpuDevice;

/// Names a folder to find `sys` and `dev` in, in place of `/`.
const ROOT_VARIABLE: &str = "GPUSWEEP_AMD_ROOT";
/// In order of preference. An MI300 has no `edge`.
const TEMPERATURE_LABELS: [&str; 2] = ["junction", "edge"];

pub struct Amd {
    root: PathBuf,
    /// In ROCm's order.
    cards: Vec<Card>,
}

struct Card {
    folder: PathBuf,
    sensors: PathBuf,
    uuid: String,
}

/// Finds the cards that this process may use, or says why there is none.
///
/// Sysfs lists all of a node's cards in every container. As ROCm does, this keeps those whose render
/// node can be opened.
pub fn open() -> Result<Amd, String> {
    let root = std::env::var_os(ROOT_VARIABLE).map_or("/".into(), PathBuf::from);
    let numbered = |node: PathBuf| {
        let properties = fs::read_to_string(node.join("properties")).ok()?;
        let minor = properties.lines().find_map(|line| line.strip_prefix("drm_render_minor "))?;
        Some((node.file_name()?.to_str()?.parse::<u32>().ok()?, format!("renderD{minor}")))
    };
    let mut nodes = Vec::from_iter(
        entries(&root.join("sys/class/kfd/kfd/topology/nodes")).filter_map(numbered),
    );
    nodes.sort();
    let may_open = |name: &String| File::open(root.join("dev/dri").join(name)).is_ok();
    let names = nodes.into_iter().map(|(_, name)| name).filter(may_open);
    let cards = Vec::from_iter(names.map(|name| Card::new(&root, &name)));
    if cards.iter().any(Card::is_partition) {
        return Err(
            "the AMD GPUs are partitioned, and sysfs has readings only for whole cards".into()
        );
    }
    if cards.is_empty() {
        return Err("no AMD GPU's render node in /dev/dri can be opened".into());
    }
    Ok(Amd { root, cards })
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn value<T: FromStr>(folder: &Path, file: &str) -> Option<T> {
    let text = fs::read_to_string(folder.join(file)).ok()?;
    Some(text.trim()).filter(|text| !text.is_empty())?.parse().ok()
}

impl Card {
    fn new(root: &Path, render_node: &str) -> Self {
        let folder = root.join("sys/class/drm").join(render_node).join("device");
        let id = value::<String>(&folder, "unique_id").map(|id| format!("GPU-{id:0>16}"));
        Self {
            sensors: entries(&folder.join("hwmon")).next().unwrap_or(folder.clone()),
            uuid: id.unwrap_or(render_node.into()),
            folder,
        }
    }

    /// The first partition has its card's folder, and each of the others one with no readings.
    fn is_partition(&self) -> bool {
        let mode = value::<String>(&self.folder, "current_compute_partition");
        let is_extra = self
            .folder
            .canonicalize()
            .is_ok_and(|path| path.to_string_lossy().contains("amdgpu_xcp"));
        is_extra || mode.is_some_and(|mode| mode != "SPX" && mode != "UNKNOWN")
    }

    /// A sensor's value, divided by `unit`.
    fn sensor(&self, file: &str, unit: u64) -> Option<u32> {
        (value::<u64>(&self.sensors, file)? / unit).try_into().ok()
    }

    fn read(&self) -> Reading {
        let labelled = |label: &&str| {
            let has_label = |sensor: &u32| {
                value::<String>(&self.sensors, &format!("temp{sensor}_label")).as_deref()
                    == Some(label)
            };
            self.sensor(&format!("temp{}_input", (1..=3).find(has_label)?), 1000)
        };
        Reading {
            lost: !self.folder.exists(),
            memory_bytes: value(&self.folder, "mem_info_vram_used"),
            utilization_percent: value(&self.folder, "gpu_busy_percent"),
            power_milliwatts: self
                .sensor("power1_average", 1000)
                .or_else(|| self.sensor("power1_input", 1000)),
            temperature_celsius: TEMPERATURE_LABELS.iter().find_map(labelled),
            sm_clock_mhz: self.sensor("freq1_input", 1_000_000),
            memory_clock_mhz: self.sensor("freq2_input", 1_000_000),
            ..Reading::default()
        }
    }
}

fn not_listed(gpu: impl std::fmt::Display) -> TelemetryError {
    TelemetryError { message: format!("there is no GPU {gpu}"), is_gpu_lost: false }
}

impl GpuTelemetry for Amd {
    fn name(&self) -> &'static str {
        "amdgpu"
    }

    /// The driver that comes with Linux has no version of its own.
    fn driver_version(&self) -> Option<String> {
        value(&self.root, "sys/module/amdgpu/version")
    }

    fn list(&self) -> Result<Vec<ListedGpu>, TelemetryError> {
        let listed = |(index, card): (u32, &Card)| ListedGpu {
            index,
            bus_index: index,
            device: GpuDevice {
                uuid: card.uuid.clone(),
                model: value(&card.folder, "product_name"),
                driver: self.driver_version(),
                power_limit_watts: card
                    .sensor("power1_cap", 1000)
                    .map(|milliwatts| f64::from(milliwatts) / 1e3),
                memory_bytes: value(&card.folder, "mem_info_vram_total"),
            },
            slices: None,
        };
        Ok((0..).zip(&self.cards).map(listed).collect())
    }

    fn read(&self, index: u32) -> Result<Reading, TelemetryError> {
        self.cards.get(index as usize).map(Card::read).ok_or_else(|| not_listed(index))
    }

    fn reports_errors(&self, _: u32) -> bool {
        false
    }

    fn sampler(&self, uuids: &[&str]) -> Result<Box<dyn Sampler + '_>, TelemetryError> {
        let card = |uuid: &&str| {
            self.cards.iter().find(|card| card.uuid == *uuid).ok_or_else(|| not_listed(uuid))
        };
        Ok(Box::new(AmdSampler(uuids.iter().map(card).collect::<Result<_, _>>()?)))
    }
}

struct AmdSampler<'a>(Vec<&'a Card>);

impl Sampler for AmdSampler<'_> {
    fn read(&self, position: usize) -> Reading {
        self.0[position].read()
    }

    /// XIDs are NVIDIA's, so none is missing.
    fn take_errors(&self) -> Option<Vec<GpuError>> {
        Some(Vec::new())
    }
}
