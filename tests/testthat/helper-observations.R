one_subject <- as.data.frame(Theoph[Theoph$Subject == "1" & Theoph$Time > 0, c("Time", "conc")])
names(one_subject) <- c("time", "conc")

# The concentration after a unit dose by mouth into a unit volume.
absorbed <- function(ka, ke, time) ka / (ka - ke) * (exp(-ke * time) - exp(-ka * time))

# The likelihood of formulas, without a profile.
likelihood_for <- function(formulas, start, data = NULL) {
  likelihood_of(observation_model(formulas, start, NULL, NULL, data))
}

# The log-likelihood from the matrix of arguments, as the profiler computes it.
sum_over_rows <- function(observations, p) {
  arguments <- observations$arguments(p)
  testthat::expect_identical(dim(arguments), c(observations$rows, observations$columns))
  testthat::expect_type(arguments, "double")
  sum(switch(observations$kind,
    normal = dnorm(observations$y, arguments[, 1L], arguments[, 2L], log = TRUE),
    density = observations$density(arguments),
    residuals = normal_loglik(sum(arguments^2), observations$rows, observations$log_weights)
  ))
}

expect_loglik <- function(formulas, p, data, expected, kind) {
  likelihood <- likelihood_for(formulas, p * 0.9, data)
  testthat::expect_equal(likelihood$loglik(p), expected)
  testthat::expect_identical(likelihood$observations$kind, kind)
  if (!is.null(kind)) testthat::expect_equal(sum_over_rows(likelihood$observations, p), expected)
}
