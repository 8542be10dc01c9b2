//! PLINK's .bed layout: marker after marker, with four calls in a byte, the first in its low bits.

use proflik_model::{Error, Result};
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};

/// The bytes before the first marker.
const HEADER: usize = 3;
pub const MISSING: u8 = 1;
/// The count of the first allele that each code stands for.
pub const COUNTS: [f64; 4] = [2.0, f64::NAN, 1.0, 0.0];

pub fn bytes_for(people: usize) -> usize {
    people.div_ceil(4)
}

pub fn code(bytes: &[u8], person: usize) -> u8 {
    (bytes[person / 4] >> (2 * (person % 4))) & 3
}

/// Packs codes four to a byte. Those that fill the last byte are 0.
pub fn from_codes(codes: impl Iterator<Item = u8>, bytes: &mut [u8]) {
    bytes.fill(0);
    codes.enumerate().for_each(|(person, code)| bytes[person / 4] |= code << (2 * (person % 4)));
}

/// Counts by columns of `people`, as they would be in a file. `None` if some are fractions.
pub fn pack(counts: impl Fn(usize) -> f64, people: usize, markers: usize) -> Option<Vec<u8>> {
    let (mut bytes, mut whole) = (vec![0; bytes_for(people) * markers], true);
    for (marker, marker_bytes) in bytes.chunks_mut(bytes_for(people)).enumerate() {
        let code_of = |person: usize| {
            let count = counts(marker * people + person);
            let found = COUNTS.iter().position(|&coded_count| coded_count == count);
            whole &= found.is_some() || count.is_nan();
            found.map_or(MISSING, |code| code as u8)
        };
        from_codes((0..people).map(code_of), marker_bytes);
        if !whole {
            return None;
        }
    }
    Some(bytes)
}

/// The sum of the first people's counts, and how many of their calls are missing. Each missing call
/// is also added to its person's `gaps`.
pub fn sum_and_missing(bytes: &[u8], gaps: &mut [f64]) -> (f64, f64) {
    const LOW_BITS: u64 = 0x5555_5555_5555_5555;
    let (words, mut by_code) = (gaps.len() / 32, [0; 4]);
    for (word, gaps) in bytes.chunks_exact(8).zip(gaps.chunks_exact_mut(32)) {
        let word = u64::from_le_bytes(word.try_into().expect("eight bytes"));
        let (low, high) = (word & LOW_BITS, (word >> 1) & LOW_BITS);
        by_code[0] += 32 - (low | high).count_ones();
        by_code[2] += (high & !low).count_ones();
        let mut missing = low & !high;
        while missing != 0 {
            by_code[1] += 1;
            gaps[missing.trailing_zeros() as usize / 2] += 1.0;
            missing &= missing - 1;
        }
    }
    for (person, gaps) in gaps.iter_mut().enumerate().skip(32 * words) {
        by_code[code(bytes, person) as usize] += 1;
        *gaps += f64::from(code(bytes, person) == MISSING);
    }
    (2.0 * f64::from(by_code[0]) + f64::from(by_code[2]), f64::from(by_code[1]))
}

pub struct Reader<'a> {
    path: &'a str,
    file: File,
    bytes: Vec<u8>,
}

impl<'a> Reader<'a> {
    pub fn open(path: &'a str, people: usize) -> Result<Self> {
        let file =
            File::open(path).map_err(|error| stale(path, &format!("has moved ({error})")))?;
        Ok(Self { path, file, bytes: vec![0; bytes_for(people)] })
    }

    /// A marker's calls, which must still have their `checksum`, if that is known.
    pub fn marker(&mut self, index: usize, checksum: Option<u32>) -> Result<&[u8]> {
        let place = SeekFrom::Start(HEADER as u64 + index as u64 * self.bytes.len() as u64);
        let read = self.file.seek(place).and_then(|_| self.file.read_exact(&mut self.bytes));
        read.map_err(|error| stale(self.path, &format!("has changed ({error})")))?;
        if checksum.is_some_and(|known| known != crc32fast::hash(&self.bytes)) {
            return Err(stale(self.path, &format!("has changed at marker {}", index + 1)));
        }
        Ok(&self.bytes)
    }
}

fn stale(path: &str, how: &str) -> Error {
    let message = format!(
        "The genotype file \"{path}\" {how} since it was read. Put the original back, or read the \
         genotypes and fit the model again. A result's tables and plots need no file."
    );
    Error::refused("stale_file", message)
}
