#' @export
open_model.mixed_model <- function(model, control) {
  open_one_ratio(model, control)
}
