# A parent without a row is a founder, unless its code may mean "unknown" or a genetic group. Taking
# such a code for one animal would make all its offspring sibs. Two things give a code away: how it
# is spelt, and how it is used.

# A code with fewer offspring does little harm as an animal, and is no use as a group.
least_offspring <- 3L
# Where only the shape of the pedigree casts doubt on a code, it takes this many.
many_offspring <- 10L
# Real parents differ in their use, but hardly by this factor between the first and the second.
largest_lead <- 5L

# The last two are negative numbers as accountants write them.
group_names <- "(upg|group|grp|phantom|^gg|^unk)[a-z]?[^a-z]*[0-9]|^[(][0-9]+[)]$|^[0-9]+-$"
unknown_names <- "(^|\\W|_)unk|unknown|missing|^no.?(sire|dam)$"

# `rowless` are the parents without a row. `asked` is whether `groups` has settled the doubts that
# it can. IDs that are `scoped` by families mean nothing across the pedigree.
refuse_unclear_codes <- function(rows, rowless, asked, scoped) {
  if (!asked && !scoped) refuse_listed_groups(rows)
  if (length(rowless) == 0L) {
    return(invisible())
  }
  use <- use_of(rowless, rows)
  refuse <- function(doubtful, why, settled) {
    if (any(doubtful)) {
      one <- sum(doubtful) == 1L
      affected <- sum(use$links$sire %in% which(doubtful) | use$links$dam %in% which(doubtful))
      abort(
        "pedigree", listing(rowless[doubtful]), if (one) " has" else " have", " no row, and ",
        if (one) "is a parent" else "are parents", " of ", counted(affected, "individual"), ". ",
        why, " Write NA for an unknown parent, and list genetic groups in `groups`. For an ",
        "individual, add a row", settled, ".",
        fields = id_field(rowless[doubtful])
      )
    }
  }
  refuse(are_spelt_as_unknown(rowless, use, rows$id), "This looks like a code for \"unknown\".", "")
  if (!asked) {
    doubtful <- are_used_as_codes(rowless, use, rows, scoped) & !are_one_family(use, rows, scoped)
    refuse(
      doubtful | are_spelt_like(rowless, group_names) |
        use$several & are_spelt_like(rowless, unknown_names),
      "This may stand for \"unknown\", or for a genetic group, as in BLUPF90 or ASReml.",
      ", or set `groups = FALSE`"
    )
  }
}

# For the sires and the dams: each row's parent among the `codes` or 0 as `links`, each code's
# `counts`, and whether the column is `complete`, with no unknown parent. A `deep` pedigree has
# parents with rows too.
use_of <- function(codes, rows) {
  parents <- rows[c("sire", "dam")]
  links <- lapply(parents, match, codes, 0L)
  counts <- lapply(links, tabulate, length(codes))
  selfed <- tabulate(links$sire[links$sire == links$dam], length(codes))
  offspring <- counts$sire + counts$dam - selfed
  list(
    links = links, counts = counts, selfed = selfed, offspring = offspring,
    several = offspring >= least_offspring, complete = !vapply(parents, anyNA, NA),
    deep = any(links$sire == 0L & !is.na(rows$sire) | links$dam == 0L & !is.na(rows$dam))
  )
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

# A word such as "UNK_SIRE", or 99, 999, 8888 and so on where that stands out among the parents by
# its size or its offspring.
are_spelt_as_unknown <- function(codes, use, id) {
  usual <- sprintf("%.0f", c(10^(2:15) - 1, (10^(4:15) - 1) / 9 * 8))
  if (is.integer(codes)) usual <- suppressWarnings(as.integer(usual))
  nines <- codes %in% usual & use$several
  if (any(nines)) {
    largest <- max(as_number(c(codes[!nines], id)), 0, na.rm = TRUE)
    most <- max(use$offspring[!nines], 0)
    nines <- nines & (as_number(codes) > largest + 1 | use$offspring > 2 * most)
  }
  nines | use$several & are_spelt_like(codes, unknown_names) & !are_spelt_like(codes, "[0-9]")
}

# A code is both parents of several individuals, or stands out in its column.
are_used_as_codes <- function(codes, use, rows, scoped) {
  words <- !are_spelt_like(codes, "[0-9]")
  words <- words & (any(words) && all(are_spelt_like(rows$id, "[0-9]")))
  # A column in which no parent is unknown must hold the code for that.
  lone_words <- Reduce(`|`, Map(function(count, least) {
    words & count >= least & sum(words & count > 0L) == 1L
  }, use$counts, ifelse(use$complete, least_offspring, many_offspring)))
  if (scoped) {
    return(lone_words)
  }
  lone_words | use$selfed > 1L |
    if (use$deep) are_above_last(codes, use, rows$id) | are_dominant(use, rows) else FALSE
}

# BLUPF90's groups go on from the last ID, with gaps for those that no animal belongs to. Others lie
# further above it, and take the place of all unknown parents or of many.
are_above_last <- function(codes, use, id) {
  numbers <- as_number(codes)
  if (anyNA(numbers)) {
    return(FALSE)
  }
  last <- max(as_number(id))
  above <- (numbers > last) %in% TRUE
  as_groups <- all(use$complete) || min(vapply(use$counts, max, 0L)) >= many_offspring
  above & (as_groups && all(above) || isTRUE(max(numbers) <= last + 2 * sum(above)))
}

# A code with far more offspring than any of the many other parents in its column, or in which most
# lines of ancestors end. Two of the second kind, one in each column, are the parents of a cross.
are_dominant <- function(use, rows) {
  parents <- rows[c("sire", "dam")]
  founders <- Reduce(`&`, Map(function(link, ids) link > 0L | is.na(ids), use$links, parents))
  roots <- Reduce(`|`, lapply(use$links[use$complete], function(link) {
    founded <- tabulate(link[founders], length(use$offspring))
    founded >= many_offspring & founded > sum(founders) / 2
  }), FALSE)
  leaders <- Reduce(`|`, Map(function(count, ids) {
    if (max(count) < max(many_offspring, sum(!is.na(ids)) / largest_lead)) {
      return(FALSE)
    }
    uses <- sort(tabulate(match(ids, unique(ids[!is.na(ids)]))), decreasing = TRUE)
    count > largest_lead * uses[2L] & length(uses) > many_offspring
  }, use$counts, parents))
  leaders | roots & sum(roots) == 1L
}

# The parents of one family stand out in every way, and are no codes: a couple that has no other
# mates, if the family is small or the only one, or a parent that is the only one known.
are_one_family <- function(use, rows, scoped) {
  size <- length(use$offspring)
  if (size == 1L && !use$deep) {
    return(use$selfed == 0L || are_spelt_like(rows$sire[use$links$sire > 0L][[1L]], "^\\D+[0-9]"))
  }
  # Each code's first mate, which must be its only one.
  parent <- c(use$links$sire, use$links$dam)
  mate <- c(use$links$dam, use$links$sire)
  first <- mate[match(seq_len(size), parent)]
  others <- tabulate(parent[mate != c(0L, first)[parent + 1L]], size)
  faithful <- first > 0L & use$selfed == 0L & others == 0L
  is_only <- size == 2L && !use$deep
  faithful & c(FALSE, faithful)[first + 1L] & (is_only | scoped | use$offspring < many_offspring)
}
