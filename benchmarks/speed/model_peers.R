# Time a peer of the likelihood model, in processor seconds: Rscript model_peers.R METHOD IN OUT
arguments <- commandArgs(trailingOnly = TRUE)
rows <- read.csv(arguments[2], check.names = FALSE, encoding = "UTF-8")
library(splines)
seconds <- function(job) sum(system.time(job, gcFirst = FALSE)[c("user.self", "sys.self")])

if (arguments[1] == "lme4") {
  # A long table. A variable that lmer refuses gets no row.
  library(lme4)
  invisible(lmer(Reaction ~ Days + (1 | Subject), sleepstudy)) # its first call loads methods
  model <- value ~ ns(time, 4) + (ns(time, 2) | subject)
  lenient <- lmerControl(check.nobs.vs.nRE = "ignore") # or it refuses curves of two visits
  times <- lapply(split(rows, rows$variable), function(own) {
    tryCatch(seconds(lmer(model, own, control = lenient)), error = function(error) NULL)
  })
  out <- data.frame(seconds = unlist(times))
} else {
  # A row a sample, with its subject, time, diet and counts
  library(limma)
  counts <- t(rows[setdiff(names(rows), c("subject", "time", "diet"))])
  design <- model.matrix(~ ns(time, 3) * diet, rows)
  found <- function(fit) {
    table <- topTable(eBayes(fit), grep("diet", colnames(design)), number = Inf)
    sum(table$adj.P.Val <= 0.05)
  }
  plain <- seconds(apart <- found(lmFit(voom(counts, design), design)))
  blocked <- seconds({
    logs <- voom(counts, design)
    within <- duplicateCorrelation(logs, design, block = rows$subject)$consensus.correlation
    together <- found(lmFit(logs, design, block = rows$subject, correlation = within))
  })
  out <- data.frame(
    seconds = c(blocked, plain), found = c(together, apart),
    row.names = c("limma-voom, with `duplicateCorrelation`", "limma-voom, samples as independent")
  )
}
write.csv(out, arguments[3], fileEncoding = "UTF-8")
