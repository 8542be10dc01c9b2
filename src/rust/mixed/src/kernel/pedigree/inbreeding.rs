//! Inbreeding coefficients, by whichever of two methods suits the pedigree's shape.

use super::ancestry::{Ancestry, LANES};
use super::frontier::Frontier;
use super::{Pedigree, UNKNOWN};
use proflik_model::{watch, Result};

/// One ancestor in one round takes about as long as this many entries of the frontier's table.
const ENTRIES_PER_ANCESTOR: f64 = 10.0;

impl Pedigree {
    /// Wide pedigrees go sire by sire, which is quadratic in the depth. Once that has cost what
    /// the frontier would, the frontier takes over, so no shape costs twice its better method.
    pub fn inbreeding(&self) -> Result<Vec<f64>> {
        let depth = self.generations();
        let frontier = Frontier::plan(self, &depth);
        match self.inbreeding_by_sires(&depth, frontier.cost() / ENTRIES_PER_ANCESTOR)? {
            Some(inbreeding) => Ok(inbreeding),
            None => frontier.inbreeding(),
        }
    }

    /// Relates each sire to his mates (Sargolzaei, Iwaisaki and Colleau 2005), a generation of
    /// sires at a time. Gives up after visiting `budget` ancestors.
    pub(super) fn inbreeding_by_sires(
        &self,
        depth: &[u32],
        mut budget: f64,
    ) -> Result<Option<Vec<f64>>> {
        let side = usize::from(self.distinct_parents(1) < self.distinct_parents(0));
        let sire = |child: u32| self.parents[child as usize][side];
        let mate = |child: u32| self.parents[child as usize][1 - side];
        let mut children: Vec<u32> =
            (0..self.size() as u32).filter(|&i| sire(i) != UNKNOWN && mate(i) != UNKNOWN).collect();
        children.sort_by_cached_key(|&i| (depth[sire(i) as usize], sire(i)));
        let families: Vec<&[u32]> = children.chunk_by(|&a, &b| sire(a) == sire(b)).collect();
        let generation = |family: &[u32]| depth[sire(family[0]) as usize];

        let mut inbreeding = vec![0.0; self.size()];
        let mut ancestry = Ancestry::new(self);
        let mut done = 0;
        let generations = families.chunk_by(|a, b| generation(a) == generation(b));
        for round in generations.flat_map(|families| families.chunks(LANES)) {
            watch::progress("inbreeding", done as f64 / families.len() as f64)?;
            let sires: Vec<u32> = round.iter().map(|family| sire(family[0])).collect();
            ancestry.clear();
            ancestry.include(sires.iter().copied());
            ancestry.include(round.iter().copied().flatten().map(|&child| mate(child)));
            budget -= ancestry.size() as f64;
            if budget < 0.0 {
                return Ok(None);
            }
            ancestry.relate(&sires, &inbreeding);
            for (lane, &family) in round.iter().enumerate() {
                for &child in family {
                    inbreeding[child as usize] = 0.5 * ancestry.related(mate(child))[lane];
                }
            }
            done += round.len();
        }
        Ok(Some(inbreeding))
    }

    fn distinct_parents(&self, side: usize) -> usize {
        let mut used = vec![false; self.size()];
        for pair in self.parents.iter().filter(|pair| pair[side] != UNKNOWN) {
            used[pair[side] as usize] = true;
        }
        used.into_iter().filter(|&used| used).count()
    }
}
