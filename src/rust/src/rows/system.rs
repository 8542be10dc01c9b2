//! Reads what `traced_system()` in R writes.

use crate::request::Request;
use proflik_rows::ode::{Action, Dose, Equation, Event, Input, Record, Statement};

pub fn statement(given: &Request) -> Statement<usize> {
    let parts = ["states", "rates", "initial", "lag", "fraction"].map(|name| given.indices(name));
    let equation = |k: usize| {
        let [state, rate, initial, lag, fraction] = parts.each_ref().map(|part| part[k]);
        Equation { state, rate, initial, lag, fraction }
    };
    let event = |given: &Request| Event {
        trigger: given.count("trigger") - 1,
        assignments: given.indices("states").into_iter().zip(given.indices("values")).collect(),
        may_be_first: given.flag("at_start"),
    };
    Statement {
        time: given.count("time") - 1,
        equations: (0..parts[0].len()).map(equation).collect(),
        events: given.sections("events").iter().map(event).collect(),
        watched: given
            .has("watched")
            .then(|| given.indices("watched").try_into().expect("three calls")),
        has_changes: given.flag("has_changes"),
        records: records(&given.section("records")),
    }
}

fn records(given: &Request) -> Vec<Record> {
    let [time, amount, rate, duration, interval, additional, steady] =
        ["time", "amt", "rate", "dur", "ii", "addl", "ss"].map(|name| given.doubles(name));
    let [subject, state, action, row] =
        ["subject", "state", "action", "row"].map(|name| given.indices(name));
    let dose = |k: usize| Dose {
        state: state[k],
        amount: amount[k],
        input: match (rate[k], duration[k]) {
            (0.0, 0.0) => Input::Bolus,
            (0.0, duration) => Input::Duration(duration),
            (rate, _) => Input::Rate(rate),
        },
        interval: interval[k],
        additional: additional[k] as u32,
        is_steady: steady[k] > 0.0,
    };
    let record = |k: usize| Record {
        time: time[k],
        row: row[k],
        // In the order of `record_actions` in R.
        action: [
            Action::Observe,
            Action::ObserveFirst,
            Action::Dose(dose(k)),
            Action::Reset,
            Action::Watch,
        ][action[k]],
        is_first: k == 0 || subject[k] != subject[k - 1],
    };
    (0..time.len()).map(record).collect()
}
