//! Columns of the relationship matrix by two passes over a set of ancestors (Colleau 2002).

use super::{Pedigree, UNKNOWN};
use std::array;

/// Columns computed at once. They share one walk of the pedigree, and fill vector registers.
pub const LANES: usize = 16;

struct Member {
    individual: u32,
    parent_slots: [u32; 2],
}

/// Some individuals and all their ancestors, parents first. Slot 0 stands for unknown parents.
pub struct Ancestry<'a> {
    pedigree: &'a Pedigree,
    slot: Vec<u32>,
    members: Vec<Member>,
    values: Vec<[f64; LANES]>,
}

impl<'a> Ancestry<'a> {
    pub fn new(pedigree: &'a Pedigree) -> Self {
        let members = vec![Member { individual: UNKNOWN, parent_slots: [0, 0] }];
        Self { pedigree, slot: vec![0; pedigree.size()], members, values: Vec::new() }
    }

    pub fn size(&self) -> usize {
        self.members.len()
    }

    pub fn clear(&mut self) {
        for member in self.members.drain(1..) {
            self.slot[member.individual as usize] = 0;
        }
    }

    pub fn include(&mut self, individuals: impl Iterator<Item = u32>) {
        let mut path = Vec::new();
        for root in individuals {
            if self.slot[root as usize] == 0 {
                path.push(root);
            }
            while let Some(&individual) = path.last() {
                let pair = self.pedigree.parents[individual as usize];
                let parent_slots = pair.map(|p| self.slot.get(p as usize).map_or(0, |&slot| slot));
                match (0..2).find(|&k| pair[k] != UNKNOWN && parent_slots[k] == 0) {
                    Some(k) => path.push(pair[k]),
                    None => {
                        self.slot[individual as usize] = self.members.len() as u32;
                        self.members.push(Member { individual, parent_slots });
                        path.pop();
                    }
                }
            }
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
                let own = self.pedigree.mendelian_variance(member.individual as usize, inbreeding);
                array::from_fn(|lane| mean[lane] + own * values[slot][lane])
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
