# fdapace's derivatives, regressions and clusters of one data set: Rscript curve_methods.R FOLDER
# FOLDER holds train.csv, with the columns subject, time, x and y. For the regressions it also has
# second.csv, with the response of FLM, and new.csv. Without those, x is clustered.
# Each result goes to a file of its own, as do the processor seconds that it took.
folder <- commandArgs(trailingOnly = TRUE)[1]
library(fdapace)
curves <- function(file, name) {
  rows <- read.csv(file.path(folder, file))
  list(Ly = unname(split(rows[[name]], rows$subject)), Lt = unname(split(rows$time, rows$subject)))
}
keep <- function(name, call) {
  clock <- system.time(result <- call)
  write.table(result, file.path(folder, name), row.names = FALSE, col.names = FALSE)
  write(clock[["user.self"]] + clock[["sys.self"]], file.path(folder, paste0(name, ".seconds")))
}
x <- curves("train.csv", "x")
sparse <- list(dataType = "Sparse")
invisible(FPCA(x$Ly[1:20], x$Lt[1:20], sparse))  # so that no time includes loading a package
if (file.exists(file.path(folder, "new.csv"))) {
  y <- curves("train.csv", "y")
  keep("FPCAder", fitted(FPCAder(FPCA(x$Ly, x$Lt, sparse), list(method = "DPC"))))
  keep("FCReg", FCReg(list(X = x, Y = y), 0.05, 0.1, seq(0.05, 0.95, length.out = 19))$beta)
  new <- list(X = curves("new.csv", "x"))
  keep("FLM", FLM(curves("second.csv", "y"), list(X = x), new, sparse, sparse)$yPred)
} else {
  set.seed(0)
  options <- c(sparse, FVEthreshold = 0.9)
  keep("FClust", FClust(x$Ly, x$Lt, k = 3, optnsFPCA = options)$cluster)
}
