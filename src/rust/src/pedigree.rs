//! Pedigrees from R, where rows count from 1 and an unknown parent is 0.

use crate::host;
use crate::request::resources;
use crate::request::Request;
use extendr_api::prelude::*;
use proflik_mixed::kernel::pedigree::{parents_first, Genomic, Parents, Pedigree};
use proflik_mixed::spec::response::by_columns;

/// Counts from 0, which turns R's 0 into `UNKNOWN`.
pub fn from_rows(rows: &[i32]) -> Vec<u32> {
    rows.iter().map(|&row| (row as u32).wrapping_sub(1)).collect()
}

fn to_rows(indices: Vec<usize>) -> Vec<i32> {
    indices.into_iter().map(|index| index as i32 + 1).collect()
}

fn read_parents(request: &Request) -> Vec<Parents> {
    let [sires, dams] = ["sire", "dam"].map(|side| from_rows(request.integers(side)));
    sires.into_iter().zip(dams).map(Parents::from).collect()
}

pub fn read_pedigree(request: &Request) -> Pedigree {
    Pedigree::new(read_parents(request))
}

#[extendr]
fn rs_pedigree_order(request: List) -> Robj {
    host::serve(request, |request, _| {
        let (order, cycle) = match parents_first(&read_parents(request)) {
            Ok(order) => (order, Vec::new()),
            Err(cycle) => (Vec::new(), cycle),
        };
        Ok(list!(order = to_rows(order), cycle = to_rows(cycle)).into())
    })
}

#[extendr]
fn rs_inbreeding(request: List) -> Robj {
    host::serve(request, |request, _| Ok(read_pedigree(request).inbreeding()?.into()))
}

#[extendr]
fn rs_relationship(request: List) -> Robj {
    host::serve(request, |request, _| {
        let pedigree = read_pedigree(request);
        let rows = from_rows(request.integers("rows"));
        let mut matrix = RMatrix::<f64>::new(rows.len(), rows.len());
        if !rows.is_empty() {
            pedigree.relationship(&rows, &pedigree.inbreeding()?, matrix.data_mut())?;
        }
        Ok(matrix.into())
    })
}

/// Replies with the entries above the diagonal that are not 0.
#[extendr]
fn rs_dominance(request: List) -> Robj {
    host::serve(request, |request, _| {
        let rows = from_rows(request.integers("rows"));
        let entries = read_pedigree(request).dominance(&rows, resources(request))?;
        let i: Vec<i32> = entries.iter().map(|&(row, _, _)| row as i32 + 1).collect();
        let j: Vec<i32> = entries.iter().map(|&(_, column, _)| column as i32 + 1).collect();
        Ok(list!(
            i = i,
            j = j,
            x = entries.iter().map(|&(_, _, value)| value).collect::<Vec<f64>>()
        )
        .into())
    })
}

/// Replies with the compressed columns of A⁻¹, or of H⁻¹ for the matrix `genomic` among some `rows`.
#[extendr]
fn rs_pedigree_inverse(request: List) -> Robj {
    host::serve(request, |request, _| {
        let pedigree = read_pedigree(request);
        let inverse = if request.has("genomic") {
            let rows = from_rows(request.integers("rows"));
            let genomic = Genomic {
                matrix: by_columns(request.doubles("genomic"), rows.len()),
                rows: &rows,
                blend: request.number("blend"),
                tune: request.flag("tune"),
            };
            pedigree.single_step(genomic, resources(request))?
        } else {
            pedigree.inverse(&pedigree.inbreeding()?)?
        };
        // It is symmetric, and this puts each column's rows in order.
        let inverse = inverse.transpose();
        let sizes: Vec<i32> = (0..inverse.width()).map(|j| inverse.rows(j).len() as i32).collect();
        let (rows, values): (Vec<i32>, Vec<f64>) =
            inverse.triplets().map(|(i, _, value)| (i as i32, value)).unzip();
        Ok(list!(sizes = sizes, rows = rows, values = values).into())
    })
}

extendr_module! {
    mod pedigree;
    fn rs_pedigree_order;
    fn rs_dominance;
    fn rs_inbreeding;
    fn rs_relationship;
    fn rs_pedigree_inverse;
}
