# A copy of a function that carries the variables and functions it takes from outside itself, as
# they are now. It then gives the same values after the workspace changes, and in another process.
# `also` names those that its code does not show, such as ones it finds through `eval()`.
snapshot <- function(fn, also = character()) {
  originals <- list()
  copies <- list()

  # Functions of one environment share one copy of it, which also ends the walk of recursive ones.
  copy_of <- function(original) {
    known <- Position(function(env) identical(env, original), originals)
    if (!is.na(known)) {
      return(copies[[known]])
    }
    originals <<- c(originals, original)
    copies <<- c(copies, new.env(parent = original))
    copies[[length(copies)]]
  }

  freeze <- function(value, also = character()) {
    if (typeof(value) != "closure" || isNamespace(environment(value))) {
      return(value)
    }
    original <- environment(value)
    copy <- copy_of(original)
    for (name in c(outside_names(value), also)) {
      if (exists(name, copy, inherits = FALSE) || !needs_copy(name, original)) next
      found <- get(name, original)
      # Taken before it is frozen, so that a function which calls itself finds its name done.
      copy[[name]] <- found
      copy[[name]] <- freeze(found)
    }
    environment(value) <- copy
    value
  }

  freeze(fn, also)
}

# The names that a function may take from outside. A name too many only costs a copy.
outside_names <- function(fn) {
  code <- body(fn)
  statements <- if (inherits(code, "{")) as.list(code) else list(code)
  read <- all.names(as.expression(as.list(formals(fn))))
  local <- c(names(formals(fn)), "", "...")
  for (statement in statements) {
    assigns <- inherits(statement, c("<-", "=")) && is.name(statement[[2L]])
    used <- all.names(if (assigns) statement[[3L]] else statement)
    read <- c(read, used[!used %in% local])
    if (assigns) local <- c(local, as.character(statement[[2L]]))
  }
  # all.names() skips the defaults of inner functions. codetools sees them, but is slow.
  if ("function" %in% read) read <- c(read, codetools::findGlobals(fn))
  setdiff(read, c(names(formals(fn)), "", "..."))
}

# Whether the variable that `name` finds from `env` may change, or be lost on saving.
needs_copy <- function(name, env) {
  if (!exists(name, env) || is_from_base(name, env)) {
    return(FALSE)
  }
  while (!exists(name, env, inherits = FALSE)) env <- parent.env(env)
  # An argument that was never given has no value to copy.
  value <- tryCatch(list(get(name, env)), error = function(condition) NULL)
  # What a namespace provides is fixed, and may be a compiled routine, which cannot be saved. This
  # package's own closures already hold their data, which a copy would save twice.
  !is.null(value) && !isNamespace(env) &&
    (is.function(value[[1L]]) || !identical(parent.env(env), topenv()))
}

# mget(), unlike get(), accepts an argument that was never given.
is_from_base <- function(name, env) {
  exists(name, baseenv()) && identical(mget(name, env, inherits = TRUE), mget(name, baseenv()))
}
