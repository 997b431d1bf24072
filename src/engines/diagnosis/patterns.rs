//! The kinds of log line: what any program prints, joined with each engine's own patterns.

use std::sync::LazyLock;

use regex::Regex;

use crate::engines::{descriptor::LogPatterns, table};

/// A cause that has a failure reason of its own. If a log shows several, the first of these counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum KnownCause {
    GpuOutOfMemory,
    GpuBusy,
    AccessDenied,
    PortInUse,
}

/// What CUDA, ROCm, Hugging Face's library and the C library print for them, in lower case.
const GPU_OUT_OF_MEMORY: &[&str] = &[
    "cuda out of memory",
    "cuda error: out of memory",
    "cuda_error_out_of_memory",
    "cudamalloc failed",
    "hip out of memory",
];
const ACCESS_DENIED: &[&str] = &[
    "gatedrepoerror",
    "401 client error",
    "401 unauthorized",
    "invalid user token",
    "access a gated repo",
];
const PORT_IN_USE: &[&str] = &["address already in use"];

type EngineList = fn(&LogPatterns) -> &'static [&'static str];

static PHRASES: LazyLock<[(KnownCause, Vec<&str>); 4]> = LazyLock::new(|| {
    [
        (KnownCause::GpuOutOfMemory, joined(GPU_OUT_OF_MEMORY, |logs| logs.gpu_out_of_memory)),
        (KnownCause::GpuBusy, joined(&[], |logs| logs.gpu_busy)),
        (KnownCause::AccessDenied, joined(ACCESS_DENIED, |logs| logs.access_denied)),
        (KnownCause::PortInUse, joined(PORT_IN_USE, |logs| logs.port_in_use)),
    ]
});

impl KnownCause {
    pub fn in_line(text: &str) -> Option<Self> {
        let text = text.to_lowercase();
        let shows = |phrases: &[&str]| phrases.iter().any(|phrase| text.contains(phrase));
        PHRASES.iter().find(|(_, phrases)| shows(phrases)).map(|(cause, _)| *cause)
    }
}

fn joined(common: &[&'static str], list: EngineList) -> Vec<&'static str> {
    [common, &table::of_any(|engine| list(&engine.logs))].concat()
}

/// A regular expression with each engine's own as further alternatives.
fn or_engines(common: &'static str, list: EngineList) -> String {
    joined(&[common], list).join("|")
}

macro_rules! patterns {
    ($($(#[$doc:meta])* $name:ident = $text:expr;)*) => {$(
        $(#[$doc])*
        pub static $name: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(&$text.to_string()).expect("the patterns are constants"));
    )*};
}

patterns! {
    /// What torchrun, an exception group or an engine puts before each line of a traceback.
    PREFIX = format!("^(?:{})*", or_engines(r"\[rank\d+\]: ?| *\| ", |logs| logs.line_prefixes));
    /// A line of the agent's, or one that is logged below the level of a warning.
    ROUTINE = r"^gpusweep \d|^(?:\([^()]*\) |[\[\]\d :.,/TZ-])*(?:INFO|DEBUG|I )";
    /// Engines also mention errors that they recover from.
    WARNING = r"(?-u)\bWARN|(?i:warning:|\[warn|^warn)|^[\d.]* ?W[ \d]|^\[W|Exception ignored|(?i:retrying|[,.;] trying|trying again|falling back)";
    /// Errors that no server survives.
    FATAL = or_engines(
        r"(?i-u)segmentation fault|segfault|illegal instruction|bus error|fatal python error|core dumped|panicked at|terminate called|terminated with exit code|\bkilled$",
        |logs| logs.fatal,
    );
    EXCEPTION = r"^[\w.]*(?:Error|Exception)(?::|$)";
    ERROR = r"(?-u)\w(?:Error|Exception): |(?i:\b(?:error|fatal|critical)\b)|^[\d.]* ?E ";
    /// What the other processes of an engine say once one has failed.
    CONSEQUENCE = or_engines(
        r"(?i)closed by peer|reset by peer|broken pipe|^EOFError|CancelledError",
        |logs| logs.consequences,
    );
    HARMLESS = or_engines(
        r"(?i)(?:failed to|cannot|could not|unable to) import|import error",
        |logs| logs.harmless,
    );
    /// An error that says what it is on its next line.
    UNFINISHED = r"validation errors? for \S+$|^terminate called after|:$";
    /// Python code often catches these on purpose, and raises something clearer.
    LOOKUP = r"^(?:KeyError|IndexError|AttributeError|StopIteration)";
    PROGRESS = or_engines(
        r"(?i)startup complete",
        |logs| logs.progress,
    );
}
