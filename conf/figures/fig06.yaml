title: Adjacency matrices of the two clustered reservoirs
plot: adjacency
panels:
  er_cesn: {graph: er_cesn, nodes: 256, degree: 10, clusters: 4, p_in: 0.9}
  ba_cesn: {graph: ba_cesn, nodes: 256, degree: 10, clusters: 4, p_in: 0.9}
