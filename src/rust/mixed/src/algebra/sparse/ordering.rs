//! An order of elimination that keeps the factor sparse.
//!
//! Minimum degree is slow while a sire has thousands of progeny. So the many nodes of low degree
//! go first, in the order of their numbers, which for a pedigree is youngest first. Minimum degree
//! then orders the few that remain.

use super::{places, Sparse, DOUBLES_PER_ENTRY, NONE};
use crate::resources::{Resources, Workers};
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::sparse::linalg::amd;
use proflik_model::{watch, Result};

/// Each pass eliminates the nodes with at most this many neighbours.
const DEGREES: [usize; 8] = [2, 3, 4, 6, 9, 14, 22, 32];
/// Minimum degree is quick on this many nodes, whatever their degrees.
const FEW: usize = 10_000;
/// Among so few, a node goes last if it has more neighbours than this times the root of their
/// number. Sires end there anyway, and keeping their degrees up to date is most of the ordering's
/// time. Among more nodes this would spoil the estimate of the factor's size.
const DENSE_AMONG_FEW: f64 = 3.0;

/// Orders the first `count` nodes of a symmetric pattern. Any others follow, as they are. A
/// factor far too large is refused here, since counting its entries exactly would be slow.
pub fn fill_reducing_order(graph: &Sparse, count: usize, resources: Resources) -> Result<Vec<u32>> {
    // An intercept or a covariate meets nearly everything, and goes last.
    let crowded = |&node: &u32| {
        graph.rows(node as usize).len() > (10 * count.isqrt()).max(count / 50).max(16)
    };
    let (last, waiting): (Vec<u32>, Vec<u32>) = (0..count as u32).partition(crowded);
    let mut elimination = Elimination::new(graph, waiting);
    for degree in DEGREES {
        if elimination.waiting.len() > FEW {
            watch::checkpoint()?;
            elimination.pass(degree);
        }
    }
    let remaining = elimination.remaining_graph();
    let rest = if remaining.width() <= FEW {
        minimum_degree(&remaining, DENSE_AMONG_FEW).0
    } else {
        let dense = amd::Control::default().dense;
        let (rest, entries) =
            Workers::new(1).run_aside(move |_| minimum_degree(&remaining, dense))?;
        resources.require(DOUBLES_PER_ENTRY * entries)?;
        rest
    };
    let Elimination { mut order, waiting, .. } = elimination;
    order.extend(rest.into_iter().map(|index| waiting[index as usize]));
    order.extend(last.into_iter().chain(count as u32..graph.width() as u32));
    Ok(order)
}

/// The order, and about how many entries its factor has.
fn minimum_degree(graph: &Sparse, dense: f64) -> (Vec<u32>, f64) {
    let size = graph.width();
    let (mut order, mut inverse) = (vec![0; size], vec![0; size]);
    let mut buffer =
        MemBuffer::new(amd::order_maybe_unsorted_scratch::<u32>(size, graph.entries()));
    let (control, stack) =
        (amd::Control { dense, ..Default::default() }, MemStack::new(&mut buffer));
    let counts =
        amd::order_maybe_unsorted(&mut order, &mut inverse, graph.pattern(), control, stack)
            .expect("a graph small enough to index");
    (order, counts.n_div)
}

/// The neighbours of an eliminated node, which are now all joined to each other.
#[derive(Clone, Copy)]
struct Clique {
    start: usize,
    size: u32,
    /// The next clique that waits at the same member.
    next: u32,
}

struct Elimination<'a> {
    graph: &'a Sparse,
    order: Vec<u32>,
    waiting: Vec<u32>,
    present: Vec<bool>,
    cliques: Vec<Clique>,
    /// Each clique's members, in increasing order.
    members: Vec<u32>,
    /// During a pass, a clique waits at the first of its members that the pass has not reached.
    first_clique: Vec<u32>,
}

impl<'a> Elimination<'a> {
    fn new(graph: &'a Sparse, waiting: Vec<u32>) -> Self {
        let present = places(&waiting, graph.width()).iter().map(|&p| p != NONE).collect();
        let (order, cliques, members) = Default::default();
        let first_clique = vec![NONE; graph.width()];
        Self { graph, order, waiting, present, cliques, members, first_clique }
    }

    fn members(&self, clique: Clique) -> &[u32] {
        &self.members[clique.start..][..clique.size as usize]
    }

    /// Moves a clique on to its next member after `node`, or back to its first for the next pass.
    fn hand_on(&mut self, index: u32, node: u32) {
        let members = self.members(self.cliques[index as usize]);
        let member = *members.iter().find(|&&member| member > node).unwrap_or(&members[0]);
        let earlier = std::mem::replace(&mut self.first_clique[member as usize], index);
        self.cliques[index as usize].next = earlier;
    }

    fn cliques_at(&self, node: u32) -> impl Iterator<Item = u32> + '_ {
        let some = |index: u32| (index != NONE).then_some(index);
        let first = some(self.first_clique[node as usize]);
        std::iter::successors(first, move |&index| some(self.cliques[index as usize].next))
    }

    fn pass(&mut self, degree: usize) {
        let mut seen_by = vec![NONE; self.present.len()];
        let (mut neighbours, mut cliques) = (Vec::new(), Vec::new());
        for node in std::mem::take(&mut self.waiting) {
            cliques.clear();
            cliques.extend(self.cliques_at(node));
            self.first_clique[node as usize] = NONE;
            seen_by[node as usize] = node;
            let joined = cliques.iter().flat_map(|&c| self.members(self.cliques[c as usize]));
            let all = joined.chain(self.graph.rows(node as usize)).map(|&other| other as usize);
            let mut fresh = |other: usize| std::mem::replace(&mut seen_by[other], node) != node;
            let distinct = all.filter(|&other| self.present[other] && fresh(other));
            neighbours.clear();
            neighbours.extend(distinct.take(degree + 1).map(|other| other as u32));
            if neighbours.len() > degree {
                cliques.iter().for_each(|&index| self.hand_on(index, node));
                self.waiting.push(node);
                continue;
            }
            self.present[node as usize] = false;
            self.order.push(node);
            if neighbours.len() > 1 {
                neighbours.sort_unstable();
                let (start, size) = (self.members.len(), neighbours.len() as u32);
                self.members.extend(&neighbours);
                self.cliques.push(Clique { start, size, next: NONE });
                self.hand_on(self.cliques.len() as u32 - 1, node);
            }
        }
    }

    /// The nodes that still wait, renumbered, with each edge once.
    fn remaining_graph(&self) -> Sparse {
        let (size, place) = (self.waiting.len(), places(&self.waiting, self.present.len()));
        let live: Vec<u32> = self.waiting.iter().flat_map(|&node| self.cliques_at(node)).collect();
        let members = Sparse::build(size, live.len(), |c, column| {
            let members = self.members(self.cliques[live[c] as usize]);
            column.add_all(members.iter().map(|&member| (place[member as usize] as usize, 0.0)));
        });
        let cliques = members.transpose();
        Sparse::build(size, size, |j, column| {
            let direct = self.graph.rows(self.waiting[j] as usize).iter();
            let joined = cliques.rows(j).iter().flat_map(|&c| members.rows(c as usize));
            let all = direct.map(|&other| place[other as usize]).chain(joined.copied());
            column.add_all(all.map(|i| (i as usize, 0.0)).filter(|&(i, _)| i < j));
        })
    }
}
