# PLINK's binary files: a .bed of calls, a .bim of markers and a .fam of people.

#' @rdname genotypes
#' @order 1
#' @export
read_genotypes <- function(path, people = NULL, markers = NULL, maf = 0, encoding = "UTF-8") {
  check_number(maf, "maf", 0, 0.5)
  files <- plink_files(check_file(path))
  check_bed_header(files$bed)
  id <- grm_ids(files$fam, NULL, encoding)
  listed <- read_bim(files$bim, encoding)
  check_bed_size(files, length(id), length(listed$marker))
  all <- new_genotypes(list(path = enc2utf8(normalizePath(files$bed))), length(id), id, listed)
  tally <- tally_of(all)
  check_last_people(files, length(id), tally$last_bytes)
  all <- tallied(all, tally)
  all$checksums <- tally$checksums
  index <- function(given) if (!is.null(given)) list(given)
  with_least_frequency(chosen_genotypes(all, index(people), index(markers)), maf)
}

plink_files <- function(path) {
  stems <- c(path, sub("[.](bed|bim|fam)$", "", path, ignore.case = TRUE))
  beside <- function(ending) {
    candidates <- c(outer(rev(stems), c(ending, toupper(ending)), paste, sep = "."))
    found <- Find(is_file, candidates)
    if (is.null(found)) {
      refuse_file(
        path, "there is no file ", listing(candidates[[1L]]), ". PLINK's .bed, .bim and .fam ",
        "files are all needed, unpacked. `plink2 --make-bed` writes them from other formats."
      )
    }
    found
  }
  lapply(c(bed = "bed", bim = "bim", fam = "fam"), beside)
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
  lines$text <- gsub("\t", " ", lines$text, fixed = TRUE)
  cells <- plink_cells(path, lines)
  if (ncol(cells) != 6L) {
    refuse_file(path, "it has ", counted(ncol(cells), "column"), ", and a .bim file has 6.")
  }
  list(
    marker = cells[[2L]], chromosome = cells[[1L]], position = as_number(cells[[4L]]),
    allele = cells[[5L]], other = cells[[6L]]
  )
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

# With this many markers that vary among the last people, no real individual is homozygous for the
# first allele at all of them.
telling_markers <- 200L

# Up to three lines more or fewer in the .fam file leave the size right. Calls then stand where each
# marker's last byte should be filled with a constant, or the reverse.
check_last_people <- function(files, people, last_bytes) {
  before_last <- 4^((people - 1) %% 4)
  too_few <- length(unique(last_bytes %/% (4 * before_last))) > 1L
  too_many <- all(last_bytes %/% before_last == 0) && sum(last_bytes != 0) >= telling_markers
  if (too_few || too_many) {
    refuse_file(
      files$bed, "it has calls for ", if (too_few) "more" else "fewer", " individuals than the ",
      people, " in ", listing(files$fam), ". The two do not belong together."
    )
  }
}
