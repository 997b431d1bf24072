//! Picks the cause of a crash out of a log, a line at a time.
//!
//! An engine prints the cause first, and then hundreds of lines in which its other processes fail
//! because of it. Before the cause it may print errors that it goes on to survive.

use std::sync::LazyLock;

use regex::Regex;

use crate::api::status::shorten;

const MAX_ERRORS: usize = 1000;
const MAX_LINE_BYTES: usize = 900;

/// A cause that has a reason of its own. If a log shows several, the first of these counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Known {
    GpuFull,
    GpuTaken,
    AccessDenied,
    PortTaken,
}

/// The engines' words for each, in lower case.
const KNOWN: [(Known, &[&str]); 4] = [
    (
        Known::GpuFull,
        &[
            "cuda out of memory",
            "cuda error: out of memory",
            "cuda_error_out_of_memory",
            "cudamalloc failed",
            "hip out of memory",
            "no available memory for the cache blocks",
            "larger than the available kv cache memory",
            "not enough memory. please try to increase --mem-fraction-static",
            "leave no gpu memory",
            "insufficient gpu memory",
        ],
    ),
    (Known::GpuTaken, &["less than desired gpu memory"]),
    (
        Known::AccessDenied,
        &[
            "gatedrepoerror",
            "401 client error",
            "401 unauthorized",
            "invalid user token",
            "access a gated repo",
            "get failed (401)",
            "get failed (403)",
        ],
    ),
    (Known::PortTaken, &["address already in use", "couldn't bind http server socket"]),
];

macro_rules! patterns {
    ($($(#[$doc:meta])* $name:ident = $text:expr;)*) => {$(
        $(#[$doc])*
        static $name: LazyLock<Regex> =
            LazyLock::new(|| Regex::new($text).expect("the pattern is a constant"));
    )*};
}

patterns! {
    /// What vLLM, SGLang, torchrun and an exception group put before each line of a traceback.
    PREFIX = r"^(?:\([^()]* pid=\d+\) ?|\[rank\d+\]: ?|[A-Z]+ [\d-]+ [\d:.,]+ \[[^\]]*\] ?|\[[\d-]+ [\d:.,]+[^\]]*\] ?| *\| )*";
    /// A line of the agent's, or one that is logged below the level of a warning.
    ROUTINE = r"^gpusweep \d|^(?:\([^()]*\) |[\[\]\d :.,/TZ-])*(?:INFO|DEBUG|I )";
    /// Engines also mention errors as they work round them.
    WARNING = r"(?-u)\bWARN|(?i:warning:|\[warn|^warn)|^[\d.]* ?W[ \d]|^\[W|Exception ignored|(?i:retrying|[,.;] trying|trying again|falling back)";
    /// No server outlives one of these for long.
    FATAL = r"(?i-u)died unexpectedly|segmentation fault|segfault|illegal instruction|bus error|fatal python error|core dumped|ggml_assert|panicked at|terminate called|terminated with exit code|\bkilled$";
    EXCEPTION = r"^[\w.]*(?:Error|Exception)(?::|$)";
    ERROR = r"(?-u)\w(?:Error|Exception): |(?i:\b(?:error|fatal|critical)\b)|^[\d.]* ?E ";
    /// What the other processes of an engine say once one has failed.
    CONSEQUENCE = r"(?i)see root cause|see stack trace|EngineDeadError|initialization failed|RuntimeError: cancelled|closed by peer|reset by peer|broken pipe|^EOFError|CancelledError";
    HARMLESS = r"(?i)(?:failed to|cannot|could not|unable to) import|import error|^Dumping |^server_args=";
    /// An error that says what it is on its next line.
    UNFINISHED = r"validation errors? for \S+$|^terminate called after|:$";
    /// Python code often catches these on purpose, and raises something clearer.
    LOOKUP = r"^(?:KeyError|IndexError|AttributeError|StopIteration)";
    PROGRESS = r"(?i)loading weights took|load weight end|model loaded|startup complete";
}

/// The likelier to be the cause, the earlier in this list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Cause,
    /// It came with a warning, or the server went on afterwards, if only in another process.
    Earlier,
    Consequence,
    Harmless,
}

#[derive(Debug)]
struct Error {
    line: u64,
    text: String,
    rank: Rank,
    known: Option<Known>,
    is_fatal: bool,
}

#[derive(Debug, Default)]
pub struct Errors {
    lines: u64,
    found: Vec<Error>,
    /// The latest line that is neither a warning nor part of a traceback.
    last_line: Option<String>,
    after_warning: bool,
    /// Whether the traceback that is being read belongs to a warning.
    in_warning: bool,
}

impl Errors {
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
                error.known = error.known.or(known_in(text));
            }
        } else if !is_warning {
            self.judge(&line, text);
        }
    }

    /// `text` is the line without its prefix.
    fn judge(&mut self, line: &str, text: &str) {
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
        let (known, is_fatal) = (known_in(text), FATAL.is_match(text));
        let rank = if is_exception && std::mem::take(&mut self.in_warning) {
            Rank::Earlier
        } else if is_fatal || known.is_some() {
            Rank::Cause
        } else if !is_exception && !ERROR.is_match(line) {
            return;
        } else if CONSEQUENCE.is_match(text) {
            Rank::Consequence
        } else if !is_exception && HARMLESS.is_match(text) {
            Rank::Harmless
        } else {
            Rank::Cause
        };
        self.found.push(Error { line: self.lines, text: text.into(), rank, known, is_fatal });
    }

    /// The server became healthy after this many lines, so nothing in them is a cause.
    pub fn started_after(&mut self, lines: u64) {
        self.found.retain(|error| error.line > lines);
    }

    /// The server was still healthy well after this many lines. Its front end can outlive a worker,
    /// so only errors such as those of single requests are forgotten.
    pub fn served_after(&mut self, lines: u64) {
        self.found.retain(|error| {
            error.line > lines || error.is_fatal || error.known == Some(Known::GpuFull)
        });
    }

    pub(super) fn known(&self) -> Option<(Known, &str)> {
        let known = self.found.iter().filter_map(|error| Some((error.known?, &*error.text)));
        known.min_by_key(|(known, _)| *known)
    }

    /// The first error that the server is not known to have survived.
    pub fn cause(&self) -> Option<&str> {
        self.found.iter().find(|error| error.rank == Rank::Cause).map(|error| &*error.text)
    }

    /// What best explains the end of the server: an error, or else its last line.
    pub(super) fn last_words(&self) -> Option<&str> {
        let errors = self.found.iter().filter(|error| error.rank < Rank::Harmless);
        let likeliest = errors.min_by_key(|error| error.rank);
        likeliest.map(|error| &*error.text).or(self.last_line.as_deref())
    }
}

impl Error {
    fn demote(&mut self) {
        self.rank = self.rank.max(Rank::Earlier);
    }
}

fn known_in(text: &str) -> Option<Known> {
    let text = text.to_lowercase();
    let mut known =
        KNOWN.iter().filter(|(_, words)| words.iter().any(|words| text.contains(words)));
    known.next().map(|(known, _)| *known)
}
