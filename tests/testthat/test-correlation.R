two_traits <- function(seed, size = 160, genetic = covariance_matrix(1, 2, 0.5), ...) {
  variances <- list(genetic = genetic, residual = covariance_matrix(1, 1.5, -0.2), ...)
  withr::with_seed(seed, simulate_pedigree(size, variances, mean = c(a = 3, b = 7)))
}

correlate <- function(herd, formula = cbind(a, b) ~ 1, ..., backend = "auto") {
  control <- no_curves(backend = backend)
  pedigree_correlation(formula, herd$records, herd$pedigree, ..., control = control)
}

herd_loglik <- function(herd, reml = TRUE) {
  two_trait_loglik(as.matrix(herd$records[c("a", "b")]), relationship_matrix(herd$pedigree), reml)
}

# The highest log-likelihood with the genetic correlation held, by a general optimiser.
held_maximum <- function(loglik, rg, start) {
  loss <- function(p) {
    -loglik(covariance_matrix(p[[1L]], p[[2L]], rg), covariance_matrix(p[[3L]], p[[4L]], p[[5L]]))
  }
  -nlminb(start, loss, lower = c(0, 0, 0.01, 0.01, -1), upper = c(rep(Inf, 4), 1))$objective
}

test_that("the gryphons match the published fit, and a dense profile confirms the ends", {
  records <- shared_table("gryphon", "phenotypes")
  pedigree <- shared_table("gryphon", "pedigree")
  x <- pedigree_correlation(cbind(bwt, tarsus) ~ 1, records, pedigree, id = "animal")
  expect_identical(nobs(x), 1537L)
  expect_close(estimates_of(x), c(3.3685, 12.347, 2.4602, 3.8498, 17.646, 3.3130), 1e-3)
  expect_close(glance(x)$logLik, -4090.312, 2e-7)
  # At each end, plain R finds the cutoff, and no slope in the five other parameters.
  relationship <- relationship_matrix(pedigree, records$animal)
  loglik <- two_trait_loglik(as.matrix(records[c("bwt", "tarsus")]), relationship)
  for (end in c(confint(x))) {
    at <- function(p) {
      loglik(covariance_matrix(p[[1L]], p[[2L]], end), covariance_matrix(p[[3L]], p[[4L]], p[[5L]]))
    }
    others <- x$curve$parameters[which.min(abs(x$curve$value - end)), -3L]
    expect_close(2 * (glance(x)$logLik - at(others)), qchisq(0.95, 1), 1e-5)
    expect_lt(max(abs(central_difference(at, others, 1e-4))), 0.02)
  }
})

test_that("two wheat environments agree with GEMMA's multivariate model", {
  skip_if(!nzchar(Sys.which("gemma")), "GEMMA is not installed")
  relation <- read_grm(shared_path("data", "wheat", "wheat.grm.bin"))
  records <- shared_table("wheat", "phenotypes")
  records <- records[match(rownames(relation), records$id), ]
  x <- pedigree_correlation(cbind(env1, env2) ~ 1, records, K = relation, control = no_curves())
  withr::local_dir(withr::local_tempdir())
  write <- function(table, file) {
    write.table(table, file, row.names = FALSE, col.names = FALSE, quote = FALSE)
  }
  write(relation, "relation")
  write(records[c("env1", "env2")], "traits")
  write(rbind(c("marker", "A", "T", rep_len(0:2, nrow(records)))), "markers")
  system2("gemma", "-g markers -p traits -k relation -lmm -n 1 2", stdout = FALSE, stderr = FALSE)
  log <- readLines("output/result.log.txt")
  reported <- function(name) {
    lines <- log[grep(paste("REMLE estimate for", name), log) + 1:2]
    scan(text = lines, quiet = TRUE)[c(1L, 3L, 2L)]
  }
  expect_close(estimates_of(x), lapply(c("Vg", "Ve"), reported), 2e-3)
})

test_that("the ends are at the cutoff of a dense profile, with gaps, on both back ends", {
  herd <- two_traits(1, 100, covariance_matrix(1.5, 2.5, 0.3))
  herd$records$a[1:15] <- herd$records$b[90:100] <- NA
  for (method in c("REML", "ML")) {
    x <- correlate(herd, method = method, backend = "sparse")
    expect_close(set_table(correlate(herd, method = method, backend = "dense")), set_table(x), 1e-4)
    loglik <- herd_loglik(herd, method == "REML")
    maxima <- vapply(set_table(x), held_maximum, 0, loglik = loglik, start = c(1, 2, 1, 1, 0))
    expect_equal(2 * (glance(x)$logLik - maxima), c(0, 1, 1) * qchisq(0.95, 1), tolerance = 1e-5)
  }
})

test_that("complete records on a dense matrix give what the pedigree gives", {
  herd <- two_traits(2)
  relation <- relationship_matrix(herd$pedigree)
  terms <- c("rg", "rp", "h2_a", "genetic_cov")
  for (method in c("REML", "ML")) {
    formula <- cbind(a, b) ~ sex
    expected <- correlate(herd, formula, quantity = terms, method = method)
    x <- correlate(herd["records"], formula, K = relation, quantity = terms, method = method)
    expect_close(glance(x)$logLik, glance(expected)$logLik, 1e-10)
    expect_equal(confint(x, c(1L, 4L)), confint(expected, c(1L, 4L)), tolerance = 1e-5)
    expect_equal(breeding_values(x), breeding_values(expected), tolerance = 1e-3)
  }
})

test_that("swapping, negating and rescaling the traits act on rg as they should", {
  herd <- two_traits(3, pen = covariance_matrix(0.5, 0.5, 0.3))
  herd$records$b[seq(1, 160, 5)] <- NA
  herd$records <- transform(herd$records, negated = -b, huge = 1e6 * b)
  rg <- function(formula) c(set_table(correlate(herd, formula)))
  expected <- rg(cbind(a, b) ~ 1 + (1 | pen))
  expect_equal(rg(cbind(b, a) ~ 1 + (1 | pen)), expected, tolerance = 1e-4)
  expect_equal(-rg(cbind(a, negated) ~ 1 + (1 | pen))[c(1L, 3L, 2L)], expected, tolerance = 1e-4)
  expect_equal(rg(cbind(a, huge) ~ 1 + (1 | pen)), expected, tolerance = 1e-4)
})

test_that("rg may be exactly 1", {
  herd <- two_traits(4, genetic = covariance_matrix(1, 2, 1))
  for (backend in c("dense", "sparse")) {
    sets <- tidy(correlate(herd, backend = backend))
    expect_identical(c(sets$estimate, sets$conf.high), c(1, 1))
    expect_identical(c(sets$low.status, sets$high.status), c("crossing", "bound"))
  }
})

test_that("where a genetic variance may be 0, the set of rg is all of -1 to 1", {
  herd <- two_traits(5, genetic = covariance_matrix(1, 0, 0))
  x <- correlate(herd, quantity = c("rg", "genetic_b"))
  expect_identical(tidy(x)$conf.low, c(-1, 0))
  expect_identical(tidy(x)$conf.high[[1L]], 1)
})

test_that("a trait in two sexes has a genetic correlation and no residual one", {
  herd <- two_traits(6, 120, covariance_matrix(2, 3, 0.6))
  herd$records$a[c(TRUE, FALSE)] <- herd$records$b[c(FALSE, TRUE)] <- NA
  loglik <- herd_loglik(herd)
  for (backend in c("dense", "sparse")) {
    tested <- profile_at(correlate(herd, backend = backend), c(0, 1), "rg")
    expected <- vapply(c(0, 1), held_maximum, 0, loglik = loglik, start = c(1, 2, 1, 1, 0))
    expect_equal(tested$loglik, expected, tolerance = 1e-6)
  }
})

test_that("in small samples the profile is never below a fit from any start", {
  starts <- list(c(1, 1, 1, 1, 0), c(0, 1, 1, 1, 0), c(1, 0, 1, 1, 0), c(1.5, 2, 0.2, 0.2, 0.5))
  for (seed in 1:6) {
    herd <- two_traits(seed, 30)
    loglik <- herd_loglik(herd)
    guarded <- function(...) tryCatch(loglik(...), error = function(singular) -1e6)
    best <- function(rg) max(vapply(starts, held_maximum, 0, loglik = guarded, rg = rg))
    values <- c(-1, 0, 1)
    expect_lt(max(vapply(values, best, 0) - profile_at(correlate(herd), values)$loglik), 1e-4)
  }
})
