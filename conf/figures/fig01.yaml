title: Random, scale-free and small-world graphs; a node's size shows its degree
plot: graph
panels:
  random: {graph: random, nodes: 24, degree: 2}
  scale-free: {graph: ba_cesn, nodes: 24, degree: 2, clusters: 1, p_in: 1}
  small-world: {graph: small_world, nodes: 24, degree: 2}
