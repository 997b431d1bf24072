//! Puts together a candidate's arguments: the server's, the layout's, the variant's and the matrix's.

use super::{
    layouts,
    setting::{OFF, Precedence, Setting},
    variants::VariantPlan,
};
use crate::{
    api::{
        spec::{Axis, Scalar, SweepSpec},
        status::{Layout, ServerRole},
    },
    engines::Syntax,
};

/// Where a setting comes from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Origin {
    /// The preset, or the user's own command.
    Command,
    /// What the preset adds for this workload, or a default of the engine that is spelt out so that
    /// a configuration file cannot change it.
    Default,
    Server,
    /// By its index in `spec.layouts`.
    Layout(usize),
    /// One side of that layout.
    Side(usize, ServerRole),
    Variant,
    /// By its index in the variant's matrix.
    Axis(usize),
    PodTemplate,
    ConfigFile,
    /// The environment that gpusweep was started in.
    Inherited,
}

#[derive(Clone, Debug)]
pub struct Part {
    pub origin: Origin,
    pub words: Vec<String>,
    /// False for words that only spell out a default, which must not change the trial's name.
    pub is_in_name: bool,
    /// Set if only the servers of one role get the words.
    pub only_for: Option<ServerRole>,
}

impl Part {
    fn new(origin: Origin, words: &[Scalar]) -> Self {
        let only_for = if let Origin::Side(_, role) = origin { Some(role) } else { None };
        let words = words.iter().map(Scalar::to_string).collect();
        Self { origin, words, is_in_name: true, only_for }
    }
}

pub type Cell<'a> = [(&'a Axis, &'a Scalar)];

pub fn compose(
    spec: &SweepSpec,
    (layout_index, layout): (usize, &Layout),
    variant: &VariantPlan,
    cell: &Cell<'_>,
) -> Vec<Part> {
    let syntax = variant.syntax();
    let written = spec.layouts.get(layout_index);
    let mut parts = vec![
        Part::new(Origin::Server, &spec.server.args),
        Part::new(Origin::Layout(layout_index), written.map_or(&[], |written| &written.args)),
    ];
    let sides = written.into_iter().flat_map(layouts::sides);
    parts.extend(sides.map(|(role, side)| Part::new(Origin::Side(layout_index, role), &side.args)));
    parts.push(Part::new(Origin::Variant, &variant.args));
    for (index, (axis, value)) in cell.iter().enumerate() {
        let Some(flag) = &axis.flag else { continue };
        let (words, is_in_name) = match value {
            Scalar::Bool(true) => (syntax.on(flag), true),
            Scalar::Bool(false) => turn_off(syntax, axis, &mut parts),
            _ => (vec![flag.clone(), value.to_string()], true),
        };
        parts.push(Part { origin: Origin::Axis(index), words, is_in_name, only_for: None });
    }
    // First, so that the user's own arguments override them.
    let words = variant.embedding_arguments();
    if !words.is_empty() {
        parts.insert(0, Part { origin: Origin::Default, words, is_in_name: false, only_for: None });
    }
    let names_a_file = |part: &Part| {
        Setting::of_words(syntax, &part.words).iter().any(|(setting, _)| setting.name == "--config")
    };
    let Some(preset) = variant.preset() else { return parts };
    for group in layout.topology().groups() {
        let is_its_own = |part: &&Part| part.only_for.is_none_or(|role| role == group.role);
        if parts.iter().filter(is_its_own).any(names_a_file) {
            let sizes = (preset.implied_sizes)(group).into_iter();
            let words = sizes.flat_map(|flag| [flag.into(), "1".into()]).collect();
            let only_for = Some(group.role);
            parts.insert(0, Part { origin: Origin::Default, words, is_in_name: false, only_for });
        }
    }
    parts
}

/// Takes an axis's flag out of `server.args`, the first of the parts. Returns the words that turn
/// it off, and whether it would be on without them.
fn turn_off(syntax: &Syntax, axis: &Axis, parts: &mut [Part]) -> (Vec<String>, bool) {
    let is_switch = axis.values.contains(&Scalar::Bool(true));
    let off = Setting::new(syntax, axis.key(), OFF, Precedence::Flag);
    let mentions = |part: &Part| {
        let all = Setting::of_words(syntax, &part.words).into_iter();
        // A flag with other keys of the same JSON stays.
        Vec::from_iter(all.filter(|(setting, _)| {
            setting.overlaps(&off, syntax) && (setting.name == off.name || !off.name.contains('.'))
        }))
    };
    let was_on = match parts.iter().flat_map(mentions).last() {
        Some((setting, _)) => setting.value != off.value,
        None if off.value == OFF => {
            syntax.is_on_by_default(&off.name) || (is_switch && syntax.is_dotted(axis.key()))
        }
        // The axis is a `--no-` flag, whose opposite not every engine has.
        None => syntax.negates_every_switch() && !syntax.is_on_by_default(&off.name),
    };
    if was_on && let Some(server) = parts.first_mut() {
        for (_, mut words) in mentions(server).into_iter().rev() {
            // What follows a switch of an unknown program is an argument of its own.
            if is_switch && !syntax.engine.flags.is_known {
                words.end = words.start + 1;
            }
            server.words.drain(words);
        }
    }
    (syntax.off(axis.key(), is_switch), was_on)
}
