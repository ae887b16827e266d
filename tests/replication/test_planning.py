"""The trials that each figure plans."""

from cesn_runner.experiment.plan import list_trials
from cesn_runner.replication.planning import FigurePlanner
from cesn_runner.replication.specs import include_source_figures, load_scale, load_specs

SPECS = load_specs()


def plan_figure(name, compute_validation_error):
    """Plan a figure on simulated results, whose test and validation errors rank oppositely."""
    planner = FigurePlanner(include_source_figures(SPECS, [name]), load_scale("quick"), 0, {})
    for stage in planner.iter_stages():
        for trial in list_trials(stage):
            error = compute_validation_error(trial.config.method)
            row = {"output": "signal", "nrmse": 1 / error, "validation_nrmse": error}
            row["edges_dropped"] = trial.config.method.get("clusters", 0) > 32
            planner.rows[trial.key] = [row]
    return planner.trial_configs[name]


def test_all_thirty_figures_are_specified_and_compose_at_full_size():
    expected_names = [f"fig{number:02}" for number in range(1, 31)]
    assert [name for name in SPECS if name.startswith("fig")] == expected_names
    planner = FigurePlanner(SPECS, load_scale("full"), 0, {})
    sizes = {}
    for spec in SPECS.values():
        configs = planner.compose_configs(spec) if spec.sweep else []
        sizes[spec.name] = {(config.method.get("nodes"), config.repeats) for config in configs}
    assert sizes["fig12"] == {(512, 100)}
    assert sizes["fig29"] == {(1050, 8), (None, 8)}


def test_optimized_figure_tunes_only_the_models_that_are_not_optimized():
    searched = []

    def record_searches(configs, candidate_count):
        searched.extend(config for config in configs if config.search_space)
        assert candidate_count == 200
        return configs

    specs = include_source_figures(SPECS, ["optimized_clusters"])
    (configs,) = FigurePlanner(specs, {}, 0, {}, record_searches).iter_stages()
    assert sorted(config.method_name for config in searched) == ["er_cesn", "random"]
    assert {config.method["optimize"] for config in searched} == {"none"}
    assert sum(config.trains_reservoir for config in configs) == 2


def test_best_values_use_validation_errors_of_graphs_without_dropped_edges():
    configs = plan_figure("fig13", lambda method: 1 / method.get("clusters", 1))
    assert {config.method.get("clusters") for config in configs} == {32, None}


def test_grid_winner_is_tested_on_other_seeds():
    def compute_error(method):
        return 1 + abs(method.get("spectral_radius", 0) - 0.7) + method.get("input_scale", 0)

    for config in plan_figure("boccato_binary", compute_error)[:5]:
        assert (config.method["spectral_radius"], config.method["input_scale"]) == (0.7, 0.003)
        assert (config.seed, config.repeats) == (2_000_000, 3)
