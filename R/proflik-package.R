#' @keywords internal
#' @useDynLib proflik, .registration = TRUE
"_PACKAGE"
