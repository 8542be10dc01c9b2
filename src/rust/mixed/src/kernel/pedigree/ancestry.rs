//! Columns of the relationship matrix by two passes over a set of ancestors (Colleau 2002).

use super::{Pedigree, UNKNOWN};
use proflik_model::{watch, Result};
use std::array;

/// Columns computed at once. They share one walk of the pedigree, and fill vector registers.
pub const LANES: usize = 16;

struct Ancestor {
    individual: u32,
    parent_slots: [u32; 2],
}

/// Some individuals and all their ancestors, parents first. Slot 0 stands for unknown parents.
pub struct Ancestry<'a> {
    pedigree: &'a Pedigree,
    /// A bit for each member, and for each whose parents are yet to be included.
    included: Vec<u64>,
    pending: Vec<u64>,
    slot: Vec<u32>,
    members: Vec<Ancestor>,
    values: Vec<[f64; LANES]>,
}

impl<'a> Ancestry<'a> {
    pub fn new(pedigree: &'a Pedigree) -> Self {
        let members = vec![Ancestor { individual: UNKNOWN, parent_slots: [0, 0] }];
        let (slot, bits) = (vec![0; pedigree.size()], vec![0; pedigree.size().div_ceil(64)]);
        Self { pedigree, included: bits.clone(), pending: bits, slot, members, values: Vec::new() }
    }

    pub fn size(&self) -> usize {
        self.members.len()
    }

    pub fn clear(&mut self) {
        self.members
            .drain(1..)
            .for_each(|member| self.included[member.individual as usize / 64] = 0);
    }

    /// A sweep from young to old over a set of bits waits on memory far less than a search would.
    pub fn include(&mut self, individuals: impl Iterator<Item = u32>) {
        let Self { pedigree, included, pending, slot, members, .. } = self;
        let mut mark = |pending: &mut [u64], individual: usize| {
            let fresh = (1 << (individual % 64)) & !included[individual / 64];
            included[individual / 64] |= fresh;
            pending[individual / 64] |= fresh;
            usize::from(fresh != 0)
        };
        let (mut waiting, mut word, first) = (0, 0, members.len());
        for individual in individuals.map(|individual| individual as usize) {
            waiting += mark(pending, individual);
            word = word.max(individual / 64);
        }
        while waiting > 0 {
            word = pending[..=word].iter().rposition(|&bits| bits != 0).expect("a pending bit");
            let bit = pending[word].ilog2() as usize;
            pending[word] ^= 1 << bit;
            let individual = 64 * word + bit;
            waiting += pedigree.parents(individual).map(|p| mark(pending, p)).sum::<usize>();
            waiting -= 1;
            members.push(Ancestor { individual: individual as u32, parent_slots: [0, 0] });
        }
        members[first..].reverse();
        for (index, member) in members.iter_mut().enumerate().skip(first) {
            slot[member.individual as usize] = index as u32;
            let pair = pedigree.parents[member.individual as usize];
            member.parent_slots = pair.map(|p| slot.get(p as usize).map_or(0, |&slot| slot));
        }
    }

    /// Relates every member to each source. Inbreeding is read only for the ancestors of the
    /// members included no later than the sources.
    pub fn relate(&mut self, sources: &[u32], inbreeding: &[f64]) {
        let last = sources.iter().map(|&s| self.slot[s as usize] as usize).max().unwrap_or(0);
        let values = &mut self.values;
        values.resize(values.len().max(self.members.len()), [0.0; LANES]);
        values[..=last].fill([0.0; LANES]);
        for (lane, &source) in sources.iter().enumerate() {
            values[self.slot[source as usize] as usize][lane] = 1.0;
        }
        for slot in (1..=last).rev() {
            let share = values[slot];
            for parent in self.members[slot].parent_slots {
                let total = &mut values[parent as usize];
                *total = array::from_fn(|lane| total[lane] + 0.5 * share[lane]);
            }
        }
        values[0] = [0.0; LANES];
        for (slot, member) in self.members.iter().enumerate().skip(1) {
            let [sire, dam] = member.parent_slots.map(|p| &values[p as usize]);
            let mean: [f64; LANES] = array::from_fn(|lane| 0.5 * (sire[lane] + dam[lane]));
            values[slot] = if slot <= last {
                let mendelian_variance =
                    self.pedigree.mendelian_variance(member.individual as usize, inbreeding);
                array::from_fn(|lane| mean[lane] + mendelian_variance * values[slot][lane])
            } else {
                mean
            };
        }
    }

    /// A member's relationship to each of the last sources.
    pub fn related(&self, individual: u32) -> &[f64; LANES] {
        &self.values[self.slot[individual as usize] as usize]
    }
}

impl Pedigree {
    /// Writes the relationships among `rows` into a square matrix, without forming the rest of A.
    pub fn relationship(&self, rows: &[u32], inbreeding: &[f64], matrix: &mut [f64]) -> Result<()> {
        let mut ancestry = Ancestry::new(self);
        ancestry.include(rows.iter().copied());
        for (round, sources) in rows.chunks(LANES).enumerate() {
            watch::progress("relationships", (round * LANES) as f64 / rows.len() as f64)?;
            ancestry.relate(sources, inbreeding);
            for (i, &row) in rows.iter().enumerate().skip(round * LANES) {
                for (lane, &value) in ancestry.related(row)[..sources.len()].iter().enumerate() {
                    let j = round * LANES + lane;
                    matrix[j * rows.len() + i] = value;
                    matrix[i * rows.len() + j] = value;
                }
            }
        }
        Ok(())
    }
}
