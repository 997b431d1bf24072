//! Finds the settings that would make a candidate run as something other than its name says.

use super::{
    Candidate, Network, Settings,
    arguments::Origin,
    server_settings::flags_with,
    setting::{OFF, ON, Precedence, Setting},
};
use crate::api::spec::Problem;

/// Bounds the work on a command that has thousands of keys of one flag.
const MAX_NEIGHBOURS: usize = 256;

impl Settings<'_> {
    pub fn overrides(&self) -> Vec<Problem> {
        let mut problems = self.layout_overrides();
        problems.extend(self.too_many_gpus());
        if problems.is_empty() { self.axis_overrides() } else { problems }
    }

    /// The flags to which the command gives one of these variables.
    fn filled_from(&self, prefixes: &[&str]) -> Vec<String> {
        let settings =
            Setting::of_words(self.syntax, &self.candidate.program(self.server, Network::Own));
        let is_filled = |own: &Setting| prefixes.iter().any(|start| own.value.starts_with(start));
        settings.into_iter().filter(|(own, _)| is_filled(own)).map(|(own, _)| own.name).collect()
    }

    fn layout_overrides(&self) -> Vec<Problem> {
        let (variant, group) =
            (&self.candidate.variant, self.candidate.topology.group(self.server));
        let is_preset = variant.command.is_empty();
        let filled = self.filled_from(&[
            "$(SWEEP_TP)",
            "$(SWEEP_PP)",
            "$(SWEEP_DP)",
            "$(SWEEP_EP)",
            "$(SWEEP_KV_PORT)",
            "$(SWEEP_GPUS)",
            "$(SWEEP_HOST)",
            "$(SWEEP_PORT)",
            "$(SWEEP_MODEL)",
            "$(SWEEP_NODE",
            "$(SWEEP_LEADER",
        ]);
        let mut reserved: Vec<_> = filled.iter().map(|name| (name.as_str(), None)).collect();
        if let Some(preset) = variant.preset() {
            reserved.extend(preset.reserved_flags(&self.candidate.preset_input(self.server)));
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
        let leaves_a_gpu_unused =
            splits.filter_map(|flag| self.effective(flag)).find(|(_, split)| {
                let shares = split.value.split([',', '/']).filter_map(|share| share.parse().ok());
                let used = shares.filter(|share: &f64| *share > 0.0).count();
                is_preset
                    && !self.candidate.devices().is_cores()
                    && used < group.gpus_per_replica as usize
            });
        let found = reserved.into_iter().filter_map(overridden);
        found
            .chain(leaves_a_gpu_unused.map(|(origin, setting)| (*origin, setting)))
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
        let (layout, group) = (&self.candidate.layout, self.candidate.topology.group(self.server));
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
        let mut gpus = u64::from(group.gpus_per_stage()) * u64::from(group.pp);
        let is_the_layouts = |own: &Setting| {
            let of_command = self
                .all
                .iter()
                .any(|(of, passed)| *of == Origin::Command && passed.name == own.name);
            let is_passed = of_command || self.candidate.variant.preset().is_none();
            is_passed && group.dp > 1 && own.value == group.dp.to_string()
        };
        for names in sizes {
            let size = |own: &Setting| own.value.parse::<u32>().ok();
            let given = names.iter().filter_map(|name| self.effective(name));
            let given = given.filter(|(_, own)| {
                own.value != OFF && !(own.name == "--data-parallel-size" && is_the_layouts(own))
            });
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
                Some(_) if gpus <= group.gpus_per_replica.into() => continue,
                Some(size) => format!(
                    "with `{flag}` at {size} a replica takes {gpus} {device}s, but layout {} gives it {}; \
                     {}put it in the args of a layout that has `gpusPerReplica: {gpus}`",
                    layout.name,
                    group.gpus_per_replica,
                    if setting.name == "--data-parallel-size" {
                        "set the layout's `dp` in its place, or "
                    } else {
                        ""
                    }
                ),
            };
            return Some(Problem::new(self.field(*origin, setting), message));
        }
        None
    }

    /// `server.args` and `server.env` are defaults. What a layout, a variant or the matrix sets is
    /// in the candidate's name, so nothing may take its place.
    fn axis_overrides(&self) -> Vec<Problem> {
        let mut sorted: Vec<(usize, &(Origin, Setting))> = self.all.iter().enumerate().collect();
        sorted.retain(|(_, (_, setting))| !self.syntax.is_repeatable(setting.root()));
        // Sorted so that settings that can overlap are neighbours. If one origin gives a setting
        // twice, only the last counts.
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
        let is_named = matches!(
            lost_origin,
            Origin::Layout(_) | Origin::Side(..) | Origin::Variant | Origin::Axis(_)
        );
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
            Origin::Side(index, role) => format!("spec.layouts[{index}].{role}.{list}"),
            Origin::Variant => format!("{}.{list}", variant.field),
            Origin::Axis(index) => {
                let key = variant.matrix[index].key();
                let mut own = variant.written(&common.spec).into_iter().flat_map(|own| &own.matrix);
                match own.position(|axis| axis.key() == key) {
                    Some(index) => format!("{}.matrix[{index}]", variant.field),
                    None => format!("spec.matrix[{index}]"),
                }
            }
            Origin::PodTemplate => match variant.written(&common.spec) {
                Some(own) if own.pod_template.is_some() => {
                    format!("{}.podTemplate or spec.server.podTemplate", variant.field)
                }
                _ => "spec.server.podTemplate".into(),
            },
            Origin::ConfigFile => self.value(&["--config"]).unwrap_or("--config").into(),
            Origin::Inherited => "the server's environment".into(),
        }
    }
}

#[cfg(test)]
mod tests;
