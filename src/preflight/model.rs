//! The checks that a model's `config.json` allows: its heads and layers, and whether its weights fit.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    rc::Rc,
};

use super::{
    checkpoint,
    file_cache::FileCache,
    findings::{CheckResult, Findings, Outcome},
    memory::AvailableMemory,
    model_size::Model,
};
use crate::{
    api::{spec::suggestion, status::Layout},
    plan::{Candidate, Plan, Settings},
    protocol::ServerFacts,
    system::inspect,
};

/// About what the engines take of a GPU by default, for weights and cache together.
const USABLE_MEMORY_FRACTION: f64 = 0.9;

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
                    add("weights", (Outcome::Unchecked, format!("a config.json does not say how {engine} splits a model")));
                }
                None => add("weights", (Outcome::Unchecked, "give --model-config to check that TP divides the heads, and that the weights fit".into())),
                Some(config) => {
                    let settings = candidate.settings_with(&files.server(candidate));
                    add("heads", heads(&config.0, &candidate.layout, &settings));
                    add("weights", weights(&config.0, candidate, &settings, memory));
                }
            }
        }
    }
}

fn read_model(path: &Path) -> Result<(Model, ServerFacts), String> {
    let (model, folder) = checkpoint::read(path)?;
    let facts = inspect::folder_with(&folder, &model.config);
    Ok((model, facts))
}

fn heads(model: &Model, layout: &Layout, settings: &Settings<'_>) -> CheckResult {
    let (tp, pp) =
        (u64::from(layout.topology().groups()[0].tp), u64::from(layout.topology().groups()[0].pp));
    let Some(heads) = model.heads() else {
        return (Outcome::Unchecked, "the config.json has no num_attention_heads".into());
    };
    let kv_heads = model.key_value_heads().unwrap_or(heads);
    if let Some(layers) = model.layers().filter(|layers| *layers < pp) {
        (Outcome::Failed, format!("PP {pp} is more than the model's {layers} layers"))
    } else if settings.may_have_dp_attention() {
        (Outcome::Unchecked, "data-parallel attention splits the heads in its own way".into())
    } else if !heads.is_multiple_of(tp)
        && settings.lacks_its_file()
        && settings.engine().model.file_may_enable_dp_attention
    {
        let message = format!(
            "TP {tp} does not divide the model's {heads} attention heads, so the server's configuration file must turn on data-parallel attention"
        );
        (Outcome::Warning, message)
    } else if !heads.is_multiple_of(tp) {
        (Outcome::Failed, format!("TP {tp} does not divide the model's {heads} attention heads"))
    // With more ranks than key-value heads, the engines give each head to several ranks.
    } else if !kv_heads.is_multiple_of(tp) && !tp.is_multiple_of(kv_heads) {
        (
            Outcome::Failed,
            format!(
                "TP {tp} neither divides the model's {kv_heads} key-value heads nor is a multiple of them"
            ),
        )
    } else {
        (Outcome::Ok, format!("TP divides the model's {heads} attention heads"))
    }
}

fn gibibytes(bytes: f64) -> String {
    format!("{:.1} GiB", bytes / f64::from(1 << 30))
}

/// On cores, every replica has its own copy of the weights in the host's memory.
fn weights_on_host(each: f64, source: &str, replicas: u32, memory: Option<u64>) -> CheckResult {
    let Some(memory) = memory.map(|bytes| bytes as f64) else {
        let message = format!("whether host memory holds {} for each replica", gibibytes(each));
        return (Outcome::Unchecked, message);
    };
    let all = each * f64::from(replicas);
    let (outcome, verb) =
        if all > memory { (Outcome::Failed, "is more than") } else { (Outcome::Ok, "fits") };
    let (all, memory) = (gibibytes(all), gibibytes(memory));
    (outcome, format!("{all} for {replicas} replica(s) ({source}) {verb} this machine's {memory}"))
}

fn weights(
    model: &Model,
    candidate: &Candidate,
    settings: &Settings<'_>,
    memory: &AvailableMemory,
) -> CheckResult {
    let size =
        match model.size(settings.value(&["--quantization", "-q"]), settings.value(&["--dtype"])) {
            Ok(size) => size,
            Err(why) => return (Outcome::Unchecked, why),
        };
    let layout = &candidate.layout;
    let each = size.bytes
        / (f64::from(layout.topology().groups()[0].tp)
            * f64::from(layout.topology().groups()[0].pp));
    let per_gpu =
        format!("{} per GPU ({} in all, {})", gibibytes(each), gibibytes(size.bytes), size.source);
    match memory
        .gpus
        .get(&candidate.variant.name)
        .map(|memory| (memory.min as f64, memory.max as f64))
    {
        _ if candidate.devices().is_cores() => {
            weights_on_host(size.bytes, size.source, layout.replicas, memory.host)
        }
        _ if settings.has_role(|roles| roles.weight_offload) => {
            (Outcome::Unchecked, format!("{per_gpu}, less what is offloaded"))
        }
        // Experts can be spread over the GPUs that TP and PP leave.
        Some((_, largest_gpu))
            if each > largest_gpu
                && layout.gpus_per_replica
                    > layout.topology().groups()[0].tp * layout.topology().groups()[0].pp =>
        {
            (
                Outcome::Unchecked,
                format!(
                    "{per_gpu}, unless the engine also spreads them over the replica's other GPUs"
                ),
            )
        }
        None => (
            Outcome::Unchecked,
            format!("{per_gpu}; the GPUs' memory is not known, so give --gpu-memory"),
        ),
        Some((_, largest_gpu)) if each > largest_gpu => {
            (Outcome::Failed, format!("{per_gpu} is more than a GPU's {}", gibibytes(largest_gpu)))
        }
        Some((smallest_gpu, _)) if each > smallest_gpu => (
            Outcome::Warning,
            format!(
                "{per_gpu} does not fit the smallest GPUs, of {}; select the nodes",
                gibibytes(smallest_gpu)
            ),
        ),
        Some((smallest_gpu, _)) if each > USABLE_MEMORY_FRACTION * smallest_gpu => (
            Outcome::Warning,
            format!(
                "{per_gpu} leaves almost nothing of {} for the KV cache",
                gibibytes(smallest_gpu)
            ),
        ),
        Some((smallest_gpu, _)) => (
            Outcome::Ok,
            format!(
                "{per_gpu} leaves {} of {} for the KV cache and the rest",
                gibibytes(smallest_gpu - each),
                gibibytes(smallest_gpu)
            ),
        ),
    }
}
