# 2 x 2 tables, and their confidence sets by brute force. bench/glm-tables.R uses these too.

# R's own links stop short of 0 and 1.
table_links <- list(
  identity = identity, log = log, logit = qlogis, probit = qnorm, cauchit = qcauchy,
  cloglog = function(p) log(-log1p(-p))
)

# A row for each table with up to `most` in an arm.
all_tables <- function(most = 12L) {
  tables <- expand.grid(y0 = 0:most, n0 = 1:most, y1 = 0:most, n1 = 1:most)
  tables[tables$y0 <= tables$n0 & tables$y1 <= tables$n1, ]
}

# An end of the contrast spends part of the cutoff on one arm and the rest on the other. These are
# the parts that are tried, which also read backwards as the rest.
cutoff_parts <- qchisq(0.95, 1) * sin(seq(0, pi / 2, length.out = 4001))^2

# The `low` and `high` probability at which an arm's deviance is each of those parts, by bisection.
arm_limits <- local({
  known <- list()
  function(y, n) {
    toward <- function(edge) {
      inside <- rep(y / n, length(cutoff_parts))
      outside <- rep(edge, length(cutoff_parts))
      for (step in 1:50) {
        middle <- (inside + outside) / 2
        within <- 2 * (dbinom(y, n, y / n, TRUE) - dbinom(y, n, middle, TRUE)) < cutoff_parts
        inside[within] <- middle[within]
        outside[!within] <- middle[!within]
      }
      inside
    }
    key <- paste(y, n)
    if (is.null(known[[key]])) known[[key]] <<- list(low = toward(0), high = toward(1))
    known[[key]]
  }
})

# The rows of tidy() for the intercept and the contrast.
right_table_sets <- function(table, link) {
  scale <- table_links[[link]]
  first <- lapply(arm_limits(table$y0, table$n0), scale)
  second <- lapply(arm_limits(table$y1, table$n1), scale)
  arms <- scale(c(table$y0 / table$n0, table$y1 / table$n1))
  low <- c(min(first$low), min(second$low - rev(first$high), na.rm = TRUE))
  high <- c(max(first$high), max(second$high - rev(first$low), na.rm = TRUE))
  bounds <- c(scale(0:1)[[1L]], diff(scale(1:0)), scale(1), diff(scale(0:1)))
  ends <- c(low, high)
  status <- ifelse(is.infinite(ends), "infinite", ifelse(ends == bounds, "bound", "crossing"))
  data.frame(
    estimate = c(arms[[1L]], diff(arms)), conf.low = low, conf.high = high,
    low.status = status[1:2], high.status = status[3:4]
  )
}

table_fit <- function(table, link) {
  arms <- data.frame(arm = 0:1, y = c(table$y0, table$y1), n = c(table$n0, table$n1))
  start <- c(table_links[[link]](0.5), 0)
  quiet_glm(cbind(y, n - y) ~ arm, binomial(link), arms, start = start)
}

# "right"; "flagged" for a warning, an error or an unresolved end; and otherwise "wrong". Where both
# arms are at the same infinity, any estimate of the contrast is right.
judge_table <- function(table, link, tolerance = 1e-5) {
  fit <- table_fit(table, link)
  found <- tryCatch(tidy(profile_lik(fit)), warning = identity, error = identity)
  if (inherits(found, "condition") || anyNA(found[c("conf.low", "conf.high")])) {
    return("flagged")
  }
  right <- right_table_sets(table, link)
  if (nrow(found) != 2L) {
    return("wrong")
  }
  got <- unlist(found[names(right)[1:3]])
  wanted <- unlist(right[1:3])
  close <- got == wanted | is.finite(wanted) & abs(got - wanted) <= tolerance * (1 + abs(wanted))
  statuses <- unlist(found[names(right)[4:5]]) == unlist(right[4:5])
  if (isTRUE(all(close[!is.nan(wanted)], statuses))) "right" else "wrong"
}

# A seeded sample, with as many tables that have a zero or full cell as others.
expect_tables_right <- function(link, each = 12L) {
  tables <- all_tables()
  extreme <- tables$y0 %% tables$n0 == 0L | tables$y1 %% tables$n1 == 0L
  rows <- withr::with_seed(match(link, names(table_links)), {
    c(sample(which(extreme), each), sample(which(!extreme), each))
  })
  for (row in rows) {
    label <- paste(link, toString(tables[row, ]))
    testthat::expect_identical(judge_table(tables[row, ], link), "right", label = label)
  }
}
