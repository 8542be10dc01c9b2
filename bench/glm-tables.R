# Every 2 x 2 table with up to 12 in an arm, under each binomial link, against brute force: the
# estimates, ends and statuses of the intercept and the contrast. Optional arguments are another
# size of arm, and then links.

library(proflik)
source("tests/testthat/helper-glm.R")
source("tests/testthat/helper-tables.R")

arguments <- commandArgs(trailingOnly = TRUE)
tables <- all_tables(as.integer(c(arguments, 12L)[[1L]]))
links <- if (length(arguments) > 1L) arguments[-1L] else names(table_links)

judged <- do.call(rbind, lapply(links, function(link) {
  judge <- function(row) judge_table(tables[row, ], link)
  verdict <- unlist(parallel::mclapply(seq_len(nrow(tables)), judge))
  data.frame(tables, link, verdict = factor(verdict, c("right", "flagged", "wrong")))
}))
print(table(judged[c("link", "verdict")]))
missed <- judged[judged$verdict != "right", ]
if (nrow(missed) > 0L) print(utils::head(missed, 30L), row.names = FALSE)
quit(status = as.integer(nrow(missed) > 0L))
