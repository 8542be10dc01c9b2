# Checks of the values in responses and covariates.

# Makes the columns that a formula uses ready for it. `roles` is named by them, and has "response",
# "covariate" or "labels". Text that stands `bare` in the formula must be categories. Gives `data`
# and `notes`.
clean_columns <- function(data, roles, bare, policy) {
  notes <- NULL
  for (name in intersect(names(roles), names(data))) {
    values <- data[[name]]
    if (roles[[name]] != "labels") values <- without_integer64(values)
    if (is_text(values)) {
      if (name %in% bare) check_categories(values, name)
      values <- clean_text(values)
    } else if (is.numeric(values) && !inherits(values, "integer64")) {
      cleaned <- without_codes(values, name, policy, roles[[name]])
      values <- cleaned$values
      notes <- c(notes, cleaned$note)
    }
    data[[name]] <- values
  }
  list(data = data, notes = notes)
}

# read.csv() keeps stray spaces, and reads an empty cell of a text column as a category.
clean_text <- function(values) {
  distinct <- if (is.factor(values)) levels(values) else unique(as.vector(values))
  clean <- gsub("\\h+", " ", trim_text(distinct), perl = TRUE)
  clean[is_blank(clean) & !is.na(distinct)] <- NA
  if (identical(clean, distinct)) {
    return(values)
  }
  if (is.factor(values)) `levels<-`(values, clean) else clean[match(values, distinct)]
}

# One response as a double matrix with column names.
response_matrix <- function(values, name) {
  if (is.data.frame(values)) {
    return(do.call(cbind, unname(Map(response_matrix, values, names(values)))))
  }
  values <- without_integer64(values)
  if (inherits(values, "difftime")) values <- as.double(values)
  if (!is.numeric(values) && !is.logical(values)) refuse_text_response(values, name)
  if (length(dim(values)) != 2L) values <- matrix(values, dimnames = list(names(values), name))
  if (!is.double(values)) storage.mode(values) <- "double"
  if (is.null(colnames(values))) {
    numbered <- sprintf("%s%d", name, seq_len(ncol(values)))
    colnames(values) <- if (ncol(values) == 1L) name else numbered
  }
  if (is.object(values)) unclass(values) else values
}

refuse_text_response <- function(values, name) {
  if (!is.character(values) && !is.factor(values)) {
    found <- describe_value(values)
    abort("response", "The response `", name, "` must be numeric, not ", found, ".")
  }
  text <- unique(as.character(values[!is.na(values)]))
  words <- text[is.na(as_number(text))]
  abort(
    "response", "The response `", name, "` is text, not numbers: it holds ",
    listing(if (length(words) > 0L) words else text), ". Correct these values or set them to NA, ",
    "then use `as.numeric(as.character(.))`."
  )
}

check_finite_response <- function(y) {
  if (is.finite(sum(y, na.rm = TRUE))) {
    return(invisible())
  }
  at <- arrayInd(which.max(abs(y)), dim(y))
  abort(
    "response", "The response `", colnames(y)[[at[[2L]]]], "` is infinite: record ", at[[1L]],
    " is ", y[at], ". Correct it or set it to NA."
  )
}

check_varies <- function(values, name) {
  if (min(values) == max(values)) {
    abort("response", "The response `", name, "` is constant: every value is ", values[[1L]], ".")
  }
}

# "male", "Male" and "male." would be fitted as three sexes. Genotypes such as AA and Aa do differ.
check_spelling <- function(values, name) {
  distinct <- unique(trim_text(unique(values)))
  distinct <- distinct[!is_blank(distinct) & !grepl("^([A-Za-z])/?\\1$", tolower(distinct))]
  plain <- sub("[.]$", "", loosely_spelt(distinct))
  if (anyDuplicated(plain) > 0L) {
    abort(
      "covariate", "`", name, "` has the values ",
      listing(distinct[plain == plain[anyDuplicated(plain)]]),
      ". Spell them one way, or make `", name, "` a factor if they are different categories."
    )
  }
}

# A covariate's text is fitted with a level for each value, which is wrong for numbers and dates.
check_categories <- function(values, name) {
  if (is.factor(values)) {
    return(check_factor_of_numbers(values, name))
  }
  typed <- unique(values[!is.na(values)])
  distinct <- setdiff(clean_text(typed), NA)
  check_not_dates(distinct, name)
  check_not_numbers(typed, name)
  check_spelling(distinct, name)
}

# With two values, a slope and a level for each are one model.
check_not_dates <- function(distinct, name) {
  dated <- may_be_dates(with_hyphens(distinct, name))
  if (sum(dated) > max(length(distinct) / 2, 2)) {
    abort(
      "covariate", "`", name, "` is text that looks like dates: it holds ",
      listing(c(utils::head(distinct[!dated], 2L), distinct[dated])), ". Write factor(", name,
      ") for a level each, or convert it by `as.Date()` with its format for a slope."
    )
  }
}

# Classes have at least this many records each, on average.
least_class_size <- 5L

# A factor is the user's choice, unless `stringsAsFactors` has given each number its own level.
check_factor_of_numbers <- function(values, name) {
  labels <- levels(values)
  if (length(labels) > length(values) / least_class_size && anyNA(as_number(labels))) {
    check_not_numbers(labels, name)
  }
}

check_not_numbers <- function(distinct, name) {
  numbers <- as_number(chartr(",", ".", distinct))
  words <- distinct[is.na(numbers)]
  count <- sum(!is.na(numbers))
  # With or without a unit, as in "41.5 kg".
  fraction <- "^[-+]?[0-9]*[.,][0-9]*[1-9][0-9]*( ?[[:alpha:]%]+|[eE].[0-9]+)?$"
  fractions <- sum(grepl(fraction, distinct))
  gaps <- all(is_blank(trim_text(words)) | is_unknown_parent(words))
  # Classes such as "1", "2" and "3+" have few numbers for each word.
  strays <- count > 5L * length(words) || count >= least_distinct && length(words) <= 3L ||
    gaps && count > 2L
  if (fractions > length(distinct) / 2 || any(nzchar(words)) && strays) {
    abort(
      "covariate", "`", name, "` is text but looks like numbers: it holds ",
      listing(c(utils::head(words, 3L), distinct[!is.na(numbers)])), ". Make it numeric for a ",
      "covariate, or write factor(", name, ") for categories."
    )
  }
}
