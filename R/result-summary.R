#' @rdname print.lik_profile
#' @method summary lik_profile
#' @export
summary.lik_profile <- function(object, trait = NULL, ...) {
  check_no_dots(...)
  object <- upgrade(object)
  fit <- match_fits(object, trait)
  if (!is.null(trait) && length(fit) != 1L) abort("argument", "`trait` must pick one trait.")
  top <- if (length(fit) == 1L) maximum_of(object, fit)
  structure(
    list(
      profile = object, sets = tidy(object), checks = profile_checks(object),
      fit = if (!is.null(top)) glance(object)[fit, ],
      parameters = if (!is.null(top)) reported_point(object$model, top),
      fixed_effects = if (!is.null(top)) fixed_effects(object$model, top, fit, object$control),
      notes = object$model$notes
    ),
    class = "summary.lik_profile"
  )
}

#' @rdname print.lik_profile
#' @method print summary.lik_profile
#' @export
print.summary.lik_profile <- function(x, digits = 4L, rows = NULL, ...) {
  x$profile <- upgrade(x$profile)
  print(x$profile, digits = digits, rows = rows, ...)
  section <- function(title, lines) if (length(lines) > 0L) c("", title, lines)
  numbers <- function(table, rest) {
    if (NROW(table) == 0L) {
      return(NULL)
    }
    shown <- utils::head(table, rows_shown(rows, nrow(table)))
    text <- lapply(shown, vapply, format, "", digits = digits)
    table_lines(list2DF(text), nrow(table), paste0(": see summary(x)$", rest))
  }
  parameters <- list2DF(list(parameter = names(x$parameters), estimate = unname(x$parameters)))
  search <- c(search_sentences(x$profile, digits), checks_sentence(x$checks))
  writeLines(c(
    section(maximum_title(x$fit), if (!is.null(x$fit)) numbers(parameters, "parameters")),
    section("Fixed effects:", numbers(x$fixed_effects, "fixed_effects")),
    section("Search:", bullet_lines(search)),
    section("Notes:", bullet_lines(x$notes))
  ))
  invisible(x)
}

maximum_title <- function(fit) {
  paste0(
    "Maximum", if (!is.null(fit[["trait"]])) paste(" for", fit$trait), ": log-likelihood ",
    format(round(fit$logLik, 4L), digits = 12L), " (df = ", fit$df, ")"
  )
}

# Optima are one if they agree to this in log-likelihood, and to this share of their largest value.
same_optimum <- 1e-4

# Which optima are an earlier one in other angles, as those of a factor-analytic term may be.
repeated_optima <- function(x) {
  if (nrow(x$fits) > 1L || !has_structures(x$model)) {
    return(logical(nrow(x$optima)))
  }
  points <- as_reported(x$model, rbind(x$fits$parameters, x$optima$parameters))
  points <- cbind(points / max(abs(points[1L, ])), c(x$fits$loglik, x$optima$loglik))
  is_near <- as.matrix(stats::dist(points, "maximum")) < same_optimum
  (rowSums(is_near & lower.tri(is_near), na.rm = TRUE) > 0L)[-1L]
}

search_sentences <- function(x, digits) {
  starts <- max(x$fits$starts)
  gaps <- pmax(2 * (x$fits$loglik[match(x$optima$fit, x$fits$fit)] - x$optima$loglik), 0)
  gaps <- sort(gaps[!repeated_optima(x)])
  found <- if (length(gaps) == 0L) {
    "No other optimum was found."
  } else if (nrow(x$fits) > 1L) {
    paste("Traits with other optima:", paste0(plain_listing(x$model$traits[x$optima$fit]), "."))
  } else {
    shown <- vapply(round(gaps, 4L), format, "", digits = digits)
    paste0("Other optima were found, with deviance ", listing(shown, 4L, quote = ""), ".")
  }
  c(
    if (starts > 1L) {
      paste("The maximum is the best of", starts, "starting points.", found)
    } else if (!all(x$fits$finished)) {
      "The search was not finished."
    } else {
      paste(c(
        if (is.null(x$control$starts)) "The model needs only one starting point.",
        if (!is.null(x$control$starts)) "Only the region around the start was searched.",
        if (length(gaps) > 0L) found
      ), collapse = " ")
    },
    paste0("Evaluations of the likelihood: ", format_count(sum(x$fits$evaluations)), "."),
    sprintf("R computed the likelihood, because of %s.", setdiff(x$fits$obstacle, c("", NA)))
  )
}

checks_sentence <- function(checks) {
  counts <- vapply(c(passed = TRUE, failed = FALSE, "not run" = NA), function(outcome) {
    sum(checks$ok %in% outcome)
  }, 0L)
  counts <- counts[counts > 0L]
  paste0(
    "Checks: ", toString(paste(format_count(counts), names(counts))), ". See profile_checks()."
  )
}
