//! Problems whose sets have closed forms.

use proflik_core::profile::{
    chi_square_cutoff, chi_square_tail, null_deviance, profile, profile_at,
};
use proflik_core::profile::{Cutoff, Settings, Status, Term, TermProfile};
use proflik_model::{Bounds, Error, Likelihood, Quantity, Random, Result};

const CUTOFF: f64 = 3.841_458_820_694_124;

struct Model<F> {
    loglik: F,
    bounds: Bounds,
    start: Vec<f64>,
    calls: usize,
}

fn model<F: Fn(&[f64]) -> f64>(loglik: F, start: &[f64], lower: f64) -> Model<F> {
    let bounds = Bounds::uniform(start.len(), lower, f64::INFINITY);
    Model { loglik, bounds, start: start.to_vec(), calls: 0 }
}

impl<F: Fn(&[f64]) -> f64> Likelihood for Model<F> {
    fn bounds(&self) -> &Bounds {
        &self.bounds
    }

    fn start(&mut self) -> Result<Vec<f64>> {
        Ok(self.start.clone())
    }

    fn value(&mut self, x: &[f64]) -> Result<f64> {
        assert!(self.bounds.contains(x), "called outside the bounds, at {x:?}");
        self.calls += 1;
        Ok((self.loglik)(x))
    }

    fn evaluations(&self) -> usize {
        self.calls
    }
}

struct Function<G>(G);

impl<G: Fn(&[f64]) -> f64> Quantity for Function<G> {
    fn value(&mut self, x: &[f64]) -> Result<f64> {
        Ok(self.0(x))
    }
}

fn run(
    likelihood: &mut dyn Likelihood,
    quantity: impl Fn(&[f64]) -> f64,
    cutoff: Cutoff,
    starts: usize,
) -> Result<TermProfile> {
    let settings = Settings { starts, rechecks: 0, scans: false, points: 0, ..Settings::default() };
    let term = Term { quantity: Box::new(Function(quantity)), cutoff, at: None, follows: false };
    Ok(profile(likelihood, vec![term], &settings)?.terms.remove(0).expect("a defined quantity"))
}

fn local(likelihood: &mut dyn Likelihood, quantity: impl Fn(&[f64]) -> f64) -> TermProfile {
    run(likelihood, quantity, Cutoff::Constant(CUTOFF), 1).unwrap()
}

#[track_caller]
fn assert_ends(found: &TermProfile, expected: &[(f64, Status)]) {
    let ends: Vec<_> = found.pieces.iter().flat_map(|piece| [&piece.low, &piece.high]).collect();
    assert_eq!(ends.len(), expected.len(), "{ends:?}");
    for (end, &(value, status)) in ends.iter().zip(expected) {
        assert!(
            end.value == value || (end.value / value - 1.0).abs() < 1e-6,
            "{end:?} is not {value}"
        );
        assert_eq!(end.status, status);
    }
}

fn normal(means: [f64; 2]) -> impl Fn(&[f64]) -> f64 {
    move |x| -((x[0] - means[0]).powi(2) + (x[1] - means[1]).powi(2)) / 2.0
}

#[test]
fn linear_quantities_of_correlated_normals_in_any_units() {
    let mut random = Random::new(1);
    for _ in 0..40 {
        let size = 2 + random.below(6);
        let units: Vec<f64> =
            (0..size).map(|_| 10f64.powf(12.0 * random.uniform() - 6.0)).collect();
        let link = 0.95 * (2.0 * random.uniform() - 1.0);
        // The parameters are an autoregression about 5, so the last one's variance is a known sum.
        let loglik = |x: &[f64]| {
            let centred = |i: usize| x[i] / units[i] - 5.0;
            let innovation =
                |i: usize| centred(i) - if i > 0 { link * centred(i - 1) } else { 0.0 };
            -(0..size).map(|i| innovation(i).powi(2)).sum::<f64>() / 2.0
        };
        let half = (CUTOFF * (0..size).map(|i| link.powi(2 * i as i32)).sum::<f64>()).sqrt();
        let mut likelihood = model(loglik, &units, f64::NEG_INFINITY);
        let found = local(&mut likelihood, |x| x[size - 1] / units[size - 1]);
        assert_ends(&found, &[(5.0 - half, Status::Crossing), (5.0 + half, Status::Crossing)]);
        assert!(
            likelihood.calls < 60 * size + 5 * size * size,
            "{} calls in {size}",
            likelihood.calls
        );
    }
}

#[test]
fn a_pole_gives_two_rays() {
    let found =
        local(&mut model(normal([3.0, 1.0]), &[2.0, 2.0], f64::NEG_INFINITY), |x| x[0] / x[1]);
    let root = |sign: f64| (3.0 + sign * (CUTOFF * (10.0 - CUTOFF)).sqrt()) / (1.0 - CUTOFF);
    assert_ends(
        &found,
        &[
            (f64::NEG_INFINITY, Status::Infinite),
            (root(1.0), Status::Crossing),
            (root(-1.0), Status::Crossing),
            (f64::INFINITY, Status::Infinite),
        ],
    );
}

#[test]
fn a_quantity_that_turns_is_bound_there() {
    let found = local(&mut model(normal([1.0, 0.0]), &[2.0, 2.0], f64::NEG_INFINITY), |x| {
        1.0 + x[0] * x[0]
    });
    assert_ends(
        &found,
        &[(1.0, Status::Bound), (1.0 + (1.0 + CUTOFF.sqrt()).powi(2), Status::Crossing)],
    );
}

#[test]
fn a_ridge_is_flat_for_a_factor_and_not_for_the_product() {
    let ridge = || model(|x: &[f64]| -50.0 * (x[0] * x[1] - 2.0).powi(2), &[1.0, 1.0], 0.0);
    let factor = local(&mut ridge(), |x| x[0]);
    assert_ends(&factor, &[(0.0, Status::Bound), (f64::INFINITY, Status::Infinite)]);
    assert_eq!(factor.flat, [0, 1]);
    let product = local(&mut ridge(), |x| x[0] * x[1]);
    let half = 0.1 * CUTOFF.sqrt();
    assert_ends(&product, &[(2.0 - half, Status::Crossing), (2.0 + half, Status::Crossing)]);
    assert!(product.flat.is_empty());
}

#[test]
fn a_second_optimum_gives_a_second_piece() {
    let mut wells =
        model(|x: &[f64]| -5.0 * (x[0] * x[0] - 1.0).powi(2), &[0.5], f64::NEG_INFINITY);
    let found = run(&mut wells, |x| x[0], Cutoff::Constant(CUTOFF), 16).unwrap();
    let [inner, outer] = [-1.0, 1.0].map(|sign| (1.0 + sign * (CUTOFF / 10.0).sqrt()).sqrt());
    assert_ends(&found, &[-outer, -inner, inner, outer].map(|end| (end, Status::Crossing)));
}

#[test]
fn the_cutoff_may_vary_with_the_quantity() {
    let cutoff = Cutoff::Curve { values: vec![-3.0, 3.0], cutoffs: vec![1.0, 7.0] };
    let found =
        run(&mut model(normal([0.0, 0.0]), &[1.0, 1.0], f64::NEG_INFINITY), |x| x[0], cutoff, 1);
    let root = |sign: f64| (1.0 + sign * 17f64.sqrt()) / 2.0;
    assert_ends(&found.unwrap(), &[(root(-1.0), Status::Crossing), (root(1.0), Status::Crossing)]);
}

#[test]
fn an_unbounded_likelihood_is_an_error() {
    let spike = |x: &[f64]| -x[1].ln() - (x[0] - 1.3).powi(2) / (2.0 * x[1] * x[1]);
    match run(&mut model(spike, &[1.0, 1.0], 0.0), |x| x[0], Cutoff::Constant(CUTOFF), 1) {
        Err(Error::Unbounded { point }) => {
            assert!((point[0] - 1.3).abs() < 1e-6 && point[1] < 1e-6)
        }
        other => panic!("{other:?}"),
    }
}

#[test]
fn fits_at_given_values() {
    let sum = || Box::new(Function(|x: &[f64]| x[0] + x[1]));
    let mut likelihood = model(normal([1.0, 2.0]), &[1.0, 1.0], 0.0);
    let points =
        profile_at(&mut likelihood, sum(), &[1.0, 2.0], &[], &[5.0, 0.5, -1.0], true).unwrap().1;
    assert!((points[0].loglik + 1.0).abs() < 1e-9);
    assert_eq!(points[1].parameters[0], 0.0);
    assert!((points[1].loglik + 1.625).abs() < 1e-9);
    assert_eq!(points[2].loglik, f64::NEG_INFINITY);
    let deviance = null_deviance(&mut likelihood, sum(), &[4.0, 1.0], 5.0, &[], 1).unwrap();
    assert!((deviance - 2.0).abs() < 1e-7);
}

#[test]
fn the_chi_square_quantile_and_tail_are_inverses() {
    assert!((chi_square_cutoff(0.95) - CUTOFF).abs() < 1e-12);
    for level in [1e-4, 0.01, 0.5, 0.999, 1.0 - 1e-9] {
        assert!((chi_square_tail(chi_square_cutoff(level)) / (1.0 - level) - 1.0).abs() < 1e-8);
    }
}
