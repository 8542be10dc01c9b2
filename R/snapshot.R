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
    for (name in setdiff(c(codetools::findGlobals(value), also), "...")) {
      if (exists(name, copy, inherits = FALSE) || !needs_copy(name, original)) next
      found <- get(name, original)
      # Taken before it is frozen, so that a function which calls itself finds its name done.
      assign(name, found, copy)
      assign(name, freeze(found), copy)
    }
    environment(value) <- copy
    value
  }

  freeze(fn, also)
}

# Whether the variable that `name` finds from `env` may change, or be lost on saving.
needs_copy <- function(name, env) {
  while (!exists(name, env, inherits = FALSE)) {
    if (identical(env, emptyenv())) {
      return(FALSE)
    }
    env <- parent.env(env)
  }
  # What a namespace provides is fixed, and may be a compiled routine, which cannot be saved.
  if (isNamespace(env) || identical(env, baseenv())) {
    return(FALSE)
  }
  # An argument that was never given has no value to copy.
  value <- try(get(name, env), silent = TRUE)
  # This package's own closures already hold their data, which a copy would save twice.
  own <- identical(parent.env(env), topenv())
  !inherits(value, "try-error") && (is.function(value) || !own)
}
