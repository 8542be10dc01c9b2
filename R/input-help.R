#' Pedigrees, records and matrices that are accepted
#'
#' Each form below gives the same answer as clean input, or an error that names the cause and the
#' first few IDs. `summary()` of a result lists what was repaired or dropped.
#'
#' @section IDs:
#' IDs are text. Factors, integers and doubles agree, so 100000 matches `"100000"` and `"1e+05"`.
#' Leading zeros and letter case count; spaces at either end do not. Numbers so long that they have
#' lost digits are refused. So is the record `"1.145"` beside the individual 1145, and the reverse,
#' whatever `unmatched` says.
#'
#' @section Pedigrees:
#' A pedigree is a data frame, a matrix or a pedigree object of the package kinship2, with rows in
#' any order.
#'
#' * **Columns** are found by name, in any order and case: `id`, `animal`, `individual` or `IID`;
#'   `sire`, `father`, `dad` or `PAT`; `dam`, `mother`, `mum` or `MAT`; and the like. Without such
#'   names the first three are the individual, its sire and its dam. Other columns are ignored.
#' * **Unknown parents** are `NA`, 0, `""`, `"*"`, `"."`, `"?"` or `"-"`. So are words such as
#'   `"unknown"` and `"n.a."`, and a single negative code, unless they have a row of their own.
#' * **Genetic groups** are the negative codes, if there are several, or those listed in `groups`.
#' * **Parents without a row** are added as founders. One that differs from a listed individual only
#'   in case or leading zeros is refused, as it is probably that individual. So is one such as 9999
#'   or `"U"` that seems to stand for "unknown". One that may be a genetic group is refused until
#'   `groups` says: a number above the last animal, as in BLUPF90, a name such as `"UPG1"`, or one
#'   code as both parents of several individuals. The parents of a single family need no rows.
#' * **Selfing** is accepted, and so are plants used as both sire and dam.
#' * **Families.** If there is a column `FID`, `famid` or `family`, and IDs repeat across families,
#'   individuals are named `family:ID` and parents are sought in the same family. The records then
#'   need such a column too, or two columns in `id`. With `FID` or `famid`, or in the layout of a
#'   `.fam` file, a parent without a row is another individual in each family, as in PLINK.
#' * **Identical twins and clones** share a label in a column `twin`, `mztwin` or `clone`, or have
#'   the ID of their original there. They have one genotype, and separate records.
#' * **Twin studies** label each pair in a column `twin` or `pair`, and give `MZ` or `DZ` in a
#'   column `zygosity`. Dizygotic twins are full sibs. The parents' columns may then be left out.
#' * **Refused:** a loop, an individual that is its own parent, and conflicting rows for one ID.
#'   Identical repeated rows are dropped.
#'
#' @section Trees:
#' `pedigree` may be a phylogeny of ape's class `phylo`, and so may `K` or an element of its list.
#' The model is that of `K = I(ape::vcv(tree))`, but a large tree needs no matrix. The variance is
#' for each unit of branch length, and counts in `h2` times the records' mean distance from the
#' root. With one record for each tip of a dated tree, `h2` is Pagel's lambda. Above 500 tips, a
#' trait that is not Gaussian has a slightly coarser approximation than it has with the matrix.
#'
#' * **Records** are matched to the tips' labels by `id`, never by position. A tip needs no record.
#'   With several records for a species, add `(1 | species)` for what the tree does not explain.
#' * **Polytomies and branches of length 0** are accepted. A root edge is left out, as in `vcv()`.
#' * **Nodes** follow the tips in [breeding_values()], as departures from the root. A node keeps a
#'   label that is a name of its own, and records may then name it. Where the label is missing,
#'   repeated or a number, the name is as in `node12`, with ape's number for that node.
#' * **Refused:** missing or negative lengths, repeated tip labels, networks, a list of trees, and
#'   an unrooted tree. Three or more branches at the base are taken for a root only if the tree has
#'   a `root.edge`, which may be 0, or all its tips are at one depth.
#'
#' @section Matrices:
#' Records are matched to a matrix by its row or column names. It may also be a data frame with a
#' row for each pair: two IDs and a value. It may be singular, and may carry rounding from single
#' precision. One that is asymmetric or has missing entries is refused.
#'
#' * **A marker matrix** has no zero point, so adding a constant to it does not change `h2`. An
#'   uncentred or IBS matrix is centred where the fit needs that, and `summary()` then says so.
#' * **A pedigree's matrix** is used as it is, and is known by its zeros. `print()` names the kind.
#'   If all pairs are related and the diagonal fits a pedigree, the matrix could be of either kind,
#'   and is refused. Write `I(K)` for a pedigree's, and `K - mean(K)` for a marker matrix.
#' * **An indefinite matrix**, as missing calls or a threshold leave it, is never bent. A Gaussian
#'   trait is fitted wherever its covariance is positive definite, as in GCTA, and the check
#'   `indefinite` gives the limit that this sets to `h2`. An eigenvalue below -1.5 times the mean
#'   diagonal is refused, and so are other families, simulation and the bootstrap.
#' * **An inverse** goes in `Kinv`. A `K` whose related pairs have negative entries is refused, and
#'   so is a `Kinv` whose related pairs have positive ones. The inverse of a marker matrix with no
#'   relatives, or with about as many markers as individuals, may show neither. A pseudo-inverse is
#'   taken if the matrix is singular only because it is centred.
#' * `I()` around a matrix turns all this off: it is used as it is, like a pedigree's.
#'
#' @section Records:
#' * A record with a missing response, covariate, group or ID is dropped and counted. In text
#'   columns, `""`, `"."`, `"*"` and `"?"` are missing, and stray spaces do not count.
#' * An unknown mother or father in `(1 | mother)` or `(1 | father)` is missing, however it is
#'   written. Text categories that differ only in case are refused; a factor's levels are not.
#' * Fixed effects that are aliased in the remaining records are dropped and named. With up to 500
#'   columns the later one goes, as in [lm()]. With more it may be another, even the intercept.
#' * A record whose ID is not in the pedigree or matrix is refused, unless `unmatched` says
#'   otherwise.
#' * A constant, infinite or text response is refused, and so is a text covariate that looks like
#'   numbers, as when some are `"n.d."`. There must be at least as many records as fixed effects and
#'   components together.
#' * A column of class `Date` gives one slope. Text that looks like dates is refused: write
#'   `factor(plot)` for a level each, or convert it by `as.Date()`.
#' * A formula must spell a column's name as `data` does, in the same letter case.
#' * Collinear columns in a random term are refused, unless they are uncorrelated or `known`. Under
#'   REML so are columns whose combination repeats a fixed effect, as in `g + (0 + site | g)`.
#' * Where IDs repeat and no term accounts for that, `print()` gives the formula to use.
#'
#' @section Codes for missing values:
#' These are refused until `missing_codes` says what they are.
#'
#' | Value | Where |
#' |---|---|
#' | -9, -99, -999, -99.9 ... | No other value is negative, or all are a standard deviation higher |
#' | 99, 999, 99.9 ... | The other values are at least a standard deviation lower |
#' | 9 | The others are up to six classes, numbered from 0 or 1 |
#' | 0, -1 | The others are measurements that end well before 0. Counts from below 20 are not |
#' | -1 | A response has it at least ten times, among many values that are not negative |
#' | 0 | The others are 1 and 2, beside a column `IID` or under a name such as `status` |
#'
#' A code that lies within the range of the data cannot be told from a real value. Nor can a code
#' for an unknown parent that has a row of its own in the pedigree. Replace such codes by `NA`
#' yourself.
#'
#' @section Classes of error:
#' Each class below begins with `proflik_error_`, so that [tryCatch()] can tell the causes apart. An
#' error about IDs holds all of them in its field `ids`.
#'
#' | Class | Cause |
#' |---|---|
#' | `loop`, `own_parent`, `conflict`, `pedigree` | An impossible or unclear pedigree or tree |
#' | `unmatched`, `id` | Records that cannot be matched, or IDs that have lost digits |
#' | `matrix`, `indefinite` | A faulty relationship matrix |
#' | `response`, `covariate`, `missing_code`, `records` | Faulty records, or too few |
#' | `formula` | A faulty formula |
#' | `file`, `memory` | A file that is unclear, damaged or too large |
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
