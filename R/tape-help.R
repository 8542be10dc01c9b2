#' Compiled models
#'
#' [profile_lik()] compiles a [model of observations][observation-models], an `nls` fit and the
#' quantities, so that Rust evaluates them, with exact derivatives, on several threads. Nothing need
#' be installed or asked for. `glance(x)$compiled` says whether the likelihood ran without R, and if
#' it did not, [summary()] names the call that prevented that. The sets are the same either way.
#'
#' # What is compiled
#' Whatever does not depend on the parameters may be any R code, and R evaluates it beforehand. What
#' depends on them may use these:
#'
#' | Kind | Functions |
#' |---|---|
#' | Arithmetic and tests | The operators, `ifelse`, `pmin`, `pmax`, `is.na`, `is.finite`, `xor` |
#' | Mathematics | `exp`, `log`, `sqrt`, `abs`, `sign` and their relatives; `floor`, `round` |
#' | | The trigonometric and hyperbolic functions; `gamma`, `beta`, `lchoose` and their relatives |
#' | Summaries | `sum`, `prod`, `mean`, `min`, `max`, `any`, `all`, `cumsum`, `diff` |
#' | Matrices | `%*%`, `crossprod`, `rowSums`, `rowMeans`, `colSums` |
#' | Arrangements | Indexing by data; `c`, `rep`, `rev`, `cbind`, `rbind`, `matrix`, `t`, `diag` |
#' | `d`, `p` and `q` of | `norm`, `lnorm`, `logis`, `cauchy`, `t`, `exp`, `gamma`, `chisq` |
#' | | `weibull`, `beta`, `f`, `unif`, all without `ncp` |
#' | `d` and `p` of | `pois`, `binom`, `nbinom`, `geom` |
#' | Curves | The self-starting ones, such as `SSlogis` |
#'
#' Your own functions, and your own densities, are compiled if they are made of those. They may have
#' local variables and functions, lists, `with()`, `if`, `switch()`, `return()`, and `for` over
#' known values. A name is taken for one of R's functions only if it still means that function.
#'
#' # What stays in R
#' Any other call of the parameters keeps the whole likelihood, or that quantity, in R. So does code
#' that acts or looks beyond its arguments: `<<-`, `stop()`, `print()`, `get()` or `...`. So does a
#' log-likelihood that is given as a function. Compiled code must also give R's own values at the
#' start and at two points beside it, or it is not used. `profile_control(compile = FALSE)` leaves
#' all to R.
#'
#' Fits of `glm()` with a standard family, `glm.nb()`, `polr()`, `clm()`, `multinom()`, `zeroinfl()`
#' and `survreg()` are always computed in Rust.
#'
#' An expression may nest its calls 100 deep, and have 100,000 parts.
#' @examples
#' x <- profile_lik(
#'   breaks ~ dnbinom(mu = mean[tension], size = k), list(ratio = ~ mean[3] / mean[1]),
#'   start = list(mean = c(30, 30, 30), k = 5), lower = 0, data = warpbreaks
#' )
#' glance(x)$compiled
#' @name compiled-models
NULL
