design_of <- function(formula, data) {
  formula_design(formula, data, nrow(data))$design(seq_len(nrow(data)))$X
}

test_that("the sparse design has the columns of model.matrix()", {
  data <- transform(flock$records, x = sin(id), heavy = weight > 30, stage = ordered(generation))
  data$`odd name` <- letters[data$id %% 3 + 1]
  formulas <- c(
    ~1, ~ sex * pen, ~ 0 + sex + pen, ~ 0 + x:pen + sex, ~ pen / x, ~ sex:pen:heavy,
    ~ stage + `odd name`,
    ~ stats::poly(x, 3) * sex, ~ C(pen, sum) + offset(x) + I(x^2), ~ x + heavy - 1
  )
  for (formula in formulas) {
    expected <- stats::model.matrix(formula, data)
    actual <- as.matrix(design_of(formula, data))
    expect_equal(colnames(actual), colnames(expected))
    expect_equal(actual, expected, ignore_attr = TRUE)
  }
})

test_that("aliased columns are the ones that lm() drops", {
  withr::local_seed(3)
  formulas <- c(
    ~ a * b + x, ~ x + I(2 * x - 1) + a, ~ a + nest + b, ~ 0 + a:b + nest, ~ day + zero + a:x
  )
  for (case in 1:25) {
    size <- sample(15:60, 1)
    data <- data.frame(a = sample(letters[1:6], size, TRUE), b = sample(letters[1:4], size, TRUE))
    data <- transform(
      data, nest = a < "d", x = stats::rnorm(size), zero = 0, day = 20200101 + 1:size
    )
    design <- design_of(formulas[[case %% 5 + 1]], data)
    decomposed <- qr(as.matrix(design))
    expect_setequal(which(!aliased_columns(design)), decomposed$pivot[seq_len(decomposed$rank)])
  }
})

test_that("thousands of nested levels get their exact rank", {
  withr::local_seed(4)
  season <- c(1L, sample(2:6000, 40000, replace = TRUE))
  data <- data.frame(season = factor(season), herd = factor(season %% 700), x = stats::rnorm(40001))
  data$rain <- sin(season)
  design <- design_of(~ herd + season + x + rain, data)
  aliased <- aliased_columns(design)
  expect_equal(sum(!aliased), nlevels(data$season) + 1)
  expect_equal(aliased[match(c("x", "rain"), colnames(design))], c(FALSE, TRUE))
})

test_that("rounding over half a million records hides no aliased covariate", {
  data <- data.frame(group = factor(rep(1:3, c(1e5, 3e5, 1e5))))
  data$dose <- c(0.1, 0.7, 1 / 3)[data$group]
  expect_equal(aliased_columns(design_of(~ group + dose, data)), c(FALSE, FALSE, FALSE, TRUE))
})

test_that("effects aliased by dropping records are dropped and named", {
  data <- transform(
    flock$records, twice = 2 * age, weight = replace(weight, sex == "male" | pen == 1, NA)
  )
  fit <- flock_profile(weight ~ sex + pen + age + twice, data)
  expect_same_answer(fit, flock_profile(weight ~ pen + age, stats::na.omit(data[-2])))
  expect_summary_says(fit, "2 aliased fixed effects: \"sexfemale\", \"twice\"")
})

test_that("a time that spans only seconds is still a covariate", {
  withr::local_seed(1)
  herd <- simulate_pedigree(80)
  records <- transform(herd$records, seconds = runif(80, 0, 30))
  records <- transform(records, y = y + seconds / 10, time = as.POSIXct("2020-01-01") + seconds)
  for (backend in c("dense", "sparse")) {
    control <- profile_control(points = 0, backend = backend)
    ends <- function(formula) {
      confint(pedigree_profile(formula, records, herd$pedigree, control = control), "residual")
    }
    expect_equal(ends(y ~ time), ends(y ~ seconds), tolerance = 1e-5)
  }
})
