//! What the models' and the workloads' files say, if they are on this machine.

use std::collections::{HashMap, hash_map::Entry};

use crate::{
    api::{spec::Problem, status::Failure, topology::ServerId},
    backend::local,
    plan::{Candidate, Plan},
    protocol::{PromptFacts, ServerFacts, ServerFiles},
    system::inspect,
    worker::client::{self, Session},
};

/// Reads each file once, however many candidates name it.
#[derive(Default)]
pub struct FileCache {
    /// Whether the sweep's paths are those of this machine.
    is_local: bool,
    servers: Vec<(ServerFiles, ServerFacts)>,
    /// By the variant's name.
    prompts: HashMap<String, Vec<Option<PromptFacts>>>,
}

impl FileCache {
    pub fn new(is_local: bool) -> Self {
        Self { is_local, ..Self::default() }
    }

    /// Whether one machine can run the spec, and can read its files. Returns notes for the user.
    pub fn check_local(&mut self, plan: &Plan) -> Result<Vec<String>, Vec<Problem>> {
        let notes = local::check(plan)?;
        for candidate in plan.candidates() {
            if let Entry::Vacant(unread) = self.prompts.entry(candidate.variant.name.clone()) {
                let session = Session::new(candidate.client_config(0, 0, &[], None));
                let problem =
                    |failure: Failure| match failure.message.strip_prefix("quality.dataset: ") {
                        Some(why) => vec![Problem::new("spec.quality.dataset", why)],
                        None => vec![Problem::new("spec.workload", failure.message)],
                    };
                session.check().map_err(problem)?;
                unread.insert(session.survey().into_iter().map(Some).collect());
            }
        }
        Ok(notes)
    }

    pub fn server(&mut self, candidate: &Candidate, server: ServerId) -> ServerFacts {
        if !self.is_local {
            return ServerFacts::default();
        }
        let files = candidate.server_files_of(server);
        if let Some((_, facts)) = self.servers.iter().find(|(known, _)| *known == files) {
            return facts.clone();
        }
        let facts = inspect::server(&files);
        self.servers.push((files, facts.clone()));
        facts
    }

    pub fn prompts(&mut self, candidate: &Candidate) -> &[Option<PromptFacts>] {
        let variant = &candidate.variant;
        self.prompts.entry(variant.name.clone()).or_insert_with(|| {
            let session = Session::new(candidate.client_config(0, 0, &[], None));
            if self.is_local && session.inputs().is_ok() {
                return session.survey().into_iter().map(Some).collect();
            }
            let shapes = variant.classes().map(|class| &class.shape);
            shapes
                .map(|shape| shape.prompt_file.is_none().then(|| client::survey(shape, None)))
                .collect()
        })
    }
}
