title: A deep echo state network
plot: network
panels:
  deep: {graph: deep, nodes: 15, degree: 4.2, layers: 3}
