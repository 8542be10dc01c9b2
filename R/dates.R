# Dates as people and spreadsheets spell them.

date_orders <- c("dmy", "mdy", "ymd")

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

# Every different way to read all of the distinct `text` as dates: none, one, or several where the
# order of day, month and year is unclear and `order` does not give it.
date_readings <- function(text, order = NULL) {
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
    as_days(lapply(fields[1:3], `[`, first), one)[match(day, day[first])]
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

# A year of four digits and a month's name show their places, whatever the `order`.
as_days <- function(fields, order) {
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
  # Records are of the past.
  latest <- as.POSIXlt(Sys.Date())$year + 1900
  year <- ifelse(digits == 2L, latest - (latest - year) %% 100, replace(year, digits != 4L, NA))
  as.Date(paste(year, month, part("d")), "%Y %m %d")
}

as_seconds <- function(fields) {
  numbers <- lapply(fields, function(field) pmax(abs(as_number(field)), 0, na.rm = TRUE))
  half <- fields[[4L]]
  hours <- ifelse(nzchar(half), numbers[[1L]] %% 12 + 12 * (half == "pm"), numbers[[1L]])
  zone <- (60 * numbers[[5L]] + numbers[[6L]]) * ifelse(startsWith(fields[[5L]], "-"), -1, 1)
  60 * (60 * hours + numbers[[2L]] - zone) + numbers[[3L]]
}

unclear_dates <- function(name, text) {
  paste0(
    "In `", name, "` the dates ", listing(text[!is.na(text)], 3L), " are ambiguous in their ",
    "order of day, month and year. Give `date_order` to `read_phenotypes()`, or use `as.Date()` ",
    "with a format."
  )
}

# A file's column as dates, if it is. Those whose order is unclear stay text, as they may never be
# used.
with_dates <- function(values, name, order) {
  if (!is.character(values) && !is_date_name(name)) {
    return(values)
  }
  distinct <- unique(values)
  text <- with_hyphens(distinct, name)
  readings <- date_readings(text, order)
  if (length(readings) > 1L) warn("dates", unclear_dates(name, text), " They stay text.")
  if (length(readings) == 1L) readings[[1L]][match(values, distinct)] else values
}

is_date_name <- function(name) grepl("date|born|birth|dob", name, ignore.case = TRUE)

# Only its name tells a column of dates such as 20200301 from one of codes.
with_hyphens <- function(distinct, name) {
  compact <- "^((?:18|19|20)[0-9]{2})([0-9]{2})([0-9]{2})$"
  if (is_date_name(name)) sub(compact, "\\1-\\2-\\3", distinct, perl = TRUE) else distinct
}
