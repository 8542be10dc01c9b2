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

# R's own limit, in bytes.
longest_name <- 10000L

outside_names <- function(fn) {
  env <- environment(fn)
  code <- names_in_code(fn)
  names <- code$globals
  if (any(names %in% indirect_access)) {
    held <- spelt_names(lapply(union(names, code$spelt), value_in, env))
    names <- unique(c(names, code$spelt, held))
  }
  c(names, functions_implied(c(names, implicit_generics), code$spelt, env))
}

# Reading code takes as long as a small profile, and scripts profile one function many times.
code_read <- new.env(parent = emptyenv())
most_code_remembered <- 500L

# The `globals` of a function, and every name that is `spelt` in it.
names_in_code <- function(fn) {
  if (is.null(code_read$names) || length(code_read$names) > most_code_remembered) {
    code_read$names <- utils::hashtab()
  }
  code <- list(as.list(formals(fn)), body(fn))
  if (is.null(code_read$names[[code]])) {
    spelt <- setdiff(spelt_names(code), c(names(formals(fn)), assigned_in(fn)))
    code_read$names[[code]] <- list(globals = global_names(fn), spelt = spelt)
  }
  code_read$names[[code]]
}

global_names <- function(fn) {
  find <- function(method) {
    globals::findGlobals(fn, baseenv(), attributes = FALSE, dotdotdot = "return", method = method)
  }
  found <- find("ordered")
  # That method takes a variable for local even if only one branch assigns it.
  if (any(c("if", "switch") %in% found)) {
    found <- c(found, setdiff(find("liberal"), assigned_in(fn)))
  }
  unique(sub("^[.][.][0-9]+$", "...", found))
}

# The variables that a function assigns outside any branch.
assigned_in <- function(fn) {
  statements <- if (inherits(body(fn), "{")) as.list(body(fn))
  assigns <- function(statement) inherits(statement, c("<-", "=")) && is.name(statement[[2L]])
  vapply(Filter(assigns, statements), function(statement) as.character(statement[[2L]]), "")
}

# Every symbol in code or in a list, and every piece of text with the words in it.
spelt_names <- function(value) {
  if (is.call(value) || is.expression(value) || is.list(value) && !is.object(value)) {
    return(unique(unlist(lapply(as.list(unclass(value)), spelt_names), use.names = FALSE)))
  }
  if (is.name(value)) setdiff(as.character(value), "") else if (is.character(value)) words_in(value)
}

words_in <- function(text) {
  if (length(text) <= most_names_in_text) {
    text <- text[!is.na(text) & validEnc(text) & nchar(text, "bytes") <= longest_name]
    setdiff(c(text, unlist(strsplit(text, "[^[:alnum:]._]+"))), "")
  }
}

# The user's functions that S3 dispatch could choose for the `generics`, or that are `spelt` as
# text, as in `sapply(x, "f")`.
functions_implied <- function(generics, spelt, env) {
  found <- character()
  while (!is_top_level(env) || identical(env, globalenv())) {
    names <- names(env)
    dotted <- grep(".", names, fixed = TRUE, value = TRUE)
    methods <- if (length(dotted) > 0L) {
      unlist(lapply(paste0(generics, "."), function(start) dotted[startsWith(dotted, start)]))
    }
    candidates <- c(methods, setdiff(spelt[spelt %in% names], generics))
    found <- c(found, Filter(function(name) is.function(value_in(name, env)[[1L]]), candidates))
    if (identical(env, globalenv())) break
    env <- parent.env(env)
  }
  found
}
