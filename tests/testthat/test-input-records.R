records <- flock$records

changed <- function(name, rows, value) {
  records[[name]] <- replace(as.vector(records[[name]]), rows, value)
  records
}

test_that("records with a missing value are dropped and counted", {
  formula <- weight ~ sex + age + (1 | pen)
  gaps <- changed("weight", 1:3, NA)
  gaps$age[3:4] <- NA
  gaps$pen[[5L]] <- NA
  gaps$id[[6L]] <- NA
  gaps$sex <- replace(as.character(gaps$sex), 7:9, c("", ".", "male "))
  fit <- flock_profile(formula, gaps)
  expect_same_answer(fit, flock_profile(formula, records[-(1:8), ]))
  expect_summary_says(fit, "Dropped 8 of 120 records.*weight: 3, sex: 2, age: 2, pen: 1, ID: 1")
})

test_that("a vector with X, a formula and an offset agree", {
  expected <- flock_profile(weight ~ sex + age)
  weight <- stats::setNames(records$weight, records$id)
  design <- stats::model.matrix(~ sex + age, records)
  expect_same_answer(flock_profile(weight, NULL, X = design), expected)
  expect_same_answer(flock_profile(unname(weight), records, X = as_sparse(design)), expected)
  expect_same_answer(flock_profile(unname(weight), NULL, id = records$id, X = design), expected)
  expect_same_answer(flock_profile(weight, NULL, X = design[120:1, ]), expected)
  expect_same_answer(
    flock_profile(weight, NULL, X = records[120:1, c("id", "sex", "age")]), expected
  )
  reversed <- `rownames<-`(records[120:1, ], NULL)
  expect_same_answer(
    flock_profile(rev(weight), NULL, X = stats::model.matrix(~ sex + age, reversed)), expected
  )
  expect_same_answer(flock_profile(weight ~ ., records[c("id", "sex", "age", "weight")]), expected)
  expect_same_answer(
    flock_profile(weight ~ sex + offset(age)), flock_profile(I(weight - age) ~ sex)
  )
  expect_warning(flock_profile(weight, NULL, X = records$age), class = "proflik_warning_intercept")
  expect_refusal(flock_profile(weight, NULL, X = unname(design)[-1, ]), "records", "119 rows")
  expect_refusal(flock_profile(X = design), "argument", "in the formula")
})

test_that("groupings may be crossed or nested", {
  nested <- flock_profile(weight ~ (1 | pen / generation) + sex)
  expect_equal(tidy(nested)$term, c("genetic", "pen", "pen:generation", "residual", "h2"))
  cells <- transform(records, cell = paste(pen, generation))
  expect_same_answer(nested, flock_profile(weight ~ sex + (1 | pen) + (1 | cell), cells))
  expect_equal(split_formula(y ~ (1 | g) - 1 + I(a | b), NULL)$fixed[[2L]], quote(-1 + I(a | b)))
  expect_refusal(flock_profile(weight ~ sex * (1 | pen)), "formula", "by itself")
  expect_refusal(flock_profile(weight ~ (1 | pen) + (1 | pen)), "argument", "pen")
  expect_refusal(flock_profile(weight ~ (1 | barn)), "formula", "barn")
  expect_refusal(flock_profile(weight ~ colour), "formula", "colour")
  expect_refusal(flock_profile(~sex), "formula", "response")
})

test_that("an unknown mother is the same however it is written", {
  zeros <- transform(records, mother = replace(mother, is.na(mother), 0))
  expected <- flock_profile(maternal = "mother")
  expect_equal(tidy(expected)$term, c("genetic", "maternal", "residual", "h2"))
  expect_summary_says(expected, "30 records with an unknown mother")
  expect_same_answer(flock_profile(data = zeros, maternal = "mother"), expected)
  expect_same_answer(flock_profile(maternal = "dam"), expected)
  expect_same_answer(
    flock_profile(weight ~ (1 | mother), zeros), flock_profile(weight ~ (1 | mother))
  )
  expect_refusal(
    flock_profile(data = changed("mother", 50, 999), maternal = "mother"), "unmatched", "999"
  )
  expect_refusal(flock_profile(maternal = "nurse"), "argument", "nurse")
  expect_refusal(
    flock_profile(pedigree = NULL, K = flock$K, maternal = "mother"), "argument", "pedigree"
  )
})

test_that("a response that cannot be analysed is refused with its value", {
  refused <- function(data, ...) expect_refusal(flock_profile(data = data), ...)
  refused(changed("weight", TRUE, 4.5), "response", "constant.*4.5")
  refused(changed("weight", 17, -Inf), "response", "record 17 is -Inf")
  refused(changed("weight", 17, "12,5"), "response", "\"12,5\"")
  refused(changed("weight", TRUE, NA), "records", "Too few")
  refused(records[1:3, ], "records", "Too few records: 3")
  expect_refusal(flock_profile(cbind(weight, sex) ~ 1), "response", "`sex` is text.*male")
  expect_refusal(flock_profile(weight ~ log(age - 20)), "covariate", "infinite.*log")
})

test_that("text that would be fitted as spurious categories is refused", {
  refused <- function(data, text) {
    expect_refusal(flock_profile(weight ~ sex + age, data), "covariate", text)
  }
  refused(changed("age", 5, "."), "`age` is text")
  refused(changed("age", 5, "ca. 20"), "ca. 20")
  refused(transform(records, age = paste0(age, ",5")), "21,5")
  refused(changed("sex", 5, "Male"), "\"male\", \"Male\"")
  spaced <- transform(records, pen = paste("pen", pen))
  spaced$pen[1:9] <- sub(" ", "\u00a0 ", spaced$pen[1:9])
  expect_same_answer(flock_profile(weight ~ pen, spaced), flock_profile(weight ~ pen))
  refused(changed("sex", 1:2, c("m\u00e2le", "ma\u0302le")), "Spell them one way")
  expect_no_error(flock_profile(weight ~ allele, cbind(records, allele = c("AA", "Aa", "aa"))))
})

test_that("codes for missing values are refused until the user says what they are", {
  for (code in c(-9, -99, -999)) {
    coded <- changed("weight", 4:8, code)
    expect_refusal(flock_profile(data = coded), "missing_code", paste("5 values of", code))
    expect_refusal(flock_profile(log(weight) ~ 1, coded), "missing_code", "`weight`")
  }
  expect_same_answer(
    flock_profile(data = coded, missing_codes = "missing"), flock_profile(data = records[-(4:8), ])
  )
  expect_equal(nobs(flock_profile(data = coded, missing_codes = "real")), 120)
  expect_refusal(flock_profile(weight ~ age, changed("age", 2, -9)), "missing_code", "`age`")
  centred <- replace(drop(scale(records$weight)), 1:5, -9)
  expect_refusal(flock_profile(cbind(a = records$age, b = centred)), "missing_code", "in `b`")
  expect_equal(nobs(flock_profile(replace(centred * 6, 1:5, -9))), 120)
})

test_that("several traits are analysed apart, each on its own records", {
  traits <- transform(records, short = replace(weight, 1:40, NA))
  both <- tidy(flock_profile(cbind(weight, short) ~ sex, traits, NULL, K = flock$K))
  alone <- tidy(flock_profile(short ~ sex, traits, NULL, K = flock$K))
  expect_equal(both$trait, rep(c("weight", "short"), each = 3))
  ends <- c("estimate", "conf.low", "conf.high")
  expect_close(both[4:6, ends], alone[ends])
})

test_that("variances have squared units, and shares have none", {
  units <- tidy(flock_profile(units = "kg"))$units
  expect_match(units[1:2], "^kg(\u00b2|\\^2)$")
  expect_identical(units[[3L]], NA_character_)
  deviation <- function(units) {
    tidy(flock_profile(units = units, quantity = list(sd = ~ sqrt(genetic))))$units
  }
  expect_identical(c(deviation("kg"), deviation(c(sd = "kg"))), c(NA, "kg"))
  expect_match(product_unit("kg/d", "kg/d"), "^[(]kg/d[)]")
})

test_that("arguments are checked", {
  expect_refusal(flock_profile(pedigree = NULL), "argument", "`pedigree`.*`K`")
  expect_refusal(pedigree_profile(pedigree = flock$pedigree), "argument", "`object` is needed")
  expect_refusal(flock_profile(id = "ring"), "argument", "ring.*\"id\", \"mother\"")
  expect_refusal(flock_profile(method = "MCMC"), "argument", "REML")
  expect_refusal(flock_profile(data = "records.csv"), "argument", "data frame")
  expect_refusal(flock_profile(1:5), "records", "5 records.*120")
  expect_refusal(flock_profile(records$weight, NULL), "id", "no IDs")
})

test_that("a name in another case than its column is refused with that column", {
  capitals <- stats::setNames(records, toupper(names(records)))
  capitals$Dam <- rev(capitals$MOTHER)
  capitals$Time <- capitals$AGE
  refused <- function(near, ...) {
    expect_refusal(flock_profile(..., data = capitals), "formula", near)
  }
  refused("`weight`, but has `WEIGHT`", weight ~ SEX)
  refused("`Time`", WEIGHT ~ time)
  refused("`PEN`", WEIGHT ~ (1 | pen))
  refused("`SEX`", WEIGHT ~ 1, residual = ~sex)
  refused("`Dam`", WEIGHT ~ 1, maternal = "dam")
  refused("`Dam`", WEIGHT ~ (1 | genetic(id, dam)))
  expect_same_answer(flock_profile(WEIGHT ~ records$sex + (1 | genetic(id)), capitals))
})

test_that("`residual` takes classes, and no measurement", {
  by_class <- function(class, residual = ~class) {
    flock_profile(data = cbind(records, class), residual = residual, quantity = "genetic")
  }
  class <- records$id %% 3
  expected <- by_class(letters[class + 1])
  expect_same_answer(by_class(class), expected)
  expect_match(printed(by_class(class + 1)), "Each value of `class` is a group")
  expect_same_answer(by_class(class + 20, ~ factor(class)), expected)
  expect_same_answer(by_class(2.5 * (class > 0)), by_class(class > 0))
  measured <- list(
    class + 20, class / 2, records$id %% 12, as.Date("2020-01-01") + class,
    as.difftime(class, units = "days")
  )
  for (values in measured) expect_refusal(by_class(values), "argument", "`class` is a numeric")
  expect_refusal(by_class(class + 1, ~ sex:log(class)), "argument", "log[(]class[)]` is a numeric")
  expect_refusal(by_class(c("n.d.", 21:39)), "covariate", "looks like numbers")
})
