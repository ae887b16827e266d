title: The Rössler system, whose x is the observer's input
plot: signals
panels:
  task: observer
  names: [x (input), y, z]
