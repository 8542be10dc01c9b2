use super::case::{Case, Kind};
use crate::kernel::genotypes::{Coding, Panel, Store};
use crate::kernel::Source;
use crate::open::route::Route;
use crate::spec::{Backend, Model};
use faer::Mat;

fn route(people: i32, markers: i32, memory: f64, backend: Option<Backend>) -> Route {
    let (case, y) = (Case::new(&[Kind::Group], 20, 1, 0.0, 1), Mat::zeros(people as usize, 1));
    let [people, markers] = [people, markers].map(|count| Vec::from_iter(1..=count));
    let mut model = Model { y: y.as_ref(), backend, ..case.model(true, Backend::Dense) };
    let (store, stored_people) = (Store::Packed(&[]), people.len());
    let panel = Panel {
        store,
        stored_people,
        people: &people,
        markers: &markers,
        centres: &[],
        scales: &[],
        coding: Coding::Additive,
    };
    (model.terms[0].source, model.terms[0].members) = (Source::Genotypes(panel), vec![&people[..]]);
    model.resources.memory = memory;
    Route::of(&model, None)
}

#[test]
fn the_route_follows_the_size_of_the_job() {
    assert_eq!(route(600, 40, 8.0, None), Route::Markers);
    assert_eq!(route(600, 400, 8.0, None), Route::Formed);
    assert_eq!(route(1000, 500_000, 8.0, None), Route::Formed);
    assert_eq!(route(4000, 500_000, 8.0, None), Route::Products);
    assert_eq!(route(100_000, 2000, 8.0, None), Route::Markers);
    assert_eq!(route(20_000, 20_000, 8.0, None), Route::Products);
    assert_eq!(route(1000, 500_000, 0.01, None), Route::Products);
    assert_eq!(route(20_000, 30_000, 8.0, Some(Backend::Dense)), Route::Formed);
}
