# The generics that a result has no answer to. Their default methods would read its fields as those
# of a fit, or as data.

refused_generics <- list(
  stats = c(
    "add1", "aggregate", "alias", "ansari.test", "ar.burg", "ar.yw", "as.dendrogram", "as.dist",
    "as.hclust", "as.stepfun", "as.ts", "bartlett.test", "biplot", "cooks.distance", "cophenetic",
    "cor.test", "cycle", "deltat", "density", "deriv", "deriv3", "dfbeta", "dfbetas", "diffinv",
    "drop1", "dummy.coef", "effects", "end", "estVar", "extractAIC", "fligner.test", "frequency",
    "friedman.test", "ftable", "getInitial", "hatvalues", "influence", "kernapply", "knots",
    "kruskal.test", "ks.test", "lag", "mauchly.test", "median", "model.matrix",
    "model.tables", "monthplot", "mood.test", "na.contiguous", "na.exclude", "na.fail", "na.omit",
    "pacf", "ppr", "prcomp", "preplot", "princomp", "profile", "proj", "qqnorm", "quade.test",
    "quantile", "relevel", "reorder", "rstandard", "rstudent", "screeplot", "se.contrast", "SSD",
    "start", "t.test", "terms", "time", "tsdiag", "tsSmooth", "TukeyHSD", "var.test",
    "weighted.mean", "wilcox.test", "window", "window<-", "NLSstAsymptotic", "NLSstClosestX",
    "NLSstLfAsymptote", "NLSstRtAsymptote", "selfStart", "sortedXyData"
  ),
  base = c("kappa", "qr"),
  nlme = c("getData", "getGroups", "getResponse", "getVarCov", "intervals")
)

refusal_of <- function(generic) {
  force(generic)
  function(...) {
    abort(
      "argument", "`", generic, "()` needs a fit or its data, which a `lik_profile` is not. Call ",
      "it on the fit itself, or see `tidy()`, `coef()` and ?\"lik_profile-accessors\"."
    )
  }
}

.onLoad <- function(libname, pkgname) {
  for (package in names(refused_generics)) {
    for (generic in refused_generics[[package]]) {
      registerS3method(generic, "lik_profile", refusal_of(generic), asNamespace(package))
    }
  }
}
