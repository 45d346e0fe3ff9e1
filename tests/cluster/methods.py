"""The user code of study.yaml, which every job must be able to import."""

import numpy as np

import scoregauge as sg


def compute_flat_mean(log_likelihood, theta):
    weights = np.exp(log_likelihood) * (np.abs(theta) <= 3)
    return weights @ theta / weights.sum(axis=1)


flat_mean = sg.Estimator.from_likelihood("flat_mean", compute_flat_mean)


def compute_mean_score(replication):
    if replication.number == 2:
        raise ValueError("a failure that the study counts")
    count, population = replication.factors["examinees"], replication.population
    responses = sg.simulate(replication.test, count, population=population, rng=replication.rng)
    return {"mean_score": responses.sum(axis=1).mean()}
