//! The engine's environment variables that an export takes from a sweep on one machine.

use std::collections::BTreeMap;

use crate::{api::status::EngineInfo, secrets::CONCEALED};

/// A variable with one of these words in its name describes the machine, and not the engine.
const MACHINE_SPECIFIC_WORDS: [&str; 10] =
    ["HOST", "IP", "ADDR", "PORT", "IFNAME", "HCA", "BIND", "AFFINITY", "DEVICES", "VERSION"];

/// The variables that belong in a manifest, and notes on those that were kept and left out.
pub fn inherited(
    engine: Option<&EngineInfo>,
    is_declared: impl Fn(&str) -> bool,
) -> (BTreeMap<String, String>, Vec<String>) {
    let inherited = engine.into_iter().flat_map(|engine| engine.variables.clone());
    let (kept, left): (BTreeMap<_, _>, BTreeMap<_, _>) = inherited
        .filter(|(name, _)| !is_declared(name))
        .partition(|(name, value)| is_portable(name, value));
    let note = |text: &str, variables: &BTreeMap<String, String>| {
        let names = Vec::from_iter(variables.keys().map(String::as_str)).join(", ");
        (!variables.is_empty()).then(|| format!("{text}: {names}."))
    };
    let notes = [
        note("Set as in the shell that ran the sweep", &kept),
        note("Also set there, but left out as secret or particular to that machine", &left),
    ];
    (kept, notes.into_iter().flatten().collect())
}

fn is_portable(name: &str, value: &str) -> bool {
    !name.split('_').any(|word| MACHINE_SPECIFIC_WORDS.contains(&word))
        && !value.starts_with('/')
        && !value.contains(CONCEALED)
        && !value.ends_with('…')
}
