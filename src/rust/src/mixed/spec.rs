//! Reads what `mixed_problem()` in R writes.

use super::covariance::structure;
use crate::genotypes::panel;
use crate::pedigree::read_pedigree;
use crate::request::{compressed, resources, Request};
use proflik_mixed::kernel::field::{Axis, Lattice, Law};
use proflik_mixed::kernel::pedigree::Pedigree;
use proflik_mixed::kernel::relation::Entries;
use proflik_mixed::kernel::Source;
use proflik_mixed::open::Formed;
use proflik_mixed::spec::family::{Ascertainment, Family, Link, Predictor, Rows, Sampling};
use proflik_mixed::spec::response::by_columns;
use proflik_mixed::spec::{Backend, Covariance, Model, RandomTerm};
use proflik_model::Bounds;
use std::sync::Arc;

/// What a model borrows besides R's vectors.
pub struct Owned {
    pedigree: Option<Pedigree>,
    formed: Formed,
    /// For each term that is a field.
    lattices: Vec<Option<Arc<Lattice>>>,
}

pub fn with_model<T>(
    request: &Request,
    body: impl for<'a> FnOnce(Model<'a>, &'a Formed) -> T,
) -> T {
    Owned::new(request).with_model(request, body)
}

impl Owned {
    pub fn new(request: &Request) -> Self {
        let problem = request.section("problem");
        let pedigree = problem.has("pedigree").then(|| read_pedigree(&problem.section("pedigree")));
        let effects = problem.sections("effects");
        let lattices = effects.iter().map(|effect| effect.optional_section("field").map(lattice));
        Self { pedigree, formed: Formed::new(effects.len()), lattices: lattices.collect() }
    }

    pub fn with_model<T>(
        &self,
        request: &Request,
        body: impl for<'a> FnOnce(Model<'a>, &'a Formed) -> T,
    ) -> T {
        let problem = request.section("problem");
        let [designs, effects, families] =
            ["designs", "effects", "families"].map(|name| problem.sections(name));
        let term_designs =
            Vec::from_iter(effects.iter().map(|effect| effect.optional_section("design")));
        let predictors = |family: &Request| {
            ["mean", "size", "zero", "lower", "upper"].map(|name| family.optional_section(name))
        };
        let predictors = Vec::from_iter(families.iter().map(predictors));
        let [lower, upper] = ["lower", "upper"].map(|side| problem.doubles(side).to_vec());
        let (y, held) = (
            by_columns(problem.doubles("y"), problem.count("traits")),
            problem.section("coefficients"),
        );
        let term = |(index, (effect, design))| self.term(index, effect, design, y.nrows());
        let model = Model {
            y,
            designs: designs.iter().map(compressed).collect(),
            families: families
                .iter()
                .zip(&predictors)
                .map(|(given, predictors)| family(given, predictors))
                .collect(),
            terms: effects.iter().zip(&term_designs).enumerate().map(term).collect(),
            covariances: problem
                .sections("blocks")
                .iter()
                .map(|block| self.covariance(block))
                .collect(),
            coefficients: held.indices("trait").into_iter().zip(held.indices("column")).collect(),
            bounds: Bounds { lower, upper },
            reml: problem.flag("reml"),
            backend: match problem.text("backend") {
                "dense" => Some(Backend::Dense),
                "sparse" => Some(Backend::Sparse),
                "iterative" => Some(Backend::Iterative),
                _ => None,
            },
            probes: problem.integers("probes"),
            centres: problem.doubles("centres"),
            was_exact: problem.flag("was_exact"),
            resources: resources(&problem),
        };
        body(model, &self.formed)
    }

    fn term<'a>(
        &'a self,
        index: usize,
        effect: &'a Request,
        design: &'a Option<Request>,
        records: usize,
    ) -> RandomTerm<'a> {
        let source = match effect.text("kind") {
            "pedigree" => Source::Pedigree(self.pedigree.as_ref().expect("a pedigree")),
            "field" => Source::Field(self.lattices[index].as_ref().expect("a lattice")),
            "genotypes" => Source::Genotypes(panel(effect)),
            "inverse" => Source::Inverse(compressed(effect)),
            "residual" => Source::Records(effect.has("weights").then(|| effect.doubles("weights"))),
            "sparse" => Source::Matrix(Entries::Sparse(compressed(effect))),
            "dense" => {
                Source::Matrix(Entries::dense(effect.doubles("values"), effect.count("size")))
            }
            _ => Source::Matrix(Entries::Identity(effect.count("size"))),
        };
        let members = effect.integers("levels").chunks(records).collect();
        RandomTerm { source, members, design: design.as_ref().map(compressed) }
    }

    fn covariance(&self, block: &Request) -> Covariance {
        let (columns, traits) = (block.indices("columns"), block.indices("traits"));
        let (term, rows) = (block.count("term") - 1, columns.len() * traits.len());
        let structure =
            structure(block.optional_section("structure"), rows, self.lattices[term].as_deref());
        Covariance { term, columns, traits, structure }
    }
}

fn lattice(field: Request) -> Arc<Lattice> {
    let axis = |axis: &Request| Axis {
        law: match axis.text("law") {
            "ar1" => Law::Autoregressive,
            _ => Law::Matern(axis.number("nu")),
        },
        width: axis.count("width"),
    };
    let axes = field.sections("axes").iter().map(axis).collect();
    Arc::new(Lattice::new(axes, field.integers("patches"), field.doubles("columns")))
}

pub fn link(name: &str) -> Link {
    match name {
        "probit" => Link::Probit,
        "logit" => Link::Logit,
        "cloglog" => Link::Cloglog,
        "cauchit" => Link::Cauchit,
        _ => Link::Log,
    }
}

fn family<'a>(family: &'a Request, predictors: &'a [Option<Request>; 5]) -> Family<'a> {
    let link = || link(family.text("link"));
    let [mean, size, zero, lower, upper] =
        predictors.each_ref().map(|given| given.as_ref().map(predictor));
    match family.text("kind") {
        "latent" => Family::Latent(Sampling {
            link: link(),
            categories: family.count("categories"),
            is_overdispersed: family.flag("overdispersed"),
            trials: family.doubles("trials"),
            offsets: family.doubles("offsets"),
            probands: family.integers("probands"),
            margins: family.count("margins"),
        }),
        "case_control" => Family::CaseControl(Ascertainment {
            prevalence: family.number("prevalence"),
            offsets: family.doubles("offsets"),
            weights: family.doubles("weights"),
        }),
        "laplace" => Family::Laplace(Rows {
            link: link(),
            mean: mean.expect("a predictor of the mean"),
            size,
            zero,
            thresholds: lower.zip(upper).map(|pair| Box::new(pair.into())),
            logged: family.indices("logged"),
            weights: family.doubles("weights"),
            constant: family.number("constant"),
            expected: family.flag("expected"),
            start: family.doubles("start"),
        }),
        _ => Family::Gaussian,
    }
}

fn predictor(given: &Request) -> Predictor<'_> {
    Predictor {
        design: given.doubles("x"),
        columns: given.indices("columns"),
        offsets: given.doubles("offset"),
    }
}
