//! The GPUs that a sweep may use at once: `parallelism` sets of `spec.gpus` each.
//!
//! A full-size trial has a set to itself, and screening trials share one. On one machine a set is
//! particular devices. On a cluster it only counts them, and the scheduler finds the nodes.

use std::ops::Range;

use crate::{
    api::status::{Reason, Trial},
    controller::Site,
    plan::Plan,
};

#[derive(Clone, Copy)]
pub struct Place {
    pub set: u32,
    /// Its first device within the set.
    pub offset: u32,
}

pub struct Room {
    gpus: u32,
    is_tuned: bool,
    is_one_machine: bool,
    /// For each set, the devices that trials have.
    taken: Vec<Vec<Range<u32>>>,
}

impl Room {
    pub fn new(plan: &Plan, site: &Site, active: &[&Trial]) -> Self {
        let sets = plan.parallelism().min(site.device_sets.unwrap_or(usize::MAX));
        let mut room = Self {
            gpus: plan.spec.gpus,
            is_tuned: plan.spec.tune().is_some(),
            is_one_machine: site.device_sets.is_some(),
            taken: vec![Vec::new(); sets],
        };
        let mut misplaced = Vec::new();
        for trial in active {
            let progress = &trial.status.progress;
            let place = Place { set: progress.device_set, offset: progress.device_offset };
            if !room.occupy(trial, place) {
                misplaced.push(trial);
            }
        }
        // After an edit or an upgrade, a trial may have a set that is gone, or is another's.
        for _ in misplaced {
            let emptiest = room.taken.iter_mut().min_by_key(|set| set.len());
            emptiest.into_iter().for_each(|set| set.push(0..room.gpus));
        }
        room
    }

    pub fn sets(&self) -> usize {
        self.taken.len()
    }

    pub fn most_at_once(&self) -> usize {
        self.sets() * if self.is_tuned { self.gpus as usize } else { 1 }
    }

    pub fn is_full(&self) -> bool {
        !self.has_more_than(0)
    }

    /// Whether any device is free, if this many sets are kept for trials that cannot start yet.
    pub fn has_more_than(&self, kept: usize) -> bool {
        let used = |set: &Vec<Range<u32>>| set.iter().map(ExactSizeIterator::len).sum::<usize>();
        self.taken.iter().filter(|set| used(set) < self.gpus as usize).count() > kept
    }

    /// On one machine, each repeat of a candidate starts looking at another set.
    ///
    /// A trial that has just found its GPUs busy waits for another set: that one would always be free,
    /// and would use up every retry.
    pub fn take(&mut self, trial: &Trial) -> Option<Place> {
        let (status, sets, needed) = (&trial.status, self.sets() as u32, self.needed(trial));
        let found_busy = status
            .incidents
            .last()
            .filter(|last| last.attempt == status.attempt && last.reason == Reason::GpuBusy)
            .filter(|_| sets > 1 && self.is_one_machine)
            .map(|_| status.progress.device_set);
        let first = if self.is_one_machine { trial.spec.repeat as usize } else { 0 };
        let in_turn = (0..sets)
            .cycle()
            .skip(first)
            .take(sets as usize)
            .filter(|set| Some(*set) != found_busy);
        // At a multiple of its size, where a full-size trial's replicas are, with the same links between GPUs.
        let offsets = (0..=self.gpus - needed).step_by(needed as usize);
        let mut places =
            in_turn.flat_map(|set| offsets.clone().map(move |offset| Place { set, offset }));
        places.find(|place| self.occupy(trial, *place))
    }

    fn needed(&self, trial: &Trial) -> u32 {
        if trial.spec.is_screening() {
            trial.spec.layout.gpus().clamp(1, self.gpus)
        } else {
            self.gpus
        }
    }

    /// Returns whether the place was free.
    fn occupy(&mut self, trial: &Trial, Place { set, offset }: Place) -> bool {
        let own = offset..offset.saturating_add(self.needed(trial));
        let is_free = |set: &&mut Vec<Range<u32>>| {
            set.iter().all(|other| other.end <= own.start || own.end <= other.start)
        };
        self.taken.get_mut(set as usize).filter(is_free).map(|set| set.push(own.clone())).is_some()
    }
}
