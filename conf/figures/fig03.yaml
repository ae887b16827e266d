title: An echo state network with a random reservoir
plot: network
panels:
  random: {graph: random, nodes: 11, degree: 2}
