title: Impulse noise and the estimate of every method
plot: traces
sweep:
  task: denoise_impulse
  model: [random, er_cesn, ba_cesn, deep, deep_er_cesn, deep_cesn]
  repeats: 1
compare: [wiener]
