//! Runs each check that applies to a candidate.

use std::{collections::BTreeMap, path::Path};

use super::{
    context::Context,
    experts,
    result::{Check, failed},
};
use crate::{
    api::{status::Failure, topology::ServerId},
    engines,
    plan::{Candidate, Network, Scenario, Settings},
    protocol::{PromptFacts, ServerFacts, ServerFiles},
};

impl Candidate {
    pub fn server_files_of(&self, id: ServerId) -> ServerFiles {
        ServerFiles {
            model: self.variant.model.as_ref().filter(|_| self.command_is_known()).map(Into::into),
            reads_sizes: self.common.spec.tune().is_some(),
            config: self.settings_of(id).value(&["--config"]).map(Into::into),
        }
    }

    /// Whether a known engine gets `server.model` directly. A script may add any flag.
    pub fn command_is_known(&self) -> bool {
        let words = self.program(self.topology.server(0), Network::Own);
        let is_model = |word: &String| {
            word.ends_with("$(SWEEP_MODEL)") || Some(word) == self.variant.model.as_ref()
        };
        self.variant.engine.descriptor().model.is_language_model
            && engines::started_by(&words).is_some()
            && words.iter().any(is_model)
    }

    /// The settings, with those that the server finds where it runs.
    pub fn settings_with(&self, id: ServerId, server: &ServerFacts) -> Settings<'_> {
        let mut settings = self.settings_of(id);
        server.config.iter().for_each(|content| settings.add_file(content));
        server.variables.iter().for_each(|(name, value)| settings.add_inherited(name, value));
        settings
    }

    /// Whether any check depends on what the scenarios will send.
    pub fn checks_prompts(&self, server: &ServerFacts) -> bool {
        let shapes = || self.variant.classes().map(|class| &class.shape);
        shapes().any(|shape| shape.prompt_file.is_some())
            || (shapes().any(|shape| shape.api.descriptor().has_token_prompts)
                && self
                    .topology
                    .first_servers()
                    .any(|id| Context::of(self, &self.settings_with(id, server), server).is_some()))
    }

    /// Each check that applies to the group of a server, by its name. `prompts` is by scenario and
    /// class, and none where not known.
    pub fn checks(
        &self,
        id: ServerId,
        server: &ServerFacts,
        prompts: &[Option<PromptFacts>],
    ) -> Vec<(&'static str, Check)> {
        let settings = self.settings_with(id, server);
        let facts = |index: usize| prompts.get(index).and_then(Option::as_ref);
        let scenarios = self.variant.classes().enumerate();
        let scenarios = Vec::from_iter(scenarios.map(|(index, own)| (own, facts(index))));

        let overrides = settings.overrides().into_iter().map(|problem| {
            let hint = "Take the setting out of the server's configuration file or environment.";
            ("arguments", failed(problem.to_string(), hint))
        });
        let mut checks = Vec::from_iter(overrides);
        let experts = experts::check(self, id, &settings, server.experts);
        checks.extend(experts.map(|check| ("experts", check)));
        let context = Context::of(self, &settings, server);
        for (scenario, facts) in
            scenarios.iter().filter(|(own, _)| own.shape.api.descriptor().has_token_prompts)
        {
            let check = match &context {
                Some(context) => context.check(scenario, *facts),
                None if self.command_is_known() => Check::Unknown(
                    "no flag gives the context length, and the model's files are not here".into(),
                ),
                None => break,
            };
            checks.push(("context", check));
        }
        checks.extend(self.check_chat_template(&settings, server).map(|check| ("template", check)));
        let mut readers: BTreeMap<&Path, Vec<_>> = BTreeMap::new();
        let runs_out = |own: &Scenario| !own.shape.reuse_prompts && !own.shape.is_trace;
        for (scenario, facts) in scenarios.into_iter().filter(|(own, _)| runs_out(own)) {
            if let Some(file) = &scenario.shape.prompt_file {
                readers.entry(file).or_default().push((scenario, facts));
            }
        }
        let supplies =
            readers.iter().filter_map(|(file, readers)| self.check_prompt_supply(file, readers));
        checks.extend(supplies.map(|check| ("dataset", check)));
        checks
    }

    /// Why a trial of this candidate is certain to fail, if it is.
    pub fn certain_failure(
        &self,
        id: ServerId,
        server: &ServerFacts,
        prompts: &[Option<PromptFacts>],
    ) -> Option<Failure> {
        self.checks(id, server, prompts).into_iter().find_map(|(_, check)| match check {
            Check::Failed(failure) => Some(failure),
            _ => None,
        })
    }

    fn check_chat_template(&self, settings: &Settings<'_>, server: &ServerFacts) -> Option<Check> {
        let needs_one = |scenario: &&Scenario| {
            scenario.shape.api.descriptor().uses_chat_template
                && !scenario.shape.body.0.contains_key("chat_template")
        };
        let scenario = self.variant.classes().find(needs_one)?;
        let model = self.variant.model.as_ref().filter(|_| self.command_is_known())?;
        let has_fallback = (settings.engine().model.has_fallback_template)(model);
        if has_fallback || settings.has_role(|roles| roles.template_sources) {
            return None;
        }
        Some(match server.has_chat_template.filter(|_| !settings.lacks_its_file()) {
            Some(true) => Check::Passed(format!("{model} has a chat template")),
            None => Check::Unknown(format!("whether {model} has a chat template")),
            Some(false) => failed(
                format!(
                    "{model} has no chat template, and scenario {} uses `api: chat`",
                    scenario.name
                ),
                "Set workload.api to completions, or add --chat-template to server.args.",
            ),
        })
    }

    /// Whether a file has enough prompts for the scenarios that share it, since none is sent twice.
    fn check_prompt_supply(
        &self,
        file: &Path,
        readers: &[(&Scenario, Option<&PromptFacts>)],
    ) -> Option<Check> {
        let (file, (_, facts)) = (file.display(), readers.first()?);
        let Some(facts) = facts else {
            return Some(Check::Unknown(format!("whether {file} has enough prompts")));
        };
        let points = Vec::from_iter(readers.iter().flat_map(|(own, _)| {
            let inputs = u64::from(own.shape.inputs_per_request());
            self.min_requests(own).into_iter().map(move |requests| requests * inputs)
        }));
        let objective = self.common.spec.objective();
        // A point that ends early leaves the rest of its prompts to the next.
        let needed = match objective.precision() {
            Some(_) => points.iter().copied().max().unwrap_or(0),
            None => points.iter().sum(),
        };
        let has = facts.file_requests?;
        let message =
            format!("{file} has {has} distinct request(s), and a trial needs at least {needed}");
        Some(match has < needed {
            true => failed(
                message,
                "Use a larger file or fewer requests, or set workload.reusePrompts.",
            ),
            false => Check::Passed(message),
        })
    }
}
