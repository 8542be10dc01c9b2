//! Inbreeding by the tabular method, keeping only the parents that still have offspring to come.
//! Its cost is linear in the depth, so it suits narrow pedigrees of very many generations.

use super::{Pedigree, UNKNOWN};
use proflik_model::{watch, Result};

/// The table of this many parents takes 288 MB.
const WIDEST: usize = 6000;
/// New rows are copied to their columns this many at a time, since a lone column misses the cache.
const ROUND: usize = 64;

/// An individual with its own and its parents' places in the table. Place 0 holds no one.
struct Placing {
    individual: u32,
    place: u32,
    parent_places: [u32; 2],
}

pub struct Frontier {
    steps: Vec<Placing>,
    size: usize,
    width: usize,
}

impl Frontier {
    pub fn plan(pedigree: &Pedigree, depth: &[u32]) -> Self {
        let size = pedigree.size();
        let mut to_come = vec![0u32; size];
        (0..size).flat_map(|i| pedigree.parents(i)).for_each(|p| to_come[p] += 1);
        let mut order: Vec<u32> = (0..size as u32).filter(|&i| depth[i as usize] > 0).collect();
        order.sort_by_key(|&i| depth[i as usize]);

        let mut plan = Self { steps: Vec::new(), size, width: 1 };
        let mut place = vec![0; size];
        let mut free = Vec::new();
        for child in order.into_iter().map(|i| i as usize) {
            // Founders enter only when first needed.
            for i in pedigree.parents(child).chain([child]) {
                if place[i] != 0 {
                    continue;
                }
                if to_come[i] > 0 {
                    place[i] = free.pop().unwrap_or(plan.width as u32);
                    plan.width = plan.width.max(place[i] as usize + 1);
                }
                let parent_places =
                    pedigree.parents[i].map(|p| if p == UNKNOWN { 0 } else { place[p as usize] });
                plan.steps.push(Placing { individual: i as u32, place: place[i], parent_places });
            }
            for parent in pedigree.parents(child) {
                to_come[parent] -= 1;
                if to_come[parent] == 0 {
                    free.push(place[parent]);
                }
            }
            if plan.width > WIDEST {
                break;
            }
        }
        plan
    }

    /// The entries of the table to be written; infinite if it would be too large.
    pub fn cost(&self) -> f64 {
        if self.width > WIDEST {
            return f64::INFINITY;
        }
        self.steps.iter().filter(|step| step.place != 0).count() as f64 * self.width as f64
    }

    pub fn inbreeding(&self) -> Result<Vec<f64>> {
        let width = self.width;
        let mut table = vec![0.0; width * width];
        let mut inbreeding = vec![0.0; self.size];
        for (round, steps) in self.steps.chunks(ROUND).enumerate() {
            watch::progress("inbreeding", (round * ROUND) as f64 / self.steps.len() as f64)?;
            let mut fresh: Vec<usize> = Vec::with_capacity(ROUND);
            let complete = |table: &mut [f64], row: usize, fresh: &[usize]| {
                fresh
                    .iter()
                    .for_each(|&place| table[row * width + place] = table[place * width + row]);
            };
            for step in steps {
                let [sire, dam] = step.parent_places.map(|p| p as usize);
                complete(&mut table, sire, &fresh);
                let coefficient = 0.5 * table[sire * width + dam];
                inbreeding[step.individual as usize] = coefficient;
                let place = step.place as usize;
                if place == 0 {
                    continue;
                }
                complete(&mut table, dam, &fresh);
                let [first, second] = [sire, dam].map(|parent| &table[parent * width..][..width]);
                let row: Vec<f64> = first.iter().zip(second).map(|(a, b)| 0.5 * (a + b)).collect();
                table[place * width..][..width].copy_from_slice(&row);
                fresh.iter().for_each(|&other| table[other * width + place] = row[other]);
                table[place * width + place] = 1.0 + coefficient;
                fresh.push(place);
            }
            (0..width).for_each(|row| complete(&mut table, row, &fresh));
        }
        Ok(inbreeding)
    }
}
