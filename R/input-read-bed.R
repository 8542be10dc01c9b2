# PLINK's binary files: a .bed of calls, a .bim of markers and a .fam of people.

#' @rdname genotypes
#' @order 1
#' @export
read_genotypes <- function(path, people = NULL, markers = NULL, maf = 0, encoding = "UTF-8",
                           missing = NULL, chromosomes = "autosomes") {
  check_number(maf, "maf", 0, 0.5)
  check_missing_limits(missing)
  wanted <- check_chromosomes(chromosomes)
  index <- function(given) if (!is.null(given)) list(given)
  chosen <- function(whole) chosen_genotypes(whole, index(people), index(markers))
  if (has_extension(check_file(path), "raw")) {
    if (!all(wanted %in% c("autosomes", "all"))) {
      abort("argument", "A .raw file names no chromosomes. Choose its `markers` instead.")
    }
    raw <- read_raw(path, encoding)
    genotypes <- chosen(raw$genotypes)
    if (identical(wanted, "autosomes")) check_unplaced(genotypes, raw$genotypes, raw$sex)
    return(as_genotypes(genotypes, maf, missing))
  }
  endings <- if (is_pgen(path)) c("pgen", "pvar", "psam") else c("bed", "bim", "fam")
  files <- plink_files(path, endings)
  whole <- if (is_pgen(path)) read_pgen(files, encoding) else read_bed(files, encoding)
  find_sex <- function() fam_sexes(files[[3L]], nrow(whole), encoding)
  as_genotypes(on_chromosomes(chosen(whole), wanted, whole, find_sex), maf, missing)
}

refuse_other_formats <- function(path) {
  inputs <- c(
    vcf = "--vcf FILE", bcf = "--bcf FILE", bgen = "--bgen FILE ref-first --sample FILE.sample"
  )
  ending <- Find(function(ending) has_extension(path, ending), names(inputs))
  if (!is.null(ending)) {
    refuse_file(
      path, "convert it with `plink2 ", inputs[[ending]], " --make-pgen --out STEM`, and read ",
      "STEM.",
      if (ending != "bgen") " For imputed dosages, add `dosage=DS` after the file's name."
    )
  }
}

read_bed <- function(files, encoding) {
  check_bed_header(files$bed)
  id <- grm_ids(files$fam, NULL, encoding)
  listed <- read_bim(files$bim, encoding)
  check_bed_size(files, length(id), length(listed$marker))
  whole <- new_genotypes(list(path = enc2utf8(normalizePath(files$bed))), length(id), id, listed)
  tally <- tally_of(whole)
  whole <- tallied(whole, tally)
  whole$checksums <- tally$checksums
  check_last_people(files, whole, tally$last_bytes)
  whole
}

# NULL if the file has no such column. A .psam file names its columns, or else is a .fam file.
fam_sexes <- function(path, people, encoding) {
  lines <- read_lines(path, encoding)
  header <- grep("^#[FI]ID\\s", lines$text, value = TRUE)
  cells <- plink_cells(path, lapply(lines, utils::tail, people))
  column <- if (ncol(cells) >= 6L) 5L else NA
  if (length(header) > 0L) column <- match("SEX", strsplit(header[[1L]], "\\s+")[[1L]])
  if (!is.na(column)) cells[[column]]
}

plink_files <- function(path, endings) {
  pattern <- paste0("[.](", paste(endings, collapse = "|"), ")$")
  stems <- c(path, sub(pattern, "", path, ignore.case = TRUE))
  beside <- function(ending) {
    candidates <- c(outer(rev(stems), c(ending, toupper(ending)), paste, sep = "."))
    found <- Find(is_file, candidates)
    if (is.null(found)) {
      refuse_other_formats(path)
      refuse_file(
        path, "there is no file ", listing(candidates[[1L]]), ". PLINK's .", endings[[1L]], ", .",
        endings[[2L]], " and .", endings[[3L]], " files are all needed, unpacked. `plink2 --make-",
        endings[[1L]], "` writes them from other formats."
      )
    }
    found
  }
  lapply(stats::setNames(nm = endings), beside)
}

check_bed_header <- function(path) {
  if (starts_with_bytes(path, c(0x6c, 0x1b, 0x00))) {
    refuse_file(path, "it lists the calls by individual. Rewrite it with `plink --make-bed`.")
  }
  if (!starts_with_bytes(path, c(0x6c, 0x1b, 0x01))) {
    refuse_file(path, "it does not begin as PLINK's .bed files do.")
  }
}

read_bim <- function(path, encoding) {
  lines <- read_lines(path, encoding)
  cells <- plink_cells(path, lines, 5:6)
  if (!ncol(cells) %in% 5:6) {
    refuse_file(
      path, "it has ", counted(ncol(cells), "column"), ", and a .bim file has 6, or 5 without ",
      "the centimorgans."
    )
  }
  last <- stats::setNames(cells[ncol(cells) - 2:0], c("position", "allele", "other"))
  position <- marker_positions(last$position, lines, path)
  # Alleles may be numbered, but only up to 4.
  if (ncol(cells) == 5L && any(as_number(last$allele) > 4, na.rm = TRUE)) {
    refuse_file(path, "its 5 columns are not the chromosome, marker, position and two alleles.")
  }
  list(
    marker = cells[[2L]], chromosome = cells[[1L]], position = position, allele = last$allele,
    other = last$other
  )
}

marker_positions <- function(text, lines, path) {
  position <- as_number(text)
  odd <- which(is.na(position) & !is_blank(text))[1L]
  if (!is.na(odd)) {
    refuse_file(
      path, "line ", lines$numbers[[odd]], " has ", listing(text[[odd]]), " for its position, ",
      "which must be a plain number."
    )
  }
  position
}

check_bed_size <- function(files, people, markers) {
  expected <- 3 + ceiling(people / 4) * markers
  if (file.size(files$bed) != expected) {
    refuse_file(
      files$bed, "it has ", counted(file.size(files$bed), "byte"), ", but the ",
      counted(people, "individual"), " in ", listing(files$fam), " and the ",
      counted(markers, "marker"), " in ", listing(files$bim), " need ",
      format(expected, scientific = FALSE),
      ". It is truncated, or the three do not belong together."
    )
  }
}

# With this many markers that vary among the last people, no individual is homozygous for the first
# allele at all of them by chance.
telling_markers <- 200L

# Up to three lines more or fewer in the .fam file leave the size right. Calls then stand where each
# marker's last byte should be filled with a constant, or the reverse.
check_last_people <- function(files, genotypes, last_bytes) {
  people <- nrow(genotypes)
  before_last <- 4^((people - 1) %% 4)
  too_few <- length(unique(last_bytes %/% (4 * before_last))) > 1L
  too_many <- all(last_bytes %/% before_last == 0) && sum(last_bytes != 0) >= telling_markers &&
    !may_end_in_parent(genotypes)
  if (too_few || too_many) {
    refuse_file(
      files$bed, "it has calls for ", if (too_few) "more" else "fewer", " individuals than the ",
      people, " in ", listing(files$fam), ". The two do not belong together.",
      if (too_many) " If the last is truly homozygous throughout, move it: `plink --indiv-sort`."
    )
  }
}

# Drift and selection spread the frequencies in a cross by about this much, beyond sampling.
cross_spread <- 0.05
# A backcross has this much more heterozygosity than random mating, and selfing this much less.
cross_departure <- 0.1

# Whether the others could descend from a line that has the first allele throughout. In a cross all
# markers have one frequency. Among inbred lines, a reference line has the common alleles.
may_end_in_parent <- function(genotypes) {
  varying <- which(minor_frequencies(genotypes) > 0)
  frequency <- genotypes$markers$frequency[varying]
  mean <- mean(frequency)
  found <- heterozygotes(genotypes, seq_len(nrow(genotypes) - 1L), varying)
  inbreeding <- 1 - found$seen / found$expected
  is_cross <- stats::var(frequency) <= 1.5 * mean * (1 - mean) / nrow(genotypes) + cross_spread^2 &&
    (abs(mean - 0.5) < cross_spread || abs(inbreeding) > cross_departure)
  isTRUE(is_cross || inbreeding > 0.5 && mean > 0.5 - cross_spread)
}
