# Finds out whether Llama 3.3 70B serves long prompts better with prefill and decode on separate
# GPUs, and in which ratio. It needs one node of eight 80 GB GPUs.
#
# KV caches go from pod to pod by RDMA, even within a node. Change `rdma/ib` to the name under which
# your nodes offer their adapters. Without it they go over TCP, which is far slower.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: llama-70b-fp8-cache
spec:
  # Use ReadWriteMany if the volume cannot move between nodes.
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 150Gi}
---
apiVersion: gpusweep.dev/v1alpha1
kind: InferenceSweep
metadata:
  name: llama-70b-disaggregated
spec:
  gpus: 8
  layouts:
    # What disaggregation has to beat.
    - {tp: 4}
    - {tp: 2}
    # The report says which side limited each of these, and so which ratio to try next.
    - prefill: {tp: 2, replicas: 2, args: &prefill [--max-num-batched-tokens, 16384]}
      decode: {tp: 4, replicas: 1}
    - prefill: {tp: 2, replicas: 3, args: *prefill}
      decode: {tp: 2, replicas: 1}
    - prefill: {tp: 2, replicas: 1, args: *prefill}
      decode: {tp: 2, replicas: 3}
  # Every layout is measured behind the router, so that all have the same extra hop.
  router:
    kind: vllm
    image: vllm/vllm-router:v0.1.17
    policy: power_of_two
    podTemplate:
      spec:
        containers:
          - name: router
            resources:
              requests: {cpu: "4", memory: 4Gi}
  server:
    engine: vllm
    image: vllm/vllm-openai:v0.35.0
    model: RedHatAI/Llama-3.3-70B-Instruct-FP8-dynamic
    args: [--max-model-len, 16384]
    env:
      # With these caches on the volume, the model is downloaded and compiled once for all trials.
      - {name: HF_HOME, value: /cache/huggingface}
      - {name: VLLM_CACHE_ROOT, value: /cache/vllm}
    health: {timeout: 1h}
    resourcesPerGpu: {cpu: 8, memory: 64Gi}
    podTemplate:
      spec:
        tolerations:
          - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
        containers:
          - name: server
            resources:
              limits: {rdma/ib: "1"}
            # RDMA locks the memory that it sends.
            securityContext: {capabilities: {add: [IPC_LOCK]}}
            volumeMounts:
              - {name: cache, mountPath: /cache}
        volumes:
          - {name: cache, persistentVolumeClaim: {claimName: llama-70b-fp8-cache}}
  workload:
    api: chat
    inputTokens: {mean: 6000, stddev: 1500}
    outputTokens: 300
  objective:
    # A long prefill holds up the replies in its batch, which a limit on TPOT counts against it.
    slo: {ttft: 4s, tpot: 25ms}
    search: {}
