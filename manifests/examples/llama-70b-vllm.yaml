# Llama 3.3 70B on eight 80 GB GPUs with vLLM, in BF16 and FP8.
#
# It needs a Secret: kubectl create secret generic hugging-face --from-literal=token=...
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: model-cache
spec:
  # A trial's replicas share a node. Use ReadWriteMany if the volume cannot move between nodes.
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
    # 141 GB of weights leave two GPUs too little for the KV cache.
    - {variant: BF16, layout: tp2x4}
  server:
    engine: vllm
    image: vllm/vllm-openai:v0.35.0
    model: meta-llama/Llama-3.3-70B-Instruct
    args: [--max-model-len, 16384]
    env:
      # Weights and compiled code are fetched and built once, for every replica and trial.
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
