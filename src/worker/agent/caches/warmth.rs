//! Tells a warm start from a cold one, by counting the caches' files before and after loading.

use std::{
    collections::BTreeSet,
    fs, io,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use super::location::Location;

/// GPUs are idle while the files are counted, so a count that takes longer is given up.
const COUNT_TIMEOUT: Duration = Duration::from_secs(2);
/// Files that a start can add without downloading or compiling anything.
const IGNORED_EXTENSIONS: [&str; 4] = ["lock", "log", "incomplete", "tmp"];

#[derive(Debug, Default, PartialEq)]
pub struct Warmth {
    /// None if the counts do not tell.
    pub was_warm: Option<bool>,
    /// The names of the caches that gained files.
    pub filled: Vec<String>,
}

struct Count {
    cache: &'static str,
    folder: PathBuf,
    files: Option<u64>,
    /// Whether files in it can be taken to be this server's.
    is_own: bool,
}

#[derive(Default)]
pub struct Counts(Vec<Count>);

impl Counts {
    /// `is_known_engine` says that the server uses these caches, even where they have no variable.
    pub fn take(locations: &[Location], model: Option<&str>, is_known_engine: bool) -> Self {
        let (deadline, mut counts) = (Instant::now() + COUNT_TIMEOUT, Vec::new());
        for Location { cache, folders, is_chosen } in locations {
            let of_model = model.and_then(hub_folder).filter(|_| cache.holds_weights());
            let is_own = match cache.holds_weights() {
                true => of_model.is_some(),
                false => is_known_engine || *is_chosen,
            };
            for folder in folders {
                let folder = of_model.as_ref().map_or(folder.clone(), |own| folder.join(own));
                let files = count_files(&folder, deadline);
                counts.push(Count { cache: cache.name, folder, files, is_own });
            }
        }
        Self(counts)
    }

    pub fn compare(&self) -> Warmth {
        let deadline = Instant::now() + COUNT_TIMEOUT;
        let (mut filled, mut had_files, mut is_complete) = (BTreeSet::new(), false, true);
        for count in &self.0 {
            let both =
                count.files.and_then(|old| Some((old, count_files(&count.folder, deadline)?)));
            match both {
                Some((before, after)) if after > before => _ = filled.insert(count.cache),
                Some((before, _)) => had_files |= before > 0 && count.is_own,
                None => is_complete = false,
            }
        }
        let was_warm = if filled.is_empty() {
            (had_files && is_complete).then_some(true)
        } else {
            Some(false)
        };
        Warmth { was_warm, filled: filled.into_iter().map(Into::into).collect() }
    }
}

/// The folder of `org/name` in a Hugging Face cache. None for a path.
fn hub_folder(model: &str) -> Option<String> {
    // llama.cpp takes a quantization after a colon.
    let repository = model.split(':').next()?;
    let is_path = repository.starts_with(['/', '.']) || Path::new(model).exists();
    (!is_path).then(|| format!("models--{}", repository.replace('/', "--")))
}

/// None if a folder cannot be read, or time runs out. Links are counted, and not followed.
fn count_files(root: &Path, deadline: Instant) -> Option<u64> {
    let (mut unread, mut files) = (vec![root.to_owned()], 0);
    while let Some(folder) = unread.pop() {
        let entries = match fs::read_dir(folder) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
            entries => entries.ok()?,
        };
        for entry in entries {
            let entry = entry.ok().filter(|_| Instant::now() < deadline)?;
            let path = entry.path();
            let extension = path.extension().and_then(|extension| extension.to_str());
            if entry.file_type().ok()?.is_dir() {
                unread.push(path);
            } else if !extension.is_some_and(|own| IGNORED_EXTENSIONS.contains(&own)) {
                files += 1;
            }
        }
    }
    Some(files)
}
