//! Chooses this machine's GPUs or cores for a sweep, and assigns them to servers.

use std::ops::Range;

use crate::{
    api::spec::Vendor,
    plan::Plan,
    protocol::GpuSelection,
    system::gpu::{self, Confinement, ListedGpu},
};

#[derive(Debug)]
pub enum Devices {
    /// GPUs that can be read.
    Monitored(Vendor, Vec<ListedGpu>),
    /// GPUs by name alone, and the reason that they cannot be checked.
    Unchecked(Vendor, Vec<String>, String),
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
                "spec.gpus is {needed}, but only {count} {unit} are available here; check --devices and {}",
                devices.vendor().visibility_variables().join(", ")
            ));
        }
        Ok(devices)
    }

    pub fn vendor(&self) -> Vendor {
        match self {
            Self::Monitored(vendor, _) | Self::Unchecked(vendor, ..) => *vendor,
            Self::Cores(_) => Vendor::default(),
        }
    }

    fn labels(&self) -> Vec<String> {
        match self {
            Self::Monitored(_, gpus) => gpus.iter().map(|gpu| gpu.index.to_string()).collect(),
            Self::Unchecked(_, labels, _) => labels.clone(),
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
            Self::Monitored(vendor, gpus) => {
                let uuids = gpus[own.clone()].iter().map(|gpu| gpu.device.uuid.clone()).collect();
                (GpuSelection::Uuids(uuids), gpu::confinement(*vendor, &gpus[own]))
            }
            Self::Unchecked(vendor, labels, why) => {
                let labels = labels[own].to_vec();
                let variables = gpu::confinement_by_label(*vendor, &labels);
                (GpuSelection::Unwatched { labels, why: why.clone() }, variables)
            }
            // AMD's variables include NVIDIA's, so this hides the GPUs of both.
            Self::Cores(cores) => (
                GpuSelection::Cores(cores[own].to_vec()),
                gpu::confinement_by_label(Vendor::Amd, &[]),
            ),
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

/// Each of the vendor's variables that is set here, with the GPUs that it lists.
fn visibility(vendor: Vendor) -> Vec<(&'static str, Vec<String>)> {
    // As in CUDA, an entry of -1 ends the list.
    let listed = |text: String| {
        let labels = text.split(',').map(str::trim);
        labels.take_while(|label| !label.is_empty() && *label != "-1").map(String::from).collect()
    };
    let set = vendor
        .visibility_variables()
        .iter()
        .filter_map(|name| Some((*name, listed(std::env::var(name).ok()?))));
    // HIP reads CUDA's variable only if its own is not set.
    let is_ignored = |name: &str| {
        vendor == Vendor::Amd
            && name == "CUDA_VISIBLE_DEVICES"
            && std::env::var_os("HIP_VISIBLE_DEVICES").is_some()
    };
    set.filter(|(name, _)| !is_ignored(name)).collect()
}

/// A label is a UUID, or an index into `among`.
fn resolve(labels: &[String], among: &[ListedGpu], source: &str) -> Result<Vec<ListedGpu>, String> {
    let one = |label: &String| {
        let matches = |(index, gpu): &(usize, &ListedGpu)| {
            index.to_string() == *label
                || (label.starts_with("GPU-") && gpu.device.uuid.starts_with(label.as_str()))
        };
        match among.iter().enumerate().filter(matches).collect::<Vec<_>>()[..] {
            [(_, gpu)] => Ok(gpu.clone()),
            _ => Err(format!(
                "{source}: `{label}` is not one GPU of the {} here; see `gpusweep doctor`",
                among.len()
            )),
        }
    };
    labels.iter().map(one).collect()
}

fn gpus(plan: &Plan, requested: Option<Vec<String>>) -> Result<Devices, String> {
    let vendor =
        plan.candidates().next().map_or(Vendor::default(), |first| first.devices().vendor());
    let limits = visibility(vendor);
    let named = requested.clone().or(limits.first().map(|(_, labels)| labels.clone()));
    let unchecked = |labels: Vec<String>, why: &str| Devices::Unchecked(vendor, labels, why.into());
    let simulated =
        plan.candidates().all(|candidate| candidate.variant.engine.descriptor().is_simulated);
    // The simulated engine uses no real GPU, so their readings would say nothing about it.
    if simulated && std::env::var_os("GPUSWEEP_GPU_LEDGER").is_none() {
        let imaginary =
            || (0..plan.spec.gpus * plan.spec.parallelism).map(|index| index.to_string()).collect();
        return Ok(unchecked(named.unwrap_or_else(imaginary), "the engine is simulated"));
    }
    let found = match gpu::open(vendor)
        .and_then(|source| source.list().map_err(|error| source.cannot_list(&error)))
    {
        Ok(found) => found,
        Err(why) => {
            let other = if vendor == Vendor::Amd { "nvidia.com/gpu" } else { "amd.com/gpu" };
            let advice = format!(
                "{why}; name the GPUs with --devices, or set spec.resource to cpu or {other}"
            );
            return named.map(|labels| unchecked(labels, &why)).ok_or(advice);
        }
    };
    if let Some(slices) =
        named.filter(|labels| labels.iter().any(|label| label.starts_with("MIG-")))
    {
        return Ok(unchecked(slices, "MIG slices are not watched"));
    }
    let allowed = limits
        .iter()
        .try_fold(found.clone(), |left, (name, labels)| resolve(labels, &left, name))?;
    let chosen =
        requested.map_or(Ok(allowed.clone()), |labels| resolve(&labels, &found, "--devices"))?;
    let names = Vec::from_iter(limits.iter().map(|(name, _)| *name)).join(" and ");
    match chosen.iter().find(|gpu| !allowed.iter().any(|other| other.index == gpu.index)) {
        Some(gpu) => Err(format!("--devices: GPU {} is not in {names}", gpu.index)),
        None => Ok(Devices::Monitored(vendor, chosen)),
    }
}
