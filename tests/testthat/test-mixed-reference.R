sleep_profile <- function(...) {
  testthat::skip_if_not_installed("lme4")
  pedigree_profile(Reaction ~ Days + (Days | Subject), lme4::sleepstudy, ...)
}

yield <- I(milk / 1000) ~ lact + log(dim) + (1 | herd)
correlation_of <- function(name) eval(bquote(~ cov2cor(.(as.name(name)))[1, 2]))

# Each takes the settings.
reference_cases <- list(
  sleep_ml = function(...) {
    sleep_profile(..., method = "ML", quantity = list(
      slope_var = ~ Subject[2, 2], cor = correlation_of("Subject"), "residual", "Days",
      slope_cv = ~ sqrt(Subject["Days", "Days"]) / Days
    ))
  },
  sleep_reml = function(...) {
    sleep_profile(..., quantity = c(slope_var = "Subject_Days", cor = "r_Subject", "residual"))
  },
  gryphon_direct_maternal = function(...) {
    study_profile(
      "gryphon", bwt ~ factor(sex) + (1 | genetic(animal, mother)) + (1 | byear), ...,
      quantity = list(direct = ~ genetic[1, 1], maternal = "genetic_mother", cor = "rg")
    )
  },
  gryphon_sexes = function(...) {
    formula <- bwt ~ factor(sex) + (0 + factor(sex) | genetic(animal)) + (1 | byear) + (1 | mother)
    study_profile("gryphon", formula, ..., residual = ~sex, quantity = list(
      cor = correlation_of("genetic"), ratio = ~ genetic[1, 1] / genetic[2, 2],
      residual1 = ~ residual[["1"]]
    ))
  },
  gryphon_evolvability_ml = function(...) {
    quantity <- list(evolvability = ~ genetic / `(Intercept)`^2, intercept = "(Intercept)")
    study_profile("gryphon", bwt ~ 1, ..., method = "ML", quantity = quantity)
  },
  gryphon_fixed = function(...) {
    evolvability <- function(p) p[["genetic"]] / p[["(Intercept)"]]^2
    quantity <- list(sex = ~`factor(sex)2`, evolvability = evolvability)
    study_profile("gryphon", bwt ~ factor(sex), ..., quantity = quantity)
  },
  dominance = function(...) {
    broad <- ~ (genetic + dominance) / (genetic + dominance + residual)
    quantity <- list("genetic", "dominance", H2 = broad)
    study_profile("dominance", y ~ sex + (1 | dominance(id)), "id", ..., quantity = quantity)
  },
  groups = function(...) study_profile("groups", y ~ sex, "id", ..., quantity = c("genetic", "h2")),
  milk_weights = function(...) {
    study_profile(
      "milk", yield, "id", ..., weights = dim / 305, quantity = c("genetic", "residual")
    )
  },
  milk_by_parity = function(...) {
    quantity <- list(ratio = ~ residual[1] / residual[2])
    study_profile("milk", yield, "id", ..., residual = ~ lact > 1, quantity = quantity)
  },
  milk_slope = function(...) {
    formula <- update(yield, ~ . + (1 + lact | genetic(id)))
    study_profile("milk", formula, "id", ..., quantity = c(slope_var = "genetic_lact", cor = "rg"))
  },
  wheat_4traits = function(...) {
    pedigree_correlation(
      cbind(env1, env2, env4, env5) ~ 1, shared_table("wheat", "phenotypes"), ...,
      K = read_grm(shared_path("data", "wheat", "wheat.grm.bin")), quantity = list(
        rg12 = "rg_env1_env2", rg34 = ~ cov2cor(genetic)[3, 4],
        leading_share = ~ eigen(genetic)$values[[1L]] / sum(diag(genetic))
      )
    )
  }
)

# On the others, the back end that suits less takes minutes, and runs only if PROFLIK_SLOW is set.
on_both <- c("sleep_ml", "sleep_reml", "gryphon_fixed", "gryphon_evolvability_ml", "dominance")

for (case in names(reference_cases)) {
  test_that(paste(case, "matches the reference"), {
    all <- case %in% on_both || nzchar(Sys.getenv("PROFLIK_SLOW"))
    for (backend in if (all) c("dense", "sparse") else "auto") {
      x <- expect_no_warning(reference_cases[[case]](control = no_curves(backend = backend)))
      expect_reference(x, case, "terms.csv")
    }
  })
}
