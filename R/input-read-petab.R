#' Read an estimation problem in PEtab
#'
#' Reads a problem of PEtab version 1, with its SBML model, conditions, observables, measurements
#' and parameters, as a model for [profile_lik()].
#'
#' The parameters are those that the table estimates, on their natural scale, with its nominal
#' values as the start and with its bounds. A nominal value outside those is moved, with a warning.
#' Each condition is a subject, whose `id` is the condition's name, after that of any
#' pre-equilibration and a colon. Each observable is a response. Species, observables and other
#' symbols can be named in quantities and in `predict()`; see [differential-equations].
#'
#' Pre-equilibration, measurements at the steady state, overrides, the log and log10
#' transformations, and normal and Laplace noise are read. Priors and version 2 are refused, as is
#' what [read_sbml()] refuses, and a parameter or a condition's column that names nothing in the
#' problem. No formula of the files is run as R code.
#'
#' @param path The problem's YAML file.
#' @return A `lik_model`, for [profile_lik()] and [loglik_at()].
#' @references Schmiester, L. and others (2021). PEtab: interoperable specification of parameter
#'   estimation problems in systems biology. *PLoS Computational Biology* 17, e1008646.
#' @examplesIf requireNamespace("xml2", quietly = TRUE) && requireNamespace("yaml", quietly = TRUE)
#' problem <- read_petab(system.file("extdata", "decay", "problem.yaml", package = "proflik"))
#' loglik_at(problem)
#' profile_lik(problem, list("k", exposure = ~ auc(A, 0, Inf)))
#' @export
read_petab <- function(path) {
  files <- petab_files(path)
  system <- sbml_system(files$sbml_files)
  parameters <- petab_parameters(files$parameter_file)
  observables <- petab_table(
    files$observable_files,
    c("observableId", "observableFormula", "noiseFormula"),
    c("observableTransformation", "noiseDistribution")
  )
  rows <- petab_rows(files$measurement_files, observables$observableId)
  set <- intersect(parameters$id, c(names(system$rates), moving_names(system)))
  if (length(set) > 0L) {
    abort("file", "The parameter table sets ", listing(set), ", which the model computes.")
  }
  conditions <- petab_table(files$condition_files, "conditionId", "conditionName")
  check_petab_names(system, parameters, conditions, observables, rows)
  system$definitions[parameters$id] <- NULL
  system$definitions <- c(system$definitions, as.list(parameters$value[!parameters$is_estimated]))
  picker <- new_picker(parameters$id)
  system <- with_conditions(system, conditions, rows, picker)
  observed <- petab_observations(
    observables[observables$observableId %in% rows$observableId, ],
    rows,
    system,
    picker
  )
  system$definitions <- c(system$definitions, observed$definitions)
  known <- c(parameters$id, defined_names(system), names(picker$columns()))
  layout <- list(rows$time, rows$id, as.double(rows$is_first & nzchar(rows$before)))
  names(layout) <- c("time", free_spelling("ID", known), free_spelling("SS", known))
  columns <- c(layout, picker$columns(), observed$columns)
  check_symbols_defined(c(system_codes(system), lapply(observed$formulas, `[[`, 3L)), known)
  free <- lapply(parameters[c("value", "lower", "upper")], `[`, parameters$is_estimated)
  observation_model(
    c(system_formulas(system), observed$formulas),
    free$value,
    free$lower,
    free$upper,
    as_table(columns)
  )
}

# A study's columns may have any letter case, so these need not hide a symbol of the problem.
free_spelling <- function(name, taken) {
  cases <- lapply(strsplit(name, "")[[1L]], function(letter) c(letter, tolower(letter)))
  free <- setdiff(do.call(paste0, expand.grid(cases)), taken)
  if (length(free) == 0L) {
    refuse_unsupported("a symbol for every spelling of ", listing(name))
  }
  free[[1L]]
}

# A value for a name that nothing reads is a misspelling, and the symbol meant would keep its own.
check_petab_names <- function(system, parameters, conditions, observables, rows) {
  targets <- setdiff(names(conditions), c("conditionId", "conditionName"))
  texts <- unique(unlist(use.names = FALSE, c(
    observables[c("observableFormula", "noiseFormula")],
    rows[c("observableParameters", "noiseParameters")],
    conditions[targets]
  )))
  words <- unlist(strsplit(texts, "[^A-Za-z0-9_.]+"))
  known <- c(system$symbols, defined_names(system), variables_of(system_codes(system)), words)
  given <- list("The conditions set " = targets, "The parameter table sets " = parameters$id)
  for (table in names(given)) {
    unknown <- setdiff(given[[table]], known)
    if (length(unknown) > 0L) {
      alike <- unique(known[tolower(known) %in% tolower(unknown)])
      abort(
        "file",
        table, listing(unknown), ", which neither the model nor another table has. Correct or ",
        "remove it.", if (length(alike) > 0L) paste0(" The problem has ", listing(alike), ".")
      )
    }
  }
  twice <- intersect(targets, parameters$id[parameters$is_estimated])
  if (length(twice) > 0L) {
    abort("file", "The conditions set ", listing(twice), ", which the parameter table estimates.")
  }
}

# Makes code that has a number or one of the `parameters` in each row, and keeps its columns.
new_picker <- function(parameters) {
  columns <- list()
  column <- function(values) {
    name <- paste0(".petab", length(columns) + 1L)
    columns[[name]] <<- values
    as.name(name)
  }
  pick <- function(text, default = NaN) {
    choices <- unique(text[!is_unset(text)])
    codes <- lapply(choices, function(choice) {
      if (choice %in% parameters) as.name(choice) else text_code(choice)
    })
    numbers <- suppressWarnings(as.double(choices))
    index <- match(text, choices, 1L)
    code <- if (length(choices) < 2L) {
      c(codes, default)[[1L]]
    } else if (anyNA(numbers)) {
      call("[", as.call(c(quote(c), codes)), column(index))
    } else {
      column(numbers[index])
    }
    if (any(is_unset(text)) && !identical(default, NaN)) {
      call("ifelse", column(is_unset(text)), default, code)
    } else {
      code
    }
  }
  list(pick = pick, column = column, columns = function() columns)
}

# A condition sets a constant, or a state's initial value. After pre-equilibration that is an event.
with_conditions <- function(system, conditions, rows, picker) {
  check_once(conditions$conditionId, "conditionId")
  index <- match(rows$condition, conditions$conditionId)
  if (anyNA(index)) {
    abort(
      "file",
      "The measurements have the unknown condition ",
      listing(unique(rows$condition[is.na(index)])),
      "."
    )
  }
  targets <- setdiff(names(conditions), c("conditionId", "conditionName"))
  states <- intersect(targets, names(system$rates))
  computed <- setdiff(intersect(targets, moving_names(system)), states)
  if (length(computed) > 0L) {
    abort("file", "The conditions set ", listing(computed), ", which the model computes.")
  }
  for (name in targets) {
    part <- if (name %in% states) "initial" else "definitions"
    system[[part]][[name]] <- picker$pick(
      conditions[[name]][index],
      c(system[[part]][[name]], NA_real_)[[1L]]
    )
  }
  if (length(states) > 0L && any(nzchar(rows$before))) {
    values <- lapply(stats::setNames(nm = states), function(name) {
      picker$pick(conditions[[name]][index], as.name(name))
    })
    trigger <- picker$column(!(rows$is_first & nzchar(rows$before)))
    system$events <- c(
      system$events,
      list(list(trigger = trigger, values = values, at_start = FALSE))
    )
  }
  system
}

petab_observations <- function(observables, rows, system, picker) {
  ids <- stats::setNames(nm = observables$observableId)
  check_once(ids, "observableId")
  formulas <- function(column, overrides, kind) {
    Map(
      function(id, text) {
        with_overrides(
          text_code(text),
          id,
          kind,
          replace(rows[[overrides]], rows$observableId != id, NA),
          picker
        )
      },
      ids,
      observables[[column]]
    )
  }
  means <- formulas("observableFormula", "observableParameters", "observable")
  is_free <- !ids %in% defined_names(system)
  noises <- lapply(
    formulas("noiseFormula", "noiseParameters", "noise"),
    substituted,
    means[is_free]
  )
  responses <- ifelse(
    tolower(ids) %in% c("time", "id", "cmt", dosing_columns),
    paste0(ids, "_observed"),
    ids
  )
  list(
    formulas = unname(Map(
      petab_formula,
      responses,
      means,
      noises,
      observables$observableTransformation,
      observables$noiseDistribution
    )),
    columns = stats::setNames(
      lapply(ids, function(id) ifelse(rows$observableId == id, rows$measurement, NA)),
      responses
    ),
    definitions = Filter(Negate(is.numeric), means[is_free])
  )
}

# `overrides` has a list of values, between semicolons, in each row of the observable, and else NA.
with_overrides <- function(code, id, kind, overrides, picker) {
  placeholders <- Filter(
    function(name) {
      sub("^[a-z]+Parameter[0-9]+", "", name) == paste0("_", id) && startsWith(name, kind)
    },
    all.vars(code)
  )
  numbers <- as.integer(sub("^[a-z]+Parameter([0-9]+).*", "\\1", placeholders))
  values <- lapply(strsplit(replace(overrides, is_unset(overrides), ""), ";", fixed = TRUE), trimws)
  if (any(!is.na(overrides) & lengths(values) != max(numbers, 0L))) {
    abort(
      "file",
      "Each measurement of ",
      listing(id),
      " needs ",
      counted(max(numbers, 0L), "value"),
      " in `",
      kind,
      "Parameters`."
    )
  }
  picked <- lapply(numbers, function(k) {
    picker$pick(ifelse(is.na(overrides), "", vapply(values, `[`, "", k)))
  })
  substituted(code, stats::setNames(picked, placeholders))
}

petab_formula <- function(response, mean, noise, transformation, distribution) {
  transformation <- if (is_unset(transformation)) "lin" else transformation
  distribution <- if (is_unset(distribution)) "normal" else distribution
  if (!transformation %in% c("lin", "log", "log10")) {
    refuse_unsupported("the transformation ", listing(transformation))
  }
  if (!distribution %in% c("normal", "laplace")) {
    refuse_unsupported("the noise distribution ", listing(distribution))
  }
  if (transformation != "lin") {
    mean <- call("log", mean)
  }
  if (transformation == "log10") {
    noise <- call("*", noise, log(10))
  }
  density <- petab_densities[[distribution]][[1L + (transformation != "lin")]]
  stats::as.formula(
    call("~", as.name(response), as.call(list(density, mean, noise))),
    laplace_family()
  )
}

petab_densities <- list(
  normal = alist(stats::dnorm, stats::dlnorm),
  laplace = alist(dlaplace, dloglaplace)
)

# The functions that a result keeps, which so must not be this package's.
laplace_family <- function() {
  local(envir = new.env(parent = baseenv()), {
    dlaplace <- function(x, centre, scale, log = TRUE) {
      -abs(x - centre) / scale - base::log(2 * scale)
    }
    qlaplace <- function(p, centre, scale) centre - scale * sign(p - 0.5) * log1p(-abs(2 * p - 1))
    rlaplace <- function(n, centre, scale) qlaplace(stats::runif(n), centre, scale)
    dloglaplace <- function(x, centre, scale, log = TRUE) {
      dlaplace(base::log(x), centre, scale) - base::log(x)
    }
    qloglaplace <- function(p, centre, scale) exp(qlaplace(p, centre, scale))
    rloglaplace <- function(n, centre, scale) exp(rlaplace(n, centre, scale))
    list2env(list(
      dlaplace = dlaplace, qlaplace = qlaplace, rlaplace = rlaplace,
      dloglaplace = dloglaplace, qloglaplace = qloglaplace, rloglaplace = rloglaplace
    ))
  })
}
