//! A Gaussian process for whether a candidate runs, and may be recommended.
//!
//! Memory usually runs out where a flag's number is larger or a replica is smaller. So once a server has
//! run out of it, such candidates are expected to fail too, until a trial shows otherwise.

use statrs::distribution::{Continuous, ContinuousCDF, Normal};

use super::{
    cholesky::{Cholesky, dot},
    inputs::{Axis, Choice, LAYOUT, Observation, Outcome, VARIANT},
    kernel::{correlation, distances},
};

/// The steps of expectation propagation, and the share of each change that is taken.
const STEPS: usize = 12;
const DAMPING: f64 = 0.5;
/// The hidden value that is expected in the middle of the space, and how it falls with each demand.
const PRIOR_MARGIN: f64 = 2.0;
const PRIOR_SLOPE: f64 = 4.0;
/// Standard deviations: of each axis's own slope, and of what the slopes do not explain.
const SPREAD_OF_SLOPES: f64 = 5.0;
const SPREAD_OF_THE_REST: f64 = 6.0;
/// A failure more often belongs to a layout or a variant than to one flag.
const WEIGHT_OF_A_PAIRING: f64 = 0.5;
const WEIGHT_OF_A_FLAG: f64 = 0.15;

/// A candidate runs if a hidden value, plus standard normal noise, is above zero.
///
/// It is fitted by expectation propagation, as in section 3.6 of Rasmussen and Williams, "Gaussian
/// Processes for Machine Learning". Laplace's method does badly here, since a cliff has no noise.
pub struct StartModel<'a> {
    axes: &'a [Axis],
    tried: Vec<Choice>,
    ran_out_of_memory: bool,
    /// For each trial: its weight in a mean, and the root of the precision that stands for its outcome.
    weights: Vec<f64>,
    roots: Vec<f64>,
    factor: Cholesky,
}

impl<'a> StartModel<'a> {
    pub fn fit(axes: &'a [Axis], observations: &[Observation]) -> Self {
        let observations =
            Vec::from_iter(observations.iter().filter(|seen| seen.outcome != Outcome::Unknown));
        let mut model = Self {
            axes,
            tried: Vec::new(),
            ran_out_of_memory: observations.iter().any(|seen| seen.outcome == Outcome::OutOfMemory),
            weights: Vec::new(),
            roots: Vec::new(),
            factor: Cholesky::default(),
        };
        if observations.iter().all(|seen| seen.is_usable()) {
            return model;
        }
        model.tried = observations.iter().map(|seen| seen.choice.clone()).collect();
        let covariances =
            Vec::from_iter(model.tried.iter().map(|choice| model.covariances(choice)));
        // Each outcome as a normal distribution: its precision, and that times its mean.
        let mut sites = vec![(0.0, 0.0); observations.len()];
        model.solve(&sites, &covariances);
        for _ in 0..STEPS {
            for (index, (seen, site)) in observations.iter().zip(&mut sites).enumerate() {
                let belief = model.belief(&covariances[index], covariances[index][index]);
                let matched =
                    matched_site(belief, *site, model.prior(&seen.choice), seen.is_usable());
                *site = (
                    site.0 + DAMPING * (matched.0 - site.0),
                    site.1 + DAMPING * (matched.1 - site.1),
                );
            }
            model.solve(&sites, &covariances);
        }
        model
    }

    fn solve(&mut self, sites: &[(f64, f64)], covariances: &[Vec<f64>]) {
        let (roots, shifts): (Vec<f64>, Vec<f64>) =
            sites.iter().map(|site| (site.0.sqrt(), site.1)).unzip();
        self.factor = Cholesky::of(sites.len(), |row, column| {
            f64::from(row == column) + roots[row] * roots[column] * covariances[row][column]
        });
        let spread = roots.iter().zip(covariances).map(|(root, row)| root * dot(row, &shifts));
        let solved = self.factor.solve_matrix(spread.collect());
        self.weights = (0..sites.len()).map(|it| shifts[it] - roots[it] * solved[it]).collect();
        self.roots = roots;
    }

    /// The mean and variance of a hidden value, less its prior.
    fn belief(&self, covariances: &[f64], variance: f64) -> (f64, f64) {
        let known =
            self.factor.solve(covariances.iter().zip(&self.roots).map(|(a, b)| a * b).collect());
        (dot(covariances, &self.weights), (variance - dot(&known, &known)).max(1e-9))
    }

    /// The probability that it runs.
    pub fn chance(&self, choice: &Choice) -> f64 {
        if self.tried.is_empty() {
            return 1.0;
        }
        let (mean, variance) =
            self.belief(&self.covariances(choice), self.covariance(choice, choice));
        Normal::standard().cdf((self.prior(choice) + mean) / (1.0 + variance).sqrt())
    }

    /// From -0.5 to 0.5 on each axis, and more where it is likely to need more memory.
    fn demands(&self, choice: &Choice) -> impl Iterator<Item = f64> {
        self.axes.iter().zip(&choice.values).enumerate().map(|(index, (axis, value))| {
            let place = axis.places[*value].map_or(0.0, |place| place - 0.5);
            if index == LAYOUT { -2.0 * place } else { place }
        })
    }

    fn prior(&self, choice: &Choice) -> f64 {
        let demand = if self.ran_out_of_memory { self.demands(choice).sum() } else { 0.0 };
        PRIOR_MARGIN - PRIOR_SLOPE * demand
    }

    fn covariances(&self, choice: &Choice) -> Vec<f64> {
        self.tried.iter().map(|tried| self.covariance(tried, choice)).collect()
    }

    fn covariance(&self, a: &Choice, b: &Choice) -> f64 {
        let weights = Vec::from_iter(
            (0..self.axes.len())
                .map(|axis| if axis <= VARIANT { WEIGHT_OF_A_PAIRING } else { WEIGHT_OF_A_FLAG }),
        );
        let linear: f64 = self.demands(a).zip(self.demands(b)).map(|(a, b)| a * b).sum();
        SPREAD_OF_SLOPES.powi(2) * linear
            + SPREAD_OF_THE_REST.powi(2)
                * correlation(&weights, &distances(self.axes, &a.values, &b.values))
    }
}

/// The site that gives a hidden value the mean and variance that its outcome, with all others, implies.
fn matched_site(
    (mean, variance): (f64, f64),
    site: (f64, f64),
    prior: f64,
    ran: bool,
) -> (f64, f64) {
    let (normal, sign) = (Normal::standard(), if ran { 1.0 } else { -1.0 });
    let without_variance = (variance.recip() - site.0).max(1e-6).recip();
    let without_mean = without_variance * (mean / variance - site.1);
    let scale = (1.0 + without_variance).sqrt();
    let margin = (sign * (prior + without_mean) / scale).max(-8.0);
    let (hazard, step) = (normal.pdf(margin) / normal.cdf(margin), without_variance / scale);
    let new_mean = without_mean + sign * step * hazard;
    let new_variance = without_variance - step * step * hazard * (margin + hazard);
    (
        (new_variance.recip() - without_variance.recip()).max(0.0),
        new_mean / new_variance - without_mean / without_variance,
    )
}
