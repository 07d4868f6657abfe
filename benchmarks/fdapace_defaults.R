# Fit fdapace with its sparse defaults to every variable: Rscript fdapace_defaults.R FOLDER
# FOLDER holds data.csv, whose subjects and variables are numbers. The results of variable 3 go to
# files such as 3.fitted. A variable that fdapace fails on gets none.
folder <- commandArgs(trailingOnly = TRUE)[1]
table <- read.csv(file.path(folder, "data.csv"))
library(fdapace)
for (rows in split(table, table$variable)) try({
  clock <- system.time(
    fit <- FPCA(
      split(rows$value, rows$subject), split(rows$time, rows$subject), list(dataType = "Sparse")
    )
  )
  results <- list(
    grid = fit$workGrid, fitted = fitted(fit), covariance = fit$fittedCov, mean = fit$mu,
    noise = fit$sigma2, seconds = clock[["user.self"]] + clock[["sys.self"]]
  )
  for (name in names(results)) {
    path <- file.path(folder, paste0(rows$variable[1], ".", name))
    write.table(results[[name]], path, row.names = FALSE, col.names = FALSE)
  }
})
