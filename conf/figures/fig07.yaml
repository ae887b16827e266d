title: A mix of the frequencies 1, 2 and 3, and the component to be recovered
plot: signals
panels:
  task: frequency_filter
  task.frequencies: 3
  names: [mixed input, target]
