#' Pedigrees, records and matrices that are accepted
#'
#' Each form below gives the same answer as clean input, or an error that names the cause and the
#' first few IDs. `summary()` of a result lists what was repaired or dropped.
#'
#' @section IDs:
#' IDs are text. Factors, integers and doubles agree, so 100000 matches `"100000"` and `"1e+05"`.
#' Leading zeros and letter case count; spaces at either end do not. Numbers so long that they have
#' lost digits are refused. If only one side has points in its IDs, the record `"1.145"` matches
#' the individual 1145, and the reverse.
#'
#' @section Pedigrees:
#' A pedigree is a data frame, a matrix or a pedigree object of the package kinship2, with rows in
#' any order.
#'
#' * **Columns** are found by name, in any order and case: `id`, `animal`, `individual` or `IID`;
#'   `sire`, `father`, `dad` or `PAT`; `dam`, `mother`, `mum` or `MAT`; and the like. Without such
#'   names the first three are the individual, its sire and its dam. Other columns are ignored.
#' * **Unknown parents** are `NA`, 0, `""`, `"*"`, `"."`, `"?"` or `"-"`. So are negative numbers
#'   and words such as `"unknown"`, unless they have a row of their own. Genetic groups are not
#'   fitted.
#' * **Parents without a row** are added as founders. One that differs from a listed individual only
#'   in case or leading zeros is refused, as it is probably that individual. So is one such as 9999
#'   that seems to stand for "unknown".
#' * **Selfing** is accepted, and so are plants used as both sire and dam.
#' * **Families.** If there is a column `FID`, `famid` or `family`, and IDs repeat across families,
#'   individuals are named `family:ID` and parents are sought in the same family. The records then
#'   need such a column too, or two columns in `id`.
#' * **Identical twins and clones** share a label in a column `twin`, `mztwin` or `clone`, or have
#'   the ID of their original there. They have one genotype, and separate records. With a
#'   column `zygosity`, only `MZ` twins count.
#' * **Refused:** a loop, an individual that is its own parent, and conflicting rows for one ID.
#'   Identical repeated rows are dropped.
#'
#' @section Matrices:
#' Records are matched to a matrix by its row or column names. It may be singular, and may carry
#' rounding from single precision. One that is asymmetric, clearly indefinite or has missing entries
#' is refused, and is never bent.
#'
#' @section Records:
#' * A record with a missing response, covariate, group or ID is dropped and counted. In text
#'   columns, `""`, `"."`, `"*"` and `"?"` are missing, and stray spaces do not count.
#' * An unknown mother or father in `(1 | mother)` or `(1 | father)` is missing, however it is
#'   written. Text categories that differ only in case are refused; a factor's levels are not.
#' * Fixed effects that are aliased in the remaining records are dropped and named.
#' * A record whose ID is not in the pedigree or matrix is refused, unless `unmatched` says
#'   otherwise.
#' * A constant, infinite or text response is refused, and so is a text covariate that looks like
#'   numbers. There must be at least as many records as fixed effects and components together.
#' * A value of -9, -99, -999 or -9999 is refused if the column has no other negative values, or if
#'   it lies more than a standard deviation below them, until `missing_codes` says what it is.
#'
#' @name pedigree_input
#' @seealso [pedigree_profile()], [read_pedigree()], [read_grm()]
#' @examples
#' pedigree <- data.frame(
#'   Mother = c("*", "ewe", "ewe"), Animal = c("ewe", "lamb 1", "lamb 2"),
#'   Father = c("*", "ram", "ram"), twin = c(NA, "a", "a")
#' )
#' relationship_matrix(pedigree)
NULL
