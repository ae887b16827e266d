title: Gaussian noise against the share of edges within clusters
plot: curves
sweep:
  task: denoise_gaussian
  model: [er_cesn, ba_cesn]
  model.p_in: ${grids.p_in}
compare: [random, wiener]
best_from:
  model.clusters: fig25
