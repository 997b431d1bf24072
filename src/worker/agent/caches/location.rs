//! Finds a cache's folder from the server's variables.

use std::{
    collections::HashMap,
    fs,
    path::{Path, PathBuf},
};

use crate::engines::Cache;

pub type Environment = HashMap<String, String>;

const HOME: &str = "HOME";

pub struct Location {
    pub cache: Cache,
    /// There are several where an engine's releases differ, and none if nothing says where it is.
    pub folders: Vec<PathBuf>,
    /// Whether a variable other than `HOME` has put it there.
    pub is_chosen: bool,
}

impl Location {
    pub fn of(cache: Cache, environment: &Environment) -> Self {
        let set = cache.places.iter().find_map(|(name, _)| environment.get_key_value(*name));
        let Some((variable, value)) = set else {
            return Self { cache, folders: Vec::new(), is_chosen: false };
        };
        let base = match (value.strip_prefix("~/"), environment.get(HOME)) {
            (Some(rest), Some(home)) => Path::new(home).join(rest),
            _ => value.into(),
        };
        let places = cache.places.iter().filter(|(name, _)| name == variable && !value.is_empty());
        let folders = places.map(|(_, below)| base.join(below)).collect();
        Self { cache, folders, is_chosen: variable != HOME }
    }

    pub fn is_on(&self, mount: &Path) -> bool {
        self.folders.iter().any(|folder| folder.starts_with(mount))
    }

    /// Whether neither the user nor the image has given it a variable, a volume or any content.
    pub fn may_move(&self, lasting: &[PathBuf]) -> bool {
        let has_content = |folder| fs::read_dir(folder).is_ok_and(|mut all| all.next().is_some());
        !self.is_chosen
            && !lasting.iter().any(|mount| self.is_on(mount))
            && !self.folders.iter().any(has_content)
    }
}
