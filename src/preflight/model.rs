//! Finds each variant's `config.json`, and runs the checks that it allows on each group of servers.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    rc::Rc,
};

use super::{
    file_cache::FileCache,
    findings::{CheckResult, Findings, Outcome},
};
use crate::{
    api::{spec::suggestion, topology::ServerGroup},
    fit::{AvailableMemory, Model, Weights, heads},
    plan::{Candidate, Plan},
    protocol::ServerFacts,
    system::inspect,
};

const NO_CONFIG: &str =
    "give --model-config to check that TP divides the heads, and that the weights fit";

/// By the variant's name.
pub struct ModelConfigs(HashMap<String, Rc<(Model, ServerFacts)>>);

impl ModelConfigs {
    /// `given` is `--model-config`. On this machine, a model that is a folder needs none.
    pub fn read(plan: &Plan, given: &[PathBuf], is_local: bool) -> Result<Self, String> {
        let models: HashMap<&str, Option<&String>> = plan
            .candidates()
            .map(|candidate| (candidate.variant.name.as_str(), candidate.variant.model.as_ref()))
            .collect();
        let mut configs = HashMap::new();
        let mut named = Vec::new();
        for argument in given {
            let pair = argument
                .to_str()
                .and_then(|text| text.split_once('='))
                .filter(|_| !argument.exists());
            let (model, path) = match pair {
                Some((variant, path)) => {
                    let model = models.get(variant).ok_or_else(|| {
                        let mut known: Vec<&str> = models.keys().copied().collect();
                        known.sort_unstable();
                        format!(
                            "--model-config: there is no variant `{variant}`; {}",
                            suggestion(variant, known)
                        )
                    })?;
                    (*model, Path::new(path))
                }
                None => {
                    let first = plan
                        .candidates()
                        .next()
                        .and_then(|candidate| candidate.variant.model.as_ref());
                    let shared = models.values().all(|model| *model == first).then_some(first);
                    let model = shared.or(plan.spec.server.model.as_ref().map(Some));
                    (model.ok_or("--model-config: the variants have different models; write VARIANT=PATH")?, argument.as_path())
                }
            };
            if pair.is_none() && named.contains(&model) {
                return Err(
                    "--model-config: two are given for one model; write VARIANT=PATH".into()
                );
            }
            named.extend(pair.is_none().then_some(model));
            let config = Rc::new(read_model(path)?);
            for (variant, _) in models
                .iter()
                .filter(|(_, own)| **own == model && (model.is_some() || pair.is_none()))
            {
                configs.entry((*variant).to_owned()).or_insert(config.clone());
            }
            configs.extend(pair.map(|(variant, _)| (variant.to_owned(), config)));
        }
        for (variant, model) in models.iter().filter(|_| is_local) {
            let own =
                model.and_then(|model| read_model(&Path::new(model).join("config.json")).ok());
            own.into_iter()
                .for_each(|own| _ = configs.entry((*variant).to_owned()).or_insert(Rc::new(own)));
        }
        Ok(Self(configs))
    }

    /// Fills the gaps in `found` from `--model-config`.
    pub fn fill_in(&self, candidate: &Candidate, found: ServerFacts) -> ServerFacts {
        let Some((_, given)) = self.0.get(&candidate.variant.name).map(Rc::as_ref) else {
            return found;
        };
        ServerFacts {
            context_tokens: found.context_tokens.or(given.context_tokens),
            has_chat_template: found.has_chat_template.or(given.has_chat_template),
            experts: found.experts.or(given.experts),
            ..found
        }
    }

    pub fn check(
        &self,
        plan: &Plan,
        memory: &AvailableMemory,
        files: &mut FileCache,
        findings: &mut Findings,
    ) {
        for candidate in plan.candidates() {
            let mut add =
                |check, result| findings.add_for([candidate.name.as_str()], check, result);
            let engine = candidate.variant.engine;
            match self.0.get(&candidate.variant.name) {
                None if engine.descriptor().is_simulated => {}
                _ if !engine.descriptor().model.splits_by_config => {
                    let message = format!("a config.json does not say how {engine} splits a model");
                    add("weights", (Outcome::Unchecked, message));
                }
                None => add("weights", (Outcome::Unchecked, NO_CONFIG.into())),
                Some(config) => {
                    let (model, given) = config.as_ref();
                    for server in candidate.topology.first_servers() {
                        let settings =
                            candidate.settings_with(server, &files.server(candidate, server));
                        let group = candidate.topology.group(server);
                        let weights = Weights {
                            model,
                            experts: given.experts,
                            candidate,
                            group,
                            settings: &settings,
                        };
                        add("heads", of_group(group, heads(model, group, &settings)));
                        add("weights", of_group(group, weights.check(memory)));
                    }
                }
            }
        }
    }
}

/// The routed experts of the model whose `config.json`, or folder, this is. A dense one has 0.
pub fn experts_of(path: &Path) -> Result<Option<u64>, String> {
    Ok(read_model(path)?.1.experts)
}

fn read_model(path: &Path) -> Result<(Model, ServerFacts), String> {
    let (model, folder) = inspect::checkpoint(path)?;
    let facts = inspect::folder_with(&folder, &model.config);
    Ok((model, facts))
}

fn of_group(group: &ServerGroup, (outcome, message): CheckResult) -> CheckResult {
    (outcome, if group.role.is_both() { message } else { format!("{}: {message}", group.role) })
}
