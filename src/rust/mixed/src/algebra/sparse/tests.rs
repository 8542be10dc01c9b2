use super::*;
use crate::resources::{Resources, Workers};
use faer::linalg::solvers::DenseSolveCore;
use faer::{Mat, Side};
use proflik_model::Random;

const RESOURCES: Resources = Resources { threads: 1, memory: 1.0 };

/// I + B B' for a random B with a few entries per column, some of them in crowded rows.
fn random_matrix(size: usize, per_column: usize, random: &mut Random) -> Sparse {
    let root = Sparse::build(size, size, |_, column| {
        for _ in 0..random.below(per_column + 1) {
            column.add((random.uniform().powi(2) * size as f64) as usize, random.normal());
        }
    });
    Sparse::sum(&[&root.product(&root.transpose()).unwrap(), &Sparse::diagonal(size, 1.0)])
}

#[test]
fn the_factor_solves_and_inverts_as_dense_algebra_does() {
    let mut random = Random::new(2);
    let workers = Workers::new(2);
    for (size, per_column) in [(1, 1), (7, 2), (40, 3), (150, 2), (300, 5), (700, 3), (900, 9)] {
        let matrix = random_matrix(size, per_column, &mut random);
        for leading in [size, size - size / 5] {
            let order = fill_reducing_order(&matrix, leading, RESOURCES).unwrap();
            let (structure, column) =
                FactorStructure::analyse(&matrix, &order, leading, |_| Ok(())).unwrap();
            let entries = || matrix.triplets().map(|(i, j, v)| (column[i], column[j], v));
            let (mut factor, mut dense) = (Factor::default(), Mat::zeros(size, size));
            factor.clear(&structure);
            for (i, j, value) in entries() {
                factor.values[structure.position(i as usize, j as usize)] = value;
                dense[(i as usize, j as usize)] = value;
            }
            assert!(factor.factorise(&structure, Pivots::Positive, &workers).unwrap());

            let truth = Mat::from_fn(size, 3, |_, _| random.normal());
            let mut sides = &dense * &truth;
            factor.solve(&structure, &mut sides, &workers);
            assert!((sides - truth).norm_max() < 1e-10);

            let exact = dense.get(..leading, ..leading).llt(Side::Lower).unwrap();
            let log_det: f64 = (0..leading).map(|i| 2.0 * exact.L()[(i, i)].ln()).sum();
            assert!((factor.log_det(&structure, leading) - log_det).abs() < 1e-9);
            let (mut selected, mut inverse) = (Vec::new(), exact.inverse());
            inverse.resize_with(size, size, |_, _| 0.0);
            factor.selected_inverse(&structure, leading, &mut selected, &workers).unwrap();
            for (i, j) in entries().map(|(i, j, _)| (i as usize, j as usize)) {
                assert!((selected[structure.position(i, j)] - inverse[(i, j)]).abs() < 1e-11);
            }
        }
    }
}

#[test]
fn a_large_tree_is_ordered_without_fill() {
    let (size, mut random) = (60_000, Random::new(3));
    let edges = Sparse::build(size, size, |j, column| {
        column.add_all([(j, 1.0), (random.below(j + 1), 1.0)]);
    });
    let graph = Sparse::sum(&[&edges, &edges.transpose()]);
    let order = fill_reducing_order(&graph, size, RESOURCES).unwrap();
    let mut sorted = order.clone();
    sorted.sort_unstable();
    assert!(sorted.into_iter().eq(0..size as u32));
    let few = |entries: f64| {
        assert!(entries <= 3.0 * size as f64);
        Ok(())
    };
    FactorStructure::analyse(&graph, &order, size, few).unwrap();
}
