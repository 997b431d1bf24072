//! Combines a candidate's command, arguments, variables and configuration file into its settings.

use std::collections::HashMap;

use k8s_openapi::api::core::v1::EnvVar;
use serde_json::Value;

use super::{
    Candidate, Network, SERVER_CONTAINER,
    arguments::Origin,
    setting::{OFF, Precedence, Setting},
};
use crate::{
    api::topology::ServerId,
    engines::{self, Descriptor, EffectiveSettings, FlagRoles, Syntax},
    protocol::variables,
};

/// The variables that have one value in all of a group's servers, on either back end.
const CONSTANT_VARIABLES: [&str; 10] = [
    "SWEEP_DP",
    "SWEEP_EP",
    "SWEEP_ROLE",
    "SWEEP_TP",
    "SWEEP_PP",
    "SWEEP_GPUS",
    "SWEEP_NODES",
    "SWEEP_REPLICAS",
    "SWEEP_MODEL",
    "SWEEP_VARIANT",
];

/// A longer variable is no flag, size or path, so references to it are left as they are.
const MAX_VALUE_BYTES: usize = 4096;

type Role = fn(&FlagRoles) -> &'static [&'static str];

/// The flags that have a role in any engine, since a script may pass them on to any.
pub fn flags_with(role: Role) -> Vec<&'static str> {
    engines::of_any(|engine| role(&engine.roles))
}

/// All that a candidate's server is told, whatever the spelling.
pub struct Settings<'a> {
    pub(super) candidate: &'a Candidate,
    /// The first server of the group that has these settings.
    pub(super) server: ServerId,
    pub(super) syntax: &'static Syntax,
    /// In the order that the engine reads them.
    pub(super) all: Vec<(Origin, Setting)>,
    /// What the `$(NAME)` references stand for, where that is known.
    known: HashMap<String, String>,
    has_file: bool,
}

impl Candidate {
    /// Those of the first group.
    pub fn settings(&self) -> Settings<'_> {
        self.settings_of(self.topology.server(0))
    }

    pub fn settings_of(&self, server: ServerId) -> Settings<'_> {
        let mut known = HashMap::from_iter(self.variables(server, "", Network::Own));
        known.retain(|name, _| {
            CONSTANT_VARIABLES.contains(&name.as_str())
                || (name == "SWEEP_NODE_RANK" && server.rank.is_none())
        });
        let syntax = self.variant.syntax();
        let mut settings =
            Settings { candidate: self, server, syntax, all: Vec::new(), known, has_file: false };
        settings.add_variables();
        settings.add_words(Origin::Command, &self.program(server, Network::Own));
        for part in self.parts_of(server) {
            settings.add_words(part.origin, &part.words);
            if let (Origin::Axis(index), []) = (part.origin, &part.words[..]) {
                let flag = self.variant.matrix[index].key();
                let left_out = Setting::new(syntax, flag, OFF, Precedence::LeftOut);
                settings.all.push((part.origin, left_out));
            }
        }
        settings
    }
}

impl Settings<'_> {
    pub(super) fn expand(&self, text: &str) -> String {
        variables::expand(text, |name| self.known.get(name).cloned())
    }

    fn add_words(&mut self, origin: Origin, words: &[String]) {
        let words: Vec<String> = words.iter().map(|word| self.expand(word)).collect();
        let settings = Setting::of_words(self.syntax, &words);
        self.all.extend(settings.into_iter().map(|(setting, _)| (origin, setting)));
    }

    fn add_variables(&mut self) {
        let Candidate { variant, common, layout_index, .. } = self.candidate;
        let axis_of = |name: &String| {
            variant.matrix.iter().position(|axis| axis.env.as_ref() == Some(name)).map(Origin::Axis)
        };
        let own = variant.written(&common.spec).map_or(&[][..], |written| &written.env);
        let is_own = |name: &String| own.iter().any(|variable| variable.name == *name);
        let side = self.candidate.side_environment(self.server.role);
        let of_side = Origin::Side(*layout_index, self.server.role);
        let is_sides = |name: &String| side.iter().any(|variable| variable.name == *name);
        // These have lost their places in the environment, which is a conflict to report.
        for variable in own.iter().filter(|own| axis_of(&own.name).is_some() || is_sides(&own.name))
        {
            self.add_variable(Origin::Variant, variable);
        }
        for variable in side.iter().filter(|variable| axis_of(&variable.name).is_some()) {
            self.add_variable(of_side, variable);
        }
        for variable in &self.candidate.written_environment(self.server) {
            let origin = match axis_of(&variable.name) {
                Some(axis) => axis,
                None if is_sides(&variable.name) => of_side,
                None if is_own(&variable.name) => Origin::Variant,
                None => Origin::Server,
            };
            self.add_variable(origin, variable);
        }
        let containers =
            self.candidate.hardware().template.spec.iter().flat_map(|spec| &spec.containers);
        let server = containers.filter(|container| container.name == SERVER_CONTAINER);
        for variable in server.flat_map(|container| container.env.iter().flatten()) {
            self.add_variable(Origin::PodTemplate, variable);
        }
    }

    fn add_variable(&mut self, origin: Origin, EnvVar { name, value, value_from }: &EnvVar) {
        let value = match value_from {
            Some(_) => format!("$({name})"),
            None => self.expand(value.as_deref().unwrap_or_default()),
        };
        let setting = Setting::of_variable(self.syntax, name, &value, Precedence::Variable);
        self.all.push((origin, setting));
        // A value can double with each variable that refers to the last.
        if value.len() <= MAX_VALUE_BYTES {
            self.known.insert(name.clone(), value);
        }
    }

    /// Adds the content of the file that `--config` names.
    pub fn add_file(&mut self, content: &Value) {
        self.has_file = true;
        let settings = Setting::of_file(self.syntax, content);
        self.all.extend(settings.into_iter().map(|setting| (Origin::ConfigFile, setting)));
    }

    /// Whether the server has a configuration file that was not added, which may set anything.
    pub fn lacks_its_file(&self) -> bool {
        !self.has_file && self.has(&["--config"])
    }

    /// Adds a variable that the server has without the sweep declaring it.
    pub fn add_inherited(&mut self, name: &str, value: &str) {
        let setting = Setting::of_variable(self.syntax, name, value, Precedence::Inherited);
        self.all.push((Origin::Inherited, setting));
    }

    /// The engine whose flags these are: `custom` only if the command starts no known one.
    pub fn engine(&self) -> &'static Descriptor {
        self.syntax.engine
    }

    pub(super) fn effective(&self, name: &str) -> Option<&(Origin, Setting)> {
        let all = self.all.iter().filter(|(_, setting)| setting.name == name);
        all.max_by_key(|(_, setting)| setting.precedence)
    }

    /// The value that holds for the first of these names that is set and not turned off.
    pub fn value(&self, names: &[&str]) -> Option<&str> {
        let values = names.iter().filter_map(|name| Some(self.effective(name)?.1.value.as_str()));
        values.into_iter().find(|value| *value != OFF)
    }

    /// Whether any of these is set, or any key inside one.
    pub fn has(&self, names: &[&str]) -> bool {
        let mut keys = self.all.iter().filter(|(_, setting)| setting.name.contains('.'));
        self.value(names).is_some() || keys.any(|(_, setting)| names.contains(&setting.root()))
    }

    /// Whether a flag is set that has this role in any engine.
    pub fn has_role(&self, role: Role) -> bool {
        self.has(&flags_with(role))
    }

    /// Whether ranks may each take whole requests through attention, and so need not split its heads.
    pub fn may_have_dp_attention(&self) -> bool {
        self.has_role(|roles| roles.dp_attention_switches)
            || self
                .value(&flags_with(|roles| roles.dp_attention_sizes))
                .is_some_and(|size| size != "1")
    }
}

impl EffectiveSettings for Settings<'_> {
    fn value(&self, names: &[&str]) -> Option<&str> {
        self.value(names)
    }

    fn has(&self, names: &[&str]) -> bool {
        self.has(names)
    }
}
