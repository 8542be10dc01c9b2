//! Reads what `R/tape.R` and the methods of `rows_of()` write.

use super::system::statement;
use crate::request::Request;
use proflik_model::Result;
use proflik_rows::effects::{Anchor, Integration};
use proflik_rows::model::{
    Call, Density, Effect, Expression, Formula, Latent, Link, Predictor, Spec, Table, Tape, Total,
    Variance,
};
use proflik_rows::special::Law;

pub fn with_tape<T>(given: &Request, body: impl FnOnce(Tape) -> T) -> T {
    let calls = given.optional_sections("calls");
    body(Tape {
        parameters: given.count("parameters"),
        calls: calls.iter().map(call).collect(),
        systems: given.optional_sections("systems").iter().map(statement).collect(),
    })
}

fn call(given: &Request) -> Call<'_> {
    Call {
        name: given.text("name"),
        operands: given.indices("operands"),
        len: given.count("len"),
        numbers: if given.has("numbers") { given.doubles("numbers") } else { &[] },
    }
}

/// One for each element of a tape's `result`.
pub fn expressions(given: &Request) -> Result<Vec<Expression>> {
    with_tape(given, |tape| Expression::each(&tape, given.count("result") - 1))
}

pub fn with_spec<T>(given: &Request, body: impl FnOnce(&Spec) -> T) -> T {
    let tables = given.optional_sections("tables");
    let predictors = Vec::from_iter(tables.iter().map(|table| table.sections("predictors")));
    with_tape(given, |tape| {
        body(&Spec {
            tape,
            formulas: given.optional_sections("formulas").iter().map(formula).collect(),
            tables: tables
                .iter()
                .zip(&predictors)
                .map(|(given, linear)| table(given, linear))
                .collect(),
            total: match given.has("squares") {
                true => Total::Squares {
                    rows: given.number("squares"),
                    log_weights: given.number("log_weights"),
                },
                false => Total::Sum {
                    constant: given.number("constant"),
                    dispersion: given.number("dispersion"),
                },
            },
        })
    })
}

pub fn integration(given: &Request) -> Integration {
    let anchor = |given: &Request| Anchor {
        x: given.doubles("point").to_vec(),
        value: given.number("value"),
        gradient: given.doubles("gradient").to_vec(),
    };
    Integration {
        nodes: given.count("nodes"),
        variances: given.indices("variances").into_iter().zip(given.indices("effects")).collect(),
        correlations: given.indices("correlations"),
        anchors: given.optional_sections("anchors").iter().map(anchor).collect(),
    }
}

fn formula(given: &Request) -> Formula {
    Formula {
        arguments: given.indices("arguments"),
        log_densities: given.count("log_densities") - 1,
        is_normal: given.flag("is_normal"),
        is_by_rows: given.flag("is_by_rows"),
        ranges: ["chances", "positives"].map(|name| given.indices(name)),
        subjects: given.indices("subjects").into(),
    }
}

fn table<'a>(given: &'a Request, predictors: &'a [Request]) -> Table<'a> {
    let predictor = |given: &'a Request| Predictor {
        design: given.doubles("x"),
        columns: given.indices("columns"),
        offsets: given.doubles("offset"),
    };
    Table {
        density: density(&given.section("density")),
        predictors: predictors.iter().map(predictor).collect(),
        response: given.doubles("response"),
        weights: given.doubles("weights"),
        effect: given.optional_section("effect").map(|given| Effect {
            predictor: given.count("predictor") - 1,
            call: given.count("call") - 1,
            subjects: given.doubles("subjects").to_vec(),
            is_expected: given.flag("is_expected"),
        }),
    }
}

/// By the name of a distribution, or of the link that is its quantile function.
fn law(name: &str) -> Law {
    match name {
        "gaussian" | "probit" => Law::Normal,
        "logistic" | "logit" => Law::Logistic,
        "cauchy" | "cauchit" => Law::Cauchy,
        "extreme" | "cloglog" => Law::Extreme,
        "gumbel" => Law::Gumbel,
        _ => panic!("bad law `{name}`"),
    }
}

fn density(given: &Request) -> Density {
    match given.text("kind") {
        "family" => Density::Family {
            link: link(&given.section("link")),
            variance: variance(&given.section("variance")),
            limits: [0, 1].map(|side| given.doubles("limits")[side]),
            unit: given.number("unit"),
        },
        "counts" => Density::Counts {
            has_size: given.flag("has_size"),
            zeros: given.has("zeros").then(|| law(given.text("zeros"))),
        },
        "intervals" => Density::Intervals(match given.text("name") {
            "t" => Latent::Student(given.number("df")),
            name => Latent::Law(law(name)),
        }),
        _ => Density::Multinomial,
    }
}

fn link(given: &Request) -> Link {
    match given.text("name") {
        "log" => Link::Log,
        "power" => Link::Power(given.number("exponent")),
        name => Link::Latent(law(name)),
    }
}

fn variance(given: &Request) -> Variance {
    match given.text("name") {
        "constant" => Variance::Constant,
        "binomial" => Variance::Binomial,
        "power" => Variance::Power(given.number("exponent")),
        _ => Variance::NegativeBinomial(given.number("size")),
    }
}
