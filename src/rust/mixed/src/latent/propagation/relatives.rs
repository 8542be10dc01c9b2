//! The pairs of records that are closely related, where a family is too large to take them all.
//!
//! Two records meet at a level of some term: their own, a parent's or a grandparent's. Their
//! *distance* is the number of generations from one to the other through that level.

use crate::algebra::sparse::Sparse;
use crate::kernel::{Form, Kernel};
use crate::spec::block::Block;

/// A supplied matrix links the levels whose relationship is at least this.
const CLOSE: f64 = 0.2;
/// A level with more records than this is known so well that they are nearly independent.
const WELL_KNOWN: f64 = 10.0;
const FARTHEST: usize = 3;

/// Which pairs to take: those within `distance`, through levels of at most `crowd` records.
#[derive(Clone, Copy)]
pub struct PairReach {
    pub distance: usize,
    pub crowd: usize,
}

/// For each term and number of generations: records by the levels that far above them.
pub struct Relatives(Vec<Vec<Sparse>>);

fn links(kernel: &Kernel) -> Sparse {
    Sparse::build(kernel.size(), kernel.size(), |j, column| match &kernel.form {
        Form::Lineage(lineage) => lineage.parents(j).for_each(|i| column.add(i, 1.0)),
        Form::Precision(given) => {
            column.add_all(given.inverse.column(j).filter(|&(_, entry)| entry < 0.0))
        }
        _ => kernel.visit_column(j, |i, value| {
            if i != j && value >= CLOSE * kernel.diagonal[j] {
                column.add(i, value);
            }
        }),
    })
}

impl Relatives {
    pub fn new(blocks: &[Block], records: usize) -> proflik_model::Result<Self> {
        let mut terms = Vec::new();
        for term in blocks.chunk_by(|a, b| a.term == b.term) {
            let (kernel, links) = (&term[0].kernel, links(&term[0].kernel));
            let mut above = vec![Sparse::build(kernel.size(), records, |record, column| {
                let levels =
                    (0..kernel.members()).filter_map(|member| kernel.level(member, record));
                column.add_all(levels.map(|level| (level, 1.0)));
            })];
            // Only a pedigree's links have a direction, so others would soon reach everyone.
            for _ in 0..1 + usize::from(matches!(kernel.form, Form::Lineage(_))) {
                above.push(links.product(&above[above.len() - 1])?);
            }
            terms.push(above.iter().map(Sparse::transpose).collect());
        }
        Ok(Self(terms))
    }

    /// Visits two lists of records that meet at a level, with their distance and the level's crowd.
    fn meetings(&self, mut visit: impl FnMut([&[u32]; 2], PairReach)) {
        for below in &self.0 {
            for level in 0..below[0].width() {
                let lists = |depth: usize| below[depth].rows(level);
                let crowd = lists(0).len() + lists(1).len();
                for (near, far) in (0..below.len()).flat_map(|far| (0..=far).map(move |n| (n, far)))
                {
                    if near + far <= FARTHEST {
                        visit([lists(near), lists(far)], PairReach { distance: near + far, crowd });
                    }
                }
            }
        }
    }

    /// At most how many pairs are within reach, and about what the rest weigh beside them. A pair
    /// weighs as the cube of its correlation.
    pub fn count(&self, reach: PairReach) -> (f64, f64) {
        let (mut count, mut weights) = (0.0, [0.0; 2]);
        self.meetings(|[near, far], meeting| {
            let pairs = match std::ptr::eq(near, far) {
                true => near.len() * near.len().saturating_sub(1) / 2,
                false => near.len() * far.len(),
            } as f64;
            let correlation =
                0.5f64.powi(meeting.distance as i32) / (1.0 + meeting.crowd as f64 / WELL_KNOWN);
            count += if reach.covers(meeting) { pairs } else { 0.0 };
            weights[usize::from(reach.covers(meeting))] += pairs * correlation.powi(3);
        });
        (count, if weights[1] > 0.0 { weights[0] / weights[1] } else { 0.0 })
    }

    pub fn pairs(&self, reach: PairReach) -> Vec<(u32, u32)> {
        let mut pairs = Vec::new();
        self.meetings(|[near, far], meeting| {
            for &i in near.iter().filter(|_| reach.covers(meeting)) {
                pairs.extend(far.iter().filter(|&&j| j != i).map(|&j| (i.min(j), i.max(j))));
            }
        });
        pairs.sort_unstable();
        pairs.dedup();
        pairs
    }
}

impl PairReach {
    fn covers(self, other: Self) -> bool {
        other.distance <= self.distance && other.crowd <= self.crowd
    }
}
