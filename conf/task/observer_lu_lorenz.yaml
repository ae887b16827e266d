# observer with the settings of Lu et al. (2017), on Lorenz
defaults:
  - observer_lu
  - _self_

system: lorenz
sample_every: 5
train_steps: 5200
