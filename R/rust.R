# Calls a Rust entry point with the named arguments as its request. Rust never raises: it replies
# with a value, an error, or a jump that R began in a callback, which resumes here as itself.
call_rust <- function(entry, ..., progress = FALSE) {
  bar <- if (progress) progress_bar()
  on.exit(if (progress) bar$close())
  reply <- .Call(dontCheck(entry), list(..., progress = bar$update))
  if (!is.null(reply$jump)) {
    .Call(wrap__rs_resume, reply$jump)
  }
  if (!is.null(reply$error)) {
    raise_rust_error(reply$error)
  }
  reply$value
}

raise_rust_error <- function(error) {
  abort(error$kind, error$message, fields = list(point = error$point))
}
