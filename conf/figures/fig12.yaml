title: Frequency filter against the number of clusters
plot: curves
sweep:
  task: frequency_filter
  model: [er_cesn, ba_cesn]
  model.clusters: ${grids.table1_clusters}
  model.p_in: 0.75
compare: [random]
