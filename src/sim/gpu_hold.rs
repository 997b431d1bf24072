//! Tells the test NVML library (`tests/nvml`) which GPUs this server holds, and how busy they are.
//!
//! Each rank has a file of three words. The first is `0` or `1` for idle or busy. The second is the
//! microseconds that it has worked, or while it is busy, the Unix time less that. The third is the
//! GPUs' CUDA numbers with commas between them. The file's lock is the hold: the kernel drops it
//! when the process ends, however it ends.

use std::{env, fs::File, ops::Range, os::unix::fs::FileExt, path::Path, time::UNIX_EPOCH};

use anyhow::Context;
use parking_lot::Mutex;

use super::options::{Options, Role};

/// Each side numbers its replicas from 0, so in test pods the decode side's GPUs begin here.
const FIRST_DECODE_GPU: u32 = 100;

pub struct GpuHold(Vec<Mutex<RankHold>>);

struct RankHold {
    file: File,
    is_busy: bool,
    micros: u128,
}

impl RankHold {
    fn create(folder: &Path, gpus: &[String]) -> anyhow::Result<Self> {
        let path = folder.join(format!("{:x}.hold", rand::random::<u64>()));
        let hold = || -> std::io::Result<Self> {
            let hold = Self { file: File::create(&path)?, is_busy: false, micros: 0 };
            hold.file.lock()?;
            hold.file.write_all_at(format!("{} {}", hold.state(), gpus.join(",")).as_bytes(), 0)?;
            Ok(hold)
        };
        hold().with_context(|| format!("cannot write {}", path.display()))
    }

    fn state(&self) -> String {
        format!("{} {:020}", u8::from(self.is_busy), self.micros)
    }

    fn set_busy(&mut self, busy: bool) {
        if self.is_busy != busy {
            let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_micros();
            (self.is_busy, self.micros) = (busy, now.saturating_sub(self.micros));
            let _ = self.file.write_all_at(self.state().as_bytes(), 0);
        }
    }
}

impl GpuHold {
    pub fn open(options: &Options) -> anyhow::Result<Self> {
        let Some(folder) = &options.gpu_ledger else { return Ok(Self(Vec::new())) };
        let gpus = own_gpus(options.role);
        // Where ranks span nodes, this node's GPUs stand for the first of them.
        let ranks = gpus.chunks(gpus.len().div_ceil(options.dp as usize).max(1));
        let holds = ranks.map(|gpus| RankHold::create(folder, gpus).map(Mutex::new));
        holds.collect::<Result<_, _>>().map(Self)
    }

    pub fn set_busy(&self, busy: bool) {
        self.set_ranks_busy(0..self.0.len(), busy);
    }

    pub fn set_ranks_busy(&self, ranks: Range<usize>, busy: bool) {
        ranks.filter_map(|rank| self.0.get(rank)).for_each(|hold| hold.lock().set_busy(busy));
    }
}

fn own_gpus(role: Role) -> Vec<String> {
    if let Ok(list) = env::var("CUDA_VISIBLE_DEVICES") {
        return list.split(',').map(String::from).collect();
    }
    // No device plugin chooses a test pod's GPUs, so they follow from its replica's index.
    let number = |name: &str| env::var(name).ok().and_then(|text| text.parse().ok()).unwrap_or(0);
    let count: u32 = number("SWEEP_GPUS");
    let side = if role == Role::Decode { FIRST_DECODE_GPU } else { 0 };
    let first = side + number("SWEEP_REPLICA") * count;
    (first..first + count).map(|gpu| gpu.to_string()).collect()
}
