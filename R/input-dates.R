# Dates as people and spreadsheets spell them.

date_orders <- c("dmy", "mdy", "ymd")

# Four digits outside these are the number of a family or a plot.
record_years <- 1600:2199

# Records are of the past, but a date that is due or planned may lie this many years ahead.
years_ahead <- 10

this_year <- function() as.POSIXlt(Sys.Date())$year + 1900

# Three fields of which one may be a month's name, then perhaps a time of day and its zone.
date_pattern <- paste0(
  "^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?",
  "([0-9]{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?(?:[-/. \u5e74]+|(?<=[0-9])(?=[a-z]))",
  "([0-9]{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?(?:[-/., \u6708]+|(?<=[a-z])(?=[0-9]))",
  "([0-9]{1,4})[.\u65e5]?",
  "(?:(?:t|,? )([0-9]{1,2}):([0-9]{2})(?::([0-9]{2}(?:[.][0-9]+)?))? ?([ap]m)?",
  " ?(?:z|utc|gmt|([-+][0-9]{2}):?([0-9]{2})?)?)?$"
)

is_date_like <- function(text) grepl(date_pattern, text, ignore.case = TRUE, perl = TRUE)

# Whether each text is a day of the calendar in some order of its fields.
may_be_dates <- function(text) {
  dated <- is_date_like(text)
  if (any(dated)) {
    fields <- date_fields(text[dated])[1:3]
    dated[dated] <- Reduce(`|`, lapply(date_orders, function(order) !is.na(as_days(fields, order))))
  }
  dated
}

# Every different way to read all of the distinct `text` as dates: none, one, or several where the
# order of day, month and year is unclear and `order` does not give it.
date_readings <- function(text, order = NULL, latest = this_year()) {
  known <- which(!is.na(text))
  fields <- if (is_date_like(text[known[1L]])) date_fields(text)
  if (is.null(fields) || anyNA(fields[[1L]][known])) {
    return(list())
  }
  # Only with hyphens does anyone put a year of two digits first.
  hyphens <- all(grepl("^[0-9]{2}-[0-9]{2}-", text[known]))
  if (is.null(order)) order <- date_orders[c(TRUE, TRUE, hyphens)]
  # Times of day make many values of few days.
  day <- do.call(paste, fields[1:3])
  first <- !duplicated(day)
  days <- lapply(order, function(one) {
    as_days(lapply(fields[1:3], `[`, first), one, latest)[match(day, day[first])]
  })
  days <- unique(Filter(function(reading) !anyNA(reading[known]), days))
  seconds <- as_seconds(fields[4:9])
  if (all(seconds[known] == 0)) {
    return(days)
  }
  lapply(days, function(day) .POSIXct(86400 * unclass(day) + seconds, "UTC"))
}

# What each group of the pattern holds, in lower case; NA for text that is no date.
date_fields <- function(text) {
  text <- tolower(text)
  found <- regexpr(date_pattern, text, perl = TRUE)
  text[which(found < 0L)] <- NA
  starts <- attr(found, "capture.start")
  ends <- starts + attr(found, "capture.length") - 1L
  lapply(seq_len(ncol(starts)), function(field) substring(text, starts[, field], ends[, field]))
}

# A year of four digits and a month's name show their places, whatever the `order`. A year of two
# digits is the last such year up to the `latest`.
as_days <- function(fields, order, latest = this_year()) {
  fields <- do.call(cbind, fields)
  is_name <- matrix(grepl("^[a-z]", fields), ncol = 3L)
  order <- rep(order, nrow(fields))
  order[is_name[, 2L] & order == "mdy"] <- "dmy"
  order[nchar(fields[, 1L]) == 4L] <- "ymd"
  order[is_name[, 1L]] <- "mdy"
  part <- function(letter) fields[cbind(seq_along(order), regexpr(letter, order, fixed = TRUE))]
  month <- part("m")
  named <- pmatch(month, tolower(month.name), duplicates.ok = TRUE)
  month <- ifelse(is.na(named), as_number(month), named)
  digits <- nchar(part("y"))
  year <- as_number(part("y"))
  year <- ifelse(digits == 2L, latest - (latest - year) %% 100, replace(year, digits != 4L, NA))
  year[!year %in% record_years] <- NA
  as.Date(paste(year, month, part("d")), "%Y %m %d")
}

as_seconds <- function(fields) {
  numbers <- lapply(fields, function(field) pmax(abs(as_number(field)), 0, na.rm = TRUE))
  half <- fields[[4L]]
  hours <- ifelse(nzchar(half), numbers[[1L]] %% 12 + 12 * (half == "pm"), numbers[[1L]])
  zone <- (60 * numbers[[5L]] + numbers[[6L]]) * ifelse(startsWith(fields[[5L]], "-"), -1, 1)
  60 * (60 * hours + numbers[[2L]] - zone) + numbers[[3L]]
}

# A file's `columns`, with those that are surely dates converted. Labels of plots, such as 13-1-10,
# are spelt as some dates are. Those need a date's name, or an `order` that fits no other column.
with_dates <- function(columns, order, latest) {
  named <- is_date_name(names(columns))
  at <- which(named | vapply(columns, is.character, NA))
  distinct <- lapply(columns[at], unique)
  text <- Map(with_hyphens, distinct, names(distinct))
  readings <- lapply(text, date_readings, order, c(latest, this_year())[[1L]])
  found <- which(lengths(readings) > 0L)
  is_meant <- !is.null(order) && length(found) == 1L
  for (index in found) {
    column <- at[[index]]
    if (!named[[column]] && !is_meant && may_be_labels(text[[index]])) next
    dates <- sure_reading(readings[[index]], text[[index]], names(columns)[[column]], order, latest)
    if (!is.null(dates)) columns[[column]] <- dates[match(columns[[column]], distinct[[index]])]
  }
  columns
}

# The one of the `readings` of `text` that is meant, or else NULL and a warning.
sure_reading <- function(readings, text, name, order, latest) {
  if (length(readings) > 1L) {
    warn_unclear_dates(name, text, "order of day, month and year", "date_order")
    return(NULL)
  }
  unclear <- if (is.null(latest)) of_unclear_century(text, readings[[1L]], order)
  if (length(unclear) > 0L) {
    warn_unclear_dates(name, unclear, "century", "latest_year")
    return(NULL)
  }
  readings[[1L]]
}

# The `text` of those `dates` that may lie a few years ahead, and not nearly a century back.
of_unclear_century <- function(text, dates, order) {
  old <- which(as.POSIXlt(dates)$year + 1900 <= this_year() + years_ahead - 100)
  later <- date_readings(text[old], order, this_year() + years_ahead)
  is_kept <- lapply(later, function(reading) as.Date(reading) == as.Date(dates[old]))
  text[old][!Reduce(`|`, is_kept, logical(length(old)))]
}

# Three short numbers, or a year and two numbers that are not padded as in 2019-01-03.
may_be_labels <- function(text) {
  text <- text[!is.na(text)]
  all(grepl("^([0-9]{1,2}|[0-9]{4})[-/. ][0-9]{1,2}[-/. ][0-9]{1,2}$", text)) &&
    !all(grepl("^[0-9]{4}.[0-9]{2}.[0-9]{2}$", text))
}

# Unclear dates are no error, as they may never be used.
warn_unclear_dates <- function(name, text, what, argument) {
  warn(
    "dates", "In `", name, "` the dates ", listing(text[!is.na(text)], 3L), " are ambiguous in ",
    "their ", what, ", and the column stays text. Give `", argument, "` to `read_phenotypes()`, ",
    "or use `as.Date()` with a format."
  )
}

is_date_name <- function(name) {
  grepl("(?<!candi)date|born|birth|dob", name, ignore.case = TRUE, perl = TRUE)
}

# Only its name tells a column of dates such as 20200301 from one of codes.
with_hyphens <- function(distinct, name) {
  compact <- "^((?:18|19|20)[0-9]{2})([0-9]{2})([0-9]{2})$"
  if (is_date_name(name)) sub(compact, "\\1-\\2-\\3", distinct, perl = TRUE) else distinct
}
