# Other programs for one relationship matrix. Each gives its CPU seconds and its estimate of the
# genetic variance for the first trait, or NA where the program is not installed.

missing_peer <- c(seconds = NA, genetic = NA)

# gaston may live in another R, whose Rscript is then named by GASTON_RSCRIPT.
run_gaston <- function(relation, traits) {
  files <- tempfile(c("input", "output"), fileext = ".rds")
  on.exit(unlink(files))
  saveRDS(list(relation = unname(relation), traits = traits), files[[1L]], compress = FALSE)
  rscript <- Sys.getenv("GASTON_RSCRIPT", "Rscript")
  system2(rscript, shQuote(c("bench/gaston.R", files)), stderr = FALSE)
  if (file.exists(files[[2L]])) readRDS(files[[2L]]) else missing_peer
}

# GEMMA's time includes reading the matrix from text, which is the only way to give it one.
run_gemma <- function(relation, trait) {
  if (!nzchar(Sys.which("gemma"))) {
    return(missing_peer)
  }
  folder <- tempfile()
  dir.create(folder)
  on.exit(unlink(folder, recursive = TRUE))
  write <- function(table, name) {
    path <- file.path(folder, name)
    data.table::fwrite(as.data.frame(table), path, sep = "\t", col.names = FALSE)
    path
  }
  # It fits the variance components on its way to testing a marker.
  marker <- t(c("marker", "A", "T", seq_along(trait) %% 3L))
  arguments <- c(
    "-g", write(marker, "markers"), "-p", write(trait, "trait"), "-k", write(relation, "matrix"),
    "-lmm", "1", "-outdir", folder, "-o", "fit"
  )
  fit <- function() system2("gemma", shQuote(arguments), stdout = FALSE, stderr = FALSE)
  time <- seconds(fit, 1L)
  line <- grep("vg estimate", readLines(file.path(folder, "fit.log.txt")), value = TRUE)
  c(seconds = time, genetic = as.numeric(sub(".*= *", "", line)))
}

# Wall-clock time on one thread over that on two. It needs two idle cores.
thread_gain <- function(run) {
  seconds(function() run(1), clock = "wall") / seconds(function() run(2), clock = "wall")
}
