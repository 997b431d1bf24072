//! Tells the test NVML library (`tests/nvml`) which GPUs this server holds, and when it is busy.
//!
//! The file is `0` or `1` for idle or busy, a space, and the GPUs' CUDA numbers with commas between
//! them. Its lock is the hold: the kernel drops it when the process ends, however it ends.

use std::{env, fs::File, os::unix::fs::FileExt, path::Path};

use anyhow::Context;

pub struct GpuHold(Option<File>);

impl GpuHold {
    pub fn open(folder: Option<&Path>) -> anyhow::Result<Self> {
        let Some(folder) = folder else { return Ok(Self(None)) };
        let number =
            |name: &str| env::var(name).ok().and_then(|text| text.parse::<u32>().ok()).unwrap_or(0);
        // No device plugin chooses a test pod's GPUs, so they follow from its replica's index.
        let (first, count) = (number("SWEEP_REPLICA") * number("SWEEP_GPUS"), number("SWEEP_GPUS"));
        let in_pod =
            |_| (first..first + count).map(|gpu| gpu.to_string()).collect::<Vec<_>>().join(",");
        let gpus = env::var("CUDA_VISIBLE_DEVICES").unwrap_or_else(in_pod);
        let path = folder.join(format!("{:x}.hold", rand::random::<u64>()));
        let hold = || -> std::io::Result<File> {
            let file = File::create(&path)?;
            file.lock()?;
            file.write_all_at(format!("0 {gpus}").as_bytes(), 0)?;
            Ok(file)
        };
        hold()
            .map(|file| Self(Some(file)))
            .with_context(|| format!("cannot write {}", path.display()))
    }

    pub fn set_busy(&self, busy: bool) {
        let _ = self.0.as_ref().map(|file| file.write_all_at(if busy { b"1" } else { b"0" }, 0));
    }
}
