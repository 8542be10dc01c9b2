# `fn`, which is not called again for any of the last `capacity` values of the parameters that it
# `uses`. Two tables take turns, so that old values go without an account of their order.
#' @importFrom utils gethash hashtab sethash
memoised <- function(fn, uses, capacity) {
  force(fn)
  force(uses)
  force(capacity)
  recent <- hashtab()
  older <- hashtab()
  count <- 0L
  function(parameters, ...) {
    key <- parameters[uses]
    value <- gethash(recent, key)
    if (is.null(value)) {
      value <- gethash(older, key)
      if (is.null(value)) value <- fn(parameters, ...)
      if (count == capacity) {
        older <<- recent
        recent <<- hashtab()
        count <<- 0L
      }
      sethash(recent, key, value)
      count <<- count + 1L
    }
    value
  }
}
