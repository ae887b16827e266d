# predict Kuramoto-Sivashinsky (L = 22, 64 points) for over 5 Lyapunov times
defaults:
  - predict
  - _self_

system: kuramoto_sivashinsky
embedding: 1
train_steps: 80000  # with fewer, rare states dominate the error
test_steps: 8000
free_steps: 1500
suggests:
  nodes: 3000
  degree: 3
  spectral_radius: 0.01
  input_scale: 0.15
  input_density: 0.05
  bias: 0.0
  bias_spread: 1.0
  increment: true
  ridge: 1.0e-7  # a lower one needs the slower QR solver
  input_noise: 5.0e-5  # without it, the free run leaves the attractor within a few steps
  washout: 100
  repeats: 4
  metric: [lyapunov_times]
