//! The requests that are judged together: each class of a mix, or else the whole point.

use super::{Figures, Limits, Point, SloOutcome};

#[derive(Clone, Copy)]
pub struct Judged<'a> {
    /// None for a whole point, as is `limits`.
    pub class: Option<&'a str>,
    pub figures: &'a Figures,
    pub slo: Option<SloOutcome>,
    pub limits: Option<Limits>,
}

impl Judged<'_> {
    pub fn sent(&self) -> u64 {
        self.figures.requests.ok + self.figures.requests.failed
    }

    pub fn failed_share(&self) -> f64 {
        self.figures.requests.failed as f64 / self.sent().max(1) as f64
    }

    /// Words such as " of class chat", to follow "requests". Empty for a whole point.
    pub fn of_class(&self) -> String {
        self.class.map(|name| format!(" of class {name}")).unwrap_or_default()
    }
}

impl Point {
    pub fn judged(&self) -> impl Iterator<Item = Judged<'_>> {
        let whole = Judged { class: None, figures: &self.figures, slo: self.slo, limits: None };
        let classes = self.classes.iter().map(|class| Judged {
            class: Some(&class.name),
            figures: &class.figures,
            slo: class.slo,
            limits: class.limits,
        });
        classes.chain(self.classes.is_empty().then_some(whole))
    }

    /// What decides whether the SLO is met: the class that is furthest from meeting its own, or the
    /// one with the fewest requests to show it. None without an SLO.
    pub fn deciding(&self) -> Option<(Judged<'_>, SloOutcome)> {
        let judged = self.judged().filter_map(|part| Some((part, part.slo?)));
        judged
            .min_by(|a, b| a.1.margin().total_cmp(&b.1.margin()).then(a.0.sent().cmp(&b.0.sent())))
    }
}
