use super::frontier::Frontier;
use super::*;
use proflik_model::Random;

/// Overlapping generations, with selfing and unknown parents.
pub fn random_pedigree(size: usize, random: &mut Random) -> Pedigree {
    let reach = 2 + random.below(size);
    let mut parent = |i: usize| match i < 3 || random.uniform() < 0.15 {
        true => UNKNOWN,
        false => (i - 1 - random.below(reach.min(i))) as u32,
    };
    Pedigree::new((0..size).map(|i| [parent(i), parent(i)]).collect())
}

/// The whole of A by its recursive definition.
pub fn tabular(pedigree: &Pedigree) -> faer::Mat<f64> {
    let mut a = faer::Mat::zeros(pedigree.size(), pedigree.size());
    for i in 0..pedigree.size() {
        for j in 0..i {
            a[(i, j)] = pedigree.parents(i).map(|p| 0.5 * a[(p, j)]).sum();
            a[(j, i)] = a[(i, j)];
        }
        let pair: Vec<usize> = pedigree.parents(i).collect();
        a[(i, i)] = if pair.len() == 2 { 1.0 + 0.5 * a[(pair[0], pair[1])] } else { 1.0 };
    }
    a
}

#[test]
fn both_methods_and_chosen_rows_agree_with_the_definition() {
    let mut random = Random::new(1);
    for _ in 0..60 {
        let pedigree = random_pedigree(1 + random.below(150), &mut random);
        let (a, depth) = (tabular(&pedigree), pedigree.generations());
        let by_sires = pedigree.inbreeding_by_sires(&depth, f64::INFINITY).unwrap().unwrap();
        let by_frontier = Frontier::plan(&pedigree, &depth).inbreeding().unwrap();
        for i in 0..pedigree.size() {
            assert!((by_sires[i] + 1.0 - a[(i, i)]).abs() < 1e-13);
            assert!((by_frontier[i] + 1.0 - a[(i, i)]).abs() < 1e-13);
        }
        let rows: Vec<u32> = (0..37).map(|_| random.below(pedigree.size()) as u32).collect();
        let mut part = vec![f64::NAN; 37 * 37];
        pedigree.relationship(&rows, &by_sires, &mut part).unwrap();
        for (k, value) in part.iter().enumerate() {
            assert!((value - a[(rows[k % 37] as usize, rows[k / 37] as usize)]).abs() < 1e-13);
        }
    }
}

#[test]
fn a_very_long_line_of_sib_matings_follows_wrights_series() {
    let pair = |i: u32| if i < 2 { [UNKNOWN; 2] } else { [i / 2 * 2 - 2, i / 2 * 2 - 1] };
    let inbreeding = Pedigree::new((0..200_000).map(pair).collect()).inbreeding().unwrap();
    let series: Vec<f64> = inbreeding.iter().copied().step_by(2).take(6).collect();
    assert_eq!(series, [0.0, 0.0, 0.25, 0.375, 0.5, 0.59375]);
    assert!((inbreeding[199_999] - 1.0).abs() < 1e-12);
}

#[test]
fn a_reversed_chain_is_sorted_and_a_loop_is_named() {
    let mut chain: Vec<Parents> = (1..=100_000).map(|next| [next, UNKNOWN]).collect();
    chain[99_999] = [UNKNOWN; 2];
    assert_eq!(parents_first(&chain), Ok((0..100_000).rev().collect()));
    chain[7][1] = 5;
    assert_eq!(parents_first(&chain), Err(vec![5, 6, 7]));
    assert_eq!(parents_first(&[[0, UNKNOWN]]), Err(vec![0]));
}
