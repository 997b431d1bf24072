//! A digest of each file that the requests are made from, by which an edit to one is noticed.

use std::{
    collections::BTreeSet,
    fs::File,
    io,
    path::{Path, PathBuf},
};

use sha2::{Digest, Sha256};

use super::prompts::Dataset;
use crate::{api::status::Digests, protocol::RequestShape};

/// Call it before the files are read for use: an edit in between then only costs a rerun.
pub fn of_files(shapes: &[RequestShape]) -> Digests {
    let paths: BTreeSet<PathBuf> =
        shapes.iter().flat_map(RequestShape::classes).flat_map(files_of).collect();
    let digest = |path: &PathBuf| Some((path.display().to_string(), of_contents([path])?));
    paths.iter().filter_map(digest).collect()
}

/// One digest for all the uploads that a dataset's lines name, since there may be thousands.
pub fn of_uploads(path: &Path, dataset: &Dataset) -> Option<(String, String)> {
    let named = dataset.entries.iter().flat_map(|entry| entry.files());
    let uploads: BTreeSet<&PathBuf> = named.map(|(_, path)| path).collect();
    let digest = Some(uploads).filter(|uploads| !uploads.is_empty()).and_then(of_contents)?;
    Some((format!("the uploads of {}", path.display()), digest))
}

fn files_of(shape: &RequestShape) -> impl Iterator<Item = PathBuf> {
    let tokenizer = shape
        .tokenizer
        .as_ref()
        .map(|path| if path.is_dir() { path.join("tokenizer.json") } else { path.clone() });
    let uploads = shape.files.iter().map(|file| PathBuf::from(&file.path));
    shape.prompt_file.clone().into_iter().chain(tokenizer).chain(uploads)
}

/// None if one cannot be read, which its user reports, or is a pipe, which can be read only once.
fn of_contents<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Option<String> {
    let mut hash = Sha256::new();
    for path in paths {
        let mut file = File::open(Some(path).filter(|path| path.is_file())?).ok()?;
        io::copy(&mut file, &mut hash).ok()?;
    }
    Some(format!("sha256:{:x}", hash.finalize()))
}
