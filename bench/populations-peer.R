# Usage: Rscript bench/populations-peer.R JOB RECORDS.csv
# Prints the CPU seconds of nlmixr2's FOCEi point fit, without its compiling, and its
# log-likelihood. bench/populations.R runs this in an R that has nlmixr2est.

suppressMessages(library(nlmixr2est))
source("bench/timing.R")
rxode2::setRxThreads(1L)

# nolint start: object_usage_linter.
models <- list(
  phenobarbital = function() {
    ini({
      lcl <- log(0.01)
      lv <- log(2)
      ecl ~ 0.1
      ev ~ 0.1
      sigma <- 5
    })
    model({
      cl <- exp(lcl + ecl) * wt
      v <- exp(lv + ev) * wt
      linCmt() ~ add(sigma)
    })
  },
  theophylline = function() {
    ini({
      lka <- log(1.5)
      lcl <- log(0.04)
      lv <- log(0.5)
      eka ~ 0.1
      ecl ~ 0.1
      ev ~ 0.1
      sigma <- 0.7
    })
    model({
      ka <- exp(lka + eka)
      v <- exp(lv + ev)
      cl <- exp(lcl + ecl)
      linCmt() ~ add(sigma)
    })
  },
  saturable = function() {
    ini({
      lvm <- log(10)
      lkm <- log(3)
      lv <- log(15)
      evm ~ 0.1
      ev ~ 0.1
      sigma <- 0.3
    })
    model({
      cp <- central / exp(lv + ev)
      d / dt(central) <- -exp(lvm + evm) * cp / (exp(lkm) + cp)
      cp ~ prop(sigma)
    })
  }
)
# nolint end

given <- commandArgs(TRUE)
records <- read.csv(given[[2L]])
control <- foceiControl(print = 0L, covMethod = "", calcTables = FALSE)
fit <- function() {
  model <- models[[given[[1L]]]]
  suppressMessages(suppressWarnings(nlmixr2est::nlmixr2(model, records, "focei", control)))
}
# The first fit compiles the model.
first <- fit()
cat("\n", seconds(fit, 1L), stats::logLik(first), "\n")
