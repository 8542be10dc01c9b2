# The inputs of bench/everything.R. Each is made when it is first used, with its own seed.
# `scale` is 1 for the small input and 10 for the large one.

# nolint start: object_usage_linter. The definitions see one another through the environment.
input_definitions <- alist(
  one = profile_control(threads = 1),

  # Regressions, on 500 rows.
  rows = {
    size <- 500 * scale
    table <- data.frame(
      a = rnorm(size), b = runif(size), site = gl(4, 1, size), dose = rexp(size, 0.2),
      batch = gl(size / 10, 10)
    )
    linear <- 0.3 + 0.6 * table$a - 0.8 * table$b + 0.1 * as.integer(table$site)
    transform(
      table,
      y = linear + rnorm(size), event = rbinom(size, 1, plogis(linear)),
      count = rnbinom(size, mu = exp(linear), size = 3),
      effect = 2 + 9 * dose / (3 + dose) + rnorm(size), time = rweibull(size, 1.4, exp(linear)),
      grouped = linear + rnorm(size / 10)[batch] + rnorm(size), seen = runif(size) < 0.8,
      grade = cut(linear + rlogis(size), c(-Inf, -1, 0.5, 2, Inf), ordered_result = TRUE),
      batch_top = rnorm(size / 10)[batch]
    )
  },
  batches = transform(
    rows,
    effect = effect + batch_top * dose / (3 + dose), event = as.integer(grouped > 0),
    count = count * seen
  ),
  new_rows = data.frame(dose = seq(0.5, 20, length.out = 20 * scale)),
  emax = effect ~ dnorm(base + top * dose / (half + dose), sd),
  emax_start = c(base = 1, top = 5, half = 1, sd = 2),
  weibull = local({
    time <- rows$time
    function(shape = 1, size = 1) -sum(dweibull(time, shape, size, log = TRUE))
  }),
  lm_fit = lm(y ~ a + b + site, rows),
  glm_fit = glm(event ~ a + b + site, binomial, rows),
  nls_fit = nls(effect ~ base + top * dose / (half + dose), rows, emax_start[1:3]),
  mle_fit = stats4::mle(weibull, method = "L-BFGS-B", lower = c(0.01, 0.01)),
  mle2_fit = bbmle::mle2(weibull, method = "L-BFGS-B", lower = c(shape = 0.01, size = 0.01)),
  negbin_fit = MASS::glm.nb(count ~ a + b, rows),
  polr_fit = MASS::polr(grade ~ a + b, rows, Hess = TRUE),
  clm_fit = ordinal::clm(grade ~ a + b, data = rows),
  clmm_fit = ordinal::clmm(cut(grouped, c(-Inf, -1, 0, 1, Inf)) ~ a + (1 | batch), rows),
  multinom_fit = nnet::multinom(grade ~ a, rows, trace = FALSE),
  zeroinfl_fit = pscl::zeroinfl(count ~ a + b | 1, batches),
  survreg_fit = survival::survreg(survival::Surv(time, seen) ~ a + b, rows),
  coxph_fit = survival::coxph(survival::Surv(time, seen) ~ a + b, rows),
  fitdist_fit = fitdistrplus::fitdist(rows$time, "weibull"),
  maxlik_fit = maxLik::maxLik(function(p) -weibull(p[[1L]], p[[2L]]), start = mle_fit@coef),
  rma_fit = metafor::rma(y, 0.1 + b / 2, mods = ~a, data = rows[seq_len(20 * scale), ]),
  rma_mv_fit = metafor::rma.mv(
    grouped, 0.1 + b / 2, mods = ~a, random = ~ 1 | batch / dose, data = rows[seq_len(40 * scale), ]
  ),
  drm_fit = drc::drm(effect ~ dose, data = rows, fct = drc::LL.4()),
  gls_fit = nlme::gls(y ~ a + b, rows, weights = nlme::varExp(form = ~b), method = "ML"),
  gnls_fit = nlme::gnls(effect ~ base + top * dose / (half + dose), rows, start = coef(nls_fit)),
  lme_fit = nlme::lme(grouped ~ a + b, rows, ~ 1 | batch),
  nlme_fit = nlme::nlme(
    effect ~ base + top * dose / (half + dose), batches, base + top + half ~ 1, top ~ 1 | batch,
    start = coef(nls_fit)
  ),
  glmer_fit = lme4::glmer(event ~ a + (1 | batch), batches, binomial),
  glmmtmb_fit = glmmTMB::glmmTMB(event ~ a + (1 | batch), batches, binomial),
  x_glm = profile_lik(glm_fit),
  x_nls = profile_lik(nls_fit),
  x_emax = profile_lik(emax, "half", emax_start, lower = c(half = 0, sd = 0), data = rows),
  x_band = profile_lik(nls_fit, list(mean = ~ base + top * new_rows$dose / (half + new_rows$dose))),
  x_flat = profile_lik(
    effect ~ dnorm(base + gain * top * dose / (half + dose), sd), "top", c(emax_start, gain = 1),
    lower = 0.01, data = rows
  ),
  x_traced = profile_lik(nls_fit, control = profile_control(trace = TRUE)),
  region = profile_region(x_nls, c("top", "half")),
  stopped = try(silent = TRUE, profile_lik(function(p) {
    if (p[["size"]] > mle_fit@coef[["size"]] * 1.01) stop("Out of range.")
    -weibull(p[["shape"]], p[["size"]])
  }, start = mle_fit@coef, lower = 0)),

  # Kinetics: one course of 40 samples, and a population of 20 subjects with six samples each.
  by_mouth = list(
    d(gut) ~ -ka * gut, d(central) ~ ka * gut - CL * cp, cp = ~ central / V,
    y ~ dlnorm(log(cp), sigma)
  ),
  kinetic_start = c(ka = 1, CL = 1, V = 10, sigma = 0.3),
  kinetic_lower = c(ka = 0.5, CL = 0, V = 5, sigma = 0),
  course = dosed(oral_samples(1L, seq(0.25, 24, length.out = 40 * scale), 0)),
  new_times = data.frame(time = seq(1, 24, length.out = 20 * scale)),
  x_kinetic = profile_lik(
    by_mouth, "CL", kinetic_start, kinetic_lower, data = course, control = one
  ),
  subjects = oral_samples(20L * scale, c(0.5, 1, 2, 4, 10, 24), 0.3),
  by_subject = y ~ dlnorm(log(oral_curve(time, ka, CL * exp(c), V)), sigma),
  x_population = profile_lik(
    by_subject, "CL", kinetic_start, kinetic_lower, data = subjects, random = ~ c | id,
    control = one
  ),
  decay_file = function(name) system.file("extdata", "decay", name, package = "proflik"),

  # A herd of 4,000 in six generations, with a second trait and a binary one.
  herd = {
    pair <- function(variance) variance * matrix(c(1, 0.4, 0.4, 1), 2L)
    variances <- list(genetic = pair(2), pen = pair(1), residual = pair(5))
    drawn <- simulate_pedigree(4000 * scale, variances, c(y = 0, z = 0), 6, 2, 25, 60)
    drawn$records$ill <- as.integer(drawn$records$y > 2)
    drawn
  },
  x_animal = pedigree_profile(y ~ sex, herd$records, herd$pedigree, control = one),
  x_pens = pedigree_profile(y ~ sex + (1 | pen), herd$records, herd$pedigree, control = one),
  x_binary = pedigree_profile(
    ill ~ sex, herd$records, herd$pedigree, quantity = "h2", family = binomial("probit"),
    control = one
  ),

  # A plain mixed model, which lme4 fits too.
  lmer_sites = lme4::lmer(grouped ~ a + site + (1 | batch), rows),
  x_sites = pedigree_profile(grouped ~ a + site + (1 | batch), rows, control = one),
  lmer_fit = lme4::lmer(grouped ~ a + b + (1 | batch), rows),
  x_mixed = pedigree_profile(grouped ~ a + b + (1 | batch), rows, control = one),

  # A dense matrix of 250 lines, and 300 traits on 400 lines.
  dense = related_traits(250 * scale, 1),
  many = related_traits(400, 300 * scale),
  x_dense = pedigree_profile(dense$y[, 1L], K = dense$K, quantity = "h2", control = one),
  x_many = pedigree_profile(
    many$y, K = many$K, quantity = "h2", control = profile_control(threads = 1, points = 0)
  ),

  # Genotypes of 200 animals of the herd, at 5,000 markers.
  counts = matrix(
    rbinom(1e6 * scale, 2L, rep(runif(5000, 0.05, 0.5), each = 200 * scale)), ncol = 5000,
    dimnames = list(tail(herd$pedigree$id, 200 * scale), paste0("snp", 1:5000))
  ),
  genotypes = as_genotypes(counts),
  typed = transform(
    herd$records[match(rownames(counts), herd$records$id), ],
    y = y + drop(counts %*% rnorm(5000, sd = 0.06))
  ),
  genomic = genomic_matrix(genotypes),
  joined = single_step(herd$pedigree, genomic),
  x_markers = pedigree_profile(y ~ sex, typed, K = genotypes, quantity = "h2", control = one),
  bed_file = plink_files(counts),

  # Files of 20,000 rows, and a matrix of 250 lines.
  long = simulate_pedigree(20000 * scale, generations = 8),
  pedigree_file = written(lapply(long$pedigree, function(id) {
    ifelse(is.na(id), "0", sprintf("DK%08d", id))
  })),
  records_file = written(long$records),
  grm_file = {
    prefix <- tempfile()
    writeBin(dense$K[upper.tri(dense$K, TRUE)], paste0(prefix, ".grm.bin"), size = 4L)
    writeLines(paste("line", seq_len(nrow(dense$K))), paste0(prefix, ".grm.id"))
    paste0(prefix, ".grm.bin")
  }
)
# nolint end

related_traits <- function(lines, traits, markers = 1000) {
  families <- matrix(rnorm(lines / 5 * markers), ncol = markers)[rep(seq_len(lines / 5), 5), ]
  codes <- scale(families + rnorm(lines * markers)) / sqrt(markers)
  effects <- matrix(rnorm(markers * traits), markers) * rep(runif(traits, 0.2, 1.5), each = markers)
  list(K = tcrossprod(codes), y = codes %*% effects + rnorm(lines * traits))
}

oral_curve <- function(time, ka, clearance, volume) {
  ke <- clearance / volume
  100 / volume * ka / (ka - ke) * (exp(-ke * time) - exp(-ka * time))
}

oral_samples <- function(subjects, times, spread) {
  rows <- data.frame(id = gl(subjects, length(times)), time = times)
  clearance <- 2 * exp(rnorm(subjects, sd = spread))[rows$id]
  cbind(rows, y = rlnorm(nrow(rows), log(oral_curve(rows$time, 1.5, clearance, 20)), 0.15))
}

dosed <- function(samples) {
  rbind(data.frame(time = 0, y = NA, amt = 100), cbind(samples[c("time", "y")], amt = 0))
}

# The same model as a user of deSolve and bbmle would write it, with the logarithms as parameters.
by_solver <- function(course) {
  seen <- course[-1L, ]
  rates <- function(time, amounts, p) {
    list(c(-p[[1L]] * amounts[[1L]], p[[1L]] * amounts[[1L]] - p[[2L]] / p[[3L]] * amounts[[2L]]))
  }
  minus_loglik <- function(ka = 0.4, clearance = 0.7, volume = 3, sigma = -1.9) {
    p <- exp(c(ka, clearance, volume))
    amounts <- deSolve::lsoda(c(100, 0), course$time, rates, p, 1e-8, 1e-8)[-1L, 3L]
    -sum(dlnorm(seen$y, log(amounts / p[[3L]]), exp(sigma), log = TRUE))
  }
  do.call(bbmle::mle2, list(minus_loglik))
}

written <- function(table) {
  path <- tempfile(fileext = ".csv")
  data.table::fwrite(table, path, na = "NA")
  path
}

plink_files <- function(counts) {
  prefix <- tempfile()
  writeLines(paste(0, rownames(counts), "0 0 0 -9"), paste0(prefix, ".fam"))
  writeLines(paste(1, colnames(counts), 0, seq_len(ncol(counts)), "A G"), paste0(prefix, ".bim"))
  bytes <- colSums(matrix(c(3, 2, 0)[counts + 1L], 4L) * 4^(0:3))
  writeBin(as.raw(c(0x6c, 0x1b, 1, bytes)), paste0(prefix, ".bed"))
  paste0(prefix, ".bed")
}

inputs_at <- function(scale) {
  inputs <- list2env(list(scale = scale), parent = globalenv())
  for (name in names(input_definitions)) {
    seeded <- bquote(withr::with_seed(.(sum(utf8ToInt(name))), local(.(input_definitions[[name]]))))
    do.call(delayedAssign, list(name, seeded, inputs, inputs))
  }
  inputs
}
