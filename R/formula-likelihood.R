# The likelihood of a model of observations, in the forms that R/model-function.R describes.

#' @export
likelihood_of.observation_model <- function(model) {
  outputs <- unname(model$outputs)
  scopes <- argument_scopes(model)
  compiled <- compile_arguments(outputs, scopes, model)
  values <- Map(kept_code, outputs, compiled$values)
  densities <- Map(density_code, outputs, scopes, values)
  list(
    loglik = compiled_function(compiled, as.call(c(quote(sum), densities))),
    observations = if (all(vapply(outputs, `[[`, NA, "elementwise"))) {
      observations_of(outputs, scopes, compiled, values)
    }
  )
}

#' @export
rows_of.observation_model <- function(model, tape) {
  formulas <- Map(
    function(output, scope) {
      subjects <- as.integer(get0(".subject", scope))
      tape$effects <- lapply(tape$by_subject, function(effect) {
        trace_with(bquote(effect[.(subjects)]), list(effect = effect), baseenv(), tape)
      })
      values <- lapply(traced_values(output, scope, model, tape), function(value) {
        if (length(output$kept) == NROW(output$y)) {
          return(value)
        }
        trace_with(
          call("on_rows", quote(value), output$kept, NROW(output$y)), list(value = value), topenv(),
          tape
        )
      })
      if (is_plain_normal(output)) {
        values <- mean_and_sd(values)
      }
      inputs <- sprintf(".argument%d", seq_along(values))
      code <- density_code(output, scope, stats::setNames(lapply(inputs, as.name), names(values)))
      formula <- traced_formula(
        code, stats::setNames(values, inputs), tape, is_plain_normal(output), output$elementwise,
        if (output$standard %in% of_positive_responses) names(values)
      )
      replace(
        formula, "subjects",
        list(if (length(subjects) > 0L) subjects[output$kept] else subjects)
      )
    },
    unname(model$outputs), argument_scopes(model)
  )
  c(tape_fields(tape), list(formulas = formulas))
}

of_positive_responses <- c("dbinom", "dgeom", "dnbinom", "dpois", "dexp", "dgamma", "dweibull")

# The density's arguments, on all rows.
traced_values <- function(output, scope, model, tape) {
  values <- list()
  for (argument in output$arguments) {
    code <- as.call(c(quote(`{`), unpacking(argument$code, model), list(argument$code)))
    earlier <- stats::setNames(values[argument$earlier], names(argument$earlier))
    values <- c(
      values,
      list(trace_with(
        code,
        c(list(.parameters = tape$parameters), tape$effects, earlier),
        scope, tape
      ))
    )
  }
  stats::setNames(values, names(output$arguments))
}

argument_scopes <- function(model) Map(without_removed_rows, data_scopes(model), model$outputs)

# The code of each argument on the rows that count. A constant is picked from once.
kept_code <- function(output, values) {
  if (length(output$kept) == NROW(output$y)) {
    return(values)
  }
  lapply(values, function(value) {
    code <- call("on_rows", value, output$kept, NROW(output$y))
    if (is.name(value)) code else enquote(eval(code))
  })
}

observations_of <- function(outputs, scopes, compiled, values) {
  sizes <- vapply(outputs, function(output) length(output$kept), 0L)
  normal <- all(vapply(outputs, is_plain_normal, NA))
  columns <- if (normal) lapply(values, mean_and_sd) else Map(`[`, values, lapply(outputs, varies))
  count <- max(lengths(columns), 1L)
  column <- function(k) {
    padded <- lapply(columns, function(given) if (k > length(given)) 0 else given[[k]])
    Map(function(value, size) call("rep_len", value, size), padded, sizes)
  }
  cells <- unlist(lapply(seq_len(count), column), recursive = FALSE)
  stacked <- call("as.double", as.call(c(quote(c), cells)))
  arguments <- compiled_function(compiled, call("dim<-", stacked, c(sum(sizes), count)))
  shape <- list(rows = sum(sizes), columns = count, arguments = arguments)
  if (normal) {
    y <- unlist(lapply(outputs, function(output) output$y[output$kept]))
    return(c(list(kind = "normal", y = y), shape))
  }
  c(list(kind = "density", density = stacked_density(outputs, scopes, values, sizes)), shape)
}

is_plain_normal <- function(output) {
  output$standard %in% "dnorm" && is.null(output[["truncation"]]) &&
    length(censored_rows(output)$exact) == length(output$kept)
}

mean_and_sd <- function(values) c(values, list(mean = 0, sd = 1))[c("mean", "sd")]

# The log densities of all rows, as a function of the matrix of their arguments.
stacked_density <- function(outputs, scopes, values, sizes) {
  parts <- Map(function(output, scope, arguments, size, last) {
    varying <- which(varies(output))
    rows <- last - size + seq_len(size)
    arguments[varying] <- lapply(seq_along(varying), function(k) bquote(.arguments[.(rows), .(k)]))
    density_code(output, scope, arguments)
  }, outputs, scopes, values, sizes, cumsum(sizes))
  # Differences may step outside an argument's range, which is no concern of the user's.
  code <- call("suppressWarnings", call("as.double", as.call(c(quote(c), parts))))
  as.function(c(blank_formals(".arguments"), code), topenv())
}

# Says which rows make the log-likelihood undefined at the start, or nothing if none does.
undefined_rows <- function(model) {
  unlist(Map(function(output, scope) {
    values <- kept_values(output, values_at_start(output, scope, model))
    densities <- log_densities(output, scope, values)
    wrong <- which(!is.finite(densities))
    if (length(wrong) > 0L && output$elementwise) {
      values_and_y <- c(list(output$y[output$kept]), values)
      first <- lapply(values_and_y, on_rows, wrong[[1L]], length(densities))
      shown <- paste(c(output$label, names(values)), "=", vapply(first, format_first, ""))
      rows <- setdiff(seq_len(NROW(output$y) + length(output$removed)), output$removed)
      paste0(
        "At `start`, the log density is not finite in row ",
        listing(rows[output$kept[wrong]], quote = ""), ". The first has ", toString(shown), "."
      )
    }
  }, model$outputs, data_scopes(model)), use.names = FALSE)
}

format_first <- function(value) if (is.atomic(value)) format(value[1L], digits = 4L) else "..."

# Runs `code`, and adds those rows to its complaint about the start.
naming_undefined_rows <- function(model, code) {
  withCallingHandlers(code, proflik_error_start = function(error) {
    rows <- if (inherits(model, "observation_model")) or_null(undefined_rows(model))
    if (length(rows) > 0L) {
      error$message <- paste(c(conditionMessage(error), rows), collapse = "\n")
      stop(error)
    }
  })
}
