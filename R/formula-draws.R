# New data from a model of observations.

# For each formula, a list of `count` responses like its `y`. A row that the likelihood leaves out
# is NA, and a value beyond a limit is recorded as that limit.
drawn_responses <- function(model, parameters, count = 1L) UseMethod("drawn_responses")

#' @export
drawn_responses.observation_model <- function(model, parameters, count = 1L) {
  outputs <- model$outputs
  scopes <- argument_scopes(model)
  Map(
    function(output, scope, values) {
      is_truncated <- !is.null(output[["truncation"]])
      random <- if (is_truncated) {
        truncated_generator(output, scope)
      } else {
        family_member(output, "random", scope)
      }
      arguments <- c(list(length(output$kept)), kept_values(output, values))
      replicate(count, simplify = FALSE, {
        as_response(do.call(random, arguments, quote = TRUE), output)
      })
    },
    outputs, scopes,
    arguments_function(outputs, scopes, model)(parameters)
  )
}

# Inverts the distribution function, in the tail where the limits' probabilities keep their digits.
truncated_generator <- function(output, scope) {
  ends <- lapply(output$truncation, on_rows, output$kept, NROW(output$y))
  if (output$discrete) ends$from <- ceiling(ends$from) - 1
  function(count, ...) {
    share <- stats::runif(count)
    sides <- lapply(c(TRUE, FALSE), function(is_lower) {
      call <- function(role, at) {
        family_member(output, role, scope)(at, ..., lower.tail = is_lower, log.p = TRUE)
      }
      logs <- lapply(ends, function(end) rep_len(call("distribution", end), count))
      most <- do.call(pmax, logs)
      list(
        most = most,
        drawn = call("quantile", most + log1p(share * expm1(do.call(pmin, logs) - most)))
      )
    })
    ifelse(sides[[1L]]$most < sides[[2L]]$most, sides[[1L]]$drawn, sides[[2L]]$drawn)
  }
}

as_response <- function(drawn, output) {
  y <- output$y
  if (NROW(drawn) != length(output$kept) || NCOL(drawn) != NCOL(y)) {
    abort(
      "value", "`", deparse1(output$family$random), "` must draw a value for each of the ",
      length(output$kept), " rows, not ", describe_value(drawn), "."
    )
  }
  y[] <- NA
  if (is.matrix(y)) y[output$kept, ] <- drawn else y[output$kept] <- drawn
  if (is.numeric(y)) pmin(pmax(y, output$low), output$high) else y
}

#' @export
with_drawn_response.observation_model <- function(model, parameters) {
  drawn <- drawn_responses(model, parameters)
  for (i in seq_along(drawn)) model$outputs[[i]]$y <- drawn[[i]][[1L]]
  model
}

check_drawable <- function(model, hint = "") {
  refuse <- function(...) abort("argument", "The model cannot simulate its data: ", ..., hint)
  responses <- unlist(lapply(model$outputs, `[[`, "recorded"))
  for (output in model$outputs) {
    if (!is.null(output[["interval"]])) {
      refuse("an interval does not tell where else a value could have been recorded.")
    }
    if (!is.null(output[["truncation"]]) && is.null(output$family$quantile)) {
      refuse(
        "`", deparse1(output$family$density),
        "` has no quantile function named with `q` for its `d`."
      )
    }
    if (is.null(output$family$random) && is.null(output[["truncation"]])) {
      refuse("`", deparse1(output$family$density), "` has no generator named with `r` for its `d`.")
    }
    # The draws would follow the observed values, and not those drawn with them.
    used <- intersect(responses, output$columns)
    if (length(used) > 0L) refuse("an argument uses the response ", listing(used, 1L, "`"), ".")
  }
}
