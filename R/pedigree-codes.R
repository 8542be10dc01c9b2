# A parent without a row is a founder, unless its code may mean "unknown" or a genetic group. Taking
# such a code for one animal would make all its offspring sibs.

# A code with fewer offspring does little harm as an animal, and is no use as a group.
least_offspring <- 3L
# Where only the shape of the pedigree casts doubt on a code, it takes this many.
many_offspring <- 10L
# Real parents differ in their use, but hardly by this factor between the first and the second.
largest_lead <- 5L

# The last two are negative numbers as accountants write them.
group_names <- "(upg|group|grp|phantom|^gg|^unk)[a-z]?[^a-z]*[0-9]|^[(][0-9]+[)]$|^[0-9]+-$"
unknown_names <- "(^|\\W|_)unk|unknown|^no.?(sire|dam)$"

# `rowless` are the parents without a row. `asked` is whether `groups` has settled the doubts that
# it can. IDs that are `scoped` by families mean nothing across the pedigree.
refuse_unclear_codes <- function(rows, rowless, asked, scoped) {
  if (!asked && !scoped) refuse_listed_groups(rows)
  if (length(rowless) == 0L) {
    return(invisible())
  }
  links <- lapply(rows[c("sire", "dam")], match, rowless, 0L)
  selfed <- tabulate(links$sire[links$sire == links$dam], length(rowless))
  counts <- lapply(links, tabulate, length(rowless))
  offspring <- counts$sire + counts$dam - selfed
  refuse <- function(doubtful, why, settled = ", or set `groups = FALSE`") {
    if (any(doubtful)) {
      one <- sum(doubtful) == 1L
      affected <- sum(c(FALSE, doubtful)[links$sire + 1L] | c(FALSE, doubtful)[links$dam + 1L])
      abort(
        "pedigree", listing(rowless[doubtful]), if (one) " has" else " have", " no row, and ",
        if (one) "is a parent" else "are parents", " of ", counted(affected, "individual"), ". ",
        why, " Write NA for an unknown parent, and list genetic groups in `groups`. For an ",
        "individual, add a row", settled, ".",
        fields = id_field(rowless[doubtful])
      )
    }
  }
  unknown <- "This looks like a code for \"unknown\"."
  words <- !are_spelt_like(rowless, "[0-9]")
  is_named <- are_spelt_like(rowless, unknown_names) & offspring >= least_offspring
  refuse(are_nines(rowless, offspring, rows$id) | is_named & words, unknown, "")
  if (asked) {
    return(invisible())
  }
  refuse(selfed > 1L & !scoped, "One code as both parents may be a group, or a selfing.")
  refuse(is_named | are_spelt_like(rowless, group_names), "Such a name suggests a genetic group.")
  # A column in which no parent is unknown must hold the code for that.
  complete <- !vapply(rows[c("sire", "dam")], anyNA, NA)
  refuse(are_lone_words(words, counts, complete, rows$id), unknown)
  deep <- any(links$sire == 0L & !is.na(rows$sire) | links$dam == 0L & !is.na(rows$dam))
  if (deep && !scoped) {
    as_groups <- all(complete) || min(vapply(counts, max, 0L)) >= many_offspring
    above <- are_above_last(rowless, rows$id, as_groups)
    refuse(above, "BLUPF90 numbers genetic groups above the last animal.")
    refuse(is_root(links, rows, complete, length(rowless)) | are_leaders(counts, rows), unknown)
  }
}

# Whole numbers hold digits and nothing else, which spares spelling them.
are_spelt_like <- function(codes, pattern) {
  if (is.integer(codes)) {
    return(rep(grepl(pattern, "1", perl = TRUE), length(codes)))
  }
  grepl(pattern, codes, ignore.case = TRUE, perl = TRUE, useBytes = TRUE)
}

# ASReml gives each group a row. It then shows as both parents, with a name unlike the animals'.
refuse_listed_groups <- function(rows) {
  both <- rows$sire[which(rows$sire == rows$dam)]
  both <- unique(both[duplicated(both)])
  are_like_groups <- function(id) {
    is_negative_code(id) | are_spelt_like(id, paste0(group_names, "|^g[^a-z]?[0-9]+$"))
  }
  codes <- both[are_like_groups(both)]
  codes <- codes[codes %in% rows$id]
  if (length(codes) > 0L && !any(are_like_groups(rows$id[!is.na(rows$sire)]))) {
    abort(
      "pedigree", "Each of ", listing(codes), " is both parents of several individuals, so it may ",
      "be a genetic group with a row. List the groups in `groups`, or set `groups = FALSE`.",
      fields = id_field(codes)
    )
  }
}

# 99, 999, 8888 and so on, if they stand out among the parents by their size or their offspring.
are_nines <- function(codes, offspring, id) {
  usual <- sprintf("%.0f", c(10^(2:15) - 1, (10^(4:15) - 1) / 9 * 8))
  if (is.integer(codes)) usual <- suppressWarnings(as.integer(usual))
  suspects <- codes %in% usual & offspring >= least_offspring
  if (!any(suspects)) {
    return(suspects)
  }
  largest <- max(as_number(c(codes[!suspects], id)), 0, na.rm = TRUE)
  suspects & (as_number(codes) > largest + 1 | offspring > 2 * max(offspring[!suspects], 0))
}

# The only one of the `words` in its column, in a pedigree whose IDs all have a digit.
are_lone_words <- function(words, counts, complete, id) {
  least <- ifelse(complete, least_offspring, many_offspring)
  lone <- Reduce(`|`, Map(function(count, least) {
    words & count >= least & sum(words & count > 0L) == 1L
  }, counts, least))
  lone & (any(lone) && all(are_spelt_like(id, "[0-9]")))
}

# Numbers that go on from the last ID, or that all lie above it and are used `as_groups` would be.
are_above_last <- function(codes, id, as_groups) {
  numbers <- as_number(codes)
  if (anyNA(numbers)) {
    return(FALSE)
  }
  last <- max(as_number(id))
  above <- (numbers > last) %in% TRUE
  # Groups that no animal belongs to leave gaps.
  going_on <- max(numbers) <= last + 2 * sum(above)
  above & (as_groups && all(above) || isTRUE(going_on))
}

# In a column with no unknown parent, one code in which most lines of ancestors end. With one in
# each column, they are the parents of a cross.
is_root <- function(links, rows, complete, count) {
  ends <- Map(function(link, parent) link > 0L | is.na(parent), links, rows[c("sire", "dam")])
  founders <- ends$sire & ends$dam
  roots <- Reduce(`|`, lapply(links[complete], function(link) {
    founded <- tabulate(link[founders], count)
    founded >= many_offspring & founded > sum(founders) / 2
  }), FALSE)
  roots & sum(roots) == 1L
}

# A code with far more offspring than any of the many other parents in its column.
are_leaders <- function(counts, rows) {
  Reduce(`|`, Map(function(count, parents) {
    if (max(count) < max(many_offspring, sum(!is.na(parents)) / largest_lead)) {
      return(FALSE)
    }
    uses <- sort(tabulate(match(parents, unique(parents[!is.na(parents)]))), decreasing = TRUE)
    count > largest_lead * uses[2L] & length(uses) > many_offspring
  }, counts, rows[c("sire", "dam")]))
}
