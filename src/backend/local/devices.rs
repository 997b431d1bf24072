//! Chooses this machine's GPUs or cores for a sweep, and assigns them to servers.

use std::ops::Range;

use crate::{
    plan::Plan,
    protocol::GpuSelection,
    system::gpu::{self, ListedGpu},
};

const VISIBLE: &str = "CUDA_VISIBLE_DEVICES";

/// The variables that keep a process to its own devices.
pub type Confinement = Vec<(&'static str, String)>;

#[derive(Debug)]
pub enum Devices {
    /// GPUs that NVML can read.
    Monitored(Vec<ListedGpu>),
    /// GPUs by name alone, and the reason that they cannot be checked.
    Unchecked(Vec<String>, String),
    Cores(Vec<usize>),
}

impl Devices {
    /// `requested` is `--devices`.
    pub fn find(plan: &Plan, requested: Option<Vec<String>>) -> Result<Self, String> {
        let needed = plan.spec.gpus as usize;
        let (devices, unit) = if plan.candidates().all(|it| it.devices().is_cores()) {
            (cores(requested)?, "cores")
        } else {
            (gpus(plan, requested)?, "GPUs")
        };
        let mut labels = devices.labels();
        let count = labels.len();
        labels.sort();
        if let Some(pair) = labels.windows(2).find(|pair| pair[0] == pair[1]) {
            return Err(format!("device {} is listed twice", pair[0]));
        }
        if count < needed {
            return Err(format!(
                "spec.gpus is {needed}, but only {count} {unit} are available here; check --devices and {VISIBLE}"
            ));
        }
        Ok(devices)
    }

    fn labels(&self) -> Vec<String> {
        match self {
            Self::Monitored(gpus) => gpus.iter().map(|gpu| gpu.index.to_string()).collect(),
            Self::Unchecked(labels, _) => labels.clone(),
            Self::Cores(cores) => cores.iter().map(usize::to_string).collect(),
        }
    }

    /// How many trials can run at once, each on devices and ports of its own.
    pub fn device_sets(&self, plan: &Plan) -> usize {
        let has_ports =
            |sets: &usize| plan.candidates().all(|candidate| candidate.has_ports_for(*sets as u32));
        let max = plan.parallelism().min(self.labels().len() / plan.spec.gpus as usize);
        (1..=max).rev().find(has_ports).unwrap_or(1)
    }

    /// The devices in `range`, counted from `first`, and the variables that confine a server to them.
    pub fn assign(&self, first: u32, range: Range<u32>) -> (GpuSelection, Confinement) {
        let own = (first + range.start) as usize..(first + range.end) as usize;
        match self {
            // Numbers in bus order, because many vLLM releases crash on a UUID in this variable.
            Self::Monitored(gpus) => {
                let numbers: Vec<String> =
                    gpus[own.clone()].iter().map(|gpu| gpu.bus_index.to_string()).collect();
                let uuids = gpus[own].iter().map(|gpu| gpu.device.uuid.clone()).collect();
                (
                    GpuSelection::Uuids(uuids),
                    vec![(VISIBLE, numbers.join(",")), ("CUDA_DEVICE_ORDER", "PCI_BUS_ID".into())],
                )
            }
            Self::Unchecked(labels, why) => {
                let labels = labels[own].to_vec();
                let variables = vec![(VISIBLE, labels.join(","))];
                (GpuSelection::Unwatched { labels, why: why.clone() }, variables)
            }
            Self::Cores(cores) => {
                (GpuSelection::Cores(cores[own].to_vec()), vec![(VISIBLE, String::new())])
            }
        }
    }
}

fn cores(requested: Option<Vec<String>>) -> Result<Devices, String> {
    let allowed = rustix::thread::sched_getaffinity(None)
        .map_err(|error| format!("cannot list this machine's cores: {error}"))?;
    let allowed: Vec<usize> =
        (0..rustix::thread::CpuSet::MAX_CPU).filter(|core| allowed.is_set(*core)).collect();
    let Some(requested) = requested else { return Ok(Devices::Cores(allowed)) };
    let core = |label: &String| {
        label
            .parse()
            .ok()
            .filter(|core| allowed.contains(core))
            .ok_or(format!("--devices: `{label}` is not a core that this process may use"))
    };
    requested.iter().map(core).collect::<Result<_, _>>().map(Devices::Cores)
}

fn gpus(plan: &Plan, requested: Option<Vec<String>>) -> Result<Devices, String> {
    // As in CUDA, an entry of -1 ends the list.
    let listed = |text: String| {
        text.split(',')
            .map(str::trim)
            .take_while(|label| !label.is_empty() && *label != "-1")
            .map(String::from)
            .collect()
    };
    let visible: Option<Vec<String>> = std::env::var(VISIBLE).ok().map(listed);
    let found =
        gpu::open().and_then(|source| source.list().map_err(|error| source.cannot_list(&error)));
    let simulated =
        plan.candidates().all(|candidate| candidate.variant.engine.descriptor().is_simulated);
    let imaginary =
        || (0..plan.spec.gpus * plan.spec.parallelism).map(|index| index.to_string()).collect();
    let found = match found {
        // The simulated engine uses no real GPU, so their readings would say nothing about it.
        _ if simulated && std::env::var_os("GPUSWEEP_GPU_LEDGER").is_none() => {
            return Ok(Devices::Unchecked(
                requested.or(visible).unwrap_or_else(imaginary),
                "the engine is simulated".into(),
            ));
        }
        Ok(found) => found,
        Err(why) => {
            let advice =
                format!("{why}; name the GPUs with --devices, or set spec.resource to cpu");
            return requested
                .or(visible)
                .map(|labels| Devices::Unchecked(labels, why))
                .ok_or(advice);
        }
    };
    if let Some(slices) = requested
        .as_ref()
        .or(visible.as_ref())
        .filter(|labels| labels.iter().any(|label| label.starts_with("MIG-")))
    {
        return Ok(Devices::Unchecked(slices.clone(), "MIG slices are not watched".into()));
    }
    let resolve = |labels: &[String], source: &str| -> Result<Vec<ListedGpu>, String> {
        let one = |label: &String| {
            let matches = |gpu: &&ListedGpu| {
                gpu.index.to_string() == *label
                    || (label.starts_with("GPU-") && gpu.device.uuid.starts_with(label.as_str()))
            };
            match found.iter().filter(matches).collect::<Vec<_>>()[..] {
                [gpu] => Ok(gpu.clone()),
                _ => Err(format!(
                    "{source}: `{label}` is not one GPU of the {} here; see `gpusweep doctor`",
                    found.len()
                )),
            }
        };
        labels.iter().map(one).collect()
    };
    let allowed = visible.map_or(Ok(found.clone()), |labels| resolve(&labels, VISIBLE))?;
    let chosen = requested.map_or(Ok(allowed.clone()), |labels| resolve(&labels, "--devices"))?;
    match chosen.iter().find(|gpu| !allowed.iter().any(|other| other.index == gpu.index)) {
        Some(gpu) => Err(format!("--devices: GPU {} is not in {VISIBLE}", gpu.index)),
        None => Ok(Devices::Monitored(chosen)),
    }
}
