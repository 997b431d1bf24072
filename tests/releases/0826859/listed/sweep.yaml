apiVersion: gpusweep.dev/v1alpha1
kind: InferenceSweep
metadata:
  name: earlier
spec:
  gpus: 2
  layouts:
    - {tp: 2}
    - {tp: 1}
    - {name: crashes, tp: 2, args: [--no-such-flag]}
  server:
    engine: simulated
    port: 31600
    args: [--load-time=100ms]
  workload:
    inputTokens: 16
    outputTokens: 32
    concurrency: [2]
    requests: 8
