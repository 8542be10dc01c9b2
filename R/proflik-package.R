# The import loads Matrix, whose methods a saved result with a sparse design needs.

#' @keywords internal
#' @importFrom Matrix sparseMatrix
#' @useDynLib proflik, .registration = TRUE
"_PACKAGE"
