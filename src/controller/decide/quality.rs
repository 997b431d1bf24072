//! The quality check, which ends the warm-up: stores a trial's answers, and each candidate's verdict.

use super::{attempt::Attempt, pass::Pass};
use crate::{
    analysis::quality,
    api::status::{Ending, Failure, Phase, QualityOutcome, Reason, TrialStatus},
    controller::{Note, Severity},
    plan::Candidate,
    protocol::{ClientReport, JobId},
    strategy::{QualityGate, WantedTrials},
};

impl Attempt<'_> {
    /// Returns whether the trial may go on to its points.
    pub fn check_quality(&mut self, candidate: &Candidate) -> bool {
        if !self.workers.asks_questions(&self.status) {
            return true;
        }
        let Some(clients) = self.workers.clients(candidate.clients()) else { return false };
        let Some(settings) = self.workers.quality_settings(candidate) else {
            self.stop(Ending::Pause, "spec.quality was edited");
            return false;
        };
        let answers: Option<Vec<_>> = clients.iter().map(|client| client.answers()).collect();
        let Some(answers) = answers else {
            self.set_message(progress(&clients));
            return false;
        };
        if self.status.quality.as_ref().is_some_and(|stored| stored.settings == settings) {
            return self.status.quality_outcome().is_some_and(QualityOutcome::passes);
        }
        self.status.simulated |= answers.iter().any(|client| client.simulated);
        match quality::of(&answers, &settings) {
            Some(scored) => {
                let label = if self.status.simulated { " (simulated)" } else { "" };
                let message = format!("quality {}{label}", quality::describe(&scored));
                self.note(Severity::Normal, "QualityChecked", message);
                self.status.quality = Some(scored);
            }
            None => self.fail(
                Failure::new(Reason::ClientFailed, "the clients read different questions")
                    .hint("Give every client pod the same quality.dataset."),
            ),
        }
        false
    }
}

fn progress(clients: &[&ClientReport]) -> String {
    let jobs = clients.iter().filter_map(|client| client.job.as_ref());
    let jobs = Vec::from_iter(jobs.filter(|job| job.id == JobId::Quality));
    let finished: u64 = jobs.iter().map(|job| job.finished).sum();
    match jobs.iter().find_map(|job| job.planned) {
        Some(planned) => format!("checking quality: {finished}/{planned} questions"),
        None => "checking quality".into(),
    }
}

impl Pass {
    /// Rankings and running trials read the stored verdict, so this comes last in a pass.
    pub fn store_quality_verdicts(&mut self, wanted: &WantedTrials<'_>) {
        let gate = QualityGate::new(wanted, &self.trials);
        let mut changed = Vec::new();
        for (planned, trial) in wanted.with_stored(&self.trials) {
            let (verdict, status) = (gate.verdict(&planned.candidate.name), &trial.status);
            // Thousands of trials may be waiting, and each change is a write to the API server.
            let is_read = status.phase != Phase::Pending || status.quality.is_some();
            let verdict = verdict.filter(|_| is_read);
            if verdict != status.quality_verdict.as_ref() {
                changed.push((trial.clone(), verdict));
            }
        }
        for (trial, verdict) in changed {
            let is_news = verdict.filter(|new| {
                trial.status.quality.is_some()
                    && trial.status.quality_outcome() != Some(new.outcome)
            });
            let note = is_news.and_then(|new| {
                let reason = match new.outcome {
                    QualityOutcome::TooLow => "QualityTooLow",
                    QualityOutcome::NoBaseline => "QualityNotChecked",
                    _ => return None,
                };
                Some(Note::new(Severity::Warning, reason, &new.message))
            });
            let status = TrialStatus { quality_verdict: verdict.cloned(), ..trial.status.clone() };
            self.change(&trial, status, Vec::from_iter(note));
        }
    }
}
