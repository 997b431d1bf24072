//! Finds the settings that would make a candidate run as something else than its name says.

use std::collections::HashMap;

use k8s_openapi::api::core::v1::EnvVar;
use serde_json::Value;

use super::{
    Candidate, Network, SERVER_CONTAINER,
    arguments::Origin,
    setting::{OFF, ON, Precedence, Setting},
};
use crate::{
    api::spec::Problem,
    engines::{self, Descriptor, EffectiveSettings, FlagRoles, Syntax},
    protocol::variables,
};

/// The variables that have one value in all of a candidate's servers, on either back end.
const CONSTANT_VARIABLES: [&str; 7] = [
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
/// Bounds the work on a command that has thousands of keys of one flag.
const MAX_NEIGHBOURS: usize = 256;

type Role = fn(&FlagRoles) -> &'static [&'static str];

/// The flags that have a role in any engine, since a script may pass them on to any.
pub fn flags_with(role: Role) -> Vec<&'static str> {
    engines::of_any(|engine| role(&engine.roles))
}

/// All that a candidate's server is told, whatever the spelling.
pub struct Settings<'a> {
    candidate: &'a Candidate,
    syntax: &'static Syntax,
    /// In the order that the engine reads them.
    all: Vec<(Origin, Setting)>,
    /// What the `$(NAME)` references stand for, where that is known.
    known: HashMap<String, String>,
    has_file: bool,
}

impl Candidate {
    pub fn settings(&self) -> Settings<'_> {
        let mut known =
            HashMap::from_iter(self.variables(self.topology.server(0), "", Network::Own));
        known.retain(|name, _| {
            CONSTANT_VARIABLES.contains(&name.as_str())
                || (name == "SWEEP_NODE_RANK" && self.layout.nodes == 1)
        });
        let syntax = self.variant.syntax();
        let mut settings =
            Settings { candidate: self, syntax, all: Vec::new(), known, has_file: false };
        settings.add_variables();
        settings.add_words(Origin::Command, &self.program(self.topology.server(0), 0));
        for part in &self.parts {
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
    fn expand(&self, text: &str) -> String {
        variables::expand(text, |name| self.known.get(name).cloned())
    }

    fn add_words(&mut self, origin: Origin, words: &[String]) {
        let words: Vec<String> = words.iter().map(|word| self.expand(word)).collect();
        let settings = Setting::of_words(self.syntax, &words);
        self.all.extend(settings.into_iter().map(|(setting, _)| (origin, setting)));
    }

    fn add_variables(&mut self) {
        let Candidate { variant, common, env, .. } = self.candidate;
        let axis_of = |name: &String| {
            variant.matrix.iter().position(|axis| axis.env.as_ref() == Some(name)).map(Origin::Axis)
        };
        let own = variant.written(&common.spec).map_or(&[][..], |written| &written.env);
        let is_own = |name: &String| own.iter().any(|variable| variable.name == *name);
        // An axis has taken their places in `env`.
        for variable in own.iter().filter(|variable| axis_of(&variable.name).is_some()) {
            self.add_variable(Origin::Variant, variable);
        }
        for variable in env {
            let shared = if is_own(&variable.name) { Origin::Variant } else { Origin::Server };
            self.add_variable(axis_of(&variable.name).unwrap_or(shared), variable);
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

    fn effective(&self, name: &str) -> Option<&(Origin, Setting)> {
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

    pub fn overrides(&self) -> Vec<Problem> {
        let mut problems = self.of_the_layout();
        problems.extend(self.too_many_gpus());
        if problems.is_empty() { self.of_an_axis() } else { problems }
    }

    /// The flags to which the command gives one of these variables.
    fn filled_from(&self, prefixes: &[&str]) -> Vec<String> {
        let settings = Setting::of_words(
            self.syntax,
            &self.candidate.program(self.candidate.topology.server(0), 0),
        );
        let is_filled = |own: &Setting| prefixes.iter().any(|start| own.value.starts_with(start));
        settings.into_iter().filter(|(own, _)| is_filled(own)).map(|(own, _)| own.name).collect()
    }

    fn of_the_layout(&self) -> Vec<Problem> {
        let Candidate { variant, layout, .. } = self.candidate;
        let is_preset = variant.command.is_empty();
        let filled = self.filled_from(&[
            "$(SWEEP_TP)",
            "$(SWEEP_PP)",
            "$(SWEEP_GPUS)",
            "$(SWEEP_HOST)",
            "$(SWEEP_PORT)",
            "$(SWEEP_MODEL)",
            "$(SWEEP_NODE",
            "$(SWEEP_LEADER",
        ]);
        let mut reserved: Vec<_> = filled.iter().map(|name| (name.as_str(), None)).collect();
        if let Some(preset) = variant.preset() {
            reserved.extend(
                preset.reserved_flags(
                    &self.candidate.preset_input(self.candidate.topology.server(0)),
                ),
            );
        }
        let overridden = |(name, default): (&str, Option<&str>)| {
            let (origin, setting) = self.effective(name)?;
            let mut all = self.all.iter();
            let passed = all.rfind(|(of, own)| *of == Origin::Command && own.name == name);
            let wanted = passed.map(|(_, own)| own.value.clone());
            let wanted = wanted.or(default.map(|default| self.expand(default)));
            (wanted.as_ref() != Some(&setting.value)).then_some((*origin, setting))
        };
        let splits = flags_with(|roles| roles.gpu_shares).into_iter();
        let uneven = splits.filter_map(|flag| self.effective(flag)).find(|(_, split)| {
            let shares = split.value.split([',', '/']).filter_map(|share| share.parse().ok());
            let used = shares.filter(|share: &f64| *share > 0.0).count();
            is_preset
                && !self.candidate.devices().is_cores()
                && used < layout.gpus_per_replica as usize
        });
        let found = reserved.into_iter().filter_map(overridden);
        found
            .chain(uneven.map(|(origin, setting)| (*origin, setting)))
            .map(|(origin, setting)| {
                let what = if is_preset { "the preset" } else { "the command" };
                let message = format!(
                    "`{}` would override {what}, which takes the GPUs, the address and the model from \
                     spec.layouts, server.port and server.model; set it there, or write a server.command without it",
                    setting.written
                );
                Problem::new(self.field(origin, setting), message)
            })
            .collect()
    }

    fn too_many_gpus(&self) -> Option<Problem> {
        let layout = &self.candidate.layout;
        // Otherwise the layout's TP says nothing of what the command takes.
        if !self.candidate.variant.command.is_empty()
            && self.filled_from(&["$(SWEEP_TP)"]).is_empty()
        {
            return None;
        }
        // Each list has the names of one size.
        let mut sizes = Vec::new();
        if self.value(&flags_with(|roles| roles.data_parallel_within_tp)) != Some(ON) {
            let variables = flags_with(|roles| roles.data_parallel_variables);
            sizes.push([vec!["--data-parallel-size"], variables].concat());
        }
        sizes.extend(flags_with(|roles| roles.gpu_multipliers).into_iter().map(|flag| vec![flag]));
        let mut gpus = u64::from(layout.tp) * u64::from(layout.pp);
        for names in sizes {
            let size = |own: &Setting| own.value.parse::<u32>().ok();
            let given = names.iter().filter_map(|name| self.effective(name));
            let given = given.filter(|(_, own)| own.value != OFF);
            let Some((origin, setting)) =
                given.max_by_key(|(_, own)| size(own).unwrap_or(u32::MAX))
            else {
                continue;
            };
            let (flag, device) = (&setting.written, self.candidate.devices().unit());
            gpus = gpus.saturating_mul(size(setting).unwrap_or(1).max(1).into());
            let message = match size(setting) {
                None => format!(
                    "`{flag}` sets how many {device}s a replica takes, so it needs a number"
                ),
                Some(_) if gpus <= layout.gpus_per_replica.into() => continue,
                Some(size) => format!(
                    "with `{flag}` at {size} a replica takes {gpus} {device}s, but layout {} gives it {}; \
                     put it in the args of a layout that has `gpusPerReplica: {gpus}`",
                    layout.name, layout.gpus_per_replica
                ),
            };
            return Some(Problem::new(self.field(*origin, setting), message));
        }
        None
    }

    /// `server.args` and `server.env` are defaults. What a layout, a variant or the matrix sets is
    /// in the candidate's name, so nothing may take its place.
    fn of_an_axis(&self) -> Vec<Problem> {
        let mut sorted: Vec<(usize, &(Origin, Setting))> = self.all.iter().enumerate().collect();
        sorted.retain(|(_, (_, setting))| !self.syntax.is_repeatable(setting.root()));
        // Those that can overlap are then neighbours. Of one origin's equals, only the last counts.
        sorted.sort_by_key(|(place, (_, own))| (own.root(), &own.name, std::cmp::Reverse(*place)));
        sorted.dedup_by_key(|(_, (origin, own))| (*origin, &own.name, own.precedence));
        let mut problems = Vec::new();
        for (index, first) in sorted.iter().enumerate() {
            let near = |other: &&(usize, &(Origin, Setting))| {
                other.1.1.root().starts_with(first.1.1.root())
            };
            let mut neighbours = sorted[index + 1..].iter().take_while(near).take(MAX_NEIGHBOURS);
            problems.extend(neighbours.find_map(|second| {
                let mut pair = [first, second];
                pair.sort_by_key(|(place, (_, setting))| (setting.precedence, *place));
                self.conflict(pair[0].1, pair[1].1)
            }));
        }
        problems
    }

    fn conflict(&self, lost: &(Origin, Setting), won: &(Origin, Setting)) -> Option<Problem> {
        let ((lost_origin, lost), (won_origin, won)) = (lost, won);
        let is_named = matches!(lost_origin, Origin::Layout(_) | Origin::Variant | Origin::Axis(_));
        let are_axes = matches!((lost_origin, won_origin), (Origin::Axis(_), Origin::Axis(_)));
        let has_keys = lost.name.contains('.') || won.name.contains('.');
        let agree = lost.value == won.value && (lost.name == won.name || !has_keys);
        if !is_named || lost_origin == won_origin || !lost.overlaps(won, self.syntax) {
            return None;
        }
        let advice = match won_origin {
            _ if are_axes => "keep one of the two axes",
            _ if agree => return None,
            Origin::Axis(_) => "keep one of the two, or exclude that matrix value there",
            _ => "keep one of the two",
        };
        let message = format!(
            "`{}` would be overridden by `{}` in {}, so a candidate would not run as it is named; {advice}",
            lost.written,
            won.written,
            self.field(*won_origin, won)
        );
        Some(Problem::new(self.field(*lost_origin, lost), message))
    }

    fn field(&self, origin: Origin, setting: &Setting) -> String {
        let Candidate { variant, common, .. } = self.candidate;
        let list = if setting.precedence == Precedence::Variable { "env" } else { "args" };
        match origin {
            Origin::Command | Origin::Default => "the server's command".into(),
            Origin::Server => format!("spec.server.{list}"),
            Origin::Layout(index) => format!("spec.layouts[{index}].args"),
            Origin::Variant => format!("{}.{list}", variant.field),
            Origin::Axis(index) => {
                let key = variant.matrix[index].key();
                let mut own = variant.written(&common.spec).into_iter().flat_map(|own| &own.matrix);
                match own.position(|axis| axis.key() == key) {
                    Some(index) => format!("{}.matrix[{index}]", variant.field),
                    None => format!("spec.matrix[{index}]"),
                }
            }
            Origin::PodTemplate => "spec.server.podTemplate".into(),
            Origin::ConfigFile => self.value(&["--config"]).unwrap_or("--config").into(),
            Origin::Inherited => "the server's environment".into(),
        }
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

#[cfg(test)]
mod tests;
