# Formulas in files, as R code. The code is built from the few calls that are listed here, so
# nothing that a file holds is ever run as R.

refuse_unsupported <- function(...) abort("file", "The file has ", ..., ", which is not supported.")

# In pairs, so that a long sum is not a deep one.
combined <- function(operator, codes, empty) {
  if (length(codes) < 2L) {
    return(if (length(codes) == 0L) empty else codes[[1L]])
  }
  first <- seq_len(length(codes) %/% 2L)
  call(operator, combined(operator, codes[first], empty), combined(operator, codes[-first], empty))
}

mathml_constants <- list(
  true = TRUE,
  false = FALSE,
  pi = pi,
  exponentiale = exp(1),
  infinity = Inf,
  notanumber = NaN
)
mathml_folds <- list(
  plus = list("+", 0),
  times = list("*", 1),
  and = list("&", TRUE),
  or = list("|", FALSE),
  xor = list("xor", FALSE),
  min = list("pmin", Inf),
  max = list("pmax", -Inf)
)
mathml_relations <- c(eq = "==", neq = "!=", lt = "<", leq = "<=", gt = ">", geq = ">=")
mathml_functions <- c(
  minus = "-",
  divide = "/",
  power = "^",
  not = "!",
  ln = "log",
  arcsin = "asin",
  arccos = "acos",
  arctan = "atan",
  arcsinh = "asinh",
  arccosh = "acosh",
  arctanh = "atanh",
  stats::setNames(
    nm = c(
      "exp",
      "abs",
      "floor",
      "ceiling",
      "factorial",
      "sin",
      "cos",
      "tan",
      "sinh",
      "cosh",
      "tanh"
    )
  )
)
mathml_reciprocals <- c(
  sec = "cos",
  csc = "sin",
  cot = "tan",
  sech = "cosh",
  csch = "sinh",
  coth = "tanh"
)

# `functions` are those that the file defines, each with its `arguments` and its `body`.
mathml_code <- function(node, functions, depth = 0L) {
  if (depth > most_in_code[["depth"]]) {
    abort("limit", "A formula of the file is nested too deeply.")
  }
  name <- xml2::xml_name(node)
  inner <- function(node) mathml_code(node, functions, depth + 1L)
  parts <- xml2::xml_children(node)
  switch(
    name,
    math = ,
    semantics = ,
    degree = ,
    logbase = ,
    otherwise = {
      if (length(parts) == 0L) refuse_unsupported("an empty formula") else inner(parts[[1L]])
    },
    ci = as.name(trimws(xml2::xml_text(node))),
    cn = mathml_number(node),
    csymbol = mathml_symbol(node),
    piecewise = Reduce(right = TRUE, init = NaN, x = parts, function(piece, rest) {
      if (xml2::xml_name(piece) == "otherwise") {
        return(inner(piece))
      }
      both <- lapply(xml2::xml_children(piece), inner)
      call("ifelse", both[[2L]], both[[1L]], rest)
    }),
    apply = mathml_call(
      parts[[1L]],
      stats::setNames(lapply(parts[-1L], inner), xml2::xml_name(parts[-1L])),
      functions
    ),
    if (name %in% names(mathml_constants)) {
      mathml_constants[[name]]
    } else {
      refuse_unsupported("MathML's <", name, ">")
    }
  )
}

mathml_number <- function(node) {
  parts <- trimws(xml2::xml_text(xml2::xml_find_all(node, "text()")))
  parts <- parts[nzchar(parts)]
  type <- xml2::xml_attr(node, "type", default = "real")
  value <- suppressWarnings(as.double(
    if (type == "e-notation") paste(parts, collapse = "e") else parts
  ))
  if (type == "rational") {
    value <- value[1L] / value[2L]
  }
  if (length(value) != 1L || is.na(value) || !xml2::xml_attr(node, "base") %in% c(NA, "10")) {
    refuse_unsupported("the number ", listing(xml2::xml_text(node)))
  }
  value
}

mathml_symbol <- function(node) {
  symbol <- basename(xml2::xml_attr(node, "definitionURL", default = ""))
  switch(
    symbol,
    time = quote(time),
    avogadro = 6.02214179e23,
    refuse_unsupported("the symbol ", listing(symbol))
  )
}

mathml_call <- function(head, parts, functions) {
  name <- xml2::xml_name(head)
  operands <- unname(parts[!names(parts) %in% c("degree", "logbase")])
  if (name == "csymbol") {
    mathml_symbol(head)
  }
  if (name == "ci") {
    return(call_of_file(trimws(xml2::xml_text(head)), operands, functions))
  }
  if (name %in% names(mathml_folds)) {
    return(combined(mathml_folds[[name]][[1L]], operands, mathml_folds[[name]][[2L]]))
  }
  if (name %in% names(mathml_relations)) {
    pairs <- Map(
      function(a, b) call(mathml_relations[[name]], a, b),
      utils::head(operands, -1L),
      operands[-1L]
    )
    return(combined("&", pairs, TRUE))
  }
  as_call <- function(head, ...) as.call(c(as.name(head), operands, ...))
  switch(
    name,
    root = if (is.null(parts$degree)) as_call("sqrt") else as_call("^", call("/", 1, parts$degree)),
    log = if (is.null(parts$logbase)) as_call("log10") else as_call("log", parts$logbase),
    if (name %in% names(mathml_functions)) {
      as_call(mathml_functions[[name]])
    } else if (name %in% names(mathml_reciprocals)) {
      call("/", 1, as_call(mathml_reciprocals[[name]]))
    } else {
      refuse_unsupported("MathML's <", name, ">")
    }
  )
}

call_of_file <- function(name, operands, functions) {
  fn <- functions[[name]]
  if (is.null(fn) || length(fn$arguments) != length(operands)) {
    abort(
      "file",
      "The file calls ",
      listing(name),
      " with ",
      counted(length(operands), "argument"),
      ", and defines no such function."
    )
  }
  code <- substituted(fn$body, stats::setNames(operands, fn$arguments))
  check_code_size(code)
  code
}

# What a formula in a table may call, and R's name for each.
text_functions <- c(
  stats::setNames(
    nm = c(
      "(",
      "+",
      "-",
      "*",
      "/",
      "^",
      "exp",
      "log",
      "log10",
      "log2",
      "sqrt",
      "abs",
      "sin",
      "cos",
      "tan",
      "asin",
      "acos",
      "atan",
      "sinh",
      "cosh",
      "tanh",
      "sign"
    )
  ),
  ln = "log",
  pow = "^",
  Abs = "abs",
  min = "pmin",
  max = "pmax",
  Min = "pmin",
  Max = "pmax"
)

# Every word is quoted before R parses it, so that none is one of R's own.
text_code <- function(text) {
  is_plain <- grepl("^[-+*/^(),.A-Za-z0-9_ ]+$", text)
  quoted <- gsub("(?<![\\w.])([A-Za-z_]\\w*)", "`\\1`", text, perl = TRUE)
  code <- if (is_plain) or_null(str2lang(quoted))
  if (is.null(code)) {
    abort("file", "The formula ", listing(text), " cannot be read.")
  }
  check_code_size(code)
  translated <- function(code) {
    if (!is.call(code)) {
      return(code)
    }
    name <- deparse1(code[[1L]], backtick = FALSE)
    if (!name %in% names(text_functions)) {
      refuse_unsupported("the function ", listing(name), " in ", listing(text))
    }
    as.call(c(as.name(text_functions[[name]]), lapply(as.list(code)[-1L], translated)))
  }
  translated(code)
}
