pedigree_lines <- c("id,sire,dam", "007,0,0", "008,0,0", "276000123456789012,007,008", "10,007,0")
pedigree <- data.frame(
  id = c("007", "008", "276000123456789012", "10"), sire = c(NA, NA, "007", "007"),
  dam = c(NA, NA, "008", NA)
)
record_lines <- c("id,sex,weight", "007,f,1041.5", "008,m,", "10,f,-0.25")
records <- data.frame(
  id = c("007", "008", "10"), sex = c("f", "m", "f"), weight = c(1041.5, NA, -0.25)
)

# Ways to save a comma-separated table that must not change what is read.
savings <- list(
  identity,
  function(lines) chartr(",", "\t", lines),
  function(lines) chartr(",.", ";,", lines),
  function(lines) gsub(",", " \t ", sub(",$", ",NA", lines)),
  function(lines) gsub(",", ", ", lines),
  function(lines) paste0("\"", gsub(",", "\",\"", lines), "\""),
  function(lines) paste0(lines, "\r"),
  function(lines) paste(lines, collapse = "\r"),
  function(lines) paste0(lines, ","),
  function(lines) c(paste0("\ufeff", lines[[1L]]), lines[-1L]),
  function(lines) c(lines[1:2], "", ",,", "  ", lines[-(1:2)], ",,"),
  function(lines) c("Flock report,,", ",,", lines),
  function(lines) c("Exported 2020, by the farm", "Name:,flock", lines),
  function(lines) c("# a comment", "sep=,", lines),
  function(lines) c(paste0("#", lines[[1L]]), lines[-1L]),
  function(lines) c(lines[1:3], lines[-(2:3)])
)

test_that("a table reads the same however it was saved", {
  for (saving in savings) {
    expect_equal(read_pedigree(file_of(saving(pedigree_lines))), pedigree)
    expect_equal(read_phenotypes(file_of(saving(record_lines))), records)
  }
  expect_equal(read_pedigree(file_of(pedigree_lines, ".csv.gz")), pedigree)
  expect_equal(read_phenotypes(file_of(append(record_lines, "-,-,kg", 1L))), records)
  expect_equal(read_phenotypes(file_of(c("a;b", "NA;1,5", "2;2,5")))$b, c(1.5, 2.5))
  expect_equal(read_phenotypes(file_of(c("a,b", "NA,NA", "2,3")))$b, c(NA, 3))
})

test_that("the first row is never lost for want of a header", {
  expect_equal(read_pedigree(file_of(pedigree_lines[-1L])), pedigree)
  expect_equal(read_pedigree(file_of(c("Tier,Vater,Mutter", pedigree_lines[-1L]))), pedigree)
  expect_equal(
    read_pedigree(file_of(c("child father mother", "sib father mother")))$id, c("child", "sib")
  )
  expect_equal(read_pedigree(file_of(c("a,,", "b,,", "c,a,b")))$id, c("a", "b", "c"))
  expect_equal(read_pedigree(file_of(c("#1,0,0", "# note here", "x,#1,0")))$id, c("#1", "x"))
  expect_equal(read_pedigree(file_of(c("3 1 2 2001 1", "4 1 2 2001 2")))$id, c("3", "4"))
  unclear <- file_of(c("Ann Bob Cat", "Dan Ed Flo"))
  expect_refusal(read_pedigree(unclear), "file", "line 1.*`header`")
  expect_equal(read_pedigree(unclear, header = FALSE)$id, c("Ann", "Dan"))
  expect_equal(read_pedigree(unclear, header = TRUE)$id, "Dan")
  expect_equal(read_phenotypes(file_of(record_lines[-1L])), records, ignore_attr = TRUE)
  expect_named(read_phenotypes(file_of(c("id,2019,2020", "a,1,2"))), c("id", "2019", "2020"))
})

test_that("what R writes is read back, row names and all", {
  path <- withr::local_tempfile()
  for (write in list(utils::write.csv, utils::write.csv2, utils::write.table)) {
    write(flock$pedigree * 1e5, path)
    expect_equal(unname(relationship_matrix(read_pedigree(path))), unname(flock$K))
    write(records, path)
    expect_equal(read_phenotypes(path)[-1L], records)
  }
  utils::write.csv(data.frame(id = c("Bay \"Star\"", "Roan"), y = 1:2), path, row.names = FALSE)
  expect_equal(read_phenotypes(path)$id, c("Bay \"Star\"", "Roan"))
})

test_that("a line that does not fit is refused by its number", {
  for (line in 2:5) {
    short <- file_of(replace(pedigree_lines, line, "11,007"))
    expect_refusal(read_pedigree(short), "file", paste0("line ", line, ".*2 fields"))
    long <- file_of(replace(pedigree_lines, line, "11,007,008,9"))
    expect_refusal(read_pedigree(long), "file", paste0("line ", line, ".*4 fields"))
  }
  expect_refusal(read_pedigree(file_of(c("1", "2 0 0", "3 1 2", "4 1 2"))), "file", "line 1")
  expect_refusal(read_phenotypes(file_of(c(record_lines, "Total,,1041.25"))), "file", "line 5")
  expect_refusal(read_phenotypes(file_of(c(record_lines, "11,\"f,2", "12,m,3"))), "file", "line 5")
  expect_refusal(read_phenotypes(file_of(c("id,y", "1,41,5", "2,39,0"))), "file", "2 names")
  notes <- read_phenotypes(file_of(c("id,note,y", "1,\"lame,", "then well\",2", "2,,3", "3,,4")))
  expect_equal(notes$y, c(2, 3, 4))
})

test_that("empty, absent, truncated and foreign files are refused", {
  expect_refusal(read_pedigree(file_of(character())), "file", "empty")
  expect_refusal(read_pedigree(file_of(pedigree_lines[[1L]])), "file", "no rows")
  expect_refusal(read_pedigree("echo id,sire,dam"), "file", "no such file")
  expect_refusal(read_pedigree(pedigree), "argument", "one file")
  zipped <- file_of(paste(1:5000, 0, 0), ".gz")
  cut_file(zipped, 3000)
  expect_refusal(read_pedigree(zipped), "file", "truncated|incomplete")
  for (encoding in c("latin1", "UTF-16")) {
    path <- file_of(iconv("id,y\nZo\u00eb,1\n", "UTF-8", encoding, toRaw = TRUE)[[1L]])
    expect_refusal(read_phenotypes(path), "file", "`encoding`")
    expect_equal(read_phenotypes(path, encoding = encoding)$id, "Zo\u00eb")
  }
})

test_that("decimal and thousands marks are read, or asked about", {
  values <- function(..., dec = NULL) read_phenotypes(file_of(c(...)), dec = dec)$y
  expect_equal(values("id,y", "a,\"1,234.5\"", "b,\"2,000\""), c(1234.5, 2000))
  expect_equal(values("id;y", "a;1.234,5", "b;2.000", "c;n/a"), c(1234.5, 2000, NA))
  expect_equal(values("id;y", "a;1,234"), 1.234)
  expect_equal(read_pedigree(file_of(c("999;0;0", "1.000;999;0")))$id, c("999", "1000"))
  expect_equal(read_pedigree(file_of(c("7.001;0;0", "7.010;7.001;0")))$id, c("7.001", "7.010"))
  expect_equal(values("id;y", "a;1.234", "b;0.5"), c(1.234, 0.5))
  expect_refusal(values("id;y", "a;1.234"), "file", "1.234.*`dec`")
  expect_refusal(values("id\ty", "a\t1,234"), "file", "1,234.*`dec`")
  expect_equal(values("id\ty", "a\t1,234", dec = "."), 1234)
  expect_equal(values("id,y", "a,1", "b,about 2"), c("1", "about 2"))
  expect_equal(values("id,y", "a,2019.1", "b,2019.10", "c,"), c("2019.1", "2019.10", NA))
  expect_equal(values("id,y", "a,4.1", "b,4.10", "c,4"), c(4.1, 4.1, 4))
})

test_that("IDs with points between their thousands on one side only are refused by name", {
  saved <- function(table, sep, mark) {
    table[] <- lapply(table, format, big.mark = mark, decimal.mark = ",", digits = 15, trim = TRUE)
    lines <- c(paste(names(table), collapse = sep), do.call(paste, c(table, sep = sep)))
    file_of(lines, env = parent.frame())
  }
  young <- transform(flock$records[61:120, c("id", "weight")], id = id + 950)
  expected <- flock_profile(weight ~ 1, young, flock$pedigree + 950)
  for (sep in c("\t", ";")) {
    for (marks in list(c(".", ""), c("", "."), c(".", "."))) {
      parents <- read_pedigree(saved(flock$pedigree + 950, sep, marks[[1L]]))
      weights <- read_phenotypes(saved(young, sep, marks[[2L]]))
      if (any(grepl(".", parents$id, fixed = TRUE)) == any(grepl(".", weights$id, fixed = TRUE))) {
        expect_same_answer(flock_profile(weight ~ 1, weights, parents), expected)
        next
      }
      for (unmatched in c("error", "drop", "founder")) {
        expect_refusal(
          flock_profile(weight ~ 1, weights, parents, unmatched = unmatched), "unmatched",
          "1[.]?011.*but \"1[.]?011"
        )
      }
    }
  }
  expect_equal(read_phenotypes(file_of(c("id\ty", "999\t1,5", "1.145\t2")))$id, c("999", "1145"))
})

test_that("-9 is missing in PLINK files only", {
  fam <- file_of(c("A 1 0 0 1 -9", "A 2 0 0 2 1.5", "A 3 1 2 0 2.5", "B 1 0 0 1 0.5"), ".fam")
  expect_equal(
    relationship_matrix(read_pedigree(fam))["A:3", c("A:1", "B:1")], c("A:1" = 0.5, "B:1" = 0)
  )
  expect_equal(read_phenotypes(fam)$PHENO1, c(NA, 1.5, 2.5, 0.5))
  expect_equal(read_phenotypes(fam)$SEX, c(1, 2, NA, 1))
  rows <- c("A 1 -9", "A 2\t1.5")
  tabbed <- c("#FID\tIID\tPHENO1", chartr(" ", "\t", rows))
  for (lines in list(rows, c("FID IID PHENO1", rows), tabbed)) {
    expect_equal(
      read_phenotypes(file_of(lines)), data.frame(FID = "A", IID = c("1", "2"), PHENO1 = c(NA, 1.5))
    )
  }
  expect_equal(read_phenotypes(file_of(c("id y", "1 -9")))$y, -9)
  expect_equal(read_phenotypes(file_of(c("id y", "1 -9")), plink = TRUE)$y, NA_real_)
})

test_that("the public data sets read as read.csv() reads them", {
  for (set in c("gryphon", "bluetit", "milk", "globulus")) {
    paths <- shared_path("data", set, c("pedigree.csv", "phenotypes.csv"))
    expect_equal(inbreeding(read_pedigree(paths[[1L]])), inbreeding(utils::read.csv(paths[[1L]])))
    expect_equal(
      utils::type.convert(read_phenotypes(paths[[2L]]), as.is = TRUE), utils::read.csv(paths[[2L]])
    )
  }
})

test_that("a program's first record is not taken for a header", {
  lines <- c("fam child father mother 1 -9", "fam father 0 0 1 2", "fam mother 0 0 2 1")
  for (ending in c(".fam", ".ped")) {
    expect_equal(read_pedigree(file_of(lines, ending))$id, c("child", "father", "mother"))
    expect_equal(read_phenotypes(file_of(lines, ending))$PHENO1, c(NA, 2, 1))
  }
  expect_equal(read_phenotypes(file_of(c("fam child 1.5", "fam p1 2"), ".phen"))$PHENO1, c(1.5, 2))
})

test_that("GEMMA's phenotypes and covariates have no header and no IDs", {
  tables <- list(
    cbind(c(NA, NA, 1.5, 2)), cbind(c(12, 15, 17)), cbind(c(1, 0, 1), c(2.5, NA, 3)),
    cbind(c(NA, 1.2, 2), c(NA, 0.3, 1), c(0.3, 1, 2)), cbind(1, c(34, 35, 34), c(0, 1, 0))
  )
  for (table in tables) {
    for (sep in c(" ", "\t")) {
      read <- read_phenotypes(file_of(apply(table, 1L, paste, collapse = sep)))
      expect_equal(as.matrix(read), `colnames<-`(table, paste0("PHENO", seq_len(ncol(table)))))
    }
  }
  expect_equal(read_phenotypes(file_of(c("99999 1.5", "1e+05 2")))$id, c("99999", "100000"))
})

test_that("MERLIN's columns are named by its .dat file", {
  ped <- file_of(c(
    "1 1 0 0 1 1 170.5 1/2 0", "1 2 0 0 2 0 x 2/ 2 0", "1 3 1 2 m 2 -99.999 1 2 1",
    "1 4 1 2 m x 161 1 2 1", "end"
  ), ".ped")
  dat <- withr::local_file(sub("ped$", "dat", ped))
  writeLines(c("A disease", "T height", "M marker", "Z zygosity"), dat)
  expect_equal(
    read_phenotypes(ped)[c("IID", "disease", "height")],
    data.frame(IID = paste(1:4), disease = c(1, NA, 2, NA), height = c(170.5, NA, NA, 161))
  )
  expect_equal(unname(relationship_matrix(read_pedigree(ped))[3L, ]), c(0.5, 0.5, 1, 1))
  writeLines(c("A disease", "M marker"), dat)
  expect_refusal(read_phenotypes(ped), "file", "10 fields.*describes 8")
})

test_that("WOMBAT's files are read, with the names that `columns` gives", {
  for (more in c("", " 0.0", " 0.0 1")) {
    file <- file_of(paste0(c("  10   1   2", "  11   1   4", "  12  10  11"), more), ".ped")
    expect_equal(read_pedigree(file)$sire, c("1", "1", "10"))
  }
  file <- file_of(c("  1  101  2  0.255D+02", "  1  102  1  27.0"), ".dat")
  expect_equal(
    read_phenotypes(file, columns = c("trait", "id", "sex", "weight")),
    data.frame(trait = 1, id = c("101", "102"), sex = c(2, 1), weight = c(25.5, 27))
  )
  expect_refusal(read_phenotypes(file, columns = letters), "argument", "4 columns")
})

test_that("spaces and tabs may be mixed, and a field between tabs may hold a space", {
  expected <- data.frame(id = c("a", "b"), sex = c("f", "m"), y = c(1.5, 2))
  forms <- list(
    c("id sex y", "a\tf\t1.5", "b\tm\t2"), c("id\tsex\ty", "a f 1.5", "b m 2"),
    c("id sex\ty", "a f\t1.5", "b m\t2"), c("id\tsex y", "a f\t1.5", "b\tm 2")
  )
  for (form in forms) expect_equal(read_phenotypes(file_of(form)), expected)
  for (header in c("id y", "Animal ID\ty")) {
    spaced <- read_phenotypes(file_of(c(header, "ewe 1\t1.5", "ewe 2\t2")))
    expect_equal(spaced[[1L]], c("ewe 1", "ewe 2"))
  }
})

test_that("a separator at the end of each line adds no column", {
  tables <- list(
    list(c("1.5", "2.5", "0.5")), list(c("-0.5", "0.5", "0.5"), c("0.8", "0.9", "0.1")),
    list(c("a", "b", "c"), c("1.5", "NA", "3")), list(c("F", "F", "G"), 1:3, c("1.5", "-9", "3")),
    list(c("id", "a", "b"), c("y", "1.5", "2")), list(c("y", "1.5", "2")),
    list(c("id", "a", "b"), c("x", "1", "2"), c("y", "1.5", "2"), c("z", "u", "v"))
  )
  for (sep in c("\t", ",", ";", " ", "|")) {
    for (table in tables) {
      lines <- do.call(paste, c(table, sep = sep))
      expected <- read_phenotypes(file_of(lines))
      for (end in c(sep, strrep(sep, 2L), paste0(sep, " "), "\t")) {
        expect_equal(read_phenotypes(file_of(paste0(lines, end))), expected)
      }
    }
    for (lines in list(pedigree_lines, pedigree_lines[-1L])) {
      expect_equal(read_pedigree(file_of(chartr(",", sep, paste0(lines, ",")))), pedigree)
    }
  }
  expect_equal(read_pedigree(file_of(c("1,0,", "2,1,", "3,1,")))$sire, c(NA, "1", "1"))
  expect_named(read_phenotypes(file_of(c("id,y,", "a,1", "b,2"))), c("id", "y"))
  expect_named(read_phenotypes(file_of(c("id,y", "a,1,", "b,2,"))), c("id", "y"))
  expect_named(read_phenotypes(file_of(c("id,y", "a,", "b,"))), c("id", "y"))
  expect_equal(read_phenotypes(file_of(c("a,1,2,,4,", "b,1,2,,5,")))$V5, c(4, 5))
})

test_that("bare measurements keep their first column and their first row", {
  lines <- c("-0.5\t0.84", "0.5\t0.91", "-0.5\t0.14")
  expected <- data.frame(PHENO1 = c(-0.5, 0.5, -0.5), PHENO2 = c(0.84, 0.91, 0.14))
  forms <- list(
    chartr("\t", ",", lines), paste0(chartr("\t.", ";,", lines), ";"), chartr(".", ",", lines),
    sub("-", "\u2212", lines)
  )
  for (form in forms) expect_equal(read_phenotypes(file_of(form)), expected)
  first <- function(cell) read_phenotypes(file_of(c(paste0(cell, "\t0.84"), lines[-1L])))
  for (cell in c("", "n/a", "NaN")) expect_equal(first(cell)$PHENO1, c(NA, 0.5, -0.5))
  for (cell in c("(0.5)", "inf")) expect_refusal(first(cell), "file", "`header`")
  expect_equal(first("#DIV/0!")$PHENO2, expected$PHENO2)
  expect_named(read_phenotypes(file_of(c("1.145;2,5", "1.146;3,5"))), c("id", "V2"))
  expect_named(read_phenotypes(file_of(c("plot,0.5", "1,2", "2,3"))), c("plot", "0.5"))
})

test_that("row names before an empty last column never shift the columns", {
  path <- withr::local_tempfile()
  table <- data.frame(id = c("a", "b", "c"), y = c(1.5, 2.5, 4), note = NA)
  tables <- list(table, transform(table, id = 11:13), `rownames<-`(table[-1L], table$id))
  for (table in tables) {
    for (sep in c("\t", ",", ";", " ")) {
      for (quote in c(TRUE, if (sep != " ") FALSE)) {
        utils::write.table(table, path, sep = sep, quote = quote, na = "")
        expect_refusal(read_phenotypes(path), "file", "row names before an empty \"note\"")
      }
    }
  }
  expect_equal(read_phenotypes(file_of(c("id;y", "1;1.5;", "2;3;")))$y, c(1.5, 3))
  expect_equal(read_pedigree(file_of(c("id,sire,dam", "1,0,0,", "2,1,0,")))$sire, c(NA, "1"))
})

test_that("a title above a table with no header is passed over or refused", {
  rows <- c("a1,40.5,1", "a2,41.2,2", "a3,39.9,3")
  weights <- data.frame(id = c("a1", "a2", "a3"), V2 = c(40.5, 41.2, 39.9), V3 = c(1, 2, 3))
  for (title in list("Weights,,", c("Trial 7,,", "Weights,,"))) {
    expect_equal(read_phenotypes(file_of(c(title, rows))), weights)
    expect_equal(read_phenotypes(file_of(c(title, rows)), header = FALSE), weights)
  }
  expect_equal(read_phenotypes(file_of(c("a0,,", rows)))$id, paste0("a", 0:3))
  ids <- function(...) read_pedigree(file_of(c(...)))$id
  expect_equal(ids("Herd book,,", "1,0,0", "2,0,0", "3,1,2"), c("1", "2", "3"))
  expect_equal(ids("Adam,,", "2,0,0", "3,Adam,2"), c("Adam", "2", "3"))
  expect_refusal(ids("Herd book 2020", "1 0 0", "2 0 0", "3 1 2"), "file", "title")
  for (id in list(1:3, c("a1", "a2", "a3"), c("ann", "bo", "cy"))) {
    rows <- paste(id, weights$V2)
    for (title in c("Weights 2020", "Trial7 2020")) {
      expect_refusal(read_phenotypes(file_of(c(title, rows))), "file", "title")
      expect_equal(read_phenotypes(file_of(c(paste("#", title), rows)))[[2L]], weights$V2)
    }
  }
  expect_named(read_phenotypes(file_of(c("id 2020", rows))), c("id", "2020"))
  expect_equal(read_phenotypes(file_of(c("di 2020", "ann 1850", "bo 2400")))$V2[[1L]], 2020)
})

test_that("a year of two digits is not put a century back if it may be a coming one", {
  year <- as.integer(format(Sys.Date(), "%Y"))
  read <- function(years, ...) {
    rows <- sprintf("a%d,25.4.%02d,1.5", seq_along(years), years %% 100L)
    read_phenotypes(file_of(c("id,born,y", rows)), ...)$born
  }
  days <- function(years) as.Date(paste0(years, "-04-25"))
  expect_equal(read(year - c(0L, 8L, 89L)), days(year - c(0L, 8L, 89L)))
  both <- year + c(-8L, 1L)
  expect_warning(text <- read(both), "century.*latest_year", class = "proflik_warning_dates")
  expect_type(text, "character")
  expect_equal(read(both, latest_year = year + 1L), days(both))
  expect_equal(read(both, latest_year = year - 50L), days(both - 100L))
  full <- read_phenotypes(file_of(c("id,born,y", "a,25.4.1928,1.5", "b,25.4.1850,2")))
  expect_equal(full$born, days(c(1928L, 1850L)))
})

test_that("a first record with a faulty number is not taken for the header", {
  for (cell in c("about 40.5", "inf", "")) {
    rows <- paste0(c("a1,f,", "a2,m,", "a3,f,"), c(cell, if (nzchar(cell)) 1:2 else c("", "")))
    expect_refusal(read_phenotypes(file_of(rows)), "file", "column names or data")
    expect_equal(read_phenotypes(file_of(rows), header = FALSE)$id, c("a1", "a2", "a3"))
  }
})
