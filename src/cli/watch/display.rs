//! How `watch` shows its board: a table that is drawn again in place, or a line for each change.

use std::{
    collections::HashMap,
    io::{self, Write},
    sync::Arc,
};

use console::{Term, style};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::board::{self, Board};
use crate::{
    api::status::{Phase, Results, Trial, shorten},
    cli::print,
    output::report,
};

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Table,
    Lines,
    Json,
}

pub struct Display {
    form: Form,
    /// The lines of the table that are on the terminal.
    drawn: usize,
    /// What was last said of each trial, the sweep and the connection.
    trials: HashMap<String, Arc<Trial>>,
    sweep: Value,
    outage: Option<String>,
    has_reader: bool,
}

impl Display {
    pub fn new(json: bool) -> Self {
        let form = match Term::stdout().is_term() && !console::is_dumb() {
            _ if json => Form::Json,
            true => Form::Table,
            false => Form::Lines,
        };
        Self {
            form,
            drawn: 0,
            trials: HashMap::new(),
            sweep: Value::Null,
            outage: None,
            has_reader: true,
        }
    }

    /// Returns whether anyone is still reading.
    pub fn show(&mut self, board: &Board) -> io::Result<bool> {
        if self.form == Form::Table {
            self.draw(board)?;
        } else {
            self.follow(board)?;
            self.say_sweep(board)?;
        }
        Ok(self.has_reader)
    }

    /// Says what is new of the trials. The table waits for its next turn.
    pub fn follow(&mut self, board: &Board) -> io::Result<()> {
        if self.form == Form::Table {
            return Ok(());
        }
        let step =
            |trial: &Trial| (trial.status.phase, trial.status.points.len(), board::doing(trial));
        let is_news = |(name, trial): &(&String, &Arc<Trial>)| match self.trials.get(*name) {
            Some(known) => !Arc::ptr_eq(known, trial) && step(known) != step(trial),
            None => {
                !trial.status.superseded
                    && (trial.status.phase != Phase::Pending || !trial.status.message.is_empty())
            }
        };
        let mut news: Vec<&Arc<Trial>> =
            board.trials.iter().filter(is_news).map(|(_, trial)| trial).collect();
        news.sort_by_key(|trial| trial.status.started_at.unwrap_or(Timestamp::MAX));
        for trial in news {
            self.trials.insert(trial.name.clone(), trial.clone());
            let (status, doing) = (&trial.status, board::doing(trial));
            let summary = status.summary.as_ref().filter(|_| status.phase.is_finished());
            let best =
                summary.map(|summary| format!("; {}", summary.throughput)).unwrap_or_default();
            self.say(
                &format!("[{}] {}: {doing}{best}", trial.spec.label(), status.phase),
                json!({
                    "type": "trial",
                    "name": trial.name,
                    "candidate": trial.spec.candidate,
                    "repeat": trial.spec.repeat,
                    "phase": status.phase,
                    "message": doing,
                    "points": status.points.len(),
                    "summary": status.summary,
                    "failure": status.failure,
                    "simulated": status.simulated,
                }),
            )?;
        }
        Ok(())
    }

    fn say_sweep(&mut self, board: &Board) -> io::Result<()> {
        if self.outage.is_some() != board.outage.is_some() {
            self.outage = board.outage.clone();
            self.say(
                &board.outage.as_ref().map_or("reconnected".into(), |why| format!("reconnecting: {why}")),
                json!({"type": "connection", "connected": board.outage.is_none(), "message": board.outage}),
            )?;
        }
        let status = &board.status;
        // While a trial runs, the sweep's message repeats that trial's.
        let is_busy = board.trials.values().any(|trial| trial.status.phase.is_active());
        let message = Some(&status.message).filter(|_| !is_busy);
        let step = json!([status.phase, status.trials, status.estimated_finish.is_some(), message]);
        if step == self.sweep {
            return Ok(());
        }
        self.sweep = step;
        let why = message.map(|message| format!("; {message}")).unwrap_or_default();
        self.say(
            &format!(
                "sweep {} {}: {}{why}",
                board.name,
                status.phase,
                board.tally(Timestamp::now())
            ),
            json!({
                "type": "sweep",
                "name": board.name,
                "phase": status.phase,
                "message": status.message,
                "trials": status.trials,
                "gpuHours": status.gpu_hours,
                "estimatedFinish": status.estimated_finish,
            }),
        )
    }

    fn say(&mut self, line: &str, mut event: Value) -> io::Result<()> {
        let now = format!("{:.0}", Timestamp::now());
        let line = if self.form == Form::Json {
            event["time"] = now.into();
            event.to_string()
        } else {
            format!("{now} {}", shorten(line, 2000))
        };
        match writeln!(io::stdout(), "{line}") {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => self.has_reader = false,
            written => written?,
        }
        Ok(())
    }

    fn draw(&mut self, board: &Board) -> io::Result<()> {
        // One write, so that it does not flicker.
        let term = Term::buffered_stdout();
        let (height, width) = term.size();
        let lines = board.lines(Timestamp::now(), usize::from(height).saturating_sub(1).max(1));
        term.clear_last_lines(self.drawn)?;
        for line in &lines {
            term.write_line(&coloured(&console::truncate_str(
                line,
                usize::from(width).saturating_sub(1).max(1),
                "…",
            )))?;
        }
        self.drawn = lines.len();
        term.flush()
    }

    pub fn conclude(&mut self, results: &Results) -> anyhow::Result<()> {
        if self.form == Form::Json {
            return Ok(self.say("", json!({"type": "results", "results": results}))?);
        }
        print(&report::ranking(results))
    }
}

/// `style` leaves the colour out under `NO_COLOR`.
fn coloured(line: &str) -> String {
    let phase = |word: &&str| {
        matches!(
            *word,
            "Succeeded" | "Failed" | "Skipped" | "Running" | "Measuring" | "Reconnecting:"
        )
    };
    let Some(word) = line.split(' ').find(phase) else { return line.into() };
    let styled = match word {
        "Succeeded" => style(word).green(),
        "Failed" => style(word).red(),
        "Running" | "Measuring" => style(word).cyan(),
        _ => style(word).yellow(),
    };
    line.replacen(word, &styled.to_string(), 1)
}
