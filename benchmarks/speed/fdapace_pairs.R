# Smooth the first variable's surface with each other one: Rscript fdapace_pairs.R FOLDER BANDWIDTH
# FOLDER holds data.csv and grid. It gets the surfaces, one under the other, and the seconds that
# Lwls2D took for them. The means and the raw products are not timed.
arguments <- commandArgs(trailingOnly = TRUE)
path <- function(name) file.path(arguments[1], name)
bandwidth <- as.numeric(arguments[2])
grid <- scan(path("grid"))
table <- read.csv(path("data.csv"))
table <- table[order(table$time), ]
library(fdapace)

variables <- lapply(split(table, table$variable), function(rows) {
  mean <- Lwls1D(bandwidth, "epan", xin = rows$time, yin = rows$value, xout = rows$time)
  data.frame(subject = rows$subject, time = rows$time, residual = rows$value - mean)
})
seconds <- 0
for (other in variables[-1]) {
  pairs <- merge(variables[[1]], other, by = "subject")
  times <- cbind(pairs$time.x, pairs$time.y)
  products <- pairs$residual.x * pairs$residual.y
  clock <- system.time(
    surface <- Lwls2D(bandwidth, "epan", times, products, xout1 = grid, xout2 = grid, crosscov = TRUE)
  )
  seconds <- seconds + clock[["user.self"]] + clock[["sys.self"]]
  write.table(surface, path("surfaces"), append = TRUE, row.names = FALSE, col.names = FALSE)
}
write(seconds, path("seconds"))
