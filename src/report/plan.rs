//! What `gpusweep plan` prints.

use std::fmt::Write;

use super::table;
use crate::{
    plan::{Candidate, Plan, Scenario, Seat},
    protocol::{GpuSelection, variables},
    results::shorten,
};

pub fn plan(plan: &Plan) -> String {
    let unit = if plan.carves_cores() { "CORES" } else { "GPUS" };
    let rows: Vec<_> = (1..)
        .zip(&plan.trials)
        .map(|(number, trial)| {
            let (candidate, layout) = (&trial.candidate, &trial.candidate.layout);
            let scenarios: Vec<String> = candidate
                .variant
                .scenarios
                .iter()
                .map(|scenario| points(candidate, scenario))
                .collect();
            [
                format!("{number}"),
                trial.name.clone(),
                candidate.name.clone(),
                if plan.spec.repeats > 1 { trial.repeat.to_string() } else { String::new() },
                format!("{} × {}", layout.replicas, layout.gpus_per_replica),
                scenarios.join("; "),
            ]
        })
        .collect();
    let mut text = format!(
        "Sweep {}: {} trial(s) on {} × {}\n\n",
        plan.sweep,
        plan.trials.len(),
        plan.spec.gpus,
        plan.spec.resource
    );
    text += &table(
        ["#", "TRIAL", "CANDIDATE", "REPEAT", &format!("REPLICAS × {unit}"), "POINTS"],
        &rows,
    );
    text += "\nThe command of each candidate's first replica:\n";
    for candidate in plan.candidates() {
        let _ = write!(text, "\n{}\n  {}\n", candidate.name, command(candidate));
    }
    text
}

fn points(candidate: &Candidate, scenario: &Scenario) -> String {
    let levels = match candidate.listed_loads(scenario) {
        Some(loads) => loads
            .iter()
            .map(ToString::to_string)
            .collect::<Vec<_>>()
            .join(", ")
            .replace(", concurrency", ","),
        None => format!("concurrency {}, doubling", candidate.layout.replicas),
    };
    let name =
        if scenario.name == "default" { String::new() } else { format!("{}: ", scenario.name) };
    let length = scenario.length.map(|length| format!(" ({length})")).unwrap_or_default();
    format!("{name}{} at {levels}{length}", scenario.shape.api)
}

/// Quoted for a shell. The host depends on the back end, so it stays a reference.
fn command(candidate: &Candidate) -> String {
    let seat = Seat {
        replica: 0,
        host: "$(SWEEP_HOST)",
        shares_network: true,
        gpus: GpuSelection::Cores(Vec::new()),
        log_file: None,
    };
    let config = candidate.agent_config(seat, &[]);
    let quoted = |word: &String| {
        let word =
            shorten(&variables::expand(word, |name| config.variables.get(name).cloned()), 2000);
        let plain = !word.is_empty()
            && word.chars().all(|c| c.is_alphanumeric() || "-_=+.,:/@%".contains(c));
        if plain { word } else { format!("'{}'", word.replace('\'', r"'\''")) }
    };
    config.command.iter().map(quoted).collect::<Vec<_>>().join(" ")
}
