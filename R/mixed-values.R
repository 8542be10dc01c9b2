# Checks of the values in responses and covariates.

# The codes that field sheets and PLINK use for a missing number.
missing_numbers <- c(-9, -99, -999, -9999)

# Makes the columns that a formula uses ready for it. Gives `data` and `notes`.
clean_columns <- function(data, names, missing_codes) {
  notes <- NULL
  for (name in intersect(names, names(data))) {
    values <- data[[name]]
    if (is.character(values) || is.factor(values)) {
      data[[name]] <- clean_text(values)
    } else if (is.numeric(values)) {
      cleaned <- without_codes(values, name, missing_codes)
      data[[name]] <- cleaned$values
      notes <- c(notes, cleaned$note)
    }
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

# `values` is a vector, or a matrix with one name for each column.
without_codes <- function(values, names, missing_codes) {
  if (missing_codes == "real" || min(values, Inf, na.rm = TRUE) > max(missing_numbers)) {
    return(list(values = values))
  }
  size <- NROW(values)
  low <- which(values <= max(missing_numbers))
  columns <- unique((low[values[low] %in% missing_numbers] - 1) %/% size)
  coded <- unlist(lapply(columns * size, function(before) {
    before + outlying_codes(values[before + seq_len(size)])
  }))
  if (length(coded) == 0L) {
    return(list(values = values))
  }
  where <- unique(rep_len(names, NCOL(values))[(coded - 1) %/% size + 1])
  found <- paste0(
    counted(length(coded), "value"), " of ", listing(unique(values[coded]), quote = ""), " in ",
    listing(where, quote = "`")
  )
  if (missing_codes == "error") {
    abort(
      "missing_code", "Found ", found, ", far outside the other values. Set `missing_codes = ",
      "\"missing\"` if they mark missing values, or `missing_codes = \"real\"` if they are data."
    )
  }
  list(values = replace(values, coded, NA), note = paste0("Took ", found, " as missing."))
}

# A code is suspect if it is the only negative value, or lies well below nearly all the others.
outlying_codes <- function(values) {
  rest <- values[is.finite(values) & !values %in% missing_numbers]
  if (length(rest) == 0L) {
    return(which(values %in% missing_numbers))
  }
  rank <- ceiling(length(rest) / 500)
  lowest <- sort.int(rest, partial = rank)[[rank]]
  limit <- if (lowest >= 0) 0 else lowest - max(stats::sd(rest), 0, na.rm = TRUE)
  which(values %in% missing_numbers[missing_numbers < limit])
}

# One response as a double matrix with column names.
response_matrix <- function(values, name) {
  if (is.data.frame(values)) {
    return(do.call(cbind, unname(Map(response_matrix, values, names(values)))))
  }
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

# A factor's levels are the user's choice, and are left alone.
check_text_columns <- function(columns, check) {
  for (name in names(Filter(is.character, columns))) check(columns[[name]], name)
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

# One stray "." makes read.csv() take a covariate as text, which would be fitted as a factor.
check_covariate_text <- function(values, name) {
  distinct <- unique(values[!is.na(values)])
  numbers <- as_number(chartr(",", ".", distinct))
  words <- distinct[is.na(numbers)]
  fractions <- sum(numbers != round(numbers), na.rm = TRUE)
  blanks <- is_blank(trim_text(words)) | is_unknown_parent(words)
  count <- sum(!is.na(numbers))
  rare <- count > 5L * length(words) && mean(values %in% words) < 0.05
  strays <- rare || all(blanks) && count > 2L
  if (fractions > length(distinct) / 2 || any(nzchar(words)) && strays) {
    abort(
      "covariate", "`", name, "` is text but looks like numbers: it holds ",
      listing(c(utils::head(words, 3L), distinct[!is.na(numbers)])), ". Make it numeric for a ",
      "covariate, or a factor for categories."
    )
  }
  check_spelling(distinct, name)
}
