# Matrices that are written with a line for each pair.

# Lines of row, column and value, for the `ids` or for as many rows as the file has.
read_listed <- function(path, format, ids, memory, mismatch) {
  entries <- read_entries(path, format)
  if (isTRUE(format$checksum) && isTRUE(all(entries[1:2, 1:2] == 1L))) entries <- entries[-1L, ]
  entries[1:2] <- entries[1:2] + 1L - format$base
  last <- max(entries$row, entries$column)
  if (last > nrow(entries)) refuse_file(path, "it lacks diagonal entries, so it may be truncated.")
  if (!is.null(ids) && last != length(ids)) mismatch("it has ", counted(last, "row"))
  pairs_matrix(path, entries, if (is.null(ids)) seq_len(last) else ids, memory)
}

read_entries <- function(path, format) {
  bytes <- unlist(map_chunks(path, identity, largest_table))
  check_last_line_end(path, bytes[[length(bytes)]])
  top <- top_lines(path, 100L)
  if (any(grepl("!GROUPS?DF +[1-9]", top, ignore.case = TRUE, useBytes = TRUE))) {
    refuse_file(path, "it has rows for genetic groups. Give the pedigree, with its `groups`.")
  }
  # Qualifiers or names may come first, and a byte-order mark before a number.
  first <- max(grep("^[^ -~]*[ \t]*-?[0-9]", top, useBytes = TRUE)[1L], 1L, na.rm = TRUE)
  first <- first + sum(format$skip)
  text <- gsub("[\t,]", " ", rawToChar(bytes[bytes != 0L]), perl = TRUE, useBytes = TRUE)
  entries <- reading(path, data.table::fread(
    text = text, sep = " ", header = FALSE, skip = first - 1L, fill = TRUE,
    blank.lines.skip = TRUE, integer64 = "double", data.table = FALSE, showProgress = FALSE,
    nThread = 1L
  ))
  numbers <- lapply(entries, function(field) if (is.numeric(field)) field else as_number(field))
  faulty <- which(is.na(Reduce(`+`, utils::head(numbers, 3L))))
  if (!length(entries) %in% format$fields || length(faulty) > 0L) {
    line <- listing(paste(entries[c(faulty, 1L)[[1L]], ], collapse = " "))
    refuse_file(path, "each line must hold a row, a column and a value, unlike ", line, ".")
  }
  data.frame(row = numbers[[1L]], column = numbers[[2L]], value = numbers[[3L]])
}

pairs_matrix <- function(path, entries, ids, memory) {
  listed <- listed_matrix(entries$row, entries$column, entries$value, ids, listing(path))
  dense_if_full(listed, memory)
}

# KING writes pairs from different families to .kin0 and the others to .kin. PLINK 2 writes all to
# .kin0. Neither has a diagonal. `ids` adds those who have no listed relative.
read_king <- function(path, ids, memory, encoding) {
  paths <- paste0(sub("[.]kin0?([.]gz)?$", "", path, ignore.case = TRUE), c(".kin0", ".kin"))
  paths <- c(paths, paste0(paths, ".gz"))
  other <- is_file(paths) & has_extension(paths, "kin") != has_extension(path, "kin")
  paths <- c(path, paths[other])
  pairs <- do.call(rbind, lapply(paths, read_king_pairs, encoding))
  if (is.null(pairs) && is.null(ids)) refuse_file(path, "it has a header but no rows.")
  family <- c(rbind(pairs$fid1, pairs$fid2))
  id <- c(rbind(pairs$id1, pairs$id2))
  within <- any(pairs$fid1 == pairs$fid2)
  if (!within && repeats_across_families(id, family) && length(paths) == 1L) {
    refuse_file(path, "it has no pairs within families. Put KING's .kin file beside it.")
  }
  if (repeats_across_families(family, id) || any(family_id(family, id) %in% ids)) {
    id <- family_id(family, id)
  }
  if (is.null(ids)) ids <- unique(id)
  rows <- matrix(match_ids(id, ids, paste("IDs in", listing(path)), "`fam`"), 2L)
  diagonal <- seq_along(ids)
  entries <- list(
    row = c(diagonal, rows[1L, ]), column = c(diagonal, rows[2L, ]),
    value = c(rep(1, length(diagonal)), 2 * pairs$kinship)
  )
  pairs_matrix(path, entries, ids, memory)
}

read_king_pairs <- function(path, encoding) {
  lines <- read_lines(path, encoding)
  lines$text <- gsub("\t", " ", lines$text, fixed = TRUE)
  names <- pair_keys(split_line(lines$text[[1L]], " "))
  if (!all(c("id1", "id2", "kinship") %in% names)) {
    refuse_file(path, "its header must name ID1, ID2 and Kinship.")
  }
  if (length(lines$text) == 1L) {
    return(NULL)
  }
  cells <- with_names(path, split_lines(path, lines_from(lines, 2L), " "), names, 1L, FALSE)
  column <- function(...) {
    name <- intersect(c(...), names)
    if (length(name) > 0L) as_id(cells[[name[[1L]]]], paste("the IDs in", listing(path))) else "0"
  }
  data.frame(
    fid1 = column("fid1", "fid"), id1 = column("id1"), fid2 = column("fid2", "fid"),
    id2 = column("id2"), kinship = as_number(cells$kinship)
  )
}
