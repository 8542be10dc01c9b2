//! Sorting a pedigree so that parents come first.

use super::known;

/// The rows of the sire and the dam, or `UNKNOWN`.
pub type Parents = [u32; 2];

#[derive(Clone, Copy, PartialEq)]
enum Visit {
    Waiting,
    OnPath,
    Placed,
}

/// The rows with parents first; rows that are sorted already keep their order. The error is one
/// loop, in which each row is a parent of the row before it, and the first a parent of the last.
pub fn parents_first(parents: &[Parents]) -> Result<Vec<usize>, Vec<usize>> {
    let mut visit = vec![Visit::Waiting; parents.len()];
    let mut order = Vec::with_capacity(parents.len());
    let mut path = Vec::new();
    for root in 0..parents.len() {
        if visit[root] == Visit::Waiting {
            path.push(root);
        }
        while let Some(&row) = path.last() {
            visit[row] = Visit::OnPath;
            match known(parents[row]).find(|&p| visit[p] != Visit::Placed) {
                Some(parent) if visit[parent] == Visit::OnPath => {
                    return Err(path.into_iter().skip_while(|&r| r != parent).collect());
                }
                Some(parent) => path.push(parent),
                None => {
                    visit[row] = Visit::Placed;
                    order.push(row);
                    path.pop();
                }
            }
        }
    }
    Ok(order)
}
