//! The people and markers that the user chose, and where their calls are stored.

use super::bed::{self, Reader};
use faer::MatRef;
use proflik_model::{watch, Result};

#[derive(Clone, Copy)]
pub enum Store<'a> {
    /// A .bed file, with the checksum of each chosen marker once it has been read.
    File { path: &'a str, checksums: Option<&'a [f64]> },
    /// The bytes that such a file would have after its header.
    Packed(&'a [u8]),
    /// People by markers; NaN where missing.
    Dosages(MatRef<'a, f64>),
}

/// What a call contributes.
#[derive(Clone, Copy, Hash)]
pub enum Coding {
    /// The count less its centre.
    Additive,
    /// For diploids: -2p², 2pq and -2q² for 0, 1 and 2 copies of an allele of frequency p, which is
    /// half the centre (Vitezica, Varona and Legarra 2013).
    Dominance,
}

impl Coding {
    pub(super) fn of(self, count: f64, centre: f64) -> f64 {
        match self {
            Self::Additive => count - centre,
            Self::Dominance => count * (1.0 + centre - count) - 0.5 * centre * centre,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Panel<'a> {
    pub store: Store<'a>,
    pub stored_people: usize,
    /// Places in the store, counted from 1.
    pub people: &'a [i32],
    pub markers: &'a [i32],
    /// For each chosen marker. A tally needs neither.
    pub centres: &'a [f64],
    pub scales: &'a [f64],
    pub coding: Coding,
}

/// For each chosen marker, over the chosen people.
#[derive(Default)]
pub struct Tally {
    pub sums: Vec<f64>,
    pub missing: Vec<f64>,
    /// These two are of the stored calls, if they are packed.
    pub checksums: Vec<f64>,
    pub last_bytes: Vec<u8>,
    /// The missing calls of each person, over the chosen markers.
    pub gaps: Vec<f64>,
}

impl Panel<'_> {
    /// The places in the store of some of the chosen people, counted from 0.
    pub(super) fn stored(&self, rows: impl Iterator<Item = usize>) -> Vec<usize> {
        rows.map(|row| self.people[row] as usize - 1).collect()
    }

    /// Visits each chosen marker with all its packed calls, and with those of some `people`.
    pub(super) fn visit_packed(
        &self,
        people: &[usize],
        mut visit: impl FnMut(usize, &[u8], &[u8]),
    ) -> Result<()> {
        let length = bed::bytes_for(self.stored_people);
        let (mut reader, mut chosen) = (None, vec![0; bed::bytes_for(people.len())]);
        let are_first = people.iter().copied().eq(0..people.len());
        for (index, &marker) in self.markers.iter().enumerate() {
            watch::checkpoint()?;
            let marker = marker as usize - 1;
            let all = match self.store {
                Store::File { path, checksums } => {
                    let reader = match &mut reader {
                        Some(reader) => reader,
                        none => none.insert(Reader::open(path, self.stored_people)?),
                    };
                    reader.marker(marker, checksums.map(|all| all[index] as u32))?
                }
                Store::Packed(bytes) => &bytes[marker * length..][..length],
                Store::Dosages(_) => unreachable!("dosages are not packed"),
            };
            if !are_first {
                bed::from_codes(people.iter().map(|&person| bed::code(all, person)), &mut chosen);
            }
            visit(index, all, if are_first { &all[..chosen.len()] } else { &chosen });
        }
        Ok(())
    }

    pub fn tally(&self) -> Result<Tally> {
        let (people, mut tally) = (self.stored(0..self.people.len()), Tally::default());
        tally.gaps.resize(people.len(), 0.0);
        if let Store::Dosages(all) = self.store {
            for &marker in self.markers {
                watch::checkpoint()?;
                let dosages = people.iter().map(|&person| all[(person, marker as usize - 1)]);
                tally.sums.push(dosages.clone().filter(|dosage| !dosage.is_nan()).sum());
                let missing = dosages.zip(&mut tally.gaps).filter(|(dosage, _)| dosage.is_nan());
                tally.missing.push(missing.fold(0.0, |count, (_, gaps)| {
                    *gaps += 1.0;
                    count + 1.0
                }));
            }
            return Ok(tally);
        }
        self.visit_packed(&people, |_, all, chosen| {
            let (sum, missing) = bed::sum_and_missing(chosen, &mut tally.gaps);
            tally.sums.push(sum);
            tally.missing.push(missing);
            tally.checksums.push(crc32fast::hash(all).into());
            tally.last_bytes.extend(all.last());
        })?;
        Ok(tally)
    }
}
