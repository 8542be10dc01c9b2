# Numbers that stand for a missing value.

# 9, 99 and so on, and those such as 99.9 and 999.99 that fill a field with decimals.
nines <- c(10^(1:7) - 1, 99.9, 999.9, 9999.9, 99.99, 999.99, 9999.99, 99.999)
# These are ordinary values too, so it takes more to suspect them.
small_codes <- c(0, -1)

# `values` is a vector, or a matrix with one name for each column. `policy` has `missing_codes`, the
# `chosen` records, whether the records are laid out as `plink` has them, and the name of a binomial
# response as `status`. Values are a "response", a "covariate", or "labels" such as herd numbers or
# the columns of a design.
without_codes <- function(values, names, policy, role) {
  if (policy$missing_codes == "real") {
    return(list(values = values))
  }
  size <- NROW(values)
  chosen <- if (length(policy$chosen) == size) which(policy$chosen) else seq_len(size)
  codes <- c(-nines, if (role != "labels") c(small_codes, nines))
  names <- rep_len(names, NCOL(values))
  coded <- unlist(lapply(columns_holding(values, codes), function(column) {
    at <- (column - 1) * size + chosen
    is_status <- role == "response" && (policy$plink || is_status_name(names[[column]]))
    at[values[at] %in% codes_in(values[at], codes, role, is_status)]
  }))
  if (length(coded) == 0L) {
    return(list(values = values))
  }
  found <- paste0(
    counted(length(coded), "value"), " of ", listing(unique(values[coded]), quote = ""), " in ",
    listing(unique(names[(coded - 1) %/% size + 1]), quote = "`")
  )
  is_declared <- is_status_column(names, policy) && is_plink_status(values[chosen])
  if (policy$missing_codes == "error" && !is_declared) {
    abort(
      "missing_code", "Found ", found, ", set apart from the other values as a code would be. Set ",
      "`missing_codes = \"missing\"` if they mark missing values, or `missing_codes = \"real\"` ",
      "if they are data."
    )
  }
  list(values = replace(values, coded, NA), note = paste0("Took ", found, " as missing."))
}

is_status_column <- function(names, policy) {
  length(names) == 1L && names %in% policy$status && is_plink_phenotype(names, policy$plink)
}

# The numbers of the columns that hold `any_of` some values. A double matrix is not copied.
columns_holding <- function(values, any_of) {
  doubles <- if (is.double(values)) values else as.double(values)
  call_rust(rs_columns_holding, values = doubles, size = NROW(values), any_of = any_of)
}

# Names tell PLINK's records, since attributes do not outlast subset() and merge().
has_plink_ids <- function(columns) "FID" %in% columns || "iid" %in% column_key(columns)

is_plink_phenotype <- function(name, beside_ids) {
  beside_ids || grepl("(^|[$])PHENO([0-9]+|TYPE)$", name)
}

# PLINK's 1 for a control and 2 for a case, with 0 or -9 for neither. Where 0 is the commonest
# value, it is more likely the controls'.
is_plink_status <- function(values) {
  values <- values[!is.na(values) & values != -9]
  setequal(values[values != 0], 1:2) && sum(values == 0) < max(tabulate(values))
}

is_status_name <- function(name) {
  grepl("^(pheno(type)?[0-9]*|aff(ect(ed|ion))?|status|case(control)?|cc)$", column_key(name))
}

# The `codes` that stand apart from the other values of one column. One code may hide another, so
# they are judged from the outside in.
codes_in <- function(values, codes, role, is_status) {
  values <- values[is.finite(values)]
  distinct <- unique(values)
  present <- intersect(codes, distinct)
  without <- function(some) if (length(some) > 0L) values[!values %in% some] else values
  low <- present[present <= -9]
  high <- present[present >= 9]
  low <- Filter(function(code) is_far_below(code, without(c(low, high[high > 9]))), low)
  high <- Filter(function(code) {
    # Most columns that hold such a number go on beyond it.
    beyond <- setdiff(distinct[distinct > code], high)
    (length(beyond) == 0L || sum(values > code) < 2 * edge_rank(values)) &&
      is_far_above(code, sum(values == code), without(c(low, high[high >= code])))
  }, high)
  small <- intersect(small_codes, present)
  if (length(small) > 0L) small <- small_codes_in(without(c(low, high)), small, role, is_status)
  c(low, high, small)
}

small_codes_in <- function(values, small, role, is_status) {
  is_small <- values == 0 | values == -1
  rest <- values[!is_small]
  distinct <- unique(rest)
  # PLINK and MERLIN write 1 for a control, 2 for a case and 0 for neither.
  if (length(distinct) <= 2L) {
    return(if (is_status && setequal(distinct, 1:2)) small)
  }
  is_spike <- function(alike) role == "response" && sum(alike) >= least_spike
  if (is_apart_from_zero(rest, distinct, is_spike(is_small))) {
    return(small)
  }
  if (all(distinct > 0, length(distinct) >= least_distinct, is_spike(values == -1))) -1
}

# The lowest value but for a few, which may be errors of another kind.
lower_edge <- function(values) sort.int(values, partial = edge_rank(values))[[edge_rank(values)]]

edge_rank <- function(values) ceiling(length(values) / 500)

spread_of <- function(values) max(stats::sd(values), 0, na.rm = TRUE)

is_far_below <- function(code, rest) {
  edge <- if (length(rest) > 0L) lower_edge(rest) else 0
  edge >= 0 || code < edge - spread_of(rest)
}

# A long tail can hit a code by chance, but then has other values near it. A single one must lie
# further out. 9 is a code only beside a few classes, numbered from 0 or 1.
is_far_above <- function(code, count, rest) {
  if (code == 9) {
    last <- max(rest, 0)
    are_classes <- last %in% 1:5 && (setequal(rest, 0:last) || last > 1 && setequal(rest, 1:last))
    return(count > 1L && are_classes)
  }
  if (length(rest) == 0L || min(rest) == max(rest)) {
    return(FALSE)
  }
  gap <- if (count > 1L) spread_of(rest) else -lower_edge(-rest) - min(rest)
  sum(rest >= code - gap) < count / 2 && code + lower_edge(-rest) > gap
}

# Whole numbers that begin below this are counts, whose zeros are real however many they are.
least_measurement <- 20
# Fewer distinct values are classes, scores or doses.
least_distinct <- 10L
# This many equal values do not lie in a thin tail by chance.
least_spike <- 10L
# The gap, in standard deviations, that sets 0 apart from values: a spike of zeros from values that
# thin out towards it, any zero from those, from many values of any shape, and from a few years.
least_gap <- c(spike = 0.5, tail = 1, many = 4, few = 20)

is_apart_from_zero <- function(rest, distinct, is_spike) {
  if (mean(rest) < 0) {
    return(is_apart_from_zero(-rest, -distinct, is_spike))
  }
  edge <- lower_edge(rest)
  thins_out <- sum(rest == min(distinct)) <= max(2, length(rest) / 50)
  shape <- if (!thins_out) "many" else if (is_spike) "spike" else "tail"
  if (length(distinct) < least_distinct) shape <- "few"
  # Counts may come on a root or log scale.
  is_count <- function(undo) {
    counts <- undo(distinct)
    undo(edge) < least_measurement && isTRUE(all(abs(counts - round(counts)) < 1e-3))
  }
  edge > least_gap[[shape]] * spread_of(rest) &&
    !any(vapply(list(identity, function(root) root^2, expm1), is_count, NA))
}
