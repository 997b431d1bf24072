//! Imitates a compile cache: a start is slow unless an earlier one had the same TP and folder.

use std::{fs, time::Duration};

use anyhow::Context;

use super::{log::log_line, options::Options};

/// The time that this start spends compiling.
pub fn time(options: &Options) -> anyhow::Result<Duration> {
    let time = options.compile_time.0;
    let Some(folder) = options.compile_cache.as_ref().filter(|_| !time.is_zero()) else {
        return Ok(time);
    };
    let kernels = folder.join(format!("kernels-tp{}", options.tp));
    if kernels.exists() {
        log_line("using compiled kernels from the cache");
        return Ok(Duration::ZERO);
    }
    fs::create_dir_all(folder)
        .and_then(|()| fs::write(&kernels, ""))
        .with_context(|| format!("cannot write {}", kernels.display()))?;
    Ok(time)
}
