use super::*;
use crate::algebra::small::pairs;
use proflik_model::{Bounds, Random};

/// One variance and one covariance for all rows: fewer parameters than entries.
pub struct Exchangeable(pub usize);

impl Structure for Exchangeable {
    fn rows(&self) -> usize {
        self.0
    }

    fn roles(&self) -> &[Role] {
        &[Role::Variance(0), Role::Variance(0)]
    }

    fn names(&self, _: &Labels) -> Vec<String> {
        vec!["common".into(), "specific".into()]
    }

    fn bounds(&self) -> Bounds {
        Bounds::uniform(2, 0.0, f64::INFINITY)
    }

    fn fill_entries(&self, x: &[f64], entries: &mut [f64]) {
        let entry = |(a, b)| x[0] + f64::from(a == b) * x[1];
        entries.copy_from_slice(&Vec::from_iter(pairs(self.0).map(entry)));
    }

    fn parameters(&self, covariance: &Small) -> Vec<f64> {
        let common = covariance[(0, 1)].max(0.0);
        vec![common, (covariance.diagonal().mean() - common).max(0.0)]
    }

    fn jacobian(&self, _: &[f64]) -> Small {
        Small::from_fn(pairs(self.0).count(), 2, |entry, j| f64::from(j == 0 || entry < self.0))
    }

    fn is_in_entries(&self) -> bool {
        true
    }

    fn curvature(&self, _: &[f64], _: &[f64]) -> Small {
        Small::zeros(2, 2)
    }
}

/// Blocks of each kind, and a point inside their bounds with one further parameter.
fn random_case(random: &mut Random) -> (Parameters, Vec<f64>) {
    let unstructured = |rows| Arc::new(Unstructured::new(rows)) as Arc<dyn Structure>;
    let first = unstructured(1 + random.below(4));
    let parameters = Parameters::new([first, Arc::new(Exchangeable(3)), unstructured(2)]);
    let value = |(_, role)| match role {
        Role::Variance(_) | Role::Deviation(_) => 0.2 + random.uniform(),
        _ => 1.8 * random.uniform() - 0.9,
    };
    let x = parameters.roles().map(value).chain([7.0]).collect();
    (parameters, x)
}

fn central_difference(x: &[f64], index: usize, function: impl Fn(&[f64]) -> Vec<f64>) -> Vec<f64> {
    let [above, below] = [1e-6, -1e-6].map(|step| {
        let mut moved = x.to_vec();
        moved[index] += step;
        function(&moved)
    });
    above.iter().zip(below).map(|(above, below)| (above - below) / 2e-6).collect()
}

fn assert_close(found: &[f64], expected: &[f64]) {
    assert_eq!(found.len(), expected.len());
    let is_close = |(a, b): (&f64, &f64)| (a - b).abs() < 1e-6 * (1.0 + b.abs());
    assert!(found.iter().zip(expected).all(is_close), "{found:?} {expected:?}");
}

#[test]
fn parameters_give_definite_matrices_and_come_back_from_them() {
    let mut random = Random::new(1);
    for _ in 0..100 {
        let (parameters, x) = random_case(&mut random);
        let point = parameters.to_point(&x);
        assert!(parameters.covariances(&point).into_iter().all(|all| all.cholesky().is_some()));
        assert_close(&parameters.at_point(&point), &x[..parameters.count()]);
    }
}

#[test]
fn derivatives_match_differences() {
    let mut random = Random::new(2);
    for _ in 0..30 {
        let (parameters, x) = random_case(&mut random);
        let score =
            nalgebra::DVector::from_fn(parameters.entry_count() + 1, |_, _| random.normal());
        let (jacobian, curvature) =
            (parameters.jacobian(&x), parameters.curvature(&x, score.as_slice()));
        let gradient = |x: &[f64]| parameters.jacobian(x).tr_mul(&score).data.into();
        for j in 0..x.len() {
            assert_close(
                jacobian.column(j).as_slice(),
                &central_difference(&x, j, |x| parameters.reported(x)),
            );
            assert_close(curvature.column(j).as_slice(), &central_difference(&x, j, gradient));
        }
        for block in &parameters.blocks {
            let slopes = block
                .parameters
                .clone()
                .flat_map(|j| central_difference(&x, j, |x| block.log_cholesky(x).0));
            assert_close(&block.log_cholesky(&x).1, &Vec::from_iter(slopes));
        }
    }
}

/// Each structure that is not in entries, with any specific variances, and a point within its bounds.
fn structured_case(random: &mut Random) -> (Parameters, Vec<f64>) {
    let (rows, factors) = (6, 1 + random.below(3));
    let anchors = [4, 0, 3][..factors].to_vec();
    let mut all: Vec<Arc<dyn Structure>> =
        vec![Arc::new(Loadings::new(rows, anchors, random.below(2) == 0))];
    all.extend((0..rows).map(|_| Arc::new(Unstructured::new(1)) as _));
    for pattern in [Pattern::Independent, Pattern::Exchangeable, Pattern::Serial] {
        all.push(Arc::new(Patterned::new(4, pattern, random.below(2) == 0, Vec::new())));
    }
    let mut x = Vec::new();
    for Bounds { lower, upper } in all.iter().map(|structure| structure.bounds()) {
        let inside = |(lower, upper): (f64, f64)| {
            lower.max(-1.0) + (0.1 + 0.8 * random.uniform()) * (upper.min(1.0) - lower.max(-1.0))
        };
        x.extend(lower.into_iter().zip(upper).map(inside));
    }
    (Parameters::new(all), x)
}

#[test]
fn structures_come_back_from_their_points_and_match_differences() {
    let mut random = Random::new(3);
    for _ in 0..30 {
        let (parameters, x) = structured_case(&mut random);
        let (point, jacobian) = (parameters.to_point(&x), parameters.jacobian(&x));
        // Several sets of angles give one direction.
        assert_close(&parameters.to_point(&parameters.at_point(&point)), &point);
        for j in 0..x.len() {
            assert_close(
                jacobian.column(j).as_slice(),
                &central_difference(&x, j, |x| parameters.to_point(x)),
            );
        }
        for (k, block) in parameters.blocks.iter().enumerate() {
            let d = Small::from_fn(block.rows(), block.rows(), |_, _| random.normal());
            let trace = |point: &[f64]| vec![parameters.covariances(point)[k].dot(&d)];
            let expected = block.entries.clone().flat_map(|j| central_difference(&point, j, trace));
            assert_close(&block.slopes(&point, &d), &Vec::from_iter(expected));
        }
    }
}
