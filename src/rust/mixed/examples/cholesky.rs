//! Times one numeric factorisation of an animal model's equations, by our supernodal Cholesky and by
//! faer's, in the same order of elimination. `bench/cholesky.sh` runs it.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::perm::PermRef;
use faer::sparse::linalg::cholesky::{
    factorize_symbolic_cholesky, CholeskySymbolicParams, SymmetricOrdering,
};
use faer::sparse::linalg::SupernodalThreshold;
use faer::sparse::{SparseColMat, Triplet};
use faer::{Par, Side};
use proflik_mixed::algebra::sparse::{
    fill_reducing_order, places, Factor, FactorStructure, Pivots, Sparse,
};
use proflik_mixed::resources::{Resources, Workers};
use proflik_model::Random;
use std::time::Instant;

const GENERATIONS: usize = 10;

/// Animals come youngest first, and then any herds.
fn equations(animals: usize, sires: usize, herds: usize) -> Sparse {
    let (mut random, each) = (Random::new(1), animals / GENERATIONS);
    let rows = Sparse::build(animals + herds, 2 * animals, |j, column| {
        let (animal, parents) = (j / 2, (j / 2 / each + 1) * each);
        column.add(animal, 1.0);
        if j % 2 == 1 && herds > 0 {
            column.add(animals + random.below(herds), 1.0);
        } else if j % 2 == 0 && parents < animals {
            column.add(parents + random.below(sires), -0.5);
            column.add(parents + each / 2 + random.below(each / 2), -0.5);
        }
    });
    let products = rows.product(&rows.transpose()).expect("no interrupt");
    Sparse::sum(&[&products, &Sparse::diagonal(animals + herds, 1.0)])
}

fn least_seconds(mut run: impl FnMut()) -> f64 {
    let once = |_| {
        let began = Instant::now();
        run();
        began.elapsed().as_secs_f64()
    };
    (0..5).map(once).fold(f64::INFINITY, f64::min)
}

fn ours(matrix: &Sparse, order: &[u32]) -> f64 {
    let (structure, column) =
        FactorStructure::analyse(matrix, order, order.len(), |_| Ok(())).expect("room");
    let position = |(i, j, value): (usize, usize, f64)| {
        (structure.position(column[i] as usize, column[j] as usize), value)
    };
    let entries: Vec<_> = matrix.triplets().filter(|(i, j, _)| i >= j).map(position).collect();
    let mut factor = Factor::default();
    least_seconds(|| {
        factor.clear(&structure);
        entries.iter().for_each(|&(at, value)| factor.values[at] = value);
        assert_eq!(factor.factorise(&structure, Pivots::Positive, &Workers::new(1)), Ok(true));
    })
}

fn faers(matrix: &Sparse, order: &[u32], threshold: SupernodalThreshold) -> f64 {
    let size = order.len();
    let upper = matrix.triplets().filter(|(i, j, _)| i <= j);
    let upper: Vec<_> =
        upper.map(|(i, j, value)| Triplet::new(i as u32, j as u32, value)).collect();
    let upper = SparseColMat::try_new_from_triplets(size, size, &upper).expect("room");
    let inverse = places(order, size);
    let order = SymmetricOrdering::Custom(PermRef::new_checked(order, &inverse, size));
    let settings =
        CholeskySymbolicParams { supernodal_flop_ratio_threshold: threshold, ..Default::default() };
    let symbolic =
        factorize_symbolic_cholesky(upper.symbolic(), Side::Upper, order, settings).expect("room");
    let mut values = vec![0.0; symbolic.len_val()];
    let mut buffer =
        MemBuffer::new(symbolic.factorize_numeric_llt_scratch::<f64>(Par::Seq, Default::default()));
    least_seconds(|| {
        let stack = MemStack::new(&mut buffer);
        symbolic
            .factorize_numeric_llt(
                &mut values,
                upper.as_ref(),
                Side::Upper,
                Default::default(),
                Par::Seq,
                stack,
                Default::default(),
            )
            .expect("a positive definite matrix");
    })
}

fn main() {
    println!("animals sires herds   ours  faer's supernodal  its automatic choice");
    for (animals, sires, herds) in [
        (10_000, 20, 0),
        (100_000, 50, 0),
        (1_000_000, 100, 0),
        (20_000, 50, 2000),
        (20_000, 1000, 0),
    ] {
        let matrix = equations(animals, sires, herds);
        let resources = Resources { threads: 1, memory: 8.0 };
        let order = fill_reducing_order(&matrix, matrix.width(), resources).expect("room");
        let [supernodal, automatic] =
            [SupernodalThreshold::FORCE_SUPERNODAL, SupernodalThreshold::AUTO]
                .map(|threshold| faers(&matrix, &order, threshold));
        println!(
            "{animals:7} {sires:5} {herds:5} {:6.4} {supernodal:18.4} {automatic:21.4}",
            ours(&matrix, &order)
        );
    }
}
