"""The values printed in Moses & Kim (2025), and our names for their rows and columns."""

ESTIMATOR_LABELS = {
    "weighted": "Weighted score",
    "mle": "MLE",
    "sum": "Summed score",
    "tcc": "TCC",
    "eap": "EAP",
    "sum_eap": "Summed-score EAP",
}
"""The columns of Tables 3 and 4."""
ESTIMATORS = list(ESTIMATOR_LABELS)
PAPER_ESTIMATORS = {
    "weighted": "true_theta_weighted",
    "mle": "true_theta_mle",
    "eap": "true_theta_eap",
}
"""The paper computes each pattern score with item weights at the true theta."""
PATTERN_ESTIMATORS = list(PAPER_ESTIMATORS)
SUMMED_ESTIMATORS = ["sum", "tcc", "sum_eap"]

MODEL_LABELS = {"rasch": "Rasch", "1pl": "1PL", "2pl": "2PL", "3pl": "3PL"}
FIRST_DATASET = {"first_rasch": "rasch", "first_3pl": "3pl"}
SECOND_DATASET = {"second_1pl": "1pl", "second_2pl": "2pl", "second_3pl": "3pl"}
"""The model of each of the config's item sets."""

PER_EXAMINEE_ERROR = "theta+N(0,2)"
PER_RESPONSE_ERROR = "theta+N(0,2) per response"
ABILITY_ERRORS = {PER_EXAMINEE_ERROR: "once an examinee", PER_RESPONSE_ERROR: "once a response"}
"""The two readings of the paper's error in theta."""
MANIPULATION_LABELS = {
    "none": "None",
    PER_RESPONSE_ERROR: "θ + N(0, 2)",
    "b+2": "b + 2",
    "a-0.5": "a − 0.5",
    "c-0.15": "c − 0.15",
    "c+0.15": "c + 0.15",
}
TEST_LENGTHS = [25, 50, 100]

TABLE_2_COLUMNS = ("items", "a_mean", "a_sd", "b_mean", "b_sd", "c_mean", "c_sd")
TABLE_2 = {
    "first_rasch": (36, 1.00, 0.00, -0.10, 0.99, 0.00, 0.00),
    "first_3pl": (36, 0.86, 0.26, 0.31, 1.03, 0.16, 0.07),
    "second_1pl": (100, 0.54, 0.00, -0.70, 1.75, 0.00, 0.00),
    "second_2pl": (100, 0.58, 0.28, -0.56, 1.83, 0.00, 0.00),
    "second_3pl": (100, 0.93, 0.57, 0.21, 1.75, 0.21, 0.08),
}
TABLE_3 = {
    ("rasch", "none"): (0.868, 0.859, 0.868, 0.859, 0.864, 0.864),
    ("rasch", PER_EXAMINEE_ERROR): (0.622, 0.665, 0.641, 0.616, 0.715, 0.677),
    ("rasch", "b+2"): (0.828, 0.687, 0.828, 0.687, 0.791, 0.791),
    ("3pl", "none"): (0.948, 0.936, 0.858, 0.768, 0.941, 0.839),
    ("3pl", PER_EXAMINEE_ERROR): (0.811, 0.794, 0.622, 0.665, 0.828, 0.715),
    ("3pl", "b+2"): (0.913, 0.808, 0.600, 0.341, 0.858, 0.503),
    ("3pl", "a-0.5"): (0.856, 0.843, 0.608, 0.553, 0.849, 0.600),
    ("3pl", "c-0.15"): (0.929, 0.903, 0.902, 0.861, 0.918, 0.887),
    ("3pl", "c+0.15"): (0.963, 0.956, 0.792, 0.680, 0.959, 0.775),
}
TABLE_4 = {
    ("1pl", 25): (0.598, 0.595, 0.598, 0.595, 0.598, 0.598),
    ("2pl", 25): (0.708, 0.695, 0.674, 0.662, 0.704, 0.671),
    ("3pl", 25): (0.902, 0.882, 0.679, 0.610, 0.888, 0.664),
    ("1pl", 50): (0.744, 0.742, 0.744, 0.742, 0.743, 0.743),
    ("2pl", 50): (0.801, 0.793, 0.770, 0.761, 0.798, 0.767),
    ("3pl", 50): (0.926, 0.918, 0.770, 0.743, 0.920, 0.762),
    ("1pl", 100): (0.854, 0.852, 0.854, 0.852, 0.853, 0.853),
    ("2pl", 100): (0.879, 0.874, 0.856, 0.850, 0.876, 0.853),
    ("3pl", 100): (0.965, 0.960, 0.854, 0.833, 0.961, 0.845),
}
