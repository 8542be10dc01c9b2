herd <- latent_herd()

# With the variance held, a fit is quick, and its fixed effects show the response's coding.
fit_coded <- function(formula, records = herd$records, family = probit, ...) {
  by_ml(
    formula, records, herd$pedigree,
    family = family, known = c(genetic = 0), quantity = "x", control = no_curves(), ...
  )
}

with_trait <- function(trait) cbind(herd$records, trait)

sick <- herd$records$sick
by_glm <- stats::coef(stats::glm(sick ~ x, probit, herd$records))

test_that("the alphabet never picks the event", {
  pairs <- list(c("low", "high"), c("control", "Positive"), c("healthy", "control"), c("F", "M"))
  for (words in pairs) {
    text <- words[sick + 1L]
    for (trait in list(text, factor(text), factor(text, sort(words, method = "radix")))) {
      expect_refusal(fit_coded(trait ~ x, with_trait(trait)), "response", "which of.*trait == ")
    }
    x <- fit_coded(trait ~ x, with_trait(ordered(text, words)))
    expect_close(fixef(x), by_glm, 1e-4)
    expect_match(printed(x), paste0("event is that `trait` is \"", words[[2L]]))
  }
  text <- c("low", "high")[sick + 1L]
  expect_refusal(pedigree_profile(text, K = diag(500), family = probit), "response", "which")
  expect_refusal(fit_coded(trait ~ x, with_trait(text), prevalence = 0.1), "response", "which")
})

test_that("labels that state the event, or an order that the user gave, are taken", {
  traits <- list(
    c("no", "Yes")[sick + 1L], factor(c("N", "Y")[sick + 1L]), factor(sick), factor(sick == 1),
    factor(sick, 0:1, c("control", "case")), cut(sick + 1, 0:2), sick == 1,
    factor(c("absent", "present")[sick + 1L]), c("Neg", "Pos")[sick + 1L],
    factor(c("alive", "dead")[sick + 1L]), factor(c("healthy", "sick")[sick + 1L]),
    factor(c("unaffected", "Affected")[sick + 1L]), c("control", "case")[sick + 1L]
  )
  for (trait in traits) expect_close(fixef(fit_coded(trait ~ x, with_trait(trait))), by_glm, 1e-4)
  expect_match(printed(fit_coded(sick ~ x)), "event is that `sick` is 1, and not 0")
  expect_match(printed(fit_coded(sick == 0 ~ x)), "`sick == 0` is TRUE")
})

test_that("the alphabet never orders categories", {
  rank <- as.integer(factor(herd$records$score))
  ordinal <- function(trait) fit_coded(trait ~ x, with_trait(trait), "ordinal")
  words <- c("none", "low", "mid", "high")
  unclear <- list(
    words[rank], factor(words[rank]), factor(paste0(words, 1:4)[rank]),
    c("3 weeks", "6 months", "1 year", "2 years")[rank], ordered(c("1", "2", "10", "20")[rank])
  )
  for (trait in unclear) {
    expect_refusal(ordinal(trait), "response", "alphabetical.*ordered[(]trait")
  }
  expected <- unname(fixef(ordinal(rank)))
  traits <- list(
    factor(words[rank], words), ordered(letters[rank]), factor(c("1", "2", "10", "20")[rank]),
    cut(rank, 0:4), paste(1:4, words)[rank], factor(paste("stage", 8:11)[rank]),
    c("1 day", "2 days", "7 days", "14 days")[rank]
  )
  for (trait in traits) expect_equal(unname(fixef(ordinal(trait))), expected)
  expect_match(printed(ordinal(traits[[1L]])), "none < low < mid < high")
})

test_that("two binary traits are not successes and failures", {
  records <- transform(herd$records, lame = as.integer(score > 1))
  forms <- list(
    cbind(sick, lame) ~ x, cbind(sick == 1, lame == 1) ~ x, cbind(sick + 1, lame + 1) ~ x,
    cbind(sick, lame * (1 - sick)) ~ x, I(cbind(sick, lame)) ~ x
  )
  for (form in forms) expect_refusal(fit_coded(form, records), "response", "two binary traits")
  x <- fit_coded(cbind(sick, well = 1 - sick) ~ x)
  expect_close(fixef(x), by_glm, 1e-4)
  expect_match(printed(x), "`sick` counts the events")
})

test_that("PLINK's 1 and 2 are a control and a case, in PLINK's records only", {
  id <- herd$records$id
  status <- replace(sick + 1, 1:8, c(0, -9))
  expected <- stats::coef(stats::glm(sick ~ x, probit, herd$records[-(1:8), ]))
  covariates <- herd$records[c("id", "x")]
  fam <- read_phenotypes(file_of(paste(id, id, 0, 0, 1, status), ".fam"))
  named <- read_phenotypes(file_of(c("FID IID asthma", paste(id, id, status))))
  fits <- list(
    fit_coded(PHENO1 ~ x, merge(covariates, fam[c("IID", "PHENO1")], by = 1L)),
    fit_coded(asthma ~ x, subset(cbind(named, x = covariates$x), IID != "1", -FID)),
    fit_coded(asthma ~ x, merge(covariates, named, by.x = "id", by.y = "IID")),
    fit_coded(asthma ~ x, data.frame(IID = id, x = covariates$x, asthma = status))
  )
  for (x in fits) expect_close(fixef(x), expected, 1e-4)
  expect_match(printed(x), "event is that `asthma` is 2, and not 1")
  expect_refusal(fit_coded(trait ~ x, with_trait(sick + 1)), "response", "trait == 2")
  mistyped <- data.frame(IID = id, x = covariates$x, asthma = replace(sick, 1L, 2))
  expect_refusal(fit_coded(asthma ~ x, mistyped), "missing_code", "of 0")
})
