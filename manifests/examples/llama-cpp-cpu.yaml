# Runs real llama.cpp on two CPU cores, and compares one replica on both with two replicas on one each.
#
# `make demo` runs this from the folder that has model.gguf. On a cluster, mount the file through
# server.podTemplate and give its path, or name a Hugging Face repository as the model.
apiVersion: gpusweep.dev/v1alpha1
kind: InferenceSweep
metadata:
  name: llama-cpp-cpu
spec:
  gpus: 2
  resource: cpu
  server:
    engine: llama-cpp
    image: ghcr.io/ggml-org/llama.cpp:server
    model: model.gguf
    args: [--parallel, 4, --ctx-size, 2048]
  workload:
    inputTokens: 64
    outputTokens: 32
    concurrency: [2, 4]
    requests: 16
    # At a higher temperature this small model sometimes writes invalid UTF-8, and the request fails.
    body: {temperature: 0}
