test_that("codes that stand apart from the data are refused, or taken as missing", {
  withr::local_seed(1)
  cases <- list(
    list(0, rnorm(500, 35, 3)), list(0, rnorm(500, 10, 2.4)), list(0, round(rnorm(500, 170, 9))),
    list(-1, rexp(500)), list(999, rnorm(500, 8, 3)), list(99.9, rnorm(500, 8, 3)),
    list(-99.99, rnorm(500)), list(99, rpois(500, 3)), list(9, rbinom(500, 1, 0.3)),
    list(0, sample(2005:2010, 500, TRUE))
  )
  for (case in cases) {
    values <- replace(case[[2L]], 1:25, case[[1L]])
    cleaned <- function(codes) {
      without_codes(values, "y", list(missing_codes = codes, plink = FALSE), "response")$values
    }
    expect_refusal(cleaned("error"), "missing_code", paste("25 values of", case[[1L]]))
    expect_equal(cleaned("missing"), replace(values, 1:25, NA))
  }
  for (name in c("weight", "age")) {
    records <- transform(flock$records, age = 200 + sin(id) * 20)
    coded <- replace(records, cbind(4:8, match(name, names(records))), 0)
    coded[[name]] <- as.numeric(coded[[name]])
    expect_refusal(flock_profile(log(weight) ~ age, coded), "missing_code", paste0("0 in `", name))
  }
})

test_that("counts, scores and 0/1 traits hold no codes", {
  withr::local_seed(2)
  draws <- expression(
    rpois(n, 0.5), rpois(n, 6), rpois(n, 12) * rbinom(n, 1, 0.7), rbinom(n, 1, 0.3),
    sample(0:2, n, TRUE), sample(-1:1, n, TRUE), sample(0:9, n, TRUE), rbinom(n, 10, 0.7) / 10,
    rnbinom(n, mu = 15, size = 0.5), log1p(rpois(n, 4)), sqrt(rpois(n, 9) * rbinom(n, 1, 0.8)),
    rexp(n) * rbinom(n, 1, 0.6), round(rnorm(n, 0, 4)), round(rnorm(n, 80, 8)),
    pmin(round(rnorm(n, 85, 8)), 99), sample(c(0, 50, 100), n, TRUE), sample(c(1, 3, 9), n, TRUE)
  )
  for (n in c(100, 1000, 10000)) {
    for (draw in draws) {
      values <- eval(draw)
      kept <- without_codes(values, "y", list(missing_codes = "missing", plink = FALSE), "response")
      expect_identical(kept$values, values, label = deparse(draw))
    }
  }
})

test_that("0 beside 1 and 2 is an unknown status only in PLINK's layout or by name", {
  records <- transform(flock$records, y = replace(1 + (weight > 30), 1:9, 0))
  expected <- flock_profile(y ~ 1, records[-(1:9), ])
  plink <- data.frame(FID = 1, IID = records$id, y = records$y)
  expect_refusal(flock_profile(y ~ 1, plink), "missing_code", "9 values of 0")
  expect_same_answer(flock_profile(y ~ 1, plink, missing_codes = "missing"), expected)
  expect_refusal(flock_profile(status ~ 1, transform(records, status = y)), "missing_code", "0")
  fam <- read_phenotypes(file_of(paste(1, records$id, 0, 0, 1, records$y), ".fam"))
  expect_same_answer(flock_profile(PHENO1 ~ 1, fam), expected)
  expect_equal(nobs(flock_profile(y ~ 1, records)), 120)
})

test_that("a file's dates are read however they are spelt, and text is never a slope", {
  withr::local_locale(c(LC_TIME = "C"))
  records <- transform(flock$records, born = as.Date("2019-03-01") + (id * 53) %% 700)
  expect_same_answer(
    flock_profile(weight ~ born, records), flock_profile(weight ~ as.numeric(born), records)
  )
  spellings <- c(
    "%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d-%b-%y", "%d%b%Y", "%B %d, %Y", "%Y%m%d",
    "%Y-%m-%dT00:00:00Z"
  )
  for (spelling in spellings) {
    text <- format(records$born, spelling)
    file <- file_of(c("id;born", paste0(records$id, ";", replace(text, 2L, ""))))
    expect_equal(read_phenotypes(file)$born, replace(records$born, 2L, NA))
    expect_refusal(
      flock_profile(weight ~ born, transform(records, born = text)), "covariate",
      "factor[(]born[)].*as.Date"
    )
  }
  times <- read_phenotypes(file_of(c("id,at", "a,2020-03-01 1:30 PM", "b,2020-03-01T10:00+01:00")))
  expect_equal(times$at, as.POSIXct(c("2020-03-01 13:30", "2020-03-01 09:00"), "UTC"))
  days <- transform(records, born = format(born[id %% 4 + 1]), class = id %% 4)
  expect_equal(
    set_table(flock_profile(weight ~ factor(born), days)),
    set_table(flock_profile(weight ~ factor(class), days)),
    tolerance = 1e-6
  )
})

test_that("dates that are ambiguous or hold a word are refused with the cause", {
  records <- transform(flock$records, born = sprintf("%02d/%02d/2020", id %% 12 + 1, id %% 5 + 1))
  expect_refusal(flock_profile(weight ~ born, records), "covariate", "looks like dates")
  file <- file_of(c("id,born", "a,01/02/2020", "b,03/04/2020"))
  expect_warning(read_phenotypes(file), "date_order", class = "proflik_warning_dates")
  expect_equal(read_phenotypes(file, date_order = "dmy")$born[[1L]], as.Date("2020-02-01"))
  expect_equal(read_phenotypes(file, date_order = "mdy")$born[[1L]], as.Date("2020-01-02"))
  records$born <- replace(format(as.Date("2020-01-01") + 1:120), 5L, "spring")
  expect_refusal(flock_profile(weight ~ born, records), "covariate", "dates.*spring")
})

test_that("labels that are spelt like dates stay labels", {
  records <- transform(flock$records, class = id %% 4 + 1)
  expected <- flock_profile(weight ~ factor(class), records)
  read <- function(plot, ...) {
    rows <- paste(records$id, records$weight, plot[records$class], "01/02/2020", sep = ",")
    read_phenotypes(file_of(c("id,weight,plot,born", rows)), date_order = "dmy")
  }
  labels <- c("13-1-10", "14-2-11", "15-3-12", "16-1-11")
  spellings <- list(labels, chartr("-", ".", labels), chartr("-", "/", labels), paste0(20, labels))
  for (plot in spellings) {
    expect_identical(read(plot)$plot, plot[records$class])
    expect_refusal(flock_profile(weight ~ plot, read(plot)), "covariate", "factor[(]plot[)]")
    expect_same_answer(flock_profile(weight ~ factor(plot), read(plot)), expected)
  }
  for (plot in list(paste0("1-2-", 1:4), paste0("row-1-", 11:14), paste0(1001:1004, "-10-11"))) {
    expect_same_answer(flock_profile(weight ~ plot, read(plot)), expected)
  }
  file <- file_of(c("id,weighed", "a,13/01/20", "b,14/02/20"))
  expect_type(read_phenotypes(file)$weighed, "character")
  expect_equal(read_phenotypes(file, date_order = "dmy")$weighed[[1L]], as.Date("2020-01-13"))
})

test_that("numbers among words are never a level each", {
  for (word in c("n.d.", "#DIV/0!")) {
    for (count in c(1, 6, 60)) {
      records <- transform(flock$records, age = replace(100 + id, seq_len(count), word))
      expect_refusal(flock_profile(weight ~ age, records), "covariate", word)
      records$age <- factor(records$age)
      expect_refusal(flock_profile(weight ~ age, records), "covariate", word)
    }
  }
  classes <- transform(flock$records, parity = c("1", "2", "3+"))
  expect_same_answer(
    flock_profile(weight ~ parity, classes), flock_profile(weight ~ factor(id %% 3), classes)
  )
})

test_that("integer64 columns are their numbers", {
  skip_if_not_installed("bit64")
  records <- transform(flock$records, weight = round(weight * 100))
  long <- records
  long[c("id", "weight", "age")] <- lapply(long[c("id", "weight", "age")], bit64::as.integer64)
  for (formula in c(weight ~ age, weight ~ factor(age), weight ~ I(age / 7) + (1 | pen))) {
    expect_same_answer(flock_profile(formula, long), flock_profile(formula, records))
  }
})

test_that("a calendar year's square is kept wherever lm() keeps it", {
  records <- transform(flock$records, year = 2012 + id %% 11)
  for (backend in c("dense", "sparse")) {
    fitted <- function(formula) {
      pedigree_profile(formula, records, flock$pedigree, control = no_curves(backend = backend))
    }
    for (by in c("sex", "pen")) {
      raw <- stats::reformulate(paste(by, "* (year + I(year^2))"), "weight")
      centred <- stats::reformulate(paste(by, "* poly(year, 2)"), "weight")
      expect_equal(ncol(fitted(raw)$model$X), stats::lm(raw, records)$rank)
      expect_close(set_table(fitted(raw)), set_table(fitted(centred)))
    }
  }
  expect_match(printed(flock_profile(weight ~ age + I(2 * age))), "aliased fixed effect: \"I")
})

test_that("`subset` chooses records as in lm()", {
  records <- flock$records
  expected <- flock_profile(weight ~ pen, records[records$sex == "male", ])
  chosen <- function(...) pedigree_profile(weight ~ pen, records, flock$pedigree, ...)
  wanted <- "male"
  records[records$sex != "male", c("id", "weight")] <- list(5000, -999)
  expect_same_answer(chosen(subset = sex == wanted), expected)
  expect_same_answer(chosen(subset = ifelse(sex == "male", TRUE, NA)), expected)
  expect_same_answer(chosen(subset = which(records$sex == "male")), expected)
  expect_same_answer(chosen(subset = -which(sex != "male")), expected)
  expect_same_answer(
    flock_profile(weight ~ pen, flock$records, NULL, K = unname(flock$K), subset = sex == "male"),
    flock_profile(weight ~ pen, records[records$sex == "male", ], NULL, K = flock$K)
  )
  expect_refusal(chosen(subset = sex == "ram"), "records", "chooses none")
  expect_refusal(chosen(subset = colour == "red"), "argument", "colour")
  expect_refusal(chosen(subset = c(TRUE, FALSE)), "argument", "each of the 120")
})

test_that("print says what h2 is, where that is not plain", {
  plain <- printed(flock_profile())
  expect_false(grepl("h2 =|IDs repeat|two values|commonest", plain))
  repeated <- function(formula) printed(flock_profile(formula, litters$records, litters$pedigree))
  expect_match(repeated(y ~ sex), "IDs repeat.*fit y ~ sex [+] [(]1 [|] id[)].*4 [*] genetic /")
  expect_match(repeated(y ~ sex + (1 | pen)), "IDs repeat")
  daughters <- transform(flock$records, sire = flock$pedigree$sire)[31:120, ]
  expect_match(printed(flock_profile(weight ~ pen * age, daughters, id = "sire")), "If sire is")
  expect_false(grepl("IDs repeat", repeated(y ~ sex + (1 | animal))))
  expect_match(repeated(y ~ (1 | animal)), "h2 = genetic / [(]genetic [+] animal [+] residual[)]")
  expect_match(printed(flock_profile(pedigree = NULL, K = flock$K / 2)), "h2 = 0.5[0-9]* [*] gen")
  expect_match(printed(flock_profile(weight > 30 ~ 1)), "two values.*observed scale")
  expect_match(printed(flock_profile(pmax(weight - 29, 0) ~ 1)), "0 is by far the commonest")
})
