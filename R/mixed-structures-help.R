#' Covariance structures and spatial kernels
#'
#' A random term of [pedigree_profile()] may give its columns a structure, and its levels a kernel
#' with parameters. That fits field trials, series of trials and repeated measures. Every parameter
#' gets a profile set, which may end on a bound. Structures and kernels with parameters are for one
#' Gaussian trait at a time; `us()`, `diag()` and products serve every model.
#'
#' @section Structures:
#' A wrapper names the structure of the covariance matrix of a term's columns. The levels may be a
#' grouping, or go through a pedigree, a matrix or genotypes, as in `fa(0 + site | genetic(gen))`.
#' The table has the parameters of a term `gen` with a column `siteA`.
#'
#' | Wrapper | Covariance | Parameters |
#' |---|---|---|
#' | `us()` | any, as without a wrapper | `gen_siteA`, and the covariances |
#' | `diag()` | a variance for each column, as with `\|\|` | `gen_siteA` |
#' | `cs()` | the same, with one correlation for all pairs | `sd_gen_siteA`, `rho_gen` |
#' | `ar1()` | one variance; the correlation is `rho_gen` to the columns' distance | `var_gen` |
#' | `fa(, k = 1)` | `k` factors and specific variances | `loading1_siteA`, `specific_siteA` |
#'
#' `hom = TRUE` gives `diag()` and `cs()` one variance for all columns, and `hom = FALSE` gives
#' `ar1()` one for each. `ar1()` counts one step from each column to the next.
#'
#' The default quantities are those parameters. You may also ask for the matrix's entries and
#' correlations, such as `gen_siteA` and `r_gen_siteA_siteB`, or for all its correlations as
#' `r_gen`. Through a pedigree or matrix those are `genetic_siteA`, `rg_siteA_siteB` and `rg`. In a
#' formula the term's name is its whole matrix, as in `~ cov2cor(gen)[1, 3]`.
#'
#' Loadings can be rotated and reflected without changing the model. So each factor has an anchor,
#' which is the column where a first fit finds it largest. The factor is positive at its anchor,
#' and all later factors are 0 there. `summary()` names the anchors. If `known` holds a loading or
#' a specific variance, the anchors are the first `k` columns. Variances and correlations do not
#' depend on the anchors. A specific variance of 0 shows as a bound on `r_common`, the correlation
#' of a column's effects with their common part.
#'
#' Three columns allow one factor, five allow two, six allow three, and eight allow four.
#'
#' @section Kernels:
#' | Term | Correlation between two records | New parameters |
#' |---|---|---|
#' | `(1 \| ar1(row):ar1(col))` | `rho_row` and `rho_col`, each to its lag | `rho_row`, `rho_col` |
#' | `(1 \| ar1(week):subject)` | `rho_week` to the lag, within a subject | `rho_week` |
#' | `(1 \| matern(x, y, nu = 0.5))` | Matern, of the distance over `range` | `range` |
#' | `(1 \| genetic(gen):site)` | the relationship, within a site | none |
#'
#' The term's variance has the term's text as its name, or `genetic:site` for the last. The
#' positions in `ar1()` are whole numbers, or a factor whose labels are. Rows, columns and plots may
#' be missing. With `nu = 0.5` the Matern correlation is `exp(-distance / range)`, and a greater
#' `nu`, up to 10, makes the field smoother. Under REML the variance and the range of a field can
#' often grow together without limit, and their sets then have no upper end.
#'
#' `residual` takes the same kernels, as in `residual = ~ ar1(row):ar1(col)`. No two records may
#' then share a position. After `| site` each site has its own variance and parameters, such as
#' `residual_S1` and `rho_row_S1`. With `:site` the sites are independent and share them. For a
#' nugget, write the kernel as a term and leave `residual` independent.
#'
#' With `residual = ~ loglinear(age)` the logarithm of the residual variance is linear in the
#' covariates. `residual` is the variance where they are 0, and `residual_age` is a slope.
#'
#' `known` holds any of these parameters. Where two terms would have parameters of one name, each
#' but the residual's ends in its term's name. Where all lags are even, the sign of a correlation
#' has no effect, and it is taken as positive. A correlation that one site cannot show is held at 0.
#'
#' @section Cullis's heritability:
#' For a term `gen` with one variance, the quantity `"cullis_gen"` is 1 less the mean error variance
#' of a difference between two predictions, over twice that variance. The mean is over all pairs of
#' levels that have records. A supplied matrix's variance counts times its mean diagonal over those
#' levels. The heritability changes with all the parameters, and gets a set like any quantity.
#'
#' @section Limits:
#' * A structure has at most 100 columns. A kernel with parameters applies to one column of a
#'   design.
#' * `predict()` gives the effect of the kernels `ar1()` and `matern()` only at positions that were
#'   fitted.
#' * A Matern kernel costs a dense factorisation at every evaluation, so on a grid `ar1()` is much
#'   faster.
#' * If `known` holds a loading or a specific variance, the set of a correlation with a column of
#'   almost no variance may be very slow to find.
#'
#' @references Cullis, B. R., Smith, A. B. and Coombes, N. E. (2006). On the design of early
#'   generation variety trials with correlated data. *Journal of Agricultural, Biological, and
#'   Environmental Statistics* 11, 381-393.
#'
#'   Gilmour, A. R., Cullis, B. R. and Verbyla, A. P. (1997). Accounting for natural and extraneous
#'   variation in the analysis of field experiments. *Journal of Agricultural, Biological, and
#'   Environmental Statistics* 2, 269-293.
#'
#'   Smith, A., Cullis, B. and Thompson, R. (2001). Analyzing variety by environment data using
#'   multiplicative mixed models and adjustments for spatial field trend. *Biometrics* 57,
#'   1138-1147.
#' @examples
#' set.seed(1)
#' plots <- expand.grid(row = 1:12, col = 1:8)
#' plots$gen <- factor(sample(rep(1:24, 4)))
#' plots$yield <- rnorm(24)[plots$gen] + sin(plots$row / 2) + rnorm(96, sd = 0.6)
#' pedigree_profile(
#'   yield ~ (1 | gen), plots, residual = ~ ar1(row):ar1(col),
#'   quantity = c("gen", "rho_row", "rho_col", "cullis_gen")
#' )
#' @name covariance-structures
NULL
