//! The pretend GPUs. They follow the holds that simulated servers keep in `GPUSWEEP_GPU_LEDGER`
//! (see `src/sim`), and the quirks in the file `quirks` there or in `TEST_NVML_QUIRKS`:
//!
//! | Quirk | Effect |
//! |---|---|
//! | `reversed` | NVML lists the GPUs in the opposite order to CUDA |
//! | `no-energy`, `no-memory`, … | that reading is not supported |
//! | `broken` | every reading fails |
//! | `linger=S` | memory stays allocated for S seconds after its server ends |
//! | `occupied=G` | GPU G has 70 GiB in use and no process |
//! | `process=PID` | every GPU lists that process |
//! | `hot=G`, `idle=G`, `lost=G` | GPU G is throttled, never works, or has fallen off the bus |
//! | `mig` | each GPU is divided, and shows one slice |
//! | `numa` | each GPU's memory is a NUMA node, as on Grace |
//! | `privileged` | a pod sees all eight GPUs |
//! | `xid=N` | each process gets that XID once, from its first GPU |

use std::{
    collections::BTreeMap,
    env,
    fs::{self, File},
    path::PathBuf,
    sync::Mutex,
    time::{Instant, UNIX_EPOCH},
};

const IDLE_WATTS: u32 = 60;
const BUSY_WATTS: u32 = 400;
/// As in `src/sim/gpu_hold.rs`.
const FIRST_DECODE_GPU: usize = 100;

pub struct Gpu {
    pub used: u64,
    pub busy: bool,
    /// The Unix time of this reading, and how long its server had worked by then, in microseconds.
    worked: (u128, u128),
    pub process: Option<u32>,
    pub watts: u32,
    pub joules: f64,
}

/// Each GPU's energy counter, and when it was last moved on.
static METERS: Mutex<BTreeMap<usize, (Instant, f64)>> = Mutex::new(BTreeMap::new());
/// When each hold was first seen without its server.
static ENDED: Mutex<BTreeMap<PathBuf, Instant>> = Mutex::new(BTreeMap::new());
/// Each GPU's `worked` when its utilization was last read.
static WORKED: Mutex<BTreeMap<usize, (u128, u128)>> = Mutex::new(BTreeMap::new());
static AWAITING_XID: Mutex<Vec<usize>> = Mutex::new(Vec::new());

fn ledger() -> PathBuf {
    env::var_os("GPUSWEEP_GPU_LEDGER").expect("the test library needs GPUSWEEP_GPU_LEDGER").into()
}

pub fn quirk(name: &str) -> Option<u64> {
    let all = fs::read_to_string(ledger().join("quirks"))
        .or_else(|_| env::var("TEST_NVML_QUIRKS"))
        .ok()?;
    let mut quirks =
        all.split_whitespace().map(|quirk| quirk.split_once('=').unwrap_or((quirk, "1")));
    quirks.find(|(known, _)| *known == name)?.1.parse().ok()
}

/// The CUDA numbers of the GPUs that this process sees, in NVML's order. A pod, which says so by
/// `TEST_NVML_ROLE`, sees what a device plugin would give it; a machine has eight.
pub fn visible() -> Vec<usize> {
    let number = |name: &str| env::var(name).unwrap().parse::<usize>().unwrap();
    let gpus = match env::var("TEST_NVML_ROLE").as_deref() {
        _ if quirk("privileged").is_some() => 0..8,
        Ok("scout") => 0..number("SWEEP_GPUS") * number("SWEEP_REPLICAS"),
        Ok(_) => {
            let is_decode = env::var("SWEEP_ROLE").is_ok_and(|role| role == "decode");
            let side = if is_decode { FIRST_DECODE_GPU } else { 0 };
            let first = side + number("SWEEP_GPUS") * number("SWEEP_REPLICA");
            first..first + number("SWEEP_GPUS")
        }
        Err(_) => 0..8,
    };
    if quirk("reversed").is_some() { gpus.rev().collect() } else { gpus.collect() }
}

pub fn gpu(number: usize) -> Gpu {
    let now = UNIX_EPOCH.elapsed().unwrap().as_micros();
    let mut gpu = Gpu {
        used: 2 << 20,
        busy: false,
        worked: (now, 0),
        process: quirk("process").map(|pid| pid as u32),
        watts: IDLE_WATTS,
        joules: 0.0,
    };
    for path in fs::read_dir(ledger()).into_iter().flatten().flatten().map(|entry| entry.path()) {
        let text = fs::read_to_string(&path).unwrap_or_default();
        let [busy, micros, gpus] = text.split(' ').collect::<Vec<_>>()[..] else { continue };
        if path.extension().is_none() || !gpus.split(',').any(|held| held == number.to_string()) {
            continue;
        }
        if File::open(&path).is_ok_and(|file| file.try_lock_shared().is_err()) {
            // A PID of another namespace, as older drivers give.
            (gpu.used, gpu.process) = (60 << 30, Some(4_000_000));
            if quirk("idle") != Some(number as u64) {
                let micros = micros.parse().unwrap();
                gpu.busy = busy == "1";
                gpu.worked.1 = if gpu.busy { now.saturating_sub(micros) } else { micros };
            }
        } else if ENDED
            .lock()
            .unwrap()
            .entry(path.clone())
            .or_insert_with(Instant::now)
            .elapsed()
            .as_secs()
            < quirk("linger").unwrap_or(0)
        {
            gpu.used = 60 << 30;
        } else {
            let _ = fs::remove_file(path);
        }
    }
    if quirk("occupied") == Some(number as u64) {
        gpu.used = 70 << 30;
    }
    if gpu.busy {
        gpu.watts = BUSY_WATTS;
    }
    let mut meters = METERS.lock().unwrap();
    let (since, joules) = meters.entry(number).or_insert((Instant::now(), 1e6));
    *joules +=
        f64::from(gpu.watts) * std::mem::replace(since, Instant::now()).elapsed().as_secs_f64();
    Gpu { joules: *joules, ..gpu }
}

/// The share of the time since the last call that the GPU worked for, as a real driver gives it.
pub fn busy_share(number: usize, gpu: &Gpu) -> f64 {
    let (now, worked) = gpu.worked;
    match WORKED.lock().unwrap().insert(number, gpu.worked) {
        Some((then, before)) if then < now && before <= worked => {
            ((worked - before) as f64 / (now - then) as f64).min(1.0)
        }
        _ => u8::from(gpu.busy).into(),
    }
}

pub fn register(gpu: usize) {
    AWAITING_XID.lock().unwrap().push(gpu);
}

pub fn next_xid() -> Option<(usize, u64)> {
    let xid = quirk("xid")?;
    Some((*std::mem::take(&mut *AWAITING_XID.lock().unwrap()).first()?, xid))
}
