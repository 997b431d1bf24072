//! Moves the caches that would end with a pod onto a volume that outlasts it.

use std::{
    fs::{self, File, TryLockError},
    io,
    path::{Path, PathBuf},
};

use sha2::{Digest, Sha256};

use super::location::{Environment, Location};
use crate::{
    api::status::{Failure, GpuDevice, Reason},
    protocol::CacheVolumes,
};

/// A volume that was given for something else is used only while it has this much room.
const MIN_FREE_BYTES: u64 = 5 << 30;
/// The folder that is made on such a volume.
const OWN_FOLDER: &str = "gpusweep-cache";
/// How many folders of kernels a server tries to lock.
const MAX_TRIES: u32 = 4096;

#[derive(Default)]
pub struct Moved {
    pub variables: Environment,
    pub note: Option<String>,
    pub lock: Option<File>,
}

/// Only the volume that the user gave for caches can make this fail.
pub fn move_caches(
    volumes: &CacheVolumes,
    all: &[Location],
    devices: &[GpuDevice],
) -> Result<Moved, Failure> {
    let mut movable = Vec::from_iter(all.iter().filter(|own| own.may_move(&volumes.lasting)));
    if let Some(root) = &volumes.given {
        return move_to(root, &movable, volumes, devices).map_err(|error| {
            let message = format!("cannot keep caches in {}: {error}", root.display());
            Failure::new(Reason::LaunchFailed, message)
                .hint("Let the server's user write to spec.server.cache.volume, say with fsGroup.")
        });
    }
    // Nothing says that the weights would fit.
    movable.retain(|own| !own.cache.holds_weights());
    let has_a_cache = |claim: &&PathBuf| all.iter().any(|own| own.is_on(claim));
    let mut note = None;
    for claim in volumes.claims.iter().filter(has_a_cache).chain(&volumes.output) {
        let root = claim.join(OWN_FOLDER);
        match check_room(claim).and_then(|()| move_to(&root, &movable, volumes, devices)) {
            Ok(moved) => return Ok(moved),
            Err(error) => note = Some(format!("not keeping caches in {}: {error}", root.display())),
        }
    }
    Ok(Moved { note, ..Moved::default() })
}

fn check_room(mount: &Path) -> io::Result<()> {
    let space = rustix::fs::statvfs(mount)?;
    if space.f_bavail.saturating_mul(space.f_frsize) < MIN_FREE_BYTES {
        return Err(io::Error::other(format!("less than {} GiB is free", MIN_FREE_BYTES >> 30)));
    }
    Ok(())
}

fn move_to(
    root: &Path,
    caches: &[&Location],
    volumes: &CacheVolumes,
    devices: &[GpuDevice],
) -> io::Result<Moved> {
    let has_kernels = caches.iter().any(|own| !own.cache.holds_weights());
    let shared = root.join("kernels").join(compatibility_key(&volumes.image, devices));
    let kernels = has_kernels.then(|| lock_a_folder(&shared, volumes.server)).transpose()?;
    let (mut variables, mut settings) = (Environment::new(), Vec::new());
    for Location { cache, .. } in caches {
        let parent = kernels.as_ref().filter(|_| !cache.holds_weights());
        let folder = parent.map_or(root, |(folder, _)| folder).join(cache.name);
        fs::create_dir_all(&folder)?;
        if let Some((variable, _)) = cache.places.first() {
            settings.push(format!("{variable}={}", folder.display()));
            variables.insert((*variable).into(), folder.display().to_string());
        }
    }
    let note = (!settings.is_empty()).then(|| format!("keeping caches: {}", settings.join(" ")));
    Ok(Moved { variables, note, lock: kernels.map(|(_, lock)| lock) })
}

/// Not every compiler's own key covers the image, the GPU and the driver.
fn compatibility_key(image: &str, devices: &[GpuDevice]) -> String {
    let gpu = devices.first().map(|device| (&device.model, &device.driver));
    let digest = Sha256::digest(serde_json::json!([image, gpu]).to_string());
    digest[..6].iter().map(|byte| format!("{byte:02x}")).collect()
}

/// A numbered folder that no other server is using, since a compiler may read a file that another
/// is still writing.
fn lock_a_folder(parent: &Path, first: u32) -> io::Result<(PathBuf, File)> {
    fs::create_dir_all(parent)?;
    for number in first..first.saturating_add(MAX_TRIES) {
        let lock = File::create(parent.join(format!("{number}.lock")))?;
        match lock.try_lock() {
            Ok(()) => return Ok((parent.join(number.to_string()), lock)),
            Err(TryLockError::WouldBlock) => {}
            Err(TryLockError::Error(error)) => {
                return Err(io::Error::other(format!("it cannot lock files: {error}")));
            }
        }
    }
    Err(io::Error::other("other servers are using every folder"))
}
