# Test each variable of a long CSV file for any difference between two arms.
#   Rscript group_peers.R INPUT OUTPUT [PEER ...]
# It writes a column of p-values for each peer, and the processor seconds in a last row.
suppressMessages({ library(splines); library(lme4); library(mgcv); library(limma) })
arguments <- commandArgs(trailingOnly = TRUE)
rows <- read.csv(arguments[1])
rows$subject <- factor(rows$subject)
rows$drug <- as.numeric(rows$arm == "drug")
each <- function(test) sapply(split(rows, rows$variable), function(own) {
  tryCatch(suppressWarnings(suppressMessages(test(own))), error = function(e) 1)
})
smooths <- function(random) each(function(own) {
  k <- min(length(unique(own$time)), 10)
  formula <- as.formula(paste("value ~ s(time, k = k) + s(time, by = drug, k = k) +", random))
  summary(bam(formula, data = own, method = "fREML"))$s.pv[2]
})

peers <- list(
  lme4 = function() each(function(own) {
    full <- lmer(value ~ ns(time, 4) * drug + (time | subject), own, REML = FALSE)
    anova(update(full, . ~ ns(time, 4) + (time | subject), data = own), full)[2, "Pr(>Chisq)"]
  }),
  mgcv = function() smooths("s(subject, bs = 're') + s(subject, time, bs = 're')"),
  mgcv_curves = function() smooths("s(time, subject, bs = 'fs', k = 5, m = 1)"),
  limma = function() {
    own <- rows[rows$variable == rows$variable[1], ]
    values <- matrix(rows$value, ncol = nrow(own), byrow = TRUE)
    design <- model.matrix(~ ns(time, 4) * drug, own)
    within <- duplicateCorrelation(values, design, block = own$subject)$consensus.correlation
    fit <- eBayes(lmFit(values, design, block = own$subject, correlation = within))
    topTable(fit, grep("drug", colnames(design)), number = Inf, sort.by = "none")$P.Value
  }
)
out <- sapply(peers[arguments[-(1:2)]], function(peer) {
  seconds <- system.time(p_values <- peer())[["user.self"]]
  c(p_values, seconds)
})
write.csv(out, arguments[2], row.names = FALSE)
