# Searches 180 candidates on four simulated GPUs, and starts only a few of them. It needs no GPU and no
# model, and takes about a minute.
apiVersion: gpusweep.dev/v1alpha1
kind: InferenceSweep
metadata:
  name: simulated-tuned
spec:
  gpus: 4
  matrix:
    - {flag: --max-batch, values: [1, 2, 4, 8, 16]}
    - {flag: --max-prefill-tokens, values: [16, 32, 128, 512]}
    - {flag: --draft-tokens, values: [0, 1, 3]}
  server:
    engine: simulated
    args: [--load-time, 200ms, --step-time, 20ms]
  workload:
    inputTokens: 32
    outputTokens: 8
    concurrency: [32]
    requests: 128
  objective:
    tune: {}
