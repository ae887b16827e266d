"""Replicate Figure 19 of the dissertation: do more clusters remove impulse noise better?"""

import sys

import cesn_runner

CLAIM_COLUMNS = ["case", "expected", "ratio", "low", "high", "verdict"]
TABLE_FORMAT = {"index": False, "na_rep": "", "float_format": "{:.3g}".format}


def replicate_figure(*overrides: str) -> None:
    run = cesn_runner.run("figures", "only=[19]", *overrides)

    # The points of the figure. The baselines have no clusters, so they are horizontal lines.
    points = run.table("fig19")
    best_points = points.loc[points.groupby("method")["nrmse_mean"].idxmin()]
    print("\nThe lowest point of each curve:")
    print(best_points.to_string(columns=["method", "model.clusters", "nrmse_mean"], **TABLE_FORMAT))

    print("\nThe dissertation's claims about this figure, as ratios with 95% intervals:")
    for claim, tests in run.table("claims").groupby("claim"):
        print(f"\n{claim}")
        print(tests.to_string(columns=CLAIM_COLUMNS, **TABLE_FORMAT))

    print(f"\nThe figure: {run.folder / 'fig19.png'}")


if __name__ == "__main__":
    replicate_figure(*sys.argv[1:])
