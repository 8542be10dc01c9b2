//! What each way of solving a model costs, in operations of a dense kernel in double precision.
//! Every choice between routes or back ends is made from this table.

/// One level or record of the sparse equations.
pub const PER_EQUATION: f64 = 1e4;
/// One record in one projection, besides the arithmetic.
pub const PER_RECORD: f64 = 500.0;
/// A product that is gathered from a sparse factor.
pub const PER_GATHERED_PRODUCT: f64 = 50.0;
/// What a block's pair of columns adds to one entry of a small family, in loops too short to be fast.
pub const PER_SMALL_ENTRY: f64 = 500.0;
/// Eigenvectors cost about 5 dense evaluations, and a profile needs at least 25 of those.
pub const EIGENVECTORS_PER_EVALUATION: f64 = 0.2;
/// With one ratio, one dense decomposition does the work of about this many sparse ones.
pub const INTERPOLATED: f64 = 20.0;
/// Eigenvectors cost about as much as n² over this many traits do in band form.
pub const SQUARES_PER_BAND_TRAIT: usize = 40_000;
/// For predictions they cost about as much as the factorisations of this many traits.
pub const TRAITS_PER_SPECTRUM: usize = 5;

/// The work on a dense matrix: per cube of its side, and the copies of it that are held.
#[derive(Clone, Copy)]
pub struct Cubic {
    pub operations: f64,
    pub copies: f64,
}

pub const ONE_RATIO: Cubic = Cubic { operations: 3.0, copies: 2.0 };
/// With the surrogate, and without it.
pub const EACH_VARIANCE: Cubic = Cubic { operations: 10.0, copies: 4.0 };
pub const EACH_PARAMETER: Cubic = Cubic { operations: 300.0, copies: 4.0 };
/// A whole profile on the spectral back end.
pub const SPECTRAL: Cubic = Cubic { operations: 16.0, copies: 4.0 };
pub const ALL_ERRORS: Cubic = Cubic { operations: 5.0, copies: 4.0 };
pub const EIGENVECTORS: Cubic = Cubic { operations: 12.0, copies: 7.0 };
pub const EIGENVALUES: Cubic = Cubic { operations: 4.0, copies: 5.0 };

/// The equations of some levels cost as much as V does for this many times as many records.
pub const RECORDS_PER_LEVEL: f64 = 3.0;
/// The evaluations that a profile takes for each parameter, without the surrogate.
pub const EVALUATIONS_PER_PARAMETER: f64 = 100.0;

/// The iterative back end, per entry of the genotypes: for the probes and for each trait of a model
/// with one ratio, and for the centre and each parameter of a reduced model.
pub const ITERATIVE_PROBES: f64 = 1500.0;
pub const ITERATIVE_TRAIT: f64 = 25.0;
pub const REDUCED: (f64, f64) = (2500.0, 600.0);
/// With more people than this for each marker, one ratio needs more probes in proportion.
pub const PEOPLE_PER_MARKER: f64 = 1.5;
/// Those costs are for a V with about this condition number.
pub const USUAL_CONDITION: f64 = 10.0;
/// Each term's work on a record is that of this many markers.
pub const MARKERS_PER_TERM: f64 = 200.0;
/// Profiling a reduced model, for each square of its number of parameters.
pub const REDUCED_PROFILE: f64 = 4e8;
/// Its products with V for one prediction error.
pub const PRODUCTS_PER_PROJECTION: f64 = 30.0;

/// A dense job this small is taken where the residual may be 0, since it is exact there.
pub const TRIFLE: f64 = 8e6;
/// Families of up to this many records of a latent trait are taken whole, with all their pairs.
pub const SMALL_FAMILY: usize = 64;
/// An exact route for genotypes is taken if it costs less than the first of these, about a second,
/// or than the second times the iterative one.
pub const WORTH_OF_EXACTNESS: (f64, f64) = (1e11, 1.3);
/// The prediction errors of all levels are worth about a minute.
pub const WORTH_OF_ERRORS: f64 = 5e12;
/// Past this, refitting a sparse model for each draw is cheaper than finding its eigenvalues.
pub const WORTH_OF_EIGENVALUES: f64 = 5e11;
/// Equations give way to the iterative back end where a factorisation takes more than the first of
/// these, a quarter of a minute's, and more than the second for each observation.
pub const FILLED: (f64, f64) = (1e12, 1e7);
