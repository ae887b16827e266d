# Small networks, short signals and few repeats: a preview, not a replication
observer: &table1
  {repeats: 4, model.nodes: 256, task.train_steps: 6000, task.test_steps: 2000}
frequency_filter: *table1
denoise_impulse: &table2
  {repeats: 3, model.nodes: 300, model.degree: 10, task.train_steps: 6000, task.test_steps: 3000}
denoise_gaussian: *table2
denoise_ecg:
  {repeats: 2, model.nodes: 300, model.degree: 10, task.train_records: 6, task.test_records: 3}
equalize_binary: &small
  {repeats: 3, model.nodes: 36, task.train_steps: 1000, task.test_steps: 3000}
equalize_nonlinear: *small
predict: *small
