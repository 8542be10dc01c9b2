use super::matern::Matern;
use super::*;
use crate::algebra::small::Small;
use proflik_model::Random;

const POSITIONS: usize = 14;

/// Two patches of scattered plots, whose variance follows a covariate.
fn case(second: Law, random: &mut Random) -> (Arc<Lattice>, Vec<i32>, Vec<f64>) {
    let patches = Vec::from_iter((0..POSITIONS).map(|row| row as i32 % 2));
    let mut columns = Vec::from_iter((0..2 * POSITIONS).map(|_| random.below(6) as f64));
    columns.extend(patches.iter().map(|&patch| f64::from(patch) + 0.5));
    let axes = [Law::Autoregressive, second].map(|law| Axis { law, width: 1 });
    (Arc::new(Lattice::new(axes.into(), &patches, &columns)), patches, columns)
}

fn formed(size: usize, column: impl Fn(Vec<f64>) -> Vec<f64>) -> Small {
    let unit = |j: usize| Vec::from_iter((0..size).map(|i| f64::from(i == j)));
    Small::from_iterator(size, size, (0..size).flat_map(|j| column(unit(j))))
}

fn difference(x: &[f64], k: usize, function: impl Fn(&[f64]) -> Small) -> Small {
    let [above, below] = [1e-6, -1e-6].map(|step| {
        let mut moved = x.to_vec();
        moved[k] += step;
        function(&moved)
    });
    (above - below) / 2e-6
}

#[test]
fn products_entries_and_draws_follow_the_formula() {
    let mut random = Random::new(1);
    for law in [Law::Autoregressive, Law::Matern(0.5)].repeat(10) {
        let (lattice, patches, columns) = case(law, &mut random);
        let x = [1.8 * random.uniform() - 0.9, 0.1 + 0.8 * random.uniform(), random.normal()];
        let kernel = |x: &[f64], along| {
            let field = Field::new(lattice.clone(), x, false);
            formed(lattice.size(), |vector| field.times(vector, along))
        };
        let (field, matrix) = (Field::new(lattice.clone(), &x, false), kernel(&x, None));
        for (i, j) in (0..POSITIONS).flat_map(|i| (0..POSITIONS).map(move |j| (i, j))) {
            let lag = |k: usize| (columns[k * POSITIONS + i] - columns[k * POSITIONS + j]).abs();
            let second =
                if law == Law::Autoregressive { x[1].powf(lag(1)) } else { (-lag(1) / x[1]).exp() };
            let variance = (x[2] * columns[2 * POSITIONS + i]).exp();
            let expected =
                f64::from(patches[i] == patches[j]) * x[0].powf(lag(0)) * second * variance;
            assert!((matrix[(lattice.places[i], lattice.places[j])] - expected).abs() < 1e-12);
        }
        let root = formed(lattice.size(), |normals| field.draw(&normals));
        assert!((&root * root.transpose() - &matrix).amax() < 1e-10);
        for along in [None, Some(0), Some(1), Some(2)] {
            let expected = along.map_or(matrix.clone(), |k| difference(&x, k, |x| kernel(x, None)));
            let (size, mut found) = (lattice.size(), &matrix * 0.0);
            let locations = lattice.locate((0..size).map(Some));
            field.fill(along, &locations, found.as_mut_slice(), |j| j * size + j..(j + 1) * size);
            assert!((found - expected.lower_triangle()).amax() < 1e-6);
            assert!((kernel(&x, along) - expected).amax() < 1e-6);
        }
    }
}

#[test]
fn the_sparse_inverse_is_the_inverse() {
    let mut random = Random::new(2);
    for _ in 0..10 {
        let lattice = case(Law::Autoregressive, &mut random).0;
        let (x, size) = ([0; 3].map(|_| 1.6 * random.uniform() - 0.8), lattice.size());
        let field = Field::new(lattice, &x, false);
        let kernel = |along| formed(size, |vector| field.times(vector, along));
        let precision = |along| formed(size, |vector| field.precision(along).times(&vector));
        let inverse = kernel(None).try_inverse().unwrap();
        assert!((precision(None) - &inverse).amax() < 1e-9);
        assert!((field.log_det(None) + inverse.determinant().ln()).abs() < 1e-9);
        assert!(field.least_eigenvalue(&x) <= kernel(None).symmetric_eigenvalues().min());
        for along in [0, 1, 2].map(Some) {
            assert!((precision(along) + &inverse * kernel(along) * &inverse).amax() < 1e-8);
            assert!((field.log_det(along) - (&inverse * kernel(along)).trace()).abs() < 1e-8);
        }
    }
}

#[test]
fn the_matern_quadrature_meets_the_closed_forms() {
    for smoothness in [0.5, 1.5, 2.5] {
        let [closed, summed] = [smoothness, smoothness + 1e-13].map(Matern::new);
        for distance in [1e-12, 1e-4, 0.1, 1.0, 7.0, 60.0] {
            let [a, b] = [&closed, &summed].map(|matern| matern.at(distance, 2.0));
            assert!((a[0] - b[0]).abs().max((a[1] - b[1]).abs()) < 1e-10 * a[0], "{a:?} {b:?}");
        }
    }
}
