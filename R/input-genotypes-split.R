#' @rdname genotypes
#' @export
split.proflik_genotypes <- function(x, f, drop = TRUE, ...) {
  check_no_dots(...)
  if (identical(f, "chromosome")) f <- chromosome_sets(x)
  if (!is.atomic(f) || length(f) != ncol(x)) {
    abort(
      "argument", "`f` must be \"chromosome\", or name the set of each of the ",
      counted(ncol(x), "marker"), ", and it is ", describe_value(f), ". Markers that were left ",
      "out on reading do not count: match your table with `colnames()` of the genotypes."
    )
  }
  f <- in_order_of_markers(f, colnames(x))
  blank <- is_blank(as.character(f))
  if (any(blank)) {
    abort(
      "argument", "`f` names no set for ", counted(sum(blank), "marker"), ": ",
      listing(colnames(x)[blank]), ". Give them a set of their own, or remove them with `[`."
    )
  }
  places <- split(seq_along(f), f, drop = TRUE)
  check_set_count(length(places))
  lapply(places, function(markers) x[, markers])
}

in_order_of_markers <- function(f, markers) {
  if (!any(names(f) %in% markers) || identical(names(f), markers)) {
    return(f)
  }
  if (anyDuplicated(markers) > 0L || !setequal(names(f), markers)) {
    abort("argument", "The names of `f` must be those of the markers, each once.")
  }
  f[markers]
}

chromosome_sets <- function(genotypes) {
  codes <- genotypes$markers[["chromosome"]]
  if (is.null(codes)) {
    abort("argument", "These genotypes name no chromosomes. Give `f` the set of each marker.")
  }
  names <- paste0("chr", sub("^chr", "", codes, ignore.case = TRUE))
  factor(names, unique(names))
}
