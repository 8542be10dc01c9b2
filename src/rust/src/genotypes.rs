//! Entry points for genotypes: packing, tallies, their matrix, and products with it.

use crate::pedigree::from_rows;
use crate::request::resources;
use crate::{host, request::Request};
use extendr_api::prelude::*;
use proflik_mixed::kernel::genotypes::{pack, Coding, Genotypes, Panel, Store, Tally};
use proflik_mixed::resources::Workers;
use proflik_mixed::spec::response::by_columns;

/// Reads what `panel_fields()` in R writes.
pub fn panel(genotypes: &Request) -> Panel<'_> {
    let stored_people = genotypes.count("stored_people");
    let store = if genotypes.has("path") {
        let checksums = genotypes.has("checksums").then(|| genotypes.doubles("checksums"));
        Store::File { path: genotypes.text("path"), checksums }
    } else if genotypes.has("packed") {
        Store::Packed(genotypes.bytes("packed"))
    } else {
        let dosages = genotypes.doubles("dosages");
        Store::Dosages(by_columns(dosages, dosages.len() / stored_people))
    };
    Panel {
        store,
        stored_people,
        people: genotypes.integers("people"),
        markers: genotypes.integers("markers"),
        centres: genotypes.doubles("centres"),
        scales: genotypes.doubles("scales"),
        coding: if genotypes.has("dominance") { Coding::Dominance } else { Coding::Additive },
    }
}

/// Runs a job on the people in some `rows` of `genotypes`.
fn with_genotypes<T>(
    request: &Request,
    job: impl FnOnce(&Genotypes, &Workers) -> proflik_model::Result<T>,
) -> proflik_model::Result<T> {
    let (given, rows) = (request.section("genotypes"), from_rows(request.integers("rows")));
    let resources = resources(request);
    job(&Genotypes::load(panel(&given), &rows, resources)?, &resources.workers(rows.len()))
}

/// Replies `NULL` if the `counts` hold fractions.
#[extendr]
fn rs_pack_genotypes(request: List) -> Robj {
    host::serve(request, |request, _| {
        let (people, markers) = (request.count("people"), request.count("markers"));
        let packed = match request.object("counts").as_integer_slice() {
            Some(all) => {
                pack(|i| if all[i].is_na() { f64::NAN } else { all[i].into() }, people, markers)
            }
            None => {
                let all = request.doubles("counts");
                pack(|i| all[i], people, markers)
            }
        };
        Ok(packed.map_or(r!(NULL), |bytes| Raw::from_bytes(&bytes).into()))
    })
}

#[extendr]
fn rs_tally_genotypes(request: List) -> Robj {
    host::serve(request, |request, _| {
        let Tally { sums, missing, checksums, last_bytes, gaps } =
            panel(&request.section("genotypes")).tally()?;
        let last_bytes: Vec<i32> = last_bytes.into_iter().map(i32::from).collect();
        Ok(list!(
            sums = sums,
            missing = missing,
            checksums = checksums,
            last_bytes = last_bytes,
            gaps = gaps
        )
        .into())
    })
}

#[extendr]
fn rs_genomic_matrix(request: List) -> Robj {
    host::serve(request, |request, _| {
        with_genotypes(request, |genotypes, workers| {
            let mut matrix = RMatrix::<f64>::new(genotypes.people(), genotypes.people());
            genotypes.form(matrix.data_mut(), genotypes.matrix_digits(), workers)?;
            Ok(matrix.into())
        })
    })
}

#[extendr]
fn rs_genotype_entries(request: List) -> Robj {
    host::serve(request, |request, _| {
        with_genotypes(request, |genotypes, _| {
            let mut matrix = RMatrix::<f64>::new(genotypes.people(), genotypes.markers());
            genotypes.entries(matrix.data_mut());
            Ok(matrix.into())
        })
    })
}

#[extendr]
fn rs_genomic_diagonal(request: List) -> Robj {
    host::serve(request, |request, _| {
        Ok(with_genotypes(request, |genotypes, workers| genotypes.diagonal(workers))?.into())
    })
}

/// Replies with W' times each column of `vectors`.
#[extendr]
fn rs_marker_sums(request: List) -> Robj {
    host::serve(request, |request, _| {
        with_genotypes(request, |genotypes, workers| {
            let vectors = request.points("vectors", genotypes.people());
            Ok(genotypes.by_marker(&vectors, workers)?.concat().into())
        })
    })
}

extendr_module! {
    mod genotypes;
    fn rs_genomic_diagonal;
    fn rs_genomic_matrix;
    fn rs_genotype_entries;
    fn rs_marker_sums;
    fn rs_pack_genotypes;
    fn rs_tally_genotypes;
}
