mod case;
mod iterative;
mod route;
mod weighted;

use crate::algebra::dot;
use crate::algebra::small::{pairs, Small};
use crate::covariance::tests::Exchangeable;
use crate::covariance::{Structure, Unstructured};
use crate::effects::{draw, Errors};
use crate::gaussian::GaussianBatch;
use crate::spec::Backend;
use case::{Case, Extras, Kind, Kind::*};
use faer::Mat;
use proflik_model::{Batch, Bounds, Likelihood, Random};
use std::sync::Arc;

const BACKENDS: [Backend; 2] = [Backend::Dense, Backend::Sparse];

fn open(case: &Case, reml: bool, backend: Backend) -> GaussianBatch<'_> {
    GaussianBatch::open(case.model(reml, backend)).unwrap().unwrap()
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
    let mut random = Random::new(1);
    for (backend, reml) in
        BACKENDS.into_iter().flat_map(|backend| [(backend, true), (backend, false)])
    {
        let batch = open(case, reml, backend);
        let mut likelihood = batch.likelihood(0).unwrap();
        for x in points {
            println!("{backend:?}, REML {reml}, at {x:?}");
            let truth = case.truth(x, reml);
            assert_near(likelihood.value(x).unwrap(), truth.value, tolerance);
            let direction = Vec::from_iter(x.iter().map(|_| random.normal()));
            let found = dot(&gradient(&mut *likelihood, x), &direction);
            assert_near(found, case.slope(x, &direction, reml), 1e-6 + 1e3 * tolerance);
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

/// Any mix of kernels, designs, members, traits, gaps, weights, strata and fixed parameters.
fn random_case(seed: u64) -> Case {
    let random = &mut Random::new(seed);
    let all = [Animal, Group, Markers(100), Banded, Inverse, Maternal];
    // A third of the cases suit the spectral back end.
    let spectral = seed.is_multiple_of(3);
    let kinds =
        if spectral { [Markers(100), Group] } else { [(); 2].map(|()| all[random.below(6)]) };
    let mut case = Case::new(&kinds, 44, 1 + random.below(3), 0.1 * random.below(3) as f64, seed);
    let mut flip = || random.below(2) == 1;
    for term in usize::from(spectral)..2 {
        case.extend(
            term,
            Extras { slope: flip(), partner: flip() && flip(), diagonal: flip() && flip() },
        );
    }
    if !spectral && flip() {
        case.weigh();
    }
    if !spectral && flip() {
        case.stratify();
    }
    if flip() {
        case.coefficients = vec![(case.y.ncols() - 1, 3), (0, 1)];
    }
    case
}

/// With `singular`, a third of the random terms' parameters are on a bound.
fn random_point(case: &Case, singular: bool, random: &mut Random) -> Vec<f64> {
    let mut x = Vec::new();
    for block in case.blocks() {
        let count = pairs(block.structure.rows()).count();
        for (index, (a, b)) in pairs(block.structure.rows()).enumerate() {
            let on_bound = singular && block.term + 1 < case.terms.len() && random.below(3) == 0;
            let limit = if index + 1 == count { 1.0 } else { std::f64::consts::FRAC_PI_2 };
            x.push(match (a == b, on_bound) {
                (true, true) => 0.0,
                (true, false) => 0.5 + random.uniform(),
                (false, true) => limit * random.normal().signum(),
                (false, false) => 1.2 * random.uniform() - 0.6,
            });
        }
    }
    x.extend(case.coefficients.iter().map(|_| random.normal()));
    x
}

#[test]
fn random_models_match_the_dense_formula_at_singular_matrices_too() {
    for seed in 0..60 {
        let (case, random) = (random_case(seed), &mut Random::new(seed));
        let points = [false, true].map(|singular| random_point(&case, singular, random));
        check(&case, &[&points[0], &points[1]], 1e-8);
        let parameters = case.parameters();
        for point in points.map(|x| parameters.to_point(&x)) {
            let back = parameters.to_point(&parameters.at_point(&point));
            back.iter().zip(&point).for_each(|(&back, &entry)| assert_near(back, entry, 1e-6));
        }
    }
}

#[test]
fn draws_have_the_covariance_of_the_model() {
    for seed in 0..12 {
        let mut case = random_case(seed);
        case.coefficients.clear();
        let (x, seen) = (random_point(&case, true, &mut Random::new(seed)), case.observations());
        let blocks = case.blocks();
        let count: usize = blocks
            .iter()
            .map(|block| block.structure.rows() * case.terms[block.term].matrix.ncols())
            .sum();
        // A draw is linear in its normals, so unit vectors give a root of its covariance.
        let units = Vec::from_iter((0..count * count).map(|k| f64::from(k / count == k % count)));
        let drawn = draw(&case.model(true, Backend::Sparse), &x, &units).unwrap();
        let (records, traits) = case.y.shape();
        let root = Mat::from_fn(seen.len(), count, |o, j| {
            drawn[(j * traits + seen[o].0) * records + seen[o].1]
        });
        assert_near((&root * root.transpose() - case.variance(&x)).norm_max(), 0.0, 1e-6);
    }
}

#[test]
fn predicted_values_stay_within_their_tolerance() {
    let mut case = Case::new(&[Animal, Group], 700, 1, 0.0, 3);
    case.coefficients = vec![(0, 1)];
    let (batch, mut random) = (open(&case, true, Backend::Sparse), Random::new(0));
    let (mut fitted, mut exact) = (batch.likelihood(0).unwrap(), batch.likelihood(0).unwrap());
    let top = exact.value(&[0.1, 0.02, 0.9, 0.0]).unwrap();
    for _ in 0..300 {
        let x = [
            0.3 * random.uniform(),
            0.05 * random.uniform(),
            0.8 + 0.2 * random.uniform(),
            0.05 * random.normal(),
        ];
        gradient(&mut *fitted, &x);
        let value = exact.value(&x).unwrap();
        assert_near(fitted.value(&x).unwrap() - top, value - top, 2e-5);
    }
    assert!(fitted.evaluations() < 64 && exact.evaluations() > 300, "{}", fitted.evaluations());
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
        assert_near(
            gradient(&mut *likelihood, &x)[1],
            case.slope(&x, &[0.0, 1.0, 0.0], true),
            1e-7,
        );
        likelihood.information(&x, &mut information).unwrap();
        let residual = truth.projected.transpose() * &truth.projection * &truth.projected;
        assert_near(information[8], 0.5 * residual[(0, 0)], 1e-9);
    }
    assert_eq!(likelihood.evaluations(), 1);
}

#[test]
fn estimates_and_predictions_match_the_dense_formulas() {
    for seed in 0..20 {
        let case = random_case(seed);
        let x = &random_point(&case, seed % 2 == 0, &mut Random::new(seed));
        let (truth, size) = (case.truth(x, true), case.terms[0].matrix.ncols());
        for backend in BACKENDS.into_iter().chain([Backend::Iterative]) {
            let batch =
                GaussianBatch::for_estimates(case.model(false, backend), Some(0), true).unwrap();
            for (trait_index, fixed) in batch.fixed_effects(0, x).unwrap().iter().enumerate() {
                assert_eq!(fixed.columns.len(), 5);
                for (index, j) in fixed.columns.iter().map(|j| 5 * trait_index + j).enumerate() {
                    assert_near(fixed.estimates[index], truth.coefficients[(j, 0)], 1e-8);
                    assert_near(fixed.variances[index], truth.covariance[(j, j)], 1e-8);
                }
            }
            let expected = truth.covariance.col_iter().flat_map(|column| column.iter());
            batch
                .fixed_covariance(0, x)
                .unwrap()
                .into_iter()
                .zip(expected)
                .for_each(|(a, &b)| assert_near(a, b, 1e-8));
            let mut found = batch.predictions(0, x, 0, None, Errors::All).unwrap().into_iter();
            for (index, block) in
                case.blocks().iter().enumerate().filter(|(_, block)| block.term == 0)
            {
                let (z, prior) = case.dense_block(index, x);
                let with = &prior * z.transpose();
                let (estimates, explained) =
                    (&with * &truth.projected, &with * &truth.projection * with.transpose());
                for row in 0..block.structure.rows() {
                    let found = found.next().unwrap();
                    for (level, j) in (row * size..).take(size).enumerate() {
                        assert_near(found.estimates[level], estimates[(j, 0)], 1e-8);
                        assert_near(found.errors[level], prior[(j, j)] - explained[(j, j)], 1e-8);
                        assert_near(found.variances[level], prior[(j, j)], 1e-12);
                    }
                }
            }
        }
    }
}

#[test]
fn a_grossly_indefinite_matrix_and_a_job_too_large_are_refused() {
    let mut case = Case::new(&[Markers(20), Group], 40, 1, 0.0, 10);
    for backend in BACKENDS {
        let mut model = case.model(true, backend);
        model.resources.memory = 1e-6;
        assert_eq!(GaussianBatch::open(model).err().unwrap().kind(), "memory");
    }
    (0..65).for_each(|i| case.terms[0].matrix[(i, i)] -= 25.0);
    for backend in BACKENDS {
        let error = GaussianBatch::open(case.model(true, backend)).err().unwrap();
        assert!(error.to_string().contains("-25.0"), "{error}");
    }
}

#[test]
fn a_structure_with_fewer_parameters_than_entries_gives_the_same_likelihood_on_its_matrices() {
    let mut case = Case::new(&[Animal], 44, 3, 0.1, 3);
    case.coefficients.push((1, 0));
    let (x, rest) = ([0.4, 0.7], [1.0, 1.2, 0.9, 0.2, -0.1, 0.3, 0.5]);
    let fewer = |x: &[f64]| [x, &rest].concat();
    let whole = |x: &[f64]| {
        let covariance = Small::from_fn(3, 3, |a, b| x[0] + f64::from(a == b) * x[1]);
        [Unstructured::new(3).parameters(&covariance), rest.to_vec()].concat()
    };
    for backend in BACKENDS {
        let mut model = case.model(true, backend);
        model.covariances[0].structure = Arc::new(Exchangeable(3));
        model.bounds = Bounds::uniform(9, f64::NEG_INFINITY, f64::INFINITY);
        let batch = GaussianBatch::open(model).unwrap().unwrap();
        let mut likelihood = batch.likelihood(0).unwrap();
        let truth = |x: &[f64]| case.truth(&whole(x), true).value;
        assert_near(likelihood.value(&fewer(&x)).unwrap(), truth(&x), 1e-9);
        let slope = (truth(&[x[0] + 1e-5, x[1]]) - truth(&[x[0] - 1e-5, x[1]])) / 2e-5;
        assert_near(gradient(&mut *likelihood, &fewer(&x))[0], slope, 1e-6);
        let start = likelihood.start().unwrap();
        assert!(start.len() == 9 && likelihood.value(&start).unwrap().is_finite());
    }
}
