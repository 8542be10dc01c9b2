# The files of a PEtab problem, and its tables of parameters and measurements.

petab_files <- function(path) {
  need_package("yaml", "Reading PEtab")
  check_is_file(path)
  index <- tryCatch(
    suppressWarnings(yaml::read_yaml(path, eval.expr = FALSE)),
    error = function(error) {
      abort("file", listing(path), " is not YAML: ", conditionMessage(error))
    }
  )
  version <- if (is.list(index)) as.character(index[["format_version"]])
  if (length(version) != 1L) {
    abort("file", listing(path), " has no `format_version`, so it is no PEtab problem.")
  }
  if (!grepl("^1([.]|$)", version)) {
    refuse_unsupported("PEtab version ", version)
  }
  if (length(index[["extensions"]]) > 0L) {
    refuse_unsupported("an extension of PEtab")
  }
  if (length(index[["problems"]]) != 1L || length(index$problems[[1L]][["sbml_files"]]) != 1L) {
    refuse_unsupported("more or fewer models than one")
  }
  files <- c(index["parameter_file"], index$problems[[1L]])
  kinds <- c(
    "parameter_file",
    "sbml_files",
    "condition_files",
    "observable_files",
    "measurement_files"
  )
  lapply(stats::setNames(nm = kinds), function(kind) {
    if (length(files[[kind]]) == 0L) {
      abort("file", listing(path), " has no `", kind, "`.")
    }
    file.path(dirname(path), unlist(files[[kind]]))
  })
}

# R would end a line at a NUL, and lose the columns after it.
petab_lines <- function(path) {
  check_is_file(path)
  read <- function(skip) or_null(readLines(path, encoding = "UTF-8", warn = FALSE, skipNul = skip))
  lines <- read(FALSE)
  if (is.null(lines)) {
    abort("file", listing(path), " cannot be read.")
  }
  if (!identical(lines, read(TRUE))) {
    abort("file", listing(path), " has a NUL byte. Save it as text in UTF-8.")
  }
  lines
}

# The rows of some files together, as text. The columns that PEtab defines may have any letter case.
petab_table <- function(paths, needed, optional = character()) {
  tables <- lapply(paths, function(path) {
    lines <- petab_lines(path)
    table <- tryCatch(
      error = identity,
      warning = identity,
      utils::read.delim(
        text = lines,
        colClasses = "character",
        check.names = FALSE,
        na.strings = character(),
        row.names = NULL
      )
    )
    if (!is.data.frame(table)) {
      abort("file", listing(path), " cannot be read as text with tabs: ", conditionMessage(table))
    }
    known <- match(tolower(trimws(names(table))), tolower(c(needed, optional)))
    names(table) <- ifelse(is.na(known), trimws(names(table)), c(needed, optional)[known])
    if (
      !all(needed %in% names(table)) ||
        "row.names" %in% names(table) ||
        anyDuplicated(names(table)[nzchar(names(table))])
    ) {
      abort(
        "file",
        "The first line of ",
        listing(path),
        " must name each column once, between tabs, with ",
        listing(needed, 9L, "`"),
        "."
      )
    }
    table[nzchar(names(table))]
  })
  table <- lapply(data.table::rbindlist(tables, fill = TRUE), function(text) {
    trimws(replace(text, is.na(text), ""))
  })
  is_filled <- Reduce(`|`, lapply(table, nzchar))
  if (!any(is_filled)) {
    abort("file", listing(paths), " has no rows below its first line.")
  }
  table <- with_defaults(as_table(table), lapply(stats::setNames(nm = optional), function(name) ""))
  table[is_filled, , drop = FALSE]
}

is_unset <- function(text) tolower(text) %in% c("", "nan", "na")

petab_numbers <- function(text, column, may_be_blank = FALSE) {
  values <- suppressWarnings(as.double(text))
  wrong <- is.na(values) & !(may_be_blank & is_unset(text))
  if (any(wrong)) {
    abort(
      "file",
      "`",
      column,
      "` is ",
      listing(text[wrong], 1L),
      " in row ",
      which(wrong)[[1L]],
      ", which is no number."
    )
  }
  values
}

check_once <- function(ids, column) {
  wrong <- ids[duplicated(ids) | !nzchar(ids)]
  if (length(wrong) > 0L) {
    abort("file", "`", column, "` is empty or repeated: ", listing(wrong), ".")
  }
}

petab_parameters <- function(paths) {
  priors <- c("objectivePriorType", "objectivePriorParameters", "priorType")
  table <- petab_table(
    paths,
    c("parameterId", "lowerBound", "upperBound", "nominalValue", "estimate"),
    c("parameterScale", priors)
  )
  check_once(table$parameterId, "parameterId")
  estimate <- petab_numbers(table$estimate, "estimate")
  if (!all(estimate %in% 0:1)) {
    wrong <- table$parameterId[!estimate %in% 0:1]
    abort("file", "`estimate` is neither 0 nor 1 for ", listing(wrong), ".")
  }
  is_estimated <- estimate == 1
  has_prior <- is_estimated & !Reduce(`&`, lapply(table[priors], is_unset))
  if (any(has_prior)) {
    refuse_unsupported("a prior for ", listing(table$parameterId[has_prior]))
  }
  number <- function(column, may_be_blank) {
    stats::setNames(petab_numbers(table[[column]], column, may_be_blank), table$parameterId)
  }
  lower <- number("lowerBound", !is_estimated)
  upper <- number("upperBound", !is_estimated)
  value <- number("nominalValue", is_estimated)
  outside <- table$parameterId[which(is_estimated & (value < lower | value > upper))]
  if (length(outside) > 0L) {
    warn(
      "file",
      "The nominal value of ", listing(outside), " is outside its bounds, so the start is the ",
      "nearer bound."
    )
  }
  middle <- ifelse(
    startsWith(table$parameterScale, "log"),
    sqrt(abs(lower * upper)),
    (lower + upper) / 2
  )
  value[is_estimated] <- pmin(pmax(ifelse(is.na(value), middle, value), lower), upper)[is_estimated]
  list(
    id = table$parameterId,
    is_estimated = is_estimated,
    value = value,
    lower = lower,
    upper = upper
  )
}

# The measurements by condition and time. Each `id` begins with a row of its own, which is under the
# condition `before` if it has a pre-equilibration, and then a row at time 0.
petab_rows <- function(paths, observables) {
  optional <- c("preequilibrationConditionId", "observableParameters", "noiseParameters")
  table <- petab_table(
    paths,
    c("observableId", "simulationConditionId", "measurement", "time"),
    optional
  )
  unknown <- setdiff(table$observableId, observables)
  if (length(unknown) > 0L) {
    abort("file", "The measurements have the unknown observable ", listing(unknown), ".")
  }
  table[c("measurement", "time")] <- Map(
    petab_numbers,
    table[c("measurement", "time")],
    c("measurement", "time")
  )
  if (any(table$time < 0)) {
    refuse_unsupported("a measurement before time 0")
  }
  table$before <- replace(
    table$preequilibrationConditionId,
    is_unset(table$preequilibrationConditionId),
    ""
  )
  table$id <- paste0(
    table$before,
    ifelse(nzchar(table$before), ":", ""),
    table$simulationConditionId
  )
  starts <- replace(table[!duplicated(table$id), ], c("observableId", "time"), list("", 0))
  rows <- rbind(starts, starts, table)
  rows$is_first <- seq_len(nrow(rows)) <= nrow(starts)
  rows$condition <- ifelse(
    rows$is_first & nzchar(rows$before),
    rows$before,
    rows$simulationConditionId
  )
  rows[order(match(rows$id, starts$id), rows$time), ]
}
