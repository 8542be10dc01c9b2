#' Differential equations and doses
#'
#' A model for [profile_lik()] may be a list of formulas that holds differential equations beside
#' its [observations][observation-models]. Rust solves them, with their derivatives in the
#' parameters, and takes the doses from the data. [read_sbml()] and [read_petab()] read such models
#' from files.
#'
#' | Formula | Meaning |
#' |---|---|
#' | `d(gut) ~ -ka * gut` | A state and its derivative, which may use `time` |
#' | `initial(pca) ~ 100` | Its initial value, which is otherwise 0 |
#' | `lag(gut) ~ tlag` | The delay of each dose into it |
#' | `fraction(gut) ~ f` | The share of each dose that arrives |
#' | `when(cells < 1) ~ list(cells = 0)` | New values of states, whenever a condition becomes true |
#' | `cp = ~ central / V` | A named expression, which any other formula may use |
#'
#' The order of the formulas does not matter. They may use the functions of [compiled-models], with
#' `ifelse()`, `pmin()` and `pmax()` in place of `if`, `min()` and `max()`. A formula speaks of one
#' row: a call that would give all rows one value, as `min(wt, 80)` or `isTRUE(gut > 0)` would, is
#' refused. A summary of one column, such as `median(wt)`, is over all rows of the table. The solver
#' stops at each switch, such as `time < 2`. An event whose condition holds from the start does not
#' happen then, unless `when()` has `at_start = TRUE`. `==` in a condition serves only for `time`
#' itself. Named expressions also serve models without states. One that is a plain number gives way
#' to a parameter or a column of its name.
#'
#' # The data
#' `data` is one table in NONMEM's layout. These columns may have any letter case, and all but
#' `time` may be left out:
#'
#' | Column | Meaning |
#' |---|---|
#' | `time` | `Inf` is the state that is reached in the end. Formulas may use either spelling |
#' | `id` | The subject. Each starts at time 0, or at its first row if that is earlier |
#' | `amt` | A row with an amount above 0 is a dose |
#' | `cmt` | The state that the dose enters, by name or number. The default is the first |
#' | `rate` or `dur` | Makes it an infusion. A fraction shortens one with a rate, and slows others |
#' | `addl`, `ii` | So many more doses follow, at this interval |
#' | `ss` | 1 if the same dose has always been given at the interval `ii` |
#' | `evid` | 0 for an observation, 1 a dose, 2 neither, 3 a reset, 4 a reset and a dose |
#' | `mdv` | 1 if the row is no observation |
#'
#' A steady state replaces what earlier doses left. `ss = 1` without an amount is the steady state
#' under the row's `rate` of infusion, or under none. A reset returns the states to their initial
#' values, drops the doses to come, and may set the clock back.
#'
#' Other columns are covariates, and so is a vector of the workspace with a value for each row. Each
#' value holds until the next row that has one. A dot or a blank is a missing value in any column.
#' Rows at one time apply in the table's order, so an observation above a dose is its trough. A dose
#' that an earlier row has left for that time comes first. A missing response is no observation, and
#' nor is a 0 in the row of a dose. Any other response there needs `mdv` to say which it is. `cmt`
#' does not choose among responses: give each its own column, or write `ifelse(dvid == 1, dv, NA)`
#' on the left.
#'
#' # Quantities
#' A quantity that is a formula may use named expressions of the parameters, and these functions of
#' any expression of the states:
#'
#' | Function | Value |
#' |---|---|
#' | `at(cp, 24)` | At that time, after any dose then. Several times give a band |
#' | `auc(cp, from, to)` | The area. `to` may be `Inf` |
#' | `peak(cp, from, to)`, `trough()` | The greatest and the least value |
#' | `peak_time(cp, from, to)`, `trough_time()` | The time at which that is first reached |
#' | `time_above(cp, level, from, to)` | How long the expression exceeds the level |
#'
#' Each takes `id`, which by default is the first subject. A window begins after any dose at `from`,
#' and ends before any at `to`.
#'
#' # Predictions
#' `predict(x, newdata)` keeps each `id`'s doses, and those of its covariates that `newdata` does
#' not give. A subject's new rows are one course in time, unless they are a grid of times by
#' covariates: then each combination of those is a subject. Times before a subject starts are
#' refused. If `newdata` has doses, it is a study of its own. A placebo is a dose with `evid = 1`
#' and `amt = 0`. `output` may name a state or a named expression, whether or not it was observed.
#' `autoplot(x, "solution")` draws the curves with their bands and the data.
#'
#' # Accuracy
#' A linear system is solved by its matrix exponential, and any other by a method that suits stiff
#' systems. The tolerances are fixed, and are far tighter than a confidence set needs. Parameters at
#' which the solution blows up, or sticks at a switch that pushes it back from both sides, are
#' outside the model. A model may have 2,000 states.
#'
#' Where the equations use `time`, a steady state is that of doses given in the past. `time = Inf`
#' waits for later switches and pulses, but takes a periodic input that changes nothing for some
#' tens of periods to change nothing ever. A state that only adds up others, and so grows without
#' end, keeps its initial value in a steady state.
#'
#' In a nonlinear system, a state that falls below 1e-30 of its peak becomes exactly 0. If its rate
#' of decay varies, that happens at 1e-120. Parameters at which it would then grow again are outside
#' the model.
#' @examples
#' rows <- data.frame(
#'   time = c(0, 1, 2, 4, 8, 12, 14, 24), amt = c(100, 0, 0, 0, 0, 100, 0, 0),
#'   conc = c(NA, 5.1, 6.9, 6.6, 4.7, NA, 9.8, 4.1)
#' )
#' model <- list(
#'   d(gut) ~ -ka * gut,
#'   d(central) ~ ka * gut - CL * cp,
#'   cp = ~ central / V,
#'   conc ~ dlnorm(log(cp), sigma)
#' )
#' x <- profile_lik(
#'   model, list(cmax = ~ peak(cp, 12, 24), exposure = ~ auc(cp, 0, 24)),
#'   start = c(ka = 1, CL = 1, V = 10, sigma = 0.1), lower = 0, data = rows
#' )
#' x
#' predict(x, data.frame(time = c(30, 36)), interval = "confidence", output = "cp")
#' @name differential-equations
NULL
