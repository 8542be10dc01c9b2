# The names that a function may take from outside itself. A name too many only costs a copy.

# Code that calls one of these can reach a variable that it holds only as text or as an expression.
indirect_access <- c(
  "get", "get0", "mget", "exists", "do.call", "match.fun", "eval", "evalq", "globalenv",
  ".GlobalEnv"
)

# Generics whose methods are called without their name appearing in the code.
implicit_generics <- c("Math", "Ops", "Summary", "Complex", "length", "dim", "as.double")

# Text is taken for names only in short vectors. Longer ones are data.
most_names_in_text <- 100L

outside_names <- function(fn) {
  env <- environment(fn)
  names <- globals_in(fn)
  if (any(names %in% indirect_access)) {
    spelt <- spelt_names(c(as.list(formals(fn)), body(fn)))
    held <- spelt_names(lapply(union(names, spelt), value_in, env))
    names <- unique(c(names, spelt, held))
  }
  c(names, method_names(c(names, implicit_generics), env))
}

# Reading code takes longer than a small profile, and scripts profile one function many times.
code_read <- new.env(parent = emptyenv())
most_code_remembered <- 500L

globals_in <- function(fn) {
  if (is.null(code_read$names) || length(code_read$names) > most_code_remembered) {
    code_read$names <- utils::hashtab()
  }
  code <- list(formals(fn), body(fn))
  if (is.null(code_read$names[[code]])) {
    found <- globals::findGlobals(fn, baseenv(), attributes = FALSE, dotdotdot = "return")
    code_read$names[[code]] <- unique(sub("^[.][.][0-9]+$", "...", found))
  }
  code_read$names[[code]]
}

# Every symbol and piece of text in code, or in a list.
spelt_names <- function(value) {
  if (is.call(value) || is.expression(value) || is.list(value) && !is.object(value)) {
    return(unique(unlist(lapply(as.list(unclass(value)), spelt_names), use.names = FALSE)))
  }
  if (is.name(value) || is.character(value) && length(value) <= most_names_in_text) {
    text <- as.character(value)
    # R refuses to look up a name that is empty or very long.
    text[!is.na(text) & nchar(text, "bytes") %in% 1:256]
  }
}

# The user's functions that S3 dispatch could choose for the `generics`.
method_names <- function(generics, env) {
  found <- character()
  repeat {
    if (is_top_level(env) && !identical(env, globalenv())) break
    dotted <- grep(".", names(env), fixed = TRUE, value = TRUE)
    prefixes <- paste0(generics, ".")
    methods <- dotted[colSums(outer(prefixes, dotted, function(a, b) startsWith(b, a))) > 0]
    found <- c(found, Filter(function(name) is.function(value_in(name, env)[[1L]]), methods))
    if (identical(env, globalenv())) break
    env <- parent.env(env)
  }
  found
}
