# Times every exported function and method on a small input and on one ten times its size, beside
# its nearest peer. It fails if one of them has no row.
# Usage: OPENBLAS_NUM_THREADS=1 Rscript bench/everything.R [PATTERN of the rows' names]

library(proflik)
source("bench/everything-inputs.R")
source("bench/everything-jobs.R")

# A method of `lik_profile` goes by its generic's name, and an exported generic by its methods'.
public_names <- function() {
  methods <- getNamespaceInfo("proflik", "S3methods")
  private <- setdiff(ls(asNamespace("proflik")), getNamespaceExports("proflik"))
  methods <- methods[!methods[, 1L] %in% private & methods[, 2L] != "default", ]
  named <- sub("[.]lik_profile$", "", paste0(methods[, 1L], ".", methods[, 2L]))
  c(setdiff(getNamespaceExports("proflik"), methods[, 1L]), named)
}

untimed <- setdiff(public_names(), sub(" .*", "", names(jobs)))
if (length(untimed) > 0L) stop("No row times ", toString(untimed), call. = FALSE)

# The clock ticks in milliseconds, so a quick call is repeated for this long.
least_seconds <- 0.1
# A slow call hardly notices what its first run loads and compiles.
slow_seconds <- 0.5

milliseconds <- function(call, inputs) {
  if (is.null(call)) {
    return(NA)
  }
  # Making an input, and collecting its garbage, is no part of the time.
  mget(intersect(all.names(call), ls(inputs)), inputs)
  gc()
  timed <- function(runs) {
    withr::local_output_sink(nullfile())
    frame <- new.env(parent = inputs)
    taken <- system.time(for (run in seq_len(runs)) eval(call, frame), gcFirst = FALSE)
    sum(taken[c("user.self", "sys.self")])
  }
  runs <- 1
  taken <- timed(runs)
  if (taken < slow_seconds) taken <- timed(runs)
  while (taken < least_seconds) {
    runs <- runs * min(ceiling(1.2 * least_seconds / taken), 20)
    taken <- timed(runs)
  }
  1000 * taken / runs
}

show_row <- function(...) cat("|", paste(c(...), collapse = " | "), "|\n")
rounded <- function(values) {
  text <- vapply(signif(values, 2L), format, "", big.mark = ",", scientific = FALSE)
  replace(text, is.na(values), "")
}

sizes <- lapply(c(1, 10), inputs_at)
show_row("Row", "Small, ms", "Large, ms", "Growth", "Against the peer, small", "Large")
show_row(rep("---", 6L))
for (name in grep(c(commandArgs(TRUE), ".")[[1L]], names(jobs), value = TRUE)) {
  times <- lapply(jobs[[name]], function(call) {
    set.seed(1)
    # A row stays empty where its package is not installed.
    tryCatch(
      suppressMessages(suppressWarnings(vapply(sizes, milliseconds, 0, call = call))),
      packageNotFoundError = function(error) c(NA, NA)
    )
  })
  show_row(name, rounded(c(times$run, times$run[[2L]] / times$run[[1L]], times$run / times$peer)))
}
