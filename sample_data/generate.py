"""Write the sample files again: python sample_data/generate.py. Needs scikit-learn, for iris."""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_iris

HERE = Path(__file__).parent
MEASURES = ["sepal_length", "sepal_width", "petal_length", "petal_width"]


def iris() -> pd.DataFrame:
    data = load_iris()
    return pd.DataFrame(data.data, columns=MEASURES).assign(species=data.target_names[data.target])


def visits(rng: np.random.Generator) -> pd.DataFrame:
    patients = rng.permutation(np.repeat(np.arange(60), rng.geometric(0.2, 60)))
    rows = len(patients)
    risk = rng.beta(1, 2.5, 60)[patients]
    return pd.DataFrame(
        {
            "id": [f"{number:05}" for number in range(rows)],
            "patient": [f"p{patient:02}" for patient in patients],
            "clinic": np.array(["north", "south", "east", "west"])[patients % 4],
            "date": np.datetime64("2024-01-01") + np.sort(rng.integers(0, 365, rows)).astype("m8[D]"),
            "scan": [f"scans/p{patient:02}/{number}.png" for number, patient in enumerate(patients)],
            "cost": rng.lognormal(4, 0.8, rows).round(2),
            **{
                f"tag_{tag}": (rng.random(rows) < share).astype(int)
                for tag, share in zip("abc", (0.4, 0.15, 0.05), strict=True)
            },
            "outcome": np.where(rng.random(rows) < risk, "ill", "well"),
        }
    )


def sales(rng: np.random.Generator) -> pd.DataFrame:
    days = np.tile(np.arange("2024-01-01", "2024-07-01", dtype="M8[D]"), 3)
    stores = np.repeat(["s1", "s2", "s3"], len(days) // 3)
    paid = days + rng.integers(0, 6, len(days))
    return pd.DataFrame({"store": stores, "date": days, "paid": paid, "units": rng.poisson(20, len(days))})


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    for name, frame in {"iris": iris(), "visits": visits(rng), "sales": sales(rng)}.items():
        frame.to_csv(HERE / f"{name}.csv", index=False, lineterminator="\n")
    pd.read_csv(HERE / "visits.csv", dtype={"id": str}, parse_dates=["date"]).to_parquet(HERE / "visits.parquet")
