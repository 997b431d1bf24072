//! The files that are made from `results.json`. They never replace a file of the user's.

use std::{
    fs::{self, File},
    io::{Read, Write},
    os::unix::fs::PermissionsExt,
    panic::{self, AssertUnwindSafe},
    path::Path,
};

use anyhow::Context;

use super::error::FolderError;
use crate::{
    api::status::{Results, SweepPhase},
    output::report,
};

/// While a large sweep runs, its reports may lag by a second for each hundred points.
pub fn reports_are_due(folder: &Path, results: &Results) -> bool {
    let points: usize = results.trials.iter().map(|trial| trial.status.points.len().max(1)).sum();
    let written = fs::metadata(folder.join("report.html")).and_then(|file| file.modified());
    let age = written.ok().and_then(|written| written.elapsed().ok());
    results.phase != SweepPhase::Running
        || age.is_none_or(|age| age.as_secs() >= points as u64 / 100)
}

struct Report {
    name: &'static str,
    render: fn(&Results) -> anyhow::Result<String>,
    /// Whether a file that starts with this text is such a report, of any sweep and release.
    is_ours: fn(&str) -> bool,
}

const REPORTS: [Report; 3] = [
    Report {
        name: "results.csv",
        render: report::csv,
        is_ours: |start| start.starts_with("sweep,trial,candidate,variant,layout,"),
    },
    Report {
        name: "summary.md",
        render: |results| Ok(report::summary(results)),
        is_ours: |start| {
            let (title, rest) = start.split_once("\n\n").unwrap_or_default();
            title.starts_with("# Sweep ") && rest.starts_with(&format!("{} ", &title[2..]))
        },
    },
    Report {
        name: "report.html",
        render: report::html,
        is_ours: |start| start.contains(" · gpusweep</title>"),
    },
];

pub fn check_reports_are_ours(folder: &Path) -> Result<(), FolderError> {
    REPORTS.iter().try_for_each(|report| check_is_ours(&folder.join(report.name), report.is_ours))
}

/// Judges a file by its first lines. Replacing an empty one loses nothing.
pub fn check_is_ours(path: &Path, is_ours: fn(&str) -> bool) -> Result<(), FolderError> {
    if !path.is_file() {
        return Ok(());
    }
    let mut start = Vec::new();
    match File::open(path).and_then(|file| file.take(4096).read_to_end(&mut start)) {
        Ok(length) if length == 0 || is_ours(&String::from_utf8_lossy(&start)) => Ok(()),
        Ok(_) => Err(FolderError::Foreign(path.into())),
        Err(error) => Err(FolderError::Damaged(path.into(), error.to_string())),
    }
}

/// Writes what is made from `results.json`, unless that would replace a file of the user's.
/// Otherwise one that fails does not keep the others from being written.
pub fn write_reports(folder: &Path, results: &Results) -> anyhow::Result<()> {
    check_reports_are_ours(folder)?;
    let write = |path: &Path, render: fn(&Results) -> anyhow::Result<String>| {
        // A bug in a chart must not end a sweep that holds GPUs.
        let text = panic::catch_unwind(AssertUnwindSafe(|| render(results)))
            .map_err(|_| anyhow::anyhow!("rendering it panicked"))??;
        fs::create_dir_all(folder)?;
        // `gpusweep report` takes no lock, so the temporary file needs a name of its own.
        let usual = fs::Permissions::from_mode(0o666);
        let mut temporary = tempfile::Builder::new().permissions(usual).tempfile_in(folder)?;
        temporary.write_all(text.as_bytes())?;
        temporary.persist(path).map_err(|failed| failed.error)?;
        anyhow::Ok(())
    };
    let outcomes = REPORTS.map(|Report { name, render, .. }| {
        let path = folder.join(name);
        write(&path, render).with_context(|| format!("cannot write {}", path.display()))
    });
    outcomes.into_iter().collect()
}
