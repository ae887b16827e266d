title: Impulse noise against leak rate and delay
plot: heat_map
sweep:
  task: denoise_impulse
  model: deep
  model.leak_rate: ${grids.leak_rate}
  task.delay: ${grids.delay}
