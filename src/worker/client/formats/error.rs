//! What is wrong with a file, and where.

use std::{fmt::Display, path::Path};

use crate::api::status::shorten;

#[derive(Clone, Copy)]
pub enum Place {
    File,
    /// Counted from 1, as is a row.
    Line(usize),
    /// For a format without lines.
    Row(usize),
}

pub struct FormatError {
    place: Place,
    message: String,
}

impl Place {
    pub fn error(self, message: impl Display) -> FormatError {
        FormatError { place: self, message: message.to_string() }
    }

    /// Leaves out the parser's own position, which need not be that in the file. `line` is the text
    /// that was parsed, if that was one line.
    pub fn json_error(self, error: &serde_json::Error, line: Option<&str>) -> FormatError {
        let text = error.to_string();
        let position = format!(" at line {} column {}", error.line(), error.column());
        let message = text.strip_suffix(&position).unwrap_or(&text);
        let rest = line.and_then(|line| line.get(error.column().checked_sub(1)?..));
        let at =
            rest.filter(|_| error.is_syntax()).map(|rest| format!(" at `{}`", shorten(rest, 30)));
        match error.is_syntax() || error.is_eof() {
            true => self
                .error(format!("{message}{}, so this is not valid JSON", at.unwrap_or_default())),
            false => self.error(message),
        }
    }
}

impl FormatError {
    pub fn in_file(&self, path: &Path) -> String {
        let (path, message) = (path.display(), &self.message);
        match self.place {
            Place::File => format!("{path}: {message}"),
            Place::Line(line) => format!("{path}:{line}: {message}"),
            Place::Row(row) => format!("{path}: row {row}: {message}"),
        }
    }
}
