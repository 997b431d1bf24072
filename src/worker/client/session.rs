//! What a client keeps from one job to the next: its files, its key, and what it has learnt.

use std::{
    collections::HashMap,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use http::header::{AUTHORIZATION, HeaderMap, HeaderValue};
use parking_lot::Mutex;

use super::{
    api::Upload,
    connection::Server,
    digests,
    prompts::{AddedTokens, Dataset, Vocabulary, survey},
    questions::Sample,
};
use crate::{
    api::status::{Digests, Failure, FailureKind, Reason, ServerRole},
    protocol::{
        ClientConfig, LaneResult, PromptFacts, QUESTIONS_PREFIX, QualityShare, RequestShape,
    },
    system::log::Secrets,
};

pub struct Session {
    pub config: ClientConfig,
    pub(super) secrets: Secrets,
    inputs: OnceLock<Result<Inputs, Failure>>,
    /// By scenario.
    pub(super) vocabularies: Mutex<HashMap<usize, Arc<Vocabulary>>>,
    /// By scenario and class: what the server adds to a prompt.
    pub(super) templates: Mutex<HashMap<usize, AddedTokens>>,
    /// By scenario: the mean latency in its latest job.
    pub(super) lifetimes: Mutex<HashMap<usize, Duration>>,
    /// Whether the latest job gave up on requests, which the server may still be working on.
    timed_out: AtomicBool,
    /// Whether a reply has come from the simulated engine.
    simulated: AtomicBool,
}

pub struct Inputs {
    /// By scenario and class.
    pub scenarios: Vec<ScenarioInputs>,
    pub api_key: Option<String>,
    pub(super) questions: Option<Sample>,
    digests: Digests,
}

pub struct ScenarioInputs {
    pub dataset: Option<Arc<Dataset>>,
    pub uploads: Vec<Upload>,
    /// Made with the scenario's own tokenizer.
    pub vocabulary: Option<Arc<Vocabulary>>,
}

impl Session {
    pub fn new(config: ClientConfig) -> Self {
        let secrets =
            Secrets::of_variables(config.secret_variables.iter().chain(&config.api_key_variable));
        Self {
            config,
            secrets,
            inputs: OnceLock::new(),
            vocabularies: Mutex::default(),
            templates: Mutex::default(),
            lifetimes: Mutex::default(),
            timed_out: AtomicBool::new(false),
            simulated: AtomicBool::new(false),
        }
    }

    pub(super) fn remember(&self, results: &[LaneResult]) {
        let timed_out =
            results.iter().any(|result| result.failed.contains_key(&FailureKind::Timeout));
        self.timed_out.store(timed_out, Ordering::Relaxed);
        self.simulated.fetch_or(results.iter().any(|result| result.simulated), Ordering::Relaxed);
    }

    pub(super) fn has_router(&self) -> bool {
        self.config.targets.iter().any(|target| target.role == ServerRole::Router)
    }

    pub(super) fn is_simulated(&self) -> bool {
        self.simulated.load(Ordering::Relaxed)
    }

    /// How long a server may take over one request that the latest job left in its queue.
    pub(super) fn drain_timeout(&self) -> Duration {
        let longest =
            self.lifetimes.lock().values().copied().fold(Duration::from_secs(1), Duration::max);
        if self.timed_out.load(Ordering::Relaxed) { 2 * longest } else { Duration::ZERO }
    }

    /// Reads the scenarios' files on the first call, and blocks until they are read.
    pub fn inputs(&self) -> Result<&Inputs, Failure> {
        let read = || {
            self.read_inputs().map_err(|message| {
                Failure::new(Reason::LaunchFailed, message)
                    .hint("Correct the file. On a cluster, mount it through workload.podTemplate.")
            })
        };
        self.inputs.get_or_init(read).as_ref().map_err(Clone::clone)
    }

    /// Those of each class of one scenario.
    pub(super) fn inputs_of(&self, scenario: usize) -> Result<&[ScenarioInputs], Failure> {
        let shapes = &self.config.shapes;
        let first = shapes[..scenario].iter().flat_map(RequestShape::classes).count();
        Ok(&self.inputs()?.scenarios[first..][..shapes[scenario].classes().len()])
    }

    fn classes(&self) -> impl Iterator<Item = &RequestShape> {
        self.config.shapes.iter().flat_map(RequestShape::classes)
    }

    /// Finds what is wrong with the files, the key or the addresses, without sending anything.
    pub fn check(&self) -> Result<(), Failure> {
        self.inputs()?;
        let mut pairs = self
            .config
            .targets
            .iter()
            .flat_map(|target| self.config.shapes.iter().map(|shape| (target.replica, shape)));
        pairs.try_for_each(|(replica, shape)| self.server(replica, shape).map(drop))
    }

    /// What each scenario will send; nothing if a file cannot be read.
    pub fn survey(&self) -> Vec<PromptFacts> {
        let inputs = self.inputs().into_iter().flat_map(|inputs| &inputs.scenarios);
        let scenarios = self.classes().zip(inputs);
        scenarios.map(|(shape, inputs)| survey(shape, inputs.dataset.as_deref())).collect()
    }

    pub(super) fn known_failure(&self) -> Option<Failure> {
        self.inputs.get()?.as_ref().err().cloned()
    }

    pub(super) fn known_digests(&self) -> Option<Digests> {
        Some(self.inputs.get()?.as_ref().ok()?.digests.clone())
    }

    fn read_inputs(&self) -> Result<Inputs, String> {
        let mut digests = digests::of_files(&self.config.shapes);
        let mut datasets: Vec<(RequestShape, Arc<Dataset>)> = Vec::new();
        let mut read = |shape: &RequestShape| -> Result<ScenarioInputs, String> {
            let mut dataset = None;
            if let Some(path) = &shape.prompt_file {
                let known = datasets.iter().find(|(reader, _)| reader.reads_file_like(shape));
                dataset = known.map(|(_, known)| known.clone());
                if dataset.is_none() {
                    let read = dataset.insert(Arc::new(Dataset::read(path, shape)?));
                    digests.extend(digests::of_uploads(path, read));
                    datasets.push((shape.clone(), read.clone()));
                }
            }
            Ok(ScenarioInputs {
                dataset,
                uploads: shape
                    .files
                    .iter()
                    .map(|file| Upload::read(&file.field, file.path.as_ref()))
                    .collect::<Result<_, _>>()?,
                vocabulary: shape
                    .tokenizer
                    .as_deref()
                    .map(Vocabulary::by_tokenizer)
                    .transpose()?
                    .map(Arc::new),
            })
        };
        let scenarios = self.classes().map(&mut read).collect::<Result<_, _>>()?;
        let key = |name: &String| match std::env::var(name).map(|key| key.trim().to_owned()) {
            Ok(key) if !key.is_empty() && HeaderValue::from_str(&key).is_ok() => Ok(key),
            _ => Err(format!(
                "the variable {name} should hold the API key, but is unset, empty or not one line"
            )),
        };
        let mut questions = None;
        if let Some(QualityShare { check, .. }) = &self.config.quality
            && let Some(path) = &check.dataset
        {
            let sample = Sample::read(path.as_ref(), check)
                .map_err(|why| format!("quality.dataset: {why}"))?;
            digests.insert(format!("{QUESTIONS_PREFIX}{path}"), sample.digest.clone());
            questions = Some(sample);
        }
        Ok(Inputs {
            questions,
            scenarios,
            digests,
            api_key: self.config.api_key_variable.as_ref().map(key).transpose()?,
        })
    }

    pub(super) fn server(&self, replica: u32, shape: &RequestShape) -> Result<Server, Failure> {
        let unusable = |message: String| Failure::new(Reason::ClientFailed, message);
        let target = self.config.targets.iter().find(|target| target.replica == replica);
        let target = target
            .ok_or_else(|| unusable(format!("this client was not made for replica {replica}")))?;
        let mut headers =
            HeaderMap::try_from(&HashMap::<String, String>::from_iter(shape.headers.clone()))
                .map_err(|error| unusable(error.to_string()))?;
        let key = &self.inputs()?.api_key;
        headers.extend(
            key.as_ref()
                .and_then(|key| HeaderValue::from_str(&format!("Bearer {key}")).ok())
                .map(|value| (AUTHORIZATION, value)),
        );
        Server::new(&target.url, headers).map_err(unusable)
    }
}
