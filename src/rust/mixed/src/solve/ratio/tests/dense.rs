use super::*;
use proflik_model::{Batch, Likelihood};

const BOTH: [Reduction; 2] = [Reduction::Band, Reduction::Spectrum];

fn check_values(case: &Case, points: &[[f64; 2]]) {
    for how in BOTH {
        let check = |batch: &DenseBatch| {
            let mut likelihood = batch.likelihood(0).unwrap();
            let start = likelihood.start().unwrap();
            let top = case.formula([start[0], start[1].max(1e-9)]);
            for point in points {
                let expected = case.formula(*point);
                assert!(expected < top + 1e-7);
                assert_near(
                    likelihood.value(point).unwrap(),
                    expected,
                    1e-6 * (1.0 + top - expected),
                );
            }
        };
        case.with_batch(how, check).unwrap();
    }
}

#[test]
fn values_match_the_dense_formula_with_either_variance_at_zero() {
    for (seed, (size, families)) in
        [(12, 1), (70, 1), (150, 1), (150, 2), (90, 40)].iter().enumerate()
    {
        for reml in [true, false] {
            let case = Case::random(*size, 2 * size, *families, reml, seed as u64);
            check_values(&case, &[[0.4, 1.0], [0.0, 2.0], [1.0, 0.0], [0.01, 3.0], [2.0, 0.01]]);
        }
    }
}

#[test]
fn singular_matrices_repeats_and_subsets_match_the_dense_formula() {
    for seed in 0..8 {
        let mut case = Case::random(130, [5, 300][seed % 2], 1 + seed % 3, seed < 4, seed as u64);
        let mut random = Random::new(seed as u64);
        case.levels.iter_mut().for_each(|level| *level = random.below(100) as i32);
        check_values(&case, &[[0.4, 1.0], [0.0, 2.0], [0.01, 3.0], [2.0, 0.01]]);
        for how in BOTH {
            let at_zero = case.with_batch(how, |b| b.likelihood(0).unwrap().value(&[1.0, 0.0]));
            assert_eq!(at_zero, Ok(Ok(f64::NEG_INFINITY)));
        }
    }
}

fn gradient(likelihood: &mut dyn Likelihood, at: [f64; 2]) -> [f64; 2] {
    let mut gradient = [f64::NAN; 2];
    likelihood.gradient(&at, &mut gradient).unwrap();
    gradient
}

#[test]
fn derivatives_match_differences_of_the_dense_formula() {
    for (how, reml) in BOTH.into_iter().zip([true, false]) {
        let case = Case::random(80, 100, 1, reml, 3);
        let check = |batch: &DenseBatch| {
            let (mut likelihood, at) = (batch.likelihood(0).unwrap(), [0.5, 0.8]);
            let mut information = [f64::NAN; 4];
            likelihood.information(&at, &mut information).unwrap();
            for i in 0..2 {
                let [up, down] =
                    [1e-4, -1e-4].map(|h| [0, 1].map(|j| at[j] + h * f64::from(i == j)));
                let slope = (case.formula(up) - case.formula(down)) / 2e-4;
                assert_near(gradient(&mut *likelihood, at)[i], slope, 1e-5);
                let (up, down) = (gradient(&mut *likelihood, up), gradient(&mut *likelihood, down));
                (0..2).for_each(|j| {
                    assert_near(information[2 * i + j], (down[j] - up[j]) / 2e-4, 1e-4)
                });
            }
        };
        case.with_batch(how, check).unwrap();
    }
}

#[test]
fn four_relatives_give_the_known_figures() {
    let case = Case {
        k: Mat::from_fn(4, 4, |i, j| if i == j { 1.0 } else { 0.5 }),
        levels: vec![1, 2, 3, 4],
        x: Mat::ones(4, 1),
        y: Mat::from_fn(4, 1, |i, _| (i % 2) as f64),
        reml: false,
    };
    for how in BOTH {
        let check = |batch: &DenseBatch| {
            let mut likelihood = batch.likelihood(0).unwrap();
            let start = likelihood.start().unwrap();
            assert_eq!(start[0], 0.0);
            assert_near(start[1], 0.25, 1e-12);
            assert_near(likelihood.value(&start).unwrap(), -2.9031654, 1e-7);
            assert_near(likelihood.value(&[0.1, 0.4]).unwrap(), -3.3737122, 1e-7);
            assert_near(likelihood.value(&[1.8, 0.0]).unwrap(), -4.8253076, 1e-7);
            assert_near(gradient(&mut *likelihood, [1.8, 0.0])[1], -1.160, 1e-3);
        };
        case.with_batch(how, check).unwrap();
    }
}

#[test]
fn the_starts_hold_every_maximum_of_small_samples() {
    let mut doubles = 0;
    for seed in 0..300 {
        let case = Case::random(8, 9, 1, seed % 2 == 0, seed);
        let check = |batch: &DenseBatch| {
            let mut likelihood = batch.likelihood(0).unwrap();
            let start = likelihood.start().unwrap();
            let top = likelihood.value(&start).unwrap();
            doubles += likelihood.other_starts().unwrap().unwrap().len() / 2;
            for (i, j) in (0..=30).flat_map(|i| (-8..8).map(move |j| (i, j))) {
                let (share, total) = (f64::from(i) / 30.0, 1.3f64.powi(j));
                let point = [total * share / 2.5, total * (1.0 - share)];
                assert!(likelihood.value(&point).unwrap() < top + 1e-6);
            }
        };
        case.with_batch(BOTH[(seed / 2 % 2) as usize], check).unwrap();
    }
    assert!(doubles > 10);
}

#[test]
fn a_centred_matrix_has_a_hidden_spike_under_ml_and_a_legal_end_under_reml() {
    let ml = Case::random(150, 200, 1, false, 1).centred();
    let reml = Case { reml: true, ..ml.clone() };
    check_values(&ml, &[[0.4, 1.0], [1.0, 0.1]]);
    for how in BOTH {
        let check = |batch: &DenseBatch| {
            let mut likelihood = batch.likelihood(0).unwrap();
            let start = likelihood.start().unwrap();
            let top = likelihood.value(&start).unwrap();
            assert_eq!(likelihood.caveats()[0].check, "spike");
            for residual in [1e-3, 1e-9, 1e-300, 0.0] {
                assert!(likelihood.value(&[1.5, residual]).unwrap() < top);
            }
        };
        ml.with_batch(how, check).unwrap();
        let at_zero = reml.with_batch(how, |b| b.likelihood(0).unwrap().value(&[1.5, 0.0]));
        assert_near(at_zero.unwrap().unwrap(), reml.formula([1.5, 1e-8]), 1e-3);
    }
}

#[test]
fn a_spike_without_a_regular_maximum_is_refused() {
    let mut case = Case::random(40, 400, 1, false, 2).centred();
    case.y = &case.k * (&case.k * &case.y);
    for how in BOTH {
        let error =
            case.with_batch(how, |b| b.likelihood(0).unwrap().start()).unwrap().unwrap_err();
        assert!(error.to_string().contains("REML"));
    }
}

#[test]
fn an_indefinite_matrix_is_fitted_unless_it_is_far_from_definite() {
    for (how, reml) in BOTH.into_iter().flat_map(|how| [(how, true), (how, false)]) {
        let mut case = Case::random(100, 20, 1, reml, 4).centred();
        case.k = Mat::from_fn(100, 100, |i, j| f64::from(case.k[(i, j)] as f32));
        check_values(&case, &[[0.4, 1.0]]);
        case.k -= Mat::<f64>::identity(100, 100) * 0.25;
        check_values(&case, &[[0.4, 1.0], [3.9, 1.0]]);
        case.k -= Mat::<f64>::from_fn(100, 100, |i, j| f64::from(i / 2 == j / 2 && i != j)) * 40.0;
        let error = case.with_batch(how, |_| ()).unwrap_err();
        assert_eq!(error.kind(), "indefinite");
        assert!(error.to_string().contains("-40."), "{error}");
    }
}

#[test]
fn traits_with_gaps_match_their_own_analyses_and_bad_ones_fail_alone() {
    let mut whole = Case::random(60, 80, 1, true, 5);
    // The last fixed effect is aliased once the first ten records are gone.
    (10..60).for_each(|i| whole.x[(i, 2)] = 3.0);
    let part = Case {
        levels: whole.levels[10..].to_vec(),
        x: whole.x.get(10.., ..2).to_owned(),
        y: whole.y.get(10.., ..).to_owned(),
        ..whole.clone()
    };
    let y = Mat::from_fn(60, 6, |i, j| match j {
        0 | 5 if i < 10 => f64::NAN,
        1 => 7.0,
        2 => f64::NAN,
        3 if i == 0 => f64::INFINITY,
        _ => whole.y[(i, 0)],
    });
    for how in BOTH {
        let check = |batch: &DenseBatch| {
            let value = |index| batch.likelihood(index)?.value(&[0.3, 0.9]);
            assert_near(value(4).unwrap(), whole.formula([0.3, 0.9]), 1e-7);
            for index in [0, 5] {
                assert_near(value(index).unwrap(), part.formula([0.3, 0.9]), 1e-7);
            }
            (1..4).for_each(|i| assert_eq!(value(i).unwrap_err().kind(), "response"));
        };
        Case { y: y.clone(), ..whole.clone() }.with_batch(how, check).unwrap();
    }
}

#[test]
fn a_job_over_the_memory_limit_is_refused() {
    Case::random(300, 10, 1, true, 6).with_problem(|mut problem| {
        problem.resources.memory = 1e-4;
        assert_eq!(DenseBatch::open(problem).err().unwrap().kind(), "memory");
    });
}
