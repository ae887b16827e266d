# observer with the settings of Lu et al. (2017), on Rössler
defaults:
  - observer
  - _self_

sample_every: 10
train_steps: 2600
test_steps: 5000
suggests:
  nodes: 400
  leak_rate: 1.0
  input_scale: 1.0
  bias: 1.0
  ridge: 1.0e-8
  repeats: 20
