# Published rates of one Fugaku node (48 cores at 2.0 GHz), each measured by its source's author.
sources:
  S: lighttransport/Strata, tools/sim/data/measured_a64fx_kernels.json at 483ba9e4
  G: lighttransport/gemm, a64fx/dequant-pipe/RESULTS.md at d9669819, and its other A64FX notes
threads: 48
clock_hz: 2.0e+9
rates:
  - name: int4 probe, 1 CMG x 4
    gweights_per_s: 1830
    source: G
    note: A bandwidth probe without scales; one CMG was measured, and multiplied by four
  - name: Strata Q2_K
    gweights_per_s: 634
    source: S
    note: A finished 2-bit kernel with block scales
  - name: llama.cpp Q8_0
    kernel: ggml_q8_0
    gweights_per_s: 407
    source: S
    note: Its SVE kernel for 8-bit weights with block scales
  - name: tuned FP16
    gweights_per_s: 378
    source: G
    note: A dense FP16 matrix-vector product
  - name: llama.cpp Q2_K
    gweights_per_s: 296
    source: S
    note: Its SVE kernel for 2-bit weights with block scales
# Weights a cycle by this project's method of modelling, on 2,560 columns and without preparation.
other_ternary_kernels:
  T-MAC (inexact, and without building its tables): 12.4
  bitnet.cpp TL1 (without building its tables): 7.8
  bitnet.cpp I2_S: 2.3
