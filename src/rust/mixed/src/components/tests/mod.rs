mod case;

use super::{Backend, Components};
use case::{Case, Kind, Kind::*};
use faer::Mat;
use proflik_model::{Batch, Likelihood};

const BACKENDS: [Backend; 2] = [Backend::Dense, Backend::Sparse];

fn open(case: &Case, reml: bool, backend: Backend) -> Components<'_> {
    Components::open(case.model(reml, backend)).unwrap().unwrap()
}

#[track_caller]
fn assert_near(found: f64, expected: f64, tolerance: f64) {
    let near = (found - expected).abs() <= tolerance * (1.0 + expected.abs());
    assert!(near, "found {found}, not {expected}");
}

fn gradient(likelihood: &mut dyn Likelihood, x: &[f64]) -> Vec<f64> {
    let mut gradient = vec![f64::NAN; x.len()];
    likelihood.gradient(x, &mut gradient).unwrap();
    gradient
}

/// Values and scores on both back ends, by both methods.
fn check(case: &Case, points: &[&[f64]], tolerance: f64) {
    for (backend, reml) in
        BACKENDS.into_iter().flat_map(|backend| [(backend, true), (backend, false)])
    {
        let batch = open(case, reml, backend);
        let mut likelihood = batch.likelihood(0).unwrap();
        for x in points {
            println!("{backend:?}, REML {reml}, at {x:?}");
            let truth = case.truth(x, reml);
            assert_near(likelihood.value(x).unwrap(), truth.value, tolerance);
            for (found, expected) in gradient(&mut *likelihood, x).into_iter().zip(truth.gradient) {
                assert_near(found, expected, 1e3 * tolerance);
            }
        }
    }
}

#[test]
fn any_mix_of_effects_matches_the_dense_formula_with_variances_of_zero() {
    let mixes: [[Kind; 3]; 4] = [
        [Animal, Maternal, Group],
        [Markers(20), Animal, Banded],
        [Banded, Group, Markers(200)],
        [Inverse, Maternal, Group],
    ];
    for (seed, kinds) in mixes.iter().enumerate() {
        let points: [&[f64]; 4] = [
            &[0.4, 0.2, 1.3, 0.7],
            &[0.0, 0.5, 0.1, 0.7],
            &[0.9, 0.0, 0.0, 0.2],
            &[0.0, 0.0, 0.0, 3.0],
        ];
        check(&Case::new(kinds, 70, 1, 0.1 * seed as f64, seed as u64), &points, 1e-9);
    }
    check(&Case::new(&[Animal, Group], 300, 1, 0.0, 5), &[&[0.5, 0.3, 0.6]], 1e-10);
}

#[test]
fn the_residual_may_be_zero_while_another_effect_keeps_v_definite() {
    for kinds in [[Animal, Group], [Banded, Maternal], [Inverse, Group]] {
        let points: [&[f64]; 3] = [&[1.5, 0.3, 0.0], &[2.0, 0.0, 0.0], &[1.0, 0.1, 1e-7]];
        check(&Case::new(&kinds, 60, 1, 0.0, 7), &points, 1e-6);
    }
    let case = Case::new(&[Maternal, Group], 60, 1, 0.0, 7);
    for backend in BACKENDS {
        let value = open(&case, true, backend).likelihood(0).unwrap().value(&[1.0, 1.0, 0.0]);
        assert_eq!(value, Ok(f64::NEG_INFINITY));
    }
}

#[test]
fn two_traits_match_the_dense_formula_with_singular_covariances() {
    let points: [&[f64]; 4] = [
        &[0.7, 1.2, 0.4, 0.3, 0.5, -0.2, 0.8, 1.5, -0.3],
        &[0.7, 1.2, 1.0, 0.3, 0.5, -1.0, 0.8, 1.5, 0.5],
        &[0.0, 1.2, 0.6, 0.3, 0.0, -0.2, 0.8, 1.5, 0.0],
        &[0.0, 0.0, 0.6, 0.0, 0.0, 0.0, 0.8, 1.5, 0.9],
    ];
    check(&Case::new(&[Animal, Group], 60, 2, 0.3, 1), &points, 1e-10);
    check(&Case::new(&[Banded, Maternal], 50, 2, 0.2, 2), &points, 1e-10);
    check(&Case::new(&[Inverse, Group], 50, 2, 0.2, 2), &points, 1e-10);
    let singular: [&[f64]; 2] = [&[1.0, 2.0, 0.3, 0.8, 1.5, 1.0], &[1.0, 2.0, -0.5, 0.0, 1.5, 0.4]];
    check(&Case::new(&[Animal], 50, 2, 0.2, 3), &singular, 1e-6);
}

#[test]
fn rotated_complete_records_match_the_dense_formula() {
    let points: [&[f64]; 2] = [&[0.7, 1.2, 0.4, 0.8, 1.5, -0.3], &[0.7, 1.2, -1.0, 0.8, 1.5, 0.2]];
    for rank in [15, 200] {
        check(&Case::new(&[Markers(rank)], 60, 2, 0.0, 4), &points, 1e-9);
    }
}

#[test]
fn a_point_and_its_multiples_cost_one_factorisation() {
    let case = Case::new(&[Animal, Group], 50, 1, 0.0, 8);
    let batch = open(&case, true, Backend::Sparse);
    let mut likelihood = batch.likelihood(0).unwrap();
    let mut information = [0.0; 9];
    for scale in [1.0, 3.7, 0.1] {
        let x = [0.4 * scale, 0.2 * scale, 0.9 * scale];
        let truth = case.truth(&x, true);
        assert_near(likelihood.value(&x).unwrap(), truth.value, 1e-11);
        assert_near(gradient(&mut *likelihood, &x)[1], truth.gradient[1], 1e-9);
        likelihood.information(&x, &mut information).unwrap();
        let residual = truth.projected.transpose() * &truth.projection * &truth.projected;
        assert_near(information[8], 0.5 * residual[(0, 0)], 1e-9);
    }
    assert_eq!(likelihood.evaluations(), 1);
}

#[test]
fn estimates_and_predictions_match_the_dense_formulas() {
    let (one, two) = ([0.6, 0.3, 0.8], [0.7, 1.2, 0.4, 0.3, 0.5, 1.0, 0.8, 1.5, -0.3]);
    for (kind, traits) in [(Animal, 1), (Animal, 2), (Banded, 2), (Inverse, 2), (Markers(30), 1)] {
        let case = Case::new(&[kind, Group], 50, traits, 0.2, 9);
        let x = if traits == 1 { &one[..] } else { &two[..] };
        let (truth, seen, term) = (case.truth(x, true), case.observations(), &case.terms[0]);
        let genetic = case.covariances(x)[0];
        for backend in BACKENDS {
            let batch = Components::for_estimates(case.model(false, backend), Some(0)).unwrap();
            for (own, fixed) in batch.fixed_effects(0, x).unwrap().iter().enumerate() {
                assert_eq!(fixed.columns.len(), 5);
                for (index, j) in fixed.columns.iter().map(|j| 5 * own + j).enumerate() {
                    assert_near(fixed.estimates[index], truth.coefficients[(j, 0)], 1e-8);
                    assert_near(fixed.variances[index], truth.covariance[(j, j)], 1e-8);
                }
            }
            for (own, found) in batch.predictions(0, x, 0, None).unwrap().iter().enumerate() {
                for level in 0..term.matrix.ncols() {
                    let with = Mat::from_fn(1, seen.len(), |_, o| {
                        genetic[(own, seen[o].0)] * term.between(level as i32 + 1, seen[o].1)
                    });
                    let variance = genetic[(own, own)] * term.matrix[(level, level)];
                    let explained = (&with * &truth.projection * with.transpose())[(0, 0)];
                    assert_near(found.estimates[level], (&with * &truth.projected)[(0, 0)], 1e-8);
                    assert_near(found.errors[level], variance - explained, 1e-8);
                    assert_near(found.variances[level], variance, 1e-12);
                }
            }
        }
    }
}

#[test]
fn an_indefinite_matrix_and_a_job_too_large_are_refused() {
    let mut case = Case::new(&[Markers(20), Group], 40, 1, 0.0, 10);
    for backend in BACKENDS {
        let mut model = case.model(true, backend);
        model.resources.memory = 1e-6;
        assert_eq!(Components::open(model).err().unwrap().kind(), "memory");
    }
    (0..65).for_each(|i| case.terms[0].matrix[(i, i)] -= 0.25);
    for backend in BACKENDS {
        let error = Components::open(case.model(true, backend)).err().unwrap();
        assert!(error.to_string().contains("-0.250"), "{error}");
    }
}
