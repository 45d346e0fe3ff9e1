"""Every public function gives the same result on any linear transformation of theta.

A case computes its results on a given metric and converts them back to the standard one.
"""

import inspect
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pytest

import scoregauge as sg

CASES = {}
THETA_ESTIMATORS = ["tcc", "tcc_fit", "sum_eap", "sum_map", "mle", "wle", "map", "eap"]
ESTIMATORS = ["sum", "weighted", *THETA_ESTIMATORS]


@dataclass(frozen=True)
class Metric:
    """theta on this metric is `mean` + `sd` * theta on the standard one."""

    mean: float
    sd: float

    def convert(self, theta):
        return self.mean + self.sd * np.asarray(theta)

    def rescale(self, value):
        return value.rescale(self.sd, self.mean)

    @property
    def population(self):
        return self.rescale(POPULATION)

    @property
    def test(self):
        return self.rescale(TEST)

    @property
    def linear_scale(self):
        return sg.LinearScale(20 / self.sd, 500 - 20 * self.mean / self.sd, 450, 550)

    def restore(self, table, locations=(), distances=(), variances=()):
        """Convert columns on theta to the standard metric."""
        table = table.copy()
        for column in table.columns.intersection(locations):
            table[column] = (table[column] - self.mean) / self.sd
        for power, columns in (1, distances), (2, variances):
            for column in table.columns.intersection(columns):
                table[column] = table[column] / self.sd**power
        return table


def draw_metrics():
    rng = np.random.default_rng(10)
    random_metric = Metric(rng.uniform(-7, 500), np.exp(rng.uniform(np.log(0.5), np.log(100))))
    return [Metric(-7, 0.5), Metric(500, 100), random_metric]


POPULATION = sg.Normal(0.2, 1.1)
TEST = sg.example_test().select([0, 1, 2, 3, 4, 5, 6, 7, 18, 19])
RESPONSES = sg.simulate(TEST, 400, population=POPULATION, rng=1).reset_index(drop=True)


def register_case(*function_names, tolerance=1e-5):
    def add_case(compute_tables):
        CASES[compute_tables.__name__] = compute_tables, function_names, tolerance
        return compute_tables

    return add_case


def restore_accuracy_tables(result, metric):
    """Return every table on the standard metric. A row's unit depends on its estimator."""
    tables = {}
    for name, table in result.tables.items():
        table = table.drop(columns="numerical_error", errors="ignore")
        table = metric.restore(table, ["theta"], ["se", "information_csem", "lord_bias"])
        if "given_on" in table:
            is_theta = table["given_on"] == "theta"
            table.loc[is_theta, "given"] = (table["given"] - metric.mean) / metric.sd
        for column in table.columns.intersection(["information", "score_information"]):
            table[column] *= metric.sd**2
        if "estimator" in table:
            is_theta = table["estimator"].isin(THETA_ESTIMATORS)
            is_weighted = table["estimator"] == "weighted"
            units = np.select([is_theta, is_weighted], [metric.sd, 1 / metric.sd], 1)
            for column in table.columns.intersection(
                ["mean", "threshold", "lower_bound", "upper_bound"]
            ):
                table[column] = (table[column] - is_theta * metric.mean) / units
            for column in table.filter(regex="^(bias|sem|csem|rmse)"):
                table[column] /= units
            for column in table.filter(regex="_variance$"):
                table[column] /= units**2
        tables[name] = table
    tables.pop("fitted_curve", None)
    return tables


@register_case("accuracy")
def compute_fixed_form_accuracy(metric):
    result = sg.accuracy(
        metric.test,
        estimators=ESTIMATORS,
        population=metric.population,
        prior=metric.rescale(sg.Normal(0, 1.5)),
        cuts=metric.convert([-0.45]),
        score_cuts=[9],
        scale=metric.linear_scale,
        scale_cuts=[525],
        subgroups={"low": metric.rescale(sg.SkewNormal(-0.5, 0.8, 0.4))},
        subscores="strand",
    )
    return restore_accuracy_tables(result, metric)


@register_case("accuracy", tolerance=2e-3)
def compute_likelihood_class_accuracy(metric):
    test = sg.example_test()
    result = sg.accuracy(
        metric.rescale(test),
        estimators="eap,wle",
        population=metric.rescale(sg.Mixture([1, 2], [-1, 0.5], [0.6, 0.9])),
        true_items=metric.rescale(test.rescale(1, 0.2)),
        cuts=metric.convert([0.3]),
        theta=metric.convert([-1, 0, 1]),
        tolerance=0.003,
    )
    return restore_accuracy_tables(result, metric)


@register_case("accuracy", "estimate_population", tolerance=1e-3)
def compute_histogram_accuracy(metric):
    result = sg.accuracy(
        metric.test,
        estimators="sum,sum_map",
        responses=RESPONSES,
        population_shape="histogram",
        scale=sg.PiecewiseLinearScale(metric.convert([-3, 0.3, 3]), [440, 500, 530]),
        scale_cuts=[500],
    )
    population = sg.estimate_population(metric.test, RESPONSES)
    moments = pd.DataFrame({"mean": [population.mean], "sd": [population.sd]})
    tables = restore_accuracy_tables(result, metric)
    return tables | {"population": metric.restore(moments, ["mean"], ["sd"])}


def restore_scores(scores, metric):
    scores = metric.restore(scores, THETA_ESTIMATORS, [f"{name}_se" for name in THETA_ESTIMATORS])
    scores[scores.filter(like="weighted").columns] *= metric.sd
    return scores


@register_case("score", "conversion", "simulate", "alpha")
def compute_scores(metric):
    responses = RESPONSES.head(60).mask(np.random.default_rng(0).random((60, len(TEST))) < 0.1)
    scores = sg.score(metric.test, responses, estimators=ESTIMATORS, population=metric.population)
    conversion = sg.conversion(
        metric.test, estimators=THETA_ESTIMATORS[:4], population=metric.population
    )
    sample = sg.simulate(metric.test, 50, population=metric.population, rng=2).reset_index()
    return {
        "scores": restore_scores(scores, metric),
        "conversion": metric.restore(conversion, ["theta"], ["se"]),
        "sample": metric.restore(sample, ["theta"]),
        "alpha": pd.DataFrame([sg.alpha(metric.test, RESPONSES)]),
    }


@register_case("score")
def compute_rasch_scores_without_a_population(metric):
    test = metric.rescale(sg.Test.from_parameters("rasch", b=[-1, 0, 0.5, 2], D=1))
    scores = sg.score(test, np.tri(5, 4, -1), estimators="mle,wle,tcc")
    return {"scores": restore_scores(scores, metric)}


@register_case("local_reliability")
def compute_local_reliability(metric):
    result = sg.local_reliability(metric.test, population=metric.population)
    variances = ["variance", "between_patterns", "within_patterns", "numerical_error"]
    by_score = metric.restore(result.by_score, ["map", "eap"], ["map_sd", "eap_sd"], variances)
    return {"reliability": result.reliability, "by_score": by_score}


def restore_equating_tables(result, metric):
    tables = {
        name: metric.restore(table, ["theta", "cut"], ["sd", "theta_se"])
        for name, table in result.tables.items()
    }
    if "errors" in tables:
        tables["errors"] = metric.restore(result.errors, distances=["difference", "se"])
    return tables


@register_case("link", "equate", "true_score_equating", "observed_score_equating")
def compute_linking(metric):
    noise = np.random.default_rng(3).normal(0, 0.1, TEST.difficulties.shape)
    noise[2] += 1
    source = TEST.with_difficulties(TEST.difficulties + noise).rescale(0.8, 0.3)
    linking = sg.link(
        metric.rescale(replace(source, population=POPULATION)),
        replace(metric.test, population=metric.population),
        symmetric=True,
    )
    tables = {"drift": linking.drift}
    for name in "constants", "constants_without_drift":
        table = linking.tables[name]
        intercepts = (table["intercept"] + metric.mean * (table["slope"] - 1)) / metric.sd
        tables[name] = table.assign(intercept=intercepts)
    equating = sg.equate(linking, scale=metric.linear_scale, cut=metric.convert(0.5))
    forms = metric.rescale(source), metric.test
    return {
        **tables,
        **restore_equating_tables(equating, metric),
        "true": metric.restore(sg.true_score_equating(*forms), ["theta"]),
        "observed": sg.observed_score_equating(*forms, metric.population),
    }


@register_case("calibrate", "equate", "accuracy", tolerance=2e-3)
def compute_anchored_calibration(metric):
    test = sg.Test.from_parameters("2pl", a=np.linspace(1, 2, 8), b=np.linspace(1, -1, 8), D=1)
    groups = [sg.simulate(test, 1500, population=(mean, 1), rng=4 + mean) for mean in (0, 1)]
    responses = pd.concat([groups[0].iloc[:, :6], groups[1].iloc[:, 2:]], ignore_index=True)
    fit = sg.calibrate(
        responses,
        model="2pl",
        groups=np.repeat(["A", "B"], 1500),
        fixed=metric.rescale(test.select([2, 3, 4])),
    )
    items = metric.restore(fit.items, ["b"], ["b_se"])
    items[["a", "a_se"]] *= metric.sd
    accuracy = sg.accuracy(fit, group="B", estimators="sum,eap", cuts=metric.convert([0.5]))
    equating = sg.equate(fit, source="B", target="A", cut=metric.convert(0.5))
    return {
        "items": items,
        "groups": metric.restore(fit.groups, ["mean"], ["mean_se"], ["variance", "variance_se"]),
        **restore_accuracy_tables(accuracy, metric),
        **restore_equating_tables(equating, metric),
    }


@register_case("diagnose", tolerance=1e-3)
def compute_diagnosis(metric):
    result = sg.diagnose(metric.test, RESPONSES, population=metric.population, fixed=True)
    return {
        "item_fit": metric.restore(result.item_fit, distances=["displacement", "displacement_se"]),
        "local_dependence": result.local_dependence,
    }


@register_case("accuracy", "simulate", tolerance=1e-3)
def compute_design_accuracy(metric):
    modules = ["R"] * 4 + ["E", "H"] * 3
    testlets = {"testlet": np.arange(10) // 3, "a_specific": 0.6}
    routing = pd.DataFrame({"from": "R", "to": ["E", "H"], "lower": [np.nan, metric.convert(0.1)]})
    designs = {
        "multistage": (TEST.table().assign(module=modules), sg.Multistage(routing, route_by="eap")),
        "adaptive": (TEST.table(), sg.Adaptive(min_items=2, max_items=5, stop_se=0.5 * metric.sd)),
        "booklets": (TEST.table(), sg.Booklets({"x": TEST.names[:6], "y": TEST.names[4:]})),
        "testlets": (TEST.table().assign(**testlets), None),
    }
    tables = {}
    for name, (items, design) in designs.items():
        test = metric.rescale(sg.read_items(items))
        options = {"design": design, "population": metric.population}
        result = sg.accuracy(test, estimators="eap,wle", cuts=metric.convert([0.3]), **options)
        tables |= {f"{name} {key}": x for key, x in restore_accuracy_tables(result, metric).items()}
        tables[f"{name} sample"] = sg.simulate(test, 30, rng=5, **options).reset_index(drop=True)
    return tables


@register_case("composite", "prmse", tolerance=1e-3)
def compute_composite(metric):
    items = {"odd": TEST.names[::2], "even": TEST.names[1::2]}
    subtests = {
        name: sg.accuracy(
            metric.test.select_by_name(names), estimators="eap", population=metric.population
        )
        for name, names in items.items()
    }
    cuts = metric.convert([0.3])
    options = {"responses": RESPONSES, "part_cuts": {"odd": cuts[0]}}
    tables = sg.composite(subtests, [0.4, 0.6], cuts=cuts, **options).tables
    tables["conjunctive"] = tables["conjunctive"].drop(columns="rule")
    locations, distances = ["mean", "threshold", "true_composite"], ["sd", "sem", "csem", "rmse"]
    variances = ["true_variance", "error_variance", "total_variance"]
    return {"prmse": sg.prmse(RESPONSES, items)} | {
        name: metric.restore(table, locations, [*distances, "bias"], variances)
        for name, table in tables.items()
    }


@register_case("report", "score_file", tolerance=2e-3)
def compute_from_files(metric):
    population = metric.population.mean, metric.population.sd
    with TemporaryDirectory() as directory:
        items, responses, out = (Path(directory, f"{name}.csv") for name in ("i", "r", "out"))
        metric.test.table().to_csv(items, index=False)
        RESPONSES.to_csv(responses, index=False)
        form = {
            "name": "Quiz",
            "items": str(items),
            "responses": str(responses),
            "estimator": "eap",
            "linear_scale": [metric.linear_scale.slope, metric.linear_scale.intercept],
            "levels": {"Pass": 510},
        }
        tables = sg.report({"tests": [form]}).tables
        sg.score_file(items, responses, out, estimators="eap,wle", population=population)
        scores = restore_scores(pd.read_csv(out), metric)
    return {"scores": scores} | {
        name: metric.restore(table.select_dtypes("number"), ["theta"])
        for name, table in tables.items()
    }


@cache
def compute_standard_tables(case_name):
    return CASES[case_name][0](Metric(0, 1))


@pytest.mark.parametrize("metric", draw_metrics(), ids=lambda m: f"{m.mean:.0f}_{m.sd:.3g}")
@pytest.mark.parametrize("case_name", CASES)
def test_results_are_invariant(case_name, metric):
    compute_tables, _, tolerance = CASES[case_name]
    actual, expected = compute_tables(metric), compute_standard_tables(case_name)
    assert actual.keys() == expected.keys()
    for name, table in expected.items():
        pd.testing.assert_frame_equal(
            actual[name], table, rtol=tolerance, atol=tolerance, check_dtype=False, obj=name
        )


def test_every_public_function_has_a_case():
    functions = {name for name in sg.PUBLIC_NAMES if inspect.isfunction(getattr(sg, name))}
    covered = {name for _, function_names, _ in CASES.values() for name in function_names}
    readers = {name for name in functions if name.startswith("read_")} | {"example_test"}
    assert functions - covered - readers == set()
