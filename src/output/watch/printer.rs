//! Prints a sweep's progress: a table that is redrawn in place, or a line for each change.

use std::{
    collections::HashMap,
    io::{self, Write},
    sync::Arc,
};

use console::{Term, style};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::view::{self, SweepView};
use crate::{
    api::status::{Phase, Results, Trial, shorten},
    output::report,
};

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Table,
    Lines,
    Json,
}

pub struct Printer {
    format: Format,
    /// The lines of the table that are on the terminal.
    drawn_lines: usize,
    /// What was last printed about each trial, the sweep and the connection.
    trials: HashMap<String, Arc<Trial>>,
    sweep: Value,
    outage: Option<String>,
    has_reader: bool,
}

impl Printer {
    pub fn new(json: bool) -> Self {
        let format = match Term::stdout().is_term() && !console::is_dumb() {
            _ if json => Format::Json,
            true => Format::Table,
            false => Format::Lines,
        };
        Self {
            format,
            drawn_lines: 0,
            trials: HashMap::new(),
            sweep: Value::Null,
            outage: None,
            has_reader: true,
        }
    }

    /// Returns whether anyone is still reading.
    pub fn show(&mut self, view: &SweepView) -> io::Result<bool> {
        if self.format == Format::Table {
            self.draw(view)?;
        } else {
            self.print_trial_changes(view)?;
            self.print_sweep_change(view)?;
        }
        Ok(self.has_reader)
    }

    /// Prints a line for each trial that has changed. The table is only redrawn by `show`.
    pub fn print_trial_changes(&mut self, view: &SweepView) -> io::Result<()> {
        if self.format == Format::Table {
            return Ok(());
        }
        let step =
            |trial: &Trial| (trial.status.phase, trial.status.points.len(), view::activity(trial));
        let has_changed = |(name, trial): &(&String, &Arc<Trial>)| match self.trials.get(*name) {
            Some(known) => !Arc::ptr_eq(known, trial) && step(known) != step(trial),
            None => {
                !trial.status.superseded
                    && (trial.status.phase != Phase::Pending || !trial.status.message.is_empty())
            }
        };
        let mut changed: Vec<&Arc<Trial>> =
            view.trials.iter().filter(has_changed).map(|(_, trial)| trial).collect();
        changed.sort_by_key(|trial| trial.status.started_at.unwrap_or(Timestamp::MAX));
        for trial in changed {
            self.trials.insert(trial.name.clone(), trial.clone());
            let (status, activity) = (&trial.status, view::activity(trial));
            let summary = status.summary.as_ref().filter(|_| status.phase.is_finished());
            let best =
                summary.map(|summary| format!("; {}", summary.throughput)).unwrap_or_default();
            self.print_event(
                &format!("[{}] {}: {activity}{best}", trial.spec.label(), status.phase),
                json!({
                    "type": "trial",
                    "name": trial.name,
                    "candidate": trial.spec.candidate,
                    "repeat": trial.spec.repeat,
                    "stage": trial.spec.stage,
                    "phase": status.phase,
                    "message": activity,
                    "points": status.points.len(),
                    "summary": status.summary,
                    "failure": status.failure,
                    "simulated": status.simulated,
                }),
            )?;
        }
        Ok(())
    }

    fn print_sweep_change(&mut self, view: &SweepView) -> io::Result<()> {
        if self.outage.is_some() != view.outage.is_some() {
            self.outage = view.outage.clone();
            self.print_event(
                &view.outage.as_ref().map_or("reconnected".into(), |why| format!("reconnecting: {why}")),
                json!({"type": "connection", "connected": view.outage.is_none(), "message": view.outage}),
            )?;
        }
        let status = &view.status;
        // While a trial runs, the sweep's message repeats that trial's.
        let is_busy = view.trials.values().any(|trial| trial.status.phase.is_active());
        let message = Some(&status.message).filter(|_| !is_busy);
        let best = view.tuning().and_then(|tuning| tuning.best_score());
        let step =
            json!([status.phase, status.trials, status.estimated_finish.is_some(), message, best]);
        if step == self.sweep {
            return Ok(());
        }
        self.sweep = step;
        let why = String::from_iter(best.iter().chain(message).map(|text| format!("; {text}")));
        self.print_event(
            &format!(
                "sweep {} {}: {}{why}",
                view.name,
                status.phase,
                view.progress_text(Timestamp::now())
            ),
            json!({
                "type": "sweep",
                "name": view.name,
                "phase": status.phase,
                "message": status.message,
                "trials": status.trials,
                "gpuHours": status.gpu_hours,
                "estimatedFinish": status.estimated_finish,
                "tuning": status.tuning,
            }),
        )
    }

    fn print_event(&mut self, line: &str, mut event: Value) -> io::Result<()> {
        let now = format!("{:.0}", Timestamp::now());
        let line = if self.format == Format::Json {
            event["time"] = now.into();
            event.to_string()
        } else {
            format!("{now} {}", shorten(line, 2000))
        };
        self.write(&(line + "\n"))
    }

    fn draw(&mut self, view: &SweepView) -> io::Result<()> {
        // One write, so that it does not flicker.
        let term = Term::buffered_stdout();
        let (height, width) = term.size();
        let lines = view.lines(Timestamp::now(), usize::from(height).saturating_sub(1).max(1));
        term.clear_last_lines(self.drawn_lines)?;
        for line in &lines {
            term.write_line(&coloured(&console::truncate_str(
                line,
                usize::from(width).saturating_sub(1).max(1),
                "…",
            )))?;
        }
        self.drawn_lines = lines.len();
        term.flush()
    }

    pub fn print_results(&mut self, results: &Results) -> io::Result<()> {
        if self.format == Format::Json {
            return self.print_event("", json!({"type": "results", "results": results}));
        }
        self.write(&report::ranking(results))
    }

    fn write(&mut self, text: &str) -> io::Result<()> {
        match io::stdout().write_all(text.as_bytes()) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => self.has_reader = false,
            written => written?,
        }
        Ok(())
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
