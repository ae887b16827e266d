# deep_cesn with random clusters
defaults:
  - deep_cesn
  - _self_

cluster_graph: er
