title: Gaussian noise against the number of clusters
plot: curves
sweep:
  task: denoise_gaussian
  model: [er_cesn, ba_cesn]
  model.clusters: ${grids.table2_clusters}
compare: [random, wiener]
