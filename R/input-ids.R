# IDs are text. Every ID passes through as_id(), so that its type in R makes no difference.
# Whole numbers stay integers until they are shown, which saves making a million strings: match(),
# c() and paste() spell an integer in full wherever it meets text.

# Blanks are NA. `what` names the IDs in messages.
as_id <- function(values, what) {
  if (is.factor(values)) {
    return(as_id(levels(values), what)[values])
  }
  if (!is.atomic(values) || NCOL(values) != 1L) {
    abort("id", "Cannot use ", describe_value(values), " as ", what, ".")
  }
  if (is.object(values)) values <- as.character(with_methods(values))
  if (is.double(values)) {
    return(number_as_id(as.vector(values), what))
  }
  if (is.character(values)) text_as_id(as.vector(values), what) else as.integer(values)
}

number_as_id <- function(values, what) {
  whole <- is.na(values) | values == round(values)
  largest <- max(abs(values), 0, na.rm = TRUE)
  if (largest >= 2^53) refuse_rounded_ids(values[which(abs(values) >= 2^53)], what)
  if (largest <= .Machine$integer.max && all(whole)) {
    return(as.integer(values))
  }
  text <- sprintf(ifelse(whole, "%.0f", "%.15g"), values)
  replace(text, is.na(values), NA)
}

text_as_id <- function(text, what) {
  # One pass over the bytes finds the few IDs that need any work.
  odd <- which(grepl("\\W", text, perl = TRUE, useBytes = TRUE) | text %in% c("", "NA", "NaN"))
  if (length(odd) == 0L) {
    return(text)
  }
  distinct <- unique(text[odd])
  clean <- trim_text(distinct)
  clean[is_blank(clean)] <- NA
  # factor(), dimnames<-() and write.csv() spell 100000 as 1e+05, and data frames in Python as
  # 100000.0.
  spelt <- grep("^-?[0-9]([.,][0-9]+)?[eE][+][0-9]{2}$", clean)
  clean[spelt] <- without_exponent(clean[spelt], what)
  grouped <- grep("^[1-9][0-9]{0,2}([,\u00a0\u202f][0-9]{3})+$", clean)
  clean[grouped] <- gsub("[^0-9]", "", clean[grouped])
  if (all(grepl("^-?[0-9]+[.]0$", clean[grepl(".", clean, fixed = TRUE)]))) {
    clean <- sub("[.]0$", "", clean)
  }
  replace(text, odd, clean[match(text[odd], distinct)])
}

# R uses an exponent only where no digit is lost. Spreadsheets, which write a capital E, round.
without_exponent <- function(text, what) {
  values <- as.double(chartr(",", ".", text))
  sheet <- grepl("E", text, fixed = TRUE)
  digits <- max(nchar(gsub("[-.,]|E.*", "", text[sheet])), 0L)
  if (any(values[sheet] >= 10^digits)) refuse_rounded_ids(text[sheet & values >= 10^digits], what)
  number_as_id(values, what)
}

# 1.145 as 1145. Whether such a point separates thousands is for the caller to judge.
without_points <- function(ids) {
  grouped <- grep("^[1-9][0-9]{0,2}([.][0-9]{3})+$", ids, perl = TRUE)
  replace(ids, grouped, gsub(".", "", ids[grouped], fixed = TRUE))
}

refuse_rounded_ids <- function(values, what) {
  abort(
    "id", "Some of ", what, " were stored as numbers and have lost digits: ",
    listing(unique(values)), ". Read them as text from their source; `read_pedigree()` and ",
    "`read_phenotypes()` do."
  )
}

# Whether an ID in a parent's place stands for no one. A negative number may also say which genetic
# group that unknown parent is from.
is_unknown_parent <- function(id) {
  if (is.integer(id)) {
    return(is.na(id) | id <= 0L)
  }
  codes <- paste0(
    "^(0+|-+|-[0-9]+|[?]+|n[.]? ?[adk][.]?|nan|null|none|nil|unk[.]?|unknown|missing|",
    "not (known|recorded|available)|#[a-z/0]+[!?])$"
  )
  is.na(id) | grepl(codes, id, ignore.case = TRUE, perl = TRUE)
}

# A code for an unknown parent, other than 0, is an ordinary ID if it has a row of its own.
known_parents <- function(parent, id) {
  distinct <- unique(parent)
  codes <- distinct[is_unknown_parent(distinct) & !is.na(distinct)]
  if (length(codes) == 0L) {
    return(parent)
  }
  codes <- codes[codes %in% c("0", "-") | !codes %in% id[id %in% codes]]
  replace(parent, parent %in% codes, NA)
}

# The name of an individual whose ID is unique only within its family.
family_id <- function(family, id) {
  replace(paste0(family, ":", id), is.na(id), NA)
}

repeats_across_families <- function(family, id) {
  !is.null(family) && any(family != family[match(id, id)] & !is.na(id), na.rm = TRUE)
}

# Rows of `ids` in `labels`, for IDs that must all be there.
match_ids <- function(ids, labels, subject, source, hint = "") {
  rows <- match(ids, labels)
  if (anyNA(rows)) {
    absent <- unique(ids[is.na(rows)])
    others <- setdiff(labels, ids)
    abort(
      "unmatched", length(absent), " of the ", length(unique(ids)), " ", subject, " ",
      if (length(absent) == 1L) "is" else "are", " not in ", source, ": ", listing(absent),
      ". IDs in ", source, " look like ", listing(if (length(others) > 0L) others else labels), ".",
      hint,
      fields = id_field(absent)
    )
  }
  rows
}

id_field <- function(ids) list(ids = as.character(ids))

scoped_ids <- function(id, family, what) {
  ids <- as_id(id, paste("the IDs in", what))
  if (!is.null(family)) family <- as_id(family, "the families")
  if (repeats_across_families(family, ids)) ids <- family_id(family, ids)
  side_names(ids, what)
}
