//! What commands read and print.

use std::{
    io::{Read, Write},
    path::Path,
};

use super::exit::BadInput;
use crate::{
    api::status::shorten,
    plan::file::{MAX_FILE_BYTES, SweepFile},
};

/// Reads and plans a sweep file, or standard input for `-`.
pub fn read_sweep(path: &Path) -> anyhow::Result<SweepFile> {
    let mut bytes = Vec::new();
    let mut read =
        |source: &mut dyn Read| source.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes);
    let outcome = if path == Path::new("-") {
        read(&mut std::io::stdin())
    } else {
        std::fs::File::open(path).and_then(|mut file| read(&mut file))
    };
    outcome.map_err(|error| BadInput(format!("cannot read {}: {error}", path.display())))?;
    let file = SweepFile::parse(&path.display().to_string(), &bytes)?;
    file.plan.notes.iter().for_each(|text| note(text));
    Ok(file)
}

pub fn note(message: &str) {
    print_diagnostic("note", message);
}

pub fn error(error: &anyhow::Error) {
    format!("{error:#}").lines().for_each(|line| print_diagnostic("error", line));
}

fn print_diagnostic(kind: &str, message: &str) {
    let _ = writeln!(std::io::stderr(), "{kind}: {}", shorten(message, 4000));
}

/// Writes to standard output. A closed pipe, as after `| head`, is not an error.
pub fn print(text: &str) -> anyhow::Result<()> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(anyhow::Error::new(error).context("cannot write the output"))
        }
        _ => Ok(()),
    }
}
