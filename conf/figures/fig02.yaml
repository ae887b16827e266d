title: A clustered graph; dashed edges join clusters
plot: graph
panels:
  clustered: {graph: er_cesn, nodes: 32, degree: 2.2, clusters: 4, p_in: 0.9}
