#' Read a model in SBML
#'
#' Turns a file of the Systems Biology Markup Language, level 2 or 3, into the formulas of
#' [differential-equations]. Add the observations, and pass the list to [profile_lik()].
#'
#' A species is a concentration unless it has only substance units. Each parameter, compartment,
#' assignment rule and reaction rate is a named expression. One that is a plain number gives way to
#' a parameter in `start`, or a column of `data`, that has its name.
#'
#' Reactions, local parameters, rate and assignment rules, initial assignments, functions and events
#' are read. These are refused by name: algebraic rules, delays, priorities, constraints, fast
#' reactions, conversion factors, compartments that change, and packages that the file requires. So
#' is an event with `useValuesFromTriggerTime="false"` that reads what another may set at the same
#' moment. No formula of the file is run as R code, and no entity is fetched.
#'
#' @param path The file.
#' @return A list of formulas.
#' @seealso [read_petab()] for a model with its data.
#' @examplesIf requireNamespace("xml2", quietly = TRUE)
#' decay <- read_sbml(system.file("extdata", "decay", "model.xml", package = "proflik"))
#' decay
#' seen <- data.frame(time = 1:4, y = c(6.2, 3.5, 2.3, 1.3))
#' profile_lik(c(decay, y ~ dnorm(A, 0.1)), "k", start = c(k = 1), lower = 0, data = seen)
#' @export
read_sbml <- function(path) system_formulas(sbml_system(path))

need_package <- function(package, purpose) {
  if (!requireNamespace(package, quietly = TRUE)) {
    abort("file", purpose, " needs the package ", package, ".")
  }
}

system_formulas <- function(system) {
  two_sided <- function(left, right) stats::as.formula(call("~", left, right), baseenv())
  of_states <- function(head, codes) {
    unname(Map(
      function(name, code) two_sided(call(head, as.name(name)), code),
      names(codes),
      codes
    ))
  }
  of_event <- function(event) {
    left <- as.call(c(quote(when), event$trigger, if (event$at_start) list(at_start = TRUE)))
    two_sided(left, as.call(c(quote(list), event$values)))
  }
  c(
    of_states("d", system$rates),
    of_states("initial", system$initial),
    lapply(system$events, of_event),
    lapply(system$definitions, one_sided, baseenv())
  )
}

sbml_document <- function(path) {
  need_package("xml2", "Reading SBML")
  check_is_file(path)
  document <- tryCatch(
    xml2::read_xml(readBin(path, "raw", file.size(path)), options = c("NOBLANKS", "NONET")),
    error = function(error) abort("file", listing(path), " is not XML: ", conditionMessage(error))
  )
  if (xml2::xml_name(document) != "sbml" || !xml2::xml_attr(document, "level") %in% 2:3) {
    abort("file", listing(path), " is not SBML of level 2 or 3.")
  }
  if (grepl("<!ENTITY", as.character(document), fixed = TRUE)) {
    refuse_unsupported("XML entities")
  }
  document
}

# Elements by their names alone, whatever the namespace.
elements_at <- function(node, path) {
  steps <- sprintf("*[local-name() = '%s']", strsplit(path, "/", fixed = TRUE)[[1L]])
  xml2::xml_find_all(node, paste(steps, collapse = "/"), ns = character())
}

unsupported_in_sbml <- c(
  "an algebraic rule" = "//*[local-name() = 'algebraicRule']",
  "a delay" = "//*[local-name() = 'delay']",
  "an event's priority" = "//*[local-name() = 'priority']",
  "a constraint" = "//*[local-name() = 'constraint']",
  "a fast reaction" = "//*[@fast = 'true' or @fast = '1']",
  "a conversion factor" = "//*[@conversionFactor]"
)

is_set <- function(nodes, attribute, default = "false") {
  xml2::xml_attr(nodes, attribute, default = default) %in% c("true", "1")
}

by_attribute <- function(nodes, attribute, read) {
  stats::setNames(lapply(nodes, read), xml2::xml_attr(nodes, attribute))
}

number_in <- function(node, attribute) {
  text <- xml2::xml_attr(node, attribute)
  value <- suppressWarnings(as.double(text))
  if (!is.na(text) && is.na(value) && !is.nan(value)) {
    refuse_unsupported("the number ", listing(text))
  }
  if (!is.na(value)) value
}

sbml_system <- function(path) {
  document <- sbml_document(path)
  for (feature in names(unsupported_in_sbml)) {
    if (
      length(xml2::xml_find_all(document, unsupported_in_sbml[[feature]], ns = character())) > 0L
    ) {
      refuse_unsupported(feature)
    }
  }
  check_packages_unused(document)
  all <- function(path) elements_at(document, paste0("model/", path))
  functions <- sbml_functions(all("listOfFunctionDefinitions/functionDefinition"))
  math <- function(node) {
    found <- elements_at(node, "math")
    if (length(found) == 0L) {
      refuse_unsupported("<", xml2::xml_name(node), "> without a formula")
    }
    mathml_code(found[[1L]], functions)
  }
  species <- all("listOfSpecies/species")
  sizes <- by_attribute(all("listOfCompartments/compartment"), "id", function(node) {
    number_in(node, "size")
  })
  values <- c(
    sizes,
    by_attribute(all("listOfParameters/parameter"), "id", function(node) number_in(node, "value")),
    by_attribute(species, "id", species_value),
    stoichiometries(all("listOfReactions/reaction"))
  )
  if ("time" %in% names(values)) {
    refuse_unsupported("a symbol of its own named `time`")
  }
  assigned <- by_attribute(all("listOfInitialAssignments/initialAssignment"), "symbol", math)
  ruled <- by_attribute(all("listOfRules/assignmentRule"), "variable", math)
  reactions <- sbml_reactions(all("listOfReactions/reaction"), species, math)
  rates <- c(reactions$changes, by_attribute(all("listOfRules/rateRule"), "variable", math))
  events <- lapply(all("listOfEvents/event"), sbml_event, math)
  set <- c(names(assigned), names(ruled), names(rates), unlist(lapply(events, assigned_names)))
  if (!base::all(set %in% names(values))) {
    abort("file", "The file sets the undefined symbol ", listing(setdiff(set, names(values))), ".")
  }
  values[names(assigned)] <- assigned
  system <- sbml_states(Filter(Negate(is.null), values), rates, c(ruled, reactions$rates), events)
  changing <- intersect(names(sizes), moving_names(system))
  if (length(changing) > 0L) {
    refuse_unsupported("a compartment that changes, ", listing(changing))
  }
  check_symbols_defined(system_codes(system), c(names(values), defined_names(system)))
  check_events_apart(system)
  c(system, list(symbols = names(values)))
}

# Some tools declare a package that they do not use, or use only for ports, which change nothing.
check_packages_unused <- function(document) {
  spaces <- xml2::xml_ns(document)
  for (prefix in names(spaces)) {
    find <- function(path) xml2::xml_find_all(document, path, ns = c(package = spaces[[prefix]]))
    is_required <- any(xml2::xml_text(find("/*/@package:required")) %in% c("true", "1"))
    if (is_required && !all(xml2::xml_name(find("//package:*")) %in% c("listOfPorts", "port"))) {
      refuse_unsupported("elements of the package ", listing(prefix))
    }
  }
}

system_codes <- function(system) c(equation_codes(system), unname(system$definitions))

check_symbols_defined <- function(codes, known) {
  unknown <- setdiff(variables_of(codes), c(known, "time"))
  if (length(unknown) > 0L) {
    abort("file", "A formula uses ", listing(unknown), ", which the files do not define.")
  }
}

sbml_functions <- function(nodes) {
  functions <- list()
  for (node in nodes) {
    parts <- xml2::xml_children(c(
      elements_at(node, "math/lambda"),
      elements_at(node, "math/semantics/lambda")
    )[[1L]])
    is_argument <- xml2::xml_name(parts) == "bvar"
    functions[[xml2::xml_attr(node, "id")]] <- list(
      arguments = trimws(xml2::xml_text(parts[is_argument])),
      body = mathml_code(parts[!is_argument][[1L]], functions)
    )
  }
  functions
}

# In the units that the species' symbol has.
species_value <- function(node) {
  size <- as.name(xml2::xml_attr(node, "compartment"))
  amount <- number_in(node, "initialAmount")
  concentration <- number_in(node, "initialConcentration")
  if (counts_substance(node)) {
    if (is.null(concentration)) amount else call("*", concentration, size)
  } else {
    if (is.null(amount)) concentration else call("/", amount, size)
  }
}

counts_substance <- function(species) is_set(species, "hasOnlySubstanceUnits")

# The `rates` of the reactions, and the `changes` that they make in species.
sbml_reactions <- function(nodes, species, math) {
  rate_of <- function(node) {
    law <- elements_at(node, "kineticLaw")
    if (length(law) == 0L) {
      refuse_unsupported("a reaction without a kinetic law, ", listing(xml2::xml_attr(node, "id")))
    }
    locals <- c(
      elements_at(law, "listOfParameters/parameter"),
      elements_at(law, "listOfLocalParameters/localParameter")
    )
    values <- lapply(locals, function(local) c(number_in(local, "value"), NaN)[[1L]])
    substituted(math(law[[1L]]), stats::setNames(values, vapply(locals, xml2::xml_attr, "", "id")))
  }
  flows <- function(node, side) {
    by_attribute(
      elements_at(node, paste0(side, "/speciesReference")),
      "species",
      function(reference) {
        count <- stoichiometry(reference, math)
        flow <- as.name(xml2::xml_attr(node, "id"))
        if (!identical(count, 1)) {
          flow <- call("*", count, flow)
        }
        if (side == "listOfReactants") call("-", flow) else flow
      }
    )
  }
  all <- unlist(
    lapply(nodes, function(node) c(flows(node, "listOfReactants"), flows(node, "listOfProducts"))),
    FALSE
  )
  is_reacting <- xml2::xml_attr(species, "id") %in%
    names(all) &
    !is_set(species, "boundaryCondition") &
    !is_set(species, "constant")
  changes <- by_attribute(species[is_reacting], "id", function(node) {
    total <- combined("+", unname(all[names(all) == xml2::xml_attr(node, "id")]), 0)
    if (counts_substance(node)) {
      total
    } else {
      call("/", total, as.name(xml2::xml_attr(node, "compartment")))
    }
  })
  list(rates = by_attribute(nodes, "id", rate_of), changes = changes)
}

stoichiometry <- function(reference, math) {
  formula <- elements_at(reference, "stoichiometryMath")
  id <- xml2::xml_attr(reference, "id")
  if (length(formula) > 0L) {
    return(math(formula[[1L]]))
  }
  if (is.na(id)) stated_stoichiometry(reference) else as.name(id)
}

stated_stoichiometry <- function(reference) c(number_in(reference, "stoichiometry"), 1)[[1L]]

# One with an id is a symbol like a parameter, which formulas may read and set.
stoichiometries <- function(reactions) {
  path <- "*/*[local-name() = 'speciesReference'][@id][not(*[local-name() = 'stoichiometryMath'])]"
  by_attribute(xml2::xml_find_all(reactions, path, ns = character()), "id", stated_stoichiometry)
}

sbml_event <- function(node, math) {
  trigger <- elements_at(node, "trigger")
  if (length(trigger) == 0L) {
    refuse_unsupported("an event without a trigger")
  }
  list(
    trigger = math(trigger[[1L]]),
    at_start = !is_set(trigger, "initialValue", "true"),
    reads_late = !is_set(node, "useValuesFromTriggerTime", "true"),
    values = by_attribute(
      elements_at(node, "listOfEventAssignments/eventAssignment"),
      "variable",
      math
    )
  )
}

assigned_names <- function(event) names(event$values)

# The solver computes the values of all events of one moment before it assigns any.
check_events_apart <- function(system) {
  events <- system$events
  times <- vapply(events, function(event) stated_time(event$trigger), 0)
  for (k in which(vapply(events, `[[`, NA, "reads_late"))) {
    named <- system$definitions[in_order(system$definitions, variables_of(events[[k]]$values))]
    others <- events[setdiff(which(!(times != times[[k]]) %in% TRUE), k)]
    shared <- intersect(
      variables_of(c(events[[k]]$values, named)),
      unlist(lapply(others, assigned_names))
    )
    if (length(shared) > 0L) {
      abort(
        "file",
        "An event with useValuesFromTriggerTime=\"false\" reads ", listing(shared),
        ", which another may set at the same moment. That is not supported. Join them in one ",
        "event, or write \"true\" if they never coincide."
      )
    }
  }
}

# The number in a trigger such as `time >= 2`, or else NA.
stated_time <- function(trigger) {
  is_stated <- is_call_to(trigger, c(">", ">=", "==")) &&
    identical(trigger[[2L]], quote(time)) &&
    is.numeric(trigger[[3L]])
  if (is_stated) max(trigger[[3L]], 0) else NA_real_
}

# The states, and the named expressions that change with them or with the time.
moving_names <- function(system) {
  moving <- c("time", names(system$rates))
  for (name in in_order(system$definitions, names(system$definitions))) {
    if (any(all.vars(system$definitions[[name]]) %in% moving)) moving <- c(moving, name)
  }
  moving
}

# A constant is a state too if an event sets it, or if its initial assignment reads what changes.
sbml_states <- function(values, rates, ruled, events) {
  events <- Filter(function(event) length(event$values) > 0L, events)
  held <- unlist(lapply(events, assigned_names))
  values <- values[setdiff(names(values), names(ruled))]
  repeat {
    rates[setdiff(held, names(rates))] <- list(0)
    is_state <- names(values) %in% names(rates)
    system <- list(
      rates = rates,
      initial = values[is_state],
      definitions = c(values[!is_state], ruled),
      events = events
    )
    held <- setdiff(moving_names(system), c("time", names(rates), names(ruled)))
    if (length(held) == 0L) {
      return(system)
    }
    held <- held[[1L]]
  }
}
