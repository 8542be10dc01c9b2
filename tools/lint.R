# Lints all R code, against the installed package.

lints <- lintr::lint_package()
for (folder in c("bench", "tools")) lints <- c(lints, lintr::lint_dir(folder, relative_path = FALSE))
for (lint in lints) print(lint)
quit(status = as.integer(length(lints) > 0L))
