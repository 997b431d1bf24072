//! What `gpusweep plan` prints.

use std::fmt;

use serde_json::{Value, json};

use super::{plan_of_tuning::TuningPlan, text::table, units};
use crate::{
    analysis::number,
    api::{
        spec::Tokens,
        status::{Trials, shorten},
    },
    plan::{Candidate, Levels, Network, Plan, RouterSetup, Scenario, ServerSetup},
    protocol::{AgentConfig, GpuSelection, Length, RequestShape, variables},
    strategy::{self, TrialTimes, WantedTrials},
};

/// A plan as text, through `Display`, or as JSON.
pub struct Overview<'a> {
    plan: &'a Plan,
    /// For a tuned sweep's estimate.
    times: TrialTimes,
}

pub fn plan(plan: &Plan) -> Overview<'_> {
    Overview { plan, times: TrialTimes::USUAL }
}

/// All of a grid's. Those of a tuned sweep's first round, in the form in which that runs them.
fn candidates<'a>(wanted: &WantedTrials<'a>) -> Vec<&'a Candidate> {
    match wanted.plan.spec.tune() {
        Some(_) => wanted.iter().map(|trial| &*trial.candidate).collect(),
        None => wanted.plan.candidates().collect(),
    }
}

impl fmt::Display for Overview<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (plan, wanted) = (self.plan, strategy::wanted_trials(self.plan, &Trials::new()));
        let unit = plan.spec.device_unit().to_uppercase() + "S";
        let rows: Vec<_> = (1..)
            .zip(wanted.iter())
            .map(|(number, trial)| {
                let (candidate, layout) = (&trial.candidate, &trial.candidate.layout);
                let scenarios: Vec<String> = candidate
                    .variant
                    .scenarios
                    .iter()
                    .map(|scenario| points(candidate, scenario))
                    .collect();
                let nodes = if layout.nodes > 1 && !layout.is_disaggregated() {
                    format!(" on {} nodes each", layout.nodes)
                } else {
                    String::new()
                };
                [
                    format!("{number}"),
                    trial.name.clone(),
                    candidate.name.clone(),
                    if plan.spec.repeats > 1 && !candidate.is_screening() {
                        trial.repeat.to_string()
                    } else {
                        String::new()
                    },
                    trial.stage.map(|stage| stage.to_string()).unwrap_or_default(),
                    layout.division() + &nodes,
                    scenarios.join("; "),
                ]
            })
            .collect();
        let resources = plan.spec.all_devices();
        let resources = Vec::from_iter(resources.iter().map(|own| own.name())).join(" or ");
        let queue = plan.spec.placement.queue.as_ref().map(|queue| format!(", in {queue}"));
        let (count, resource) =
            (wanted.count(), shorten(&(resources + &queue.unwrap_or_default()), 300));
        let (sweep, gpus) = (&plan.sweep, plan.spec.gpus);
        if let Some(tuning) = TuningPlan::of(plan, self.times) {
            let size = plan.space.count();
            writeln!(f, "Sweep {sweep}: tunes {size} candidate(s) on {gpus} × {resource}\n")?;
            writeln!(f, "{}\n{}", tuning.space(), tuning.estimate())?;
            writeln!(f, "The first round has {count} trial(s). Its results choose the next.\n")?;
        } else {
            writeln!(f, "Sweep {sweep}: {count} trial(s) on {gpus} × {resource}\n")?;
        }
        let header =
            ["#", "TRIAL", "CANDIDATE", "REPEAT", "STAGE", &format!("REPLICAS × {unit}"), "POINTS"];
        writeln!(f, "{}\nThe command of each candidate's first replica:", table(header, &rows))?;
        candidates(&wanted).into_iter().try_for_each(|candidate| {
            writeln!(f, "\n{}", shorten(&candidate.name, 2000))?;
            self.commands(candidate).into_iter().try_for_each(|(label, command)| {
                let line = Vec::from_iter(command.iter().map(|word| quoted(word))).join(" ");
                writeln!(f, "  {label}{line}")
            })
        })
    }
}

impl Overview<'_> {
    pub fn assuming(self, times: TrialTimes) -> Self {
        Self { times, ..self }
    }

    pub fn json(&self) -> Value {
        let (plan, wanted) = (self.plan, strategy::wanted_trials(self.plan, &Trials::new()));
        let trials = wanted.iter().map(|trial| {
            let mut own =
                json!({"name": trial.name, "candidate": trial.candidate.name, "repeat": trial.repeat});
            trial.stage.iter().for_each(|stage| own["stage"] = json!(stage));
            own
        });
        let candidates = candidates(&wanted).into_iter().map(|candidate| {
            let scenarios = candidate.variant.scenarios.iter().map(|scenario| {
                json!({
                    "name": scenario.name,
                    "api": scenario.shape.api,
                    "classes": Vec::from_iter(scenario.shape.mix.iter().map(|shape| &shape.class)),
                    // Null where each load depends on the point before it.
                    "loads": candidate.listed_loads(scenario),
                    "searched": scenario.is_searched(),
                    "requests": scenario.length.and_then(|length| match length {
                        Length::Requests(requests) => Some(requests),
                        _ => None,
                    }),
                })
            });
            json!({
                "name": candidate.name,
                "variant": candidate.variant.name,
                "layout": candidate.layout,
                "matrix": candidate.matrix,
                "resource": candidate.devices().name(),
                "image": candidate.variant.image,
                "command": self.server(candidate, 0).command,
                "servers": Vec::from_iter(candidate.topology.first_servers().map(|server| {
                    json!({"role": server.role, "command": self.server(candidate, server.index).command})
                })),
                "router": self.router(candidate).map(|router| json!({"command": router.command})),
                "scenarios": Vec::from_iter(scenarios),
            })
        });
        let mut all = json!({
            "sweep": plan.sweep,
            "gpus": plan.spec.gpus,
            "resource": plan.spec.devices().name(),
            "notes": plan.notes,
            "candidates": Vec::from_iter(candidates),
            "trials": Vec::from_iter(trials),
        });
        TuningPlan::of(plan, self.times).iter().for_each(|tuning| all["tuning"] = tuning.json());
        all
    }

    /// With its command expanded. The host depends on the back end, so it stays a reference.
    pub fn server(&self, candidate: &Candidate, server: u32) -> AgentConfig {
        let setup = ServerSetup {
            server: candidate.topology.server(server),
            host: "$(SWEEP_HOST)",
            network: Network::Own,
            gpus: GpuSelection::Cores(Vec::new()),
            log_file: None,
        };
        expanded(candidate.agent_config(setup, &[]))
    }

    /// The same for the router, with placeholders for the addresses of the replicas.
    pub fn router(&self, candidate: &Candidate) -> Option<AgentConfig> {
        let setup = RouterSetup {
            host: "$(SWEEP_HOST)",
            network: Network::Own,
            servers_network: Network::Own,
            urls: &candidate.example_urls(),
            log_file: None,
        };
        Some(expanded(candidate.router_config(candidate.router.as_ref()?, setup, &[])))
    }

    /// One of each kind of process, with the label that tells it from the others.
    fn commands(&self, candidate: &Candidate) -> Vec<(String, Vec<String>)> {
        let mut commands = Vec::new();
        for leader in candidate.topology.first_servers() {
            let side = if leader.role.is_both() { String::new() } else { leader.role.to_string() };
            for rank in 0..candidate.topology.group(leader).nodes.min(2) {
                let label = leader.rank.map_or(side.clone(), |_| format!("{side} rank {rank}"));
                let label = if label.is_empty() { label } else { format!("{}: ", label.trim()) };
                commands.push((label, self.server(candidate, leader.index + rank).command));
            }
        }
        commands.extend(self.router(candidate).map(|router| ("router: ".into(), router.command)));
        commands
    }
}

fn expanded(mut config: AgentConfig) -> AgentConfig {
    for word in &mut config.command {
        *word = variables::expand(word, |name| config.variables.get(name).cloned());
    }
    config
}

fn points(candidate: &Candidate, scenario: &Scenario) -> String {
    let levels = match candidate.listed_loads(scenario) {
        Some(loads) => loads
            .iter()
            .map(ToString::to_string)
            .collect::<Vec<_>>()
            .join(", ")
            .replace(", concurrency", ","),
        None if scenario.shape.is_trace => "the highest trace speed that meets the SLO".into(),
        None if scenario.is_searched() => "the highest rate that meets the SLO".into(),
        None if candidate.is_screening() => "a few concurrencies near the best".into(),
        None => format!("concurrency {}, doubling", candidate.topology.serving_replicas()),
    };
    let name =
        if scenario.name == "default" { String::new() } else { format!("{}: ", scenario.name) };
    let length = scenario.length.map(|length| format!(" ({length})")).unwrap_or_default();
    let classes = scenario.shape.mix.iter().filter_map(|shape| shape.class.as_ref());
    let classes = classes.map(|class| format!("{} {}", units::percent(class.share), class.name));
    let mix = match Vec::from_iter(classes).join(", ") {
        none if none.is_empty() => none,
        classes => format!(" ({classes})"),
    };
    let (generated, counted) = (generated(&scenario.shape), how_turns_count(scenario));
    format!("{name}{}{generated}{mix} at {levels}{length}{counted}", scenario.shape.api)
}

fn generated(shape: &RequestShape) -> String {
    let turns = shape.turns.map(|turns| match turns {
        Tokens::Fixed(count) => format!("{count} turns"),
        drawn => format!("{} turns on average", number(drawn.mean())),
    });
    let think = shape.think_time.map(|think| format!("{think} to think"));
    let images = shape.images.map(|images| {
        let (width, height) = images.size();
        format!("{} picture(s) of {width} × {height}", images.count())
    });
    let own = [turns, think, images].into_iter().filter(|_| shape.mix.is_empty());
    let bursts = shape.burstiness.map(|burstiness| format!("burstiness {burstiness}"));
    let parts = Vec::from_iter(own.chain([bursts]).flatten());
    if parts.is_empty() { String::new() } else { format!(" ({})", parts.join(", ")) }
}

fn how_turns_count(scenario: &Scenario) -> &'static str {
    match scenario.levels {
        _ if scenario.shape.mean_turns() <= 1.0 => "",
        Levels::Rates(_) | Levels::Search(_) => "; a rate counts every turn",
        _ => "; a concurrency counts conversations",
    }
}

/// For a shell. A word such as `--flag=a,b` is left bare, though `shlex` would quote it.
fn quoted(word: &str) -> String {
    let word = shorten(word, 2000);
    let is_plain = |c: char| c.is_alphanumeric() || "-_=+.,:/@%".contains(c);
    match shlex::try_quote(&word) {
        Ok(quoted) if word.is_empty() || !word.chars().all(is_plain) => quoted.into_owned(),
        _ => word,
    }
}

#[cfg(test)]
mod tests {
    use super::quoted;

    #[test]
    fn a_shell_reads_each_printed_word_back() {
        for word in ["", "a b", "it's", "$(SWEEP_HOST)", r#"{"a": "b'\c"}"#, "*;!", "--flag=a,b"] {
            assert_eq!(shlex::split(&quoted(word)).unwrap(), [word]);
        }
        assert_eq!(["--flag=a,b", "$(SWEEP_HOST)"].map(quoted), ["--flag=a,b", "'$(SWEEP_HOST)'"]);
    }
}
