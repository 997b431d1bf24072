//! Finds the one sweep among a file's documents.

use kube::Resource;
use serde_json::Value;

use super::{
    syntax::{self, MAX_FILE_BYTES, Unreadable},
    yaml,
};
use crate::api::{resources::InferenceSweep, status::shorten};

pub fn sweep_document(bytes: &[u8]) -> Result<yaml::Document, Unreadable> {
    if bytes.len() > MAX_FILE_BYTES {
        return Err(String::from("the file is larger than 1 MiB").into());
    }
    // Follows a byte-order mark to UTF-16, as kubectl does.
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    if malformed {
        let line = text.lines().position(|line| line.contains(char::REPLACEMENT_CHARACTER));
        let message = "the file is not UTF-8 or UTF-16 text; save it as UTF-8".into();
        return Err(Unreadable { line: line.map(|index| index + 1), message });
    }
    let text = syntax::without_surrogates(&text);
    let kind = InferenceSweep::kind(&());
    let documents = yaml::documents(&text)?;
    let no_sweep = no_sweep_error(&documents, &kind);
    let mut sweeps = documents.into_iter().flat_map(|document| document.objects_of_kind(&kind));
    match (sweeps.next(), sweeps.next()) {
        (Some(sweep), None) => Ok(sweep),
        (None, _) => Err(syntax::pasting_mistake(&text, usize::MAX).unwrap_or(no_sweep)),
        (_, Some(second)) => Err(Unreadable {
            line: second.lines.get("kind").copied(),
            message: "this is a second sweep; give each a file of its own".into(),
        }),
    }
}

/// The error if none of the documents is a sweep.
fn no_sweep_error(documents: &[yaml::Document], kind: &str) -> Unreadable {
    let is_ours = |document: &&yaml::Document| {
        document.value["apiVersion"] == *InferenceSweep::api_version(&())
    };
    let mut non_empty = documents.iter().filter(|document| !document.value.is_null());
    let Some(nearest) = non_empty.clone().find(is_ours).or(non_empty.next_back()) else {
        return String::from("the file is empty; `gpusweep init` writes a sweep to start from")
            .into();
    };
    let found = match &nearest.value["kind"] {
        Value::Null => String::new(),
        other => format!("found {}; ", shorten(&other.to_string(), 60)),
    };
    Unreadable {
        line: nearest.lines.get("kind").copied(),
        message: format!("kind: {found}no document in the file has `kind: {kind}`"),
    }
}
