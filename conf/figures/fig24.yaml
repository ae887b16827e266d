title: Gaussian noise against the leak rate
plot: curves
sweep:
  task: denoise_gaussian
  model: [random, er_cesn, ba_cesn, deep]
  model.leak_rate: ${grids.leak_rate}
compare: [wiener]
