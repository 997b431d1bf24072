//! 95% confidence intervals from samples.

use std::ops::RangeInclusive;

use statrs::distribution::{ContinuousCDF, StudentsT};

/// The normal distribution's 97.5th percentile.
pub const Z: f64 = 1.959_964;

pub fn mean(samples: &[f64]) -> Option<f64> {
    (!samples.is_empty()).then(|| samples.iter().sum::<f64>() / samples.len() as f64)
}

/// Student's interval for the mean of independent samples; none for fewer than two.
pub fn of_mean(samples: &[f64]) -> Option<RangeInclusive<f64>> {
    let (count, mean) = (samples.len() as f64, mean(samples)?);
    let half_width =
        quantile(count - 1.0)? * (sum_of_squares(samples) / (count - 1.0) / count).sqrt();
    half_width.is_finite().then(|| (mean - half_width).max(0.0)..=mean + half_width)
}

/// How far from its mean one sample lies 95 times in 100, if every group varies alike.
pub fn pooled_half_width(groups: &[Vec<f64>]) -> Option<f64> {
    let degrees_of_freedom =
        groups.iter().map(|group| group.len().saturating_sub(1)).sum::<usize>() as f64;
    Some(
        quantile(degrees_of_freedom)?
            * (groups.iter().map(|group| sum_of_squares(group)).sum::<f64>() / degrees_of_freedom)
                .sqrt(),
    )
}

fn quantile(degrees_of_freedom: f64) -> Option<f64> {
    Some(StudentsT::new(0.0, 1.0, degrees_of_freedom).ok()?.inverse_cdf(0.975))
}

/// The sum of the squared distances from the mean.
fn sum_of_squares(samples: &[f64]) -> f64 {
    mean(samples).map_or(0.0, |mean| samples.iter().map(|sample| (sample - mean).powi(2)).sum())
}

/// Wilson's interval for a share, which is valid at 0 and 1 too.
pub fn of_share(share: f64, count: f64) -> RangeInclusive<f64> {
    let weight = Z * Z / count;
    let middle = (share + weight / 2.0) / (1.0 + weight);
    let half_width = (weight * (share * (1.0 - share) + weight / 4.0)).sqrt() / (1.0 + weight);
    (middle - half_width).max(0.0)..=(middle + half_width).min(1.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn intervals_match_the_textbook() {
        let shown = |range: RangeInclusive<f64>| format!("{range:.3?}");
        // t(0.975, 2) is 4.303.
        assert_eq!(shown(of_mean(&[9.0, 10.0, 11.0]).unwrap()), "7.516..=12.484");
        assert_eq!(shown(of_share(0.9, 100.0)), "0.826..=0.945");
        assert_eq!(shown(of_share(1.0, 20.0)), "0.839..=1.000");
        assert_eq!(of_mean(&[1.0]), None);
        let half_width = pooled_half_width(&[vec![9.0, 11.0], vec![4.0, 6.0], vec![1.0]]).unwrap();
        assert_eq!(format!("{:.3}", half_width / 2_f64.sqrt()), "4.303");
    }
}
