use super::*;

/// Diagonal equations, with each eigenvalue repeated `weight` times.
#[derive(Clone)]
struct Diagonal {
    values: Vec<f64>,
    squares: Vec<f64>,
    weight: f64,
}

impl Diagonal {
    /// Most eigenvalues are near 1, with tails as wide as those of a herd of this size.
    fn random(records: usize, h2: f64, singular: bool, random: &mut Random) -> Self {
        let count = records.min(1000);
        let weight = (records / count) as f64;
        let spread = (records as f64).ln() / 12.0;
        let value = |i: usize| {
            f64::from(!singular || !i.is_multiple_of(3)) * (spread * random.normal()).exp()
        };
        let values: Vec<_> = (0..count).map(value).collect();
        let mut chi = || match records / count {
            1 => random.normal().powi(2),
            _ => (weight.sqrt() + random.normal() / 2f64.sqrt()).powi(2),
        };
        let squares = values.iter().map(|v| (1.0 - h2 + h2 * v) * chi()).collect();
        Self { values, squares, weight }
    }

    fn value(&mut self, at: [f64; 2]) -> f64 {
        let terms = self.terms(at[0], at[1]).unwrap();
        let constant = self.shape().records as f64 * std::f64::consts::TAU.ln();
        -0.5 * (constant + terms.log_det + terms.quadratic)
    }
}

impl Equations for Diagonal {
    fn shape(&self) -> Shape {
        let records = self.values.len() * self.weight as usize;
        let least = self.values.iter().copied().fold(f64::INFINITY, f64::min);
        Shape {
            records,
            fixed: 0,
            mean_diagonal: 1.0,
            least_eigenvalue: least / (records as f64).sqrt(),
            greatest_eigenvalue: records as f64,
            deficit: 0.0,
        }
    }

    fn terms(&mut self, genetic: f64, residual: f64) -> Result<Terms> {
        let variances = self.values.iter().map(|v| genetic * v + residual);
        Ok(Terms {
            log_det: self.weight * variances.clone().map(f64::ln).sum::<f64>(),
            quadratic: variances.zip(&self.squares).map(|(v, z)| z / v).sum(),
        })
    }
}

#[test]
fn thirty_factorisations_serve_the_whole_confidence_region_at_any_size() {
    let mut random = Random::new(1);
    for records in [10, 30, 100, 300, 1000, 10_000, 100_000, 1_000_000] {
        for case in 0..24 {
            let h2 = [0.0, 0.05, 0.3, 0.6, 0.9, 0.999][case % 6];
            let mut exact = Diagonal::random(records, h2, case % 12 >= 6, &mut random);
            let mut likelihood = interpolated(exact.clone(), true);
            let start = likelihood.start().unwrap();
            let top = exact.value([start[0], start[1]]);
            assert_near(likelihood.value(&start).unwrap(), top, 1e-6 + 1e-11 * top.abs());
            let mut visited = 0;
            for _ in 0..400 {
                let size = (-12.0 * random.uniform()).exp();
                let at = [0, 1].map(|i| (start[i] + size * random.normal()).max(0.0));
                let expected = exact.value(at);
                if top - expected < 6.0 {
                    assert!(expected < top + 1e-6 + 1e-11 * top.abs());
                    let error =
                        (likelihood.value(&at).unwrap() - expected).abs() / (1.0 + top - expected);
                    assert!(error < 5e-6, "{error} with {records} records");
                    visited += 1;
                }
            }
            assert!(visited > 0);
            assert!(likelihood.evaluations() <= 30);
        }
    }
}

#[test]
fn far_points_are_refined_on_demand() {
    let mut exact = Diagonal::random(100_000, 0.3, false, &mut Random::new(2));
    let mut likelihood = interpolated(exact.clone(), true);
    for at in [[0.3, 0.7], [0.001, 1.0], [0.9, 0.1], [1.0, 0.0], [0.5, 0.5]] {
        assert_near(likelihood.value(&at).unwrap() / exact.value(at), 1.0, 1e-7);
    }
}
