//! What an export takes from the engine that ran, where that was not an image's.

use std::collections::{BTreeMap, BTreeSet};

use super::Choice;
use crate::{api::status::EngineInfo, engines, secrets::CONCEALED};

/// A variable with one of these words in its name describes the machine, and not the engine.
const OF_THE_MACHINE: [&str; 10] =
    ["HOST", "IP", "ADDR", "PORT", "IFNAME", "HCA", "BIND", "AFFINITY", "DEVICES", "VERSION"];

impl<'a> Choice<'a> {
    fn engines(&self) -> impl Iterator<Item = &'a EngineInfo> {
        self.trials.iter().filter_map(|trial| trial.status.engine.as_ref())
    }

    pub(super) fn versions(&self) -> Vec<&'a str> {
        let all = self.engines().filter_map(|engine| engine.version.as_deref());
        Vec::from_iter(BTreeSet::from_iter(all))
    }

    /// The engine's variables that came from the shell of one machine and belong in a manifest, and
    /// notes on them. An image brings its own.
    pub fn inherited_variables(
        &self,
        is_declared: impl Fn(&str) -> bool,
    ) -> (BTreeMap<String, String>, Vec<String>) {
        let on_one_machine = self.replicas().all(|replica| replica.image_id.is_none());
        let engine = self.engines().last().filter(|_| on_one_machine);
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
}

fn is_portable(name: &str, value: &str) -> bool {
    !name.split('_').any(|word| OF_THE_MACHINE.contains(&word))
        && !value.starts_with('/')
        && !value.contains(CONCEALED)
        && !value.ends_with('…')
}

/// The image for an engine of this version that ran without one, and a note on it.
pub fn image_of(version: &str, written: &str) -> (String, String) {
    let (repository, tag) = written.rsplit_once(':').unwrap_or((written, ""));
    // What follows a `+` names a build of the release.
    let release = version.split('+').next().unwrap_or(version);
    let is_release = release.split('.').all(|part| part.parse::<u32>().is_ok());
    let tagged_by_version = engines::of_any(|engine| engine.release_repositories);
    let is_known = tagged_by_version.contains(&repository.trim_start_matches("docker.io/"));
    let ran = format!("The sweep ran version {version} of the engine, without an image");
    let names_it = tag.split('-').any(|part| part.trim_start_matches('v') == release);
    if is_release && is_known && !names_it {
        (format!("{repository}:v{release}"), format!("{ran}, so the tag is that release's."))
    } else {
        (written.into(), format!("{ran}. Check that this image has it, or add --image."))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_makers_image_is_retagged_and_only_to_a_release() {
        for (version, written, image) in [
            ("0.32.0+cpu", "vllm/vllm-openai:v0.11.0", "vllm/vllm-openai:v0.32.0"),
            ("0.5.3", "docker.io/lmsysorg/sglang", "docker.io/lmsysorg/sglang:v0.5.3"),
            ("0.5.3", "lmsysorg/sglang:v0.5.3-cu129", "lmsysorg/sglang:v0.5.3-cu129"),
            ("0.33.0.dev7+g12ab", "vllm/vllm-openai:latest", "vllm/vllm-openai:latest"),
            ("0.32.0", "host:5000/ours:7", "host:5000/ours:7"),
        ] {
            let (chosen, note) = image_of(version, written);
            assert_eq!((chosen.as_str(), note.contains(version)), (image, true));
        }
    }
}
