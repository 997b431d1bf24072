//! The command line: parses it, runs one command, and turns the outcome into an exit code.

mod bench;
mod doctor;
mod generate;
mod init;
pub mod plan;
mod results;
mod run;
mod shell;
mod stored;
mod watch;

use std::{
    io::{Read, Write},
    net::SocketAddr,
    path::{Path, PathBuf},
    process::ExitCode,
};

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use shell::Calling;
use tracing_subscriber::{layer::SubscriberExt, util::SubscriberInitExt};

use crate::{
    backend::{
        cluster::{
            self,
            access::{NoCluster, Target},
            remote::NoSuchSweep,
        },
        local::FolderError,
    },
    output::report,
    plan::file::{BadFile, SweepFile},
    sim,
    worker::{agent, client},
};

const FAILED: u8 = 1;
const BAD_INPUT: u8 = 2;
const INTERRUPTED: u8 = 130;

/// Measures which layout of replicas serves a model best on your GPUs.
#[derive(Parser)]
#[command(name = "gpusweep", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    // kubectl's users put these before the command as often as after it.
    #[command(flatten)]
    target: Target,
}

#[derive(Subcommand)]
enum Command {
    /// Write a commented sweep to start from
    Init(init::Options),
    /// Check a sweep file, and print its trials or their pods
    Plan(plan::Options),
    /// Run a sweep on this machine, with no cluster; run it again to resume
    Run(run::Options),
    /// Follow a sweep on a cluster until it ends
    Watch(watch::Options),
    /// Print the ranking of a sweep on a cluster, and write its results and reports
    Results(results::Options),
    #[command(flatten)]
    Stored(stored::Command),
    /// Measure one point against a server that is already running
    Bench(Box<bench::Options>),
    /// Print what NVML sees on this machine
    Doctor(doctor::Options),
    /// Print the JSON Schema of a sweep file, for an editor, or that of results.json
    Schema {
        #[arg(default_value = "sweep")]
        of: Schema,
    },
    /// Print the script that completes commands and flags in a shell
    #[command(alias = "completions")]
    Completion { shell: clap_complete::Shell },
    /// Serve a simulated engine, for trying things out
    Simulate(sim::Options),
    /// Run sweeps on a cluster; the Helm chart starts this
    Operator(cluster::Options),
    /// Supervise one server; sweeps start this themselves
    Agent {
        #[command(flatten)]
        control: ControlPort,
        /// Only copy this binary to a path
        #[arg(long, value_name = "PATH")]
        install: Option<PathBuf>,
        #[command(flatten)]
        options: agent::Options,
    },
    /// Send one share of the load; sweeps start this themselves
    Client(ControlPort),
    /// Write the files that are generated from the Rust types
    #[command(hide = true)]
    Generate { root: PathBuf },
}

#[derive(Clone, clap::ValueEnum)]
enum Schema {
    Sweep,
    Results,
}

#[derive(clap::Args)]
struct ControlPort {
    /// The address of the control port; by default, the socket that is standard input
    #[arg(long)]
    listen: Option<SocketAddr>,
}

/// A mistake in what the user asked for, found before anything started.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct BadInput(pub String);

pub fn main() -> ExitCode {
    let parser = match Calling::detect() {
        Calling::Direct => Cli::command(),
        Calling::Plugin => Cli::command().bin_name("kubectl sweep"),
        Calling::PluginCompletion => {
            let words: Vec<String> =
                std::env::args_os().skip(1).map(|word| word.to_string_lossy().into()).collect();
            return ExitCode::from(u8::from(
                print(&shell::choices(Cli::command(), &words)).is_err(),
            ));
        }
    };
    let cli = Cli::from_arg_matches(&parser.get_matches()).unwrap_or_else(|error| error.exit());
    // The other commands word a failed call themselves.
    let level = match cli.command {
        Command::Operator(_) => "info,kube_runtime=warn",
        _ => "info,kube=off",
    };
    let filter =
        tracing_subscriber::EnvFilter::try_from_default_env().unwrap_or_else(|_| level.into());
    tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(std::io::stderr)
        .with_ansi(false)
        .with_target(false)
        .log_internal_errors(false)
        .finish()
        .with(cluster::Repeats::default())
        .init();
    // One thread is enough for every command, and `run` must launch its workers from the main one.
    let outcome = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(Into::into)
        .and_then(|runtime| {
            let outcome = runtime.block_on(dispatch(cli));
            runtime.shutdown_background();
            outcome
        });
    ExitCode::from(outcome.unwrap_or_else(|error| {
        format!("{error:#}").lines().for_each(|line| tell("error", line));
        let is_not_found = error.is::<NoCluster>() || error.is::<NoSuchSweep>();
        if is_not_found
            || error.is::<BadInput>()
            || error.is::<BadFile>()
            || error.is::<FolderError>()
        {
            BAD_INPUT
        } else {
            FAILED
        }
    }))
}

async fn dispatch(Cli { command, target }: Cli) -> anyhow::Result<u8> {
    match command {
        Command::Plan(options) => return plan::run(options, target).await,
        Command::Watch(options) => return watch::run(options, target).await,
        Command::Results(options) => results::run(options, target).await,
        _ if target.is_given() => {
            Err(BadInput("the cluster options are for plan --check, watch and results".into())
                .into())
        }
        Command::Run(options) => return run::run(options).await,
        Command::Bench(options) => return bench::run(&options).await,
        Command::Stored(command) => return stored::run(command),
        Command::Init(options) => init::run(&options),
        Command::Doctor(options) => doctor::run(&options),
        Command::Schema { of: Schema::Sweep } => {
            print(&format!("{:#}\n", crate::plan::file::sweep_schema()))
        }
        Command::Schema { of: Schema::Results } => {
            print(&format!("{:#}\n", report::results_schema()))
        }
        Command::Completion { shell } => print(&shell::script(shell, Cli::command())),
        Command::Simulate(options) => sim::run(options).await,
        Command::Operator(options) => cluster::run(options).await,
        Command::Agent { install: Some(destination), .. } => agent::install(&destination),
        Command::Agent { control, options, .. } => {
            return agent::run(control.listen, options).await;
        }
        Command::Client(control) => client::run(control.listen).await,
        Command::Generate { root } => generate::run(&root),
    }
    .map(|()| 0)
}

/// Reads and plans a sweep file, or standard input for `-`.
fn read_sweep(path: &Path) -> anyhow::Result<SweepFile> {
    let mut bytes = Vec::new();
    let mut read =
        |source: &mut dyn Read| source.take(SweepFile::LARGEST as u64 + 1).read_to_end(&mut bytes);
    let outcome = if path == Path::new("-") {
        read(&mut std::io::stdin())
    } else {
        std::fs::File::open(path).and_then(|mut file| read(&mut file))
    };
    outcome.map_err(|error| BadInput(format!("cannot read {}: {error}", path.display())))?;
    let file = SweepFile::parse(&path.display().to_string(), &bytes)?;
    file.plan.notes.iter().for_each(|note| tell("note", note));
    Ok(file)
}

fn tell(kind: &str, message: &str) {
    let _ = writeln!(std::io::stderr(), "{kind}: {}", crate::api::status::shorten(message, 4000));
}

/// A reader that has gone, as `head` does, is no error.
fn print(text: &str) -> anyhow::Result<()> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(anyhow::Error::new(error).context("cannot write the output"))
        }
        _ => Ok(()),
    }
}
