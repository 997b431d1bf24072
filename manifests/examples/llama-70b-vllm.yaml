# Finds the best layout for Llama 3.3 70B on eight 80 GB GPUs with vLLM, in BF16 and in FP8.
#
# The model is gated, so first put your Hugging Face token in a Secret:
#   kubectl create secret generic hugging-face --from-literal=token=...
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: model-cache
spec:
  # This is enough because all replicas of a trial run on one node. The next trial may get another
  # node, so use ReadWriteMany if the volume cannot move between nodes.
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 300Gi}
---
apiVersion: gpusweep.dev/v1alpha1
kind: InferenceSweep
metadata:
  name: llama-70b
spec:
  gpus: 8
  layouts:
    - {tp: 8}
    - {tp: 4}
    - {tp: 2}
  variants:
    - name: BF16
    - name: FP8
      args: [--quantization, fp8]
  matrix:
    - {flag: --max-num-seqs, values: [128, 256]}
  exclude:
    # 141 GB of weights leave too little room on two GPUs for the KV cache.
    - {variant: BF16, layout: tp2x4}
  server:
    engine: vllm
    image: vllm/vllm-openai:v0.35.0
    model: meta-llama/Llama-3.3-70B-Instruct
    args: [--max-model-len, 16384]
    env:
      # With these caches on the volume, the model is downloaded and compiled once for all trials.
      - {name: HF_HOME, value: /cache/huggingface}
      - {name: VLLM_CACHE_ROOT, value: /cache/vllm}
      - name: HF_TOKEN
        valueFrom:
          secretKeyRef: {name: hugging-face, key: token}
    health: {timeout: 1h}
    resourcesPerGpu: {cpu: 8, memory: 64Gi}
    podTemplate:
      spec:
        tolerations:
          - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
        containers:
          - name: server
            volumeMounts:
              - {name: cache, mountPath: /cache}
        volumes:
          - {name: cache, persistentVolumeClaim: {claimName: model-cache}}
  workload:
    api: chat
    outputTokens: 256
    scenarios:
      - {name: short, inputTokens: 1024, concurrency: [32, 128, 512]}
      - {name: long, inputTokens: 8192, concurrency: [8, 32]}
