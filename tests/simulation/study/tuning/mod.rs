//! `make bench`: the tuner against a grid, random search and TPE, and on tables of real
//! measurements. `docs/performance.md` has the method.

mod baselines;
mod budgets;
mod choice;
mod families;
mod full_trials;
mod optuna;
mod simulated;
mod space;
mod tables;
mod true_scores;
mod tuned;

use std::sync::atomic::{AtomicUsize, Ordering};

use super::{engine::Model, plan, server::Server, shape, sweep::Sweep, text};

/// A pick in a simulated space is right if it has this share of the best true score.
const RIGHT: f64 = 0.97;
/// What every baseline runs with.
const EARLY_STOP: &str = "earlyStop: {precision: 0.02, dropLosers: true}";

fn number_from(variable: &str) -> Option<u64> {
    let text = std::env::var(variable).ok()?;
    Some(text.parse().unwrap_or_else(|_| panic!("{variable} is `{text}`; expected a whole number")))
}

fn development_seed() -> Option<u64> {
    number_from("GPUSWEEP_STUDY_SEED")
}

/// The results are in the order of the items. Each thread has a state of its own.
fn on_two_cores<Item: Sync, State, Done: Send>(
    items: &[Item],
    state: impl Fn() -> State + Sync,
    work: impl Fn(&mut State, &Item) -> Done + Sync,
) -> Vec<Done> {
    let next = AtomicUsize::new(0);
    let take_turns = || {
        let mut state = state();
        let take = || {
            let place = next.fetch_add(1, Ordering::Relaxed);
            Some((place, work(&mut state, items.get(place)?)))
        };
        Vec::from_iter(std::iter::from_fn(take))
    };
    let mut done = std::thread::scope(|scope| {
        let other = scope.spawn(take_turns);
        Vec::from_iter(take_turns().into_iter().chain(other.join().unwrap()))
    });
    done.sort_by_key(|(place, _)| *place);
    done.into_iter().map(|(_, done)| done).collect()
}
