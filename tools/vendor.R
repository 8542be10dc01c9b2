# Usage: Rscript tools/vendor.R ARCHIVE
# Packs the crates that the build needs, without their tests and other platforms' code, and credits
# their authors in inst/AUTHORS.

platforms <- c(
  "x86_64-unknown-linux-gnu", "aarch64-unknown-linux-gnu", "x86_64-unknown-linux-musl",
  "x86_64-apple-darwin", "aarch64-apple-darwin", "x86_64-unknown-freebsd", "x86_64-pc-windows-gnu"
)

cargo <- function(...) {
  arguments <- c(..., "--quiet", "--locked", "--manifest-path", "src/rust/Cargo.toml")
  output <- system2("cargo", shQuote(arguments), stdout = TRUE)
  if (!is.null(attr(output, "status"))) stop("cargo failed", call. = FALSE)
  output
}

# The outside crates that some platform compiles. The lock file lists many more.
needed_crates <- function() {
  tree <- cargo("tree", "--edges", "normal,build", "--prefix", "none", rbind("--target", platforms))
  crates <- jsonlite::fromJSON(cargo("metadata", "--format-version", "1"))$packages
  crates$folder <- paste0(crates$name, "-", crates$version)
  crates[crates$folder %in% sub("^(\\S+) v(\\S+).*", "\\1-\\2", tree) & !is.na(crates$source), ]
}

is_compiled <- function(files, folder) {
  keep <- grepl("^(src/|build|[^/]*[.]rs$|readme|(un)?licen[cs]e|copy|notice)", tolower(files))
  if (startsWith(folder, "windows-sys-")) {
    # Of the whole Windows API, the crate atomic-wait turns on only these modules.
    used <- "^src/Windows/(Win32/(Foundation/|System/(Threading/|WindowsProgramming/)?)?)?mod.rs$"
    keep <- keep & (!startsWith(files, "src/Windows/") | grepl(used, files))
  }
  keep
}

# Cargo wants a manifest for every crate of the lock file, so an unused one is only emptied.
prune <- function(path, needed) {
  files <- list.files(path, recursive = TRUE, all.files = TRUE)
  keep <- files == "Cargo.toml" | (needed & is_compiled(files, basename(path)))
  checksums <- file.path(path, ".cargo-checksum.json")
  package <- jsonlite::fromJSON(checksums)$package
  unlink(file.path(path, files[!keep]))
  writeLines(paste0('{"files":{},"package":"', package, '"}'), checksums)
  if (!needed) {
    dir.create(file.path(path, "src"), showWarnings = FALSE)
    file.create(file.path(path, "src", "lib.rs"))
  }
}

authors_of <- function(crates) {
  authors <- vapply(crates$authors, function(names) toString(sub("\\s*<.*>", "", names)), "")
  ifelse(nzchar(authors), authors, paste("The", crates$name, "developers"))
}

# Some crates name the MIT licence in their manifest, and are published without its text.
add_licence <- function(path, crate) {
  if (any(grepl("^licen[cs]e", tolower(list.files(path))))) {
    return(invisible())
  }
  if (!grepl("^MIT( OR |/|$)", crate$license)) {
    stop(crate$folder, " has no text of its licence, ", crate$license, call. = FALSE)
  }
  text <- readLines(file.path(R.home("share"), "licenses", "MIT"))
  text <- text[-seq_len(grep("^Copyright", text))]
  notice <- c(
    "This crate was published without its licence text. This is the standard text of the licence",
    "that its manifest names.", "", paste("Copyright (c)", authors_of(crate))
  )
  writeLines(c(notice, text), file.path(path, "LICENSE-MIT"), useBytes = TRUE)
}

credits <- function(crates) {
  c(
    "proflik is built with the Rust crates below. Their sources and licence texts are in the",
    "source package, in src/rust/vendor.tar.xz. faer also carries the notices of Eigen (MPL-2.0),",
    "LAPACK and SuiteSparse (BSD), from which parts of it derive.",
    paste0(
      "\n", crates$name, " ", crates$version, " (", crates$license, ")\n  ", authors_of(crates)
    )[order(crates$folder, method = "radix")]
  )
}

archive <- commandArgs(trailingOnly = TRUE)
crates <- needed_crates()
writeLines(credits(crates), "inst/AUTHORS", useBytes = TRUE)

vendor <- file.path(tempdir(), "vendor")
invisible(cargo("vendor", "--versioned-dirs", vendor))
for (path in list.files(vendor, full.names = TRUE)) prune(path, basename(path) %in% crates$folder)
for (row in seq_len(nrow(crates))) add_licence(file.path(vendor, crates$folder[row]), crates[row, ])
files <- file.path(tempdir(), "files")
writeLines(file.path("vendor", list.files(vendor, recursive = TRUE, all.files = TRUE)), files)
quit(status = system2(
  "tar", shQuote(c("-cJf", archive, "-C", tempdir(), "-T", files)), env = "XZ_OPT=-9e"
))
