# The sweep of reference-sglang.yaml on the simulated engine, sped up 400 times. On a cluster, it needs
# a node with 8 GPUs.
#
# The video times come from running those layouts on 8 real GPUs with a shell script, so each throughput
# here is about 400 times the real one. That run did not reach Ref2VA at TP 2, so its 610s is invented.
apiVersion: gpusweep.dev/v1alpha1
kind: InferenceSweep
metadata:
  name: reference
spec:
  gpus: 8
  layouts:
    - {tp: 8}
    - {tp: 4}
    - {tp: 2}
  variants:
    - name: FL2VA
      args:
        - --video-time=8=131.4s,4=310.1s,2=389.4s
        # As in the real run, one server of the fifth trial ignores SIGINT.
        - --fault=ignore-sigint,tp=2,replica=3
    - name: Ref2VA
      args:
        - --video-time=8=219.6s,4=480.7s,2=610s
  server:
    engine: simulated
    args: [--speed, 400, --load-time, 80s, --stop-time, 14s]
    stop: {interruptGrace: 2s}
  workload:
    api: video
    requests: 32
    pollInterval: 10ms
