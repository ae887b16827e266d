"""The echo state network: a fixed reservoir and a ridge readout."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Annotated, Any, Literal, Self

from cesn_runner import register
from cesn_runner.estimators.component_parameters import ComponentParametersMixin
from cesn_runner.estimators.esn.parameters import (
    DEFAULT_NODE_COUNT,
    SUGGESTED,
    Activation,
    Coupling,
    Fraction,
    InputClusters,
    InputScale,
    LeakRate,
    LeakRateRatio,
    Scale,
    SpectralRadius,
    WeightRange,
    check_parameters,
    estimate_memory,
    get_search_space,
    load_input_weights,
)
from cesn_runner.estimators.metadata import SignalMetadata
from cesn_runner.estimators.network_estimator import (
    ForgettingFactor,
    NetworkEstimator,
    make_read_only_view,
)
from cesn_runner.registry.parameters import (
    ImplicitDefault,
    JobCount,
    NonNegativeFloat,
    ParameterValues,
    PositiveInt,
    Range,
    SampleCount,
    Seed,
    SelectsComponent,
)
from cesn_runner.registry.traits import Traits
from cesn_runner.signal.recordings import has_multiple_recordings
from cesn_runner.signal.scaling import Scaling
from cesn_runner.signal.sequences import SequenceDataset
from cesn_runner.utils.arrays import Array
from cesn_runner.utils.errors import UserError
lazy from cesn_runner.estimators.esn.initialization import add_expansion, initialize_network
lazy from cesn_runner.estimators.inspection import InspectableNetwork, describe_graph
lazy from cesn_runner.graphs.graph import Graph
lazy from cesn_runner.network.fitting import require_training_length
lazy from cesn_runner.network.network import select_states
lazy from cesn_runner.optimization.optimizer import OptimizationResult, optimize_network


@register.method(
    "esn",
    search=get_search_space,
    version=4,
    check=check_parameters,
    memory=estimate_memory,
    traits=Traits(
        readout_parameters=("ridge", "delay"),
        python_only_parameters=("scaling",),
        load_files=load_input_weights,
    ),
)
class ESN(ComponentParametersMixin, NetworkEstimator):
    """An echo state network: x ← (1−α)·x + α·tanh(A·x + W_in·u + γ), read out by ridge regression.

    Signals are (samples,), (samples, channels) or a list of such recordings, which share no state.
    The defaults are those of Table 1 in Oliveira Junior (2020).

    Parameters
    ----------
    graph : str or callable, default "random"
        The wiring of A: "random", "er_cesn", "ba_cesn", "deep", "deep_cesn", "lateral", "som",
        "neural_gas", "ring", "small_world", "cycle_jumps", "delay_line", "orthogonal",
        "scale_free", "regular_cesn", "hierarchical", "rewired", "custom", or a function as
        `cesn_runner.register.graph` describes it, which need not be registered.
    nodes : int, default 512
        N, the size of the reservoir. A graph such as `custom` sets its own.
    leak_rate : float or list of float, default 0.22
        α, in (0, 1]. A lower one makes the reservoir slower. A list has one for each layer or, in
        a graph without layers, for each cluster.
    spectral_radius : float, list of float or None, default 1.0
        ρ, to which A is scaled. 0 means no recurrence, and None (`null`) leaves A unscaled. A
        list scales each layer's or cluster's own edges, and the others as for its largest value.
    input_scale : float or list of float, default 0.1
        s, for all channels or for each: the input weights are uniform in [−s, s].
    leak_rate_ratio : float, default 1
        The first layer's or cluster's leak rate over the last one's. The rates are spaced
        geometrically, and the largest is `leak_rate`.
    coupling : float, default 1
        A factor on the edges between layers or clusters, applied before A is scaled to ρ.
    input_clusters : float, default 1
        The fraction of the clusters that the input reaches, from the first on.
    weight_range, input_weight_range : (float, float), optional
        The interval of the random edge weights and input weights before scaling; [−1, 1] by
        default.
    input_weights : array of shape (nodes, channels) or path of a .npy file, optional
        Your own W_in, nodes × channels, as an array or a `.npy` file. It is multiplied by s.
    input_density : float, default 1
        The fraction of the nodes that each channel reaches.
    bias, bias_spread : float, default 0.1 and 0
        Each node's γ is uniform in bias ± bias_spread.
    activation : str or callable, default "tanh"
        Also `sigmoid`, `relu`, `softplus`, `identity`, `threshold` or, in Python, a function on
        arrays, which is slower and cannot be saved.
    activation_slope, activation_offset : float, default 10 and 1
        `threshold` is sigmoid(slope · (z − offset)). The slope is a factor in `weights_` and
        `input_weights_`.
    state_noise, input_noise : float, default 0
        In training alone, noise uniform in ± this is added inside the activation, or to the
        standardized input. At about the one-step NRMSE, the latter stabilizes a free run.
    feedback_scale : float, default 0
        The last output, standardized, is fed back through weights uniform in ± this. In training
        the previous target replaces it.
    plasticity_rate : float, default 0
        The rate of intrinsic plasticity, such as 1e-4. It first adapts each node's gain and bias
        to the training input, which changes the spectral radius.
    plasticity_target, plasticity_epochs : float and int, default 0.2 and 1
        Its target, which is the standard deviation of tanh or the mean of the sigmoid, and its
        number of passes over the data.
    optimize : {"none", "clusters", "nodes"}, default "none"
        `clusters` or `nodes` sets the leak rate, gain, input scale and bias of each, the coupling
        between clusters and β, by gradient descent on the training data. The other parameters
        give the starting point. It needs tanh and the linear readout, without feedback or
        forgetting.
    optimize_steps : int, default 300
        The maximum number of gradient evaluations.
    ridge : float, default 2e-7
        β, added to the sum of squared errors, not to their mean. The intercept is not penalized.
        Below 1e-8 the readout is solved by QR, which is slower and more accurate.
    forgetting : float, default 1
        λ: in `fit`, `partial_fit` and `online`, a sample has λ times the weight of the next.
    washout : int, default 100
        Samples at the start of each recording that are not trained on, while the state settles.
    standardize : bool, default True
        Whether to scale the input by the training mean and standard deviation.
    readout : str, default "linear"
        The readout's features: the states ("linear"), products of their principal components
        ("volterra"), or a fixed random tanh layer on them ("elm").
    direct_link : bool, default False
        Whether the readout sees the input too.
    increment : bool, default False
        Whether to learn the target minus the input's first channels, which are added back. It
        suits forecasts of a slowly changing series, and needs a delay of 0.
    delay : int, default 0
        The look-ahead: the estimate of a sample is read this many samples later.
    scaling : (mean, deviation), optional
        Fixes the scaling of the input, per channel or for all, in place of `standardize`.
    random_state : int, SeedSequence, Generator, BitGenerator, RandomState or None, default 0
        The seed of the graph and the weights.
    n_jobs : int, optional
        The number of threads; by default one for each core.
    **component_parameters
        Those of the selected graph and readout, such as ``degree=20``, ``clusters=16``,
        ``p_in=0.9``, ``layers=3`` or, for "custom", ``matrix``. Any other is an error. The
        manual's pages on graphs and models describe them all.

    Attributes
    ----------
    weights_ : sparse array of shape (nodes, nodes)
        A, whose entry [i, j] is the edge from j to i.
    input_weights_ : ndarray of shape (nodes, channels)
        W_in.
    output_weights_ : ndarray of shape (outputs, features)
        W_out. The features are the nodes, for a linear readout, and then any direct link.
    intercept_ : ndarray of shape (outputs,)
        The readout's constant.
    ridge_ : float
        The β of the readout.
    scaling_ : object
        The `mean` and `deviation` that standardize the input.
    graph_ : object
        The `edges`, and each node's `cluster` and `layer`.
    n_features_in_ : int
        The number of input channels.
    feature_names_in_ : ndarray of str
        Their names, if the training input had names.

    Examples
    --------
    >>> import numpy as np
    >>> from cesn_runner import ESN
    >>> clean = np.sin(np.arange(3000) / 10)
    >>> noisy = clean + np.random.default_rng(0).normal(0, 0.3, 3000)
    >>> model = ESN(graph="er_cesn", nodes=100, clusters=4, ridge=1e-3, delay=8)
    >>> model.fit(noisy[:2000], clean[:2000]).score(noisy[2000:], clean[2000:]) > 0.97
    True
    """

    _method_name = "esn"
    graph_: Graph
    optimization_: OptimizationResult | None = None

    def __init__(
        self,
        *,
        graph: Annotated[str | Callable, SelectsComponent("graph")] = "random",
        nodes: Annotated[PositiveInt | None, ImplicitDefault(DEFAULT_NODE_COUNT), SUGGESTED] = None,
        leak_rate: Annotated[LeakRate, SUGGESTED] = 0.22,
        spectral_radius: Annotated[SpectralRadius, SUGGESTED] = 1.0,
        input_scale: Annotated[InputScale, SUGGESTED] = 0.1,
        leak_rate_ratio: LeakRateRatio = None,
        coupling: Coupling = None,
        input_clusters: InputClusters = None,
        weight_range: WeightRange = None,
        input_weight_range: WeightRange = None,
        input_weights: Any = None,
        input_density: Annotated[Fraction | None, ImplicitDefault(1.0), SUGGESTED] = None,
        bias: Annotated[float, Range(-1e6, 1e6), SUGGESTED] = 0.1,
        bias_spread: Annotated[Scale, SUGGESTED] = 0.0,
        activation: Annotated[Activation | Callable, SUGGESTED] = "tanh",
        activation_slope: Annotated[float | None, Range(1e-6, 1e6), ImplicitDefault(10.0)] = None,
        activation_offset: Annotated[float | None, Range(-1e6, 1e6), ImplicitDefault(1.0)] = None,
        state_noise: Annotated[Scale, SUGGESTED] = 0.0,
        input_noise: Annotated[Scale, SUGGESTED] = 0.0,
        feedback_scale: Annotated[Scale, SUGGESTED] = 0.0,
        plasticity_rate: Annotated[float, Range(0, 1)] = 0.0,
        plasticity_target: Annotated[Fraction | None, ImplicitDefault(0.2)] = None,
        plasticity_epochs: Annotated[int | None, Range(1, 1000), ImplicitDefault(1)] = None,
        optimize: Literal["none", "clusters", "nodes"] = "none",
        optimize_steps: Annotated[PositiveInt | None, ImplicitDefault(300)] = None,
        ridge: Annotated[NonNegativeFloat, SUGGESTED] = 2e-7,
        forgetting: ForgettingFactor = 1.0,
        washout: Annotated[SampleCount, SUGGESTED] = 100,
        standardize: Annotated[bool, SUGGESTED] = True,
        readout: Annotated[str | Callable, SelectsComponent("readout"), SUGGESTED] = "linear",
        direct_link: Annotated[bool, SUGGESTED] = False,
        increment: Annotated[bool, SUGGESTED] = False,
        delay: SampleCount = 0,
        scaling: Any = None,
        random_state: Seed = 0,
        n_jobs: JobCount = None,
        **component_parameters: Any,
    ) -> None:
        self.graph = graph
        self.nodes = nodes
        self.leak_rate = leak_rate
        self.spectral_radius = spectral_radius
        self.input_scale = input_scale
        self.leak_rate_ratio = leak_rate_ratio
        self.coupling = coupling
        self.input_clusters = input_clusters
        self.weight_range = weight_range
        self.input_weight_range = input_weight_range
        self.input_weights = input_weights
        self.input_density = input_density
        self.bias = bias
        self.bias_spread = bias_spread
        self.activation = activation
        self.activation_slope = activation_slope
        self.activation_offset = activation_offset
        self.state_noise = state_noise
        self.input_noise = input_noise
        self.feedback_scale = feedback_scale
        self.plasticity_rate = plasticity_rate
        self.plasticity_target = plasticity_target
        self.plasticity_epochs = plasticity_epochs
        self.optimize = optimize
        self.optimize_steps = optimize_steps
        self.ridge = ridge
        self.forgetting = forgetting
        self.washout = washout
        self.standardize = standardize
        self.readout = readout
        self.direct_link = direct_link
        self.increment = increment
        self.delay = delay
        self.scaling = scaling
        self.random_state = random_state
        self.n_jobs = n_jobs
        self._add_component_parameters(component_parameters)

    def build(self, X: Any) -> Self:
        """Initialize the reservoir and the input scaling without a readout, as ``fit(X)`` does.

        Parameters
        ----------
        X : array, pandas object, or list of those
            Input like that which `states` will get.

        Returns
        -------
        self
        """
        return self.fit(X)

    def states(self, X: Any) -> Any:
        """Return the state after each sample, starting from zero and with no padding.

        Parameters
        ----------
        X : array, pandas object, or list of those
            The input.

        Returns
        -------
        ndarray of shape (samples, nodes), or a list of those
        """
        inputs = self.validate_inputs(X)
        states = replace(self.network_, padding=0).map_states(
            select_states, inputs, self.thread_count
        )
        return states if has_multiple_recordings(X) else states[0]

    @property
    def weights_(self) -> Any:
        """The recurrent weights A, as a read-only sparse array."""
        weights = self.network_.reservoir.weights.copy()
        weights.data.flags.writeable = False
        return weights

    @property
    def input_weights_(self) -> Array:
        """The input weights W_in, of shape (nodes, channels)."""
        return make_read_only_view(self.network_.reservoir.input_weights)

    @property
    def washout_length(self) -> int:
        """The number of leading samples of a recording that are not trained on."""
        return self.washout

    def choices(self) -> ParameterValues:
        """Return what `optimize` found: β, and the held-out NRMSE before and after."""
        if self.optimization_ is None:
            return {}
        return {
            "ridge": self.optimization_.ridge,
            "initial_error": self.optimization_.initial_error,
            "validation_error": self.optimization_.validation_error,
        }

    @classmethod
    def fit_batch(
        cls,
        estimators: Sequence[Self],
        dataset: SequenceDataset,
        metadata: SignalMetadata | None = None,
    ) -> None:
        """Fit estimators that differ only in ``ridge`` and ``delay``."""
        if estimators[0].optimize == "none":
            super().fit_batch(estimators, dataset, metadata)
            return
        for estimator in estimators:  # the optimized reservoir depends on both
            super().fit_batch([estimator], dataset, metadata)

    def compute_diagnostics(self, signal: Array, settling_length: int) -> ParameterValues:
        """Return the graph's measured properties, and the result of the echo state test."""
        is_settled = self.network_.has_echo_state_property(settling_length, signal)
        return describe_graph(self.graph_) | {
            "unsettled": not is_settled,
            "nodes": self.graph_.nodes,
        }

    def build_inspectable(self, dataset: SequenceDataset) -> InspectableNetwork:
        """Return the reservoir that `fit` would use on `dataset`, with linear features."""
        attributes = self._build_network(
            self._validate_parameters() | {"readout": "linear"}, dataset
        )
        optimization = attributes["optimization_"]
        ridge = self.ridge if optimization is None else optimization.ridge
        note = ""
        if self.readout != "linear":
            note = "The errors are those of a linear readout, from which nodes can be removed."
        return InspectableNetwork(
            attributes["network_"], attributes["graph_"], ridge, self.washout, note
        )

    def _validate_parameters(self, defaults: ParameterValues | None = None) -> ParameterValues:
        if self.scaling is not None and not self.standardize:
            raise UserError("standardize=False has no effect if scaling is given: remove one")
        return super()._validate_parameters(defaults)

    def _has_supervised_features(self) -> bool:
        return bool(self.feedback_scale) or self.optimize != "none"

    def _get_ridge(self, parameters: ParameterValues) -> float:
        return parameters["ridge"] if self.optimization_ is None else self.optimization_.ridge

    def _build_network(
        self, parameters: ParameterValues, dataset: SequenceDataset
    ) -> ParameterValues:
        target_scaling = None
        if dataset.targets[0].size > 0:
            require_training_length(dataset.inputs, parameters["washout"], parameters["delay"])
            output_names = getattr(self, "output_names_", None)
            target_scaling = Scaling.from_recordings(dataset.targets, "target", output_names)
        elif parameters["optimize"] != "none":
            raise UserError(f"optimize={parameters['optimize']} needs targets: call fit(X, y)")
        input_names = getattr(self, "input_names_", None)
        initialized = initialize_network(parameters, dataset.inputs, input_names, target_scaling)
        network = add_expansion(initialized, parameters, dataset.inputs, self.thread_count)
        graph = initialized.graph
        optimization = None
        if parameters["optimize"] != "none":
            optimization = optimize_network(
                network,
                graph.cluster if graph.clustered else graph.layer,
                dataset,
                per_node=parameters["optimize"] == "nodes",
                ridge=parameters["ridge"],
                step_count=parameters["optimize_steps"],
            )
            network = optimization.network
        return {"graph_": graph, "network_": network, "optimization_": optimization}
