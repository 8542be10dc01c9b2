# A solver must give the sets of the closed form.

start <- c(ka = 1.5, CL = 0.03, V = 0.4, cv = 0.1)
half_life_of <- function(formula, data = one_subject) {
  profile_lik(formula, ~ log(2) * V / CL, start, 1e-3, 20, data = data, control = ends_only)
}
exact <- half_life_of(conc ~ dnorm(4 / V * absorbed(ka, CL / V, time), cv * mean))

test_that("a deSolve model is profiled, and works after being saved", {
  skip_if_not_installed("deSolve")
  flows <- function(time, amount, rates) list(c(0, rates[[1L]] * amount[[1L]]) - rates * amount)
  amounts <- function(time, ka, ke) {
    deSolve::ode(c(4, 0), c(0, time), flows, c(ka, ke), rtol = 1e-10, atol = 1e-12)[-1L, ]
  }
  x <- half_life_of(conc ~ dnorm(amounts(time, ka, CL / V)[, 3L] / V, cv * mean))
  expect_set(x, ends_of(exact), "cc", 1e-4)
  saved <- unserialize(serialize(x, NULL))
  expect_close(predict(saved, list(time = c(1, 30))), predict(exact, list(time = c(1, 30))), 1e-4)
})

# Debian has no rxode2, so it is not among the packages that a check needs. See docs/building.md.
test_that("an rxode2 model is profiled, on records with a row for the dose", {
  skip_on_cran()
  skip_if_not_installed("rxode2")
  rxode2 <- asNamespace("rxode2")
  system <- rxode2$rxode2("
    d/dt(depot) = -ka * depot
    d/dt(central) = ka * depot - CL / V * central
    cp = central / V
  ")
  concentration <- function(parameters, time, amt) {
    events <- data.frame(time, amt, evid = as.integer(!is.na(amt)), cmt = 1L)
    rxode2$rxSolve(system, parameters, events, addDosing = TRUE, rtol = 1e-10, atol = 1e-12)$cp
  }
  records <- rbind(data.frame(time = 0, conc = NA, amt = 4), cbind(one_subject, amt = NA))
  formula <- conc ~ dnorm(concentration(.par[c("ka", "CL", "V")], time, amt), cv * mean)
  x <- half_life_of(formula, records)
  expect_set(x, ends_of(exact), "cc", 1e-4)
  expect_identical(nobs(x), 10L)
  saved <- unserialize(serialize(x, NULL))
  expect_close(profile_at(saved, 15)$deviance, profile_at(exact, 15)$deviance, 1e-3)
})
