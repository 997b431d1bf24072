//! Turns the candidates and trials of one goal into the inputs of the model, and its answers into names.

use std::collections::HashMap;

use super::{
    goals::Goal,
    history::{Entry, History},
    model::{Axis, Choice, LAYOUT, Observation, Outcome, VARIANT},
};
use crate::{
    analysis::{self, Bracket},
    api::{
        spec::{Objective, RankBy},
        status::{Phase, Point, QualityOutcome, Reason},
    },
    plan::{CandidateId, Pairing, Plan, Space},
    strategy::{next_point::points_of, screening_ladder::short_score},
};

/// How far a score at full size may be from the screened one, as a standard deviation. Short points
/// explain a little. Fewer replicas explain more, since replicas share the host. A closed loop in place
/// of a rate search explains the most.
const ERROR_OF_SHORT_POINTS: f64 = 0.015;
const ERROR_OF_FEWER_REPLICAS: f64 = 0.03;
const ERROR_OF_A_CLOSED_LOOP: f64 = 0.08;

/// An axis as the user wrote it. A variant that lacks the axis has the empty text as its value.
pub struct NamedAxis {
    pub name: String,
    pub values: Vec<String>,
}

/// What the candidates of one pairing have in common.
struct Template {
    choice: Choice,
    /// For each axis of its matrix: that axis's index here, and the index here of each of its values.
    indices: Vec<(usize, Vec<usize>)>,
}

pub struct Encoding<'p> {
    pub goal: Goal<'p>,
    pub space: &'p Space,
    pub names: Vec<NamedAxis>,
    pub axes: Vec<Axis>,
    objective: Objective,
    /// By pairing; none for one whose variant lacks the scenario.
    templates: Vec<Option<Template>>,
}

/// Numbers the axes and their values in the order in which they are met.
#[derive(Default)]
struct Numbering {
    names: Vec<NamedAxis>,
    numbers: Vec<Vec<Option<f64>>>,
    known: HashMap<(usize, String), usize>,
}

impl Numbering {
    fn add_axis(&mut self, name: &str) -> usize {
        self.names.push(NamedAxis { name: name.into(), values: Vec::new() });
        self.numbers.push(Vec::new());
        self.names.len() - 1
    }

    fn matrix_axis(&mut self, name: &str) -> usize {
        let known = (VARIANT + 1..self.names.len()).find(|axis| self.names[*axis].name == name);
        known.unwrap_or_else(|| self.add_axis(name))
    }

    fn value(&mut self, axis: usize, text: &str, number: Option<f64>) -> usize {
        *self.known.entry((axis, text.into())).or_insert_with(|| {
            self.names[axis].values.push(text.into());
            self.numbers[axis].push(number.filter(|number| number.is_finite()));
            self.numbers[axis].len() - 1
        })
    }
}

impl<'p> Encoding<'p> {
    pub fn new(plan: &'p Plan, goal: Goal<'p>) -> Self {
        let (space, objective) = (&plan.space, plan.spec.objective());
        let mut numbering = Numbering::default();
        numbering.add_axis("layout");
        numbering.add_axis("variant");
        let own = || space.pairings().iter().filter(|pairing| goal.ranking_of(pairing).is_some());
        own().flat_map(Pairing::axes).for_each(|axis| _ = numbering.matrix_axis(axis.key()));
        let has_prices = own().all(|pairing| objective.price_of(&pairing.variant.name).is_some());
        let template = |pairing: &Pairing| {
            let (ranking, Pairing { layout, variant, .. }) = (goal.ranking_of(pairing)?, pairing);
            let indices = Vec::from_iter(pairing.axes().iter().map(|axis| {
                let index = numbering.matrix_axis(axis.key());
                let texts = axis.values.iter().map(ToString::to_string);
                (
                    index,
                    texts.map(|text| numbering.value(index, &text, text.parse().ok())).collect(),
                )
            }));
            let values = Vec::from_iter((0..numbering.names.len()).map(|axis| match axis {
                LAYOUT => numbering.value(axis, &layout.name, Some(layout.gpus_per_replica.into())),
                VARIANT => numbering.value(axis, &variant.name, None),
                _ if indices.iter().any(|(own, _)| *own == axis) => 0,
                _ => numbering.value(axis, "", None),
            }));
            let screened = pairing.screening_layout().gpus();
            let price = objective.price_of(&variant.name).filter(|_| has_prices).unwrap_or(1.0);
            let replica_cost = price * f64::from(layout.gpus_per_replica);
            let rate = objective.target_rate.map(|rate| rate * (1.0 + objective.headroom()));
            let scaling_error = match screened < layout.gpus() {
                _ if goal.scenario_of(variant)?.is_searched() => ERROR_OF_A_CLOSED_LOOP,
                true => ERROR_OF_FEWER_REPLICAS,
                false => ERROR_OF_SHORT_POINTS,
            };
            let choice = Choice {
                id: 0,
                values,
                ranking,
                share: f64::from(screened) / f64::from(plan.spec.gpus),
                scaling_error,
                sizing: rate.map(|rate| (replica_cost, rate / replica_cost)),
            };
            Some(Template { choice, indices })
        };
        let templates = space.pairings().iter().map(template).collect();
        let axes = numbering.numbers.iter().map(|numbers| Axis::new(numbers)).collect();
        Self { goal, space, names: numbering.names, axes, objective, templates }
    }

    /// The pairings whose candidates are in a ranking.
    pub fn pairings(&self, ranking: usize) -> impl Iterator<Item = &'p Pairing> + Clone {
        let each = self.space.pairings().iter().zip(&self.templates);
        let is_in = move |own: &Template| own.choice.ranking == ranking;
        each.filter(move |(_, own)| own.as_ref().is_some_and(is_in)).map(|(pairing, _)| pairing)
    }

    /// None if its variant lacks the scenario.
    pub fn choice(&self, id: CandidateId) -> Option<Choice> {
        let index = self.space.pairing_index(id);
        let template = self.templates[index].as_ref()?;
        let mut choice = Choice { id, ..template.choice.clone() };
        for ((axis, indices), value) in
            template.indices.iter().zip(self.space.pairings()[index].values(id))
        {
            choice.values[*axis] = indices[value];
        }
        Some(choice)
    }

    /// The candidate of the same ranking that differs in one value, if there is one.
    pub fn with_value(&self, choice: &Choice, axis: usize, value: usize) -> Option<Choice> {
        let mut values = choice.values.clone();
        values[axis] = value;
        let mut each = self.space.pairings().iter().zip(&self.templates);
        let (pairing, template) = each.find_map(|(pairing, template)| {
            let own = template.as_ref().filter(|own| own.choice.ranking == choice.ranking)?;
            (own.choice.values[..=VARIANT] == values[..=VARIANT]).then_some((pairing, own))
        })?;
        let own = |(axis, indices): &(usize, Vec<usize>)| {
            indices.iter().position(|it| *it == values[*axis])
        };
        let id = pairing.find(&template.indices.iter().map(own).collect::<Option<Vec<_>>>()?)?;
        self.choice(id).filter(|found| found.values[axis] == value)
    }

    /// One for each trial that has the scenario. They must have finished.
    pub fn observations(&self, history: &History<'_, '_>) -> Vec<Observation> {
        let rank_by = self.rank_by(history);
        let observation = |entry: &Entry<'_, '_>| {
            let (choice, status) = (self.choice(entry.id)?, &entry.trial.status);
            let is_too_low = status.quality_outcome() == Some(QualityOutcome::TooLow);
            let outcome = match (status.phase, &status.failure) {
                (Phase::Failed, Some(it)) if it.reason == Reason::OutOfMemory => {
                    Outcome::OutOfMemory
                }
                (Phase::Failed, _) => Outcome::Unusable,
                _ if is_too_low => Outcome::Unusable,
                (Phase::Succeeded, _) => {
                    self.outcome(entry, &choice, rank_by).unwrap_or(Outcome::Unknown)
                }
                // One that the budget or a leader left out might have done well.
                (Phase::Skipped, _) if status.cut_short.is_empty() => Outcome::Unusable,
                _ => Outcome::Unknown,
            };
            Some(Observation { choice, is_full_size: !entry.is_screening(), outcome })
        };
        history.entries.iter().filter_map(observation).collect()
    }

    /// As asked, unless that is energy and none has been measured.
    pub fn rank_by(&self, history: &History<'_, '_>) -> RankBy {
        let mut points = history.entries.iter().flat_map(|entry| &entry.trial.status.points);
        let asked = self.objective.rank_by.unwrap_or_default();
        if asked == RankBy::Energy && !points.any(|point| point.energy_joules.is_some()) {
            RankBy::Gpu
        } else {
            asked
        }
    }

    /// A trial's best point, and its score as a ranking would have it.
    pub fn best_point<'t>(
        &self,
        entry: &Entry<'_, 't>,
        rank_by: RankBy,
    ) -> Option<(&'t Point, f64)> {
        let scenario = entry.scenario(&self.goal.scenario.name)?;
        let mut points = Vec::from_iter(
            entry.trial.status.points.iter().filter(|it| it.scenario == scenario.name),
        );
        if points.iter().any(|point| point.search.is_some()) {
            points = Vec::from_iter(Bracket::of(points.into_iter()).passed);
        } else if !entry.is_screening()
            && points.iter().any(|it| !it.explores() && it.score().is_some())
        {
            points.retain(|point| !point.explores());
        }
        let scored = |point: &'t Point| {
            let work =
                if entry.is_screening() { short_score(scenario, point) } else { point.score() };
            Some((
                point,
                work? / analysis::spent_per_second(rank_by, &self.objective, entry.trial, point)?,
            ))
        };
        points.into_iter().filter_map(scored).max_by(|a, b| a.1.total_cmp(&b.1))
    }

    /// Of a trial that succeeded. None if it says nothing about its candidate.
    fn outcome(&self, entry: &Entry<'_, '_>, choice: &Choice, rank_by: RankBy) -> Option<Outcome> {
        let status = &entry.trial.status;
        Some(match (self.best_point(entry, rank_by), choice.sizing) {
            // A sizing counts requests, and is paid for by the replica.
            (Some((point, _)), Some((replica_cost, _))) => {
                let layout = &entry.trial.spec.layout;
                let whole = self.space.pairing(entry.id).layout.gpus_per_replica;
                let replicas = f64::from(layout.gpus()) / f64::from(whole);
                Outcome::Score(point.request_rate()? / replicas / replica_cost)
            }
            (Some((_, score)), None) => Outcome::Score(score),
            (None, _) if status.ran_out_in(&self.goal.scenario.name) => return None,
            (None, _) if points_of(status, self.goal.scenario).any(|it| it.valid) => {
                Outcome::Score(0.0)
            }
            (None, _) if points_of(status, self.goal.scenario).any(Point::blames_the_client) => {
                return None;
            }
            (None, _) => Outcome::Unusable,
        })
    }
}
