//! `gpusweep results`.

use std::{
    io,
    path::{Path, PathBuf},
};

use serde::Deserialize;

use super::{BadInput, print, tell};
use crate::{
    api::status::{FORMAT_VERSION, Results},
    backend::{
        cluster::{
            access::{CallError, Target},
            remote::{Remote, StoredSweep},
        },
        local::{
            FolderError,
            folder::{self, Folder},
        },
    },
    output::report,
};

#[derive(clap::Args)]
#[command(after_help = "Exit codes: 0 the results were read, whatever the sweep's phase; \
    1 they could not be read or written; 2 bad input, or no such sweep.")]
pub struct Options {
    /// The sweep's name
    #[arg(value_parser = sweep_name)]
    name: String,
    /// The folder for results.json and the reports; without it, the ranking is only printed
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print results.json in place of the ranking
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    target: Target,
}

/// Also takes what `kubectl get -o name` prints.
pub fn sweep_name(text: &str) -> Result<String, &'static str> {
    let name = match text.split_once('/') {
        Some((kind, name))
            if ["sweep", "inferencesweep"].iter().any(|own| kind.starts_with(own)) =>
        {
            name
        }
        _ => text,
    };
    let plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_name = name.starts_with(plain) && name.chars().all(|c| plain(c) || "-.".contains(c));
    is_name.then(|| name.into()).ok_or("expected a sweep's name, as `kubectl get sweeps` lists it")
}

pub async fn run(options: Options, leading: Target) -> anyhow::Result<()> {
    let remote =
        Remote { connection: options.target.or(leading).connect().await?, name: options.name };
    let results = fetch(&remote, &remote.existing().await?).await?;
    if !results.phase.is_finished() {
        tell("note", &format!("the sweep is {}, so these results are not final", results.phase));
    }
    let mut text = report::ranking(&results);
    if let Some(out) = &options.out {
        let _lock = Folder::open(out, &results.sweep)?;
        check_replaceable(out, &results.sweep)?;
        folder::publish(out, &results)?;
        text += &folder::paths(out);
    }
    if options.json {
        text = serde_json::to_string_pretty(&results)? + "\n";
    }
    print(&text)
}

pub async fn fetch(remote: &Remote, sweep: &StoredSweep) -> Result<Results, CallError> {
    let listing = remote.trials(sweep).await?;
    for name in &listing.unreadable {
        tell("note", &format!("trial {name} is left out: this version of gpusweep cannot read it"));
    }
    Ok(sweep.results(listing.trials))
}

/// Only an earlier copy of this sweep's results may be written over.
fn check_replaceable(out: &Path, sweep: &str) -> anyhow::Result<()> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Head {
        format_version: u32,
        sweep: String,
    }
    if out.join("trials").exists() {
        let message = format!(
            "{} holds the results of a `gpusweep run`; choose another --out",
            out.display()
        );
        return Err(BadInput(message).into());
    }
    let path = out.join("results.json");
    let head: io::Result<Head> =
        std::fs::read(&path).and_then(|bytes| Ok(serde_json::from_slice(&bytes)?));
    let refusal = match head {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        Err(error) => FolderError::Damaged(path, error.to_string()),
        Ok(head) if head.format_version > FORMAT_VERSION => {
            FolderError::Newer(path, head.format_version)
        }
        Ok(head) if head.sweep != sweep => FolderError::OtherSweep(out.into(), head.sweep),
        Ok(_) => return Ok(()),
    };
    Err(refusal.into())
}
