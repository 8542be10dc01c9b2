# The rows of bench/everything.R: what is timed, on which input, and its nearest peer. The first
# word of a name is the function or method that the row covers.

job <- function(run, peer = NULL) list(run = substitute(run), peer = substitute(peer))

drawn <- function(plot) withr::with_pdf(NULL, print(plot))

jobs <- list(
  "as_lik_model.function" = job(
    profile_lik(function(p) -weibull(p[[1L]], p[[2L]]), start = c(a = 1, b = 1), lower = 0),
    bbmle::confint(mle2_fit, quietly = TRUE)
  ),
  "as_lik_model.formula" = job(
    profile_lik(emax, start = emax_start, lower = c(half = 0, sd = 0), data = rows),
    bbmle::confint(bbmle::mle2(emax, as.list(emax_start), data = rows), quietly = TRUE)
  ),
  "profile_lik band" = job(
    profile_lik(nls_fit, ~ base + top * new_rows$dose / (half + new_rows$dose))
  ),
  "as_lik_model.lm" = job(profile_lik(lm_fit), confint(update(lm_fit, data = rows))),
  "as_lik_model.glm" = job(profile_lik(glm_fit), confint(glm_fit)),
  "as_lik_model.nls" = job(profile_lik(nls_fit), confint(nls_fit)),
  "as_lik_model.mle" = job(profile_lik(mle_fit), stats4::confint(mle_fit)),
  "as_lik_model.mle2" = job(profile_lik(mle2_fit), bbmle::confint(mle2_fit, quietly = TRUE)),
  "as_lik_model.lik_model" = job(as_lik_model(x_glm$model)),
  "as_lik_model.negbin" = job(profile_lik(negbin_fit), confint(negbin_fit)),
  "as_lik_model.polr" = job(profile_lik(polr_fit), confint(polr_fit)),
  "as_lik_model.clm" = job(profile_lik(clm_fit), confint(clm_fit)),
  "as_lik_model.clmm" = job(profile_lik(clmm_fit)),
  "as_lik_model.multinom" = job(profile_lik(multinom_fit)),
  "as_lik_model.zeroinfl" = job(profile_lik(zeroinfl_fit)),
  "as_lik_model.survreg" = job(profile_lik(survreg_fit)),
  "as_lik_model.coxph" = job(profile_lik(coxph_fit)),
  "as_lik_model.fitdist" = job(profile_lik(fitdist_fit)),
  "as_lik_model.maxLik" = job(profile_lik(maxlik_fit)),
  "as_lik_model.rma" = job(profile_lik(rma_fit), confint(rma_fit, type = "PL")),
  "as_lik_model.rma.mv" = job(profile_lik(rma_mv_fit, control = one)),
  "as_lik_model.drc" = job(profile_lik(drm_fit)),
  "as_lik_model.gls" = job(profile_lik(gls_fit)),
  "as_lik_model.gnls" = job(profile_lik(gnls_fit)),
  "as_lik_model.lme" = job(profile_lik(lme_fit, control = one)),
  "as_lik_model.nlme" = job(profile_lik(nlme_fit)),
  "as_lik_model.lmerMod" = job(profile_lik(lmer_fit, control = one), profile(lmer_fit)),
  # lme4 stops when it profiles this fit. bench/fitted-classes.R has others that it can do.
  "as_lik_model.glmerMod" = job(profile_lik(glmer_fit)),
  "as_lik_model.glmmTMB" = job(profile_lik(glmmtmb_fit), profile(glmmtmb_fit)),

  "profile_lik kinetics" = job(
    profile_lik(by_mouth, "CL", kinetic_start, kinetic_lower, data = course, control = one),
    bbmle::confint(bbmle::profile(by_solver(course), 2L))
  ),
  "profile_lik peak" = job(update(x_kinetic, quantity = ~ peak(cp, 0, 24))),
  "profile_lik population" = job(profile_lik(
    by_subject, "CL", kinetic_start, kinetic_lower, data = subjects, random = ~ c | id,
    control = one
  )),
  "predict kinetics" = job(predict(x_kinetic, new_times, interval = "confidence")),
  "simulate kinetics" = job(simulate(x_kinetic, 100)),
  "autoplot solution" = job(drawn(autoplot(x_kinetic, "solution"))),
  "ranef population" = job(ranef(x_population)),
  "predict population" = job(predict(x_population, subjects)),
  "simulate population" = job(simulate(x_population, 20)),
  "autoplot percentiles" = job(drawn(autoplot(x_population, "percentiles"))),
  "read_sbml" = job(read_sbml(decay_file("model.xml"))),
  "read_petab" = job(read_petab(decay_file("problem.yaml"))),

  "pedigree_profile animal" = job(
    pedigree_profile(y ~ sex, herd$records, herd$pedigree, control = one)
  ),
  "pedigree_profile pens" = job(
    pedigree_profile(y ~ sex + (1 | pen), herd$records, herd$pedigree, control = one)
  ),
  "pedigree_profile binary" = job(pedigree_profile(
    ill ~ sex, herd$records, herd$pedigree, quantity = "h2", family = binomial("probit"),
    control = one
  )),
  "pedigree_profile groups" = job(
    pedigree_profile(grouped ~ a + b + (1 | batch), rows, control = one),
    confint(lmer_fit, "theta_", quiet = TRUE)
  ),
  "pedigree_profile dense" = job(
    pedigree_profile(dense$y, K = dense$K, control = one), eigen(dense$K, symmetric = TRUE)
  ),
  "pedigree_profile traits" = job(
    pedigree_profile(many$y, K = many$K, quantity = "h2", control = x_many$control),
    crossprod(eigen(many$K, symmetric = TRUE)$vectors, many$y)
  ),
  "pedigree_profile genotypes" = job(
    pedigree_profile(y ~ sex, typed, K = genotypes, control = one)
  ),
  "pedigree_profile single step" = job(
    pedigree_profile(y ~ sex, herd$records, joined, control = one)
  ),
  "pedigree_correlation herd" = job(
    pedigree_correlation(cbind(y, z) ~ sex, herd$records, herd$pedigree, control = one)
  ),

  "profile_calibrate exact" = job(profile_calibrate(x_dense)),
  "profile_calibrate glm" = job(
    profile_calibrate(x_glm, 100, term = "a"),
    for (event in simulate(glm_fit, 200)) glm.fit(model.matrix(glm_fit), event, family = binomial())
  ),
  "profile_calibrate groups" = job(
    profile_calibrate(x_mixed, 100, term = "batch"),
    lme4::bootMer(lmer_fit, function(fit) lme4::getME(fit, "theta"), 200)
  ),
  "profile_region nls" = job(profile_region(x_nls, c("top", "half"))),
  "profile_region animal" = job(profile_region(x_animal, c("genetic", "residual"))),
  "profile_identifiable" = job(profile_identifiable(x_flat)),
  "profile_at glm" = job(profile_at(x_glm, 0.5, "a"), update(glm_fit, . ~ . - a + offset(a / 2))),
  "profile_at pens" = job(profile_at(x_pens, 0.3, "h2")),
  "profile_at traits" = job(profile_at(x_many, 0)),
  "loglik_at animal" = job(loglik_at(x_animal, c(genetic = 2))),
  "loglik_at traits" = job(loglik_at(x_many, c(genetic = 1, residual = 1))),
  "profile_compare nls" = job(profile_compare(x_nls)),
  "profile_compare pens" = job(profile_compare(x_pens)),
  "profile_compare traits" = job(profile_compare(x_many)),
  "profile_checks traits" = job(profile_checks(x_many)),
  "profile_trace" = job(profile_trace(x_traced)),
  "profile_control" = job(profile_control()),
  "last_profile" = job(if (inherits(stopped, "try-error")) last_profile()),
  "update nls" = job(update(x_nls, quantity = ~ top / half)),
  "update pens" = job(update(x_pens, level = 0.9)),

  "breeding_values pens" = job(breeding_values(x_pens)),
  "breeding_values binary" = job(breeding_values(x_binary)),
  "breeding_values dense" = job(breeding_values(x_dense), solve(dense$K + diag(nrow(dense$K)))),
  "breeding_values traits" = job(breeding_values(x_many)),
  "breeding_differences pens" = job(breeding_differences(x_pens, id = herd$records$id[1:100])),
  "fixef groups" = job(fixef(x_mixed), fixef(lmer_fit)),
  "ranef groups" = job(ranef(x_mixed), ranef(lmer_fit)),
  "vcov groups" = job(vcov(x_mixed), vcov(lmer_fit)),
  "fitted groups" = job(fitted(x_mixed), fitted(lmer_fit)),
  # The effects of the latest result are kept, so two results in turn time a first call.
  "fitted first call" = job(
    list(fitted(x_mixed), fitted(x_sites)), list(fitted(lmer_fit), fitted(lmer_sites))
  ),
  "fitted herds" = job(list(fitted(x_pens), fitted(x_animal))),
  "residuals groups" = job(residuals(x_mixed), residuals(lmer_fit)),
  "anova groups" = job(anova(x_mixed), anova(lmer_fit)),
  "anova pair" = job(anova(x_animal, x_pens)),
  "predict groups" = job(predict(x_mixed, rows), predict(lmer_fit, rows)),
  "predict formula" = job(predict(x_emax, new_rows, interval = "prediction")),
  "predict glm errors" = job(
    predict(x_glm, rows, se.fit = TRUE), predict(glm_fit, rows, se.fit = TRUE)
  ),
  "predict glm intervals" = job(predict(x_glm, rows[1:20, ], interval = "confidence")),
  "predict groups intervals" = job(predict(x_mixed, rows[1:20, ], re.form = NA, interval = "conf")),
  "predict pens errors" = job(predict(x_pens, herd$records[1:100, ], se.fit = TRUE)),
  "VarCorr groups" = job(VarCorr(x_mixed), VarCorr(lmer_fit)),
  "print.lik_covariances" = job(print(VarCorr(x_mixed)), print(VarCorr(lmer_fit))),
  "as.data.frame.lik_covariances" = job(
    as.data.frame(VarCorr(x_mixed)), as.data.frame(VarCorr(lmer_fit))
  ),
  "model.frame" = job(model.frame(x_glm), model.frame(glm_fit)),
  "augment glm" = job(augment(x_glm), broom::augment(glm_fit)),
  "augment groups" = job(augment(x_mixed)),
  "recover_data" = job(emmeans::recover_data(x_sites), emmeans::recover_data(lmer_sites)),
  "emm_basis" = job(
    summary(emmeans::emmeans(x_sites, "site")),
    summary(emmeans::emmeans(lmer_sites, "site", lmer.df = "asymptotic"))
  ),
  "simulate groups" = job(simulate(x_mixed, 100), simulate(lmer_fit, 100)),
  "simulate pens" = job(simulate(x_pens, 100)),
  "simulate formula" = job(simulate(x_emax, 100), simulate(lm_fit, 100)),

  "confint traits" = job(confint(x_many)),
  "coef traits" = job(coef(x_many)),
  "tidy traits" = job(tidy(x_many)),
  "tidy pens" = job(tidy(x_pens)),
  "glance traits" = job(glance(x_many)),
  "as.data.frame band" = job(as.data.frame(x_band)),
  "logLik" = job(logLik(x_glm), logLik(glm_fit)),
  "AIC" = job(AIC(x_glm), AIC(glm_fit)),
  "BIC" = job(BIC(x_glm), BIC(glm_fit)),
  "nobs" = job(nobs(x_glm), nobs(glm_fit)),
  "case.names" = job(case.names(x_mixed)),
  "deviance" = job(deviance(x_glm), deviance(glm_fit)),
  "df.residual" = job(df.residual(x_glm), df.residual(glm_fit)),
  "family" = job(family(x_glm), family(glm_fit)),
  "formula" = job(formula(x_glm), formula(glm_fit)),
  "labels" = job(labels(x_glm), labels(glm_fit)),
  "na.action" = job(na.action(x_mixed)),
  "sigma" = job(sigma(x_mixed)),
  "variable.names" = job(variable.names(x_glm), variable.names(glm_fit)),
  "weights" = job(weights(x_mixed)),
  "getCall" = job(getCall(x_glm)),
  "print.lik_model" = job(print(x_glm$model)),
  "print traits" = job(print(x_many)),
  "print band" = job(print(x_band)),
  "print pens" = job(print(x_pens)),
  "summary traits" = job(summary(x_many)),
  "print.summary groups" = job(print(summary(x_mixed)), print(summary(lmer_fit))),
  "print.summary pens" = job(print(summary(x_pens))),
  "autoplot curves" = job(drawn(autoplot(x_pens))),
  "autoplot traits" = job(drawn(autoplot(x_many))),
  "plot band" = job(withr::with_pdf(NULL, plot(x_band))),
  "autoplot.lik_region" = job(drawn(autoplot(region))),
  "plot.lik_region" = job(withr::with_pdf(NULL, plot(region))),

  "read_genotypes" = job(read_genotypes(bed_file), readBin(bed_file, "raw", file.size(bed_file))),
  "as_genotypes" = job(as_genotypes(counts)),
  "genomic_matrix" = job(genomic_matrix(genotypes, control = one), tcrossprod(scale(counts))),
  "single_step" = job(
    single_step(herd$pedigree, genomic, control = one), solve(genomic + diag(nrow(genomic)))
  ),
  "marker_effects" = job(marker_effects(x_markers)),
  "[.proflik_genotypes" = job(genotypes[-1L, -1L], counts[-1L, -1L]),
  "split.proflik_genotypes" = job(split(genotypes, gl(5, 1000))),
  "as.matrix.proflik_genotypes" = job(as.matrix(genotypes)),
  "dim.proflik_genotypes" = job(dim(genotypes)),
  "dimnames.proflik_genotypes" = job(dimnames(genotypes)),
  "print.proflik_genotypes" = job(print(genotypes)),
  "print.single_step" = job(print(joined)),

  "read_pedigree" = job(read_pedigree(pedigree_file), utils::read.csv(pedigree_file)),
  "read_phenotypes" = job(read_phenotypes(records_file), utils::read.csv(records_file)),
  "read_grm" = job(read_grm(grm_file), readBin(grm_file, 0, file.size(grm_file) / 4, size = 4L)),
  "inbreeding" = job(inbreeding(long$pedigree)),
  "relationship_matrix" = job(relationship_matrix(herd$pedigree, tail(herd$pedigree$id, 1000L))),
  "simulate_pedigree" = job(simulate_pedigree(20000 * scale, generations = 8))
)
