//! Typed access to the named lists that R sends.
//!
//! The package's R code checks users' input and builds these lists, so a missing or mistyped field
//! is a fault in the package, and panics.

use extendr_api::{Attributes, Conversions, List, Rinternals, Robj};
use proflik_mixed::algebra::sparse::Compressed;
use proflik_mixed::resources::Resources;

pub struct Request {
    fields: Vec<(&'static str, Robj)>,
}

impl Request {
    pub fn new(list: List) -> Self {
        Self { fields: if list.names().is_some() { list.iter().collect() } else { Vec::new() } }
    }

    fn find(&self, name: &str) -> Option<&Robj> {
        let found = self.fields.iter().find(|(field, _)| *field == name);
        found.map(|(_, value)| value).filter(|value| !value.is_null())
    }

    fn typed<'a, T>(&'a self, name: &str, convert: impl FnOnce(&'a Robj) -> Option<T>) -> T {
        self.find(name).and_then(convert).unwrap_or_else(|| panic!("bad field `{name}`"))
    }

    /// Whether the field is there and is not `NULL`.
    pub fn has(&self, name: &str) -> bool {
        self.find(name).is_some()
    }

    pub fn optional(&self, name: &str) -> Option<Robj> {
        self.find(name).cloned()
    }

    pub fn object(&self, name: &str) -> &Robj {
        self.typed(name, Some)
    }

    /// A double vector or matrix, without a copy.
    pub fn doubles(&self, name: &str) -> &[f64] {
        self.typed(name, Robj::as_real_slice)
    }

    pub fn optional_doubles(&self, name: &str) -> Option<Vec<f64>> {
        self.has(name).then(|| self.doubles(name).to_vec())
    }

    /// A double vector that holds points of `size` parameters, one after another.
    pub fn points(&self, name: &str, size: usize) -> Vec<Vec<f64>> {
        self.doubles(name).chunks(size).map(<[f64]>::to_vec).collect()
    }

    /// An integer vector, without a copy.
    pub fn integers(&self, name: &str) -> &[i32] {
        self.typed(name, Robj::as_integer_slice)
    }

    /// R's positions, counted from 0.
    pub fn indices(&self, name: &str) -> Vec<usize> {
        self.integers(name).iter().map(|&index| index as usize - 1).collect()
    }

    /// A raw vector, without a copy.
    pub fn bytes(&self, name: &str) -> &[u8] {
        self.typed(name, Robj::as_raw_slice)
    }

    pub fn number(&self, name: &str) -> f64 {
        self.typed(name, |value| value.as_real().or_else(|| value.as_integer().map(f64::from)))
    }

    pub fn count(&self, name: &str) -> usize {
        self.number(name) as usize
    }

    pub fn flag(&self, name: &str) -> bool {
        self.typed(name, Robj::as_bool)
    }

    pub fn text(&self, name: &str) -> &str {
        self.typed(name, Robj::as_str)
    }

    /// A field that is itself a named list.
    pub fn section(&self, name: &str) -> Self {
        Self::new(self.typed(name, Robj::as_list))
    }

    pub fn optional_section(&self, name: &str) -> Option<Self> {
        self.has(name).then(|| self.section(name))
    }

    pub fn optional_sections(&self, name: &str) -> Vec<Self> {
        if self.has(name) {
            self.sections(name)
        } else {
            Vec::new()
        }
    }

    /// A field that is a list of named lists.
    pub fn sections(&self, name: &str) -> Vec<Self> {
        let items = self.typed(name, Robj::as_list);
        items.values().map(|item| Self::new(item.as_list().expect("a list of lists"))).collect()
    }
}

/// Reads what `compressed_fields()` in R writes.
pub fn compressed(matrix: &Request) -> Compressed<'_> {
    let (starts, rows) = (matrix.integers("starts"), matrix.integers("rows"));
    Compressed { starts, rows, values: matrix.doubles("values") }
}

pub fn resources(request: &Request) -> Resources {
    Resources { threads: request.count("threads"), memory: request.number("memory") }
}
