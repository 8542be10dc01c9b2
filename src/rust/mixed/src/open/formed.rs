//! Relationship matrices that are formed for a model, and kept for as long as it is open.

use crate::algebra::sparse::places;
use crate::kernel::genotypes::Genotypes;
use crate::kernel::precision::PrecisionMatrix;
use crate::kernel::relation::Entries;
use crate::kernel::{used_rows, Source};
use crate::resources::Resources;
use crate::spec::{Model, RandomTerm};
use proflik_model::Result;
use std::sync::{Arc, Mutex, OnceLock};

/// The latest matrix of genotypes outlives its call, if it has no more entries than this: 256 MiB.
/// Each later call on the same result would otherwise spend most of its time forming it again.
const MOST_REMEMBERED: usize = 1 << 25;

static LATEST: Mutex<Option<(u64, Arc<Vec<f64>>)>> = Mutex::new(None);

struct FormedMatrix {
    entries: Arc<Vec<f64>>,
    size: usize,
    /// The term's members, as rows of this matrix.
    members: Vec<Vec<i32>>,
}

/// A place for each term's matrix.
pub struct Formed(Vec<OnceLock<FormedMatrix>>);

impl Formed {
    pub fn new(terms: usize) -> Self {
        Self((0..terms).map(|_| OnceLock::new()).collect())
    }

    /// A term with the entries of its kernel: among the rows with records, or with `whole` all.
    pub(super) fn term<'a>(
        &'a self,
        model: &Model<'a>,
        index: usize,
        whole: bool,
    ) -> Result<RandomTerm<'a>> {
        let term = model.terms[index].clone();
        let size = match term.source {
            Source::Matrix(_) | Source::Records(_) | Source::Field(_) => return Ok(term),
            source => source.size(),
        };
        let rows = used_rows(size, &term.members, whole);
        let (entries, place) = (form(term.source, &rows, model.resources)?, places(&rows, size));
        let moved = |&row: &i32| if row == 0 { 0 } else { place[row as usize - 1] as i32 + 1 };
        let members = term.members.iter().map(|rows| rows.iter().map(moved).collect()).collect();
        let matrix =
            self.0[index].get_or_init(|| FormedMatrix { entries, size: rows.len(), members });
        Ok(RandomTerm {
            source: Source::Matrix(Entries::dense(&matrix.entries, matrix.size)),
            members: matrix.members.iter().map(Vec::as_slice).collect(),
            ..term
        })
    }
}

fn form(source: Source, rows: &[u32], resources: Resources) -> Result<Arc<Vec<f64>>> {
    resources.require((rows.len() as f64).powi(2))?;
    let mut entries = vec![0.0; rows.len().pow(2)];
    match source {
        Source::Pedigree(pedigree) => {
            pedigree.relationship(rows, &pedigree.inbreeding()?, &mut entries)?
        }
        Source::Inverse(inverse) => {
            PrecisionMatrix::new(inverse, resources)?.among(rows, &mut entries)?
        }
        Source::Genotypes(panel) => {
            return remembered(&Genotypes::load(panel, rows, resources)?, entries, resources)
        }
        Source::Matrix(_) | Source::Records(_) | Source::Field(_) => {
            unreachable!("a kernel that has its entries")
        }
    }
    Ok(Arc::new(entries))
}

fn remembered(
    genotypes: &Genotypes,
    mut entries: Vec<f64>,
    resources: Resources,
) -> Result<Arc<Vec<f64>>> {
    let latest = || LATEST.lock().expect("no panic while the matrix is held");
    let key = (entries.len() <= MOST_REMEMBERED).then(|| genotypes.fingerprint());
    let known = latest().take().filter(|(known, _)| Some(*known) == key);
    let entries = match known {
        Some((_, known)) => known,
        None => {
            genotypes.form(
                &mut entries,
                genotypes.matrix_digits(),
                &resources.workers(genotypes.people()),
            )?;
            Arc::new(entries)
        }
    };
    *latest() = key.map(|key| (key, entries.clone()));
    Ok(entries)
}
