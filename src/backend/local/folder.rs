//! The `--out` folder, which holds all of a run's state.
//!
//! `trials/NAME.json` is the record of each trial, `results.json` is made from those, and the
//! reports from that. Every file is replaced whole, so neither a crash nor a full disk harms an
//! earlier result.

use std::{
    fs::{self, File},
    io::{self, Read, Write},
    os::unix::fs::PermissionsExt,
    panic::{self, AssertUnwindSafe},
    path::{Path, PathBuf},
};

use anyhow::Context;
use serde::{
    Deserialize, Serialize,
    de::{DeserializeOwned, IgnoredAny},
};

use crate::{
    api::status::{FORMAT_VERSION, Results, SweepPhase, Trial},
    output::report,
};

/// A folder that this run may not use. Nothing in it has been changed.
#[derive(Debug, thiserror::Error)]
pub enum FolderError {
    #[error("cannot use {0} for results: {1}")]
    Unusable(PathBuf, io::Error),
    #[error("another gpusweep run is using {0}; wait for it, or choose another --out")]
    InUse(PathBuf),
    #[error("{0} holds the results of sweep `{1}`; choose another --out")]
    OtherSweep(PathBuf, String),
    #[error("{0} holds the results of a `gpusweep run`; choose another --out")]
    HoldsLocalRun(PathBuf),
    #[error("{0} has format version {1}, from a newer gpusweep")]
    Newer(PathBuf, u32),
    #[error("cannot read {0}: {1}; move it away to run without it")]
    Damaged(PathBuf, String),
    #[error("{0} was not written by gpusweep, and would be overwritten; move it away")]
    Foreign(PathBuf),
    #[error("cannot read the results in {0}: {1}")]
    Unreadable(PathBuf, String),
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Stamped<T> {
    format_version: u32,
    sweep: String,
    #[serde(flatten)]
    content: T,
}

pub struct Folder {
    path: PathBuf,
    sweep: String,
    _lock: File,
}

impl Folder {
    pub fn open(path: &Path, sweep: &str) -> Result<Self, FolderError> {
        let unusable = |error| FolderError::Unusable(path.into(), error);
        check_reports_are_ours(path)?;
        // The draft of results.json, which a crash may have left at any length.
        check_is_ours(&path.join("results.tmp"), |start| {
            const START: &str = "{\n  \"formatVersion\":";
            start.starts_with(START) || START.starts_with(start)
        })?;
        fs::create_dir_all(path).map_err(unusable)?;
        let lock =
            File::options().create(true).append(true).open(path.join(".lock")).map_err(unusable)?;
        lock.try_lock().map_err(|error| match error {
            fs::TryLockError::WouldBlock => FolderError::InUse(path.into()),
            fs::TryLockError::Error(error) => unusable(error),
        })?;
        Ok(Self { path: path.into(), sweep: sweep.into(), _lock: lock })
    }

    fn trial_file(&self, name: &str) -> PathBuf {
        self.path.join("trials").join(format!("{name}.json"))
    }

    pub fn trials(&self) -> Result<Vec<Trial>, FolderError> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Published {
            trials: Vec<Trial>,
            #[serde(default)]
            superseded_trials: Vec<Trial>,
        }
        let results = self.path.join("results.json");
        let published: Option<Published> =
            results.exists().then(|| self.read(&results)).transpose()?;
        let entries = match fs::read_dir(self.path.join("trials")) {
            Ok(entries) => entries,
            // Someone kept only results.json. It has the same records.
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                let trials: Vec<Trial> = published
                    .into_iter()
                    .flat_map(|all| all.trials.into_iter().chain(all.superseded_trials))
                    .collect();
                let stored = trials.iter().try_for_each(|trial| self.store(trial));
                return stored
                    .map(|()| trials)
                    .map_err(|error| FolderError::Damaged(results, format!("{error:#}")));
            }
            Err(error) => return Err(FolderError::Unusable(self.path.clone(), error)),
        };
        let files = entries
            .flatten()
            .map(|entry| entry.path())
            .filter(|path| path.extension().is_some_and(|extension| extension == "json"));
        files.map(|path| self.read(&path)).collect()
    }

    fn read<T: DeserializeOwned>(&self, path: &Path) -> Result<T, FolderError> {
        let damaged =
            |error: &dyn std::fmt::Display| FolderError::Damaged(path.into(), error.to_string());
        let bytes = fs::read(path).map_err(|error| damaged(&error))?;
        let stamp: Stamped<()> = serde_json::from_slice(&bytes).map_err(|error| damaged(&error))?;
        if stamp.format_version > FORMAT_VERSION {
            return Err(FolderError::Newer(path.into(), stamp.format_version));
        }
        if stamp.sweep != self.sweep {
            return Err(FolderError::OtherSweep(self.path.clone(), stamp.sweep));
        }
        serde_json::from_slice(&bytes).map_err(|error| damaged(&error))
    }

    pub fn store(&self, trial: &Trial) -> anyhow::Result<()> {
        anyhow::ensure!(!trial.name.contains('/'), "`{}` is not the name of a trial", trial.name);
        replace(
            &self.trial_file(&trial.name),
            &Stamped { format_version: FORMAT_VERSION, sweep: self.sweep.clone(), content: trial },
        )
    }

    pub fn discard(&self, trial: &str) -> anyhow::Result<()> {
        let path = self.trial_file(trial);
        fs::remove_file(&path).with_context(|| format!("cannot remove {}", path.display()))
    }

    /// For results fetched from a cluster, which may only replace an earlier copy of themselves.
    pub fn check_replaceable(&self) -> Result<(), FolderError> {
        if self.path.join("trials").exists() {
            return Err(FolderError::HoldsLocalRun(self.path.clone()));
        }
        let results = self.path.join("results.json");
        if results.exists() {
            self.read::<IgnoredAny>(&results)?;
        }
        Ok(())
    }

    /// Writes the results in every format. Only a failure to write `results.json` is an error,
    /// since the others can be made from it.
    pub fn publish(&self, results: &Results) -> anyhow::Result<()> {
        replace(&self.path.join("results.json"), results)?;
        if reports_are_due(&self.path, results)
            && let Err(error) = write_reports(&self.path, results)
        {
            tracing::warn!("{error:#}; `gpusweep report` makes it from results.json");
        }
        Ok(())
    }
}

/// Two lines that say where the results and the report are.
pub fn paths(folder: &Path) -> String {
    let (results, report) = (folder.join("results.json"), folder.join("report.html"));
    format!("Results: {}\nReport:  {}\n", results.display(), report.display())
}

/// While a large sweep runs, its reports may lag by a second for each hundred points.
fn reports_are_due(folder: &Path, results: &Results) -> bool {
    let points: usize = results.trials.iter().map(|trial| trial.status.points.len().max(1)).sum();
    let written = fs::metadata(folder.join("report.html")).and_then(|file| file.modified());
    let age = written.ok().and_then(|written| written.elapsed().ok());
    results.phase != SweepPhase::Running
        || age.is_none_or(|age| age.as_secs() >= points as u64 / 100)
}

/// A file that is made from `results.json`.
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

fn check_reports_are_ours(folder: &Path) -> Result<(), FolderError> {
    REPORTS.iter().try_for_each(|report| check_is_ours(&folder.join(report.name), report.is_ours))
}

/// Judges a file by its first lines. Replacing an empty one loses nothing.
fn check_is_ours(path: &Path, is_ours: fn(&str) -> bool) -> Result<(), FolderError> {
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
        // `gpusweep report` takes no lock, so the draft needs a name of its own.
        let usual = fs::Permissions::from_mode(0o666);
        let mut draft = tempfile::Builder::new().permissions(usual).tempfile_in(folder)?;
        draft.write_all(text.as_bytes())?;
        draft.persist(path).map_err(|refused| refused.error)?;
        anyhow::Ok(())
    };
    let outcomes = REPORTS.map(|Report { name, render, .. }| {
        let path = folder.join(name);
        write(&path, render).with_context(|| format!("cannot write {}", path.display()))
    });
    outcomes.into_iter().collect()
}

/// Reads `results.json`, given it or its folder. That needs no lock, since it is replaced whole.
pub fn read_results(path: &Path) -> Result<Results, FolderError> {
    let path = if path.is_dir() { path.join("results.json") } else { path.into() };
    let unreadable =
        |error: &dyn std::fmt::Display| FolderError::Unreadable(path.clone(), error.to_string());
    let bytes = fs::read(&path).map_err(|error| unreadable(&error))?;
    let stamp: Stamped<()> = serde_json::from_slice(&bytes).map_err(|error| unreadable(&error))?;
    if stamp.format_version > FORMAT_VERSION {
        return Err(FolderError::Newer(path, stamp.format_version));
    }
    serde_json::from_slice(&bytes).map_err(|error| unreadable(&error))
}

fn replace(path: &Path, content: &impl Serialize) -> anyhow::Result<()> {
    // The folder's lock makes this name ours alone.
    let draft = path.with_extension("tmp");
    let write = || -> io::Result<()> {
        let folder = path.parent().unwrap_or(Path::new("."));
        fs::create_dir_all(folder)?;
        let mut file = File::create(&draft)?;
        file.write_all(&serde_json::to_vec_pretty(content)?)?;
        file.write_all(b"\n")?;
        file.sync_all()?;
        fs::rename(&draft, path)?;
        File::open(folder)?.sync_all()
    };
    write().inspect_err(|_| drop(fs::remove_file(&draft))).with_context(|| {
        format!(
            "cannot write {} (earlier results are unharmed, and the same command resumes)",
            path.display()
        )
    })
}
