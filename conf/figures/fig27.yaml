title: Gaussian noise against the number of layers
plot: curves
sweep:
  task: denoise_gaussian
  model: [deep, deep_er_cesn, deep_cesn]
  model.layers: ${grids.layers}
compare: [wiener]
