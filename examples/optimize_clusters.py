"""Let clusters specialize by gradient descent on NARMA-10, and inspect what each one became."""

import sys

import cesn_runner


def optimize_clusters(*overrides: str, steps=300, candidates=50, repeats=4) -> None:
    shared = ["task=narma", "model.nodes=100", "model.degree=10", *overrides]
    clustered = [*shared, "model=er_cesn", "model.clusters=5"]
    optimized = [*clustered, "model.optimize=clusters", f"model.optimize_steps={steps}"]
    # The fair baseline is a tuned reservoir: almost any search beats the default parameters.
    tuned = [*shared, "model=random", "tune=true", f"trials={candidates}"]

    models = {"equal clusters": clustered, "tuned random": tuned, "optimized clusters": optimized}
    errors = {
        name: cesn_runner.run(*arguments, f"repeats={repeats}", "plots=false").results["nrmse"]
        for name, arguments in models.items()
    }
    # `inspect` fits the first repeat's reservoir, and prints a row for each cluster.
    inspection = cesn_runner.run("inspect", *optimized)

    print(f"\nTest NRMSE over {repeats} repeats:")
    for name, nrmse in errors.items():
        print(f"  {name}: {nrmse.mean():.3f} ± {nrmse.std():.3f}")
    print(f"Each cluster's parameters: {inspection.folder / 'groups.png'}")
    print(f"The error without each cluster: {inspection.folder / 'left_out.png'}")


if __name__ == "__main__":
    optimize_clusters(*sys.argv[1:])
