//! Dominance relationships, which ignore inbreeding (Cockerham 1954).

use super::{Parents, Pedigree, UNKNOWN};
use crate::algebra::sparse::{places, Sparse};
use crate::resources::Resources;
use proflik_model::{watch, Result};
use std::collections::BTreeMap;

/// An entry is held here, by R and by a back end, each time with its row.
const DOUBLES_PER_ENTRY: f64 = 6.0;

impl Pedigree {
    /// The entries of D among `rows` that are not 0, as (row, column, value) above the diagonal.
    /// For parents s, d and t, e it is (A[s, t] A[d, e] + A[s, e] A[d, t]) / 4. The diagonal is 1.
    pub fn dominance(&self, rows: &[u32], resources: Resources) -> Result<Vec<(u32, u32, f64)>> {
        let mut sibs: BTreeMap<Parents, Vec<u32>> = BTreeMap::new();
        for (index, &row) in (0..).zip(rows) {
            let pair = self.parents[row as usize];
            if !pair.contains(&UNKNOWN) {
                sibs.entry(pair).or_default().push(index);
            }
        }
        let mut parents: Vec<u32> = sibs.keys().flatten().copied().collect();
        parents.sort_unstable();
        parents.dedup();
        let (related, place) =
            (self.sparse_relationship(&parents, resources)?, places(&parents, self.size()));
        let matings: Vec<[usize; 2]> =
            sibs.keys().map(|pair| pair.map(|parent| place[parent as usize] as usize)).collect();
        let members: Vec<&Vec<u32>> = sibs.values().collect();
        let matings_of = Sparse::build(parents.len(), matings.len(), |j, column| {
            column.add_all(matings[j].map(|parent| (parent, 0.0)));
        })
        .transpose();

        let (mut entries, mut with) = (Vec::new(), [(); 2].map(|()| vec![0.0; parents.len()]));
        let mut seen_by = vec![usize::MAX; matings.len()];
        for (mating, pair) in matings.iter().enumerate() {
            watch::checkpoint()?;
            (0..2).for_each(|side| related.column(pair[side]).for_each(|(i, a)| with[side][i] = a));
            let candidates =
                related.rows(pair[0]).iter().flat_map(|&kin| matings_of.rows(kin as usize));
            for other in candidates.map(|&other| other as usize) {
                let [t, e] = matings[other];
                let value = (with[0][t] * with[1][e] + with[0][e] * with[1][t]) / 4.0;
                if value != 0.0 && std::mem::replace(&mut seen_by[other], mating) != mating {
                    let count = entries.len() + members[mating].len() * members[other].len() / 2;
                    resources.require(2.0 * DOUBLES_PER_ENTRY * count as f64)?;
                    for &i in members[mating] {
                        entries.extend(
                            members[other].iter().filter(|&&j| i < j).map(|&j| (i, j, value)),
                        );
                    }
                }
            }
            (0..2)
                .for_each(|side| related.column(pair[side]).for_each(|(i, _)| with[side][i] = 0.0));
        }
        Ok(entries)
    }

    fn sparse_relationship(&self, rows: &[u32], resources: Resources) -> Result<Sparse> {
        resources.require((rows.len() as f64).powi(2) * 2.5)?;
        let mut matrix = vec![0.0; rows.len().pow(2)];
        if !rows.is_empty() {
            self.relationship(rows, &self.inbreeding()?, &mut matrix)?;
        }
        Ok(Sparse::build(rows.len(), rows.len(), |j, column| {
            let entries = matrix[j * rows.len()..][..rows.len()].iter().copied().enumerate();
            column.add_all(entries.filter(|&(_, value)| value != 0.0));
        }))
    }
}
