# PLINK 2's files: a .pgen of calls or dosages, a .pvar of markers and a .psam of people.

# A stem means its .bed file where there are both.
is_pgen <- function(path) {
  has_extension(path, c("pgen", "pvar", "psam")) ||
    is_file(paste0(path, ".pgen")) && !is_file(paste0(path, ".bed"))
}

# `files` are as plink_files() gives them. Whole calls are packed, and take two bits each.
read_pgen <- function(files, encoding) {
  if (!requireNamespace("pgenlibr", quietly = TRUE)) {
    refuse_file(
      files$pgen, "that needs the package pgenlibr. Install it, or run `plink2 --pfile STEM ",
      "--make-bed --out STEM`, which rounds any dosages."
    )
  }
  id <- grm_ids(files$psam, NULL, encoding)
  listed <- read_pvar(files$pvar, encoding)
  calling <- function(value) {
    tryCatch(value, error = function(e) refuse_file(files$pgen, conditionMessage(e)))
  }
  pgen <- calling(pgenlibr::NewPgen(path.expand(files$pgen), raw_sample_ct = length(id)))
  on.exit(pgenlibr::ClosePgen(pgen))
  if (pgenlibr::GetVariantCt(pgen) != length(listed$marker)) {
    refuse_file(
      files$pgen, "it has ", counted(pgenlibr::GetVariantCt(pgen), "marker"), ", and ",
      listing(files$pvar), " has ", length(listed$marker), ". The two do not belong together."
    )
  }
  read <- function(markers) calling(pgenlibr::ReadList(pgen, markers))
  store <- pgen_store(read, length(id), length(listed$marker), files$pgen)
  tallied(new_genotypes(store, length(id), id, listed))
}

# The entries that are read at once: 32 MiB.
pgen_chunk <- 2^22

pgen_store <- function(read, people, markers, path) {
  chunks <- split(seq_len(markers), ceiling(seq_len(markers) / max(pgen_chunk %/% people, 1)))
  size <- ceiling(people / 4)
  packed <- raw(size * markers)
  for (chunk in chunks) {
    bytes <- call_rust(
      rs_pack_genotypes, counts = read(chunk), people = people, markers = length(chunk)
    )
    if (is.null(bytes)) {
      check_dosage_memory(people, markers, path)
      return(list(dosages = read(seq_len(markers))))
    }
    packed[size * (chunk[[1L]] - 1) + seq_along(bytes)] <- bytes
  }
  list(packed = packed)
}

check_dosage_memory <- function(people, markers, path) {
  size <- 8 * people * markers / 2^30
  most <- profile_control()$memory
  if (size > most) {
    abort(
      "memory", "The dosages in ", listing(path), " take ", signif(size, 3L), " GiB, and at most ",
      most, " are read. Write fewer with `plink2 --extract` or `--keep`, or round them to calls ",
      "with `plink2 --make-bed`."
    )
  }
}

# Without a header, a .pvar file is a .bim file.
read_pvar <- function(path, encoding) {
  lines <- read_lines(path, encoding)
  header <- grep("^#CHROM\\s", lines$text)[1L]
  if (is.na(header)) {
    return(read_bim(path, encoding))
  }
  names <- strsplit(lines$text[[header]], "\\s+")[[1L]]
  wanted <- c(marker = "ID", chromosome = "#CHROM", position = "POS", allele = "ALT", other = "REF")
  places <- match(wanted, names)
  if (anyNA(places)) refuse_file(path, "it has no column ", listing(wanted[is.na(places)]), ".")
  if (header == length(lines$text)) refuse_file(path, "it has a header but no rows.")
  lines <- lines_from(lines, header + 1L)
  # The later columns may hold any text.
  kept <- sprintf("^((\\S+\\s+){%d}\\S+).*", max(places) - 1L)
  lines$text <- gsub("\t", " ", sub(kept, "\\1", lines$text, perl = TRUE), fixed = TRUE)
  listed <- stats::setNames(as.list(split_lines(path, lines, " "))[places], names(wanted))
  replace(listed, "position", list(marker_positions(listed$position, lines, path)))
}
