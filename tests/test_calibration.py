import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from oracles import compute_log_likelihoods, make_test
from scipy.special import logsumexp
from scipy.stats import norm

import scoregauge as sg
from scoregauge.equating.errors import compute_summed_score_modes


def simulate_linked_responses(test, size, seed, unique_item_count=3, second=(0.5, 1.2)):
    """Two groups. Each lacks `unique_item_count` items at one end of the test."""
    first, other = (
        sg.simulate(test, size, population=p, rng=[seed, k]).astype(float)
        for k, p in enumerate([(0, 1), second])
    )
    first.iloc[:, -unique_item_count:] = other.iloc[:, :unique_item_count] = np.nan
    return pd.concat([first.assign(group="A"), other.assign(group="B")], ignore_index=True)


@pytest.fixture(scope="module")
def mixed_calibration():
    models = ["3pl", "grm", "2pl", "gpcm", "2pl", "2pl", "2pl"]
    responses = simulate_linked_responses(make_test(models, 4), 1500, 1, unique_item_count=1)
    return responses, sg.calibrate(responses, model=models, groups="group", D=1.7)


def test_estimates_and_covariance_match_a_numerical_hessian(mixed_calibration):
    responses, fit = mixed_calibration
    theta, labels = np.linspace(-8, 8, 81), fit.covariance.index
    tallies = responses.fillna(-1).value_counts().reset_index()
    items, groups = fit.test.table().set_index("item"), fit.moments.set_index("group")

    def compute_log_likelihood(change):
        tables, total = [items.copy(), groups.copy()], 0
        for k in np.flatnonzero(change):
            column, name = labels[k][:-1].split("[")
            tables[column in groups].loc[name, column] += change[k]
        for (label, rows), form in zip(
            tallies.groupby("group"), (tables[0][:-1], tables[0][1:]), strict=True
        ):
            prior = norm.logpdf(
                theta, tables[1]["mean"][label], tables[1]["variance"][label] ** 0.5
            ) + np.log(0.2)
            total += rows["count"] @ logsumexp(
                compute_log_likelihoods(form, rows[form.index].to_numpy(int), theta) + prior, axis=1
            )
        return total

    maximum = compute_log_likelihood(np.zeros(len(labels)))
    assert fit.converged
    assert fit.log_likelihood == pytest.approx(maximum, abs=2e-3)
    # A step of 0.05 SE in any direction of the covariance lowers the log-likelihood by 0.05² / 2.
    directions = np.linalg.qr(np.random.default_rng(0).normal(size=(len(labels),) * 2))[0]
    for step in 0.05 * (np.linalg.cholesky(fit.covariance) @ directions).T:
        up, down = compute_log_likelihood(step), compute_log_likelihood(-step)
        assert abs(up - down) / 0.1 < 0.02
        assert (2 * maximum - up - down) / 0.05**2 == pytest.approx(1, abs=0.01)


def test_moments_are_free_under_rasch_and_anchors():
    test = make_test(["rasch"] * 12)
    responses = sg.simulate(test, 5000, population=(1, 1.5), rng=1)
    assert_allclose(
        sg.calibrate(responses, model="rasch").groups[["mean", "variance"]], [[0, 2.25]], atol=0.15
    )
    anchored = sg.calibrate(responses, model="2pl", fixed=test.select([0, 1, 2, 3]))
    assert_allclose(anchored.groups[["mean", "variance"]], [[1, 2.25]], atol=0.25)
    assert anchored.items["b_se"].isna().tolist() == [True] * 4 + [False] * 8
    assert_allclose(anchored.test.parameters[:4], test.parameters[:4])


def test_priors_are_shown_and_left_out_of_the_log_likelihood():
    responses = sg.simulate(make_test(["3pl"] * 12), 3000, rng=1)
    fit = sg.calibrate(responses, model="3pl", priors={"c": (2001, 8001), "b": (0, 2), "a": (0, 1)})
    assert "c ~ beta" in fit.priors
    assert_allclose(fit.items["c"], 0.2, atol=0.01)
    theta = np.linspace(-7, 7, 141)
    marginal = logsumexp(
        compute_log_likelihoods(fit.test.table(), responses.to_numpy(), theta) + norm.logpdf(theta),
        axis=1,
        b=0.1,
    )
    assert fit.log_likelihood == pytest.approx(marginal.sum(), abs=0.01)


@pytest.mark.parametrize(
    "corrupt_responses, message",
    [
        (lambda r: r.assign(i4=1), "item i4: everyone answered 1"),
        (lambda r: r.assign(i4=r["i4"].replace(1, 0)), "item i4: no one chose category 1"),
        (lambda r: r.assign(i4=r["i4"] + 1), "item i4: no one chose category 0"),
        (
            lambda r: r.assign(
                i3=r["i3"].where(r["group"] == "A"), i4=r["i4"].where(r["group"] == "B")
            ),
            "not connected.*group B",
        ),
    ],
)
def test_unidentified_items_and_groups_are_refused(corrupt_responses, message):
    with pytest.raises(sg.InputError, match=message):
        sg.calibrate(
            corrupt_responses(simulate_linked_responses(make_test(["grm"] * 8), 300, 1)),
            model="grm",
            groups="group",
        )


@pytest.mark.parametrize("duplicate", [False, True])
def test_a_fit_that_did_not_converge_cannot_be_used(duplicate):
    responses = sg.simulate(make_test(["2pl"] * 8), 500, rng=1)
    with pytest.warns(sg.ConvergenceWarning):
        fit = (
            sg.calibrate(responses.assign(duplicate=responses["i0"]), model="2pl")
            if duplicate
            else sg.calibrate(responses, model="2pl", max_iterations=3)
        )
    assert not fit.converged
    with pytest.raises(sg.InputError, match="did not converge"):
        sg.accuracy(fit)


def test_delta_method_errors_match_finite_differences(mixed_calibration):
    _, fit = mixed_calibration
    result, step = sg.equate(fit, source="B", target="A", cut=0.2), 1e-4

    def compute_statistics(change):
        test = fit.test.with_parameters(
            fit.test.parameters + change[:-4].reshape(len(fit.test), -1)
        )
        moments = fit.moments[["mean", "variance"]].to_numpy() + change[-4:].reshape(2, 2)
        (a, first), (b, second) = (
            (test.select_by_name(fit.form(g).names), sg.Normal(m, v**0.5))
            for g, (m, v) in zip("AB", moments, strict=True)
        )
        modes = [
            compute_summed_score_modes(t, p).value[s]
            for t, p, s in zip((b, a), (second, first), result.cuts["score"], strict=True)
        ]
        difficulty = (
            np.nanmean(b.difficulties, axis=1).mean() - np.nanmean(a.difficulties, axis=1).mean()
        )
        tables = sg.true_score_equating(b, a), sg.observed_score_equating(b, a, second)
        return np.concatenate(
            [
                [difficulty, second.mean - first.mean, modes[0] - modes[1]],
                *(t["equivalent"] for t in tables),
            ]
        )

    slopes = [
        (compute_statistics(step * direction) - compute_statistics(-step * direction)) / (2 * step)
        for direction in fit.factor.T
    ]
    actual = np.concatenate(
        [result.errors["se"][[0, 1, 3]], result.true_score["se"], result.observed_score["se"]]
    )
    assert_allclose(actual, np.linalg.norm(slopes, axis=0), rtol=5e-3, atol=1e-6)


def test_saved_calibrations_give_the_same_intervals(mixed_calibration, tmp_path):
    mixed_calibration[1].save(tmp_path)
    first, second = (
        sg.accuracy(fit, group="B", cuts=[0.0]).classification
        for fit in (mixed_calibration[1], sg.read_calibration(tmp_path))
    )
    assert (first["accuracy_lower"] < first["accuracy"]).all()
    assert_allclose(first.iloc[:, 1:], second.iloc[:, 1:], atol=1e-6)


def test_a_calibration_stored_in_format_1_loads_unchanged():
    directory = Path(__file__).with_name("stored") / "format_1/calibration"
    fit = sg.read_calibration(directory)
    for name in "items", "groups", "fit", "forms":
        stored = pd.read_parquet(directory / f"{name}.parquet")
        pd.testing.assert_frame_equal(getattr(fit, name)[stored.columns], stored)
    assert sg.equate(fit, source="B", target="A").errors["se"].gt(0).all()


def test_95_percent_intervals_have_nominal_coverage():
    test, second = make_test(["2pl"] * 11, 7, slope=0.8), sg.Normal(0.5, 1.2)
    forms = test.select(range(3, 11)), test.select(range(8))
    modes = [
        compute_summed_score_modes(form, p).value
        for form, p in zip(forms, (second, sg.Normal()), strict=True)
    ]
    reliability = sg.accuracy(forms[1], estimators="eap").reliability["squared_correlation"][0]
    covered = []
    for seed in range(300):
        fit = sg.calibrate(simulate_linked_responses(test, 1000, seed), model="2pl", groups="group")
        link = sg.equate(fit, source="B", target="A", cut=0.0, conversions=False)
        true_values = [0.5, modes[0][link.cuts["score"][0]] - modes[1][link.cuts["score"][1]]]
        errors = link.errors.iloc[[1, 3]]
        row = sg.accuracy(fit, estimators="eap", theta=()).reliability.iloc[0]
        covered.append(
            [
                *((errors["difference"] - true_values).abs() < 1.96 * errors["se"]),
                row["squared_correlation_lower"] < reliability < row["squared_correlation_upper"],
            ]
        )
    print("coverage of the mean, the link and the reliability:", np.mean(covered, axis=0))
    assert_allclose(np.mean(covered, axis=0), 0.95, atol=0.03)


@pytest.mark.parametrize(
    "information, errors", [("observed", [0.04285, 0.07068]), ("cross-product", [0.04957, 0.07314])]
)
def test_two_groups_match_r_mirt(external_data_directory, information, errors):
    fit = sg.calibrate(
        pd.read_csv(external_data_directory / "responses/kb36_linked.csv"),
        model="2pl",
        groups="group",
        information=information,
    )
    assert fit.log_likelihood == pytest.approx(-67258.169, abs=0.002)
    assert_allclose(
        fit.groups.loc[1, ["mean", "variance"]].astype(float), [-0.3700, 0.8715], atol=2e-4
    )
    assert_allclose(fit.groups.loc[1, ["mean_se", "variance_se"]].astype(float), errors, atol=2e-5)


@pytest.mark.parametrize("kind", ["true", "observed"])
def test_conversions_match_published_programs(external_data_directory, kind):
    def build_form(items, D):
        rows = [
            {k: v for k, v in item.items() if not isinstance(v, list)}
            | {
                f"{k}{j + 1}": x
                for k, v in item.items()
                if isinstance(v, list)
                for j, x in enumerate(v)
            }
            for item in items
        ]
        return sg.read_items(pd.DataFrame(rows), D=D)

    for case in json.loads(
        (external_data_directory / f"expected/equating_{kind}_score.json").read_text()
    )["cases"].values():
        forms = build_form(case["X"], case["D"]), build_form(case["Y"], case["D"])
        actual = (
            sg.true_score_equating(*forms)
            if kind == "true"
            else sg.observed_score_equating(
                *forms, sg.Discrete(*zip(*case["quadrature_X"], strict=True))
            )
        )
        assert_allclose(actual["equivalent"], case["y_equivalent"], atol=1e-3)


def test_e_step_by_products_equals_the_one_by_logarithms(monkeypatch):
    models = ["3pl", "grm", "2pl", "gpcm"] * 5
    responses = simulate_linked_responses(make_test(models, 4), 600, 2).drop(columns="group")
    case_weights = np.random.default_rng(0).integers(1, 4, len(responses))
    options = {"model": models, "priors": "weak", "case_weights": case_weights}
    options["weight_type"] = "frequency"
    by_products = sg.calibrate(responses, **options)
    monkeypatch.setattr("scoregauge.calibration.product_e_step._MIN_LOG_MARGINAL", 0.0)
    by_logarithms = sg.calibrate(responses, **options)
    assert by_products.log_likelihood == pytest.approx(by_logarithms.log_likelihood, abs=1e-6)
    assert_allclose(by_products.test.parameters, by_logarithms.test.parameters, atol=1e-5)


def test_weakly_linked_groups_converge_in_few_iterations():
    test = make_test(["2pl"] * 40)
    responses = sg.simulate(test, 2100, rng=1, population=(0, 1)).to_numpy(float, copy=True)
    responses[:1000, 20:] = responses[1000:2000, :20] = np.nan
    responses[2000:, :17] = responses[2000:, 23:] = np.nan
    groups = np.repeat(["first", "second", "link"], [1000, 1000, 100])
    result = sg.calibrate(responses, model="2pl", groups=groups)
    assert result.converged
    assert result.iterations <= 20  # item-wise preconditioning alone needs 35
