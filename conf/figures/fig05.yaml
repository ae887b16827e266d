title: A clustered echo state network
plot: network
panels:
  clustered: {graph: er_cesn, nodes: 18, degree: 2, clusters: 3, p_in: 0.85}
