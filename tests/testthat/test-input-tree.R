skip_if_not_installed("ape")

random_tree <- function(tips = 40L, seed = 3L) withr::with_seed(seed, ape::rtree(tips))

# Each species has `each` records, from Brownian motion on the tree and a residual.
species_records <- function(tree, each = 1L, seed = 5L) {
  withr::local_seed(seed)
  parts <- eigen(ape::vcv(tree), symmetric = TRUE)
  shared <- drop(parts$vectors %*% (sqrt(pmax(parts$values, 0)) * rnorm(length(parts$values))))
  d <- data.frame(id = tree$tip.label, shared = shared / sd(shared))[rep(seq_along(shared), each), ]
  d$x <- rnorm(nrow(d))
  d$y <- d$shared + 0.5 * d$x + rnorm(nrow(d), sd = 0.7)
  d$z <- d$shared + rnorm(nrow(d))
  d$count <- rpois(nrow(d), exp(1 + 0.6 * d$shared))
  `rownames<-`(d[sample(nrow(d)), ], NULL)
}

# The result from the tree, which must be that from ape's matrix.
expect_as_matrix <- function(tree, formula = y ~ x, data = species_records(tree), ...,
                             control = no_curves(), fit = pedigree_profile, tolerance = 1e-5) {
  x <- fit(formula, data, tree, ..., control = control)
  dense <- fit(formula, data, K = I(ape::vcv(tree)), ..., control = no_curves())
  expect_same_answer(x, dense, tolerance)
  invisible(list(tree = x, dense = dense))
}

expect_same_values <- function(both, id) {
  testthat::expect_equal(
    breeding_values(both$tree, id = id), breeding_values(both$dense, id = id), tolerance = 1e-4
  )
}

tree <- random_tree()

test_that("a tree gives the model of ape's matrix, on each back end", {
  expect_equal(relationship_matrix(tree), ape::vcv(tree))
  for (backend in c("auto", "dense", "sparse")) {
    for (method in c("REML", "ML")) {
      both <- expect_as_matrix(tree, method = method, control = no_curves(backend = backend))
    }
  }
  expect_identical(both$tree$model$effects[[1L]]$kind, "inverse")
  expect_same_values(both, tree$tip.label)
  expect_equal(fitted(both$tree), fitted(both$dense), tolerance = 1e-5)
  for (unit in c(1e-5, 1e4)) {
    expect_as_matrix(replace(tree, "edge.length", list(unit * tree$edge.length)), quantity = "h2")
  }
  expect_as_matrix(ape::reorder.phylo(tree, "postorder"))
})

test_that("h2 on a dated tree is Pagel's lambda", {
  dated <- withr::with_seed(2, ape::rcoal(50))
  d <- species_records(dated)
  x <- pedigree_profile(y ~ x, d, dated, quantity = "h2", method = "ML", control = no_curves())
  at <- function(lambda) {
    held <- ape::corPagel(lambda, dated, ~id, fixed = TRUE)
    c(logLik(nlme::gls(y ~ x, d, correlation = held, method = "ML")))
  }
  expect_close(at(tidy(x)$estimate), logLik(x))
  expect_close(2 * (c(logLik(x)) - vapply(ends_of(x), at, 0)), rep(qchisq(0.95, 1), 2), 1e-4)
})

test_that("branches of length 0, polytomies and a root edge are as in ape", {
  tips <- which(tree$edge[, 2L] <= 40L)
  for (short in c(0, 1e-15, 1e-9, 1e-7)) {
    stunted <- tree
    stunted$edge.length[c(tips[1:25], setdiff(seq_len(78L), tips)[c(1L, 4L, 5L, 9L)])] <- short
    expect_equal(relationship_matrix(stunted), ape::vcv(stunted), tolerance = 1e-7)
    expect_same_values(expect_as_matrix(stunted), tree$tip.label)
  }
  expect_as_matrix(replace(ape::di2multi(tree, 0.4), "root.edge", 0))
  stalked <- expect_as_matrix(replace(tree, "root.edge", 3))
  expect_summary_says(stalked$tree, "root edge is left out")
  odd <- ape::read.tree(text = "(a:0,((b:0,c:0,d:1):1,((e:1):0.5,f:2):0):0);")
  expect_equal(relationship_matrix(odd), ape::vcv(odd))
  both <- expect_as_matrix(odd, data = species_records(odd, 4L))
  expect_same_values(both, letters[1:6])
  expect_as_matrix(odd, count ~ x, species_records(odd, 4L), family = poisson(), tolerance = 1e-4)
  expect_summary_says(both$tree, "joined the ends of 5")
  expect_equal(predict(both$tree, data.frame(id = "c", x = 0)), predict(both$dense, data.frame(
    id = "b", x = 0
  )), tolerance = 1e-5)
})

test_that("nodes are predicted, under their own names only if those are names", {
  small <- ape::read.tree(text = "(((a:1,b:1)95:1,(c:1,95:2)Felis:1)x:1,((d:1,e:2)x:1,f:1)a:2)r;")
  d <- species_records(small, 3L)
  x <- expect_as_matrix(small, data = d)$tree
  values <- breeding_values(x)
  expect_identical(values$id, c(small$tip.label, "node9", "node10", "Felis", "node12", "node13"))
  expect_identical(rownames(ranef(x)$genetic), values$id)
  apart <- ape::dist.nodes(small)
  shared <- (outer(apart[8L, ], apart[8L, ], "+") - apart)[-8L, -8L] / 2
  expect_equal(relationship_matrix(small, values$id), shared, ignore_attr = TRUE)
  with_records <- coef(x)[["genetic"]] * shared[, match(d$id, values$id)]
  whole <- with_records[match(d$id, values$id), ] + diag(coef(x)[["residual"]], nrow(d))
  expect_close(values$estimate, with_records %*% solve(whole, d$y - cbind(1, d$x) %*% fixef(x)))
})

test_that("records may repeat, be few, or be of species that the tree lacks", {
  d <- species_records(tree, 3L)
  expect_as_matrix(tree, y ~ x + (1 | id), d[d$id %in% tree$tip.label[1:25], ])
  expect_as_matrix(tree, y ~ x + (x || genetic(species)), transform(d, species = id, id = NULL))
  d$id[1:3] <- c("yeti", "yeti", "roc")
  expect_refusal(pedigree_profile(y ~ x, d, tree), "unmatched", "not in the tree.*yeti")
  expect_as_matrix(tree, data = d, unmatched = "drop")
  expect_same_values(expect_as_matrix(tree, data = d, unmatched = "founder"), c("roc", "t1"))
  expect_refusal(pedigree_profile(seq_len(78L) %% 7, pedigree = tree), "id", "no IDs")
})

test_that("a tree stands beside other matrices, and serves other families and several traits", {
  d <- species_records(tree, 3L)
  other <- random_tree(seed = 4L)
  fit <- function(...) pedigree_profile(y ~ x, d, ..., control = no_curves())
  dense <- fit(K = list(genetic = I(ape::vcv(tree)), K = I(ape::vcv(other))))
  expect_same_answer(fit(tree, I(ape::vcv(other))), dense)
  expect_same_answer(fit(K = list(genetic = tree, K = other)), dense)
  both <- expect_as_matrix(tree, y > 0 ~ x, d, family = binomial("probit"), tolerance = 1e-4)
  expect_same_values(both, tree$tip.label)
  expect_identical(nrow(breeding_values(both$tree)), 78L)
  expect_identical(dim(simulate(both$tree, 2)), c(120L, 2L))
  # The inverse has fewer pairs in its correction.
  expect_as_matrix(
    tree, y > 0 ~ x, d, family = binomial("probit"), control = no_curves(backend = "sparse"),
    tolerance = 0.005
  )
  expect_as_matrix(tree, count ~ x, d, family = poisson(), tolerance = 1e-4)
  expect_as_matrix(tree, cbind(y, z) ~ x, d, fit = pedigree_correlation, tolerance = 1e-4)
})

test_that("a tree whose tips share rows may be multiplied by a grouping", {
  stunted <- tree
  stunted$edge.length[which(tree$edge[, 2L] <= 40L)[1:25]] <- 0
  d <- rbind(species_records(stunted, 2L), species_records(stunted, 2L, seed = 6L))
  d$site <- gl(2L, 80L)
  both <- expect_as_matrix(stunted, y ~ x + (1 | genetic(id):site), d)
  expect_equal(predict(both$tree, d), predict(both$dense, d), tolerance = 1e-5)
})

test_that("draws have the tree's covariances", {
  small <- ape::read.tree(text = "(a:0,((b:0,c:0,d:1):1,(e:1.5,f:2):0.5):1);")
  d <- species_records(small, 2L)
  known <- c(genetic = 2, residual = 0.5)
  x <- pedigree_profile(y ~ 1, d, small, known = known, quantity = "(Intercept)")
  expected <- 2 * ape::vcv(small)[d$id, d$id] + diag(0.5, nrow(d))
  spread <- sqrt((tcrossprod(diag(expected)) + expected^2) / 5000)
  expect_lt(max(abs(cov(t(simulate(x, 5000, seed = 1))) - expected) / spread), 4)
})

test_that("a tree that leaves the model open is refused with the choices", {
  refused <- function(tree, text) expect_refusal(relationship_matrix(tree), "pedigree", text)
  with_length <- function(value) `$<-`(tree, "edge.length", replace(tree$edge.length, 3L, value))
  refused(`$<-`(tree, "edge.length", NULL), "no lengths for 78.*compute.brlen")
  refused(with_length(NA), "no lengths for 1 ")
  refused(with_length(-0.1), "negative length")
  refused(`$<-`(tree, "edge.length", numeric(78L)), "only branches of length 0")
  refused(ape::unroot(tree), "unrooted.*ape::root")
  refused(c(tree, tree), "list of trees")
  refused(ape::evonet(tree, 42L, 45L), "network")
  refused(`$<-`(tree, "tip.label", rep(c("a", "b"), 20L)), "repeated tip labels")
  refused(`$<-`(tree, "edge", tree$edge[-1L, ]), "damaged")
  looped <- list(edge = cbind(c(3, 4, 5, 4), c(1, 2, 4, 5)), tip.label = 1:2, edge.length = 1:4)
  refused(structure(looped, class = "phylo"), "loop")
  star <- ape::read.tree(text = "(a:2,b:2,(c:1,d:1):1);")
  expect_equal(relationship_matrix(star), ape::vcv(star))
  d <- species_records(tree)
  expect_refusal(pedigree_profile(y ~ x, d, tree, maternal = "dam"), "argument", "is a tree")
  expect_refusal(pedigree_profile(y ~ x, d, Kinv = tree), "matrix", "is a tree")
  expect_refusal(pedigree_profile(y ~ (1 | dominance(id)), d, tree), "formula", "dominance")
  expect_refusal(inbreeding(tree), "pedigree", "not a tree")
})
