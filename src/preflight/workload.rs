//! Runs the checks of `plan::checks` on the files that this machine can read. A trial's workers run
//! them again before they start its servers.

use super::{
    file_cache::FileCache,
    findings::{Findings, Outcome},
    model::ModelConfigs,
};
use crate::{
    api::status::Failure,
    plan::{Check, Plan},
};

pub fn check(plan: &Plan, models: &ModelConfigs, files: &mut FileCache, findings: &mut Findings) {
    for candidate in plan.candidates() {
        for id in candidate.topology.first_servers() {
            let server = models.fill_in(candidate, files.server(candidate, id));
            for (name, check) in candidate.checks(id, &server, files.prompts(candidate)) {
                let result = match check {
                    Check::Passed(message) => (Outcome::Ok, message),
                    Check::Unknown(message) => (Outcome::Unchecked, message),
                    Check::Failed(failure) => (Outcome::Failed, with_hint(&failure)),
                };
                findings.add_for([candidate.name.as_str()], name, result);
            }
        }
    }
}

/// None if some candidate can run on this machine.
pub fn why_nothing_can_run(plan: &Plan, files: &mut FileCache) -> Option<String> {
    let mut reasons = Vec::new();
    for candidate in plan.candidates() {
        let failure = candidate.topology.first_servers().find_map(|id| {
            let server = files.server(candidate, id);
            let prompts =
                if candidate.checks_prompts(&server) { files.prompts(candidate) } else { &[] };
            candidate.certain_failure(id, &server, prompts)
        });
        let reason = with_hint(&failure?);
        if !reasons.contains(&reason) {
            reasons.push(reason);
        }
    }
    Some(reasons.join("\n"))
}

fn with_hint(failure: &Failure) -> String {
    format!("{}. {}", failure.message, failure.hint)
}
