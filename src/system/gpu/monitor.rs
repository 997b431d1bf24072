//! Samples a replica's GPUs on a thread of its own, since a call to a failing GPU can block for ever.

use std::{
    collections::BTreeSet,
    sync::Arc,
    thread::{self, Thread},
    time::{Duration, Instant},
};

use jiff::Timestamp;
use parking_lot::Mutex;

use super::{
    allocation::{self, Allocation},
    history::History,
    reading::{POWER_CAP, Reading, SLOWDOWNS},
    sources,
    telemetry::{GpuError, GpuTelemetry, TelemetryError},
    visibility::{self, Confinement},
    xid,
};
use crate::{
    api::{
        spec::Vendor,
        status::{Failure, GpuDevice, GpuUsage, Reason},
    },
    protocol::{GPU_SAMPLE_INTERVAL, GpuReading, GpuSelection, NVIDIA_ALLOCATION_VARIABLE, Window},
};

/// How long to wait for a reading before doing without.
const READING_TIMEOUT: Duration = Duration::from_secs(3);
/// Opening the source is slow where the driver is not kept loaded.
const OPEN_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Default)]
struct State {
    /// The name of the source of readings, once that is open.
    source: Option<&'static str>,
    devices: Vec<GpuDevice>,
    histories: Vec<History>,
    latest: Option<(Instant, Snapshot)>,
    sampled_until: Option<Timestamp>,
    fault: Option<Failure>,
    /// What keeps the server to its own GPUs, in a container that sees more.
    confinement: Confinement,
    /// Why nothing can.
    unconfined: Option<String>,
    /// Why the GPUs are not watched at all.
    unmonitored: Option<String>,
    missing: BTreeSet<&'static str>,
}

/// Each GPU's UUID and reading, from one round.
pub type Snapshot = Vec<(String, Reading)>;

pub struct Monitor {
    state: Arc<Mutex<State>>,
    sampler: Option<Thread>,
}

impl Monitor {
    pub fn start(vendor: Vendor, selection: &GpuSelection) -> Self {
        let state = Arc::new(Mutex::new(State::default()));
        let sampler = match selection.clone() {
            GpuSelection::Cores(_) => None,
            GpuSelection::Unwatched { why, .. } => {
                state.lock().unmonitored = Some(why);
                None
            }
            selection => {
                let state = state.clone();
                let sampler = thread::spawn(move || {
                    let why = sources::open(vendor)
                        .and_then(|source| sample(&*source, vendor, &selection, &state))
                        .err();
                    state.lock().unmonitored = why;
                });
                Some(sampler.thread().clone())
            }
        };
        Self { state, sampler }
    }

    pub fn devices(&self) -> Vec<GpuDevice> {
        self.state.lock().devices.clone()
    }

    /// The variables to start the server with. Call it after [`Self::fresh`].
    pub fn confinement(&self) -> Result<Confinement, Failure> {
        let state = self.state.lock();
        let hint = "Do not make the server's container privileged: every replica would use the node's first GPUs.";
        let failure = |why: &String| Err(Failure::new(Reason::LaunchFailed, why).hint(hint));
        state.unconfined.as_ref().map_or(Ok(state.confinement.clone()), failure)
    }

    /// An XID that the server cannot go on after, or a lost GPU.
    pub fn fault(&self) -> Option<Failure> {
        self.state.lock().fault.clone()
    }

    /// What could not be read, and why.
    pub fn note(&self) -> Option<String> {
        let state = self.state.lock();
        match (&state.unmonitored, Vec::from_iter(state.missing.iter().copied()).join(", ")) {
            (Some(why), _) => {
                Some(format!("{why}; the GPUs are not checked, and have no readings"))
            }
            (None, missing) => {
                let source = state.source.unwrap_or("the GPU driver");
                (!missing.is_empty()).then(|| format!("{source} did not give: {missing}"))
            }
        }
    }

    /// Readings taken after this call began; none if the GPUs are not read, or do not answer in time.
    pub async fn fresh(&self) -> Option<Snapshot> {
        let asked = Instant::now();
        self.sampler.as_ref()?.unpark();
        loop {
            {
                let mut state = self.state.lock();
                let timeout = match &state.latest {
                    _ if state.unmonitored.is_some() => return None,
                    Some((taken, snapshot)) if *taken >= asked => return Some(snapshot.clone()),
                    Some(_) => READING_TIMEOUT,
                    None => OPEN_TIMEOUT,
                };
                if asked.elapsed() > timeout {
                    state.missing.insert("an answer in time");
                    return None;
                }
            }
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    }

    /// The latest readings, unless the sampler has been stuck since.
    pub fn readings(&self) -> Vec<GpuReading> {
        let state = self.state.lock();
        let recent = state.latest.iter().filter(|(taken, _)| taken.elapsed() < READING_TIMEOUT);
        let reported = |(uuid, reading): &(String, Reading)| GpuReading {
            uuid: uuid.clone(),
            utilization_percent: reading.utilization_percent,
            memory_bytes: reading.memory_bytes,
            power_watts: reading.power_milliwatts.map(|milliwatts| f64::from(milliwatts) / 1e3),
            temperature_celsius: reading.temperature_celsius,
            sm_clock_mhz: reading.sm_clock_mhz,
            throttled: reading.throttle_bits.map(|bits| bits & SLOWDOWNS != 0),
            power_capped: reading.throttle_bits.map(|bits| bits & POWER_CAP != 0),
        };
        recent.flat_map(|(_, snapshot)| snapshot).map(reported).collect()
    }

    /// The GPUs over a window; none until the sampler has reached its end.
    pub fn usage(&self, window: Window, replica: u32) -> Option<Vec<GpuUsage>> {
        let state = self.state.lock();
        let behind = state.sampled_until.is_some_and(|until| until < window.to);
        let alive =
            state.latest.as_ref().is_some_and(|(taken, _)| taken.elapsed() < READING_TIMEOUT);
        if behind && alive {
            return None;
        }
        let usage = |(device, history): (&GpuDevice, &History)| GpuUsage {
            uuid: device.uuid.clone(),
            replica,
            ..history.usage(seconds(window.from), seconds(window.to))
        };
        Some(state.devices.iter().zip(&state.histories).map(usage).collect())
    }
}

fn seconds(instant: Timestamp) -> f64 {
    instant.as_duration().as_secs_f64()
}

/// Returns only if the GPUs cannot be found.
fn sample(
    source: &dyn GpuTelemetry,
    vendor: Vendor,
    selection: &GpuSelection,
    state: &Mutex<State>,
) -> Result<(), String> {
    let name = source.name();
    state.lock().source = Some(name);
    let failed = |error: TelemetryError| {
        let message = source.cannot_list(&error);
        if error.is_gpu_lost {
            state.lock().fail(Reason::GpuFault, &message);
        }
        message
    };
    let all = source.list().map_err(failed)?;
    let devices: Vec<GpuDevice> = match selection {
        GpuSelection::Uuids(uuids) => {
            let find = |uuid: &String| {
                let mut devices = all.iter().map(|gpu| &gpu.device);
                devices
                    .find(|device| device.uuid == *uuid)
                    .cloned()
                    .ok_or(format!("{name} does not list {uuid}"))
            };
            uuids.iter().map(find).collect::<Result<_, _>>()?
        }
        GpuSelection::Visible(count) => {
            let named = std::env::var(NVIDIA_ALLOCATION_VARIABLE).ok();
            let shows = |seen: usize| {
                format!(
                    "{name} shows {seen} GPU(s) where {count} were allocated, so it is not known which are ours"
                )
            };
            match allocation::find(all, *count as usize, named.as_deref()) {
                Allocation::All(devices) => devices,
                Allocation::Named(own) => {
                    state.lock().confinement = visibility::confinement(vendor, &own);
                    own.into_iter().map(|gpu| gpu.device).collect()
                }
                Allocation::Unknown(seen) => {
                    return Err(state.lock().unconfined.insert(shows(seen)).clone());
                }
                Allocation::Fewer(seen) => return Err(shows(seen)),
            }
        }
        GpuSelection::Unwatched { .. } | GpuSelection::Cores(_) => Vec::new(),
    };
    let uuids = Vec::from_iter(devices.iter().map(|device| device.uuid.as_str()));
    let sampler = source.sampler(&uuids).map_err(failed)?;
    {
        let mut state = state.lock();
        state.histories = devices.iter().map(|_| History::default()).collect();
        state.devices.clone_from(&devices);
    }
    loop {
        let (taken, until) = (Instant::now(), Timestamp::now());
        let readings: Vec<(Timestamp, Reading)> =
            (0..devices.len()).map(|position| (Timestamp::now(), sampler.read(position))).collect();
        let errors = sampler.take_errors();
        {
            let mut state = state.lock();
            state.missing.extend(errors.is_none().then_some("XID events"));
            state.record(taken, until, readings, &errors.unwrap_or_default());
        }
        thread::park_timeout(GPU_SAMPLE_INTERVAL);
    }
}

impl State {
    /// Keeps the first fault, unless a later one shows that the GPU itself is at fault.
    fn fail(&mut self, reason: Reason, message: &str) {
        if self
            .fault
            .as_ref()
            .is_none_or(|old| old.reason != Reason::GpuFault && old.reason != reason)
        {
            self.fault = Some(Failure::new(reason, message));
        }
    }

    fn record(
        &mut self,
        taken: Instant,
        until: Timestamp,
        readings: Vec<(Timestamp, Reading)>,
        errors: &[GpuError],
    ) {
        let (mut snapshot, mut lost) = (Snapshot::new(), None);
        for ((device, history), (at, reading)) in
            self.devices.iter().zip(&mut self.histories).zip(readings)
        {
            lost =
                lost.or(reading.lost.then(|| format!("{} is lost or needs a reset", device.uuid)));
            self.missing.extend(
                reading
                    .described()
                    .into_iter()
                    .filter(|(_, value)| value.is_none())
                    .map(|(name, _)| name),
            );
            for error in errors.iter().filter(|error| error.uuid == device.uuid) {
                history.record_xid(seconds(at), error.xid);
            }
            history.record(seconds(at), reading.clone());
            snapshot.push((device.uuid.clone(), reading));
        }
        lost.into_iter().for_each(|message| self.fail(Reason::GpuFault, &message));
        for GpuError { uuid, xid } in errors {
            if let Some(reason) = xid::failure_reason(*xid) {
                self.fail(reason, &format!("{uuid} reported XID {xid}"));
            }
        }
        self.latest = Some((taken, snapshot));
        self.sampled_until = Some(until);
    }
}
