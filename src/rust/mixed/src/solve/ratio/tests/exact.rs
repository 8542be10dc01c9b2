use super::*;
use proflik_model::Batch;

fn law(case: &Case) -> ExactLaw {
    ExactLaw::new(&case.with_problem(|problem| problem.eigenvalues(0)).unwrap())
}

#[test]
fn draws_depend_on_the_seed_and_not_on_the_threads() {
    let law = law(&Case::random(30, 40, 1, true, 1));
    let draw = |seed, threads| law.deviances(&[0.0, 0.5], 500, seed, threads).unwrap();
    assert_eq!(draw(7, 1), draw(7, 3));
    assert_ne!(draw(7, 1), draw(1 << 40, 1));
}

#[test]
fn spectral_draws_are_distributed_as_the_deviances_of_simulated_traits() {
    const DRAWS: usize = 6000;
    for (reml, markers, h2) in [(true, 30, 0.0), (false, 30, 0.8), (true, 4, 0.4)] {
        let mut case = Case::random(20, markers, 1, reml, 2);
        let scale = (0..20).map(|i| case.k[(i, i)]).sum::<f64>() / 20.0;
        let truth = [h2 / scale, 1.0 - h2];
        let v = (&case.k * truth[0] + Mat::<f64>::identity(20, 20) * truth[1]).llt(Side::Lower);
        let mut random = Random::new(3);
        case.y = v.unwrap().L() * Mat::from_fn(20, DRAWS, |_, _| random.normal());
        let deviance = |batch: &DenseBatch, index| {
            let mut likelihood = batch.likelihood(index).unwrap();
            let start = likelihood.start().unwrap();
            let freedom = if reml { 17.0 } else { 20.0 };
            let [one, two] = [1.0, 2.0].map(|t| likelihood.value(&truth.map(|v| t * v)).unwrap());
            let total = (4.0 * (two - one) + 2.0 * freedom * 2f64.ln()) / freedom;
            let null = likelihood.value(&truth.map(|v| total * v)).unwrap();
            2.0 * (likelihood.value(&start).unwrap() - null)
        };
        let all = |batch: &DenseBatch| (0..DRAWS).map(|i| deviance(batch, i)).collect::<Vec<_>>();
        let fitted = case.with_batch(Reduction::Spectrum, all).unwrap();
        let drawn = law(&case).deviances(&[h2], 5 * DRAWS, 4, 1).unwrap();
        for cut in [0.01, 0.5, 2.0, 4.0] {
            let above = |d: &[f64]| d.iter().filter(|&&d| d > cut).count() as f64 / d.len() as f64;
            let p = above(&drawn);
            assert_near(above(&fitted), p, 4.0 * (p * (1.0 - p) / DRAWS as f64).sqrt());
        }
    }
}

#[test]
fn knots_run_from_zero_to_one() {
    for markers in [3, 500] {
        let knots = law(&Case::random(200, markers, 1, true, 5)).knots();
        assert_eq!((knots[0], knots[knots.len() - 1]), (0.0, 1.0));
        assert!(knots.windows(2).all(|pair| pair[0] < pair[1] && pair[1] - pair[0] < 0.11));
        assert!(knots.len() < 50);
    }
}
