//! A nonlinear mixed model, by the likelihood of the model that is linear about the conditional
//! modes (Lindstrom and Bates 1990).
//!
//! Effects are listed term by term, and within a term by columns, each with all its levels.

use super::modes::{modes, Conditional, Effects};
use crate::algebra::add_scaled;
use crate::algebra::small::{map_eigenvalues, scaled, Small};
use crate::latent::anderson::Anderson;
use crate::latent::normal::log_density;
use crate::solve::equations::EquationPlan;
use crate::solve::families::Families;
use crate::spec::block::Block;
use crate::spec::layout::Layout;
use crate::spec::products::{mixed, Effect};
use crate::spec::Model;
use proflik_model::Result;
use std::sync::Arc;

/// A correlation matrix has no extent in a direction whose eigenvalue is below this.
const NULL_EIGENVALUE: f64 = 1e-10;

/// Gives, at some effects, columns over the records: their means, their standard deviations, and the
/// means' derivatives along each column of each term.
pub type Nonlinear<'n> = &'n mut dyn FnMut(&[f64]) -> Result<Vec<f64>>;

pub struct Linearised<'m, 'a> {
    model: &'m Model<'a>,
    function: Nonlinear<'m>,
    blocks: Vec<Block<'a>>,
    /// They end with the residual's, of 1.
    covariances: Vec<Small>,
    /// For each random block and each of its columns, its place among all terms' columns, and that
    /// of its first level among the effects.
    places: Vec<Vec<(usize, usize)>>,
    trial: Vec<f64>,
    /// As in nlme, they are held during each step.
    deviations: Option<Vec<f64>>,
    log_det: f64,
    /// Steps overshoot where residuals are large, and converge slowly. Each family of records mends
    /// that apart, since each has its own rate. It has these places among the effects.
    families: Vec<(Vec<usize>, Anderson)>,
}

impl<'m, 'a> Linearised<'m, 'a> {
    /// The log-likelihood at `x` and the modes, which are sought from the best of some `starts`.
    /// `None` if there are none. Of the model's residual variance only `function` knows.
    pub fn loglik(
        model: &'m Model<'a>,
        x: &[f64],
        starts: &[f64],
        function: Nonlinear<'m>,
    ) -> Result<Option<(f64, Vec<f64>)>> {
        let mut linearised = Self::new(model, x, function)?;
        let size = linearised.families.iter().map(|family| family.0.len()).sum();
        let starts = starts.chunks(size).map(|values| linearised.nearest(values)).collect();
        let found = modes(&mut linearised, starts)?;
        Ok(found.map(|(effects, height)| (height - 0.5 * linearised.log_det, effects.values)))
    }

    fn new(model: &'m Model<'a>, x: &[f64], function: Nonlinear<'m>) -> Result<Self> {
        let (parameters, blocks) =
            (model.parameters(), Block::all(&model.clone().with_unit_residual(), None)?);
        let mut covariances = parameters.covariances(&parameters.to_point(x));
        covariances.truncate(blocks.len() - 1);
        covariances.push(Small::identity(1, 1));
        let (mut places, mut first) = (Vec::new(), (0, 0));
        let random = Vec::from_iter(blocks.iter().zip(&model.covariances).take(blocks.len() - 1));
        for term in random.chunk_by(|a, b| a.0.term == b.0.term) {
            let (levels, width) = (
                term[0].0.kernel.size(),
                term.iter().map(|(block, _)| block.size()).sum::<usize>(),
            );
            let place = |&column: &usize| (first.0 + column, first.1 + column * levels);
            places.extend(
                term.iter()
                    .map(|(_, covariance)| Vec::from_iter(covariance.columns.iter().map(place))),
            );
            first = (first.0 + width, first.1 + width * levels);
        }
        let (found, mut family_of) = (Families::new(&blocks, model.y.nrows()), vec![0; first.1]);
        for (block, columns) in blocks.iter().zip(&places) {
            for record in 0..model.y.nrows() {
                let level = block.kernel.level(0, record).expect("a level for each record");
                columns.iter().for_each(|place| family_of[place.1 + level] = found.of(record));
            }
        }
        let mut order = Vec::from_iter(0..family_of.len());
        order.sort_by_key(|&effect| family_of[effect]);
        let families = order
            .chunk_by(|&a, &b| family_of[a] == family_of[b])
            .map(|all| (all.to_vec(), Anderson::default()));
        let (families, (trial, deviations, log_det)) = (families.collect(), Default::default());
        Ok(Self {
            model,
            function,
            blocks,
            covariances,
            places,
            trial,
            deviations,
            log_det,
            families,
        })
    }

    /// Applies a matrix to each block's part of a vector over the effects.
    fn each_block(&self, vector: &[f64], matrix: impl Fn(&Small) -> Small) -> Vec<f64> {
        let mut product = vec![0.0; vector.len()];
        for ((block, columns), covariance) in
            self.blocks.iter().zip(&self.places).zip(&self.covariances)
        {
            let levels = |place: &(usize, usize)| place.1..place.1 + block.kernel.size();
            let parts = Vec::from_iter(columns.iter().map(|place| vector[levels(place)].to_vec()));
            for (place, part) in columns.iter().zip(mixed(&matrix(covariance), &parts)) {
                product[levels(place)].copy_from_slice(&part);
            }
        }
        product
    }

    fn pulled(&self, pulls: Vec<f64>) -> Effects {
        Effects { values: self.each_block(&pulls, Small::clone), pulls }
    }

    /// The effects nearest to these values that the covariances allow.
    fn nearest(&self, values: &[f64]) -> Effects {
        self.pulled(self.each_block(values, |covariance| {
            let scales = covariance.diagonal().map(|variance| {
                if variance > 0.0 {
                    variance.sqrt().recip()
                } else {
                    0.0
                }
            });
            let inverse = |value: f64| if value > NULL_EIGENVALUE { value.recip() } else { 0.0 };
            scaled(&map_eigenvalues(&scaled(covariance, &scales), inverse), &scales)
        }))
    }

    fn column(&self, index: usize) -> &[f64] {
        &self.trial[index * self.model.y.nrows()..][..self.model.y.nrows()]
    }

    fn height(&self) -> f64 {
        let deviations = self.deviations.as_deref().unwrap_or(self.column(1));
        let records = self.model.y.col(0).iter().zip(self.column(0)).zip(deviations);
        records
            .map(|((y, mean), deviation)| log_density((y - mean) / deviation) - deviation.ln())
            .sum()
    }
}

impl Conditional for Linearised<'_, '_> {
    fn loglik(&mut self, values: &[f64]) -> Result<f64> {
        self.trial = (self.function)(values)?;
        Ok(self.height())
    }

    fn linearise(&mut self, at: &Effects) -> Result<Option<(f64, Effects)>> {
        let (count, resources) = (self.model.y.nrows(), self.model.resources);
        self.deviations = Some(self.column(1).to_vec());
        // Each record is divided by its standard deviation, which leaves it a weight of 1.
        let scales = Vec::from_iter(self.column(1).iter().map(|deviation| deviation.recip()));
        let mut blocks = self.blocks.clone();
        for (block, places) in blocks.iter_mut().zip(&self.places) {
            for (column, place) in block.columns.iter_mut().zip(places) {
                let slopes = self.column(2 + place.0).iter().zip(&scales);
                column.values = Some(slopes.map(|(slope, scale)| slope * scale).collect());
            }
        }
        let (blocks, layout): (Arc<[Block]>, _) =
            (blocks.into(), Layout::of_records(0..count, count)?);
        let random = blocks[..self.places.len()].iter();
        let effects = Vec::from_iter(random.map(|block| Effect::new(block, &layout)));
        let loadings = || {
            effects
                .iter()
                .zip(&self.places)
                .flat_map(|(effect, places)| effect.loadings.iter().zip(places))
        };
        let records = self.model.y.col(0).iter().zip(self.column(0)).zip(&scales);
        let mut working = Vec::from_iter(records.map(|((y, mean), scale)| (y - mean) * scale));
        loadings().for_each(|(z, place)| z.spread(&at.values[place.1..], &mut working));
        let mut solver = EquationPlan::without_fixed(&blocks, &layout, None, resources)?
            .weighted_solver(resources.workers(0));
        let Some(log_det) = solver.factorise(&self.covariances)? else { return Ok(None) };
        let fitted = solver.times(&working);
        add_scaled(&mut working, -1.0, &fitted);
        let mut pulls = vec![0.0; at.pulls.len()];
        for (z, place) in loadings() {
            let gathered = z.gather(&working);
            pulls[place.1..][..gathered.len()].copy_from_slice(&gathered);
        }
        self.log_det = log_det;
        Ok(Some((self.height(), self.pulled(pulls))))
    }

    fn accelerated(&mut self, at: &Effects, target: &Effects) -> Option<Effects> {
        let step = target.plus(-1.0, at);
        let root = |covariance: &Small| map_eigenvalues(covariance, |value| value.max(0.0).sqrt());
        let (standardised, mut pulls) = (self.each_block(&step.pulls, root), target.pulls.clone());
        for (places, anderson) in &mut self.families {
            let part = |all: &[f64]| Vec::from_iter(places.iter().map(|&place| all[place]));
            let mixed = anderson.mix(part(&target.pulls), part(&standardised));
            places.iter().zip(mixed).for_each(|(&place, pull)| pulls[place] = pull);
        }
        (pulls != target.pulls).then(|| self.pulled(pulls))
    }
}
