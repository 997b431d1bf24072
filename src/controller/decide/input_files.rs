//! Measures a trial again when a file that its requests were made from has changed.
//!
//! Only a client can read those files. So a change shows when a later trial's client reports another
//! digest, or in a check: a client of attempt 0, which sends nothing, reads each variant's files.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use super::{
    attempt::Attempt,
    pass::{Change, Pass},
    reopened,
    trial_workers::TrialWorkers,
};
use crate::{
    api::status::{Digests, InputFiles, Phase, Trial, TrialStatus, shorten},
    controller::{Action, Launch, Note, Observed, Placement, Role, Severity, State, WorkerId},
    plan::{NodeAssignment, TrialPlan},
    protocol::QUESTIONS_PREFIX,
    strategy::WantedTrials,
};

/// No trial has this attempt.
const CHECK_ATTEMPT: u32 = 0;
const CHECK_TIMEOUT: Duration = Duration::from_secs(600);
/// How often other trials' digests may rerun a trial between two checks. Without a limit, a file
/// that differs in every pod would keep a sweep running for ever.
const MAX_RERUNS: u32 = 2;

/// A check that is going on.
#[derive(Default)]
pub struct Check {
    pub clients: Vec<WorkerId>,
    pub launches: Vec<Action>,
}

impl Attempt<'_> {
    /// Comes before the attempt's first point, so its job's number is not yet in use.
    pub fn record_inputs(&mut self) {
        let reported = self.workers.get(Role::Client, 0).and_then(|worker| worker.client());
        let digests = reported.and_then(|client| client.digests.as_ref());
        let Some(digests) = digests.filter(|digests| !digests.is_empty()) else { return };
        let stored = self.status.inputs.as_ref();
        if self.status.phase > Phase::WarmingUp || stored.is_some_and(|old| old.digests == *digests)
        {
            return;
        }
        let reruns = stored.map_or(0, |old| old.reruns);
        let changes = stored.into_iter().flat_map(|old| old.changes(digests));
        let (questions, files): (Vec<_>, Vec<_>) =
            changes.cloned().partition(|file| is_questions(file));
        if !questions.is_empty() {
            self.status.quality = None;
        }
        if let Some(file) = files.first() {
            self.note(Severity::Normal, "InputChanged", will_run_again(file));
            forget_points(&mut self.status);
        }
        self.status.inputs = Some(InputFiles {
            digests: digests.clone(),
            read_at: Some(self.now),
            changed: None,
            reruns,
        });
    }
}

impl Pass {
    /// None once every client of the check has answered or failed.
    pub fn check_inputs(
        &mut self,
        wanted: &WantedTrials<'_>,
        observed: &Observed,
    ) -> Option<Check> {
        let is_overdue = observed.input_check? > CHECK_TIMEOUT;
        let recorded: HashSet<String> = self.with_digests(wanted).map(variant_of).collect();
        let (mut check, mut seen, mut waits) = (Check::default(), HashSet::new(), false);
        let firsts = wanted.iter().filter(|planned| seen.insert(variant_of(planned)));
        for first in firsts.filter(|first| recorded.contains(&variant_of(first))) {
            let workers = TrialWorkers { observed, trial: &first.name, attempt: CHECK_ATTEMPT };
            let (id, worker) = (workers.id(Role::Client, 0), workers.get(Role::Client, 0));
            match outcome(workers, is_overdue) {
                Some(Ok(digests)) => self.compare(wanted, &variant_of(first), digests),
                Some(Err(why)) => self.report_unchecked(&first.name, &why),
                None => {
                    waits = true;
                    check.launches.extend(worker.is_none().then(|| launch(first, id.clone())));
                }
            }
            check.clients.push(id);
        }
        waits.then_some(check)
    }

    fn with_digests<'a>(&self, wanted: &WantedTrials<'a>) -> impl Iterator<Item = &'a TrialPlan> {
        wanted.iter().filter(|planned| {
            self.trials.get(&planned.name).is_some_and(|trial| trial.status.inputs.is_some())
        })
    }

    fn compare(&mut self, wanted: &WantedTrials<'_>, variant: &str, digests: &Digests) {
        let own = self.with_digests(wanted).filter(|planned| variant_of(planned) == variant);
        for planned in Vec::from_iter(own) {
            self.edit_inputs(&planned.name, |inputs| {
                inputs.changed = inputs.changed.take().or(first_change(inputs, digests).cloned());
                inputs.reruns = 0;
            });
        }
    }

    /// Marks the trials whose files a later trial has found changed, and restarts the marked ones.
    pub fn follow_inputs(&mut self, wanted: &WantedTrials<'_>) {
        let trials = self.trials.clone();
        let recorded: Vec<(&TrialPlan, &Trial, &InputFiles)> = self
            .with_digests(wanted)
            .filter_map(|planned| {
                let trial = &**trials.get(&planned.name)?;
                Some((planned, trial, trial.status.inputs.as_ref()?))
            })
            .collect();
        // By the clients' pod settings, since others may mount another file at the same path.
        let mut mounts: HashMap<&str, String> = HashMap::new();
        for variant in recorded.iter().map(|(planned, ..)| &planned.candidate.variant) {
            mounts.entry(&variant.name).or_insert_with(|| {
                serde_json::json!([variant.client_image(), variant.client_template]).to_string()
            });
        }
        let mount_of = |planned: &TrialPlan| mounts.get(&*planned.candidate.variant.name);
        let mut in_order = Vec::from_iter(&recorded);
        in_order.sort_by_key(|(.., inputs)| inputs.read_at);
        let mut latest: HashMap<_, Digests> = HashMap::new();
        for (planned, _, inputs) in in_order {
            latest.entry(mount_of(planned)).or_default().extend(inputs.digests.clone());
        }
        for (planned, trial, inputs) in &recorded {
            let differs = latest.get(&mount_of(planned)).and_then(|now| first_change(inputs, now));
            match (&inputs.changed, differs) {
                (Some(_), _) if trial.status.phase.is_active() => {}
                (Some(file), _) => self.restart(trial, file, inputs.reruns),
                (None, Some(file)) if inputs.reruns >= MAX_RERUNS => {
                    let why = format!("{file} keeps changing, so other trials had other requests");
                    self.warn(&trial.name, "InputChanged", &why)
                }
                (None, Some(file)) if trial.status.phase.is_active() => {
                    self.edit_inputs(&trial.name, |inputs| {
                        (inputs.changed, inputs.reruns) = (Some(file.clone()), inputs.reruns + 1)
                    })
                }
                (None, Some(file)) => self.restart(trial, file, inputs.reruns + 1),
                (None, None) => {}
            }
        }
    }

    /// The points are kept. A candidate without answers has one of its trials started again.
    fn forget_answers(&mut self, trial: &Trial, questions: &str, reruns: u32) {
        let mut status = TrialStatus { quality: None, ..trial.status.clone() };
        if let Some(inputs) = &mut status.inputs {
            inputs.digests.remove(questions);
            (inputs.changed, inputs.reruns) = (None, reruns);
        }
        let message = format!("{questions} has changed, so the questions are asked again");
        self.change(trial, status, vec![Note::new(Severity::Normal, "InputChanged", message)]);
    }

    fn restart(&mut self, trial: &Trial, file: &str, reruns: u32) {
        if is_questions(file) {
            return self.forget_answers(trial, file, reruns);
        }
        let mut status = TrialStatus { message: will_run_again(file), ..reopened(&trial.status) };
        forget_points(&mut status);
        status.inputs = status.inputs.map(|inputs| InputFiles {
            digests: Digests::new(),
            changed: None,
            reruns,
            ..inputs
        });
        let note = Note::new(Severity::Normal, "InputChanged", &status.message);
        self.change(trial, status, vec![note]);
    }

    fn edit_inputs(&mut self, name: &str, edit: impl FnOnce(&mut InputFiles)) {
        let Some(trial) = self.trials.get(name).cloned() else { return };
        let mut status = trial.status.clone();
        status.inputs.as_mut().map(edit);
        self.change(&trial, status, Vec::new());
    }

    fn report_unchecked(&mut self, name: &str, why: &str) {
        let message = format!("cannot tell whether its files have changed: {}", shorten(why, 300));
        match self.trials.get(name).cloned() {
            // Its own message is rewritten in every pass.
            Some(trial) if !trial.status.phase.is_finished() => {
                let notes = vec![Note::new(Severity::Warning, "InputsNotChecked", message)];
                self.decision.changes.push(Change { trial, notes })
            }
            _ => self.warn(name, "InputsNotChecked", &message),
        }
    }

    /// Adds to the message of a finished trial, once.
    fn warn(&mut self, name: &str, reason: &str, warning: &str) {
        let Some(trial) = self.trials.get(name).cloned() else { return };
        let kind = warning.split(':').next().unwrap_or(warning);
        if trial.status.phase.is_finished() && !trial.status.message.contains(kind) {
            let message = format!("{}; {warning}", trial.status.message);
            let status = TrialStatus { message, ..trial.status.clone() };
            self.change(&trial, status, vec![Note::new(Severity::Warning, reason, warning)]);
        }
    }
}

/// What a check's client has found, or why it will find nothing. None while it may still answer.
fn outcome(workers: TrialWorkers<'_>, is_overdue: bool) -> Option<Result<&Digests, String>> {
    let worker = workers.get(Role::Client, 0);
    let report = worker.and_then(|worker| worker.client());
    if let Some(digests) = report.and_then(|report| report.digests.as_ref()) {
        return Some(Ok(digests));
    }
    let failure = match worker.map(|worker| &worker.state) {
        Some(State::Ended(failure)) => Some(failure),
        _ => report.and_then(|report| report.failure.as_ref()),
    };
    let has_given_up = is_overdue || workers.refusal().is_some_and(|refusal| refusal.permanent);
    let why = failure.map(|failure| failure.message.clone());
    why.or_else(|| has_given_up.then(|| workers.wait_for(Role::Client, 0).message)).map(Err)
}

fn launch(planned: &TrialPlan, id: WorkerId) -> Action {
    Action::Launch(Launch {
        id,
        candidate: planned.candidate.clone(),
        repeat: planned.repeat,
        placement: Placement::default(),
        assignment: NodeAssignment::new(&planned.candidate.topology, None),
        first_device: 0,
        urls: Vec::new(),
        sharing: None,
        asks_for_topology: false,
    })
}

fn variant_of(planned: &TrialPlan) -> String {
    planned.candidate.variant.name.clone()
}

fn is_questions(file: &str) -> bool {
    file.starts_with(QUESTIONS_PREFIX)
}

/// A file of the workload comes before the questions, since it makes the whole trial run again.
fn first_change<'a>(inputs: &'a InputFiles, now: &Digests) -> Option<&'a String> {
    inputs.changes(now).min_by_key(|file| is_questions(file))
}

fn forget_points(status: &mut TrialStatus) {
    (status.points, status.cut_short, status.summary) = (Vec::new(), Vec::new(), None);
}

fn will_run_again(file: &str) -> String {
    format!("{file} has changed, so every point is measured again")
}
