//! `gpusweep plan`.

use std::path::PathBuf;

use super::{print, read_sweep};
use crate::{
    cluster::pods::{self, OwnImage},
    decide::{Launch, Placement, Role, WorkerId},
    plan::{Plan, TrialPlan},
    report,
    resource::to_yaml,
};

#[derive(clap::Args)]
#[command(after_help = "Exit codes: 0 the file is valid, 2 it is not.")]
pub struct Options {
    /// The sweep file, or - for standard input
    file: PathBuf,
    /// Print each trial's pods as YAML, with stand-ins for the node, addresses and token
    #[arg(long)]
    pods: bool,
    /// gpusweep's own image, to name in those pods
    #[arg(long, requires = "pods", default_value = concat!("gpusweep:", env!("CARGO_PKG_VERSION")))]
    image: String,
}

pub fn run(options: &Options) -> anyhow::Result<()> {
    let file = read_sweep(&options.file)?;
    if !options.pods {
        return print(&report::plan(&file.plan));
    }
    pods::check(&file.plan).map_err(|problems| file.refusal(&problems))?;
    let own = OwnImage { name: options.image.clone(), pull_policy: None };
    for launch in file.plan.trials.iter().flat_map(|trial| launches(&file.plan, trial)) {
        print(&to_yaml(&pods::build(&file.plan.sweep, &launch, &own, "TOKEN")))?;
    }
    Ok(())
}

fn launches(plan: &Plan, trial: &TrialPlan) -> Vec<Launch> {
    let (candidate, scout) = (&trial.candidate, plan.spec.placement.scout);
    let replicas = candidate.layout.replicas;
    let urls: Vec<String> = (0..replicas)
        .map(|replica| format!("http://replica-{replica}:{}", candidate.port(replica, false)))
        .collect();
    let launch = |role: Role, index: u32| Launch {
        id: WorkerId { trial: trial.name.clone(), attempt: 1, role, index },
        candidate: candidate.clone(),
        placement: if role == Role::Client || (scout && role == Role::Server) {
            Placement::On("the-scouts-node".into())
        } else {
            Placement::Avoiding(Default::default())
        },
        urls: urls.clone(),
    };
    let counts = [
        (Role::Scout, u32::from(scout)),
        (Role::Server, replicas),
        (Role::Client, candidate.clients()),
    ];
    counts
        .into_iter()
        .flat_map(|(role, count)| (0..count).map(move |index| (role, index)))
        .map(|(role, index)| launch(role, index))
        .collect()
}
