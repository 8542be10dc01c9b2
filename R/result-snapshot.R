# A copy of a function, or of a list that holds some, with the variables that it takes from outside
# itself as they are now. It then gives the same values after the workspace changes, and in another
# process. No reading of code finds all such variables, so R/result-stored-values.R checks a copy
# before it is used.
#
# Each environment that a function can see gets a mirror, and each variable goes to the mirror of
# the one that holds it. Functions that share a variable through `<<-` therefore still do.

# `done` holds the mirrors and copies made so far. Calls that share it share those.
snapshot <- function(value, done = utils::hashtab("address")) {
  # S4 generics and reference classes keep tables in their environments that must stay shared.
  if (isS4(value) && (is.function(value) || is.environment(value))) {
    return(value)
  }
  switch(typeof(value),
    closure = snapshot_function(value, done),
    environment = snapshot_environment(value, done),
    language = snapshot_formula(value, done),
    list = snapshot_attributes(snapshot_list(value, done), done),
    snapshot_attributes(value, done)
  )
}

# An environment with copies of what the `codes` take from `env`, other than the `given` variables.
snapshot_scope <- function(codes, given, env) {
  fn <- as.function(c(blank_formals(given), as.call(c(quote(list), unname(codes)))), env)
  environment(copy_user_part(list(user = list(fn)))$user[[1L]])
}

# The slots of an S4 object are attributes too.
snapshot_attributes <- function(value, done) {
  for (name in names(attributes(value))) {
    held <- attr(value, name, exact = TRUE)
    if (is.function(held)) attr(value, name) <- snapshot(held, done)
  }
  value
}

# A formula looks for its variables as a function does. Those of a fit's `terms` were read already.
snapshot_formula <- function(code, done) {
  env <- environment(code)
  if (is.environment(env) && !inherits(code, "terms")) {
    environment(code) <- mirror_of(env, done)
    copy_variables(unique(all.names(code)), env, done)
  }
  code
}

snapshot_list <- function(values, done) {
  if (inherits(values, "lik_profile")) {
    return(values)
  }
  # Unlike other lists, a data.table can be changed in place.
  if (inherits(values, "data.table")) {
    return(data.table::copy(values))
  }
  parts <- unclass(values)
  deep <- !vapply(parts, is.atomic, NA) | lengths(lapply(parts, attributes)) > 0L
  if (!any(deep)) {
    return(values)
  }
  parts[deep] <- lapply(parts[deep], snapshot, done)
  `oldClass<-`(parts, oldClass(values))
}

snapshot_function <- function(fn, done) {
  env <- environment(fn)
  if (is_top_level(env) && !identical(env, globalenv())) {
    return(fn)
  }
  if (is.null(done[[fn]])) {
    done[[fn]] <- `environment<-`(fn, mirror_of(env, done))
    copy_variables(outside_names(fn), env, done)
  }
  done[[fn]]
}

# An environment that is used as a container is copied whole.
snapshot_environment <- function(env, done) {
  if (is_top_level(env)) {
    return(env)
  }
  mirror <- mirror_of(env, done)
  attributes(mirror) <- attributes(env)
  for (name in names(env)) copy_variable(name, env, mirror, done)
  mirror
}

# Environments that are saved by name, not with their contents.
is_top_level <- function(env) {
  identical(env, globalenv()) || identical(env, baseenv()) || identical(env, emptyenv()) ||
    isNamespace(env) || !is.null(attached_package(env))
}

attached_package <- function(env) {
  name <- attr(env, "name", exact = TRUE)
  if (is.character(name) && isTRUE(startsWith(name, "package:"))) substring(name, 9L)
}

# What the mirror of a top-level environment lacks is found in that environment.
mirror_of <- function(env, done) {
  if (is.null(done[[env]])) {
    parent <- if (is_top_level(env)) env else mirror_of(parent.env(env), done)
    done[[env]] <- new.env(parent = parent)
  }
  done[[env]]
}

# Looks for `names` as R would from `env`, and copies each from where it is found.
copy_variables <- function(names, env, done) {
  mirror <- NULL
  past_frames <- FALSE
  while (length(names) > 0L && !identical(env, emptyenv())) {
    if (!past_frames) mirror <- mirror_of(env, done)
    past_frames <- past_frames || is_top_level(env)
    here <- vapply(names, exists, NA, envir = env, inherits = FALSE)
    for (name in names[here]) copy_variable(name, env, mirror, done)
    names <- names[!here]
    env <- parent.env(env)
  }
}

copy_variable <- function(name, env, mirror, done) {
  if (exists(name, mirror, inherits = FALSE)) {
    return()
  }
  package <- attached_package(env)
  if (identical(env, baseenv()) || isNamespace(env) || is_imports(env)) {
    # Code that names the workspace must reach the same variables as code that does not.
    if (name == ".GlobalEnv") mirror[[name]] <- mirror
    if (name == "globalenv") {
      holder <- list2env(list(workspace = mirror), parent = baseenv())
      mirror[[name]] <- as.function(list(quote(workspace)), holder)
    }
  } else if (!is.null(package)) {
    # Not a copy, which would hold the code of one version of the package.
    makeActiveBinding(name, as.function(list(call("::", package, name)), baseenv()), mirror)
  } else if (bindingIsActive(name, env)) {
    makeActiveBinding(name, function() NULL, mirror)
    makeActiveBinding(name, snapshot(activeBindingFunction(name, env), done), mirror)
  } else {
    copy_value(name, env, mirror, done)
  }
}

is_imports <- function(env) startsWith(environmentName(env), "imports:")

copy_value <- function(name, env, mirror, done) {
  found <- value_in(name, env)
  if (is.null(found)) {
    return()
  }
  # The name is taken first, so that a value which leads back to it finds it done.
  mirror[[name]] <- NULL
  found <- snapshot(found, done)
  mirror[[name]] <- if (name == "...") as_dots(found) else found[[1L]]
}

# A variable's value in a list, or NULL for an argument that was never given or cannot be evaluated.
value_in <- function(name, env) {
  tryCatch(eval(as.call(list(list, as.name(name))), env), error = no_value)
}

as_dots <- function(values) {
  frame_of <- function(...) {
    list(...)
    environment()
  }
  do.call(frame_of, values, quote = TRUE)[["..."]]
}

no_value <- function(condition) NULL
