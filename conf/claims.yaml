# The papers' claims, each as a ratio of errors in a figure's rows: `of` over `against`.
# `each` repeats the test for every combination of its values. A list in `of` or `against` pools.
# `relative_to` first divides both sides by another method's error.
# `against` may be a constant, and `against_figure` takes it from another figure.
# `statistic: std` compares standard deviations over the repeats instead of means.
# `expect` is lower, same, different, or the number that the ratio must lie below.
# docs/replication.md gives the rule. It and these tests were fixed before the figures were run.

- claim: Clustered and deep reservoirs beat random in denoising (the main claim)
  figures: [scale_impulse, scale_gaussian]
  each:
    model.input_scale: [0.1, 1.0]
    method: [er_cesn, ba_cesn, deep, deep_er_cesn, deep_cesn]
  against: {method: random}
  expect: lower
- claim: Clustered and deep reservoirs beat random on ECG
  figures: [scale_ecg]
  each: {model.input_scale: [0.1, 1.0], method: [er_cesn, ba_cesn, deep]}
  of: {model.leak_rate: 0.2}
  against: {method: random, model.leak_rate: 0.4}
  expect: lower
- claim: "Control: they still beat random when every model has its ρ and s tuned"
  figures: [control_impulse, control_gaussian, control_frequency_filter, control_observer]
  each: {method: [er_cesn, ba_cesn, deep, deep_cesn]}
  against: {method: random}
  expect: lower
- claim: "Not the dissertation's: optimized clusters beat a tuned random reservoir"
  figures: [optimized_clusters]
  of: {method: er_cesn, model.optimize: clusters}
  against: {method: random, model.optimize: none}
  expect: lower

- claim: The observer's NRMSE is below 0.001
  figures: [scale_observer]
  each: {model.input_scale: [0.1, 1.0], method: [random, er_cesn, ba_cesn]}
  against: 0.001
  expect: lower
- claim: Clusters have an edge in the observer
  figures: [scale_observer]
  each: {model.input_scale: [0.1, 1.0], method: [er_cesn, ba_cesn]}
  against: {method: random}
  expect: lower
- claim: Scale-free clusters have an edge over random ones in the observer
  figures: [scale_observer]
  each: {model.input_scale: [0.1, 1.0]}
  of: {method: ba_cesn}
  against: {method: er_cesn}
  expect: lower

- claim: Clusters cut the error of frequency filtering by 30 to 40%
  figures: [fig15]
  each: {task.frequencies: [2], method: [er_cesn, ba_cesn]}
  against: {method: random}
  expect: 0.7
- claim: They cut it by 30 to 40% with no edges dropped
  figures: [scale_frequency_filter]
  each: {model.input_scale: [0.1, 1.0], method: [er_cesn, ba_cesn]}
  against: {method: random}
  expect: 0.7
- claim: Clusters help at every number of frequencies
  figures: [fig15]
  each: {task.frequencies: [2, 3, 4, 5, 6, 7, 8]}
  of: {method: [er_cesn, ba_cesn]}
  against: {method: random}
  expect: lower

- claim: C matters in frequency filtering (16 and 32 against 2 and 4)
  figures: [fig12]
  each: {method: [er_cesn, ba_cesn]}
  of: {model.clusters: [16, 32]}
  against: {model.clusters: [2, 4]}
  expect: different
- claim: Many clusters (30 to 50) beat few (2 to 5) on impulses
  figures: [fig19]
  each: {method: [er_cesn, ba_cesn]}
  of: &many {model.clusters: [30, 35, 42, 50]}
  against: &few {model.clusters: [2, 3, 5]}
  expect: lower
- claim: Many scale-free clusters beat few on Gaussian noise
  figures: [fig25]
  each: {method: [ba_cesn]}
  of: *many
  against: *few
  expect: lower
- claim: C has no effect on random clusters with Gaussian noise
  figures: [fig25]
  each: {method: [er_cesn]}
  of: *many
  against: *few
  expect: same

- claim: A high P_in (0.7 up) beats a low one (to 0.3) in frequency filtering
  figures: [fig13]
  each: {method: [er_cesn, ba_cesn]}
  of: &high {model.p_in: [0.7, 0.8, 0.9, 1.0]}
  against: &low {model.p_in: [0.1, 0.2, 0.3]}
  expect: lower
- claim: A high P_in helps random clusters on impulses
  figures: [fig20]
  each: {method: [er_cesn]}
  of: *high
  against: *low
  expect: lower
- claim: P_in has no effect on scale-free clusters with impulses
  figures: [fig20]
  each: {method: [ba_cesn]}
  of: *high
  against: *low
  expect: same
- claim: P_in has no effect with Gaussian noise
  figures: [fig26]
  each: {method: [er_cesn, ba_cesn]}
  of: *high
  against: *low
  expect: same
- claim: The initial nodes have no effect (4 up against 1)
  figures: [fig14]
  each: {method: [ba_cesn]}
  of: {model.initial_nodes: [4, 8, 16]}
  against: {model.initial_nodes: 1}
  expect: same

- claim: A high α (0.7 up) beats a low one (to 0.3) on synthetic noise
  figures: [fig18, fig24]
  each: {method: [random, er_cesn, ba_cesn, deep]}
  of: &fast {model.leak_rate: [0.7, 0.8, 0.9, 0.95, 1.0]}
  against: {model.leak_rate: [0.1, 0.2, 0.3]}
  expect: lower
- claim: α = 0.2 beats a high α on ECG
  figures: [fig29]
  each: {method: [er_cesn, ba_cesn, deep]}
  of: {model.leak_rate: 0.2}
  against: *fast
  expect: lower
- claim: A delay (4 to 16) beats next to none (0 and 1)
  figures: [fig17, fig23]
  of: {task.delay: [4, 8, 12, 16]}
  against: {task.delay: [0, 1]}
  expect: lower
- claim: The best delay for Gaussian noise is 16
  figures: [fig23]
  each: {model.leak_rate: [0.95], task.delay: [8, 12, 24, 32]}
  of: {task.delay: 16}
  expect: lower
- claim: L has no effect (7 and 10 against 2 and 3)
  figures: [fig21, fig27]
  each: {method: [deep, deep_er_cesn, deep_cesn]}
  of: {model.layers: [7, 10]}
  against: {model.layers: [2, 3]}
  expect: same
- claim: Past two layers, deep CESNs match the deep ESN
  figures: [fig21, fig27]
  each: {method: [deep_er_cesn, deep_cesn]}
  of: {model.layers: [3, 5, 6, 7, 10]}
  against: {method: deep, model.layers: [3, 5, 6, 7, 10]}
  expect: same

- claim: Scale-free clusters are steadier than random ones
  figures: [fig19]
  statistic: std
  of: {method: ba_cesn}
  against: {method: er_cesn}
  expect: lower
- claim: Clustered reservoirs are steadier than random
  figures: [fig15]
  statistic: std
  each: {method: [er_cesn, ba_cesn]}
  against: {method: random}
  expect: lower

- claim: Clustered and deep reservoirs beat Wiener on impulses
  figures: [scale_impulse]
  each: {model.input_scale: [0.1, 1.0], method: [er_cesn, ba_cesn, deep, deep_cesn]}
  against: {method: wiener}
  expect: lower
- claim: On impulses, random only matches Wiener
  figures: [scale_impulse]
  each: {model.input_scale: [0.1, 1.0], method: [random]}
  against: {method: wiener}
  expect: same
- claim: Every reservoir beats Wiener on Gaussian noise
  figures: [scale_gaussian]
  each: {model.input_scale: [0.1, 1.0], method: [random, er_cesn, ba_cesn, deep, deep_cesn]}
  against: {method: wiener}
  expect: lower
- claim: Reservoirs beat Wiener on Gaussian noise up to δ = 2.5
  figures: [fig28]
  each: {task.noise_level: [0.25, 1.0, 2.5]}
  of: {method: [random, er_cesn, ba_cesn, deep, deep_er_cesn, deep_cesn]}
  against: {method: wiener}
  expect: lower
- claim: On ECG, reservoirs have less than half of Wiener's error
  figures: [scale_ecg]
  each:
    model.input_scale: [0.1, 1.0]
    model.leak_rate: [0.2]
    method: [random, er_cesn, ba_cesn, deep]
  against: {method: wiener}
  expect: 0.5

- claim: "Boccato et al.: self-organization beats an equally tuned random reservoir"
  figures: [boccato_binary, boccato_nonlinear, boccato_predict]
  each: {method: [lateral, som, neural_gas]}
  against: {method: random}
  expect: lower
- claim: "Boccato et al.: it helps more where the inputs cluster (15 and 20 dB) than in prediction"
  figures: [boccato_binary]
  each: {method: [som, neural_gas]}
  of: {task.snr_db: [15, 20]}
  against_figure: boccato_predict
  relative_to: {method: random}
  expect: lower
