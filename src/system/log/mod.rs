//! A child's output: passed on in full with secrets blanked out, and its last lines and errors kept.

mod secrets;

use std::{
    collections::VecDeque,
    fs::{self, File},
    io::{self, BufRead, BufReader, PipeWriter, Write},
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use anyhow::Context;
use parking_lot::Mutex;

pub use secrets::Secrets;

use crate::{api::status::shorten, engines::diagnosis::LogErrors};

pub const TAIL_LINES: usize = 40;
const MAX_TAIL_LINE_BYTES: usize = 400;
/// A longer line is passed on in pieces.
const MAX_LINE_BYTES: usize = 1 << 20;

pub struct Log {
    pub secrets: Secrets,
    pub errors: Mutex<LogErrors>,
    tail: Mutex<VecDeque<String>>,
    copy: Mutex<Option<File>>,
    closed: AtomicBool,
}

impl Log {
    pub fn new(secrets: Secrets) -> Self {
        Self {
            secrets,
            errors: Mutex::default(),
            tail: Mutex::default(),
            copy: Mutex::default(),
            closed: AtomicBool::new(false),
        }
    }

    /// Returns the pipe for the child to write to.
    pub fn capture(self: &Arc<Self>, copy: Option<&Path>) -> anyhow::Result<PipeWriter> {
        if let Some(path) = copy {
            let file = path
                .parent()
                .map_or(Ok(()), fs::create_dir_all)
                .and_then(|()| File::options().create(true).append(true).open(path));
            *self.copy.lock() =
                Some(file.with_context(|| format!("cannot write the log to {}", path.display()))?);
        }
        let (reader, writer) = io::pipe().context("cannot make a pipe for the log")?;
        let log = self.clone();
        std::thread::spawn(move || {
            log.follow(BufReader::new(reader));
            log.closed.store(true, Ordering::Release);
        });
        Ok(writer)
    }

    fn follow(&self, mut output: impl BufRead) {
        let mut line = Vec::new();
        while let Ok(available @ [_, ..]) = output.fill_buf() {
            // Progress bars end their lines with a carriage return.
            let end = memchr::memchr2(b'\n', b'\r', available);
            line.extend_from_slice(&available[..end.unwrap_or(available.len())]);
            let used = end.map_or(available.len(), |end| end + 1);
            output.consume(used);
            if end.is_some() || line.len() >= MAX_LINE_BYTES {
                self.add_line(&std::mem::take(&mut line));
            }
        }
        self.add_line(&line);
    }

    fn add_line(&self, line: &[u8]) {
        if line.is_empty() {
            return;
        }
        let line = self.secrets.redact(&String::from_utf8_lossy(line));
        self.forward(&line);
        self.errors.lock().read(&line);
        let mut tail = self.tail.lock();
        if tail.len() == TAIL_LINES {
            tail.pop_front();
        }
        tail.push_back(shorten(&line, MAX_TAIL_LINE_BYTES));
    }

    /// A full disk loses log lines, but must not stop the server or the agent.
    fn forward(&self, line: &str) {
        let line = format!("{line}\n");
        let _ = io::stdout().write_all(line.as_bytes());
        let _ = self.copy.lock().as_mut().map(|copy| copy.write_all(line.as_bytes()));
    }

    /// Adds a line of the agent's own to the log, but not to the tail.
    pub fn note(&self, message: &str) {
        self.forward(
            &self.secrets.redact(&format!("gpusweep {:.3} {message}", jiff::Timestamp::now())),
        );
    }

    pub fn tail(&self, lines: usize) -> Vec<String> {
        let tail = self.tail.lock();
        tail.iter().skip(tail.len().saturating_sub(lines)).cloned().collect()
    }

    /// Waits for the last output, but only briefly: a worker that lives on holds the pipe open.
    pub async fn drain(&self) {
        for _ in 0..100 {
            if self.closed.load(Ordering::Acquire) {
                return;
            }
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    }
}
