title: Gaussian noise against leak rate and delay
plot: heat_map
sweep:
  task: denoise_gaussian
  model: deep
  model.leak_rate: ${grids.leak_rate}
  task.delay: ${grids.delay}
