//! The dense back end: V itself, split into families that no effect relates.

mod plan;
mod solver;
mod weighted;

pub use plan::FamilyPlan;

use crate::algebra::disjoint::DisjointSets;
use crate::kernel::Form;
use crate::spec::block::Block;

/// The family of each record.
pub struct Families {
    family: Vec<u32>,
    sizes: Vec<u32>,
}

impl Families {
    pub fn new(blocks: &[Block], records: usize) -> Self {
        let mut sets = DisjointSets::default();
        sets.add(records);
        for term in blocks.chunk_by(|a, b| a.term == b.term).filter(|term| !term[0].is_residual) {
            let kernel = &term[0].kernel;
            let first = sets.add(kernel.size());
            for (member, record) in
                (0..kernel.members()).flat_map(|m| (0..records).map(move |r| (m, r)))
            {
                kernel.level(member, record).inspect(|level| sets.join(record, first + level));
            }
            for j in 0..kernel.size() {
                let mut related = 0;
                let mut join = |i: usize| {
                    related += 1;
                    sets.join(first + i, first + j);
                };
                match &kernel.form {
                    Form::Lineage(lineage) => lineage.parents(j).for_each(join),
                    Form::Precision(precision) => {
                        precision.inverse.column(j).for_each(|(i, _)| join(i));
                    }
                    Form::Genotypes(..) => join(0),
                    Form::Field(field) => join(field.lattice.first_in_patch(j)),
                    _ => kernel.visit_column(j, |i, _| join(i)),
                }
                if kernel.is_supplied() && related == kernel.size() {
                    break;
                }
            }
        }
        let family: Vec<u32> = (0..records).map(|record| sets.find(record) as u32).collect();
        let mut sizes = vec![0; records];
        family.iter().for_each(|&first| sizes[first as usize] += 1);
        Self { family, sizes }
    }

    /// The first record of a record's family.
    pub fn of(&self, record: usize) -> usize {
        self.family[record] as usize
    }

    pub fn sizes(&self) -> impl Iterator<Item = usize> + '_ {
        self.sizes.iter().filter(|&&size| size > 0).map(|&size| size as usize)
    }
}
