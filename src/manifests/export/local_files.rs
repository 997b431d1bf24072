//! A server that ran on one machine may have read files that no pod has.

use std::path::Path;

use k8s_openapi::api::core::v1::{Container, PersistentVolumeClaimVolumeSource, PodSpec, Volume};

use super::Export;
use crate::manifests::containers;

const MODEL_VOLUME: &str = "gpusweep-model";
const MODEL_FOLDER: &str = "/gpusweep/model";

impl Export<'_> {
    /// Reads a local model from a claim, which keeps the pods pending until the user has made it.
    pub(super) fn provide_local_files(
        &self,
        spec: &mut PodSpec,
        server: &mut Container,
        notes: &mut Vec<String>,
    ) {
        let mounts = server.volume_mounts.iter().flatten();
        let is_mounted =
            |path: &str| mounts.clone().any(|mount| Path::new(path).starts_with(&mount.mount_path));
        let mut missing: Vec<&String> =
            self.local_paths.iter().filter(|path| !is_mounted(path)).collect();
        if let Some(model) =
            self.candidate.variant.model.as_ref().filter(|own| missing.contains(own))
        {
            let from = model.trim_end_matches('/');
            // llama.cpp finds the other parts of a split file by its name.
            let name = Path::new(from).file_name().filter(|_| from.ends_with(".gguf"));
            let (to, what) = match name {
                Some(name) => (format!("{MODEL_FOLDER}/{}", name.display()), "that file"),
                None => (MODEL_FOLDER.to_owned(), "that folder's content"),
            };
            let values = server.env.iter_mut().flatten().flat_map(|variable| &mut variable.value);
            for word in values.chain(server.args.iter_mut().flatten()) {
                if let Some(changed) = moved(word, from, &to) {
                    *word = changed;
                }
            }
            missing.retain(|path| moved(path, from, &to).is_none());
            let claim = format!("{}-model", self.name);
            notes.push(format!(
                "The model was {model} on the machine that measured it. The pods start once there is a PersistentVolumeClaim {claim} with {what} at its top. Requests name the model {to}, unless the server's arguments name it otherwise."
            ));
            let source =
                PersistentVolumeClaimVolumeSource { claim_name: claim, read_only: Some(true) };
            spec.volumes.get_or_insert_default().push(Volume {
                name: MODEL_VOLUME.into(),
                persistent_volume_claim: Some(source),
                ..Volume::default()
            });
            let mount = containers::mount(MODEL_VOLUME, MODEL_FOLDER);
            server.volume_mounts.get_or_insert_default().push(mount);
        }
        if !missing.is_empty() {
            let paths = Vec::from_iter(missing.into_iter().cloned()).join(", ");
            notes.push(format!(
                "These are paths of the machine that measured it; put what the server reads there in the image or on a volume: {paths}"
            ));
        }
    }
}

/// A word that is the path `from` or lies within it, also after `--flag=`, with `to` in its place.
fn moved(word: &str, from: &str, to: &str) -> Option<String> {
    let flag = word.find('=').filter(|_| word.starts_with('-')).map_or(0, |at| at + 1);
    let (flag, path) = word.split_at(flag);
    let rest = path.strip_prefix(from).filter(|rest| rest.is_empty() || rest.starts_with('/'))?;
    Some(format!("{flag}{to}{}", rest.trim_end_matches('/')))
}
