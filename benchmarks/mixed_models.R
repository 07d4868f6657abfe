# Fit a mixed model to the rows of a CSV file that are not held out.
#   Rscript mixed_models.R FAMILY INPUT OUTPUT
# "gaussian" writes lme4's level-and-slope fit; the others, glmmTMB's log score of each held-out row.
arguments <- commandArgs(trailingOnly = TRUE)
family <- arguments[1]
rows <- read.csv(arguments[2])
rows$x <- (rows$time - min(rows$time)) / diff(range(rows$time))
known <- rows[rows$held == "False", ]
held <- rows[rows$held == "True", ]

if (family == "gaussian") {
  fit <- lme4::lmer(value ~ time + (time | subject), known)
  covariance <- lme4::VarCorr(fit)$subject
  out <- c(lme4::fixef(fit), covariance[c(1, 2, 4)], sigma(fit)^2, predict(fit, held))
} else {
  link <- if (family == "binary") binomial() else glmmTMB::nbinom2()
  fit <- glmmTMB::glmmTMB(value ~ splines::ns(x, 4) + (x | subject), known, link)
  eta <- predict(fit, held, se.fit = TRUE)
  error <- ifelse(is.finite(eta$se.fit), eta$se.fit, 0)
  # Average over the error of the prediction, which scores better than its best guess alone.
  chances <- sapply(qnorm(ppoints(200)), function(z) {
    mean <- link$linkinv(eta$fit + z * error)
    if (family == "binary") dbinom(held$value, 1, mean)
    else dnbinom(held$value, size = sigma(fit), mu = mean)
  })
  out <- log(rowMeans(chances))
}
write.csv(data.frame(value = signif(unname(out), 7)), arguments[3], row.names = FALSE)
