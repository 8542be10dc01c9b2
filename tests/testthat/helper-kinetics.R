# The shared problems of differential equations, each as the arguments of profile_lik().

kinetic_data <- function(name) read.csv(shared_path("data", "kinetics", paste0(name, ".csv")))

# Each parameter is its start and its two bounds.
kinetic_problem <- function(object, data, derived, ...) {
  box <- cbind(...)
  list(
    object = object,
    quantity = c(as.list(colnames(box)), derived),
    data = data,
    start = box[1L, ],
    lower = box[2L, ],
    upper = box[3L, ]
  )
}

nimotuzumab_problem <- function() {
  doses <- kinetic_data("nimotuzumab-doses")
  seen <- kinetic_data("nimotuzumab")
  rows <- rbind(
    data.frame(time = doses$time, amt = doses$amount, dur = doses$duration, y = NA),
    data.frame(time = seen$time, amt = NA, dur = NA, y = seen$y)
  )
  model <- list(
    d(central) ~ -(CL + Q) * cp + Q * outer / V2,
    d(outer) ~ Q * cp - Q * outer / V2,
    cp = ~ central / V1,
    y ~ dlnorm(log(cp), sigma)
  )
  kinetic_problem(
    model,
    rows[order(rows$time), ],
    list(auc = ~ 200 / CL, trough = ~ at(cp, 1500)),
    CL = c(0.01, 1e-4, 1),
    V1 = c(2, 0.1, 50),
    Q = c(0.1, 1e-4, 5),
    V2 = c(2, 0.01, 50),
    sigma = c(0.5, 0.01, 5)
  )
}

warfarin_problem <- function() {
  rows <- rbind(list(1, 0, "dose", NA), kinetic_data("warfarin-1"))
  rows$amt <- 100 * (rows$output == "dose")
  rows$conc <- ifelse(rows$output == "cp", rows$y, NA)
  rows$effect <- ifelse(rows$output == "pca", rows$y, NA)
  model <- list(
    d(gut) ~ -ka * gut,
    d(central) ~ ka * gut - CL * cp,
    d(pca) ~ kout * (100 * C50 / (C50 + cp) - pca),
    initial(pca) ~ 100,
    lag(gut) ~ tlag,
    cp = ~ central / V,
    conc ~ dnorm(cp, sd_cp),
    effect ~ dnorm(pca, sd_pca)
  )
  derived <- list(
    auc = ~ auc(cp, 0, Inf),
    tmax = ~ peak_time(cp, 0, 48),
    cmax = ~ peak(cp, 0, 48),
    nadir = ~ trough(pca, 0, 144)
  )
  kinetic_problem(
    model,
    rows,
    derived,
    tlag = c(0.7, 0, 3),
    ka = c(0.4, 0.1, 10),
    CL = c(0.25, 0.01, 2),
    V = c(8, 2, 50),
    kout = c(0.05, 1e-3, 2),
    C50 = c(1, 0.01, 50),
    sd_cp = c(0.5, 0.01, 10),
    sd_pca = c(5, 0.1, 50)
  )
}

influenza_problem <- function() {
  model <- list(
    d(S) ~ -infections,
    d(E) ~ infections - alpha * E,
    d(I) ~ alpha * E - gamma * I,
    infections = ~ beta * S * I / 763,
    initial(S) ~ 762,
    initial(I) ~ 1,
    R0 = ~ beta / gamma,
    y ~ dnbinom(mu = I, size = size)
  )
  kinetic_problem(
    model,
    kinetic_data("influenza"),
    list("R0", peak = ~ peak(I, 0, 14), peak_time = ~ peak_time(I, 0, 14)),
    beta = c(3, 0.1, 50),
    alpha = c(2, 0.1, 100),
    gamma = c(0.5, 0.05, 5),
    size = c(10, 0.1, 1e4)
  )
}

petab_problem <- function(name) {
  skip_without_petab()
  read_petab(shared_path("data", "petab", "models", name, paste0(name, ".yaml")))
}

skip_without_petab <- function() {
  for (package in c("xml2", "yaml")) {
    testthat::skip_if_not_installed(package)
  }
}

# Each end, as a share of its set's width.
expect_kinetic_answers <- function(x, name, tolerance, height = 1e-5) {
  answers <- read.csv(shared_path("problems", "kinetics.csv"))
  answers <- answers[answers$problem == name, ]
  sets <- tidy(x)
  testthat::expect_setequal(sets$term, answers$term)
  answers <- answers[match(sets$term, answers$term), ]
  testthat::expect_lt(abs(x$fits$loglik - answers$loglik[[1L]]), height)
  testthat::expect_identical(
    c(sets$low.status, sets$high.status),
    c(answers$lower_status, answers$upper_status)
  )
  errors <- abs(cbind(sets$conf.low - answers$lower, sets$conf.high - answers$upper)) /
    (answers$upper - answers$lower)
  testthat::expect_lt(
    max(errors),
    tolerance,
    label = paste("The error of", sets$term[which.max(rowSums(errors))])
  )
}
