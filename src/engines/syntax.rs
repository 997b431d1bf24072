//! Reads and writes flags as an engine does: their other spellings, and how a switch is turned off.

use std::{collections::HashMap, sync::LazyLock};

use super::{
    descriptor::Descriptor,
    flags::{KeyValue, Negation},
    table,
};
use crate::api::spec::Engine;

/// These have the same name in every engine, so that one check serves all.
const SHARED: &str = "--tensor-parallel-size|--tp-size|--tp|-tp \
    --pipeline-parallel-size|--pp-size|--pp|-pp --data-parallel-size|--dp-size|--dp|-dp \
    --host --port --model|--model-path --nnodes --node-rank --num-gpus --config \
    --served-model-name --chat-template --quantization --dtype";

/// In the order of `table::ALL`.
static SYNTAXES: LazyLock<Vec<Syntax>> =
    LazyLock::new(|| table::ALL.iter().copied().map(Syntax::new).collect());

pub struct Syntax {
    pub engine: &'static Descriptor,
    /// Each spelling and the name that it stands for.
    spellings: Vec<(&'static str, &'static str)>,
    names: HashMap<&'static str, &'static str>,
}

fn has(list: &str, name: &str) -> bool {
    list.split_ascii_whitespace().any(|listed| listed == name)
}

impl Syntax {
    fn new(engine: &'static Descriptor) -> Self {
        let flags = &engine.flags;
        let shared = if flags.is_known { SHARED } else { "" };
        let spellings: Vec<_> = [shared, flags.aliases, flags.on_by_default, flags.literal]
            .into_iter()
            .flat_map(str::split_ascii_whitespace)
            .flat_map(|flag| {
                let name = flag.split('|').next().unwrap_or(flag);
                flag.split('|').map(move |spelling| (spelling, name))
            })
            .collect();
        Self { engine, names: spellings.iter().copied().collect(), spellings }
    }

    /// A custom command that starts a known engine has that engine's flags.
    pub fn of(engine: Engine, command: &[String]) -> &'static Self {
        let started = table::started_by(command).filter(|_| !engine.descriptor().flags.is_known);
        &SYNTAXES[started.map_or(engine, |started| started.engine) as usize]
    }

    pub fn accepts_abbreviations(&self) -> bool {
        self.engine.flags.accepts_abbreviations
    }

    /// The name of a spelling that is listed in full.
    pub fn listed(&self, spelling: &str) -> Option<&'static str> {
        self.names.get(spelling).copied()
    }

    /// The name that a flag stands for, and whether the flag negates it.
    pub fn name(&self, flag: &str) -> (String, bool) {
        let full = |flag: &str| {
            let shortened = || {
                let all = self.spellings.iter().filter(|_| self.accepts_abbreviations());
                let mut names = all.filter(|(own, _)| own.starts_with(flag)).map(|(_, name)| *name);
                names.next().filter(|first| names.all(|other| other == *first))
            };
            self.listed(flag).or_else(shortened).unwrap_or(flag).to_owned()
        };
        let name = full(&flag.replace('_', "-"));
        match name.strip_prefix("--no-").filter(|_| !has(self.engine.flags.literal, &name)) {
            Some(negated) => (full(&format!("--{negated}")), true),
            None => (name, false),
        }
    }

    /// The flag that an environment variable stands in for, if any.
    pub fn flag_of_variable(&self, variable: &str) -> Option<String> {
        let rest =
            self.engine.flags.variable_prefix.and_then(|prefix| variable.strip_prefix(prefix));
        let by_rule = || Some(format!("--{}", rest?.to_ascii_lowercase()));
        self.listed(variable).map(String::from).or_else(by_rule)
    }

    pub fn is_repeatable(&self, name: &str) -> bool {
        has(self.engine.flags.repeatable, name)
    }

    pub fn is_on_by_default(&self, name: &str) -> bool {
        has(self.engine.flags.on_by_default, name)
    }

    /// Whether every switch has a `--no-` form, and every `--no-` switch an opposite.
    pub fn negates_every_switch(&self) -> bool {
        matches!(self.engine.flags.negation, Negation::AllBut(_))
    }

    /// Whether a flag sets one key of another flag's JSON, as in `--flag.key VALUE`.
    pub fn is_dotted(&self, flag: &str) -> bool {
        self.engine.flags.key_value == KeyValue::Dotted && flag.contains('.')
    }

    /// The words that turn a flag on.
    pub fn on(&self, flag: &str) -> Vec<String> {
        let value = if flag.contains('=') {
            None
        } else if has(self.engine.flags.on_off, &self.name(flag).0) {
            Some("on")
        } else {
            self.is_dotted(flag).then_some("true")
        };
        std::iter::once(flag).chain(value).map(Into::into).collect()
    }

    /// The words that turn a flag off; none if it can only be left out.
    ///
    /// `is_switch` tells that the flag takes no value, which the lists do not say of every flag.
    pub fn off(&self, flag: &str, is_switch: bool) -> Vec<String> {
        let (name, is_negated) = self.name(flag);
        let negated = vec![format!("--no-{}", name.trim_start_matches('-'))];
        match self.engine.flags.negation {
            _ if flag.contains('=') => Vec::new(),
            _ if self.is_dotted(flag) && is_switch => vec![flag.into(), "false".into()],
            Negation::AllBut(_) if is_negated => vec![name],
            _ if is_negated => Vec::new(),
            Negation::AllBut(exceptions) if is_switch && !has(exceptions, &name) => negated,
            _ if !self.is_on_by_default(&name) => Vec::new(),
            Negation::FalseValue => vec![name, "false".into()],
            _ if has(self.engine.flags.on_off, &name) => vec![name, "off".into()],
            _ => negated,
        }
    }
}
