//! Both weighted solvers, against the dense posterior.

use super::assert_near;
use super::case::{Case, Extras, Kind::*};
use crate::algebra::small::Small;
use crate::resources::Workers;
use crate::solve::equations::{EquationPlan, Links};
use crate::solve::families::{Families, FamilyPlan};
use crate::spec::block::Block;
use crate::spec::layout::Layout;
use crate::spec::products::{add_image, Effect};
use crate::spec::Backend;
use nalgebra::DVector;
use proflik_model::Random;
use std::sync::Arc;

const RECORDS: usize = 30;

#[test]
fn any_weights_give_the_dense_posterior_on_both_back_ends() {
    for (seed, kinds) in
        [[Animal, Group], [Maternal, Banded], [Markers(20), Inverse]].iter().enumerate()
    {
        let (mut case, mut random) =
            (Case::new(kinds, RECORDS, 1, 0.0, seed as u64), Random::new(seed as u64));
        case.extend(0, Extras { slope: true, partner: false, diagonal: false });
        let model = case.model(false, Backend::Sparse);
        let blocks: Arc<[Block]> = Block::all(&model, None).unwrap().into();
        let covariances =
            case.covariances(&[0.8, 0.5, if seed == 0 { 1.0 } else { -0.4 }, 0.6, 1.0]);
        let layout = Layout::of_records(0..RECORDS, RECORDS).unwrap();
        let effects = Vec::from_iter(blocks[..2].iter().map(|block| Effect::new(block, &layout)));
        let (identity, mut prior) =
            (Small::identity(RECORDS, RECORDS), Small::zeros(RECORDS, RECORDS));
        for (unit, image) in
            identity.as_slice().chunks(RECORDS).zip(prior.as_mut_slice().chunks_mut(RECORDS))
        {
            add_image(&effects, &covariances, unit, image);
        }
        let [weights, vector] =
            [(); 2].map(|()| DVector::from_fn(RECORDS, |_, _| (2.0 * random.normal()).exp()));
        let system = &identity + &prior * Small::from_diagonal(&weights);
        let posterior = system.clone().try_inverse().unwrap() * &prior;

        let pairs = Vec::from_iter((0..RECORDS as u32 - 3).map(|i| (i, i + 3)));
        let plain = EquationPlan::weighted(&blocks, RECORDS, model.resources).unwrap();
        let linked =
            plain.linking(Links { pairs, most_entries: f64::INFINITY }, model.resources).unwrap();
        let (families, distinct) =
            (Families::new(&blocks, RECORDS), |i, key: &mut Vec<u64>| key.push(i as u64));
        let by_families =
            FamilyPlan::weighted(&blocks, &families, distinct, model.resources).unwrap().0;
        for mut solver in
            [linked.weighted_solver(Workers::new(1)), by_families.weighted_solver(Workers::new(1))]
        {
            let variances = solver.prior_variances(&covariances).unwrap().unwrap();
            (0..RECORDS).for_each(|i| assert_near(variances[i], prior[(i, i)], 1e-8));
            let log_det =
                solver.factorise_weighted(&covariances, weights.as_slice()).unwrap().unwrap();
            assert_near(log_det, system.determinant().ln(), 1e-8);
            let (variances, product) =
                (solver.variances().unwrap(), solver.times(vector.as_slice()));
            for (i, expected) in (&posterior * &vector).iter().enumerate() {
                assert_near(variances[i], posterior[(i, i)], 1e-8);
                assert_near(product[i], *expected, 1e-8);
            }
            let mut visited = 0;
            let mut check = |i, j, covariance| {
                assert_near(covariance, posterior[(i, j)], 1e-8);
                visited += 1;
            };
            solver.pairs(&mut check).unwrap();
            assert!(visited >= RECORDS - 3);
        }
    }
}
