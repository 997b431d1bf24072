//! The `--out` folder, which holds all of a run's state.
//!
//! `trials/NAME.json` is the record of each trial, `results.json` is made from those, and the
//! reports from that. Every file is replaced whole, so neither a crash nor a full disk harms an
//! earlier result.

mod error;
mod reports;

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

use anyhow::Context;
use serde::{
    Deserialize, Serialize,
    de::{DeserializeOwned, IgnoredAny},
};

use self::reports::{check_is_ours, check_reports_are_ours, reports_are_due};
pub use self::{error::FolderError, reports::write_reports};
use crate::api::status::{FORMAT_VERSION, Results, Trial};

/// A file's content, under the header that every JSON file of the folder has.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct WithHeader<T> {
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
        // The temporary file of results.json, which a crash may have left at any length.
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
        let header: WithHeader<()> =
            serde_json::from_slice(&bytes).map_err(|error| damaged(&error))?;
        if header.format_version > FORMAT_VERSION {
            return Err(FolderError::Newer(path.into(), header.format_version));
        }
        if header.sweep != self.sweep {
            return Err(FolderError::OtherSweep(self.path.clone(), header.sweep));
        }
        serde_json::from_slice(&bytes).map_err(|error| damaged(&error))
    }

    pub fn store(&self, trial: &Trial) -> anyhow::Result<()> {
        anyhow::ensure!(!trial.name.contains('/'), "`{}` is not the name of a trial", trial.name);
        write_atomically(
            &self.trial_file(&trial.name),
            &WithHeader {
                format_version: FORMAT_VERSION,
                sweep: self.sweep.clone(),
                content: trial,
            },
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
        write_atomically(&self.path.join("results.json"), results)?;
        if reports_are_due(&self.path, results)
            && let Err(error) = write_reports(&self.path, results)
        {
            tracing::warn!("{error:#}; `gpusweep report` makes it from results.json");
        }
        Ok(())
    }
}

/// Two lines that say where the results and the report are.
pub fn locations(folder: &Path) -> String {
    let (results, report) = (folder.join("results.json"), folder.join("report.html"));
    format!("Results: {}\nReport:  {}\n", results.display(), report.display())
}

/// Reads `results.json`, given it or its folder. That needs no lock, since it is replaced whole.
pub fn read_results(path: &Path) -> Result<Results, FolderError> {
    let path = if path.is_dir() { path.join("results.json") } else { path.into() };
    let unreadable =
        |error: &dyn std::fmt::Display| FolderError::Unreadable(path.clone(), error.to_string());
    let bytes = fs::read(&path).map_err(|error| unreadable(&error))?;
    let header: WithHeader<()> =
        serde_json::from_slice(&bytes).map_err(|error| unreadable(&error))?;
    if header.format_version > FORMAT_VERSION {
        return Err(FolderError::Newer(path, header.format_version));
    }
    serde_json::from_slice(&bytes).map_err(|error| unreadable(&error))
}

fn write_atomically(path: &Path, content: &impl Serialize) -> anyhow::Result<()> {
    // The folder's lock makes this name ours alone.
    let temporary = path.with_extension("tmp");
    let write = || -> io::Result<()> {
        let folder = path.parent().unwrap_or(Path::new("."));
        fs::create_dir_all(folder)?;
        let mut file = File::create(&temporary)?;
        file.write_all(&serde_json::to_vec_pretty(content)?)?;
        file.write_all(b"\n")?;
        file.sync_all()?;
        fs::rename(&temporary, path)?;
        File::open(folder)?.sync_all()
    };
    write().inspect_err(|_| drop(fs::remove_file(&temporary))).with_context(|| {
        format!(
            "cannot write {} (earlier results are unharmed, and the same command resumes)",
            path.display()
        )
    })
}
