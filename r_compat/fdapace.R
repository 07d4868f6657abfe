# The fdapace side of the comparison. This file evaluates to one function of a request.

# The value of `expression` with the seconds that it took, or else the error that stopped it.
attempt <- function(expression) {
  start <- Sys.time()
  tryCatch(
    {
      value <- suppressMessages(suppressWarnings(expression))
      c(value, seconds = as.numeric(Sys.time() - start, units = "secs"))
    },
    error = function(e) list(error = conditionMessage(e))
  )
}

model_fields <- c("sigma2", "lambda", "phi", "xiEst")

scored <- function(fit) c(fit[model_fields], list(fitted = stats::fitted(fit)))

observed_times <- function(curves) sort(unique(unlist(curves$Lt)))

mean_at <- function(curves, optns, points) {
  times <- unlist(curves$Lt)
  by_time <- order(times)
  fdapace::Lwls1D(
    optns$userBwMu, optns$kernel,
    xin = times[by_time], yin = unlist(curves$Ly)[by_time], xout = points
  )
}

# FPCA() builds each subject's covariance matrix by an interpolation that loses digits where times
# are close together or far from zero. This hands its scorer the matrices that its model implies.
with_direct_scores <- function(fit, Ly, Lt, times, mean) {
  phi <- apply(fit$phi, 2, function(f) stats::approx(fit$workGrid, f, times, rule = 2)$y)
  score <- function(y, rows) {
    own <- phi[rows, , drop = FALSE]
    covariance <- own %*% (fit$lambda * t(own)) + diag(fit$sigma2, length(rows))
    t(fdapace:::GetIndCEScores(y, mean[rows], fit$lambda, own, covariance)$xiEst)
  }
  fit$xiEst <- do.call(rbind, Map(score, Ly, lapply(Lt, match, times)))
  fit
}

differs <- function(a, b) max(abs(a - b)) > 1e-7 * max(abs(b))

fit_variable <- function(curves, optns) {
  seen <- lengths(curves$Lt) > 0
  Ly <- curves$Ly[seen]
  Lt <- curves$Lt[seen]
  times <- observed_times(curves)

  # FPCA()$mu is a spline through the smoother's values at the observed times, not the smoother.
  mean <- attempt({
    grid <- seq(min(times), max(times), length.out = optns$nRegGrid)
    list(on_grid = mean_at(curves, optns, grid), at_times = mean_at(curves, optns, times))
  })
  pace <- attempt({
    fit <- fdapace::FPCA(Ly, Lt, optns)
    c(scored(fit), fit[c("mu", "smoothedCov")])
  })
  if (!is.null(pace$error)) {
    return(list(mean = mean, pace = pace, trapezoid = pace))
  }

  # Scores by integration need a second call, which is handed the first one's surface.
  trapezoid <- attempt({
    given <- list(
      methodXi = "IN", userSigma2 = fit$sigma2,
      userCov = list(t = fit$workGrid, cov = fit$smoothedCov)
    )
    fdapace::FPCA(Ly, Lt, utils::modifyList(optns, given))[model_fields]
  })
  answers <- list(mean = mean, pace = pace, trapezoid = trapezoid)

  # FPCA() turns a negative noise variance into 1e-6. That hides the estimate, and in large units
  # it leaves the scores to rounding errors, so they are compared at a workable noise.
  if (identical(fit$sigma2, 1e-6)) {
    answers$diagonal <- attempt({
      products <- fdapace:::BinRawCov(
        fdapace:::GetRawCov(Ly, Lt, times, mean$at_times, "Sparse", TRUE)
      )
      cut <- fit$optns$rotationCut
      fdapace:::PC_CovE(times, fit$workGrid, fit$bwCov, cut, optns$kernel, products)["sigma2"]
    })
    fit$sigma2 <- 0.01 * max(diag(fit$fittedCov))
  }
  direct <- attempt(scored(with_direct_scores(fit, Ly, Lt, times, mean$at_times)))
  if (is.null(direct$error) && differs(direct$xiEst, pace$xiEst)) answers$direct <- direct
  answers
}

fit_pair <- function(curves, optns) {
  cross <- attempt({
    means <- Map(function(own, o) mean_at(own, o, observed_times(own)), curves, optns)
    fdapace::GetCrCovYX(
      bw1 = optns[[1]]$userBwCov, bw2 = optns[[2]]$userBwCov, kern = optns[[1]]$kernel,
      Ly1 = curves[[1]]$Ly, Lt1 = curves[[1]]$Lt, Ymu1 = means[[1]],
      Ly2 = curves[[2]]$Ly, Lt2 = curves[[2]]$Lt, Ymu2 = means[[2]]
    )["smoothedCC"]
  })
  list(cross = cross)
}

function(request) {
  if (length(request$curves) == 1) {
    fit_variable(request$curves[[1]], request$optns[[1]])
  } else {
    fit_pair(request$curves, request$optns)
  }
}
