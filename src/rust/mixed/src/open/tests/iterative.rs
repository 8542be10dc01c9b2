//! The estimated likelihood, against the dense formula and against its own derivatives.

use super::{assert_near, gradient, random_case, random_point};
use crate::algebra::dot;
use crate::gaussian::GaussianBatch;
use crate::spec::{Backend, Model};
use proflik_model::{Batch, Random};

#[test]
fn the_estimate_is_within_its_error_of_the_dense_formula_and_has_exact_slopes() {
    let mut squares = Vec::new();
    for (seed, reml) in (0..16).map(|seed| (seed, seed % 2 == 0)) {
        let (case, random) = (random_case(seed), &mut Random::new(seed));
        let x = random_point(&case, false, random);
        let model = Model { probes: &[40], ..case.model(reml, Backend::Iterative) };
        let batch = GaussianBatch::open(model).unwrap().unwrap();
        let mut likelihood = batch.likelihood(0).unwrap();
        likelihood.report(&x);
        likelihood.confirm().unwrap();
        let miss = likelihood.value(&x).unwrap() - case.truth(&x, reml).value;
        let errors = likelihood.probe_errors(&x);
        assert_eq!(likelihood.probes().count, 40);
        squares.push(miss * miss / dot(&errors, &errors));

        // Far off, the slopes are those of the penalty too.
        let x = Vec::from_iter(x.iter().map(|x| if seed < 8 { *x } else { x * random.uniform() }));
        let (direction, step) = (Vec::from_iter(x.iter().map(|_| random.normal())), 1e-4);
        let slope = dot(&gradient(&mut *likelihood, &x), &direction);
        let [below, above] = [-step, step].map(|step| {
            let moved = x.iter().zip(&direction).map(|(parameter, along)| parameter + step * along);
            likelihood.value(&Vec::from_iter(moved)).unwrap()
        });
        assert_near(slope, (above - below) / (2.0 * step), 1e-4);
    }
    let mean = squares.iter().sum::<f64>() / squares.len() as f64;
    assert!((0.25..3.0).contains(&mean), "{squares:?}");
}
