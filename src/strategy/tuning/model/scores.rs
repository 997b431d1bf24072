//! A Gaussian process for the score, as a share of the best that screening has found in its ranking.
//!
//! A score at full size is the screened one, plus a part that all candidates of a layout have in
//! common. Only full-size trials show that part.
//!
//! A few dozen trials do not settle how much each axis matters. So there are several processes, each
//! with plausible answers to that, and callers average over them.

use rand::{RngExt, SeedableRng};
use rand_distr::{Distribution, StandardNormal};
use rand_pcg::Pcg64Mcg;

use super::{
    cholesky::{Cholesky, dot},
    inputs::{Axis, Choice, LAYOUT, VARIANT},
    kernel::{correlation, distances},
};

/// The processes, and the rounds of Metropolis steps before the first and between two.
const PROCESSES: usize = 8;
const FIRST_ROUNDS: usize = 12;
const ROUNDS_BETWEEN: usize = 3;
/// Each of those steps fits a process, so they use only this many of the samples.
const MAX_SAMPLES_FOR_SPREADS: usize = 100;
/// Standard deviations: of the level that all scores share, and of what all of a ranking's gain or lose at full size.
const COMMON_SPREAD: f64 = 0.3;
const FULL_SIZE_SPREAD: f64 = 0.1;
/// What a candidate is expected to score before anything like it has been measured.
const PRIOR_MEAN: f64 = 0.8;
/// The share of a score's distance from the best that is treated as noise.
const NOISE_OF_POOR_SCORES: f64 = 0.1;

/// A measured score.
#[derive(Clone)]
pub struct Sample {
    pub choice: Choice,
    pub is_full_size: bool,
    pub value: f64,
}

/// The logarithms of standard deviations: the three below, and then what each axis adds.
#[derive(Clone)]
struct Spreads(Vec<f64>);

const NOISE: usize = 0;
const WHOLE_SCORE: usize = 1;
/// As a multiple of each candidate's `scaling_error`.
const SCALING: usize = 2;
const FIRST_AXIS: usize = 3;

impl Spreads {
    /// The mean and the standard deviation of each one's normal prior.
    fn prior(index: usize) -> (f64, f64) {
        let (median, deviation): (f64, f64) = match index {
            NOISE => (0.015, 0.5),
            WHOLE_SCORE => (0.25, 0.5),
            SCALING => (1.0, 0.6),
            _ if index <= FIRST_AXIS + VARIANT => (0.15, 0.7),
            _ => (0.06, 1.0),
        };
        (median.ln(), deviation)
    }

    fn kernel(&self) -> Kernel {
        let variance = |log: &f64| (2.0 * log).exp();
        let [noise, whole, scaling] = [NOISE, WHOLE_SCORE, SCALING].map(|it| variance(&self.0[it]));
        let weights =
            self.0[FIRST_AXIS..].iter().map(|log| variance(log) / (variance(log) + whole));
        Kernel { noise, whole, scaling, weights: weights.collect() }
    }
}

#[derive(Clone)]
struct Kernel {
    noise: f64,
    whole: f64,
    scaling: f64,
    weights: Vec<f64>,
}

/// What the covariance of two scores depends on, whatever the kernel.
struct Relation {
    distances: Vec<f64>,
    /// The covariances that they have besides, if both are at full size.
    of_layout: f64,
    of_ranking: f64,
}

impl Relation {
    fn new(axes: &[Axis], a: &Choice, b: &Choice) -> Self {
        let is_same_layout = a.values[LAYOUT] == b.values[LAYOUT];
        let of_layout = if is_same_layout { a.scaling_error * b.scaling_error } else { 0.0 };
        let of_ranking = if a.ranking == b.ranking { FULL_SIZE_SPREAD.powi(2) } else { 0.0 };
        Self { distances: distances(axes, &a.values, &b.values), of_layout, of_ranking }
    }
}

impl Kernel {
    fn covariance(&self, relation: &Relation, are_full_size: bool) -> f64 {
        COMMON_SPREAD * COMMON_SPREAD
            + self.whole * correlation(&self.weights, &relation.distances)
            + if are_full_size {
                self.scaling * relation.of_layout + relation.of_ranking
            } else {
                0.0
            }
    }

    /// Poor scores are followed less closely, so that a cliff does not make the whole space look rough.
    fn noise_at(&self, value: f64) -> f64 {
        self.noise + (NOISE_OF_POOR_SCORES * (1.0 - value).max(0.0)).powi(2)
    }

    fn fit(self, samples: &[Sample], relations: &[Vec<Relation>]) -> Process {
        let factor = Cholesky::of(samples.len(), |row, column| {
            let are_full_size = samples[row].is_full_size && samples[column].is_full_size;
            let noise = if row == column { self.noise_at(samples[row].value) } else { 0.0 };
            self.covariance(&relations[row][column], are_full_size) + noise
        });
        let whitened =
            factor.solve(samples.iter().map(|sample| sample.value - PRIOR_MEAN).collect());
        Process { kernel: self, factor, whitened }
    }
}

#[derive(Clone)]
struct Process {
    kernel: Kernel,
    factor: Cholesky,
    /// The samples' values, made independent of each other.
    whitened: Vec<f64>,
}

impl Process {
    fn log_likelihood(&self) -> f64 {
        -0.5 * dot(&self.whitened, &self.whitened) - self.factor.log_determinant()
    }

    fn covariances(
        &self,
        samples: &[Sample],
        relations: &[Relation],
        is_full_size: bool,
    ) -> Vec<f64> {
        let each = samples.iter().zip(relations);
        each.map(|(sample, relation)| {
            self.kernel.covariance(relation, is_full_size && sample.is_full_size)
        })
        .collect()
    }
}

/// What each process says of one candidate.
pub struct Prediction {
    pub choice: Choice,
    each: Vec<Belief>,
}

struct Belief {
    /// At full size.
    mean: f64,
    /// Its covariances with the whitened samples, when screened and at full size.
    screened: Vec<f64>,
    full_size: Vec<f64>,
}

impl Prediction {
    /// At full size.
    pub fn mean(&self) -> f64 {
        self.each.iter().map(|belief| belief.mean).sum::<f64>() / self.each.len() as f64
    }
}

/// By one process: a candidate's mean and its rival's, and how far a trial may move the gap.
pub struct Contrast {
    pub own: f64,
    pub rival: f64,
    pub deviation: f64,
}

#[derive(Clone)]
pub struct ScoreModel<'a> {
    axes: &'a [Axis],
    samples: Vec<Sample>,
    processes: Vec<Process>,
}

impl<'a> ScoreModel<'a> {
    pub fn fit(axes: &'a [Axis], samples: Vec<Sample>) -> Self {
        let step = samples.len().div_ceil(MAX_SAMPLES_FOR_SPREADS).max(1);
        let kernels = Self::kernels(axes, &Vec::from_iter(samples.iter().step_by(step).cloned()));
        let relations = triangle(axes, &samples);
        let processes =
            kernels.into_iter().map(|kernel| kernel.fit(&samples, &relations)).collect();
        Self { axes, samples, processes }
    }

    /// Drawn by how well each explains the samples.
    fn kernels(axes: &[Axis], samples: &[Sample]) -> Vec<Kernel> {
        let relations = triangle(axes, samples);
        let mut spreads =
            Spreads((0..FIRST_AXIS + axes.len()).map(|index| Spreads::prior(index).0).collect());
        let mut process = spreads.kernel().fit(samples, &relations);
        // A fixed seed, since the strategy must give the same answer every time that it is asked.
        let mut random = Pcg64Mcg::seed_from_u64(0);
        let mut kernels = Vec::new();
        let varies = |index: &usize| {
            index.checked_sub(FIRST_AXIS).is_none_or(|axis| axes[axis].places.len() > 1)
        };
        for round in 1..=FIRST_ROUNDS + (PROCESSES - 1) * ROUNDS_BETWEEN {
            for index in (0..spreads.0.len()).filter(varies) {
                let (mean, deviation) = Spreads::prior(index);
                let log_prior =
                    |spreads: &Spreads| -0.5 * ((spreads.0[index] - mean) / deviation).powi(2);
                let mut tried = spreads.clone();
                let step: f64 = StandardNormal.sample(&mut random);
                tried.0[index] += deviation * step;
                let fitted = tried.kernel().fit(samples, &relations);
                let gain = fitted.log_likelihood() + log_prior(&tried)
                    - process.log_likelihood()
                    - log_prior(&spreads);
                if random.random::<f64>().ln() < gain {
                    (spreads, process) = (tried, fitted);
                }
            }
            if round >= FIRST_ROUNDS && (round - FIRST_ROUNDS).is_multiple_of(ROUNDS_BETWEEN) {
                kernels.push(spreads.kernel());
            }
        }
        kernels
    }

    pub fn predict(&self, choice: &Choice) -> Prediction {
        let relations = relations(self.axes, &self.samples, choice);
        let has_full_size = self.samples.iter().any(|sample| sample.is_full_size);
        let belief = |process: &Process| {
            let solved = |is_full_size| {
                process.factor.solve(process.covariances(&self.samples, &relations, is_full_size))
            };
            let screened = solved(false);
            let full_size = if has_full_size { solved(true) } else { screened.clone() };
            Belief { mean: PRIOR_MEAN + dot(&full_size, &process.whitened), screened, full_size }
        };
        Prediction { choice: choice.clone(), each: self.processes.iter().map(belief).collect() }
    }

    /// What one more trial of `own` could show about its gap to `rival` at full size, by each process.
    pub fn contrasts(
        &self,
        own: &Prediction,
        rival: &Prediction,
        is_full_size: bool,
    ) -> Vec<Contrast> {
        let itself = Relation::new(self.axes, &own.choice, &own.choice);
        let between = Relation::new(self.axes, &own.choice, &rival.choice);
        let contrast = |((process, own), rival): ((&Process, &Belief), &Belief)| {
            let prior = |relation| process.kernel.covariance(relation, is_full_size);
            let trial = if is_full_size { &own.full_size } else { &own.screened };
            let variance = (prior(&itself) - dot(trial, trial)).max(0.0) + process.kernel.noise;
            let with_own = prior(&itself) - dot(&own.full_size, trial);
            let with_rival = prior(&between) - dot(&rival.full_size, trial);
            Contrast {
                own: own.mean,
                rival: rival.mean,
                deviation: (with_own - with_rival).abs() / variance.sqrt(),
            }
        };
        self.processes.iter().zip(&own.each).zip(&rival.each).map(contrast).collect()
    }

    /// Supposes that a screening trial of `choice` gives just what is predicted. That moves no mean, and leaves
    /// less to learn from the candidates near it.
    pub fn suppose(&mut self, choice: &Choice) {
        let (relations, itself) =
            (relations(self.axes, &self.samples, choice), Relation::new(self.axes, choice, choice));
        for process in &mut self.processes {
            let covariances = process.covariances(&self.samples, &relations, false);
            process.factor.push(
                covariances,
                process.kernel.covariance(&itself, false) + process.kernel.noise,
            );
            process.whitened.push(0.0);
        }
        self.samples.push(Sample { choice: choice.clone(), is_full_size: false, value: f64::NAN });
    }
}

/// Of each sample with itself and those before it.
fn triangle(axes: &[Axis], samples: &[Sample]) -> Vec<Vec<Relation>> {
    (0..samples.len()).map(|it| relations(axes, &samples[..=it], &samples[it].choice)).collect()
}

fn relations(axes: &[Axis], samples: &[Sample], choice: &Choice) -> Vec<Relation> {
    samples.iter().map(|sample| Relation::new(axes, &sample.choice, choice)).collect()
}
