# One job for one R peer: Rscript peers.R JOB MODEL DIRECTORY. It writes answer.csv and seconds.txt.
args <- commandArgs(trailingOnly = TRUE)
model <- args[2]
setwd(args[3])
data <- if (file.exists("responses.csv")) read.csv("responses.csv")
items <- if (file.exists("items.csv")) read.csv("items.csv")
suppressMessages(library(sub("_.*", "", args[1]), character.only = TRUE))
types <- c(rasch = "Rasch", `2pl` = "2PL", `3pl` = "3PL", grm = "graded", gpcm = "gpcm")

job <- switch(args[1],
  rpf_table = {
    parameters <- rbind(a = items$a, b = -items$a * items$b, g = qlogis(items$c), u = Inf)
    colnames(parameters) <- items$item
    group <- list(
      spec = rep(list(rpf.drm()), nrow(items)), param = parameters,
      mean = 0, cov = diag(1), qwidth = 6, qpoints = 61L
    )
    function() sumScoreEAP(group)[, 2]
  },
  rpf_bifactor = {
    specific <- outer(sort(unique(items$testlet)), items$testlet, "==") *
      rep(items$a_specific, each = max(items$testlet))
    parameters <- rbind(items$a, specific, -items$a * items$b)
    dimnames(parameters) <- list(c(paste0("a", 0:nrow(specific)), "b"), items$item)
    factors <- nrow(specific) + 1
    group <- list(
      spec = rep(list(rpf.grm(factors = factors)), nrow(items)), param = parameters,
      mean = rep(0, factors), cov = diag(factors), qwidth = 6, qpoints = 49L
    )
    function() sumScoreEAP(group)[, 2]
  },
  mirt_bifactor_scores = {
    start <- bfactor(data, items$testlet, pars = "values")
    is_general <- start$name == "a1"
    is_specific <- grepl("^a", start$name) & !is_general & start$est
    start$value[is_general] <- items$a
    start$value[is_specific] <- items$a_specific
    start$value[start$name == "d"] <- -items$a * items$b
    start$est <- FALSE
    fit <- bfactor(data, items$testlet, pars = start, verbose = FALSE)
    function() fscores(fit, quadpts = 15, verbose = FALSE)[, 1]
  },
  mirt_calibrate = function() {
    extract.mirt(mirt(data, 1, itemtype = types[[model]], quadpts = 61, verbose = FALSE), "logLik")
  },
  mirt_groups = function() {
    fit <- multipleGroup(data[, -1], 1, group = data[, 1], itemtype = "2PL", quadpts = 61,
      invariance = c("slopes", "intercepts", "free_means", "free_var"), SE = TRUE, verbose = FALSE)
    c(extract.mirt(fit, "logLik"), tail(sqrt(diag(vcov(fit))), 2))
  },
  TAM_calibrate = function() {
    nodes <- list(nodes = seq(-6, 6, length.out = 61), progress = FALSE)
    fit <- if (model == "rasch") tam.mml(data, control = nodes, verbose = FALSE) else
      tam.mml.2pl(data, irtmodel = toupper(model), control = nodes, verbose = FALSE)
    -fit$deviance / 2
  }
)

times <- c()
while (sum(times) < 1) {
  start <- Sys.time()
  answer <- job()
  times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
}
writeLines(format(answer, digits = 15), "answer.csv")
writeLines(format(median(times), digits = 6), "seconds.txt")
