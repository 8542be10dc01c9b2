# Turns a file's columns of text into numbers, where they are numbers.

# `cells` with blanks as NA, and with every column of numbers converted unless it is in `ids`.
typed_columns <- function(path, cells, ids, sep, dec) {
  measured <- setdiff(seq_along(cells), ids)
  distinct <- lapply(cells[measured], unique)
  dec <- if (is.null(dec)) {
    find_decimal(path, distinct, sep)
  } else {
    check_choice(dec, "dec", c(".", ","))
  }
  columns <- as.list(cells)
  columns[measured] <- Map(function(column, text) {
    typed_values(text, dec)[match(column, text)]
  }, columns[measured], distinct)
  columns[ids] <- lapply(columns[ids], as_id, paste("the IDs in", listing(path)))
  if (sep == ";" || dec == ",") columns[ids] <- without_thousands(columns[ids])
  list2DF(columns)
}

# A spreadsheet that writes decimal commas may save the IDs 999 and 1000 as 999 and 1.000.
without_thousands <- function(columns) {
  ids <- unique(unlist(columns, use.names = FALSE))
  ids <- ids[!is_unknown_parent(ids)]
  numbers <- all(grepl("^[1-9][0-9]*$", without_points(ids), perl = TRUE))
  if (numbers && !all(grepl(".", ids, fixed = TRUE))) lapply(columns, without_points) else columns
}

thousands_mark <- function(dec) if (dec == ".") "[,'\\h]" else "[.'\\h]"

# Such as 1,234.5 where `dec` is a point, and 1.234,5 or 1 234,5 where it is a comma.
grouped_number <- function(dec) {
  paste0("^[-+]?[1-9][0-9]{0,2}(", thousands_mark(dec), "[0-9]{3})+([", dec, "][0-9]*)?$")
}

# Fortran may write its exponent with a D.
plain_number <- function(dec) {
  paste0("^[-+]?([0-9]+[", dec, "]?[0-9]*|[", dec, "][0-9]+)(([eE][-+]?|D[-+])[0-9]+)?$")
}

is_number <- function(text, dec) {
  grepl(paste0(plain_number(dec), "|", grouped_number(dec)), text, perl = TRUE)
}

is_amount <- function(text) is_number(text, ".") | is_number(text, ",")

typed_values <- function(text, dec) {
  odd <- !grepl(plain_number(dec), text, perl = TRUE)
  text[odd] <- trim_text(text[odd])
  text[odd][is_blank(text[odd])] <- NA
  words <- text[odd & !is.na(text)]
  words <- words[!is_number(words, dec) & !grepl("^[-+]?inf(inity)?$", words, ignore.case = TRUE)]
  is_gap <- grepl("^(-+|na|nan|null)$", words, ignore.case = TRUE)
  if (!all(is_gap) || are_codes(text[!is.na(text)], dec)) {
    return(text)
  }
  text[odd] <- gsub(thousands_mark(dec), "", text[odd], perl = TRUE)
  values <- as_number(if (dec == ",") chartr(",", ".", text) else text)
  fortran <- which(is.na(values) & !odd)
  values[fortran] <- as_number(chartr(",D", ".E", text[fortran]))
  values
}

# Whether these distinct numbers are labels: whole ones with leading zeros or more digits than a
# double holds, or pairs of counts such as the months 2019.1 and 2019.10.
are_codes <- function(text, dec) {
  if (!any(grepl(dec, text, fixed = TRUE))) {
    return(any(grepl("^(0[0-9]+|[0-9]{16,})$", text, perl = TRUE)))
  }
  tens <- text[endsWith(text, "0")]
  any(sub("0+$", "", tens) %in% text) && all(grepl("^[0-9]+[.][1-9][0-9]*$", text, perl = TRUE))
}

# The decimal mark that the numbers show. 1,234 alone shows none.
find_decimal <- function(path, distinct, sep) {
  text <- as.character(unlist(distinct, use.names = FALSE))
  if (sep != ";" && !any(grepl(",", text, fixed = TRUE))) {
    return(".")
  }
  text <- grep("[.,]", text, value = TRUE, perl = TRUE)
  point <- is_number(text, ".")
  comma <- is_number(text, ",")
  shown <- c("." = sum(point & !comma), "," = sum(comma & !point))
  unclear <- text[point & comma]
  # Where both marks are in use, a number that fits both is still unclear.
  if (length(unclear) > 0L && sum(shown > 0L) != 1L) {
    usual <- if (sep == ";") "," else "."
    if (!all(grepl(usual, unclear, fixed = TRUE))) {
      refuse_file(
        path, "in ", listing(unclear), " the mark may be a decimal or separate thousands. ",
        "Set `dec` to \".\" or \",\"."
      )
    }
    return(usual)
  }
  names(which.max(shown))
}
