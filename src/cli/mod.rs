//! The command line: parses it, runs one command, and turns the outcome into an exit code.
//!
//! Each command's file holds its flags, and calls the lower modules that do the work.

mod bench;
mod bench_output;
mod cluster_options;
mod doctor;
mod exit;
mod export;
mod generate;
mod init;
mod logging;
mod operator;
mod plan;
mod report;
mod results;
mod run;
mod shell;
mod stdio;
mod watch;

use std::{net::SocketAddr, path::PathBuf, process::ExitCode};

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use self::{cluster_options::ClusterOptions, exit::BadInput, shell::InvokedAs, stdio::print};
use crate::{
    output::report::results_schema,
    plan::file::sweep_schema,
    sim,
    worker::{agent, client},
};

/// Measures which layout of replicas serves a model best on your GPUs.
#[derive(Parser)]
#[command(name = "gpusweep", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    // kubectl's users put these before the command as often as after it.
    #[command(flatten)]
    cluster: ClusterOptions,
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
    /// Write the reports of stored results again, or compare two sweeps
    Report(Box<report::Options>),
    /// Print the winner of stored results as a Deployment and a Service
    Export(export::Options),
    /// Measure a server that is already running
    Bench(Box<bench::Options>),
    /// Print what NVIDIA's management library (NVML) reports about this machine's GPUs
    Doctor(doctor::Options),
    /// Print the JSON Schema of a sweep file or of results.json
    Schema {
        #[arg(default_value = "sweep")]
        of: Schema,
    },
    /// Print a completion script for a shell
    #[command(alias = "completions")]
    Completion { shell: clap_complete::Shell },
    /// Run a simulated inference server, which needs no GPU
    Simulate(Box<sim::Options>),
    /// Run a simulated router in front of inference servers
    SimulateRouter(sim::router::RouterOptions),
    /// Run sweeps on a cluster; the Helm chart starts this
    Operator(operator::Options),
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
    /// Send requests to the servers of a trial; sweeps start this themselves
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

pub fn main() -> ExitCode {
    let parser = match InvokedAs::detect() {
        InvokedAs::Direct => Cli::command(),
        InvokedAs::Plugin => Cli::command().bin_name("kubectl sweep"),
        InvokedAs::PluginCompletion => {
            let words: Vec<String> =
                std::env::args_os().skip(1).map(|word| word.to_string_lossy().into()).collect();
            return ExitCode::from(u8::from(
                print(&shell::choices(Cli::command(), &words)).is_err(),
            ));
        }
    };
    let cli = Cli::from_arg_matches(&parser.get_matches()).unwrap_or_else(|error| error.exit());
    logging::init(match cli.command {
        // Every command reports a failed API call itself, so kube need not.
        Command::Operator(_) => "info,kube_runtime=warn,kube_client::client::builder=off",
        _ => "info,kube=off",
    });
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
        stdio::error(&error);
        exit::code_for_error(&error)
    }))
}

async fn dispatch(Cli { command, cluster }: Cli) -> anyhow::Result<u8> {
    match command {
        Command::Plan(options) => return plan::run(options, cluster).await,
        Command::Watch(options) => return watch::run(options, cluster).await,
        Command::Results(options) => results::run(options, cluster).await,
        _ if cluster.is_given() => {
            Err(BadInput("the cluster options are for plan --check, watch and results".into())
                .into())
        }
        Command::Run(options) => return run::run(options).await,
        Command::Bench(options) => return bench::run(&options).await,
        Command::Report(options) => return report::run(&options),
        Command::Export(options) => export::run(&options),
        Command::Init(options) => init::run(options),
        Command::Doctor(options) => doctor::run(&options),
        Command::Schema { of: Schema::Sweep } => print(&format!("{:#}\n", sweep_schema())),
        Command::Schema { of: Schema::Results } => print(&format!("{:#}\n", results_schema())),
        Command::Completion { shell } => print(&shell::script(shell, Cli::command())),
        Command::Simulate(options) => sim::run(*options).await,
        Command::SimulateRouter(options) => sim::router::run(options).await,
        Command::Operator(options) => operator::run(options).await,
        Command::Agent { install: Some(destination), .. } => agent::install(&destination),
        Command::Agent { control, options, .. } => {
            return agent::run(control.listen, options).await;
        }
        Command::Client(control) => client::run(control.listen).await,
        Command::Generate { root } => generate::run(&root),
    }
    .map(|()| 0)
}
