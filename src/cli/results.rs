//! `gpusweep results`.

use std::path::PathBuf;

use super::{
    cluster_options::ClusterOptions,
    stdio::{note, print},
};
use crate::{
    backend::{
        cluster::remote::{Fetched, RemoteSweep},
        local::folder::{self, Folder},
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
    cluster: ClusterOptions,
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

pub async fn run(options: Options, before_command: ClusterOptions) -> anyhow::Result<()> {
    let remote = RemoteSweep {
        connection: options.cluster.or(before_command).connect().await?,
        name: options.name,
    };
    let Fetched { results, unreadable } = remote.results(&remote.existing().await?).await?;
    note_unreadable(&unreadable);
    if !results.phase.is_finished() {
        note(&format!("the sweep is {}, so these results are not final", results.phase));
    }
    let mut text = report::ranking(&results);
    if let Some(out) = &options.out {
        let folder = Folder::open(out, &results.sweep)?;
        folder.check_replaceable()?;
        folder.publish(&results)?;
        text += &folder::locations(out);
    }
    if options.json {
        text = serde_json::to_string_pretty(&results)? + "\n";
    }
    print(&text)
}

pub fn note_unreadable(trials: &[String]) {
    for name in trials {
        note(&format!("trial {name} is left out: this version of gpusweep cannot read it"));
    }
}
