//! Picks the cause of a crash out of a log, a line at a time.
//!
//! An engine prints the cause first, and then hundreds of lines in which its other processes fail
//! because of it. Before the cause it may print errors that it goes on to survive.

use super::patterns::{
    CONSEQUENCE, ERROR, EXCEPTION, FATAL, HARMLESS, KnownCause, LOOKUP, PREFIX, PROGRESS, ROUTINE,
    UNFINISHED, WARNING,
};
use crate::api::status::shorten;

const MAX_ERRORS: usize = 1000;
const MAX_LINE_BYTES: usize = 900;

/// How likely an error is to be the cause, from most to least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Likelihood {
    Cause,
    /// It came with a warning, or the server went on afterwards, if only in another process.
    Survived,
    Consequence,
    Harmless,
}

#[derive(Debug)]
struct Error {
    line: u64,
    text: String,
    rank: Likelihood,
    known: Option<KnownCause>,
    is_fatal: bool,
}

#[derive(Debug, Default)]
pub struct LogErrors {
    lines: u64,
    found: Vec<Error>,
    /// The latest line that is neither a warning nor part of a traceback.
    last_line: Option<String>,
    after_warning: bool,
    /// Whether the traceback that is being read belongs to a warning.
    in_warning: bool,
}

impl LogErrors {
    pub fn in_log(log: &[String]) -> Self {
        let mut errors = Self::default();
        log.iter().for_each(|line| errors.read(line));
        errors
    }

    /// How many lines have been read.
    pub fn lines(&self) -> u64 {
        self.lines
    }

    pub fn read(&mut self, line: &str) {
        let line = shorten(line, MAX_LINE_BYTES);
        let text = &line[PREFIX.find(&line).map_or(0, |prefix| prefix.end())..];
        if text.is_empty() {
            return;
        }
        self.lines += 1;
        let is_warning = WARNING.is_match(&line);
        let after_warning = std::mem::replace(&mut self.after_warning, is_warning);
        let previous = self.found.last_mut().filter(|error| error.line + 1 == self.lines);
        if text.contains("Traceback (most recent call last)") {
            self.in_warning = after_warning && !is_warning && text == line;
            // It only announced the exception that ends the traceback.
            let announced =
                |error: &&mut Error| !error.is_fatal && !EXCEPTION.is_match(&error.text);
            previous.filter(announced).into_iter().for_each(Error::demote);
        } else if text.starts_with("During handling of the above exception") {
            previous
                .filter(|error| LOOKUP.is_match(&error.text))
                .into_iter()
                .for_each(Error::demote);
        } else if text.starts_with("The above exception was the direct cause") {
            // The cause is the exception before this line, which has been taken already.
        } else if text.starts_with(' ') {
            if let Some(error) = previous.filter(|error| UNFINISHED.is_match(&error.text)) {
                error.text = format!("{} {}", error.text, text.trim_start());
                error.known = error.known.or(KnownCause::in_line(text));
            }
        } else if !is_warning {
            self.classify(&line, text);
        }
    }

    /// `text` is the line without its prefix.
    fn classify(&mut self, line: &str, text: &str) {
        if !line.starts_with("gpusweep ") {
            self.last_line = Some(text.into());
        }
        if PROGRESS.is_match(text) {
            self.found.iter_mut().filter(|error| !error.is_fatal).for_each(Error::demote);
        }
        let is_exception = EXCEPTION.is_match(text);
        if ROUTINE.is_match(line) || self.found.len() == MAX_ERRORS {
            return;
        }
        let (known, is_fatal) = (KnownCause::in_line(text), FATAL.is_match(text));
        let rank = if is_exception && std::mem::take(&mut self.in_warning) {
            Likelihood::Survived
        } else if is_fatal || known.is_some() {
            Likelihood::Cause
        } else if !is_exception && !ERROR.is_match(line) {
            return;
        } else if CONSEQUENCE.is_match(text) {
            Likelihood::Consequence
        } else if !is_exception && HARMLESS.is_match(text) {
            Likelihood::Harmless
        } else {
            Likelihood::Cause
        };
        self.found.push(Error { line: self.lines, text: text.into(), rank, known, is_fatal });
    }

    /// The server became healthy after this many lines, so nothing in them is a cause.
    pub fn started_after(&mut self, lines: u64) {
        self.found.retain(|error| error.line > lines);
    }

    /// The server was still healthy well after this many lines. Its front end can outlive a worker,
    /// so fatal errors and lack of GPU memory are kept, and the others are forgotten.
    pub fn served_after(&mut self, lines: u64) {
        self.found.retain(|error| {
            error.line > lines || error.is_fatal || error.known == Some(KnownCause::GpuOutOfMemory)
        });
    }

    pub(super) fn known(&self) -> Option<(KnownCause, &str)> {
        let known = self.found.iter().filter_map(|error| Some((error.known?, &*error.text)));
        known.min_by_key(|(known, _)| *known)
    }

    /// The first error that the server is not known to have survived.
    pub fn cause(&self) -> Option<&str> {
        self.found.iter().find(|error| error.rank == Likelihood::Cause).map(|error| &*error.text)
    }

    /// What best explains the end of the server: an error, or else its last line.
    pub(super) fn best_explanation(&self) -> Option<&str> {
        let errors = self.found.iter().filter(|error| error.rank < Likelihood::Harmless);
        let likeliest = errors.min_by_key(|error| error.rank);
        likeliest.map(|error| &*error.text).or(self.last_line.as_deref())
    }
}

impl Error {
    fn demote(&mut self) {
        self.rank = self.rank.max(Likelihood::Survived);
    }
}
