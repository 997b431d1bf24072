//! Mounts `server.cache.volume`, and lists the volumes on which an agent may keep its server's caches.

use std::path::{Path, PathBuf};

use k8s_openapi::api::core::v1::{Container, PodSpec, Volume, VolumeMount};

use super::{containers::OUTPUT_FOLDER, template::add_volume};
use crate::{controller::Launch, protocol::CacheVolumes};

const CACHE_FOLDER: &str = "/gpusweep/cache";

/// Call it once the pod has its other volumes. None if the sweep does not reuse caches.
pub fn mount(
    namespace: &str,
    launch: &Launch,
    spec: &mut PodSpec,
    container: &mut Container,
) -> Option<CacheVolumes> {
    let common = &launch.candidate.common;
    if common.spec.server.cache.as_ref().is_some_and(|cache| !cache.reuse) {
        return None;
    }
    if let Some(volume) = &common.cache {
        add_volume(spec, container, "gpusweep-cache", CACHE_FOLDER, volume.clone());
    }
    let paths = |is_wanted: fn(&VolumeMount, &Volume) -> bool| -> Vec<PathBuf> {
        let mounts = container.volume_mounts.iter().flatten().filter(|mount| {
            let mut volumes = spec.volumes.iter().flatten();
            volumes.any(|volume| volume.name == mount.name && is_wanted(mount, volume))
        });
        mounts.map(|mount| mount.mount_path.clone().into()).collect()
    };
    let claims = paths(is_writable_claim);
    Some(CacheVolumes {
        given: common.cache.as_ref().map(|_| Path::new(CACHE_FOLDER).join(namespace)),
        lasting: paths(|_, volume| outlasts_its_pod(volume)),
        output: claims.iter().find(|path| *path == Path::new(OUTPUT_FOLDER)).cloned(),
        claims,
        image: container.image.clone().unwrap_or_default(),
        server: launch.id.index,
    })
}

/// A volume with no source is an `emptyDir`.
fn outlasts_its_pod(volume: &Volume) -> bool {
    let is_bare = *volume == Volume { name: volume.name.clone(), ..Volume::default() };
    !is_bare && volume.empty_dir.is_none() && volume.ephemeral.is_none()
}

fn is_writable_claim(mount: &VolumeMount, volume: &Volume) -> bool {
    let claim = volume.persistent_volume_claim.as_ref();
    mount.read_only != Some(true) && claim.is_some_and(|claim| claim.read_only != Some(true))
}
