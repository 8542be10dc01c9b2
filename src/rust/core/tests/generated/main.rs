//! The profiler on seeded problems with known answers.
//!
//! `PROFLIK_SEEDS=first:count` chooses the problems; `bench/generated.sh` runs thousands. A single
//! problem also prints its iterations.

mod canonical;
mod disguise;
mod draw;
mod growth;
mod problem;

use draw::Draw;
use problem::{Problem, Verdict};
use std::collections::BTreeMap;

#[derive(Clone, Copy, Default)]
struct Tally {
    /// By verdict.
    counts: [usize; 4],
    log_calls: f64,
}

impl Tally {
    fn share(&self, verdict: Verdict) -> f64 {
        self.counts[verdict as usize] as f64 / self.counts.iter().sum::<usize>() as f64
    }
}

/// Solves the problems, prints those that are not right and a table, which it returns.
fn tally(generate: fn(&mut Draw) -> Problem, usual_count: u64) -> BTreeMap<&'static str, Tally> {
    let seeds = std::env::var("PROFLIK_SEEDS").unwrap_or(format!("0:{usual_count}"));
    let (first, count) = seeds.split_once(':').expect("first:count");
    let [first, count] = [first, count].map(|text| text.parse::<u64>().expect("a whole number"));
    let mut kinds = BTreeMap::<&str, Tally>::new();
    for seed in first..first + count {
        let problem = generate(&mut Draw::new(seed));
        let outcome = problem.solve(count == 1);
        if outcome.verdict != Verdict::Right {
            let (size, calls) = (problem.start.len(), outcome.calls);
            let heading = format!("{:?} {seed} {} p={size}", outcome.verdict, problem.kind);
            println!("{heading} calls={calls} {}", outcome.detail);
        }
        for kind in [problem.kind, "All"] {
            let tally = kinds.entry(kind).or_default();
            tally.counts[outcome.verdict as usize] += 1;
            tally.log_calls += (outcome.calls as f64).ln();
        }
    }
    println!("| Kind | Right | False alarm | Flagged | Silently wrong | Calls |");
    for (kind, Tally { counts, log_calls }) in &kinds {
        let calls = (log_calls / counts.iter().sum::<usize>() as f64).exp();
        println!("| {kind} | {} | {calls:.0} |", counts.map(|n| n.to_string()).join(" | "));
    }
    kinds
}

#[test]
fn disguised_problems() {
    let all = tally(canonical::disguised, 400)["All"];
    assert_eq!(all.share(Verdict::SilentlyWrong), 0.0);
    assert!(all.share(Verdict::Flagged) <= 0.01);
    assert!(all.share(Verdict::FalseAlarm) < 0.005);
}

#[test]
fn growth_forecasts() {
    judge_growth(&tally(growth::forecast, 60));
}

#[test]
fn forecasts_from_observations() {
    judge_growth(&tally(growth::observed_forecast, 60));
}

fn judge_growth(kinds: &BTreeMap<&str, Tally>) {
    assert_eq!(kinds["All"].share(Verdict::SilentlyWrong), 0.0);
    let (all, beyond) = (kinds["All"], kinds.get(growth::BEYOND_THE_DOUBLES).copied());
    let attainable = |verdict: usize| all.counts[verdict] - beyond.map_or(0, |b| b.counts[verdict]);
    let counts = std::array::from_fn(attainable);
    assert!(Tally { counts, ..all }.share(Verdict::Flagged) <= 0.05);
}
