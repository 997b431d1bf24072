//! `gpusweep watch`.

use super::{
    cluster_options::ClusterOptions,
    exit::{self, INTERRUPTED},
    results,
};
use crate::{
    api::spec::Span,
    backend::cluster::{
        follow::follow,
        remote::{Fetched, RemoteSweep},
    },
    output::watch::Printer,
};

#[derive(clap::Args)]
#[command(after_help = "Stopping this command does not stop the sweep.\n\
    Exit codes: 0 Succeeded; 1 Failed, deleted or unreachable; 2 bad input, or no such sweep; \
    130 Suspended or interrupted.")]
pub struct Options {
    /// The sweep's name
    #[arg(value_parser = results::sweep_name)]
    name: String,
    /// Print a line of JSON for each change, and a last one with the results
    #[arg(long)]
    json: bool,
    /// How long to keep trying after the cluster stops answering
    #[arg(long, value_name = "DURATION", default_value = "15m")]
    reconnect_for: Span,
    #[command(flatten)]
    cluster: ClusterOptions,
}

pub async fn run(options: Options, before_command: ClusterOptions) -> anyhow::Result<u8> {
    let remote = RemoteSweep {
        connection: options.cluster.or(before_command).connect().await?,
        name: options.name,
    };
    let mut printer = Printer::new(options.json);
    let Some(Fetched { results, unreadable }) =
        follow(&remote, &mut printer, options.reconnect_for).await?
    else {
        return Ok(INTERRUPTED);
    };
    results::note_unreadable(&unreadable);
    printer.print_results(&results)?;
    Ok(exit::code_for_phase(results.phase))
}
