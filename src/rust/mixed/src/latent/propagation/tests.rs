//! Records, pairs and sibships, against sums over fine grids.

use super::law::{pair_of_categories, Law, Normal, Outcome};
use super::margins::threshold_density;
use super::points::Points;
use super::Latent;
use crate::algebra::sparse::Compressed;
use crate::covariance::Unstructured;
use crate::kernel::relation::Entries;
use crate::kernel::Source;
use crate::latent::normal::log_density;
use crate::resources::Resources;
use crate::spec::family::{Family, Link, Sampling};
use crate::spec::response::by_columns;
use crate::spec::{Backend, Covariance, Model, RandomTerm};
use proflik_model::{Bounds, Random};
use std::sync::Arc;

const LINKS: [Link; 4] = [Link::Probit, Link::Logit, Link::Cloglog, Link::Log];

fn law(link: Link) -> Law<'static> {
    let noise = link.variance();
    Law { link, unit: 1.0, noise, overdispersion: 0.0, thresholds: &[], first_threshold: 0 }
}

/// The mean of a function of a normal variable.
fn mean_over(Normal { mean, variance }: Normal, step: f64, at: impl Fn(f64) -> f64) -> f64 {
    let nodes = (0..(18.0 / step) as usize).map(|k| k as f64 * step - 9.0);
    nodes.map(|z| step * log_density(z).exp() * at(mean + variance.sqrt() * z)).sum()
}

fn probability(link: Link, outcome: &Outcome, predictor: f64) -> f64 {
    law(link).given(outcome, predictor).log.exp()
}

#[test]
fn a_record_has_its_probability_and_slopes_at_any_variance() {
    for link in LINKS {
        for (value, trials) in [(0.0, 1.0), (1.0, 1.0), (0.0, 20.0), (7.0, 20.0), (20.0, 20.0)] {
            for (mean, variance) in [(0.3, 0.01), (-2.0, 1.0), (1.0, 8.0), (-6.0, 300.0)] {
                let outcome = Outcome::new(0, link, value, trials);
                let found = |mean| law(link).tilted(&outcome, Normal { mean, variance });
                let exact = mean_over(Normal { mean, variance }, 2e-3, |at| {
                    probability(link, &outcome, at)
                });
                let (here, above, below) = (found(mean), found(mean + 1e-3), found(mean - 1e-3));
                let case = format!("{link:?} {value} of {trials} at {mean}, {variance}");
                assert!((here.log - exact.ln()).abs() < 1e-6, "{case}");
                let differences = [above.log - below.log, above.slopes[0] - below.slopes[0]];
                for (slope, difference) in here.slopes.iter().zip(differences) {
                    assert!(
                        (slope - difference / 2e-3).abs() < 1e-4 * (1.0 + slope.abs()),
                        "{case}"
                    );
                }
            }
        }
    }
}

#[test]
fn two_categories_have_their_joint_probability() {
    let predictors = [Normal { mean: -1.0, variance: 3.0 }, Normal { mean: 0.5, variance: 3.0 }];
    for link in [Link::Probit, Link::Logit] {
        for (values, covariance) in [([1.0, 1.0], 2.9), ([0.0, 1.0], 1.5), ([1.0, 0.0], 0.3)] {
            let outcomes = values.map(|value| Outcome::new(0, link, value, 1.0));
            let given = |side: usize, shared: f64| {
                let left =
                    Normal { mean: predictors[side].mean + shared, variance: 3.0 - covariance };
                mean_over(left, 0.1, |at| probability(link, &outcomes[side], at))
            };
            let exact = mean_over(Normal { mean: 0.0, variance: covariance }, 0.1, |u| {
                given(0, u) * given(1, u)
            });
            let found =
                pair_of_categories([law(link); 2], outcomes.each_ref(), predictors, covariance);
            assert!((found - exact.ln()).abs() < 5e-4, "{link:?} {values:?}");
        }
    }
}

#[test]
fn a_liability_has_its_density_at_a_threshold() {
    for link in [Link::Probit, Link::Logit, Link::Cloglog] {
        for (share, mean) in [(0.05, -1.5), (0.5, 0.8), (0.95, -2.0)] {
            let (unit, success) =
                (f64::sqrt(share / link.variance()), Outcome::new(0, link, 1.0, 1.0));
            let above = |mean| {
                mean_over(Normal { mean, variance: 1.0 - share }, 0.01, |at| {
                    probability(link, &success, at / unit)
                })
            };
            let density = (above(mean + 1e-4) - above(mean - 1e-4)) / 2e-4;
            assert!(
                (threshold_density(link, above(mean), share) / density - 1.0).abs() < 1e-5,
                "{link:?}"
            );
        }
    }
}

const SIBSHIPS: usize = 12;
const SIBS: usize = 6;
const RECORDS: usize = SIBSHIPS * SIBS;

/// Opens sibships whose intercept is a parameter, and which have these correlations by distance.
fn with_sibships<T>(
    link: Link,
    y: &[f64],
    related: fn(usize) -> f64,
    backend: Backend,
    body: impl Fn(&Latent) -> T,
) -> T {
    let entry = |k: usize| {
        let (i, j) = (k / RECORDS, k % RECORDS);
        f64::from(i / SIBS == j / SIBS) * related(i.abs_diff(j))
    };
    let (matrix, ones, zeros) =
        (Vec::from_iter((0..RECORDS * RECORDS).map(entry)), [1.0; RECORDS], [0.0; RECORDS]);
    let (rows, levels) = (Vec::from_iter(0..RECORDS as i32), Vec::from_iter(1..=RECORDS as i32));
    let sources = [Source::Matrix(Entries::dense(&matrix, RECORDS)), Source::Records(None)];
    let block = |term| Covariance {
        term,
        columns: vec![0],
        traits: vec![0],
        structure: Arc::new(Unstructured::new(1)),
    };
    let sampling = Sampling {
        link,
        categories: 2,
        is_overdispersed: true,
        trials: &ones,
        offsets: &zeros,
        probands: &[0; RECORDS],
        margins: 0,
    };
    let model = Model {
        y: by_columns(y, 1),
        designs: vec![Compressed { starts: &[0, RECORDS as i32], rows: &rows, values: &ones }],
        families: vec![Family::Latent(sampling)],
        terms: sources
            .map(|source| RandomTerm { source, members: vec![&levels], design: None })
            .into(),
        covariances: vec![block(0), block(1)],
        coefficients: vec![(0, 0)],
        bounds: Bounds::uniform(3, f64::NEG_INFINITY, f64::INFINITY),
        reml: false,
        backend: Some(backend),
        probes: &[],
        centres: &[],
        was_exact: false,
        resources: Resources { threads: 1, memory: 1.0 },
    };
    body(&Latent::open(model).unwrap())
}

/// Most sibships have no events, and a few have many.
fn rare_events() -> Vec<f64> {
    let mut random = Random::new(3);
    (0..RECORDS)
        .map(|i| f64::from(random.uniform() < if i < 3 * SIBS { 0.6 } else { 0.03 }))
        .collect()
}

#[test]
fn full_sibs_have_their_exact_likelihood_on_both_back_ends() {
    let (y, full_sibs) = (rare_events(), |distance| if distance == 0 { 1.0 } else { 0.5 });
    for (link, x) in
        LINKS.into_iter().flat_map(|link| [(link, [1.0, 0.0, -2.0]), (link, [8.0, 0.5, -4.0])])
    {
        let sibship = |values: &[f64]| {
            let given = |mean: f64| {
                let each = [0.0, 1.0].map(|value| {
                    let left = Normal { mean, variance: x[0] / 2.0 + x[1] };
                    mean_over(left, 0.1, |at| {
                        probability(link, &Outcome::new(0, link, value, 1.0), at)
                    })
                });
                values.iter().map(|&value| each[value as usize]).product::<f64>()
            };
            mean_over(Normal { mean: x[2], variance: x[0] / 2.0 }, 0.1, given).ln()
        };
        let exact: f64 = y.chunks(SIBS).map(sibship).sum();
        for backend in [Backend::Dense, Backend::Sparse] {
            let found = with_sibships(link, &y, full_sibs, backend, |model| {
                Points::new(model).point(&x).unwrap()[0]
            });
            assert!(
                (found - exact).abs() < 0.01,
                "{link:?} {backend:?} {x:?}: {found}, not {exact}"
            );
        }
    }
}

#[test]
fn the_check_finds_the_error_along_a_chain() {
    const NEXT: f64 = 0.9;
    let (y, points) = (rare_events(), [vec![0.5, 0.0, -1.0], vec![60.0, 0.0, -9.0]]);
    // The chain is Markov, so a forward pass over a grid gives its likelihood.
    let exact = |x: &[f64]| {
        let grid = Vec::from_iter((-300..=300).map(|k| 0.02 * f64::from(k)));
        let (spread, mut total) = ((1.0 - NEXT * NEXT).sqrt(), 0.0);
        for values in y.chunks(SIBS) {
            let mut masses = Vec::from_iter(grid.iter().map(|&z| 0.02 * log_density(z).exp()));
            for &value in values {
                let outcome = Outcome::new(0, Link::Probit, value, 1.0);
                let seen = |(mass, z): (&f64, &f64)| {
                    mass * probability(Link::Probit, &outcome, x[2] + x[0].sqrt() * z)
                };
                let seen = Vec::from_iter(masses.iter().zip(&grid).map(seen));
                let moved = |to: &f64| -> f64 {
                    let step = |(mass, from): (&f64, &f64)| {
                        mass * log_density((to - NEXT * from) / spread).exp()
                    };
                    seen.iter().zip(&grid).map(step).sum::<f64>() * 0.02 / spread
                };
                masses = grid.iter().map(moved).collect();
            }
            total += masses.iter().sum::<f64>().ln();
        }
        total
    };
    with_sibships(
        Link::Probit,
        &y,
        |distance| NEXT.powi(distance as i32),
        Backend::Dense,
        |model| {
            let [first, other] =
                points.each_ref().map(|x| exact(x) - Points::new(model).point(x).unwrap()[0]);
            let found = model.errors(&points).unwrap()[0];
            assert!((found - (other - first).abs()).abs() < 0.12, "{found}, not {}", other - first);
        },
    );
}
