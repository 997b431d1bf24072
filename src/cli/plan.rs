//! `gpusweep plan`.

use std::path::PathBuf;

use serde_json::json;

use super::{BAD_INPUT, print, read_sweep};
use crate::{
    backend::cluster::access::Target,
    controller::decide::{Launch, Placement, Role, WorkerId},
    manifests::{self, OwnImage},
    output::report,
    plan::{Network, Plan, Spread, TrialPlan, file::to_yaml},
    preflight,
};

#[derive(clap::Args)]
#[command(after_help = "Exit codes: 0 the file is valid, 2 it is not, or a check failed.")]
pub struct Options {
    /// The sweep file, or - for standard input
    file: PathBuf,
    /// Print each trial's pods as YAML, with stand-ins for the node, addresses and token
    #[arg(long)]
    pods: bool,
    /// gpusweep's own image, to name in those pods
    #[arg(long, requires = "pods", default_value = concat!("gpusweep:", env!("CARGO_PKG_VERSION")))]
    image: String,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    preflight: preflight::Options,
}

pub async fn run(options: Options, leading: Target) -> anyhow::Result<u8> {
    let file = read_sweep(&options.file)?;
    let plan = &file.plan;
    let findings = preflight::run(options.preflight, leading, &file, &options.image).await?;
    if options.pods {
        manifests::check(plan).map_err(|problems| file.refusal(&problems))?;
        let own = OwnImage::named(options.image);
        let namespace = file.namespace.as_deref().unwrap_or("default");
        let launches = plan.trials.iter().flat_map(|trial| launches(plan, trial));
        let mut pods =
            launches.map(|launch| manifests::build(namespace, &plan.sweep, &launch, &own, "TOKEN"));
        if options.json {
            print(&format!(
                "{:#}\n",
                json!({"apiVersion": "v1", "kind": "List", "items": Vec::from_iter(pods)})
            ))?;
        } else {
            pods.try_for_each(|pod| print(&to_yaml(&pod)))?;
        }
    } else if options.json {
        let mut printed = report::plan(plan).json();
        findings.iter().for_each(|findings| printed["preflight"] = json!(findings));
        print(&format!("{printed:#}\n"))?;
    } else {
        print(&report::plan(plan).to_string())?;
        findings.iter().try_for_each(|findings| print(&format!("\n{}", findings.text())))?;
    }
    Ok(if findings.is_none_or(|findings| findings.passed()) { 0 } else { BAD_INPUT })
}

/// The operator also goes by the size of the cluster's nodes.
fn spread(trial: &TrialPlan) -> Spread {
    Spread::new(&trial.candidate.layout, trial.candidate.common.spec.placement.gpus_per_node)
}

/// How many pods of each role a trial has.
pub fn workers(plan: &Plan, trial: &TrialPlan) -> [(Role, u32); 3] {
    let candidate = &trial.candidate;
    [
        (Role::Scout, if plan.spec.placement.scout { spread(trial).slots() } else { 0 }),
        (Role::Server, candidate.layout.servers()),
        (Role::Client, candidate.clients()),
    ]
}

/// What the operator would launch, with stand-ins for the addresses.
pub fn launch(trial: &TrialPlan, role: Role, index: u32, placement: Placement) -> Launch {
    let candidate = &trial.candidate;
    Launch {
        id: WorkerId { trial: trial.name.clone(), attempt: 1, role, index },
        candidate: candidate.clone(),
        repeat: trial.repeat,
        placement,
        spread: spread(trial),
        lane: 0,
        urls: (0..candidate.layout.replicas)
            .map(|replica| {
                format!("http://replica-{replica}:{}", candidate.port(replica, Network::Own))
            })
            .collect(),
    }
}

fn launches<'a>(plan: &'a Plan, trial: &'a TrialPlan) -> impl Iterator<Item = Launch> + 'a {
    workers(plan, trial).into_iter().flat_map(move |(role, count)| {
        let placement =
            if role == Role::Client || (plan.spec.placement.scout && role == Role::Server) {
                Placement::On("the-scouts-node".into())
            } else {
                Placement::default()
            };
        (0..count).map(move |index| launch(trial, role, index, placement.clone()))
    })
}
