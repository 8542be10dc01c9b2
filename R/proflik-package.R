#' @keywords internal
#' @importFrom Matrix sparseMatrix
#' @useDynLib proflik, .registration = TRUE
"_PACKAGE"
