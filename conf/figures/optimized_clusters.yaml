title: Impulse noise with 100 nodes, tuned as a whole or optimized cluster by cluster
plot: methods
fresh_seeds: true
sweep:
  task: denoise_impulse
  model: [random, er_cesn]
  model.nodes: 100
  model.degree: 10
  model.clusters: 10
  model.optimize: [none, clusters]
compare: [wiener, fir]
# For optimize=none. These are the parameters that optimize=clusters sets by gradient.
search_space:
  leak_rate: [0.01, 1.0, log]
  spectral_radius: [0.1, 1.5]
  input_scale: [0.001, 3.0, log]
  bias: [0.0, 1.0]
  bias_spread: [0.0, 1.0]
  ridge: [1.0e-10, 10.0, log]
candidate_count: 200
