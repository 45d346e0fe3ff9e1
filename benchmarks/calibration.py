"""Bifactor calibration beside Python mirt, and a large sparse calibration."""

from functools import partial

import numpy as np
from timing import measure_runtime

import scoregauge as sg


def list_bifactor_jobs():
    import mirt

    for testlet_count, testlet_size, examinee_count in (6, 5, 3000), (4, 10, 2000):
        rng, item_count = np.random.default_rng(0), testlet_count * testlet_size
        labels = np.repeat(np.arange(testlet_count), testlet_size)
        test = sg.Test.from_parameters(
            "2pl",
            a=rng.uniform(0.8, 2, item_count),
            b=rng.normal(size=item_count),
            D=1,
            testlet=labels,
            a_specific=rng.uniform(0.5, 1.3, item_count),
        )
        codes = sg.simulate(test, examinee_count, rng=1).to_numpy()
        actual, seconds = measure_runtime(
            partial(sg.calibrate, codes, model="2pl", testlets=labels)
        )
        expected, peer_seconds = measure_runtime(
            partial(mirt.bfactor, codes.astype(int), labels, compute_standard_errors=False)
        )
        yield {
            "job": f"bifactor 2PL, {examinee_count:,} × {testlet_count} testlets of {testlet_size}",
            "ours_s": seconds,
            "fastest_peer": "Python mirt",
            "peer_s": peer_seconds,
            "answers": f"our log-likelihood {actual.log_likelihood - expected.log_likelihood:+.3f}",
        }


def prepare_sparse_calibration(item_count=2000, examinee_count=100_000, response_count=30):
    """Return a job that calibrates, with the covariance, rows of randomly chosen items."""
    from scoregauge.model.responses import MISSING_CODE, EncodedResponses

    rng = np.random.default_rng(0)
    slopes, difficulties = rng.lognormal(0.2, 0.3, item_count), rng.normal(size=item_count)
    items = rng.integers(item_count, size=(examinee_count, response_count))
    logits = slopes[items] * (rng.normal(size=(examinee_count, 1)) - difficulties[items])
    codes = np.full((examinee_count, item_count), MISSING_CODE, dtype=np.int8)
    np.put_along_axis(codes, items, rng.logistic(size=logits.shape) < logits, axis=1)
    responses = EncodedResponses(codes, [f"i{k}" for k in range(item_count)])
    return lambda: sg.calibrate(responses, model="2pl").covariance
