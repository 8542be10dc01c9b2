//! The thresholds that mean the same in many places. Each is free of units.

// Changes in the log-likelihood or the deviance, from the least. The loss at an end is about 2.

/// An error below this leaves a plateau's fits sound.
pub const QUIET: f64 = 1e-7;

/// Fits at one value that differ by this much lie on different branches. Less is worth no work.
pub const BRANCH_GAP: f64 = 1e-4;

/// The least loss at which a plateau's slopes are clear.
pub const FAINT_LOSS: f64 = 2e-3;

/// A smaller change leaves a surface level.
pub const LEVEL: f64 = 1e-2;

/// A fit with less than this to gain is all but finished, and peaks so alike may be one.
pub const SMALL_GAIN: f64 = 0.05;

/// No noise explains a change of this size, nor does the error of a rough fit.
pub const CLEAR_CHANGE: f64 = 0.1;

/// Within this of an optimum, a point lies on its slopes and a quadratic model holds.
pub const ON_SLOPES: f64 = 0.3;

/// The loss over one standard error.
pub const UNIT_LOSS: f64 = 0.5;

/// Within this of an optimum, a point that is as near as that implies is taken to lead there.
pub const BASIN_DEPTH: f64 = 1.0;

/// A point this far below another is far from it, yet may still lead to a higher one.
pub const VALLEY_DEPTH: f64 = 2.0;

/// A point this far below is worth no fit.
pub const HOPELESS_LOSS: f64 = 30.0;

// Shares of a parameter's width or a quantity's spread, from the least.

/// What a search for a value aims at, a few digits short of rounding.
pub const EXACT_SHARE: f64 = 1e-11;

/// A search whose steps are shorter has closed.
pub const CLOSED: f64 = 1e-10;

/// A smaller move, or miss, may be rounding alone.
pub const NO_MOVE: f64 = 1e-9;

/// Values this close are reported as one.
pub const SAME_VALUE: f64 = 1e-7;

/// A difference below this changes no digit that is promised.
pub const NEGLIGIBLE: f64 = 1e-6;

/// A smaller difference cannot be seen on a plot, and may be a solver's noise.
pub const VISIBLE: f64 = 1e-3;

// Distances in standard errors.

/// Points within this squared distance lie in one place, as far as a rough fit can tell.
pub const SAME_PLACE: f64 = 0.1;

/// This many standard errors reach well beyond a regular region.
pub const BEYOND_REGION: f64 = 3.0;

/// Nothing is followed beyond this many times its scale, where products of derivatives underflow.
pub const LAST_HORIZON: f64 = 1e60;

// Limits on work.

/// A step that corrects itself succeeds within this many tries, if it ever does.
pub const MOST_TRIES: usize = 4;

/// A search that gains a digit or so in each round has no use for more of them.
pub const MOST_ROUNDS: usize = 16;

/// Up to this many parameters, work that grows as the square of their number is cheap.
pub const FEW_PARAMETERS: usize = 12;

/// More branches or outlines than this mean a quantity that oscillates.
pub const MOST_BRANCHES: usize = 40;
