//! The profiler on seeded problems with known answers.
//!
//! `PROFLIK_SEEDS=first:count` chooses the problems; `bench/generated.sh` runs thousands. A single
//! problem also prints its iterations.

mod canonical;
mod disguise;
mod draw;
mod growth;
mod hard;
mod invariance;
mod models;
mod plain_search;
mod problem;
mod view;

use draw::Draw;
use invariance::Case;
use problem::{Outcome, Problem, Verdict};
use proflik_core::heuristic::Heuristic;
use std::collections::BTreeMap;

type Solver = Box<dyn FnMut() -> Outcome>;

#[derive(Clone, Copy, Default)]
struct Tally {
    /// By verdict.
    counts: [usize; 4],
    log_calls: f64,
}

impl Tally {
    fn add(&mut self, outcome: &Outcome) {
        self.counts[outcome.verdict as usize] += 1;
        self.log_calls += (outcome.calls as f64).ln();
    }

    /// The geometric mean.
    fn calls(&self) -> f64 {
        (self.log_calls / self.counts.iter().sum::<usize>() as f64).exp()
    }

    fn share(&self, verdict: Verdict) -> f64 {
        self.counts[verdict as usize] as f64 / self.counts.iter().sum::<usize>() as f64
    }
}

fn seeds(usual_count: u64) -> std::ops::Range<u64> {
    let seeds = std::env::var("PROFLIK_SEEDS").unwrap_or(format!("0:{usual_count}"));
    let (first, count) = seeds.split_once(':').expect("first:count");
    let [first, count] = [first, count].map(|text| text.parse::<u64>().expect("a whole number"));
    first..first + count
}

/// Solves the problems, prints those that are not right and a table, which it returns.
fn tally(solve: fn(Draw, bool) -> Outcome, usual_count: u64) -> BTreeMap<&'static str, Tally> {
    let mut kinds = BTreeMap::<&str, Tally>::new();
    for seed in seeds(usual_count) {
        let outcome = solve(Draw::new(seed), seeds(usual_count).count() == 1);
        let Outcome { kind, verdict, calls, detail } = &outcome;
        if *verdict != Verdict::Right {
            println!("{verdict:?} {seed} {kind} calls={calls} {detail}");
        }
        for kind in [kind, "All"] {
            kinds.entry(kind).or_default().add(&outcome);
        }
    }
    println!("| Kind | Right | False alarm | Flagged | Silently wrong | Calls |");
    for (kind, tally) in &kinds {
        let counts = tally.counts.map(|count| count.to_string()).join(" | ");
        println!("| {kind} | {counts} | {:.0} |", tally.calls());
    }
    kinds
}

#[test]
fn disguised_problems() {
    let all = tally(|mut draw, trace| canonical::disguised(&mut draw).solve(trace), 400)["All"];
    assert_eq!(all.share(Verdict::SilentlyWrong), 0.0);
    assert!(all.share(Verdict::Flagged) <= 0.01);
    assert!(all.share(Verdict::FalseAlarm) < 0.005);
    assert!(all.calls() < 2300.0);
}

#[test]
fn growth_forecasts() {
    judge_growth(&tally(|mut draw, trace| growth::forecast(&mut draw).solve(trace), 60));
}

#[test]
fn forecasts_from_observations() {
    judge_growth(&tally(|mut draw, trace| growth::observed_forecast(&mut draw).solve(trace), 60));
}

#[test]
fn statistical_models() {
    let all = tally(|draw, trace| Case::new(draw).solve(trace), 100)["All"];
    assert_eq!(all.share(Verdict::SilentlyWrong), 0.0);
    assert!(all.share(Verdict::Flagged) <= 0.01);
    assert!(all.calls() < 8500.0);
}

#[test]
fn hard_cases_among_thousands() {
    for &(seed, name) in hard::STATISTICAL {
        let outcome = Case::new(Draw::new(seed)).solve(false);
        assert!(outcome.verdict <= Verdict::FalseAlarm, "{name}: {}", outcome.detail);
    }
}

#[test]
fn hard_disguises_among_thousands() {
    for &(seed, name) in hard::DISGUISED {
        let outcome = canonical::disguised(&mut Draw::new(seed)).solve(false);
        assert_eq!(outcome.verdict, Verdict::Right, "{name}: {}", outcome.detail);
    }
}

#[test]
fn a_slow_rise_that_rounding_cuts_short_is_no_plateau() {
    let outcome = canonical::disguised(&mut Draw::new(11_105_623)).solve(false);
    assert_ne!(outcome.verdict, Verdict::SilentlyWrong, "{}", outcome.detail);
}

#[test]
fn a_forecast_may_end_where_its_curve_is_a_step() {
    let outcome = growth::forecast(&mut Draw::new(12_000_187)).solve(false);
    assert_eq!(outcome.verdict, Verdict::Right, "{}", outcome.detail);
}

#[test]
fn a_refit_that_slides_along_a_ridge_shows_no_plateau() {
    let outcome = growth::forecast(&mut Draw::new(14_000_460)).solve(false);
    assert_eq!(outcome.verdict, Verdict::Right, "{}", outcome.detail);
}

#[test]
fn an_end_near_the_limit_of_the_doubles_is_right_or_flagged() {
    let plain = [3_000_079, 14_000_386, 16_000_339, 17_000_019, 18_000_513]
        .map(|seed| growth::forecast(&mut Draw::new(seed)));
    let observed = [7_000_168, 8_000_197, 16_000_231, 18_000_588]
        .map(|seed| growth::observed_forecast(&mut Draw::new(seed)));
    for problem in observed.into_iter().chain(plain) {
        let outcome = problem.solve(false);
        assert_ne!(outcome.verdict, Verdict::SilentlyWrong, "{}", outcome.detail);
    }
}

/// The benchmark of `bench/heuristics.sh`: each family of problems without each heuristic in turn.
#[test]
#[ignore = "takes several minutes"]
fn without_each_heuristic() {
    let known = |generate: fn(&mut Draw) -> Problem, count: u64| {
        let solver = |problem: Problem| Box::new(move || problem.solve(false)) as Solver;
        Vec::from_iter(
            seeds(count).take(count as usize).map(|seed| solver(generate(&mut Draw::new(seed)))),
        )
    };
    let solver = |mut case: Case| Box::new(move || case.solve(false)) as Solver;
    let hard_disguises = hard::DISGUISED
        .iter()
        .map(|case| canonical::disguised(&mut Draw::new(case.0)))
        .map(|problem| Box::new(move || problem.solve(false)) as Solver);
    let mut families = [
        known(canonical::disguised, 300),
        known(growth::forecast, 15),
        known(growth::observed_forecast, 15),
        seeds(250).map(|seed| solver(Case::new(Draw::new(seed)))).collect(),
        hard::STATISTICAL
            .iter()
            .map(|case| solver(Case::new(Draw::new(case.0))))
            .chain(hard_disguises)
            .collect(),
    ];
    println!("| Without | Disguised | Forecasts | By observations | Statistical | Hard |");
    let only = std::env::var("PROFLIK_HEURISTICS").ok();
    let is_chosen = |name: &Heuristic| {
        only.as_ref().is_none_or(|only| only.split(',').any(|one| one == format!("{name:?}")))
    };
    for off in [None].into_iter().chain(Heuristic::ALL.iter().copied().filter(is_chosen).map(Some))
    {
        Heuristic::switch_off(off);
        let cells = families.each_mut().map(|family| {
            let mut tally = Tally::default();
            family.iter_mut().for_each(|solve| tally.add(&solve()));
            let [_, alarmed, flagged, silent] = tally.counts;
            format!("{silent}, {}, {:.0}", alarmed + flagged, tally.calls())
        });
        let name = off.map_or("Nothing".into(), |name| format!("{name:?}"));
        println!("| {name} | {} |", cells.join(" | "));
    }
}

fn judge_growth(kinds: &BTreeMap<&str, Tally>) {
    assert_eq!(kinds["All"].share(Verdict::SilentlyWrong), 0.0);
    let (all, beyond) = (kinds["All"], kinds.get(growth::BEYOND_THE_DOUBLES).copied());
    let attainable = |verdict: usize| all.counts[verdict] - beyond.map_or(0, |b| b.counts[verdict]);
    let counts = std::array::from_fn(attainable);
    assert!(Tally { counts, ..all }.share(Verdict::Flagged) <= 0.05);
    assert!(all.calls() < 20_000.0);
}
