//! The file with a line for each measured request, written on a thread of its own.

use std::{
    fs::{self, File},
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
    sync::mpsc::{self, SyncSender},
    time::Duration,
};

use jiff::Timestamp;
use serde::Serialize;

use super::tally::Figures;

/// A disk that falls this many lines behind loses lines, and does not hold up the load.
const MAX_BACKLOG: usize = 8192;
const CLOSE_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    /// The index of the point in its trial.
    pub point: u32,
    pub replica: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub class: Option<String>,
    pub prompt: u64,
    pub turn: u32,
    pub due_at: Timestamp,
    pub send_lag_ms: f64,
    #[serde(flatten)]
    pub figures: Figures,
}

pub struct Records {
    path: PathBuf,
    lines: SyncSender<Record>,
    written: mpsc::Receiver<io::Result<()>>,
    dropped: std::cell::Cell<u64>,
}

impl Records {
    /// Removes what an earlier run of the same trial left, since each point adds to the file.
    pub fn clear(path: &Path) {
        // There is usually none. A folder that cannot be changed is reported on writing to it.
        let _ = fs::remove_file(path);
    }

    pub fn open(path: &Path) -> Self {
        let (lines, queue) = mpsc::sync_channel::<Record>(MAX_BACKLOG);
        let (done, written) = mpsc::channel();
        let own_path = path.to_owned();
        let write = move || {
            own_path.parent().map_or(Ok(()), fs::create_dir_all)?;
            let mut file =
                BufWriter::new(File::options().create(true).append(true).open(&own_path)?);
            for record in queue {
                serde_json::to_writer(&mut file, &record)?;
                file.write_all(b"\n")?;
            }
            file.flush()
        };
        std::thread::spawn(move || done.send(write()));
        Self { path: path.into(), lines, written, dropped: 0.into() }
    }

    pub fn add(&self, record: Record) {
        if self.lines.try_send(record).is_err() {
            self.dropped.update(|dropped| dropped + 1);
        }
    }

    /// Waits for the last line, and says what went wrong, if anything.
    pub fn close(self) -> Option<String> {
        drop(self.lines);
        match (self.written.recv_timeout(CLOSE_TIMEOUT), self.dropped.get()) {
            (Ok(Err(error)), _) => Some(format!("cannot write {}: {error}", self.path.display())),
            (Ok(Ok(())), 0) => None,
            _ => Some(format!("{} could not be written fast enough", self.path.display())),
        }
    }
}
