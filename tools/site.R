# Builds the pkgdown site from the installed package, with the pages of docs/ that the README links.

options(pkgdown.internet = FALSE)
pkg <- pkgdown::as_pkgdown(".")
pkgdown::build_site(pkg, preview = FALSE, new_process = FALSE, install = FALSE)

folder <- file.path(pkg$dst_path, "docs")
dir.create(folder, showWarnings = FALSE)
stopifnot(file.copy(Sys.glob("docs/*.png"), folder, overwrite = TRUE))
for (page in Sys.glob("docs/*.md")) {
  lines <- gsub("[.]md(#[^)]*)?[)]", ".html)", readLines(page, encoding = "UTF-8"))
  body <- commonmark::markdown_html(lines[-1L], extensions = "table")
  data <- list(
    pagetitle = sub("^# ", "", lines[[1L]]), body = gsub("<table>", "<table class=table>", body)
  )
  pkgdown::render_page(pkg, "title-body", data, sub("md$", "html", page))
}
