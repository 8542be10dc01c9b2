# SBML and PEtab files.

test_that("every case of PEtab's test suite has its log-likelihood", {
  skip_without_petab()
  cases <- list.dirs(shared_path("data", "petab", "suite"), recursive = FALSE)
  expect_length(cases, 20L)
  for (case in cases) {
    file <- function(ending) file.path(case, paste0("_", basename(case), ending))
    expect_equal(
      loglik_at(read_petab(file(".yaml"))),
      yaml::read_yaml(file("_solution.yaml"))$llh,
      tolerance = 1e-9
    )
  }
})

test_that("the published problems have their log-likelihoods, and the scores of differences", {
  answers <- read.csv(shared_path("problems", "petab.csv"))
  for (k in seq_len(nrow(answers))) {
    model <- petab_problem(answers$problem[[k]])
    expect_length(model$parameters, answers$parameters[[k]])
    likelihood <- in_rust(model)
    logs <- function(change) likelihood$loglik(model$start * exp(change - 1e-4))
    exact <- likelihood$gradient(model$start * exp(-1e-4)) * model$start * exp(-1e-4)
    # Crauste's likelihood bends within a millionth of each parameter, so the step follows the
    # slope.
    steps <- pmin(1e-6, 1e-7 / abs(exact))
    slope <- function(j) {
      diff(vapply(c(-1, 1) * steps[[j]], function(h) logs(h * (seq_along(exact) == j)), 0)) / 2
    }
    slopes <- vapply(seq_along(exact), slope, 0) / unname(steps)
    if (startsWith(answers$problem[[k]], "Crauste")) {
      # Its slopes are small beside that bend, so their errors are measured in standard errors.
      bends <- diag(likelihood$information(model$start)) * model$start^2
      expect_lt(max(abs(exact - slopes) / sqrt(bends)), 1e-3)
    } else {
      expect_equal(unname(exact), slopes, tolerance = 1e-4, label = answers$problem[[k]])
    }
    # That answer gives the control group the virus too, against the problem's table of conditions.
    if (startsWith(answers$problem[[k]], "Liu")) {
      model$user$data$.petab1[] <- 1e9
    }
    expect_lt(abs(loglik_at(model) - answers$loglik[[k]]), 1e-5)
  }
})

test_that("a condition overrides an initial assignment, as in the problem's own simulations", {
  name <- "Liu_IFACPapersOnLine2025"
  model <- petab_problem(name)
  simulated <- read.delim(shared_path(
    "data",
    "petab",
    "models",
    name,
    paste0("simulatedData_", name, ".tsv")
  ))
  new <- new_rows_of(model, data.frame(id = simulated$simulationConditionId, time = simulated$time))
  expect_close(
    function_at_new_rows(model, quote(tumor_num), new)(model$start),
    simulated$simulation,
    1e-6
  )
})

test_that("Armistead's problem gives the best known sets", {
  skip_on_cran()
  model <- petab_problem("Armistead_CellDeathDis2024")
  quantities <- list(
    "k00",
    "k3",
    "k4",
    "alpha_cer",
    "k_d",
    "k2",
    cv_Sphinga = "sd_Sphinga_obs",
    cv_S1P = "sd_S1P_obs",
    flux_ratio = ~ at(k2 * Sphingo / (k0 * Sphinga), 1)
  )
  expect_kinetic_answers(profile_lik(model, quantities), "armistead", 1e-4, 1e-4)
})

# A copy of the package's example, with a `text` of one file replaced.
changed_problem <- function(file, text, replacement) {
  skip_without_petab()
  folder <- withr::local_tempdir(.local_envir = parent.frame())
  file.copy(
    list.files(system.file("extdata", "decay", package = "proflik"), full.names = TRUE),
    folder
  )
  path <- file.path(folder, file)
  writeLines(gsub(text, replacement, readLines(path), fixed = TRUE), path)
  file.path(folder, "problem.yaml")
}

decay_rows <- data.frame(
  first = rep(c(5, 10), each = 3L),
  time = c(1, 2, 4),
  y = c(2.1, 3, 4.4, 3.8, 6.5, 8.5)
)

test_that("Laplace noise, transformations and a steady state give their closed forms", {
  means <- with(decay_rows, first * -expm1(-0.4 * time))
  noisy <- function(more) {
    path <- changed_problem(
      "observables.tsv",
      "noiseFormula",
      "noiseFormula\tnoiseDistribution\tobservableTransformation"
    )
    table <- file.path(dirname(path), "observables.tsv")
    writeLines(paste0(readLines(table), c("", more)), table)
    loglik_at(read_petab(path))
  }
  laplace <- function(miss) sum(-abs(miss) / 0.3 - log(0.6))
  expect_close(noisy("\tlaplace\tlin"), laplace(decay_rows$y - means), 1e-10)
  expect_close(
    noisy("\tlaplace\tlog10"),
    laplace(log10(decay_rows$y / means)) - sum(log(decay_rows$y * log(10))),
    1e-10
  )
  steady <- read_petab(changed_problem("measurements.tsv", "\t4\t", "\tinf\t"))
  expect_close(
    loglik_at(steady),
    sum(dnorm(decay_rows$y, replace(means, c(3L, 6L), c(5, 10)), 0.3, TRUE)),
    1e-9
  )
})

test_that("functions, local parameters, amounts and events of SBML are read", {
  math <- function(...) paste0("<math xmlns='http://www.w3.org/1998/Math/MathML'>", ..., "</math>")
  time <- "<csymbol definitionURL='http://www.sbml.org/sbml/symbols/time'>t</csymbol>"
  path <- withr::local_tempfile(
    lines = c(
      "<sbml xmlns='http://www.sbml.org/sbml/level3/version1/core' level='3' version='1'><model>",
      "<listOfFunctionDefinitions><functionDefinition id='twice'>",
      math(
        "<lambda><bvar><ci>k</ci></bvar><apply><times/>",
        "<cn type='rational'>4<sep/>2</cn><ci>k</ci></apply></lambda>"
      ),
      "</functionDefinition></listOfFunctionDefinitions>",
      "<listOfCompartments><compartment id='cell' size='4'/></listOfCompartments><listOfSpecies>",
      "<species id='A' compartment='cell' initialAmount='8'/>",
      "<species id='B' compartment='cell' initialConcentration='1' hasOnlySubstanceUnits='true'/>",
      "</listOfSpecies>",
      "<listOfParameters><parameter id='k' value='9'/>",
      "<parameter id='on' value='1' constant='false'/></listOfParameters>",
      "<listOfReactions><reaction id='flow'><listOfReactants>",
      "<speciesReference species='A' stoichiometry='1'/>",
      "</listOfReactants><listOfProducts><speciesReference species='B' stoichiometry='3'/>",
      "</listOfProducts><kineticLaw>",
      math("<apply><times/><apply><ci>twice</ci><ci>A</ci></apply><ci>k</ci><ci>on</ci></apply>"),
      "<listOfLocalParameters><localParameter id='k' value='1'/></listOfLocalParameters>",
      "</kineticLaw></reaction></listOfReactions>",
      "<listOfEvents><event><trigger initialValue='true'>",
      math("<apply><geq/>", time, "<cn>2</cn></apply>"),
      "</trigger><listOfEventAssignments><eventAssignment variable='on'>",
      math("<cn>0</cn>"),
      "</eventAssignment></listOfEventAssignments></event></listOfEvents></model></sbml>"
    )
  )
  skip_without_petab()
  model <- as_lik_model(
    c(read_sbml(path), y ~ dnorm(B, s)),
    c(s = 1),
    data = list(time = c(1, 5), y = c(0, 0))
  )
  expect_close(loglik_at(model), sum(dnorm(4 + 24 * -expm1(-c(1, 2) / 2), log = TRUE)), 1e-8)
})

test_that("what is not supported is refused by name, and no formula is run", {
  refused <- function(message, ...) {
    expect_refusal(read_petab(changed_problem(...)), "file", message)
  }
  refused("version 2", "problem.yaml", "format_version: 1", "format_version: 2.0.0")
  refused(
    "algebraic rule",
    "model.xml",
    "</model>",
    "<listOfRules><algebraicRule/></listOfRules></model>"
  )
  delay <- paste0(
    "<apply><csymbol definitionURL='http://www.sbml.org/sbml/symbols/delay'/>",
    "<ci>A</ci><cn>1</cn></apply>"
  )
  refused("delay", "model.xml", "<ci>A</ci>", delay)
  refused("fast reaction", "model.xml", "reversible=", "fast='true' reversible=")
  refused(
    "entities",
    "model.xml",
    "<sbml ",
    "<!DOCTYPE sbml [<!ENTITY x SYSTEM 'absent.txt'>]><sbml "
  )
  refused("prior for \"k\"", "parameters.tsv", "parameterScale", "objectivePriorType")
  refused("the function \"quit\"", "observables.tsv", "\tB\t", "\tquit(B)\t")
  refused("cannot be read", "observables.tsv", "\tB\t", "\tB; k <- 1\t")
  refused(
    "\"letters\", which the files do not define",
    "observables.tsv",
    "\tB\t",
    "\tB * letters\t"
  )
  refused("calls \"system\"", "model.xml", "<ci>A</ci>", "<apply><ci>system</ci><ci>A</ci></apply>")
  refused("unknown condition \"high\"", "conditions.tsv", "high", "tall")
  refused("between tabs", "measurements.tsv", "\t", ",")
  refused("\"6,5\" in row 5", "measurements.tsv", "6.5", "6,5")
})

# The same problem with one more change.
changed_again <- function(path, file, text, replacement) {
  file <- file.path(dirname(path), file)
  writeLines(gsub(text, replacement, readLines(file), fixed = TRUE), file)
  path
}

decay_loglik <- function(means) sum(dnorm(decay_rows$y, means, 0.3, TRUE))

test_that("no value in a PEtab table is dropped or changed in silence", {
  refused <- function(message, ...) {
    expect_refusal(read_petab(changed_problem(...)), "file", message)
  }
  refused("conditions set \"a\".*has \"A\"", "conditions.tsv", "\tA", "\ta")
  refused("table sets \"K\".*has \"k\"", "parameters.tsv", "k\tlog10", "K\tlog10")
  refused("table estimates", "conditions.tsv", "\tA", "\tk")
  refused("neither 0 nor 1", "parameters.tsv", "0.4\t1", "0.4\t2")
  path <- changed_problem("parameters.tsv", "\t0.4\t", "\t40\t")
  expect_warning(read_petab(path), "\"k\" is outside", class = "proflik_warning_file")
  path <- changed_problem("parameters.tsv", "k", "k")
  table <- file.path(dirname(path), "conditions.tsv")
  bytes <- readBin(table, "raw", 1000L)
  writeBin(append(bytes, as.raw(0L), 12L), table)
  expect_refusal(read_petab(path), "file", "NUL")
  table <- file.path(dirname(path), "measurements.tsv")
  writeLines(readLines(table)[[1L]], table)
  expect_no_warning(expect_refusal(read_petab(path), "file", "no rows"))
  for (name in c("SS", "ID")) {
    path <- changed_problem("parameters.tsv", "0.3\t1", paste0("0.3\t1\n", name, "\tlin\t\t\t2\t0"))
    changed_again(path, "observables.tsv", "\tB\t", paste0("\tB * ", name, "\t"))
    means <- with(decay_rows, 2 * first * -expm1(-0.4 * time))
    expect_close(loglik_at(read_petab(path)), decay_loglik(means), 1e-10)
  }
})

mathml <- function(...) paste0("<math xmlns='http://www.w3.org/1998/Math/MathML'>", ..., "</math>")

sbml_list <- function(kind, ...) paste0("<listOf", kind, "s>", ..., "</listOf", kind, "s></model>")

event_after <- function(time, variable, value, attribute = "") {
  paste0(
    "<event ", attribute, "><trigger>",
    mathml(
      "<apply><gt/><csymbol definitionURL='http://www.sbml.org/sbml/symbols/time'/><cn>", time,
      "</cn></apply>"
    ),
    "</trigger><listOfEventAssignments><eventAssignment variable='", variable, "'>", mathml(value),
    "</eventAssignment></listOfEventAssignments></event>"
  )
}

test_that("a stoichiometry's id is a symbol like any other", {
  expect_product <- function(text, replacement, means) {
    path <- changed_problem("model.xml", "species=\"B\"", "species='B' id='n' stoichiometry='2'")
    model <- read_petab(changed_again(path, "model.xml", text, replacement))
    expect_close(loglik_at(model), decay_loglik(decay_rows$first * means), 1e-8)
  }
  t <- decay_rows$time
  expect_product("<ci>k</ci>", "<ci>k</ci><ci>n</ci>", -2 * expm1(-0.8 * t))
  expect_product(
    "</model>",
    sbml_list("Event", event_after(1.5, "n", "<cn>0</cn>")),
    -2 * expm1(-0.4 * pmin(t, 1.5))
  )
  rule <- function(name) {
    sbml_list("Rule", "<rateRule variable='", name, "'>", mathml("<cn>1</cn>"), "</rateRule>")
  }
  expect_product("</model>", rule("n"), 4.5 - (4.5 + t) * exp(-0.4 * t))
  expect_refusal(expect_product("</model>", rule("N"), 0), "file", "undefined symbol \"N\"")
})

test_that("a piecewise initial assignment is a constant, which follows the condition", {
  assignment <- function(symbol) {
    sbml_list(
      "InitialAssignment",
      "<initialAssignment symbol='", symbol, "'>",
      mathml(
        "<piecewise><piece><ci>u</ci><apply><gt/><ci>u</ci><cn>0</cn></apply></piece>",
        "<otherwise><cn>0</cn></otherwise></piecewise>"
      ),
      "</initialAssignment>"
    )
  }
  for (symbol in c("cell", "w")) {
    path <- changed_problem("model.xml", "</model>", assignment(symbol))
    more <- "<listOfParameters><parameter id='u'/><parameter id='w'/>"
    changed_again(path, "model.xml", "<listOfParameters>", more)
    changed_again(path, "observables.tsv", "\tB\t", paste0("\tA + ", symbol, "\t"))
    changed_again(path, "conditions.tsv", "\tA", "\tu\nbefore\t1")
    changed_again(path, "measurements.tsv", "Parameters", "Parameters\tpreequilibrationConditionId")
    changed_again(path, "measurements.tsv", "\tnoise", "\tnoise\tbefore")
    changed_again(path, "measurements.tsv", "noise\tbeforeParameters", "noiseParameters")
    expect_close(loglik_at(read_petab(path)), decay_loglik(decay_rows$first), 1e-8)
  }
})

test_that("events that read each other's values are read only if they cannot coincide", {
  loglik <- function(times) {
    more <- "<apply><plus/><ci>B</ci><cn>1</cn></apply>"
    events <- vapply(times, event_after, "", "B", more, "useValuesFromTriggerTime='false'")
    events <- sbml_list("Event", paste(events, collapse = ""))
    loglik_at(read_petab(changed_problem("model.xml", "</model>", events)))
  }
  means <- with(decay_rows, first * -expm1(-0.4 * time) + (time > 1.5) + (time > 3))
  expect_close(loglik(c(1.5, 3)), decay_loglik(means), 1e-8)
  expect_refusal(loglik(c(3, 3)), "file", "useValuesFromTriggerTime")
})
