//! Makes the checks of `plan::checks` with what this machine can read. The workers of a trial make
//! them again, before they start its servers.

use std::collections::HashMap;

use super::{
    finding::{Findings, Outcome},
    model::ModelConfigs,
};
use crate::{
    api::status::Failure,
    plan::{Candidate, Check, Plan},
    protocol::{PromptFacts, ServerFacts, ServerFiles},
    system::inspect,
    worker::client::{self, Session},
};

/// Reads each file once, however many candidates name it.
#[derive(Default)]
pub struct Reader {
    /// Whether the sweep's paths are those of this machine.
    is_local: bool,
    servers: Vec<(ServerFiles, ServerFacts)>,
    /// By the variant's name.
    prompts: HashMap<String, Vec<Option<PromptFacts>>>,
}

impl Reader {
    pub fn new(is_local: bool) -> Self {
        Self { is_local, ..Self::default() }
    }

    pub fn server(&mut self, candidate: &Candidate) -> ServerFacts {
        if !self.is_local {
            return ServerFacts::default();
        }
        let files = candidate.server_files();
        if let Some((_, facts)) = self.servers.iter().find(|(known, _)| *known == files) {
            return facts.clone();
        }
        let facts = inspect::server(&files);
        self.servers.push((files, facts.clone()));
        facts
    }

    fn prompts(&mut self, candidate: &Candidate) -> &[Option<PromptFacts>] {
        let variant = &candidate.variant;
        self.prompts.entry(variant.name.clone()).or_insert_with(|| {
            let session = Session::new(candidate.client_config(0, 0, &[], None));
            if self.is_local && session.inputs().is_ok() {
                return session.survey().into_iter().map(Some).collect();
            }
            let shapes = variant.scenarios.iter().map(|scenario| &scenario.shape);
            shapes
                .map(|shape| shape.prompt_file.is_none().then(|| client::survey(shape, None)))
                .collect()
        })
    }
}

pub fn check(plan: &Plan, models: &ModelConfigs, reader: &mut Reader, findings: &mut Findings) {
    for candidate in plan.candidates() {
        let server = models.complete(candidate, reader.server(candidate));
        for (name, check) in candidate.checks(&server, reader.prompts(candidate)) {
            let verdict = match check {
                Check::Passed(message) => (Outcome::Ok, message),
                Check::Unknown(message) => (Outcome::Unchecked, message),
                Check::Failed(failure) => (Outcome::Failed, sentence(&failure)),
            };
            findings.add_for([candidate.name.as_str()], name, verdict);
        }
    }
}

/// Why no candidate can run on this machine, if none can.
pub fn refusal(plan: &Plan) -> Option<String> {
    let mut reader = Reader::new(true);
    let mut reasons = Vec::new();
    for candidate in plan.candidates() {
        let server = reader.server(candidate);
        let prompts =
            if candidate.checks_prompts(&server) { reader.prompts(candidate) } else { &[] };
        let reason = sentence(&candidate.obstacle(&server, prompts)?);
        if !reasons.contains(&reason) {
            reasons.push(reason);
        }
    }
    Some(reasons.join("\n"))
}

fn sentence(failure: &Failure) -> String {
    format!("{}. {}", failure.message, failure.hint)
}
