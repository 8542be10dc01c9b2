# Which outcome of a binary trait is the event, and in which order an ordinal trait's categories
# are. The alphabet decides neither: it puts "control" after "case", and "high" before "low".

# The family of each response that is one trait by itself, and otherwise NULL.
response_families <- function(responses, asked) {
  is_joint <- isTRUE(asked$joint)
  if (is.null(asked$families) || (length(responses) > 1L) != is_joint) {
    return(vector("list", length(responses)))
  }
  families_for(asked$families, names(responses), is_joint)
}

# The responses' `values` with a factor's levels as their numbers, and each one's `levels`.
numbered_levels <- function(values, asked) {
  all <- Map(numbered_response, values, names(values), response_families(values, asked))
  list(values = lapply(all, `[[`, "values"), levels = lapply(unname(all), `[`, -1L))
}

numbered_response <- function(values, name, family) {
  if (!is.null(dim(values)) || !isTRUE(family$name %in% c("binomial", "ordinal"))) {
    return(list(values = values))
  }
  if (is.logical(values) && family$name == "binomial") {
    return(list(values = values + 1L, labels = c("FALSE", "TRUE")))
  }
  if (!is.factor(values) && !is.character(values)) {
    return(list(values = values))
  }
  ordered <- in_meant_order(values, name, family)
  list(
    values = stats::setNames(as.integer(ordered), names(values)), labels = levels(ordered),
    prototype = unname(ordered[0L])
  )
}

# A factor of the values that occur, in the order that the user chose or that the labels state.
in_meant_order <- function(values, name, family) {
  is_sorted <- !is.factor(values) || is_alphabetical(levels(values))
  is_ordered <- is.ordered(values)
  values <- clean_text(values)
  if (is.character(values)) check_spelling(values, name)
  values <- factor(values)
  labels <- levels(values)
  # A wrong count of levels has its own error.
  if (!is_sorted || length(labels) < 2L || family$name == "binomial" && length(labels) > 2L) {
    return(values)
  }
  ranks <- stated_ranks(labels, family)
  if (is_unclear_order(ranks, is_ordered)) refuse_unordered(labels, name, family)
  if (is_ordered) values else factor(values, labels[order(ranks)])
}

# ordered() sorts text too, and so puts "10" between "1" and "2".
is_unclear_order <- function(ranks, is_ordered) {
  is_stated <- !anyNA(ranks) && anyDuplicated(ranks) == 0L
  if (is_ordered) is_stated && is.unsorted(ranks) && is.unsorted(-ranks) else !is_stated
}

# The factor may have been made in another locale.
is_alphabetical <- function(labels) {
  labels <- labels[!is.na(labels)]
  is_sorted <- function(text) identical(order(text, method = "radix"), seq_along(text))
  !is.unsorted(labels) || is_sorted(labels) || is_sorted(tolower(trim_text(labels)))
}

# Both labels must come from one set: "control" beside "positive" or "dead" states no event.
event_labels <- list(
  truth = c(
    no = 0, n = 0, false = 0, f = 0, absent = 0, negative = 0, neg = 0,
    yes = 1, y = 1, true = 1, t = 1, present = 1, positive = 1, pos = 1
  ),
  disease = c(
    control = 0, controls = 0, unaffected = 0, healthy = 0,
    case = 1, cases = 1, affected = 1, sick = 1, ill = 1, diseased = 1
  ),
  death = c(alive = 0, dead = 1, died = 1, deceased = 1)
)

# The number that each label stands for, or NA: an event or its absence, a number, the start of an
# interval from cut(), or an ordinal grade such as "2 moderate" or "stage 3".
stated_ranks <- function(labels, family) {
  events <- Find(function(set) all(tolower(labels) %in% names(set)), event_labels)
  if (!is.null(events)) {
    return(unname(events[tolower(labels)]))
  }
  numbers <- as_number(sub("^[[(]([^,]+),[^,]+[])]$", "\\1", labels))
  if (!anyNA(numbers) || family$name == "binomial") {
    return(numbers)
  }
  grade <- "^([0-9]+)[ ._:)=-]*[[:alpha:]][[:alpha:] ]*$"
  if (all(grepl(grade, labels))) {
    numbers <- as_number(sub(grade, "\\1", labels))
    # Grades rise in equal steps. "6 months" and "2 years" are amounts, which need one unit.
    is_even <- length(unique(diff(sort(numbers)))) == 1L && min(numbers) <= 1
    units <- unique(sub("s$", "", sub("^[^[:alpha:]]+", "", labels)))
    return(if (is_even || length(units) == 1L) numbers else NA)
  }
  stem <- unique(sub("[0-9]+$", "", labels))
  if (length(stem) == 1L) as_number(substring(labels, nchar(stem) + 1L)) else NA
}

refuse_unordered <- function(labels, name, family) {
  if (family$name == "binomial") {
    conditions <- paste0("`", name, " == ", encodeString(labels, quote = "\""), "`")
    abort(
      "response", "The binary response `", name, "` does not say which of ", listing(labels),
      " is the event. Write ", conditions[[1L]], " or ", conditions[[2L]], "."
    )
  }
  abort(
    "response", "The ordinal response `", name, "` has the categories ", listing(labels, 10L),
    ", whose order is merely alphabetical. Give their order, as in `ordered(", name,
    ", levels = c(...))`."
  )
}

# The records with one column of outcomes as 0 and 1, and with the event among their `cautions`.
with_event <- function(records) {
  y <- records$y
  name <- colnames(y)
  outcomes <- sort(unique(y[, 1L]))
  labels <- records$levels$labels[outcomes]
  if (length(labels) > 2L) {
    abort(
      "response", "The binary response `", name, "` has the levels ", listing(labels),
      ". Merge them into two, or use `family = \"ordinal\"`."
    )
  }
  is_status <- is.null(records$weights) && identical(outcomes, c(1, 2)) &&
    is_plink_phenotype(name, has_plink_ids(records$columns) && name %in% records$columns)
  if (is.null(labels) && is_status) labels <- c("1", "2")
  if (length(labels) > 0L) {
    records$y[] <- y > outcomes[[1L]]
    records$levels$labels <- labels
  }
  shown <- if (is.null(labels)) 0:1 else labels
  if (!is.null(records$levels$prototype)) shown <- encodeString(shown, quote = "\"")
  records$cautions <- c(records$cautions, if (is.null(records$weights)) {
    paste0("The event is that `", name, "` is ", shown[2L], ", and not ", shown[1L], ".")
  } else {
    paste0("`", name, "` is the share of trials with the event.")
  })
  records
}

# cbind() also lists traits. Two binary ones, as 0 and 1 or as 1 and 2, would pass for counts, but
# a binary trait beside its complement has the same total in every record.
with_successes_named <- function(records) {
  y <- records$y[stats::complete.cases(records$y), , drop = FALSE]
  names <- colnames(y)
  is_binary <- function(values) all(values %in% 0:1) || all(values %in% 1:2)
  if (is_binary(y[, 1L]) && is_binary(y[, 2L]) && length(unique(rowSums(y))) > 1L) {
    abort(
      "response", listing(names, quote = "`"), " look like two binary traits, but this family ",
      "takes two columns for successes and failures. Fit one at a time, or both with ",
      "`pedigree_correlation()`. If they are counts, give the proportion of successes as the ",
      "response, and the trials as `weights`."
    )
  }
  records$cautions <- c(
    records$cautions,
    paste0("`", names[[1L]], "` counts the events, and `", names[[2L]], "` the other trials.")
  )
  records
}

# The binary responses that are a column as it stands.
status_names <- function(responses, asked) {
  is_status <- function(response, family) is.name(response) && identical(family$name, "binomial")
  names(Filter(isTRUE, Map(is_status, responses, response_families(responses, asked))))
}
