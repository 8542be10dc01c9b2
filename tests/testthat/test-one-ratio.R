# Models with one effect, against the dense Gaussian density and the known answers.

density_of <- function(y, design, relation, variances, reml = TRUE) {
  dense_fit(y, design, variances[[1L]] * relation + diag(variances[[2L]], length(y)), reml)$loglik
}

genomic <- function(size, markers) {
  genotypes <- scale(matrix(rnorm(size * markers), size))
  ids <- paste0("line", seq_len(size))
  `dimnames<-`(tcrossprod(genotypes) / markers, list(ids, ids))
}

draw_traits <- function(relation, count = 1L, h2 = 0.5) {
  size <- nrow(relation)
  crossprod(chol(h2 * relation + diag(1 - h2, size)), matrix(rnorm(size * count), size))
}

test_that("the four relatives give the tutorial's figures", {
  x <- four_siblings(method = "ML")
  expect_close(set_table(x), c(0, 0.25, 0, 0, 0, 0, 1.7982400, 1.5034927, 1))
  path <- profile_at(x, c(0.1, 0.625, 1.8), "genetic")
  expect_close(path$loglik[-2L], c(-3.1850260, -4.8253076))
  expect_equal(path$par.residual, c(0.2291288, 0, 0), tolerance = 1e-5)
  expect_identical(path$par.residual[[3L]], 0)
  expect_close(profile_at(x, 1, "h2")$deviance, 1.6094379)
  restricted <- tidy(four_siblings())
  expect_close(restricted$conf.high[[1L]], 5.8145688)
  expect_true(restricted$flat[[1L]])
})

test_that("the shared one-component cases match, in at most thirty factorisations", {
  answers <- read.csv(shared_path("problems", "pedigree.csv"))
  read <- function(...) read.csv(shared_path("data", ...))
  gryphon <- function(method, backend) {
    pedigree_profile(
      bwt ~ factor(sex), read("gryphon", "phenotypes.csv"), read("gryphon", "pedigree.csv"),
      id = "animal", method = method, control = profile_control(backend = backend)
    )
  }
  grm <- read_grm(shared_path("data", "wheat", "wheat"))
  wheat <- function(formula) pedigree_profile(formula, read("wheat", "phenotypes.csv"), K = grm)
  cases <- list(
    gryphon = gryphon("REML", "dense"), gryphon = gryphon("REML", "sparse"),
    gryphon_ml = gryphon("ML", "dense"), wheat_env1 = wheat(env1 ~ 1), wheat_env2 = wheat(env2 ~ 1)
  )
  for (i in seq_along(cases)) {
    answer <- answers[answers$case == names(cases)[[i]], ]
    expect_close(set_table(cases[[i]]), answer[c("estimate", "lower", "upper")])
    expect_close(logLik(cases[[i]]), answer$loglik[[1L]], 1e-8)
    expect_lte(glance(cases[[i]])$evaluations, 30)
  }
})

test_that("repeated records of some lines of a singular matrix match the density", {
  set.seed(1)
  relation <- genomic(260, 90)
  for (size in c(40, 320)) {
    records <- data.frame(id = sample(rownames(relation)[-(1:30)], size, TRUE), x = rnorm(size))
    among_records <- relation[records$id, records$id]
    records$y <- c(draw_traits(among_records))
    for (method in c("REML", "ML")) {
      x <- pedigree_profile(y ~ x, records, K = relation, method = method)
      curve <- as.data.frame(x)[seq(1L, 90L, by = 9L), ]
      expected <- apply(curve[c("par.genetic", "par.residual")], 1L, function(variances) {
        density_of(records$y, cbind(1, records$x), among_records, variances, method == "REML")
      })
      expect_close(curve$loglik, expected, 1e-7)
    }
  }
})

test_that("a sparse matrix in families gives what the same dense matrix does", {
  set.seed(2)
  relation <- Matrix::bdiag(lapply(rep(c(1, 3, 70), 4), function(size) diag(0.5, size) + 0.5))
  shuffle <- sample(nrow(relation))
  relation <- relation[shuffle, shuffle]
  y <- c(draw_traits(as.matrix(relation)))
  x <- pedigree_profile(y, K = relation)
  expect_close(set_table(x), set_table(pedigree_profile(y, K = as.matrix(relation))))
  expect_close(logLik(x), density_of(y, matrix(1, length(y)), as.matrix(relation), coef(x)), 1e-8)
})

test_that("the ML spike of a centred matrix is a failed check, or an error if it is all there is", {
  set.seed(3)
  for (size in c(120, 240)) {
    relation <- unname(genomic(size, 1.5 * size))
    y <- c(draw_traits(relation, h2 = 0.3))
    x <- pedigree_profile(y, K = relation, method = "ML")
    expect_gt(coef(x)[["residual"]], 0.2)
    expect_true("spike" %in% with(profile_checks(x), check[!ok]))
    heritable <- c(relation %*% relation %*% y)
    expect_error(
      pedigree_profile(heritable, K = relation, method = "ML"), "REML",
      class = "proflik_error"
    )
    expect_identical(coef(pedigree_profile(heritable, K = relation))[["residual"]], 0)
  }
})

test_that("a matrix that the fixed effects absorb leaves the genetic variance open", {
  set.seed(4)
  for (size in c(30, 240)) {
    family <- gl(6, size / 6)
    relation <- outer(family, family, "==") + 0
    sets <- tidy(pedigree_profile(rnorm(size), K = relation, X = model.matrix(~family)))
    expect_identical(sets$conf.low[-2L], c(0, 0))
    expect_equal(sets$conf.high[-2L], c(Inf, 1), tolerance = 1e-6)
  }
})

test_that("each of many traits gets the answer of its own analysis", {
  set.seed(5)
  relation <- unname(genomic(210, 300))
  traits <- draw_traits(relation, 6L)
  traits[1:20, 2:3] <- NA
  traits[50, 4] <- NA
  together <- set_table(pedigree_profile(traits, K = relation, quantity = c("genetic", "h2")))
  for (j in 1:5) {
    alone <- pedigree_profile(traits[, j], K = relation, quantity = c("genetic", "h2"))
    expect_close(together[2 * j - 1:0, ], set_table(alone))
  }
})

test_that("100,000 records of one selfed line, or of three lines, match the density of the means", {
  size <- 100000L
  y <- withr::with_seed(7, rnorm(size)) + rep_len(c(0, 1, 3), size)
  selfed <- c(NA, seq_len(size - 1L))
  cases <- list(
    # From generation 60 on, the plants are one genotype to the last digit.
    list(
      id = seq_len(size), pedigree = data.frame(id = seq_len(size), sire = selfed, dam = selfed),
      line = pmin(seq_len(size), 60L), relation = 2 - 2^(1 - outer(1:60, 1:60, pmin))
    ),
    list(
      id = rep_len(1:3, size), pedigree = data.frame(id = 1:3, sire = NA, dam = NA),
      line = rep_len(1:3, size), relation = diag(3)
    )
  )
  for (case in cases) {
    counts <- tabulate(case$line)
    loglik <- function(p) {
      covariance <- p[[1L]] * case$relation + diag(p[[2L]] / counts)
      means <- dense_fit(c(tapply(y, case$line, mean)), cbind(counts > 0) + 0, covariance)
      within <- sum((y - ave(y, case$line))^2) / p[[2L]]
      means$loglik - (within + (size - length(counts)) * log(p[[2L]])) / 2
    }
    x <- pedigree_profile(y ~ 1, data.frame(id = case$id, y), case$pedigree, quantity = "genetic")
    end <- profile_at(x, confint(x)[[2L]])[c("par.genetic", "par.residual")]
    expect_close(2 * (loglik(coef(x)) - loglik(end)), qchisq(0.95, 1), 1e-4)
  }
})

test_that("a grossly indefinite matrix and a job over the memory limit are refused", {
  set.seed(6)
  relation <- unname(genomic(250, 400))
  y <- rnorm(250)
  lowered <- I(relation - 4 / 250)
  expect_refusal(pedigree_profile(y, K = lowered, method = "ML"), "indefinite", "-4.00")
  axis <- eigen(relation, symmetric = TRUE)
  bent <- relation - (axis$values[[200L]] + 4) * tcrossprod(axis$vectors[, 200L])
  expect_refusal(pedigree_profile(y, K = I(bent)), "indefinite", "-4.00")
  tight <- profile_control(memory = 1e-4)
  expect_refusal(pedigree_profile(y, K = relation, control = tight), "memory", "GiB")
})
