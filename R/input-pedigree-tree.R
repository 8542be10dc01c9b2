# A phylogeny of the package ape, as the source of a term. Its matrix is that of Brownian motion
# from the root, whose inverse over tips and nodes is sparse (Hadfield and Nakagawa 2010).

is_tree <- function(x) inherits(x, c("phylo", "multiPhylo"))

# The user's arguments, with a tree moved from `pedigree` to `tree`. It is used as a matrix is.
with_tree_apart <- function(asked) {
  if (!is_tree(asked$pedigree)) {
    return(asked)
  }
  if (!is.null(asked$maternal) || !is.null(asked$groups) && !isFALSE(asked$groups)) {
    abort("argument", "`maternal` and `groups` need a pedigree of parents, and this one is a tree.")
  }
  replace(asked, c("pedigree", "tree"), list(NULL, asked$pedigree))
}

# Below this share of the tree's height, a branch costs the inverse more digits than its length
# changes in the matrix. So its two ends count as one.
shortest_branch <- 1e-8

# A tip at the root has no variance, and an inverse cannot say so. This share of the height is lost
# in any sum, and costs no digits, since the root's row is tied to no other.
root_variance <- 1e-16

# A source as as_inverse() gives. Its `labels` are the tips and then the nodes, and `rows` has each
# one's row of the inverse. The first `tips` of them are those of ape::vcv().
tree_source <- function(tree, what = "the tree") {
  branches <- tree_branches(tree, what)
  nodes <- seq_along(branches$parent)
  tips <- seq_along(tree$tip.label)
  depth <- toward_root(branches$parent, branches$span, what)$distance
  height <- check_tree_depths(tree, branches, depth, what)
  is_short <- branches$span < shortest_branch * height
  place <- toward_root(ifelse(is_short, branches$parent, nodes), 0 * depth, what)$end
  listed <- which(place != branches$root | nodes %in% tips)
  kept <- unique(place[listed])
  above <- place[branches$parent[kept]]
  span <- replace(branches$span[kept], kept == branches$root, root_variance * height)
  list(
    matrix = tree_inverse(match(replace(above, above == branches$root, NA), kept), span),
    labels = tree_labels(tree, what)[listed], rows = match(place[listed], kept),
    diagonal = depth[kept], tips = length(tips), what = what, inverted = TRUE, markers = FALSE,
    note = tree_notes(tree, sum(is_short) - 1L)
  )
}

# Each row differs from its `parent`, or from 0 if that is NA, with the variance `span`.
tree_inverse <- function(parent, span) {
  rows <- seq_along(parent)
  child <- which(!is.na(parent))
  above <- parent[child]
  Matrix::sparseMatrix(
    c(rows, above, above, child), c(rows, above, child, above),
    x = 1 / c(span, span[child], -span[child], -span[child])
  )
}

refuse_tree <- function(what, ...) abort("pedigree", sub("^the", "The", what), " ", ...)

check_tree_shape <- function(tree, what) {
  if (inherits(tree, "multiPhylo")) {
    refuse_tree(what, "is a list of trees. Give one at a time, as in `trees[[1]]`.")
  }
  if (length(tree$reticulation) > 0L) {
    refuse_tree(what, "is a network. Give its covariance matrix as `K`.")
  }
  edge <- tree$edge
  tips <- length(tree$tip.label)
  nodes <- seq_len(NROW(edge) + 1L)
  is_whole <- is.matrix(edge) && ncol(edge) == 2L && all(edge %in% nodes) &&
    anyDuplicated(edge[, 2L]) == 0L && identical(setdiff(nodes, edge[, 1L]), seq_len(tips))
  if (!is_whole) refuse_tree(what, "is damaged: its `edge` does not join its tips into one tree.")
}

# The `root`, which is its own `parent`, and the `span` of the branch above each node.
tree_branches <- function(tree, what) {
  check_tree_shape(tree, what)
  edge <- tree$edge
  nodes <- seq_len(nrow(edge) + 1L)
  span <- tree[["edge.length"]]
  known <- if (is.numeric(span) && length(span) == nrow(edge)) sum(is.finite(span)) else 0L
  if (known < nrow(edge)) {
    refuse_tree(
      what, "has no lengths for ", nrow(edge) - known, " of its ", nrow(edge), " branches, and ",
      "they decide the covariances. Give it lengths, or choose a rule with `ape::compute.brlen()`."
    )
  }
  list(
    root = setdiff(nodes, edge[, 2L]), parent = replace(nodes, edge[, 2L], edge[, 1L]),
    span = replace(0 * nodes, edge[, 2L], span)
  )
}

# Where each node's chain of parents has its `end`, and the `distance` to that. Each round doubles
# the steps that have been taken.
toward_root <- function(parent, span, what) {
  end <- parent
  for (round in seq_len(ceiling(log2(length(parent))))) {
    span <- span + span[end]
    end <- end[end]
  }
  if (any(parent[end] != end)) refuse_tree(what, "is damaged: its `edge` has a loop.")
  list(end = end, distance = span)
}

# Lengths that were written with a few digits leave the tips of a dated tree this share apart.
dated_rounding <- 1e-3

# Gives the tree's height. Three branches at the base are how ape marks a tree without a root, but
# tips at one depth show that the base is the root.
check_tree_depths <- function(tree, branches, depth, what) {
  height <- max(depth)
  negative <- sum(branches$span < -shortest_branch * height)
  if (negative > 0L) {
    refuse_tree(
      what, "has a negative length for ", negative, " of its branches. To set those to 0, write ",
      "`tree$edge.length <- pmax(tree$edge.length, 0)`."
    )
  }
  if (height == 0) refuse_tree(what, "has only branches of length 0.")
  is_dated <- min(depth[seq_along(tree$tip.label)]) > (1 - dated_rounding) * height
  if (sum(tree$edge[, 1L] == branches$root) > 2L && is.null(tree[["root.edge"]]) && !is_dated) {
    refuse_tree(
      what, "is unrooted, and the covariances depend on the root. Root it with ",
      "`ape::root(tree, outgroup, resolve.root = TRUE)`. If its basal polytomy is the root, write ",
      "`tree$root.edge <- 0`."
    )
  }
  height
}

# A node's label is its name only if nothing else has it, and it is no measure of support, such as
# 95 or 0.98/100. The others are named by ape's numbers.
tree_labels <- function(tree, what) {
  tips <- as.character(as_id(tree$tip.label, paste("the tips of", what)))
  bad <- unique(tips[is.na(tips) | duplicated(tips)])
  if (length(bad) > 0L) refuse_tree(what, "has blank or repeated tip labels: ", listing(bad), ".")
  numbers <- seq(length(tips) + 1L, nrow(tree$edge) + 1L)
  given <- trim_text(as.character(tree[["node.label"]]))[seq_along(numbers)]
  is_name <- !is_blank(given) & !grepl("^[-+0-9.,/eE%*]+$", given) &
    !given %in% c(tips, given[duplicated(given)])
  labels <- c(tips, ifelse(is_name, given, paste0("node", numbers)))
  own <- order(c(logical(length(tips)), !is_name))
  replace(labels, own, make.unique(labels[own]))
}

tree_notes <- function(tree, short) {
  c(
    paste0(
      "The tree has ", counted(length(tree$tip.label), "tip"),
      ". Its variance is for each unit of branch length."
    ),
    if (short > 0L) paste0("Tree: joined the ends of ", short, " of its branches, of length 0."),
    if (isTRUE(tree[["root.edge"]] > 0)) "Tree: the root edge is left out, as in `ape::vcv()`."
  )
}

# Through an inverse, the correction for a trait that is not Gaussian has only the pairs of sister
# tips. Through a matrix it has all pairs, which takes about a second for this many tips.
most_formed_tips <- 500L

# The source for such a trait: a small tree as the matrix of its tips and nodes.
for_latent_trait <- function(source, control) {
  if (!is_tree_source(source) || source$tips > most_formed_tips || control$backend == "sparse") {
    return(source)
  }
  rows <- source$rows
  formed <- list(
    matrix = invert(source$matrix, rows, control), diagonal = source$diagonal[rows],
    rows = seq_along(rows), inverted = FALSE
  )
  replace(source, names(formed), formed)
}

is_tree_source <- function(source) !is.null(source[["tips"]])

# A source's rows for some of its labels, where 0 stays 0. Only in a tree do labels share rows.
source_rows <- function(source, level) {
  if (is_tree_source(source)) c(0L, source$rows)[level + 1L] else level
}
