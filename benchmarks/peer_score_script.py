"""A short, fast script that does what `scoregauge score --estimators eap` does for 3PL items."""

import mirt
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

items, responses = pyarrow.csv.read_csv("items.csv"), pyarrow.csv.read_csv("responses.csv")
a, b, c = (items[name].to_numpy() for name in "abc")
model = mirt.ThreeParameterLogistic(len(items))
model.set_parameters(discrimination=a, difficulty=b, guessing=c)._is_fitted = True
scores = mirt.fscores(model, np.column_stack(responses.columns), "EAP", n_quadpts=61)
table = pa.table({"eap": scores.theta.ravel(), "eap_se": scores.standard_error.ravel()})
pyarrow.parquet.write_table(table, "peer_scores.parquet")
pyarrow.csv.write_csv(table, "peer_scores.csv")
