//! Samples a replica's GPUs on a thread of its own, since a call to a failing GPU can block for ever.

use std::{
    collections::BTreeSet,
    sync::Arc,
    thread::{self, Thread},
    time::{Duration, Instant},
};

use jiff::Timestamp;
use nvml_wrapper::{Device, EventSet, Nvml, bitmasks::event::EventTypes, enums::event::XidError};
use parking_lot::Mutex;

use super::{
    Reading,
    history::{DOUBTFUL, History, POWER_CAP},
};
use crate::{
    api::status::{GpuDevice, GpuUsage},
    protocol::{GPU_PERIOD, GpuReading, GpuSelection, Window},
};

/// How long to wait for a reading before doing without.
const PATIENCE: Duration = Duration::from_secs(3);
/// Loading NVML is slow where the driver is not kept loaded.
const OPEN_PATIENCE: Duration = Duration::from_secs(60);
/// The XIDs that NVIDIA's device plugin blames on the application, not on the GPU.
const APPLICATION_XIDS: [u64; 6] = [13, 31, 43, 45, 68, 109];

#[derive(Default)]
struct Shared {
    devices: Vec<GpuDevice>,
    histories: Vec<History>,
    latest: Option<(Instant, Snapshot)>,
    sampled_until: Option<Timestamp>,
    fault: Option<String>,
    /// Why the GPUs are not watched at all.
    blind: Option<String>,
    missing: BTreeSet<&'static str>,
}

/// Each GPU's UUID and reading, from one round.
pub type Snapshot = Vec<(String, Reading)>;

pub struct Watch {
    shared: Arc<Mutex<Shared>>,
    sampler: Option<Thread>,
}

impl Watch {
    pub fn start(selection: &GpuSelection) -> Self {
        let shared = Arc::new(Mutex::new(Shared::default()));
        let sampler = match selection.clone() {
            GpuSelection::Cores(_) => None,
            GpuSelection::Unwatched { why, .. } => {
                shared.lock().blind = Some(why);
                None
            }
            selection => {
                let shared = shared.clone();
                let sampler = thread::spawn(move || {
                    let why =
                        super::open().and_then(|nvml| sample(&nvml, &selection, &shared)).err();
                    shared.lock().blind = why;
                });
                Some(sampler.thread().clone())
            }
        };
        Self { shared, sampler }
    }

    pub fn devices(&self) -> Vec<GpuDevice> {
        self.shared.lock().devices.clone()
    }

    /// A hardware XID or a lost GPU.
    pub fn fault(&self) -> Option<String> {
        self.shared.lock().fault.clone()
    }

    /// What could not be read, and why.
    pub fn note(&self) -> Option<String> {
        let shared = self.shared.lock();
        match (&shared.blind, Vec::from_iter(shared.missing.iter().copied()).join(", ")) {
            (Some(why), _) => {
                Some(format!("{why}; the GPUs are not checked, and have no readings"))
            }
            (None, missing) => {
                (!missing.is_empty()).then(|| format!("NVML did not give: {missing}"))
            }
        }
    }

    /// Readings taken after this call began; none if there are none to be had.
    pub async fn fresh(&self) -> Option<Snapshot> {
        let asked = Instant::now();
        self.sampler.as_ref()?.unpark();
        loop {
            {
                let mut shared = self.shared.lock();
                let patience = match &shared.latest {
                    _ if shared.blind.is_some() => return None,
                    Some((taken, snapshot)) if *taken >= asked => return Some(snapshot.clone()),
                    Some(_) => PATIENCE,
                    None => OPEN_PATIENCE,
                };
                if asked.elapsed() > patience {
                    shared.missing.insert("an answer in time");
                    return None;
                }
            }
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    }

    /// The latest readings, unless the sampler has been stuck since.
    pub fn readings(&self) -> Vec<GpuReading> {
        let shared = self.shared.lock();
        let recent = shared.latest.iter().filter(|(taken, _)| taken.elapsed() < PATIENCE);
        let reported = |(uuid, reading): &(String, Reading)| GpuReading {
            uuid: uuid.clone(),
            utilization_percent: reading.utilization_percent,
            memory_bytes: reading.memory_bytes,
            power_watts: reading.power_milliwatts.map(|milliwatts| f64::from(milliwatts) / 1e3),
            temperature_celsius: reading.temperature_celsius,
            sm_clock_mhz: reading.sm_clock_mhz,
            throttled: reading.throttle_bits.map(|bits| bits & DOUBTFUL != 0),
            power_capped: reading.throttle_bits.map(|bits| bits & POWER_CAP != 0),
        };
        recent.flat_map(|(_, snapshot)| snapshot).map(reported).collect()
    }

    /// The GPUs over a window; none yet if the sampler has still to reach its end.
    pub fn usage(&self, window: Window, replica: u32) -> Option<Vec<GpuUsage>> {
        let shared = self.shared.lock();
        let behind = shared.sampled_until.is_some_and(|until| until < window.to);
        let alive = shared.latest.as_ref().is_some_and(|(taken, _)| taken.elapsed() < PATIENCE);
        if behind && alive {
            return None;
        }
        let usage = |(device, history): (&GpuDevice, &History)| GpuUsage {
            uuid: device.uuid.clone(),
            replica,
            ..history.usage(seconds(window.from), seconds(window.to))
        };
        Some(shared.devices.iter().zip(&shared.histories).map(usage).collect())
    }
}

fn seconds(instant: Timestamp) -> f64 {
    instant.as_duration().as_secs_f64()
}

/// Returns only if the GPUs cannot be found.
fn sample(nvml: &Nvml, selection: &GpuSelection, shared: &Mutex<Shared>) -> Result<(), String> {
    let failed = |error| {
        let message = format!("NVML cannot list the GPUs ({error})");
        if matches!(error, nvml_wrapper::error::NvmlError::GpuLost) {
            shared.lock().fault = Some(message.clone());
        }
        message
    };
    let all: Vec<GpuDevice> =
        super::survey(nvml).map_err(failed)?.into_iter().map(|found| found.device).collect();
    let devices: Vec<GpuDevice> = match selection {
        GpuSelection::Uuids(uuids) => {
            let find = |uuid: &String| {
                all.iter()
                    .find(|device| device.uuid == *uuid)
                    .cloned()
                    .ok_or(format!("NVML does not list {uuid}"))
            };
            uuids.iter().map(find).collect::<Result<_, _>>()?
        }
        // A privileged container sees its neighbours' GPUs too, and MIG slices show as their parent.
        GpuSelection::Visible(count) if all.len() != *count as usize => {
            return Err(format!(
                "NVML shows {} GPU(s) where {count} were allocated, so it is not known which are ours",
                all.len()
            ));
        }
        _ => all,
    };
    let handles: Vec<Device<'_>> = devices
        .iter()
        .map(|device| nvml.device_by_uuid(device.uuid.as_str()))
        .collect::<Result<_, _>>()
        .map_err(failed)?;
    let events = nvml.create_event_set().ok().and_then(|set| {
        handles.iter().try_fold(set, |set, handle| {
            handle.register_events(EventTypes::CRITICAL_XID_ERROR, set).ok()
        })
    });
    {
        let mut shared = shared.lock();
        shared.histories = devices.iter().map(|_| History::default()).collect();
        shared.devices.clone_from(&devices);
        shared.missing.extend(events.is_none().then_some("XID events"));
    }
    loop {
        let (taken, until) = (Instant::now(), Timestamp::now());
        let readings: Vec<(Timestamp, Reading)> =
            handles.iter().map(|handle| (Timestamp::now(), Reading::take(handle))).collect();
        let xids = events.as_ref().map(pending_xids).unwrap_or_default();
        shared.lock().record(taken, until, readings, &xids);
        thread::park_timeout(GPU_PERIOD);
    }
}

/// Pairs of a UUID and an XID.
fn pending_xids(events: &EventSet<'_>) -> Vec<(String, u64)> {
    let pending = std::iter::from_fn(|| events.wait(0).ok()).take(64);
    pending
        .filter_map(|event| match event.event_data? {
            XidError::Value(xid) => Some((event.device.uuid().unwrap_or("a GPU".into()), xid)),
            XidError::Unknown => None,
        })
        .collect()
}

impl Shared {
    fn record(
        &mut self,
        taken: Instant,
        until: Timestamp,
        readings: Vec<(Timestamp, Reading)>,
        xids: &[(String, u64)],
    ) {
        let mut snapshot = Snapshot::new();
        for ((device, history), (at, reading)) in
            self.devices.iter().zip(&mut self.histories).zip(readings)
        {
            if reading.lost {
                self.fault.get_or_insert(format!("{} is lost or needs a reset", device.uuid));
            }
            self.missing.extend(
                reading
                    .described()
                    .into_iter()
                    .filter(|(_, value)| value.is_none())
                    .map(|(name, _)| name),
            );
            xids.iter()
                .filter(|(uuid, _)| *uuid == device.uuid)
                .for_each(|(_, xid)| history.record_xid(seconds(at), *xid));
            history.record(seconds(at), reading.clone());
            snapshot.push((device.uuid.clone(), reading));
        }
        if let Some((uuid, xid)) = xids.iter().find(|(_, xid)| !APPLICATION_XIDS.contains(xid)) {
            self.fault.get_or_insert(format!("{uuid} reported XID {xid}"));
        }
        self.latest = Some((taken, snapshot));
        self.sampled_until = Some(until);
    }
}
