//! The Cholesky factor of a covariance matrix, which grows by one observation at a time.
//!
//! That makes it cheap to ask what a trial that has been chosen, but has not run, leaves unknown.

/// Keeps the factor invertible if an observation says nothing new.
const MIN_VARIANCE: f64 = 1e-10;

/// The rows of the lower triangle.
#[derive(Clone, Default)]
pub struct Cholesky(Vec<Vec<f64>>);

pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    let (mut sum, mut index, count) = (0.0, 0, a.len().min(b.len()));
    // Not an iterator, which makes the unoptimized tests five times as slow.
    while index < count {
        sum += a[index] * b[index];
        index += 1;
    }
    sum
}

impl Cholesky {
    /// `covariance` is asked only for a column that is not above its row.
    pub fn of(count: usize, covariance: impl Fn(usize, usize) -> f64) -> Self {
        let mut factor = Self::default();
        for row in 0..count {
            let earlier = (0..row).map(|column| covariance(row, column)).collect();
            factor.push(earlier, covariance(row, row));
        }
        factor
    }

    /// Adds an observation, by its covariance with each earlier one and its own variance.
    pub fn push(&mut self, covariances: Vec<f64>, variance: f64) {
        let mut row = self.solve(covariances);
        row.push((variance - dot(&row, &row)).max(MIN_VARIANCE).sqrt());
        self.0.push(row);
    }

    /// The inverse of the factor, times `vector`.
    pub fn solve(&self, mut vector: Vec<f64>) -> Vec<f64> {
        for (index, row) in self.0.iter().enumerate() {
            vector[index] = (vector[index] - dot(&row[..index], &vector)) / row[index];
        }
        vector
    }

    /// The inverse of the whole matrix, times `vector`.
    pub fn solve_matrix(&self, vector: Vec<f64>) -> Vec<f64> {
        let mut vector = self.solve(vector);
        for (index, row) in self.0.iter().enumerate().rev() {
            let solved = vector[index] / row[index];
            vector[..index].iter_mut().zip(row).for_each(|(it, weight)| *it -= weight * solved);
            vector[index] = solved;
        }
        vector
    }

    /// The logarithm of the factor's determinant, which is half that of the matrix.
    pub fn log_determinant(&self) -> f64 {
        self.0.iter().filter_map(|row| Some(row.last()?.ln())).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_solves_a_system_and_has_its_determinant() {
        let matrix = [[4.0, 2.0, 0.6], [2.0, 5.0, 1.0], [0.6, 1.0, 3.0]];
        let factor = Cholesky::of(3, |row, column| matrix[row][column]);
        let solution = factor.solve_matrix(vec![1.0, 2.0, 3.0]);
        for (row, wanted) in matrix.iter().zip([1.0, 2.0, 3.0]) {
            assert!((dot(row, &solution) - wanted).abs() < 1e-12);
        }
        assert!(((2.0 * factor.log_determinant()).exp() - 44.6).abs() < 1e-9);
    }
}
