//! Every product against W written out in full, for sizes on both sides of a byte, strip and tile.

use super::{pack, Coding, Digits, Genotypes, Panel, Store};
use crate::resources::{Resources, Workers};
use faer::{Mat, MatRef};
use proflik_model::Random;

const RESOURCES: Resources = Resources { threads: 1, memory: 1.0 };

#[track_caller]
fn assert_near(found: MatRef<f64>, expected: MatRef<f64>, tolerance: f64) {
    let error = (found - expected).norm_max();
    assert!(error <= tolerance * expected.norm_max(), "off by {error}");
}

fn as_matrix(columns: &[Vec<f64>]) -> Mat<f64> {
    Mat::from_fn(columns[0].len(), columns.len(), |i, j| columns[j][i])
}

/// Each place, counted from 1, with a `chance`. The last is always among them.
fn some_of(count: usize, chance: f64, random: &mut Random) -> Vec<i32> {
    (1..=count as i32).filter(|&place| random.uniform() < chance || place == count as i32).collect()
}

#[test]
fn tallies_products_and_matrices_match_the_dense_formulas() {
    let sizes = [(1, 1), (3, 7), (37, 129), (512, 5), (643, 131), (30, 2100)];
    for (seed, (size, width)) in (0..).zip(sizes.repeat(2)) {
        let random = &mut Random::new(seed);
        let call = |_| [0.0, 1.0, 2.0, 2.0, f64::NAN][random.below(5)];
        let counts = Vec::from_iter((0..size * width).map(call));
        let (counts, packed) = (
            MatRef::from_column_major_slice(&counts, size, width),
            pack(|i| counts[i], size, width).unwrap(),
        );
        let chance = if seed < 6 { 1.0 } else { 0.9 };
        let (people, markers) = (some_of(size, chance, random), some_of(width, chance, random));
        let [centres, scales] =
            [(); 2].map(|()| Vec::from_iter(markers.iter().map(|_| random.uniform())));
        let chosen = Mat::from_fn(people.len(), markers.len(), |i, j| {
            counts[(people[i] as usize - 1, markers[j] as usize - 1)]
        });
        let w = Mat::from_fn(people.len(), markers.len(), |i, j| match chosen[(i, j)] {
            count if count.is_nan() => 0.0,
            count => (count - centres[j]) * scales[j],
        });
        for store in [Store::Packed(&packed), Store::Dosages(counts)] {
            let (people, markers, centres, scales) =
                (&people[..], &markers[..], &centres[..], &scales[..]);
            let coding = Coding::Additive;
            let panel =
                Panel { store, stored_people: size, people, markers, centres, scales, coding };
            check_tally(panel, &chosen);
            let rows = Vec::from_iter(0..people.len() as u32);
            check_products(&Genotypes::load(panel, &rows, RESOURCES).unwrap(), &w, random);
        }
    }
}

fn check_tally(panel: Panel, counts: &Mat<f64>) {
    let tally = panel.tally().unwrap();
    for (j, column) in counts.col_iter().enumerate() {
        assert_eq!(tally.sums[j], column.iter().filter(|count| !count.is_nan()).sum::<f64>());
        assert_eq!(tally.missing[j], column.iter().filter(|count| count.is_nan()).count() as f64);
    }
    for (gaps, row) in tally.gaps.iter().zip(counts.row_iter()) {
        assert_eq!(*gaps, row.iter().filter(|count| count.is_nan()).count() as f64);
    }
}

fn check_products(genotypes: &Genotypes, w: &Mat<f64>, random: &mut Random) {
    let (one, k, size) = (Workers::new(1), w * w.transpose(), w.nrows());
    let vectors =
        Vec::from_iter((0..3).map(|_| Vec::from_iter((0..size).map(|_| random.normal()))));
    for (digits, tolerance) in [(Digits::Double, 1e-12), (Digits::Single, 1e-5)] {
        let related = genotypes.relate(&vectors, digits, &one).unwrap();
        assert_near(as_matrix(&related).as_ref(), (&k * as_matrix(&vectors)).as_ref(), tolerance);
        assert_eq!(related, genotypes.relate(&vectors, digits, &Workers::new(2)).unwrap());
        let mut formed = vec![f64::NAN; size * size];
        genotypes.form(&mut formed, digits, &one).unwrap();
        assert_near(MatRef::from_column_major_slice(&formed, size, size), k.as_ref(), tolerance);
    }
    let sums = genotypes.by_marker(&vectors, &one).unwrap();
    assert_near(as_matrix(&sums).as_ref(), (w.transpose() * as_matrix(&vectors)).as_ref(), 1e-12);
    let values = genotypes.by_person(&sums, &one).unwrap();
    assert_near(as_matrix(&values).as_ref(), (w * as_matrix(&sums)).as_ref(), 1e-12);
}

#[test]
fn fractions_are_not_packed() {
    assert_eq!(pack(|i| [2.0, f64::NAN, 1.0, 0.0, 0.0][i], 5, 1), Some(vec![0b1110_0100, 0b11]));
    assert_eq!(pack(|i| [2.0, 0.5][i], 2, 1), None);
}

#[test]
fn dominance_has_the_published_codes() {
    let (p, q) = (0.3, 0.7);
    for (count, code) in [(0.0, -2.0 * p * p), (1.0, 2.0 * p * q), (2.0, -2.0 * q * q)] {
        assert!((Coding::Dominance.of(count, 2.0 * p) - code).abs() < 1e-15);
    }
}
