//! The process itself, under the names that every Prometheus client uses.

use procfs::{WithCurrentSystemInfo, process::Process};

use super::page::{Labels, Page};

pub fn write(page: &mut Page) {
    let none = Labels::default();
    page.add(
        ("gpusweep_build_info", "1, with the version as a label."),
        &none.with("version", env!("CARGO_PKG_VERSION")),
        1.0,
    );
    let Ok(stat) = Process::myself().and_then(|process| process.stat()) else { return };
    let seconds = |ticks: u64| ticks as f64 / procfs::ticks_per_second() as f64;
    page.add(
        ("process_cpu_seconds_total", "User and system CPU time."),
        &none,
        seconds(stat.utime + stat.stime),
    );
    page.add(
        ("process_resident_memory_bytes", "Resident memory."),
        &none,
        stat.rss_bytes().get() as f64,
    );
    page.add(
        ("process_start_time_seconds", "When the process started, in Unix time."),
        &none,
        procfs::boot_time_secs().ok().map(|boot| boot as f64 + seconds(stat.starttime)),
    );
}
