# The PEtab benchmark problems: a value with its gradient and information, and all parameters'
# profiles at the defaults, on one thread. Arguments name the problems by their first word. If
# PROFLIK_PYTHON names a Python with amici, pypesto, fides and petab, they are timed in the same
# run. Otherwise their times are those listed with the problems.

library(proflik)
source("bench/timing.R")

# A profile that needs more is reported as far as it got.
most_seconds <- 60

one_thread <- function(...) profile_control(threads = 1L, progress = FALSE, ...)

peer_times <- function(path, listed) {
  python <- Sys.getenv("PROFLIK_PYTHON")
  if (!nzchar(python)) {
    return(c(listed$amici_gradient_ms, listed$pypesto_profiles_s))
  }
  job <- if (!is.na(listed$pypesto_profiles_s)) "profile"
  arguments <- shQuote(c(normalizePath(c(shared("problems", "petab-peer.py"), path)), job))
  lines <- withr::with_tempdir(system2(python, arguments, stdout = TRUE, stderr = FALSE))
  field <- function(line, k) unlist(strsplit(lines[startsWith(lines, line)], ","))[k]
  as.double(c(field("RESULT", 6L), field("PROFILE", 3L), NA)[1:2])
}

measure <- function(listed) {
  path <- shared("data", "petab", "models", listed$problem, paste0(listed$problem, ".yaml"))
  model <- read_petab(path)
  likelihood <- asNamespace("proflik")$in_rust(model)
  gradient_ms <- 100 * seconds(function() for (k in 1:10) likelihood$information(model$start))
  control <- one_thread(max_seconds = most_seconds)
  x <- NULL
  profiles <- seconds(function() x <<- suppressWarnings(profile_lik(model, control = control)), 1L)
  peer <- peer_times(path, listed)
  statuses <- c("crossing", "bound", "infinite", "unresolved")
  ends <- table(factor(unlist(tidy(x)[c("low.status", "high.status")]), statuses))
  checks <- profile_checks(x)
  data.frame(
    problem = sub("_.*", "", listed$problem), gradient_ms,
    gradient_ratio = gradient_ms / peer[[1L]], profiles, profiles_ratio = profiles / peer[[2L]],
    loglik = glance(x)$logLik, as.list(ends),
    flagged = length(unique(checks$term[!checks$ok & checks$check != "cutoff"]))
  )
}

problems <- read.csv(shared("problems", "petab.csv"))
wanted <- sub("_.*", "", problems$problem) %in% commandArgs(TRUE) | length(commandArgs(TRUE)) == 0L
rows <- do.call(rbind, lapply(split(problems, problems$problem)[problems$problem[wanted]], measure))
show_table("PEtab", rows)
cat(
  "Geometric mean of the gradients' ratios:", signif(exp(mean(log(rows$gradient_ratio))), 2), "\n"
)

# A peak and an area against a parameter, in warfarin's model of concentration and effect.
source("tests/testthat/helper-kinetics.R")
shared_path <- shared
warfarin <- function(quantity) {
  given <- replace(warfarin_problem(), "quantity", list(quantity))
  seconds(function() do.call(profile_lik, c(given, list(control = one_thread()))), 1L)
}
solved <- list(peak = ~ peak(cp, 0, 48), area = ~ auc(cp, 0, 48))
show_table("Against CL", as.data.frame(lapply(solved, warfarin)) / warfarin("CL"))
