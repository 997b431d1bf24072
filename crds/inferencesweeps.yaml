# Written by `make generate` from the Rust types.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: inferencesweeps.gpusweep.dev
spec:
  group: gpusweep.dev
  names:
    categories:
      - gpusweep
    kind: InferenceSweep
    plural: inferencesweeps
    shortNames:
      - sweep
      - sweeps
    singular: inferencesweep
  scope: Namespaced
  versions:
    - additionalPrinterColumns:
        - jsonPath: ".status.phase"
          name: Phase
          type: string
        - jsonPath: ".status.progress"
          name: Trials
          type: string
        - jsonPath: ".status.trials.failed"
          name: Failed
          type: integer
        - jsonPath: ".status.best"
          name: Best
          type: string
        - jsonPath: ".metadata.creationTimestamp"
          name: Age
          type: date
        - jsonPath: ".status.message"
          name: Message
          priority: 1
          type: string
        - jsonPath: ".status.recommendations[0].message"
          name: Answer
          priority: 1
          type: string
      name: v1alpha1
      schema:
        openAPIV3Schema:
          description: "Starts each candidate layout of a model for real, loads its replicas, and ranks the candidates."
          properties:
            spec:
              description: "Which servers to try on which GPUs, and the load to measure them under."
              properties:
                budget:
                  description: Limits on the GPU time and the elapsed time of the whole sweep.
                  nullable: true
                  properties:
                    gpuHours:
                      description: "The limit on the GPUs that trials hold, multiplied by the hours that they hold them."
                      format: double
                      maximum: 1000000000
                      minimum: 0.000001
                      nullable: true
                      type: number
                    wallTime:
                      description: The limit on the time during which any trial is running or waiting for a node. Time spent suspended does not count.
                      maxLength: 32
                      nullable: true
                      pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                      type: string
                  type: object
                  x-kubernetes-validations:
                    - message: "set gpuHours, wallTime or both"
                      rule: has(self.gpuHours) || has(self.wallTime)
                deviceClass:
                  description: "A DeviceClass such as `gpu.nvidia.com`. GPUs are then claimed through Dynamic Resource Allocation, in place of `resource`."
                  maxLength: 253
                  minLength: 1
                  nullable: true
                  pattern: "^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$"
                  type: string
                exclude:
                  description: Candidates to leave out. An entry excludes those that match all of its fields.
                  items:
                    description: Candidates to leave out.
                    properties:
                      layout:
                        description: "A layout's name."
                        nullable: true
                        type: string
                      matrix:
                        additionalProperties:
                          x-kubernetes-preserve-unknown-fields: true
                        description: "Matrix values, by their flag or variable, such as `{--max-num-seqs: 256}`."
                        type: object
                      variant:
                        description: "A variant's name."
                        nullable: true
                        type: string
                    type: object
                  maxItems: 1024
                  type: array
                gpus:
                  description: How many GPUs each trial gets. A layout divides them among replicas.
                  format: uint32
                  maximum: 4096
                  minimum: 1
                  type: integer
                layouts:
                  description: "The ways to divide the GPUs among replicas. Default: one for each power of two that divides `gpus`, used as the TP, largest first."
                  items:
                    description: One way to divide the GPUs among replicas.
                    properties:
                      args:
                        description: "Arguments added for this layout, after `server.args`."
                        items:
                          x-kubernetes-preserve-unknown-fields: true
                        type: array
                      decode:
                        description: "The replicas that generate replies, in a disaggregated layout. It needs `prefill`."
                        nullable: true
                        properties:
                          args:
                            description: "Arguments added for this side, after those of the layout."
                            items:
                              x-kubernetes-preserve-unknown-fields: true
                            type: array
                          dp:
                            description: "Data-parallel size: the attention ranks in one replica. Each rank has its own batch and KV cache. Default: 1."
                            format: uint32
                            maximum: 4096
                            minimum: 1
                            nullable: true
                            type: integer
                          env:
                            description: "Environment variables added for this side. They replace any of the same name in `server.env`."
                            items:
                              description: EnvVar represents an environment variable present in a Container.
                              properties:
                                name:
                                  description: "Name of the environment variable. May consist of any printable ASCII characters except '='."
                                  type: string
                                value:
                                  description: "Variable references $(VAR_NAME) are expanded using the previously defined environment variables in the container and any service environment variables. If a variable cannot be resolved, the reference in the input string will be unchanged. Double $$ are reduced to a single $, which allows for escaping the $(VAR_NAME) syntax: i.e. \"$$(VAR_NAME)\" will produce the string literal \"$(VAR_NAME)\". Escaped references will never be expanded, regardless of whether the variable exists or not. Defaults to \"\"."
                                  type: string
                                valueFrom:
                                  description: "Source for the environment variable's value. Cannot be used if value is not empty."
                                  properties:
                                    configMapKeyRef:
                                      description: Selects a key of a ConfigMap.
                                      properties:
                                        key:
                                          description: The key to select.
                                          type: string
                                        name:
                                          description: "Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names"
                                          type: string
                                        optional:
                                          description: Specify whether the ConfigMap or its key must be defined
                                          type: boolean
                                      required:
                                        - key
                                        - name
                                      type: object
                                    fieldRef:
                                      description: "Selects a field of the pod: supports metadata.name, metadata.namespace, `metadata.labels['<KEY>']`, `metadata.annotations['<KEY>']`, spec.nodeName, spec.serviceAccountName, status.hostIP, status.podIP, status.podIPs."
                                      properties:
                                        apiVersion:
                                          description: "Version of the schema the FieldPath is written in terms of, defaults to \"v1\"."
                                          type: string
                                        fieldPath:
                                          description: Path of the field to select in the specified API version.
                                          type: string
                                      required:
                                        - fieldPath
                                      type: object
                                    fileKeyRef:
                                      description: FileKeyRef selects a key of the env file. Requires the EnvFiles feature gate to be enabled.
                                      properties:
                                        key:
                                          description: "The key within the env file. An invalid key will prevent the pod from starting. The keys defined within a source may consist of any printable ASCII characters except '='. During Alpha stage of the EnvFiles feature gate, the key size is limited to 128 characters."
                                          type: string
                                        optional:
                                          description: "Specify whether the file or its key must be defined. If the file or key does not exist, then the env var is not published. If optional is set to true and the specified key does not exist, the environment variable will not be set in the Pod's containers.\n\nIf optional is set to false and the specified key does not exist, an error will be returned during Pod creation."
                                          type: boolean
                                        path:
                                          description: "The path within the volume from which to select the file. Must be relative and may not contain the '..' path or start with '..'."
                                          type: string
                                        volumeName:
                                          description: The name of the volume mount containing the env file.
                                          type: string
                                      required:
                                        - key
                                        - path
                                        - volumeName
                                      type: object
                                    resourceFieldRef:
                                      description: "Selects a resource of the container: only resources limits and requests (limits.cpu, limits.memory, limits.ephemeral-storage, requests.cpu, requests.memory and requests.ephemeral-storage) are currently supported."
                                      properties:
                                        containerName:
                                          description: "Container name: required for volumes, optional for env vars"
                                          type: string
                                        divisor:
                                          description: "Specifies the output format of the exposed resources, defaults to \"1\""
                                          nullable: true
                                          x-kubernetes-int-or-string: true
                                        resource:
                                          description: "Required: resource to select"
                                          type: string
                                      required:
                                        - resource
                                      type: object
                                    secretKeyRef:
                                      description: "Selects a key of a secret in the pod's namespace"
                                      properties:
                                        key:
                                          description: The key of the secret to select from.  Must be a valid secret key.
                                          type: string
                                        name:
                                          description: "Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names"
                                          type: string
                                        optional:
                                          description: Specify whether the Secret or its key must be defined
                                          type: boolean
                                      required:
                                        - key
                                        - name
                                      type: object
                                  type: object
                              required:
                                - name
                              type: object
                            type: array
                          ep:
                            description: "Expert parallelism: spreads the experts of a mixture-of-experts model over a replica's `tp` × `dp` GPUs. Default: false."
                            nullable: true
                            type: boolean
                          gpusPerReplica:
                            description: "The GPUs of each replica. Set more than `tp` × `pp` × `dp` if the engine uses the rest for another kind of parallelism. Default: `tp` × `pp` × `dp`."
                            format: uint32
                            maximum: 4096
                            minimum: 1
                            nullable: true
                            type: integer
                          nodes:
                            description: "How many nodes each replica spans. Each node runs one server, with an equal share of the replica's GPUs. Default: 1."
                            format: uint32
                            maximum: 4096
                            minimum: 1
                            nullable: true
                            type: integer
                          pp:
                            description: "Pipeline-parallel size. Default: 1."
                            format: uint32
                            maximum: 4096
                            minimum: 1
                            nullable: true
                            type: integer
                          replicas:
                            description: "How many replicas run together. Default: as many as fit in `gpus`. If neither side of a disaggregated layout sets it, prefill gets up to half of the GPUs."
                            format: uint32
                            maximum: 4096
                            minimum: 1
                            nullable: true
                            type: integer
                          tp:
                            description: "Tensor-parallel size. With `dp`, it is that of one attention rank. Default: 1."
                            format: uint32
                            maximum: 4096
                            minimum: 1
                            nullable: true
                            type: integer
                        type: object
                      dp:
                        description: "Data-parallel size: the attention ranks in one replica. Each rank has its own batch and KV cache. Default: 1."
                        format: uint32
                        maximum: 4096
                        minimum: 1
                        nullable: true
                        type: integer
                      ep:
                        description: "Expert parallelism: spreads the experts of a mixture-of-experts model over a replica's `tp` × `dp` GPUs. Default: false."
                        nullable: true
                        type: boolean
                      gpusPerReplica:
                        description: "The GPUs of each replica. Set more than `tp` × `pp` × `dp` if the engine uses the rest for another kind of parallelism. Default: `tp` × `pp` × `dp`."
                        format: uint32
                        maximum: 4096
                        minimum: 1
                        nullable: true
                        type: integer
                      name:
                        description: "The layout's name in results. Default: made from its numbers, such as `tp4x2` for two replicas at TP 4."
                        maxLength: 63
                        minLength: 1
                        nullable: true
                        type: string
                      nodes:
                        description: "How many nodes each replica spans. Each node runs one server, with an equal share of the replica's GPUs. Default: 1."
                        format: uint32
                        maximum: 4096
                        minimum: 1
                        nullable: true
                        type: integer
                      pp:
                        description: "Pipeline-parallel size. Default: 1."
                        format: uint32
                        maximum: 4096
                        minimum: 1
                        nullable: true
                        type: integer
                      prefill:
                        description: "The replicas that read prompts, in a disaggregated layout. It needs `decode`, and takes the place of the layout's own numbers."
                        nullable: true
                        properties:
                          args:
                            description: "Arguments added for this side, after those of the layout."
                            items:
                              x-kubernetes-preserve-unknown-fields: true
                            type: array
                          dp:
                            description: "Data-parallel size: the attention ranks in one replica. Each rank has its own batch and KV cache. Default: 1."
                            format: uint32
                            maximum: 4096
                            minimum: 1
                            nullable: true
                            type: integer
                          env:
                            description: "Environment variables added for this side. They replace any of the same name in `server.env`."
                            items:
                              description: EnvVar represents an environment variable present in a Container.
                              properties:
                                name:
                                  description: "Name of the environment variable. May consist of any printable ASCII characters except '='."
                                  type: string
                                value:
                                  description: "Variable references $(VAR_NAME) are expanded using the previously defined environment variables in the container and any service environment variables. If a variable cannot be resolved, the reference in the input string will be unchanged. Double $$ are reduced to a single $, which allows for escaping the $(VAR_NAME) syntax: i.e. \"$$(VAR_NAME)\" will produce the string literal \"$(VAR_NAME)\". Escaped references will never be expanded, regardless of whether the variable exists or not. Defaults to \"\"."
                                  type: string
                                valueFrom:
                                  description: "Source for the environment variable's value. Cannot be used if value is not empty."
                                  properties:
                                    configMapKeyRef:
                                      description: Selects a key of a ConfigMap.
                                      properties:
                                        key:
                                          description: The key to select.
                                          type: string
                                        name:
                                          description: "Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names"
                                          type: string
                                        optional:
                                          description: Specify whether the ConfigMap or its key must be defined
                                          type: boolean
                                      required:
                                        - key
                                        - name
                                      type: object
                                    fieldRef:
                                      description: "Selects a field of the pod: supports metadata.name, metadata.namespace, `metadata.labels['<KEY>']`, `metadata.annotations['<KEY>']`, spec.nodeName, spec.serviceAccountName, status.hostIP, status.podIP, status.podIPs."
                                      properties:
                                        apiVersion:
                                          description: "Version of the schema the FieldPath is written in terms of, defaults to \"v1\"."
                                          type: string
                                        fieldPath:
                                          description: Path of the field to select in the specified API version.
                                          type: string
                                      required:
                                        - fieldPath
                                      type: object
                                    fileKeyRef:
                                      description: FileKeyRef selects a key of the env file. Requires the EnvFiles feature gate to be enabled.
                                      properties:
                                        key:
                                          description: "The key within the env file. An invalid key will prevent the pod from starting. The keys defined within a source may consist of any printable ASCII characters except '='. During Alpha stage of the EnvFiles feature gate, the key size is limited to 128 characters."
                                          type: string
                                        optional:
                                          description: "Specify whether the file or its key must be defined. If the file or key does not exist, then the env var is not published. If optional is set to true and the specified key does not exist, the environment variable will not be set in the Pod's containers.\n\nIf optional is set to false and the specified key does not exist, an error will be returned during Pod creation."
                                          type: boolean
                                        path:
                                          description: "The path within the volume from which to select the file. Must be relative and may not contain the '..' path or start with '..'."
                                          type: string
                                        volumeName:
                                          description: The name of the volume mount containing the env file.
                                          type: string
                                      required:
                                        - key
                                        - path
                                        - volumeName
                                      type: object
                                    resourceFieldRef:
                                      description: "Selects a resource of the container: only resources limits and requests (limits.cpu, limits.memory, limits.ephemeral-storage, requests.cpu, requests.memory and requests.ephemeral-storage) are currently supported."
                                      properties:
                                        containerName:
                                          description: "Container name: required for volumes, optional for env vars"
                                          type: string
                                        divisor:
                                          description: "Specifies the output format of the exposed resources, defaults to \"1\""
                                          nullable: true
                                          x-kubernetes-int-or-string: true
                                        resource:
                                          description: "Required: resource to select"
                                          type: string
                                      required:
                                        - resource
                                      type: object
                                    secretKeyRef:
                                      description: "Selects a key of a secret in the pod's namespace"
                                      properties:
                                        key:
                                          description: The key of the secret to select from.  Must be a valid secret key.
                                          type: string
                                        name:
                                          description: "Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names"
                                          type: string
                                        optional:
                                          description: Specify whether the Secret or its key must be defined
                                          type: boolean
                                      required:
                                        - key
                                        - name
                                      type: object
                                  type: object
                              required:
                                - name
                              type: object
                            type: array
                          ep:
                            description: "Expert parallelism: spreads the experts of a mixture-of-experts model over a replica's `tp` × `dp` GPUs. Default: false."
                            nullable: true
                            type: boolean
                          gpusPerReplica:
                            description: "The GPUs of each replica. Set more than `tp` × `pp` × `dp` if the engine uses the rest for another kind of parallelism. Default: `tp` × `pp` × `dp`."
                            format: uint32
                            maximum: 4096
                            minimum: 1
                            nullable: true
                            type: integer
                          nodes:
                            description: "How many nodes each replica spans. Each node runs one server, with an equal share of the replica's GPUs. Default: 1."
                            format: uint32
                            maximum: 4096
                            minimum: 1
                            nullable: true
                            type: integer
                          pp:
                            description: "Pipeline-parallel size. Default: 1."
                            format: uint32
                            maximum: 4096
                            minimum: 1
                            nullable: true
                            type: integer
                          replicas:
                            description: "How many replicas run together. Default: as many as fit in `gpus`. If neither side of a disaggregated layout sets it, prefill gets up to half of the GPUs."
                            format: uint32
                            maximum: 4096
                            minimum: 1
                            nullable: true
                            type: integer
                          tp:
                            description: "Tensor-parallel size. With `dp`, it is that of one attention rank. Default: 1."
                            format: uint32
                            maximum: 4096
                            minimum: 1
                            nullable: true
                            type: integer
                        type: object
                      replicas:
                        description: "How many replicas run together. Default: as many as fit in `gpus`. If neither side of a disaggregated layout sets it, prefill gets up to half of the GPUs."
                        format: uint32
                        maximum: 4096
                        minimum: 1
                        nullable: true
                        type: integer
                      tp:
                        description: "Tensor-parallel size. With `dp`, it is that of one attention rank. Default: 1."
                        format: uint32
                        maximum: 4096
                        minimum: 1
                        nullable: true
                        type: integer
                    type: object
                  maxItems: 256
                  type: array
                matrix:
                  description: Server settings to try. Every combination of their values is a candidate with every layout and variant.
                  items:
                    description: "A flag or an environment variable, and the values to try."
                    properties:
                      env:
                        description: "In place of `flag`: an environment variable, which is set to each value in turn."
                        maxLength: 128
                        minLength: 1
                        nullable: true
                        type: string
                      flag:
                        description: "A command-line flag, which is passed with each value in turn. `true` turns the flag on. `false` turns it off, even if `server.args` or the engine's default has it on."
                        maxLength: 128
                        minLength: 1
                        nullable: true
                        type: string
                      values:
                        description: "The values to try, as text, numbers or booleans."
                        items:
                          x-kubernetes-preserve-unknown-fields: true
                        maxItems: 10000
                        minItems: 1
                        type: array
                    required:
                      - values
                    type: object
                    x-kubernetes-validations:
                      - message: set exactly one of flag and env
                        rule: has(self.flag) != has(self.env)
                  maxItems: 16
                  type: array
                objective:
                  description: "How candidates are ranked: latency limits, the rate search, prices and early stop."
                  nullable: true
                  properties:
                    acrossVariants:
                      description: "Ranks all variants together, so that each scenario has one recommendation. Default: true if a variant has a price of its own, none lacks a price, and all have the same model and workload. Also true if the variants differ only in `router`."
                      nullable: true
                      type: boolean
                    earlyStop:
                      description: "Ends measurements early when their result is already clear. Default: off."
                      nullable: true
                      properties:
                        dropLosers:
                          description: "Stops measuring a candidate once its figures show that it can neither win nor tie. Default: false."
                          nullable: true
                          type: boolean
                        precision:
                          description: "Ends a point at a concurrency once its 95% interval is within this fraction of its result, such as 0.02 for ±2%. Default: off."
                          format: double
                          maximum: 1
                          minimum: 0.0001
                          nullable: true
                          type: number
                      type: object
                      x-kubernetes-validations:
                        - message: "set precision, dropLosers or both"
                          rule: has(self.precision) || has(self.dropLosers)
                    headroom:
                      description: "The spare capacity to size for, as a fraction of `targetRate`, such as 0.2 for 20% more. Default: 0."
                      format: double
                      maximum: 10
                      minimum: 0
                      nullable: true
                      type: number
                    pricePerGpuHour:
                      description: "The price of one GPU for an hour, in any currency. It adds costs to the results. A variant can have its own."
                      format: double
                      maximum: 1000000000
                      minimum: 0.000001
                      nullable: true
                      type: number
                    rankBy:
                      description: "Whether candidates are ranked by their work per GPU (`gpu`), per joule (`energy`) or per unit of money (`cost`). Default: `cost` if a variant has a price of its own and none lacks a price, else `gpu`."
                      enum:
                        - gpu
                        - energy
                        - cost
                        - ~
                      nullable: true
                      type: string
                    search:
                      description: "Makes each trial search for the highest request rate that meets `slo`, or the highest speed of its `trace`. Write `{}` for the defaults. A scenario that lists its own loads keeps them."
                      nullable: true
                      properties:
                        maxRate:
                          description: "The highest rate to try, in requests per second over all replicas. Default: no limit."
                          format: double
                          maximum: 1000000
                          minimum: 0.00001
                          nullable: true
                          type: number
                        maxTraceSpeed:
                          description: "For a `trace`: the highest speed to try. Default: 10000."
                          format: double
                          maximum: 1000000
                          minimum: 0.001
                          nullable: true
                          type: number
                        minRate:
                          description: "The lowest rate to try, in requests per second over all replicas. Default: one so low that requests hardly overlap."
                          format: double
                          maximum: 1000000
                          minimum: 0.00001
                          nullable: true
                          type: number
                        minTraceSpeed:
                          description: "For a `trace`: the lowest speed to try. Default: 0.25."
                          format: double
                          maximum: 1000000
                          minimum: 0.001
                          nullable: true
                          type: number
                        precision:
                          description: "The search ends when a rate that failed is within this fraction of a rate that passed. Default: 0.05."
                          format: double
                          maximum: 1
                          minimum: 0.005
                          nullable: true
                          type: number
                      type: object
                      x-kubernetes-validations:
                        - message: minRate is more than maxRate
                          rule: "!has(self.minRate) || !has(self.maxRate) || self.minRate <= self.maxRate"
                        - message: minTraceSpeed is more than maxTraceSpeed
                          rule: "!has(self.minTraceSpeed) || !has(self.maxTraceSpeed) || self.minTraceSpeed <= self.maxTraceSpeed"
                    slo:
                      description: "Latency limits for each request, or for percentiles of all. With them, candidates are ranked by goodput, which is the requests per second that met every limit."
                      nullable: true
                      properties:
                        attainment:
                          description: "The fraction of requests that must meet `ttft`, `tpot` and `latency`. A failed request does not meet them. Default: 0.99 if one of them is set."
                          format: double
                          maximum: 1
                          minimum: 0
                          nullable: true
                          type: number
                        latency:
                          description: The longest acceptable time for the whole request.
                          maxLength: 32
                          nullable: true
                          pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                          type: string
                        percentiles:
                          description: "Limits on the mean or the percentiles of a point's successful requests, such as `{ttft: {p99: 500ms}}`. A point is made long enough to judge them."
                          nullable: true
                          properties:
                            itl:
                              description: For the gaps between chunks. Text only.
                              nullable: true
                              properties:
                                mean:
                                  description: The longest acceptable mean.
                                  maxLength: 32
                                  nullable: true
                                  pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                  type: string
                                p50:
                                  description: The longest acceptable median.
                                  maxLength: 32
                                  nullable: true
                                  pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                  type: string
                                p90:
                                  description: The longest acceptable 90th percentile.
                                  maxLength: 32
                                  nullable: true
                                  pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                  type: string
                                p95:
                                  description: The longest acceptable 95th percentile.
                                  maxLength: 32
                                  nullable: true
                                  pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                  type: string
                                p99:
                                  description: The longest acceptable 99th percentile.
                                  maxLength: 32
                                  nullable: true
                                  pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                  type: string
                              type: object
                              x-kubernetes-validations:
                                - message: "set at least one of mean, p50, p90, p95 and p99"
                                  rule: has(self.mean) || has(self.p50) || has(self.p90) || has(self.p95) || has(self.p99)
                            latency:
                              description: For the whole request.
                              nullable: true
                              properties:
                                mean:
                                  description: The longest acceptable mean.
                                  maxLength: 32
                                  nullable: true
                                  pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                  type: string
                                p50:
                                  description: The longest acceptable median.
                                  maxLength: 32
                                  nullable: true
                                  pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                  type: string
                                p90:
                                  description: The longest acceptable 90th percentile.
                                  maxLength: 32
                                  nullable: true
                                  pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                  type: string
                                p95:
                                  description: The longest acceptable 95th percentile.
                                  maxLength: 32
                                  nullable: true
                                  pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                  type: string
                                p99:
                                  description: The longest acceptable 99th percentile.
                                  maxLength: 32
                                  nullable: true
                                  pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                  type: string
                              type: object
                              x-kubernetes-validations:
                                - message: "set at least one of mean, p50, p90, p95 and p99"
                                  rule: has(self.mean) || has(self.p50) || has(self.p90) || has(self.p95) || has(self.p99)
                            tpot:
                              description: For the time per output token. Text only.
                              nullable: true
                              properties:
                                mean:
                                  description: The longest acceptable mean.
                                  maxLength: 32
                                  nullable: true
                                  pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                  type: string
                                p50:
                                  description: The longest acceptable median.
                                  maxLength: 32
                                  nullable: true
                                  pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                  type: string
                                p90:
                                  description: The longest acceptable 90th percentile.
                                  maxLength: 32
                                  nullable: true
                                  pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                  type: string
                                p95:
                                  description: The longest acceptable 95th percentile.
                                  maxLength: 32
                                  nullable: true
                                  pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                  type: string
                                p99:
                                  description: The longest acceptable 99th percentile.
                                  maxLength: 32
                                  nullable: true
                                  pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                  type: string
                              type: object
                              x-kubernetes-validations:
                                - message: "set at least one of mean, p50, p90, p95 and p99"
                                  rule: has(self.mean) || has(self.p50) || has(self.p90) || has(self.p95) || has(self.p99)
                            ttft:
                              description: For the time to the first token. Text only.
                              nullable: true
                              properties:
                                mean:
                                  description: The longest acceptable mean.
                                  maxLength: 32
                                  nullable: true
                                  pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                  type: string
                                p50:
                                  description: The longest acceptable median.
                                  maxLength: 32
                                  nullable: true
                                  pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                  type: string
                                p90:
                                  description: The longest acceptable 90th percentile.
                                  maxLength: 32
                                  nullable: true
                                  pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                  type: string
                                p95:
                                  description: The longest acceptable 95th percentile.
                                  maxLength: 32
                                  nullable: true
                                  pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                  type: string
                                p99:
                                  description: The longest acceptable 99th percentile.
                                  maxLength: 32
                                  nullable: true
                                  pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                  type: string
                              type: object
                              x-kubernetes-validations:
                                - message: "set at least one of mean, p50, p90, p95 and p99"
                                  rule: has(self.mean) || has(self.p50) || has(self.p90) || has(self.p95) || has(self.p99)
                          type: object
                          x-kubernetes-validations:
                            - message: "set at least one of ttft, tpot, itl and latency"
                              rule: has(self.ttft) || has(self.tpot) || has(self.itl) || has(self.latency)
                        tpot:
                          description: "The longest acceptable time per output token, such as `50ms`. Text only."
                          maxLength: 32
                          nullable: true
                          pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                          type: string
                        ttft:
                          description: "The longest acceptable time to the first token, such as `500ms`. Text only."
                          maxLength: 32
                          nullable: true
                          pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                          type: string
                      type: object
                      x-kubernetes-validations:
                        - message: "set at least one of ttft, tpot, latency and percentiles"
                          rule: has(self.ttft) || has(self.tpot) || has(self.latency) || has(self.percentiles)
                    targetRate:
                      description: "The requests per second to size a deployment for. Candidates are then ranked by the cost of the replicas that carry it, or by their GPUs if there is no price. Changing it measures nothing again."
                      format: double
                      maximum: 1000000
                      minimum: 0.00001
                      nullable: true
                      type: number
                    tieMargin:
                      description: "A candidate whose score is within this fraction of the best is always reported as tied with it. Default: 0.02."
                      format: double
                      maximum: 1
                      minimum: 0
                      nullable: true
                      type: number
                    tune:
                      description: "Searches the layouts, variants and matrix for the best candidate, and runs only the trials that this needs. Write `{}` for the defaults. Default: every candidate is run."
                      nullable: true
                      properties:
                        finalists:
                          description: "How many candidates of each ranking are measured at full size. More are if those contradict the screening, and fewer if the budget is short. Default: 2."
                          format: uint32
                          maximum: 32
                          minimum: 1
                          nullable: true
                          type: integer
                      type: object
                  type: object
                output:
                  description: "Where pods store whole logs and request records. `gpusweep run` uses `--out` instead."
                  nullable: true
                  properties:
                    volume:
                      description: "A pod volume without its name, such as `{persistentVolumeClaim: {claimName: sweeps}}`. Server logs go to `logs/TRIAL/` on it, and request records to `requests/TRIAL/`."
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                    - volume
                  type: object
                parallelism:
                  default: 1
                  description: "How many trials may run at once, each on `gpus` GPUs of its own. With `objective.tune`, several screening trials share that many GPUs."
                  format: uint32
                  maximum: 1024
                  minimum: 1
                  type: integer
                placement:
                  default:
                    partialTimeout: 10m
                    scout: true
                    shareNodes: false
                    timeout: 1h
                  description: "How a trial gets its nodes. `gpusweep run` ignores this."
                  properties:
                    gpusPerNode:
                      description: "How many GPUs a node has, which decides how replicas are spread over nodes. Default: the size of the largest node that the pods may use. If there is none, the trial asks for one node that holds it all."
                      format: uint32
                      maximum: 4096
                      minimum: 1
                      nullable: true
                      type: integer
                    partialTimeout:
                      default: 10m
                      description: How long a trial may hold some of its nodes while it waits for the rest. It then releases them and starts again.
                      maxLength: 32
                      pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                      type: string
                    queue:
                      description: "A queue of the cluster's. Each trial's servers wait in it together, and are admitted together."
                      nullable: true
                      properties:
                        kind:
                          description: "The system that manages the queue. The chart's value `queues` must list it."
                          enum:
                            - kueue
                            - volcano
                            - kai
                          type: string
                        name:
                          description: "A LocalQueue of the sweep's namespace for Kueue, or a Queue for Volcano and KAI."
                          maxLength: 63
                          minLength: 1
                          pattern: "^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$"
                          type: string
                      required:
                        - kind
                        - name
                      type: object
                    scout:
                      default: true
                      description: "Finds each node with a scout, which is a short-lived pod that requests as much as all the servers for that node together. A trial has none under a `queue`, or on shared GPUs."
                      type: boolean
                    shareNodes:
                      default: false
                      description: "Lets trials run on the same node if they fit. They then share its CPU, memory bandwidth and power. Both trials' sweeps must allow it."
                      type: boolean
                    timeout:
                      default: 1h
                      description: "How long a trial may wait for its nodes and its image. Time in a `queue` does not count. Nor does time behind other trials, up to 48 hours."
                      maxLength: 32
                      pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                      type: string
                  type: object
                quality:
                  description: Questions that every candidate must answer well enough to be measured and ranked.
                  nullable: true
                  properties:
                    baseline:
                      description: "The variant that the candidates are compared with. Default: the first, or none if `minScore` is set and `maxDrop` is not."
                      nullable: true
                      type: string
                    body:
                      description: "Fields that are merged into each question's request, such as `stop`."
                      nullable: true
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    columns:
                      description: "The columns of a file of questions whose own names are not recognised. A dot reaches into an object, as in `choices.text`."
                      nullable: true
                      properties:
                        answer:
                          description: "The right answer, or a list of answers that are all right."
                          nullable: true
                          type: string
                        choices:
                          description: The list of choices.
                          nullable: true
                          type: string
                        context:
                          description: "Text that goes before the question in the same message, such as a document."
                          nullable: true
                          type: string
                        prompt:
                          description: "The question: text, or a list of messages."
                          nullable: true
                          type: string
                        system:
                          description: The system message.
                          nullable: true
                          type: string
                      type: object
                    command:
                      description: "In place of `dataset`: a program that evaluates the server at `$(SWEEP_URL)`, and writes `{\"score\": 0.93}` to `$(SWEEP_RESULT_FILE)`."
                      items:
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                    concurrency:
                      description: "How many questions each replica is asked at once. Default: 16."
                      format: uint32
                      maximum: 512
                      minimum: 1
                      nullable: true
                      type: integer
                    dataset:
                      description: "A file with a prompt and an answer in each row, or a folder of such files. On a cluster, mount it through `workload.podTemplate`."
                      minLength: 1
                      nullable: true
                      type: string
                    image:
                      description: "On a cluster, the image in which `command` runs. Default: `workload.image`, or else the server's."
                      minLength: 1
                      nullable: true
                      type: string
                    instruction:
                      description: "Text that follows each question. Default: for a row with choices, a request to answer with a letter; else none."
                      nullable: true
                      type: string
                    match:
                      description: "How a reply is compared with its answer. Default: `choice` if the first row has choices, `number` if its answer is a number or has GSM8K's `####`, else `exact`."
                      enum:
                        - number
                        - exact
                        - contains
                        - choice
                        - ~
                      nullable: true
                      type: string
                    maxDrop:
                      description: "A candidate is excluded if its score is more than this below the baseline's, and chance does not explain the difference. Default: 0.02."
                      format: double
                      maximum: 1
                      minimum: 0
                      nullable: true
                      type: number
                    maxTokens:
                      description: "The longest reply, with its reasoning. One that reaches this is cut off, and is not right. Default: 1024."
                      format: uint32
                      maximum: 1000000
                      minimum: 1
                      nullable: true
                      type: integer
                    minScore:
                      description: A candidate is excluded if its score is below this. A score is the share of right answers.
                      format: double
                      maximum: 1
                      minimum: 0
                      nullable: true
                      type: number
                    samples:
                      description: "How many questions are drawn from the dataset, or all if it has fewer. Default: 2500."
                      format: uint32
                      maximum: 20000
                      minimum: 1
                      nullable: true
                      type: integer
                    seed:
                      description: "Decides which questions are drawn. Default: 0."
                      format: uint32
                      minimum: 0
                      nullable: true
                      type: integer
                    timeout:
                      description: "How long one reply, or `command`, may take. Default: 10m for a reply, and 2h for `command`."
                      maxLength: 32
                      nullable: true
                      pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                      type: string
                  type: object
                repeats:
                  default: 1
                  description: "How many times each candidate is started and measured. Every candidate runs once before any runs again. With `objective.tune`, only the finalists are repeated."
                  format: uint32
                  maximum: 10000
                  minimum: 1
                  type: integer
                resource:
                  default: nvidia.com/gpu
                  description: "The Kubernetes resource that counts as a GPU. Any extended resource works, and `cpu` uses CPU cores in place of GPUs."
                  maxLength: 253
                  minLength: 1
                  type: string
                router:
                  description: "A router in front of the replicas, which then takes all the load. A disaggregated layout always has one."
                  nullable: true
                  properties:
                    args:
                      description: Arguments added to the command.
                      items:
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                    command:
                      description: "Replaces the preset's whole command. Variables such as `$(SWEEP_WORKERS)` are expanded. It does not run in a shell."
                      items:
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                    env:
                      description: "Environment variables, written as for a container."
                      items:
                        description: EnvVar represents an environment variable present in a Container.
                        properties:
                          name:
                            description: "Name of the environment variable. May consist of any printable ASCII characters except '='."
                            type: string
                          value:
                            description: "Variable references $(VAR_NAME) are expanded using the previously defined environment variables in the container and any service environment variables. If a variable cannot be resolved, the reference in the input string will be unchanged. Double $$ are reduced to a single $, which allows for escaping the $(VAR_NAME) syntax: i.e. \"$$(VAR_NAME)\" will produce the string literal \"$(VAR_NAME)\". Escaped references will never be expanded, regardless of whether the variable exists or not. Defaults to \"\"."
                            type: string
                          valueFrom:
                            description: "Source for the environment variable's value. Cannot be used if value is not empty."
                            properties:
                              configMapKeyRef:
                                description: Selects a key of a ConfigMap.
                                properties:
                                  key:
                                    description: The key to select.
                                    type: string
                                  name:
                                    description: "Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names"
                                    type: string
                                  optional:
                                    description: Specify whether the ConfigMap or its key must be defined
                                    type: boolean
                                required:
                                  - key
                                  - name
                                type: object
                              fieldRef:
                                description: "Selects a field of the pod: supports metadata.name, metadata.namespace, `metadata.labels['<KEY>']`, `metadata.annotations['<KEY>']`, spec.nodeName, spec.serviceAccountName, status.hostIP, status.podIP, status.podIPs."
                                properties:
                                  apiVersion:
                                    description: "Version of the schema the FieldPath is written in terms of, defaults to \"v1\"."
                                    type: string
                                  fieldPath:
                                    description: Path of the field to select in the specified API version.
                                    type: string
                                required:
                                  - fieldPath
                                type: object
                              fileKeyRef:
                                description: FileKeyRef selects a key of the env file. Requires the EnvFiles feature gate to be enabled.
                                properties:
                                  key:
                                    description: "The key within the env file. An invalid key will prevent the pod from starting. The keys defined within a source may consist of any printable ASCII characters except '='. During Alpha stage of the EnvFiles feature gate, the key size is limited to 128 characters."
                                    type: string
                                  optional:
                                    description: "Specify whether the file or its key must be defined. If the file or key does not exist, then the env var is not published. If optional is set to true and the specified key does not exist, the environment variable will not be set in the Pod's containers.\n\nIf optional is set to false and the specified key does not exist, an error will be returned during Pod creation."
                                    type: boolean
                                  path:
                                    description: "The path within the volume from which to select the file. Must be relative and may not contain the '..' path or start with '..'."
                                    type: string
                                  volumeName:
                                    description: The name of the volume mount containing the env file.
                                    type: string
                                required:
                                  - key
                                  - path
                                  - volumeName
                                type: object
                              resourceFieldRef:
                                description: "Selects a resource of the container: only resources limits and requests (limits.cpu, limits.memory, limits.ephemeral-storage, requests.cpu, requests.memory and requests.ephemeral-storage) are currently supported."
                                properties:
                                  containerName:
                                    description: "Container name: required for volumes, optional for env vars"
                                    type: string
                                  divisor:
                                    description: "Specifies the output format of the exposed resources, defaults to \"1\""
                                    nullable: true
                                    x-kubernetes-int-or-string: true
                                  resource:
                                    description: "Required: resource to select"
                                    type: string
                                required:
                                  - resource
                                type: object
                              secretKeyRef:
                                description: "Selects a key of a secret in the pod's namespace"
                                properties:
                                  key:
                                    description: The key of the secret to select from.  Must be a valid secret key.
                                    type: string
                                  name:
                                    description: "Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names"
                                    type: string
                                  optional:
                                    description: Specify whether the Secret or its key must be defined
                                    type: boolean
                                required:
                                  - key
                                  - name
                                type: object
                            type: object
                        required:
                          - name
                        type: object
                      type: array
                    health:
                      description: How to tell that the router has started.
                      nullable: true
                      properties:
                        path:
                          description: "The HTTP path that answers with a 2xx status once the router can reach its replicas. Default: `/readiness` for `sglang`, and otherwise `/health`."
                          maxLength: 1024
                          nullable: true
                          pattern: ^/
                          type: string
                        timeout:
                          description: "How long the router may take to become healthy. Default: 5m."
                          maxLength: 32
                          nullable: true
                          pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                          type: string
                      type: object
                    image:
                      description: "The router's container image. Default: the server's image, or gpusweep's own for the `simulated` router."
                      nullable: true
                      type: string
                    kind:
                      description: "The router, whose preset builds its command. Default: `custom` if `command` is set, and otherwise the engine's own."
                      enum:
                        - vllm
                        - sglang
                        - simulated
                        - custom
                        - ~
                      nullable: true
                      type: string
                    podTemplate:
                      description: "A pod template that is merged into the router's pod. The main container is named `router`. A variant's template replaces that of `spec.router`."
                      nullable: true
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    policy:
                      description: "How the router chooses a replica, by the router's own name for it, such as `cache_aware`. A command of your own gets it as `$(SWEEP_POLICY)`. Default: `round_robin`."
                      maxLength: 63
                      minLength: 1
                      nullable: true
                      type: string
                  type: object
                server:
                  default:
                    engine: custom
                    health:
                      path: /health
                      timeout: 30m
                    idleGpuMemory: 512Mi
                    port: 30010
                    stop:
                      idleTimeout: 30m
                      interruptGrace: 2m
                      releaseTimeout: 1m
                      terminateGrace: 30s
                  description: "How to start, check and stop one replica."
                  properties:
                    args:
                      description: Arguments added to the command.
                      items:
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                    cache:
                      description: "Where servers on a cluster keep downloaded weights and compiled kernels for later trials. Default: kernels go to a claim that already has one of the server's caches, or else to `output.volume` if that is a claim."
                      nullable: true
                      properties:
                        reuse:
                          default: true
                          description: "If false, gpusweep moves no cache to any volume."
                          type: boolean
                        volume:
                          description: "A pod volume without its name, such as `{persistentVolumeClaim: {claimName: models}}`. It gets each cache that has no variable or volume of its own, in a folder named after the namespace."
                          nullable: true
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      type: object
                    command:
                      description: "Replaces the preset's whole command. Variables such as `$(SWEEP_TP)` are expanded. It does not run in a shell."
                      items:
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                    engine:
                      default: custom
                      description: "The engine, whose preset builds the server's command. With `custom`, you must set `command`."
                      enum:
                        - vllm
                        - sglang
                        - sglang-diffusion
                        - trtllm
                        - llama-cpp
                        - simulated
                        - custom
                      type: string
                    env:
                      description: "Environment variables, written as for a container. `gpusweep run` reads a `valueFrom` variable from its own environment."
                      items:
                        description: EnvVar represents an environment variable present in a Container.
                        properties:
                          name:
                            description: "Name of the environment variable. May consist of any printable ASCII characters except '='."
                            type: string
                          value:
                            description: "Variable references $(VAR_NAME) are expanded using the previously defined environment variables in the container and any service environment variables. If a variable cannot be resolved, the reference in the input string will be unchanged. Double $$ are reduced to a single $, which allows for escaping the $(VAR_NAME) syntax: i.e. \"$$(VAR_NAME)\" will produce the string literal \"$(VAR_NAME)\". Escaped references will never be expanded, regardless of whether the variable exists or not. Defaults to \"\"."
                            type: string
                          valueFrom:
                            description: "Source for the environment variable's value. Cannot be used if value is not empty."
                            properties:
                              configMapKeyRef:
                                description: Selects a key of a ConfigMap.
                                properties:
                                  key:
                                    description: The key to select.
                                    type: string
                                  name:
                                    description: "Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names"
                                    type: string
                                  optional:
                                    description: Specify whether the ConfigMap or its key must be defined
                                    type: boolean
                                required:
                                  - key
                                  - name
                                type: object
                              fieldRef:
                                description: "Selects a field of the pod: supports metadata.name, metadata.namespace, `metadata.labels['<KEY>']`, `metadata.annotations['<KEY>']`, spec.nodeName, spec.serviceAccountName, status.hostIP, status.podIP, status.podIPs."
                                properties:
                                  apiVersion:
                                    description: "Version of the schema the FieldPath is written in terms of, defaults to \"v1\"."
                                    type: string
                                  fieldPath:
                                    description: Path of the field to select in the specified API version.
                                    type: string
                                required:
                                  - fieldPath
                                type: object
                              fileKeyRef:
                                description: FileKeyRef selects a key of the env file. Requires the EnvFiles feature gate to be enabled.
                                properties:
                                  key:
                                    description: "The key within the env file. An invalid key will prevent the pod from starting. The keys defined within a source may consist of any printable ASCII characters except '='. During Alpha stage of the EnvFiles feature gate, the key size is limited to 128 characters."
                                    type: string
                                  optional:
                                    description: "Specify whether the file or its key must be defined. If the file or key does not exist, then the env var is not published. If optional is set to true and the specified key does not exist, the environment variable will not be set in the Pod's containers.\n\nIf optional is set to false and the specified key does not exist, an error will be returned during Pod creation."
                                    type: boolean
                                  path:
                                    description: "The path within the volume from which to select the file. Must be relative and may not contain the '..' path or start with '..'."
                                    type: string
                                  volumeName:
                                    description: The name of the volume mount containing the env file.
                                    type: string
                                required:
                                  - key
                                  - path
                                  - volumeName
                                type: object
                              resourceFieldRef:
                                description: "Selects a resource of the container: only resources limits and requests (limits.cpu, limits.memory, limits.ephemeral-storage, requests.cpu, requests.memory and requests.ephemeral-storage) are currently supported."
                                properties:
                                  containerName:
                                    description: "Container name: required for volumes, optional for env vars"
                                    type: string
                                  divisor:
                                    description: "Specifies the output format of the exposed resources, defaults to \"1\""
                                    nullable: true
                                    x-kubernetes-int-or-string: true
                                  resource:
                                    description: "Required: resource to select"
                                    type: string
                                required:
                                  - resource
                                type: object
                              secretKeyRef:
                                description: "Selects a key of a secret in the pod's namespace"
                                properties:
                                  key:
                                    description: The key of the secret to select from.  Must be a valid secret key.
                                    type: string
                                  name:
                                    description: "Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names"
                                    type: string
                                  optional:
                                    description: Specify whether the Secret or its key must be defined
                                    type: boolean
                                required:
                                  - key
                                  - name
                                type: object
                            type: object
                        required:
                          - name
                        type: object
                      type: array
                    health:
                      default:
                        path: /health
                        timeout: 30m
                      description: How to tell that a replica has started.
                      properties:
                        path:
                          default: /health
                          description: The HTTP path that answers with a 2xx status once the model is loaded.
                          maxLength: 1024
                          pattern: ^/
                          type: string
                        timeout:
                          default: 30m
                          description: "How long a server may take to become healthy, including the download of its model."
                          maxLength: 32
                          pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                          type: string
                      type: object
                    idleGpuMemory:
                      default: 512Mi
                      description: "How much memory a GPU with no compute process may have in use, and still count as free. Raise it for a GPU that drives a display."
                      type: string
                    image:
                      description: "The server's container image, which is used unmodified and needs glibc 2.17 or newer. On a cluster, every engine except `simulated` needs one."
                      nullable: true
                      type: string
                    model:
                      description: "The model that the server loads, and that requests name."
                      nullable: true
                      type: string
                    podTemplate:
                      description: "A pod template that is merged into each server and scout pod. Containers, volumes and variables are merged by name. The main container is named `server`."
                      nullable: true
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    port:
                      default: 30010
                      description: "The server's HTTP port. If replicas share a network, as on one machine, each further server uses a port 10 higher, or at least 30 higher with `dp` or in a disaggregated layout."
                      format: uint16
                      maximum: 65535
                      minimum: 1
                      type: integer
                    resourcesPerGpu:
                      additionalProperties:
                        x-kubernetes-preserve-unknown-fields: true
                      description: "The resources to request for each GPU of a server's pod, such as `{cpu: 8, memory: 64Gi}`. The pod's limits are the same as its requests."
                      type: object
                    stop:
                      default:
                        idleTimeout: 30m
                        interruptGrace: 2m
                        releaseTimeout: 1m
                        terminateGrace: 30s
                      description: "The timeouts for stopping a server, which gets SIGINT, then SIGTERM, then SIGKILL."
                      properties:
                        idleTimeout:
                          default: 30m
                          description: "How long a server with no load keeps running when it hears nothing from the operator. It then stops, and its trial continues when an operator returns."
                          maxLength: 32
                          pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                          type: string
                        interruptGrace:
                          default: 2m
                          description: How long the server has to exit after SIGINT. Its process group then gets SIGTERM.
                          maxLength: 32
                          pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                          type: string
                        releaseTimeout:
                          default: 1m
                          description: "How long to wait for the GPUs' memory to be free, both before a server starts and after it has exited."
                          maxLength: 32
                          pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                          type: string
                        terminateGrace:
                          default: 30s
                          description: How long the processes have to exit after SIGTERM. Every remaining descendant then gets SIGKILL.
                          maxLength: 32
                          pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                          type: string
                      type: object
                  type: object
                suspend:
                  default: false
                  description: "Pauses the sweep. Running trials stop and keep their finished points, and continue when this is false again."
                  type: boolean
                variants:
                  description: "The things to serve, such as models or precisions. Each is tried in every layout. Default: one, named `default`."
                  items:
                    description: "One thing to serve: a model, a precision, an engine or a kind of GPU."
                    properties:
                      args:
                        description: Arguments added after those of the server and the layout.
                        items:
                          x-kubernetes-preserve-unknown-fields: true
                        type: array
                      command:
                        description: "Replaces `server.command`."
                        items:
                          x-kubernetes-preserve-unknown-fields: true
                        type: array
                      deviceClass:
                        description: "Replaces `spec.deviceClass` and `spec.resource`."
                        maxLength: 253
                        minLength: 1
                        nullable: true
                        pattern: "^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$"
                        type: string
                      engine:
                        description: "Replaces `server.engine`."
                        enum:
                          - vllm
                          - sglang
                          - sglang-diffusion
                          - trtllm
                          - llama-cpp
                          - simulated
                          - custom
                          - ~
                        nullable: true
                        type: string
                      env:
                        description: "Environment variables added to `server.env`. They replace any of the same name."
                        items:
                          description: EnvVar represents an environment variable present in a Container.
                          properties:
                            name:
                              description: "Name of the environment variable. May consist of any printable ASCII characters except '='."
                              type: string
                            value:
                              description: "Variable references $(VAR_NAME) are expanded using the previously defined environment variables in the container and any service environment variables. If a variable cannot be resolved, the reference in the input string will be unchanged. Double $$ are reduced to a single $, which allows for escaping the $(VAR_NAME) syntax: i.e. \"$$(VAR_NAME)\" will produce the string literal \"$(VAR_NAME)\". Escaped references will never be expanded, regardless of whether the variable exists or not. Defaults to \"\"."
                              type: string
                            valueFrom:
                              description: "Source for the environment variable's value. Cannot be used if value is not empty."
                              properties:
                                configMapKeyRef:
                                  description: Selects a key of a ConfigMap.
                                  properties:
                                    key:
                                      description: The key to select.
                                      type: string
                                    name:
                                      description: "Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names"
                                      type: string
                                    optional:
                                      description: Specify whether the ConfigMap or its key must be defined
                                      type: boolean
                                  required:
                                    - key
                                    - name
                                  type: object
                                fieldRef:
                                  description: "Selects a field of the pod: supports metadata.name, metadata.namespace, `metadata.labels['<KEY>']`, `metadata.annotations['<KEY>']`, spec.nodeName, spec.serviceAccountName, status.hostIP, status.podIP, status.podIPs."
                                  properties:
                                    apiVersion:
                                      description: "Version of the schema the FieldPath is written in terms of, defaults to \"v1\"."
                                      type: string
                                    fieldPath:
                                      description: Path of the field to select in the specified API version.
                                      type: string
                                  required:
                                    - fieldPath
                                  type: object
                                fileKeyRef:
                                  description: FileKeyRef selects a key of the env file. Requires the EnvFiles feature gate to be enabled.
                                  properties:
                                    key:
                                      description: "The key within the env file. An invalid key will prevent the pod from starting. The keys defined within a source may consist of any printable ASCII characters except '='. During Alpha stage of the EnvFiles feature gate, the key size is limited to 128 characters."
                                      type: string
                                    optional:
                                      description: "Specify whether the file or its key must be defined. If the file or key does not exist, then the env var is not published. If optional is set to true and the specified key does not exist, the environment variable will not be set in the Pod's containers.\n\nIf optional is set to false and the specified key does not exist, an error will be returned during Pod creation."
                                      type: boolean
                                    path:
                                      description: "The path within the volume from which to select the file. Must be relative and may not contain the '..' path or start with '..'."
                                      type: string
                                    volumeName:
                                      description: The name of the volume mount containing the env file.
                                      type: string
                                  required:
                                    - key
                                    - path
                                    - volumeName
                                  type: object
                                resourceFieldRef:
                                  description: "Selects a resource of the container: only resources limits and requests (limits.cpu, limits.memory, limits.ephemeral-storage, requests.cpu, requests.memory and requests.ephemeral-storage) are currently supported."
                                  properties:
                                    containerName:
                                      description: "Container name: required for volumes, optional for env vars"
                                      type: string
                                    divisor:
                                      description: "Specifies the output format of the exposed resources, defaults to \"1\""
                                      nullable: true
                                      x-kubernetes-int-or-string: true
                                    resource:
                                      description: "Required: resource to select"
                                      type: string
                                  required:
                                    - resource
                                  type: object
                                secretKeyRef:
                                  description: "Selects a key of a secret in the pod's namespace"
                                  properties:
                                    key:
                                      description: The key of the secret to select from.  Must be a valid secret key.
                                      type: string
                                    name:
                                      description: "Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names"
                                      type: string
                                    optional:
                                      description: Specify whether the Secret or its key must be defined
                                      type: boolean
                                  required:
                                    - key
                                    - name
                                  type: object
                              type: object
                          required:
                            - name
                          type: object
                        type: array
                      image:
                        description: "Replaces `server.image`."
                        nullable: true
                        type: string
                      matrix:
                        description: "Matrix axes for this variant only. They replace any axis of `spec.matrix` for the same flag or variable."
                        items:
                          description: "A flag or an environment variable, and the values to try."
                          properties:
                            env:
                              description: "In place of `flag`: an environment variable, which is set to each value in turn."
                              maxLength: 128
                              minLength: 1
                              nullable: true
                              type: string
                            flag:
                              description: "A command-line flag, which is passed with each value in turn. `true` turns the flag on. `false` turns it off, even if `server.args` or the engine's default has it on."
                              maxLength: 128
                              minLength: 1
                              nullable: true
                              type: string
                            values:
                              description: "The values to try, as text, numbers or booleans."
                              items:
                                x-kubernetes-preserve-unknown-fields: true
                              maxItems: 10000
                              minItems: 1
                              type: array
                          required:
                            - values
                          type: object
                          x-kubernetes-validations:
                            - message: set exactly one of flag and env
                              rule: has(self.flag) != has(self.env)
                        maxItems: 16
                        type: array
                      model:
                        description: "Replaces `server.model`."
                        nullable: true
                        type: string
                      name:
                        description: "The variant's name in results."
                        maxLength: 63
                        minLength: 1
                        type: string
                      podTemplate:
                        description: "A pod template that is merged over `server.podTemplate`, such as one whose `nodeSelector` chooses a GPU model."
                        nullable: true
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      pricePerGpuHour:
                        description: "Replaces `objective.pricePerGpuHour`. If that leaves no variant without a price, candidates are ranked by cost by default, and variants of one model and workload are ranked together."
                        format: double
                        maximum: 1000000000
                        minimum: 0.000001
                        nullable: true
                        type: number
                      resource:
                        description: "Replaces `spec.resource` and `spec.deviceClass`."
                        maxLength: 253
                        minLength: 1
                        nullable: true
                        type: string
                      router:
                        description: "Fields that override those of `spec.router`. Its `args` and `env` are added to those there."
                        nullable: true
                        properties:
                          args:
                            description: Arguments added to the command.
                            items:
                              x-kubernetes-preserve-unknown-fields: true
                            type: array
                          command:
                            description: "Replaces the preset's whole command. Variables such as `$(SWEEP_WORKERS)` are expanded. It does not run in a shell."
                            items:
                              x-kubernetes-preserve-unknown-fields: true
                            type: array
                          env:
                            description: "Environment variables, written as for a container."
                            items:
                              description: EnvVar represents an environment variable present in a Container.
                              properties:
                                name:
                                  description: "Name of the environment variable. May consist of any printable ASCII characters except '='."
                                  type: string
                                value:
                                  description: "Variable references $(VAR_NAME) are expanded using the previously defined environment variables in the container and any service environment variables. If a variable cannot be resolved, the reference in the input string will be unchanged. Double $$ are reduced to a single $, which allows for escaping the $(VAR_NAME) syntax: i.e. \"$$(VAR_NAME)\" will produce the string literal \"$(VAR_NAME)\". Escaped references will never be expanded, regardless of whether the variable exists or not. Defaults to \"\"."
                                  type: string
                                valueFrom:
                                  description: "Source for the environment variable's value. Cannot be used if value is not empty."
                                  properties:
                                    configMapKeyRef:
                                      description: Selects a key of a ConfigMap.
                                      properties:
                                        key:
                                          description: The key to select.
                                          type: string
                                        name:
                                          description: "Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names"
                                          type: string
                                        optional:
                                          description: Specify whether the ConfigMap or its key must be defined
                                          type: boolean
                                      required:
                                        - key
                                        - name
                                      type: object
                                    fieldRef:
                                      description: "Selects a field of the pod: supports metadata.name, metadata.namespace, `metadata.labels['<KEY>']`, `metadata.annotations['<KEY>']`, spec.nodeName, spec.serviceAccountName, status.hostIP, status.podIP, status.podIPs."
                                      properties:
                                        apiVersion:
                                          description: "Version of the schema the FieldPath is written in terms of, defaults to \"v1\"."
                                          type: string
                                        fieldPath:
                                          description: Path of the field to select in the specified API version.
                                          type: string
                                      required:
                                        - fieldPath
                                      type: object
                                    fileKeyRef:
                                      description: FileKeyRef selects a key of the env file. Requires the EnvFiles feature gate to be enabled.
                                      properties:
                                        key:
                                          description: "The key within the env file. An invalid key will prevent the pod from starting. The keys defined within a source may consist of any printable ASCII characters except '='. During Alpha stage of the EnvFiles feature gate, the key size is limited to 128 characters."
                                          type: string
                                        optional:
                                          description: "Specify whether the file or its key must be defined. If the file or key does not exist, then the env var is not published. If optional is set to true and the specified key does not exist, the environment variable will not be set in the Pod's containers.\n\nIf optional is set to false and the specified key does not exist, an error will be returned during Pod creation."
                                          type: boolean
                                        path:
                                          description: "The path within the volume from which to select the file. Must be relative and may not contain the '..' path or start with '..'."
                                          type: string
                                        volumeName:
                                          description: The name of the volume mount containing the env file.
                                          type: string
                                      required:
                                        - key
                                        - path
                                        - volumeName
                                      type: object
                                    resourceFieldRef:
                                      description: "Selects a resource of the container: only resources limits and requests (limits.cpu, limits.memory, limits.ephemeral-storage, requests.cpu, requests.memory and requests.ephemeral-storage) are currently supported."
                                      properties:
                                        containerName:
                                          description: "Container name: required for volumes, optional for env vars"
                                          type: string
                                        divisor:
                                          description: "Specifies the output format of the exposed resources, defaults to \"1\""
                                          nullable: true
                                          x-kubernetes-int-or-string: true
                                        resource:
                                          description: "Required: resource to select"
                                          type: string
                                      required:
                                        - resource
                                      type: object
                                    secretKeyRef:
                                      description: "Selects a key of a secret in the pod's namespace"
                                      properties:
                                        key:
                                          description: The key of the secret to select from.  Must be a valid secret key.
                                          type: string
                                        name:
                                          description: "Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names"
                                          type: string
                                        optional:
                                          description: Specify whether the Secret or its key must be defined
                                          type: boolean
                                      required:
                                        - key
                                        - name
                                      type: object
                                  type: object
                              required:
                                - name
                              type: object
                            type: array
                          health:
                            description: How to tell that the router has started.
                            nullable: true
                            properties:
                              path:
                                description: "The HTTP path that answers with a 2xx status once the router can reach its replicas. Default: `/readiness` for `sglang`, and otherwise `/health`."
                                maxLength: 1024
                                nullable: true
                                pattern: ^/
                                type: string
                              timeout:
                                description: "How long the router may take to become healthy. Default: 5m."
                                maxLength: 32
                                nullable: true
                                pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                type: string
                            type: object
                          image:
                            description: "The router's container image. Default: the server's image, or gpusweep's own for the `simulated` router."
                            nullable: true
                            type: string
                          kind:
                            description: "The router, whose preset builds its command. Default: `custom` if `command` is set, and otherwise the engine's own."
                            enum:
                              - vllm
                              - sglang
                              - simulated
                              - custom
                              - ~
                            nullable: true
                            type: string
                          podTemplate:
                            description: "A pod template that is merged into the router's pod. The main container is named `router`. A variant's template replaces that of `spec.router`."
                            nullable: true
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          policy:
                            description: "How the router chooses a replica, by the router's own name for it, such as `cache_aware`. A command of your own gets it as `$(SWEEP_POLICY)`. Default: `round_robin`."
                            maxLength: 63
                            minLength: 1
                            nullable: true
                            type: string
                        type: object
                      workload:
                        description: "Fields that override those of `spec.workload` for this variant."
                        nullable: true
                        properties:
                          api:
                            description: "The API to call. Default: `chat`, or `video` for the `sglang-diffusion` engine."
                            enum:
                              - chat
                              - completions
                              - embeddings
                              - video
                              - images
                              - command
                              - ~
                            nullable: true
                            type: string
                          apiKey:
                            description: Where to find the key that is sent as a bearer token. The key never appears in results.
                            nullable: true
                            properties:
                              env:
                                description: The name of an environment variable of the clients that holds the key.
                                minLength: 1
                                nullable: true
                                type: string
                              secretKeyRef:
                                description: "The entry of a Secret that holds the key. `gpusweep run` reads the variable `GPUSWEEP_API_KEY` instead."
                                nullable: true
                                properties:
                                  key:
                                    description: The key of the secret to select from.  Must be a valid secret key.
                                    type: string
                                  name:
                                    description: "Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names"
                                    type: string
                                  optional:
                                    description: Specify whether the Secret or its key must be defined
                                    type: boolean
                                required:
                                  - key
                                  - name
                                type: object
                            type: object
                            x-kubernetes-validations:
                              - message: set exactly one of env and secretKeyRef
                                rule: has(self.env) != has(self.secretKeyRef)
                          arrival:
                            description: "Whether the requests of a `rate` arrive at random times (`poisson`) or evenly spaced (`constant`). Default: `poisson`."
                            enum:
                              - poisson
                              - constant
                              - ~
                            nullable: true
                            type: string
                          batchSize:
                            description: "For `api: embeddings`: how many inputs each request has. Default: 1."
                            format: uint32
                            maximum: 2048
                            minimum: 1
                            nullable: true
                            type: integer
                          body:
                            description: "Fields to merge into each request's JSON. A null removes a field that gpusweep would send."
                            nullable: true
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          burstiness:
                            description: "The shape of the gamma distribution that the gaps between random arrivals follow, as in `vllm bench serve`. Below 1 requests come in bursts, and above 1 more evenly. Default: 1, which is Poisson."
                            format: double
                            maximum: 1000
                            minimum: 0.01
                            nullable: true
                            type: number
                          clients:
                            description: "How many client processes share the load. Each uses one core. Default: one for each replica, or one in total with `leastOpen` routing."
                            format: uint32
                            maximum: 4096
                            minimum: 1
                            nullable: true
                            type: integer
                          columns:
                            description: "Names the columns of the `dataset` or `trace`, where its own names are not recognised."
                            nullable: true
                            properties:
                              answer:
                                description: "The recorded answer. It is never sent, and gives the reply's length where nothing else does."
                                minLength: 1
                                nullable: true
                                type: string
                              context:
                                description: "Text that goes before the prompt in the same message, such as a document."
                                minLength: 1
                                nullable: true
                                type: string
                              hashIds:
                                description: "The ids of the prompt's blocks, each of `traceBlockTokens` tokens."
                                minLength: 1
                                nullable: true
                                type: string
                              inputTokens:
                                description: "The prompt's length in tokens, for a synthetic prompt."
                                minLength: 1
                                nullable: true
                                type: string
                              outputTokens:
                                description: "The reply's length in tokens."
                                minLength: 1
                                nullable: true
                                type: string
                              prompt:
                                description: "The prompt: text, or a list of messages or turns."
                                minLength: 1
                                nullable: true
                                type: string
                              system:
                                description: The system message.
                                minLength: 1
                                nullable: true
                                type: string
                              timestamp:
                                description: "When a trace's request was sent: a date and time, or a number in `traceTimeUnit`."
                                minLength: 1
                                nullable: true
                                type: string
                            type: object
                          command:
                            description: "For `api: command`: your benchmark program, which runs once for each replica and point. Variables such as `$(SWEEP_URL)` are expanded."
                            items:
                              x-kubernetes-preserve-unknown-fields: true
                            minItems: 1
                            nullable: true
                            type: array
                          concurrency:
                            description: "How many requests to keep in flight, over all replicas. Each value is one point. Default: for text, the concurrency ladder finds the best value; otherwise, one for each replica."
                            items:
                              format: uint32
                              maximum: 1000000
                              minimum: 1
                              type: integer
                            maxItems: 100
                            minItems: 1
                            nullable: true
                            type: array
                          concurrencyPerReplica:
                            description: "In place of `concurrency`: how many requests to keep in flight on each replica."
                            items:
                              format: uint32
                              maximum: 100000
                              minimum: 1
                              type: integer
                            maxItems: 100
                            minItems: 1
                            nullable: true
                            type: array
                          dataset:
                            description: "In place of synthetic prompts: the path of a file of prompts, where the clients run. It may be JSON, JSON Lines, CSV, Parquet or text, and may be gzipped."
                            minLength: 1
                            nullable: true
                            type: string
                          dialect:
                            description: "How a video request is sent: `json` for SGLang, `multipart` for vllm-omni. Default: `json`."
                            enum:
                              - json
                              - multipart
                              - ~
                            nullable: true
                            type: string
                          duration:
                            description: "In place of `requests`: how long each point keeps starting new requests. Those still in flight then finish, and are counted."
                            maxLength: 32
                            nullable: true
                            pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                            type: string
                          files:
                            description: "Files to upload with each `multipart` video request, or with each image request. Image requests then go to `/v1/images/edits`."
                            items:
                              description: A file to upload.
                              properties:
                                field:
                                  description: "The name of the form field, such as `input_reference` or `image`."
                                  minLength: 1
                                  type: string
                                path:
                                  description: "The path of the file, where the clients run."
                                  minLength: 1
                                  type: string
                              required:
                                - field
                                - path
                              type: object
                            maxItems: 64
                            nullable: true
                            type: array
                          headers:
                            additionalProperties:
                              type: string
                            description: "HTTP headers to send with each request. Put secrets in `apiKey`, not here."
                            nullable: true
                            type: object
                          image:
                            description: "For `api: command`: the image that contains the program. Default: the server's image."
                            nullable: true
                            type: string
                          images:
                            description: "For `api: chat`: synthetic pictures to send with each request. No two are the same. Default: none."
                            nullable: true
                            properties:
                              count:
                                description: "How many pictures each new message of the user's has. 0 turns off pictures that would be inherited. Default: 1."
                                format: uint32
                                maximum: 64
                                minimum: 0
                                nullable: true
                                type: integer
                              height:
                                description: "The height of each picture, in pixels. Default: 768."
                                format: uint32
                                maximum: 8192
                                minimum: 8
                                nullable: true
                                type: integer
                              width:
                                description: "The width of each picture, in pixels. Default: 1024."
                                format: uint32
                                maximum: 8192
                                minimum: 8
                                nullable: true
                                type: integer
                            type: object
                          inputTokens:
                            description: "The length of each synthetic prompt, in tokens: a number, `{min, max}`, `{mean, stddev}`, or `{distribution: lognormal, mean, stddev}`. Text and embeddings only. Default: 1024, or 128 for each input to embed."
                            title: number or distribution
                            x-kubernetes-preserve-unknown-fields: true
                          maxFailedShare:
                            description: "A point is not valid if more than this fraction of its requests fail. Default: 0.01."
                            format: double
                            maximum: 1
                            minimum: 0
                            nullable: true
                            type: number
                          mix:
                            description: "Classes of requests that are sent together, by weight. Each has its own figures, and a load meets the SLO only if every class does. An empty list removes an inherited mix."
                            items:
                              description: "One kind of request in a mix. It takes the workload's value for each field that it does not set."
                              properties:
                                batchSize:
                                  description: "For `api: embeddings`: how many inputs each request has."
                                  format: uint32
                                  maximum: 2048
                                  minimum: 1
                                  nullable: true
                                  type: integer
                                body:
                                  description: "Fields to merge into each request's JSON, after the workload's. Set `model` here to name a LoRA adapter."
                                  nullable: true
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                columns:
                                  description: "Names the columns of its dataset, where that file's own names are not recognised."
                                  nullable: true
                                  properties:
                                    answer:
                                      description: "The recorded answer. It is never sent, and gives the reply's length where nothing else does."
                                      minLength: 1
                                      nullable: true
                                      type: string
                                    context:
                                      description: "Text that goes before the prompt in the same message, such as a document."
                                      minLength: 1
                                      nullable: true
                                      type: string
                                    hashIds:
                                      description: "The ids of the prompt's blocks, each of `traceBlockTokens` tokens."
                                      minLength: 1
                                      nullable: true
                                      type: string
                                    inputTokens:
                                      description: "The prompt's length in tokens, for a synthetic prompt."
                                      minLength: 1
                                      nullable: true
                                      type: string
                                    outputTokens:
                                      description: "The reply's length in tokens."
                                      minLength: 1
                                      nullable: true
                                      type: string
                                    prompt:
                                      description: "The prompt: text, or a list of messages or turns."
                                      minLength: 1
                                      nullable: true
                                      type: string
                                    system:
                                      description: The system message.
                                      minLength: 1
                                      nullable: true
                                      type: string
                                    timestamp:
                                      description: "When a trace's request was sent: a date and time, or a number in `traceTimeUnit`."
                                      minLength: 1
                                      nullable: true
                                      type: string
                                  type: object
                                dataset:
                                  description: The file that its prompts come from. Classes that share a file get different prompts from it.
                                  minLength: 1
                                  nullable: true
                                  type: string
                                images:
                                  description: Synthetic pictures to send with each of its requests.
                                  nullable: true
                                  properties:
                                    count:
                                      description: "How many pictures each new message of the user's has. 0 turns off pictures that would be inherited. Default: 1."
                                      format: uint32
                                      maximum: 64
                                      minimum: 0
                                      nullable: true
                                      type: integer
                                    height:
                                      description: "The height of each picture, in pixels. Default: 768."
                                      format: uint32
                                      maximum: 8192
                                      minimum: 8
                                      nullable: true
                                      type: integer
                                    width:
                                      description: "The width of each picture, in pixels. Default: 1024."
                                      format: uint32
                                      maximum: 8192
                                      minimum: 8
                                      nullable: true
                                      type: integer
                                  type: object
                                inputTokens:
                                  description: "The length of each synthetic prompt. A class that sets it does not use the workload's `dataset`."
                                  title: number or distribution
                                  x-kubernetes-preserve-unknown-fields: true
                                name:
                                  description: "The class's name in results."
                                  maxLength: 63
                                  minLength: 1
                                  type: string
                                outputTokens:
                                  description: The length of each reply.
                                  title: number or distribution
                                  x-kubernetes-preserve-unknown-fields: true
                                reusePrompts:
                                  description: Starts its dataset again when that runs out.
                                  nullable: true
                                  type: boolean
                                sharedPrefix:
                                  description: The fraction at the start of each synthetic prompt that is the same for the whole class.
                                  format: double
                                  maximum: 1
                                  minimum: 0
                                  nullable: true
                                  type: number
                                sharedPrefixCount:
                                  description: How many different shared prefixes it has.
                                  format: uint32
                                  maximum: 1000000
                                  minimum: 1
                                  nullable: true
                                  type: integer
                                slo:
                                  description: "Limits for this class, which replace those of `objective.slo`. Only `attainment` is inherited from there."
                                  nullable: true
                                  properties:
                                    attainment:
                                      description: "The fraction of requests that must meet `ttft`, `tpot` and `latency`. A failed request does not meet them. Default: 0.99 if one of them is set."
                                      format: double
                                      maximum: 1
                                      minimum: 0
                                      nullable: true
                                      type: number
                                    latency:
                                      description: The longest acceptable time for the whole request.
                                      maxLength: 32
                                      nullable: true
                                      pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                      type: string
                                    percentiles:
                                      description: "Limits on the mean or the percentiles of a point's successful requests, such as `{ttft: {p99: 500ms}}`. A point is made long enough to judge them."
                                      nullable: true
                                      properties:
                                        itl:
                                          description: For the gaps between chunks. Text only.
                                          nullable: true
                                          properties:
                                            mean:
                                              description: The longest acceptable mean.
                                              maxLength: 32
                                              nullable: true
                                              pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                              type: string
                                            p50:
                                              description: The longest acceptable median.
                                              maxLength: 32
                                              nullable: true
                                              pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                              type: string
                                            p90:
                                              description: The longest acceptable 90th percentile.
                                              maxLength: 32
                                              nullable: true
                                              pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                              type: string
                                            p95:
                                              description: The longest acceptable 95th percentile.
                                              maxLength: 32
                                              nullable: true
                                              pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                              type: string
                                            p99:
                                              description: The longest acceptable 99th percentile.
                                              maxLength: 32
                                              nullable: true
                                              pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                              type: string
                                          type: object
                                          x-kubernetes-validations:
                                            - message: "set at least one of mean, p50, p90, p95 and p99"
                                              rule: has(self.mean) || has(self.p50) || has(self.p90) || has(self.p95) || has(self.p99)
                                        latency:
                                          description: For the whole request.
                                          nullable: true
                                          properties:
                                            mean:
                                              description: The longest acceptable mean.
                                              maxLength: 32
                                              nullable: true
                                              pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                              type: string
                                            p50:
                                              description: The longest acceptable median.
                                              maxLength: 32
                                              nullable: true
                                              pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                              type: string
                                            p90:
                                              description: The longest acceptable 90th percentile.
                                              maxLength: 32
                                              nullable: true
                                              pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                              type: string
                                            p95:
                                              description: The longest acceptable 95th percentile.
                                              maxLength: 32
                                              nullable: true
                                              pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                              type: string
                                            p99:
                                              description: The longest acceptable 99th percentile.
                                              maxLength: 32
                                              nullable: true
                                              pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                              type: string
                                          type: object
                                          x-kubernetes-validations:
                                            - message: "set at least one of mean, p50, p90, p95 and p99"
                                              rule: has(self.mean) || has(self.p50) || has(self.p90) || has(self.p95) || has(self.p99)
                                        tpot:
                                          description: For the time per output token. Text only.
                                          nullable: true
                                          properties:
                                            mean:
                                              description: The longest acceptable mean.
                                              maxLength: 32
                                              nullable: true
                                              pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                              type: string
                                            p50:
                                              description: The longest acceptable median.
                                              maxLength: 32
                                              nullable: true
                                              pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                              type: string
                                            p90:
                                              description: The longest acceptable 90th percentile.
                                              maxLength: 32
                                              nullable: true
                                              pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                              type: string
                                            p95:
                                              description: The longest acceptable 95th percentile.
                                              maxLength: 32
                                              nullable: true
                                              pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                              type: string
                                            p99:
                                              description: The longest acceptable 99th percentile.
                                              maxLength: 32
                                              nullable: true
                                              pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                              type: string
                                          type: object
                                          x-kubernetes-validations:
                                            - message: "set at least one of mean, p50, p90, p95 and p99"
                                              rule: has(self.mean) || has(self.p50) || has(self.p90) || has(self.p95) || has(self.p99)
                                        ttft:
                                          description: For the time to the first token. Text only.
                                          nullable: true
                                          properties:
                                            mean:
                                              description: The longest acceptable mean.
                                              maxLength: 32
                                              nullable: true
                                              pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                              type: string
                                            p50:
                                              description: The longest acceptable median.
                                              maxLength: 32
                                              nullable: true
                                              pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                              type: string
                                            p90:
                                              description: The longest acceptable 90th percentile.
                                              maxLength: 32
                                              nullable: true
                                              pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                              type: string
                                            p95:
                                              description: The longest acceptable 95th percentile.
                                              maxLength: 32
                                              nullable: true
                                              pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                              type: string
                                            p99:
                                              description: The longest acceptable 99th percentile.
                                              maxLength: 32
                                              nullable: true
                                              pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                              type: string
                                          type: object
                                          x-kubernetes-validations:
                                            - message: "set at least one of mean, p50, p90, p95 and p99"
                                              rule: has(self.mean) || has(self.p50) || has(self.p90) || has(self.p95) || has(self.p99)
                                      type: object
                                      x-kubernetes-validations:
                                        - message: "set at least one of ttft, tpot, itl and latency"
                                          rule: has(self.ttft) || has(self.tpot) || has(self.itl) || has(self.latency)
                                    tpot:
                                      description: "The longest acceptable time per output token, such as `50ms`. Text only."
                                      maxLength: 32
                                      nullable: true
                                      pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                      type: string
                                    ttft:
                                      description: "The longest acceptable time to the first token, such as `500ms`. Text only."
                                      maxLength: 32
                                      nullable: true
                                      pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                      type: string
                                  type: object
                                  x-kubernetes-validations:
                                    - message: "set at least one of ttft, tpot, latency and percentiles"
                                      rule: has(self.ttft) || has(self.tpot) || has(self.latency) || has(self.percentiles)
                                thinkTime:
                                  description: The time from the end of a reply to the next turn.
                                  maxLength: 32
                                  nullable: true
                                  pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                  type: string
                                turns:
                                  description: "How many requests each of its conversations has. A class that sets it does not use the workload's `dataset`."
                                  title: number or distribution
                                  x-kubernetes-preserve-unknown-fields: true
                                weight:
                                  description: "Its share of the prompts, relative to the other classes' weights. A conversation counts once. Default: 1."
                                  format: double
                                  maximum: 1000000000
                                  minimum: 0.000001
                                  nullable: true
                                  type: number
                              required:
                                - name
                              type: object
                            maxItems: 16
                            nullable: true
                            type: array
                          outputTokens:
                            description: "The length of each reply, in the same forms as `inputTokens`. Text only. Default: the length of a dataset's recorded reply, or else 256."
                            title: number or distribution
                            x-kubernetes-preserve-unknown-fields: true
                          podTemplate:
                            description: "A pod template that is merged into each client pod. The main container is named `client`."
                            nullable: true
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          pollInterval:
                            description: "The time between polls of a video job. Its latency is only known this precisely. Default: 1s."
                            maxLength: 32
                            nullable: true
                            pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                            type: string
                          rate:
                            description: "In place of `concurrency`: how many requests to send per second over all replicas, however slowly the server answers. Each value is one point."
                            items:
                              format: double
                              maximum: 1000000
                              minimum: 0.00001
                              type: number
                            maxItems: 100
                            minItems: 1
                            nullable: true
                            type: array
                          requests:
                            description: "How many requests each point measures, over all replicas. If the concurrency ladder chooses the loads, this is a minimum. Default: chosen from the variation in lengths and the SLO, or the whole `trace`."
                            format: uint32
                            maximum: 1000000000
                            minimum: 1
                            nullable: true
                            type: integer
                          reusePrompts:
                            description: "Starts the dataset again when it runs out. The server's prefix cache may then serve the repeated prompts. Default: false."
                            nullable: true
                            type: boolean
                          routing:
                            description: "`equalShares` gives each replica the same number of requests. `leastOpen` sends each request to the replica with the fewest open ones. Default: `leastOpen` for `rate` and `trace`, and otherwise `equalShares`."
                            enum:
                              - equalShares
                              - leastOpen
                              - ~
                            nullable: true
                            type: string
                          scenarios:
                            description: "Named kinds of traffic, which are measured one after another on the same servers. Each can override the workload's fields. Default: one, named `default`."
                            items:
                              description: A named kind of traffic.
                              properties:
                                api:
                                  description: "The API to call. Default: `chat`, or `video` for the `sglang-diffusion` engine."
                                  enum:
                                    - chat
                                    - completions
                                    - embeddings
                                    - video
                                    - images
                                    - command
                                    - ~
                                  nullable: true
                                  type: string
                                arrival:
                                  description: "Whether the requests of a `rate` arrive at random times (`poisson`) or evenly spaced (`constant`). Default: `poisson`."
                                  enum:
                                    - poisson
                                    - constant
                                    - ~
                                  nullable: true
                                  type: string
                                batchSize:
                                  description: "For `api: embeddings`: how many inputs each request has. Default: 1."
                                  format: uint32
                                  maximum: 2048
                                  minimum: 1
                                  nullable: true
                                  type: integer
                                body:
                                  description: "Fields to merge into each request's JSON. A null removes a field that gpusweep would send."
                                  nullable: true
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                burstiness:
                                  description: "The shape of the gamma distribution that the gaps between random arrivals follow, as in `vllm bench serve`. Below 1 requests come in bursts, and above 1 more evenly. Default: 1, which is Poisson."
                                  format: double
                                  maximum: 1000
                                  minimum: 0.01
                                  nullable: true
                                  type: number
                                columns:
                                  description: "Names the columns of the `dataset` or `trace`, where its own names are not recognised."
                                  nullable: true
                                  properties:
                                    answer:
                                      description: "The recorded answer. It is never sent, and gives the reply's length where nothing else does."
                                      minLength: 1
                                      nullable: true
                                      type: string
                                    context:
                                      description: "Text that goes before the prompt in the same message, such as a document."
                                      minLength: 1
                                      nullable: true
                                      type: string
                                    hashIds:
                                      description: "The ids of the prompt's blocks, each of `traceBlockTokens` tokens."
                                      minLength: 1
                                      nullable: true
                                      type: string
                                    inputTokens:
                                      description: "The prompt's length in tokens, for a synthetic prompt."
                                      minLength: 1
                                      nullable: true
                                      type: string
                                    outputTokens:
                                      description: "The reply's length in tokens."
                                      minLength: 1
                                      nullable: true
                                      type: string
                                    prompt:
                                      description: "The prompt: text, or a list of messages or turns."
                                      minLength: 1
                                      nullable: true
                                      type: string
                                    system:
                                      description: The system message.
                                      minLength: 1
                                      nullable: true
                                      type: string
                                    timestamp:
                                      description: "When a trace's request was sent: a date and time, or a number in `traceTimeUnit`."
                                      minLength: 1
                                      nullable: true
                                      type: string
                                  type: object
                                command:
                                  description: "For `api: command`: your benchmark program, which runs once for each replica and point. Variables such as `$(SWEEP_URL)` are expanded."
                                  items:
                                    x-kubernetes-preserve-unknown-fields: true
                                  minItems: 1
                                  nullable: true
                                  type: array
                                concurrency:
                                  description: "How many requests to keep in flight, over all replicas. Each value is one point. Default: for text, the concurrency ladder finds the best value; otherwise, one for each replica."
                                  items:
                                    format: uint32
                                    maximum: 1000000
                                    minimum: 1
                                    type: integer
                                  maxItems: 100
                                  minItems: 1
                                  nullable: true
                                  type: array
                                concurrencyPerReplica:
                                  description: "In place of `concurrency`: how many requests to keep in flight on each replica."
                                  items:
                                    format: uint32
                                    maximum: 100000
                                    minimum: 1
                                    type: integer
                                  maxItems: 100
                                  minItems: 1
                                  nullable: true
                                  type: array
                                dataset:
                                  description: "In place of synthetic prompts: the path of a file of prompts, where the clients run. It may be JSON, JSON Lines, CSV, Parquet or text, and may be gzipped."
                                  minLength: 1
                                  nullable: true
                                  type: string
                                dialect:
                                  description: "How a video request is sent: `json` for SGLang, `multipart` for vllm-omni. Default: `json`."
                                  enum:
                                    - json
                                    - multipart
                                    - ~
                                  nullable: true
                                  type: string
                                duration:
                                  description: "In place of `requests`: how long each point keeps starting new requests. Those still in flight then finish, and are counted."
                                  maxLength: 32
                                  nullable: true
                                  pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                  type: string
                                files:
                                  description: "Files to upload with each `multipart` video request, or with each image request. Image requests then go to `/v1/images/edits`."
                                  items:
                                    description: A file to upload.
                                    properties:
                                      field:
                                        description: "The name of the form field, such as `input_reference` or `image`."
                                        minLength: 1
                                        type: string
                                      path:
                                        description: "The path of the file, where the clients run."
                                        minLength: 1
                                        type: string
                                    required:
                                      - field
                                      - path
                                    type: object
                                  maxItems: 64
                                  nullable: true
                                  type: array
                                headers:
                                  additionalProperties:
                                    type: string
                                  description: "HTTP headers to send with each request. Put secrets in `apiKey`, not here."
                                  nullable: true
                                  type: object
                                images:
                                  description: "For `api: chat`: synthetic pictures to send with each request. No two are the same. Default: none."
                                  nullable: true
                                  properties:
                                    count:
                                      description: "How many pictures each new message of the user's has. 0 turns off pictures that would be inherited. Default: 1."
                                      format: uint32
                                      maximum: 64
                                      minimum: 0
                                      nullable: true
                                      type: integer
                                    height:
                                      description: "The height of each picture, in pixels. Default: 768."
                                      format: uint32
                                      maximum: 8192
                                      minimum: 8
                                      nullable: true
                                      type: integer
                                    width:
                                      description: "The width of each picture, in pixels. Default: 1024."
                                      format: uint32
                                      maximum: 8192
                                      minimum: 8
                                      nullable: true
                                      type: integer
                                  type: object
                                inputTokens:
                                  description: "The length of each synthetic prompt, in tokens: a number, `{min, max}`, `{mean, stddev}`, or `{distribution: lognormal, mean, stddev}`. Text and embeddings only. Default: 1024, or 128 for each input to embed."
                                  title: number or distribution
                                  x-kubernetes-preserve-unknown-fields: true
                                maxFailedShare:
                                  description: "A point is not valid if more than this fraction of its requests fail. Default: 0.01."
                                  format: double
                                  maximum: 1
                                  minimum: 0
                                  nullable: true
                                  type: number
                                mix:
                                  description: "Classes of requests that are sent together, by weight. Each has its own figures, and a load meets the SLO only if every class does. An empty list removes an inherited mix."
                                  items:
                                    description: "One kind of request in a mix. It takes the workload's value for each field that it does not set."
                                    properties:
                                      batchSize:
                                        description: "For `api: embeddings`: how many inputs each request has."
                                        format: uint32
                                        maximum: 2048
                                        minimum: 1
                                        nullable: true
                                        type: integer
                                      body:
                                        description: "Fields to merge into each request's JSON, after the workload's. Set `model` here to name a LoRA adapter."
                                        nullable: true
                                        type: object
                                        x-kubernetes-preserve-unknown-fields: true
                                      columns:
                                        description: "Names the columns of its dataset, where that file's own names are not recognised."
                                        nullable: true
                                        properties:
                                          answer:
                                            description: "The recorded answer. It is never sent, and gives the reply's length where nothing else does."
                                            minLength: 1
                                            nullable: true
                                            type: string
                                          context:
                                            description: "Text that goes before the prompt in the same message, such as a document."
                                            minLength: 1
                                            nullable: true
                                            type: string
                                          hashIds:
                                            description: "The ids of the prompt's blocks, each of `traceBlockTokens` tokens."
                                            minLength: 1
                                            nullable: true
                                            type: string
                                          inputTokens:
                                            description: "The prompt's length in tokens, for a synthetic prompt."
                                            minLength: 1
                                            nullable: true
                                            type: string
                                          outputTokens:
                                            description: "The reply's length in tokens."
                                            minLength: 1
                                            nullable: true
                                            type: string
                                          prompt:
                                            description: "The prompt: text, or a list of messages or turns."
                                            minLength: 1
                                            nullable: true
                                            type: string
                                          system:
                                            description: The system message.
                                            minLength: 1
                                            nullable: true
                                            type: string
                                          timestamp:
                                            description: "When a trace's request was sent: a date and time, or a number in `traceTimeUnit`."
                                            minLength: 1
                                            nullable: true
                                            type: string
                                        type: object
                                      dataset:
                                        description: The file that its prompts come from. Classes that share a file get different prompts from it.
                                        minLength: 1
                                        nullable: true
                                        type: string
                                      images:
                                        description: Synthetic pictures to send with each of its requests.
                                        nullable: true
                                        properties:
                                          count:
                                            description: "How many pictures each new message of the user's has. 0 turns off pictures that would be inherited. Default: 1."
                                            format: uint32
                                            maximum: 64
                                            minimum: 0
                                            nullable: true
                                            type: integer
                                          height:
                                            description: "The height of each picture, in pixels. Default: 768."
                                            format: uint32
                                            maximum: 8192
                                            minimum: 8
                                            nullable: true
                                            type: integer
                                          width:
                                            description: "The width of each picture, in pixels. Default: 1024."
                                            format: uint32
                                            maximum: 8192
                                            minimum: 8
                                            nullable: true
                                            type: integer
                                        type: object
                                      inputTokens:
                                        description: "The length of each synthetic prompt. A class that sets it does not use the workload's `dataset`."
                                        title: number or distribution
                                        x-kubernetes-preserve-unknown-fields: true
                                      name:
                                        description: "The class's name in results."
                                        maxLength: 63
                                        minLength: 1
                                        type: string
                                      outputTokens:
                                        description: The length of each reply.
                                        title: number or distribution
                                        x-kubernetes-preserve-unknown-fields: true
                                      reusePrompts:
                                        description: Starts its dataset again when that runs out.
                                        nullable: true
                                        type: boolean
                                      sharedPrefix:
                                        description: The fraction at the start of each synthetic prompt that is the same for the whole class.
                                        format: double
                                        maximum: 1
                                        minimum: 0
                                        nullable: true
                                        type: number
                                      sharedPrefixCount:
                                        description: How many different shared prefixes it has.
                                        format: uint32
                                        maximum: 1000000
                                        minimum: 1
                                        nullable: true
                                        type: integer
                                      slo:
                                        description: "Limits for this class, which replace those of `objective.slo`. Only `attainment` is inherited from there."
                                        nullable: true
                                        properties:
                                          attainment:
                                            description: "The fraction of requests that must meet `ttft`, `tpot` and `latency`. A failed request does not meet them. Default: 0.99 if one of them is set."
                                            format: double
                                            maximum: 1
                                            minimum: 0
                                            nullable: true
                                            type: number
                                          latency:
                                            description: The longest acceptable time for the whole request.
                                            maxLength: 32
                                            nullable: true
                                            pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                            type: string
                                          percentiles:
                                            description: "Limits on the mean or the percentiles of a point's successful requests, such as `{ttft: {p99: 500ms}}`. A point is made long enough to judge them."
                                            nullable: true
                                            properties:
                                              itl:
                                                description: For the gaps between chunks. Text only.
                                                nullable: true
                                                properties:
                                                  mean:
                                                    description: The longest acceptable mean.
                                                    maxLength: 32
                                                    nullable: true
                                                    pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                                    type: string
                                                  p50:
                                                    description: The longest acceptable median.
                                                    maxLength: 32
                                                    nullable: true
                                                    pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                                    type: string
                                                  p90:
                                                    description: The longest acceptable 90th percentile.
                                                    maxLength: 32
                                                    nullable: true
                                                    pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                                    type: string
                                                  p95:
                                                    description: The longest acceptable 95th percentile.
                                                    maxLength: 32
                                                    nullable: true
                                                    pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                                    type: string
                                                  p99:
                                                    description: The longest acceptable 99th percentile.
                                                    maxLength: 32
                                                    nullable: true
                                                    pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                                    type: string
                                                type: object
                                                x-kubernetes-validations:
                                                  - message: "set at least one of mean, p50, p90, p95 and p99"
                                                    rule: has(self.mean) || has(self.p50) || has(self.p90) || has(self.p95) || has(self.p99)
                                              latency:
                                                description: For the whole request.
                                                nullable: true
                                                properties:
                                                  mean:
                                                    description: The longest acceptable mean.
                                                    maxLength: 32
                                                    nullable: true
                                                    pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                                    type: string
                                                  p50:
                                                    description: The longest acceptable median.
                                                    maxLength: 32
                                                    nullable: true
                                                    pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                                    type: string
                                                  p90:
                                                    description: The longest acceptable 90th percentile.
                                                    maxLength: 32
                                                    nullable: true
                                                    pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                                    type: string
                                                  p95:
                                                    description: The longest acceptable 95th percentile.
                                                    maxLength: 32
                                                    nullable: true
                                                    pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                                    type: string
                                                  p99:
                                                    description: The longest acceptable 99th percentile.
                                                    maxLength: 32
                                                    nullable: true
                                                    pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                                    type: string
                                                type: object
                                                x-kubernetes-validations:
                                                  - message: "set at least one of mean, p50, p90, p95 and p99"
                                                    rule: has(self.mean) || has(self.p50) || has(self.p90) || has(self.p95) || has(self.p99)
                                              tpot:
                                                description: For the time per output token. Text only.
                                                nullable: true
                                                properties:
                                                  mean:
                                                    description: The longest acceptable mean.
                                                    maxLength: 32
                                                    nullable: true
                                                    pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                                    type: string
                                                  p50:
                                                    description: The longest acceptable median.
                                                    maxLength: 32
                                                    nullable: true
                                                    pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                                    type: string
                                                  p90:
                                                    description: The longest acceptable 90th percentile.
                                                    maxLength: 32
                                                    nullable: true
                                                    pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                                    type: string
                                                  p95:
                                                    description: The longest acceptable 95th percentile.
                                                    maxLength: 32
                                                    nullable: true
                                                    pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                                    type: string
                                                  p99:
                                                    description: The longest acceptable 99th percentile.
                                                    maxLength: 32
                                                    nullable: true
                                                    pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                                    type: string
                                                type: object
                                                x-kubernetes-validations:
                                                  - message: "set at least one of mean, p50, p90, p95 and p99"
                                                    rule: has(self.mean) || has(self.p50) || has(self.p90) || has(self.p95) || has(self.p99)
                                              ttft:
                                                description: For the time to the first token. Text only.
                                                nullable: true
                                                properties:
                                                  mean:
                                                    description: The longest acceptable mean.
                                                    maxLength: 32
                                                    nullable: true
                                                    pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                                    type: string
                                                  p50:
                                                    description: The longest acceptable median.
                                                    maxLength: 32
                                                    nullable: true
                                                    pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                                    type: string
                                                  p90:
                                                    description: The longest acceptable 90th percentile.
                                                    maxLength: 32
                                                    nullable: true
                                                    pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                                    type: string
                                                  p95:
                                                    description: The longest acceptable 95th percentile.
                                                    maxLength: 32
                                                    nullable: true
                                                    pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                                    type: string
                                                  p99:
                                                    description: The longest acceptable 99th percentile.
                                                    maxLength: 32
                                                    nullable: true
                                                    pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                                    type: string
                                                type: object
                                                x-kubernetes-validations:
                                                  - message: "set at least one of mean, p50, p90, p95 and p99"
                                                    rule: has(self.mean) || has(self.p50) || has(self.p90) || has(self.p95) || has(self.p99)
                                            type: object
                                            x-kubernetes-validations:
                                              - message: "set at least one of ttft, tpot, itl and latency"
                                                rule: has(self.ttft) || has(self.tpot) || has(self.itl) || has(self.latency)
                                          tpot:
                                            description: "The longest acceptable time per output token, such as `50ms`. Text only."
                                            maxLength: 32
                                            nullable: true
                                            pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                            type: string
                                          ttft:
                                            description: "The longest acceptable time to the first token, such as `500ms`. Text only."
                                            maxLength: 32
                                            nullable: true
                                            pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                            type: string
                                        type: object
                                        x-kubernetes-validations:
                                          - message: "set at least one of ttft, tpot, latency and percentiles"
                                            rule: has(self.ttft) || has(self.tpot) || has(self.latency) || has(self.percentiles)
                                      thinkTime:
                                        description: The time from the end of a reply to the next turn.
                                        maxLength: 32
                                        nullable: true
                                        pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                        type: string
                                      turns:
                                        description: "How many requests each of its conversations has. A class that sets it does not use the workload's `dataset`."
                                        title: number or distribution
                                        x-kubernetes-preserve-unknown-fields: true
                                      weight:
                                        description: "Its share of the prompts, relative to the other classes' weights. A conversation counts once. Default: 1."
                                        format: double
                                        maximum: 1000000000
                                        minimum: 0.000001
                                        nullable: true
                                        type: number
                                    required:
                                      - name
                                    type: object
                                  maxItems: 16
                                  nullable: true
                                  type: array
                                name:
                                  description: "The scenario's name in results."
                                  maxLength: 63
                                  minLength: 1
                                  type: string
                                outputTokens:
                                  description: "The length of each reply, in the same forms as `inputTokens`. Text only. Default: the length of a dataset's recorded reply, or else 256."
                                  title: number or distribution
                                  x-kubernetes-preserve-unknown-fields: true
                                pollInterval:
                                  description: "The time between polls of a video job. Its latency is only known this precisely. Default: 1s."
                                  maxLength: 32
                                  nullable: true
                                  pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                  type: string
                                rate:
                                  description: "In place of `concurrency`: how many requests to send per second over all replicas, however slowly the server answers. Each value is one point."
                                  items:
                                    format: double
                                    maximum: 1000000
                                    minimum: 0.00001
                                    type: number
                                  maxItems: 100
                                  minItems: 1
                                  nullable: true
                                  type: array
                                requests:
                                  description: "How many requests each point measures, over all replicas. If the concurrency ladder chooses the loads, this is a minimum. Default: chosen from the variation in lengths and the SLO, or the whole `trace`."
                                  format: uint32
                                  maximum: 1000000000
                                  minimum: 1
                                  nullable: true
                                  type: integer
                                reusePrompts:
                                  description: "Starts the dataset again when it runs out. The server's prefix cache may then serve the repeated prompts. Default: false."
                                  nullable: true
                                  type: boolean
                                routing:
                                  description: "`equalShares` gives each replica the same number of requests. `leastOpen` sends each request to the replica with the fewest open ones. Default: `leastOpen` for `rate` and `trace`, and otherwise `equalShares`."
                                  enum:
                                    - equalShares
                                    - leastOpen
                                    - ~
                                  nullable: true
                                  type: string
                                seed:
                                  description: "The seed for random prompts, lengths, order and arrival times. Each repeat derives its own seed from it. Default: 0."
                                  format: uint32
                                  maximum: 2147483647
                                  minimum: 0
                                  nullable: true
                                  type: integer
                                sharedPrefix:
                                  description: "The fraction at the start of each synthetic prompt that is the same for the whole scenario, as a system prompt would be. Default: 0."
                                  format: double
                                  maximum: 1
                                  minimum: 0
                                  nullable: true
                                  type: number
                                sharedPrefixCount:
                                  description: "How many different shared prefixes there are. Each prompt has one of them, at random. Default: 1."
                                  format: uint32
                                  maximum: 1000000
                                  minimum: 1
                                  nullable: true
                                  type: integer
                                stallTimeout:
                                  description: "The trial fails if a replica with open requests makes no progress for this long. Default: 30m."
                                  maxLength: 32
                                  nullable: true
                                  pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                  type: string
                                thinkTime:
                                  description: "The time from the end of a reply to the next turn of its conversation, whether that is synthetic or from a file. Default: 0s."
                                  maxLength: 32
                                  nullable: true
                                  pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                  type: string
                                timeout:
                                  description: "How long one request may take. Default: 2h."
                                  maxLength: 32
                                  nullable: true
                                  pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                  type: string
                                tokenizer:
                                  description: "The path of a `tokenizer.json`, or of its folder, where the clients run. It gives synthetic prompts their exact length. Default: the server's `/tokenize` route is used, or else its `usage`."
                                  minLength: 1
                                  nullable: true
                                  type: string
                                trace:
                                  description: "In place of `concurrency`: the path of a file of timestamped requests to replay, where the clients run. It has the formats of a `dataset`."
                                  minLength: 1
                                  nullable: true
                                  type: string
                                traceBlockTokens:
                                  description: "How many tokens each of a file's `hash_ids` stands for. Default: the power of two that fits the prompts' lengths."
                                  format: uint32
                                  maximum: 1000000
                                  minimum: 1
                                  nullable: true
                                  type: integer
                                traceSpeed:
                                  description: "How many times faster than recorded to replay the `trace`. Each value is one point. Default: 1, or with `objective.search` the highest speed that meets the SLO."
                                  items:
                                    format: double
                                    maximum: 1000000
                                    minimum: 0.001
                                    type: number
                                  maxItems: 100
                                  minItems: 1
                                  nullable: true
                                  type: array
                                traceTimeUnit:
                                  description: "The unit of the `trace`'s timestamps, if they are numbers. Default: the unit that the file shows. A file that leaves it in doubt is refused."
                                  enum:
                                    - s
                                    - ms
                                    - us
                                    - ns
                                    - ~
                                  nullable: true
                                  type: string
                                turns:
                                  description: "How many requests each synthetic conversation has, in the same forms as `inputTokens`, up to 1000. Each has the earlier messages, the server's replies to them, and a new message of `inputTokens`. Default: 1."
                                  title: number or distribution
                                  x-kubernetes-preserve-unknown-fields: true
                                warmupRequests:
                                  description: "How many unmeasured requests each replica gets before a scenario's first point. 0 turns off all warm-up, including that of each point. Default: 1, or 0 for `api: command`."
                                  format: uint32
                                  maximum: 100000
                                  minimum: 0
                                  nullable: true
                                  type: integer
                              required:
                                - name
                              type: object
                              x-kubernetes-validations:
                                - message: "set only one of concurrency, concurrencyPerReplica, rate and trace"
                                  rule: "(has(self.concurrency) ? 1 : 0) + (has(self.concurrencyPerReplica) ? 1 : 0) + (has(self.rate) ? 1 : 0) + (has(self.trace) ? 1 : 0) <= 1"
                                - message: set only one of requests and duration
                                  rule: "!(has(self.requests) && has(self.duration))"
                            maxItems: 64
                            type: array
                          seed:
                            description: "The seed for random prompts, lengths, order and arrival times. Each repeat derives its own seed from it. Default: 0."
                            format: uint32
                            maximum: 2147483647
                            minimum: 0
                            nullable: true
                            type: integer
                          sharedPrefix:
                            description: "The fraction at the start of each synthetic prompt that is the same for the whole scenario, as a system prompt would be. Default: 0."
                            format: double
                            maximum: 1
                            minimum: 0
                            nullable: true
                            type: number
                          sharedPrefixCount:
                            description: "How many different shared prefixes there are. Each prompt has one of them, at random. Default: 1."
                            format: uint32
                            maximum: 1000000
                            minimum: 1
                            nullable: true
                            type: integer
                          stallTimeout:
                            description: "The trial fails if a replica with open requests makes no progress for this long. Default: 30m."
                            maxLength: 32
                            nullable: true
                            pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                            type: string
                          thinkTime:
                            description: "The time from the end of a reply to the next turn of its conversation, whether that is synthetic or from a file. Default: 0s."
                            maxLength: 32
                            nullable: true
                            pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                            type: string
                          timeout:
                            description: "How long one request may take. Default: 2h."
                            maxLength: 32
                            nullable: true
                            pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                            type: string
                          tokenizer:
                            description: "The path of a `tokenizer.json`, or of its folder, where the clients run. It gives synthetic prompts their exact length. Default: the server's `/tokenize` route is used, or else its `usage`."
                            minLength: 1
                            nullable: true
                            type: string
                          trace:
                            description: "In place of `concurrency`: the path of a file of timestamped requests to replay, where the clients run. It has the formats of a `dataset`."
                            minLength: 1
                            nullable: true
                            type: string
                          traceBlockTokens:
                            description: "How many tokens each of a file's `hash_ids` stands for. Default: the power of two that fits the prompts' lengths."
                            format: uint32
                            maximum: 1000000
                            minimum: 1
                            nullable: true
                            type: integer
                          traceSpeed:
                            description: "How many times faster than recorded to replay the `trace`. Each value is one point. Default: 1, or with `objective.search` the highest speed that meets the SLO."
                            items:
                              format: double
                              maximum: 1000000
                              minimum: 0.001
                              type: number
                            maxItems: 100
                            minItems: 1
                            nullable: true
                            type: array
                          traceTimeUnit:
                            description: "The unit of the `trace`'s timestamps, if they are numbers. Default: the unit that the file shows. A file that leaves it in doubt is refused."
                            enum:
                              - s
                              - ms
                              - us
                              - ns
                              - ~
                            nullable: true
                            type: string
                          turns:
                            description: "How many requests each synthetic conversation has, in the same forms as `inputTokens`, up to 1000. Each has the earlier messages, the server's replies to them, and a new message of `inputTokens`. Default: 1."
                            title: number or distribution
                            x-kubernetes-preserve-unknown-fields: true
                          warmupRequests:
                            description: "How many unmeasured requests each replica gets before a scenario's first point. 0 turns off all warm-up, including that of each point. Default: 1, or 0 for `api: command`."
                            format: uint32
                            maximum: 100000
                            minimum: 0
                            nullable: true
                            type: integer
                        type: object
                        x-kubernetes-validations:
                          - message: "set only one of concurrency, concurrencyPerReplica, rate and trace"
                            rule: "(has(self.concurrency) ? 1 : 0) + (has(self.concurrencyPerReplica) ? 1 : 0) + (has(self.rate) ? 1 : 0) + (has(self.trace) ? 1 : 0) <= 1"
                          - message: set only one of requests and duration
                            rule: "!(has(self.requests) && has(self.duration))"
                    required:
                      - name
                    type: object
                  maxItems: 256
                  type: array
                workload:
                  default: {}
                  description: The requests to send.
                  properties:
                    api:
                      description: "The API to call. Default: `chat`, or `video` for the `sglang-diffusion` engine."
                      enum:
                        - chat
                        - completions
                        - embeddings
                        - video
                        - images
                        - command
                        - ~
                      nullable: true
                      type: string
                    apiKey:
                      description: Where to find the key that is sent as a bearer token. The key never appears in results.
                      nullable: true
                      properties:
                        env:
                          description: The name of an environment variable of the clients that holds the key.
                          minLength: 1
                          nullable: true
                          type: string
                        secretKeyRef:
                          description: "The entry of a Secret that holds the key. `gpusweep run` reads the variable `GPUSWEEP_API_KEY` instead."
                          nullable: true
                          properties:
                            key:
                              description: The key of the secret to select from.  Must be a valid secret key.
                              type: string
                            name:
                              description: "Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names"
                              type: string
                            optional:
                              description: Specify whether the Secret or its key must be defined
                              type: boolean
                          required:
                            - key
                            - name
                          type: object
                      type: object
                      x-kubernetes-validations:
                        - message: set exactly one of env and secretKeyRef
                          rule: has(self.env) != has(self.secretKeyRef)
                    arrival:
                      description: "Whether the requests of a `rate` arrive at random times (`poisson`) or evenly spaced (`constant`). Default: `poisson`."
                      enum:
                        - poisson
                        - constant
                        - ~
                      nullable: true
                      type: string
                    batchSize:
                      description: "For `api: embeddings`: how many inputs each request has. Default: 1."
                      format: uint32
                      maximum: 2048
                      minimum: 1
                      nullable: true
                      type: integer
                    body:
                      description: "Fields to merge into each request's JSON. A null removes a field that gpusweep would send."
                      nullable: true
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    burstiness:
                      description: "The shape of the gamma distribution that the gaps between random arrivals follow, as in `vllm bench serve`. Below 1 requests come in bursts, and above 1 more evenly. Default: 1, which is Poisson."
                      format: double
                      maximum: 1000
                      minimum: 0.01
                      nullable: true
                      type: number
                    clients:
                      description: "How many client processes share the load. Each uses one core. Default: one for each replica, or one in total with `leastOpen` routing."
                      format: uint32
                      maximum: 4096
                      minimum: 1
                      nullable: true
                      type: integer
                    columns:
                      description: "Names the columns of the `dataset` or `trace`, where its own names are not recognised."
                      nullable: true
                      properties:
                        answer:
                          description: "The recorded answer. It is never sent, and gives the reply's length where nothing else does."
                          minLength: 1
                          nullable: true
                          type: string
                        context:
                          description: "Text that goes before the prompt in the same message, such as a document."
                          minLength: 1
                          nullable: true
                          type: string
                        hashIds:
                          description: "The ids of the prompt's blocks, each of `traceBlockTokens` tokens."
                          minLength: 1
                          nullable: true
                          type: string
                        inputTokens:
                          description: "The prompt's length in tokens, for a synthetic prompt."
                          minLength: 1
                          nullable: true
                          type: string
                        outputTokens:
                          description: "The reply's length in tokens."
                          minLength: 1
                          nullable: true
                          type: string
                        prompt:
                          description: "The prompt: text, or a list of messages or turns."
                          minLength: 1
                          nullable: true
                          type: string
                        system:
                          description: The system message.
                          minLength: 1
                          nullable: true
                          type: string
                        timestamp:
                          description: "When a trace's request was sent: a date and time, or a number in `traceTimeUnit`."
                          minLength: 1
                          nullable: true
                          type: string
                      type: object
                    command:
                      description: "For `api: command`: your benchmark program, which runs once for each replica and point. Variables such as `$(SWEEP_URL)` are expanded."
                      items:
                        x-kubernetes-preserve-unknown-fields: true
                      minItems: 1
                      nullable: true
                      type: array
                    concurrency:
                      description: "How many requests to keep in flight, over all replicas. Each value is one point. Default: for text, the concurrency ladder finds the best value; otherwise, one for each replica."
                      items:
                        format: uint32
                        maximum: 1000000
                        minimum: 1
                        type: integer
                      maxItems: 100
                      minItems: 1
                      nullable: true
                      type: array
                    concurrencyPerReplica:
                      description: "In place of `concurrency`: how many requests to keep in flight on each replica."
                      items:
                        format: uint32
                        maximum: 100000
                        minimum: 1
                        type: integer
                      maxItems: 100
                      minItems: 1
                      nullable: true
                      type: array
                    dataset:
                      description: "In place of synthetic prompts: the path of a file of prompts, where the clients run. It may be JSON, JSON Lines, CSV, Parquet or text, and may be gzipped."
                      minLength: 1
                      nullable: true
                      type: string
                    dialect:
                      description: "How a video request is sent: `json` for SGLang, `multipart` for vllm-omni. Default: `json`."
                      enum:
                        - json
                        - multipart
                        - ~
                      nullable: true
                      type: string
                    duration:
                      description: "In place of `requests`: how long each point keeps starting new requests. Those still in flight then finish, and are counted."
                      maxLength: 32
                      nullable: true
                      pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                      type: string
                    files:
                      description: "Files to upload with each `multipart` video request, or with each image request. Image requests then go to `/v1/images/edits`."
                      items:
                        description: A file to upload.
                        properties:
                          field:
                            description: "The name of the form field, such as `input_reference` or `image`."
                            minLength: 1
                            type: string
                          path:
                            description: "The path of the file, where the clients run."
                            minLength: 1
                            type: string
                        required:
                          - field
                          - path
                        type: object
                      maxItems: 64
                      nullable: true
                      type: array
                    headers:
                      additionalProperties:
                        type: string
                      description: "HTTP headers to send with each request. Put secrets in `apiKey`, not here."
                      nullable: true
                      type: object
                    image:
                      description: "For `api: command`: the image that contains the program. Default: the server's image."
                      nullable: true
                      type: string
                    images:
                      description: "For `api: chat`: synthetic pictures to send with each request. No two are the same. Default: none."
                      nullable: true
                      properties:
                        count:
                          description: "How many pictures each new message of the user's has. 0 turns off pictures that would be inherited. Default: 1."
                          format: uint32
                          maximum: 64
                          minimum: 0
                          nullable: true
                          type: integer
                        height:
                          description: "The height of each picture, in pixels. Default: 768."
                          format: uint32
                          maximum: 8192
                          minimum: 8
                          nullable: true
                          type: integer
                        width:
                          description: "The width of each picture, in pixels. Default: 1024."
                          format: uint32
                          maximum: 8192
                          minimum: 8
                          nullable: true
                          type: integer
                      type: object
                    inputTokens:
                      description: "The length of each synthetic prompt, in tokens: a number, `{min, max}`, `{mean, stddev}`, or `{distribution: lognormal, mean, stddev}`. Text and embeddings only. Default: 1024, or 128 for each input to embed."
                      title: number or distribution
                      x-kubernetes-preserve-unknown-fields: true
                    maxFailedShare:
                      description: "A point is not valid if more than this fraction of its requests fail. Default: 0.01."
                      format: double
                      maximum: 1
                      minimum: 0
                      nullable: true
                      type: number
                    mix:
                      description: "Classes of requests that are sent together, by weight. Each has its own figures, and a load meets the SLO only if every class does. An empty list removes an inherited mix."
                      items:
                        description: "One kind of request in a mix. It takes the workload's value for each field that it does not set."
                        properties:
                          batchSize:
                            description: "For `api: embeddings`: how many inputs each request has."
                            format: uint32
                            maximum: 2048
                            minimum: 1
                            nullable: true
                            type: integer
                          body:
                            description: "Fields to merge into each request's JSON, after the workload's. Set `model` here to name a LoRA adapter."
                            nullable: true
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          columns:
                            description: "Names the columns of its dataset, where that file's own names are not recognised."
                            nullable: true
                            properties:
                              answer:
                                description: "The recorded answer. It is never sent, and gives the reply's length where nothing else does."
                                minLength: 1
                                nullable: true
                                type: string
                              context:
                                description: "Text that goes before the prompt in the same message, such as a document."
                                minLength: 1
                                nullable: true
                                type: string
                              hashIds:
                                description: "The ids of the prompt's blocks, each of `traceBlockTokens` tokens."
                                minLength: 1
                                nullable: true
                                type: string
                              inputTokens:
                                description: "The prompt's length in tokens, for a synthetic prompt."
                                minLength: 1
                                nullable: true
                                type: string
                              outputTokens:
                                description: "The reply's length in tokens."
                                minLength: 1
                                nullable: true
                                type: string
                              prompt:
                                description: "The prompt: text, or a list of messages or turns."
                                minLength: 1
                                nullable: true
                                type: string
                              system:
                                description: The system message.
                                minLength: 1
                                nullable: true
                                type: string
                              timestamp:
                                description: "When a trace's request was sent: a date and time, or a number in `traceTimeUnit`."
                                minLength: 1
                                nullable: true
                                type: string
                            type: object
                          dataset:
                            description: The file that its prompts come from. Classes that share a file get different prompts from it.
                            minLength: 1
                            nullable: true
                            type: string
                          images:
                            description: Synthetic pictures to send with each of its requests.
                            nullable: true
                            properties:
                              count:
                                description: "How many pictures each new message of the user's has. 0 turns off pictures that would be inherited. Default: 1."
                                format: uint32
                                maximum: 64
                                minimum: 0
                                nullable: true
                                type: integer
                              height:
                                description: "The height of each picture, in pixels. Default: 768."
                                format: uint32
                                maximum: 8192
                                minimum: 8
                                nullable: true
                                type: integer
                              width:
                                description: "The width of each picture, in pixels. Default: 1024."
                                format: uint32
                                maximum: 8192
                                minimum: 8
                                nullable: true
                                type: integer
                            type: object
                          inputTokens:
                            description: "The length of each synthetic prompt. A class that sets it does not use the workload's `dataset`."
                            title: number or distribution
                            x-kubernetes-preserve-unknown-fields: true
                          name:
                            description: "The class's name in results."
                            maxLength: 63
                            minLength: 1
                            type: string
                          outputTokens:
                            description: The length of each reply.
                            title: number or distribution
                            x-kubernetes-preserve-unknown-fields: true
                          reusePrompts:
                            description: Starts its dataset again when that runs out.
                            nullable: true
                            type: boolean
                          sharedPrefix:
                            description: The fraction at the start of each synthetic prompt that is the same for the whole class.
                            format: double
                            maximum: 1
                            minimum: 0
                            nullable: true
                            type: number
                          sharedPrefixCount:
                            description: How many different shared prefixes it has.
                            format: uint32
                            maximum: 1000000
                            minimum: 1
                            nullable: true
                            type: integer
                          slo:
                            description: "Limits for this class, which replace those of `objective.slo`. Only `attainment` is inherited from there."
                            nullable: true
                            properties:
                              attainment:
                                description: "The fraction of requests that must meet `ttft`, `tpot` and `latency`. A failed request does not meet them. Default: 0.99 if one of them is set."
                                format: double
                                maximum: 1
                                minimum: 0
                                nullable: true
                                type: number
                              latency:
                                description: The longest acceptable time for the whole request.
                                maxLength: 32
                                nullable: true
                                pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                type: string
                              percentiles:
                                description: "Limits on the mean or the percentiles of a point's successful requests, such as `{ttft: {p99: 500ms}}`. A point is made long enough to judge them."
                                nullable: true
                                properties:
                                  itl:
                                    description: For the gaps between chunks. Text only.
                                    nullable: true
                                    properties:
                                      mean:
                                        description: The longest acceptable mean.
                                        maxLength: 32
                                        nullable: true
                                        pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                        type: string
                                      p50:
                                        description: The longest acceptable median.
                                        maxLength: 32
                                        nullable: true
                                        pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                        type: string
                                      p90:
                                        description: The longest acceptable 90th percentile.
                                        maxLength: 32
                                        nullable: true
                                        pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                        type: string
                                      p95:
                                        description: The longest acceptable 95th percentile.
                                        maxLength: 32
                                        nullable: true
                                        pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                        type: string
                                      p99:
                                        description: The longest acceptable 99th percentile.
                                        maxLength: 32
                                        nullable: true
                                        pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                        type: string
                                    type: object
                                    x-kubernetes-validations:
                                      - message: "set at least one of mean, p50, p90, p95 and p99"
                                        rule: has(self.mean) || has(self.p50) || has(self.p90) || has(self.p95) || has(self.p99)
                                  latency:
                                    description: For the whole request.
                                    nullable: true
                                    properties:
                                      mean:
                                        description: The longest acceptable mean.
                                        maxLength: 32
                                        nullable: true
                                        pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                        type: string
                                      p50:
                                        description: The longest acceptable median.
                                        maxLength: 32
                                        nullable: true
                                        pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                        type: string
                                      p90:
                                        description: The longest acceptable 90th percentile.
                                        maxLength: 32
                                        nullable: true
                                        pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                        type: string
                                      p95:
                                        description: The longest acceptable 95th percentile.
                                        maxLength: 32
                                        nullable: true
                                        pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                        type: string
                                      p99:
                                        description: The longest acceptable 99th percentile.
                                        maxLength: 32
                                        nullable: true
                                        pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                        type: string
                                    type: object
                                    x-kubernetes-validations:
                                      - message: "set at least one of mean, p50, p90, p95 and p99"
                                        rule: has(self.mean) || has(self.p50) || has(self.p90) || has(self.p95) || has(self.p99)
                                  tpot:
                                    description: For the time per output token. Text only.
                                    nullable: true
                                    properties:
                                      mean:
                                        description: The longest acceptable mean.
                                        maxLength: 32
                                        nullable: true
                                        pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                        type: string
                                      p50:
                                        description: The longest acceptable median.
                                        maxLength: 32
                                        nullable: true
                                        pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                        type: string
                                      p90:
                                        description: The longest acceptable 90th percentile.
                                        maxLength: 32
                                        nullable: true
                                        pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                        type: string
                                      p95:
                                        description: The longest acceptable 95th percentile.
                                        maxLength: 32
                                        nullable: true
                                        pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                        type: string
                                      p99:
                                        description: The longest acceptable 99th percentile.
                                        maxLength: 32
                                        nullable: true
                                        pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                        type: string
                                    type: object
                                    x-kubernetes-validations:
                                      - message: "set at least one of mean, p50, p90, p95 and p99"
                                        rule: has(self.mean) || has(self.p50) || has(self.p90) || has(self.p95) || has(self.p99)
                                  ttft:
                                    description: For the time to the first token. Text only.
                                    nullable: true
                                    properties:
                                      mean:
                                        description: The longest acceptable mean.
                                        maxLength: 32
                                        nullable: true
                                        pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                        type: string
                                      p50:
                                        description: The longest acceptable median.
                                        maxLength: 32
                                        nullable: true
                                        pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                        type: string
                                      p90:
                                        description: The longest acceptable 90th percentile.
                                        maxLength: 32
                                        nullable: true
                                        pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                        type: string
                                      p95:
                                        description: The longest acceptable 95th percentile.
                                        maxLength: 32
                                        nullable: true
                                        pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                        type: string
                                      p99:
                                        description: The longest acceptable 99th percentile.
                                        maxLength: 32
                                        nullable: true
                                        pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                        type: string
                                    type: object
                                    x-kubernetes-validations:
                                      - message: "set at least one of mean, p50, p90, p95 and p99"
                                        rule: has(self.mean) || has(self.p50) || has(self.p90) || has(self.p95) || has(self.p99)
                                type: object
                                x-kubernetes-validations:
                                  - message: "set at least one of ttft, tpot, itl and latency"
                                    rule: has(self.ttft) || has(self.tpot) || has(self.itl) || has(self.latency)
                              tpot:
                                description: "The longest acceptable time per output token, such as `50ms`. Text only."
                                maxLength: 32
                                nullable: true
                                pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                type: string
                              ttft:
                                description: "The longest acceptable time to the first token, such as `500ms`. Text only."
                                maxLength: 32
                                nullable: true
                                pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                type: string
                            type: object
                            x-kubernetes-validations:
                              - message: "set at least one of ttft, tpot, latency and percentiles"
                                rule: has(self.ttft) || has(self.tpot) || has(self.latency) || has(self.percentiles)
                          thinkTime:
                            description: The time from the end of a reply to the next turn.
                            maxLength: 32
                            nullable: true
                            pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                            type: string
                          turns:
                            description: "How many requests each of its conversations has. A class that sets it does not use the workload's `dataset`."
                            title: number or distribution
                            x-kubernetes-preserve-unknown-fields: true
                          weight:
                            description: "Its share of the prompts, relative to the other classes' weights. A conversation counts once. Default: 1."
                            format: double
                            maximum: 1000000000
                            minimum: 0.000001
                            nullable: true
                            type: number
                        required:
                          - name
                        type: object
                      maxItems: 16
                      nullable: true
                      type: array
                    outputTokens:
                      description: "The length of each reply, in the same forms as `inputTokens`. Text only. Default: the length of a dataset's recorded reply, or else 256."
                      title: number or distribution
                      x-kubernetes-preserve-unknown-fields: true
                    podTemplate:
                      description: "A pod template that is merged into each client pod. The main container is named `client`."
                      nullable: true
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    pollInterval:
                      description: "The time between polls of a video job. Its latency is only known this precisely. Default: 1s."
                      maxLength: 32
                      nullable: true
                      pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                      type: string
                    rate:
                      description: "In place of `concurrency`: how many requests to send per second over all replicas, however slowly the server answers. Each value is one point."
                      items:
                        format: double
                        maximum: 1000000
                        minimum: 0.00001
                        type: number
                      maxItems: 100
                      minItems: 1
                      nullable: true
                      type: array
                    requests:
                      description: "How many requests each point measures, over all replicas. If the concurrency ladder chooses the loads, this is a minimum. Default: chosen from the variation in lengths and the SLO, or the whole `trace`."
                      format: uint32
                      maximum: 1000000000
                      minimum: 1
                      nullable: true
                      type: integer
                    reusePrompts:
                      description: "Starts the dataset again when it runs out. The server's prefix cache may then serve the repeated prompts. Default: false."
                      nullable: true
                      type: boolean
                    routing:
                      description: "`equalShares` gives each replica the same number of requests. `leastOpen` sends each request to the replica with the fewest open ones. Default: `leastOpen` for `rate` and `trace`, and otherwise `equalShares`."
                      enum:
                        - equalShares
                        - leastOpen
                        - ~
                      nullable: true
                      type: string
                    scenarios:
                      description: "Named kinds of traffic, which are measured one after another on the same servers. Each can override the workload's fields. Default: one, named `default`."
                      items:
                        description: A named kind of traffic.
                        properties:
                          api:
                            description: "The API to call. Default: `chat`, or `video` for the `sglang-diffusion` engine."
                            enum:
                              - chat
                              - completions
                              - embeddings
                              - video
                              - images
                              - command
                              - ~
                            nullable: true
                            type: string
                          arrival:
                            description: "Whether the requests of a `rate` arrive at random times (`poisson`) or evenly spaced (`constant`). Default: `poisson`."
                            enum:
                              - poisson
                              - constant
                              - ~
                            nullable: true
                            type: string
                          batchSize:
                            description: "For `api: embeddings`: how many inputs each request has. Default: 1."
                            format: uint32
                            maximum: 2048
                            minimum: 1
                            nullable: true
                            type: integer
                          body:
                            description: "Fields to merge into each request's JSON. A null removes a field that gpusweep would send."
                            nullable: true
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          burstiness:
                            description: "The shape of the gamma distribution that the gaps between random arrivals follow, as in `vllm bench serve`. Below 1 requests come in bursts, and above 1 more evenly. Default: 1, which is Poisson."
                            format: double
                            maximum: 1000
                            minimum: 0.01
                            nullable: true
                            type: number
                          columns:
                            description: "Names the columns of the `dataset` or `trace`, where its own names are not recognised."
                            nullable: true
                            properties:
                              answer:
                                description: "The recorded answer. It is never sent, and gives the reply's length where nothing else does."
                                minLength: 1
                                nullable: true
                                type: string
                              context:
                                description: "Text that goes before the prompt in the same message, such as a document."
                                minLength: 1
                                nullable: true
                                type: string
                              hashIds:
                                description: "The ids of the prompt's blocks, each of `traceBlockTokens` tokens."
                                minLength: 1
                                nullable: true
                                type: string
                              inputTokens:
                                description: "The prompt's length in tokens, for a synthetic prompt."
                                minLength: 1
                                nullable: true
                                type: string
                              outputTokens:
                                description: "The reply's length in tokens."
                                minLength: 1
                                nullable: true
                                type: string
                              prompt:
                                description: "The prompt: text, or a list of messages or turns."
                                minLength: 1
                                nullable: true
                                type: string
                              system:
                                description: The system message.
                                minLength: 1
                                nullable: true
                                type: string
                              timestamp:
                                description: "When a trace's request was sent: a date and time, or a number in `traceTimeUnit`."
                                minLength: 1
                                nullable: true
                                type: string
                            type: object
                          command:
                            description: "For `api: command`: your benchmark program, which runs once for each replica and point. Variables such as `$(SWEEP_URL)` are expanded."
                            items:
                              x-kubernetes-preserve-unknown-fields: true
                            minItems: 1
                            nullable: true
                            type: array
                          concurrency:
                            description: "How many requests to keep in flight, over all replicas. Each value is one point. Default: for text, the concurrency ladder finds the best value; otherwise, one for each replica."
                            items:
                              format: uint32
                              maximum: 1000000
                              minimum: 1
                              type: integer
                            maxItems: 100
                            minItems: 1
                            nullable: true
                            type: array
                          concurrencyPerReplica:
                            description: "In place of `concurrency`: how many requests to keep in flight on each replica."
                            items:
                              format: uint32
                              maximum: 100000
                              minimum: 1
                              type: integer
                            maxItems: 100
                            minItems: 1
                            nullable: true
                            type: array
                          dataset:
                            description: "In place of synthetic prompts: the path of a file of prompts, where the clients run. It may be JSON, JSON Lines, CSV, Parquet or text, and may be gzipped."
                            minLength: 1
                            nullable: true
                            type: string
                          dialect:
                            description: "How a video request is sent: `json` for SGLang, `multipart` for vllm-omni. Default: `json`."
                            enum:
                              - json
                              - multipart
                              - ~
                            nullable: true
                            type: string
                          duration:
                            description: "In place of `requests`: how long each point keeps starting new requests. Those still in flight then finish, and are counted."
                            maxLength: 32
                            nullable: true
                            pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                            type: string
                          files:
                            description: "Files to upload with each `multipart` video request, or with each image request. Image requests then go to `/v1/images/edits`."
                            items:
                              description: A file to upload.
                              properties:
                                field:
                                  description: "The name of the form field, such as `input_reference` or `image`."
                                  minLength: 1
                                  type: string
                                path:
                                  description: "The path of the file, where the clients run."
                                  minLength: 1
                                  type: string
                              required:
                                - field
                                - path
                              type: object
                            maxItems: 64
                            nullable: true
                            type: array
                          headers:
                            additionalProperties:
                              type: string
                            description: "HTTP headers to send with each request. Put secrets in `apiKey`, not here."
                            nullable: true
                            type: object
                          images:
                            description: "For `api: chat`: synthetic pictures to send with each request. No two are the same. Default: none."
                            nullable: true
                            properties:
                              count:
                                description: "How many pictures each new message of the user's has. 0 turns off pictures that would be inherited. Default: 1."
                                format: uint32
                                maximum: 64
                                minimum: 0
                                nullable: true
                                type: integer
                              height:
                                description: "The height of each picture, in pixels. Default: 768."
                                format: uint32
                                maximum: 8192
                                minimum: 8
                                nullable: true
                                type: integer
                              width:
                                description: "The width of each picture, in pixels. Default: 1024."
                                format: uint32
                                maximum: 8192
                                minimum: 8
                                nullable: true
                                type: integer
                            type: object
                          inputTokens:
                            description: "The length of each synthetic prompt, in tokens: a number, `{min, max}`, `{mean, stddev}`, or `{distribution: lognormal, mean, stddev}`. Text and embeddings only. Default: 1024, or 128 for each input to embed."
                            title: number or distribution
                            x-kubernetes-preserve-unknown-fields: true
                          maxFailedShare:
                            description: "A point is not valid if more than this fraction of its requests fail. Default: 0.01."
                            format: double
                            maximum: 1
                            minimum: 0
                            nullable: true
                            type: number
                          mix:
                            description: "Classes of requests that are sent together, by weight. Each has its own figures, and a load meets the SLO only if every class does. An empty list removes an inherited mix."
                            items:
                              description: "One kind of request in a mix. It takes the workload's value for each field that it does not set."
                              properties:
                                batchSize:
                                  description: "For `api: embeddings`: how many inputs each request has."
                                  format: uint32
                                  maximum: 2048
                                  minimum: 1
                                  nullable: true
                                  type: integer
                                body:
                                  description: "Fields to merge into each request's JSON, after the workload's. Set `model` here to name a LoRA adapter."
                                  nullable: true
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                columns:
                                  description: "Names the columns of its dataset, where that file's own names are not recognised."
                                  nullable: true
                                  properties:
                                    answer:
                                      description: "The recorded answer. It is never sent, and gives the reply's length where nothing else does."
                                      minLength: 1
                                      nullable: true
                                      type: string
                                    context:
                                      description: "Text that goes before the prompt in the same message, such as a document."
                                      minLength: 1
                                      nullable: true
                                      type: string
                                    hashIds:
                                      description: "The ids of the prompt's blocks, each of `traceBlockTokens` tokens."
                                      minLength: 1
                                      nullable: true
                                      type: string
                                    inputTokens:
                                      description: "The prompt's length in tokens, for a synthetic prompt."
                                      minLength: 1
                                      nullable: true
                                      type: string
                                    outputTokens:
                                      description: "The reply's length in tokens."
                                      minLength: 1
                                      nullable: true
                                      type: string
                                    prompt:
                                      description: "The prompt: text, or a list of messages or turns."
                                      minLength: 1
                                      nullable: true
                                      type: string
                                    system:
                                      description: The system message.
                                      minLength: 1
                                      nullable: true
                                      type: string
                                    timestamp:
                                      description: "When a trace's request was sent: a date and time, or a number in `traceTimeUnit`."
                                      minLength: 1
                                      nullable: true
                                      type: string
                                  type: object
                                dataset:
                                  description: The file that its prompts come from. Classes that share a file get different prompts from it.
                                  minLength: 1
                                  nullable: true
                                  type: string
                                images:
                                  description: Synthetic pictures to send with each of its requests.
                                  nullable: true
                                  properties:
                                    count:
                                      description: "How many pictures each new message of the user's has. 0 turns off pictures that would be inherited. Default: 1."
                                      format: uint32
                                      maximum: 64
                                      minimum: 0
                                      nullable: true
                                      type: integer
                                    height:
                                      description: "The height of each picture, in pixels. Default: 768."
                                      format: uint32
                                      maximum: 8192
                                      minimum: 8
                                      nullable: true
                                      type: integer
                                    width:
                                      description: "The width of each picture, in pixels. Default: 1024."
                                      format: uint32
                                      maximum: 8192
                                      minimum: 8
                                      nullable: true
                                      type: integer
                                  type: object
                                inputTokens:
                                  description: "The length of each synthetic prompt. A class that sets it does not use the workload's `dataset`."
                                  title: number or distribution
                                  x-kubernetes-preserve-unknown-fields: true
                                name:
                                  description: "The class's name in results."
                                  maxLength: 63
                                  minLength: 1
                                  type: string
                                outputTokens:
                                  description: The length of each reply.
                                  title: number or distribution
                                  x-kubernetes-preserve-unknown-fields: true
                                reusePrompts:
                                  description: Starts its dataset again when that runs out.
                                  nullable: true
                                  type: boolean
                                sharedPrefix:
                                  description: The fraction at the start of each synthetic prompt that is the same for the whole class.
                                  format: double
                                  maximum: 1
                                  minimum: 0
                                  nullable: true
                                  type: number
                                sharedPrefixCount:
                                  description: How many different shared prefixes it has.
                                  format: uint32
                                  maximum: 1000000
                                  minimum: 1
                                  nullable: true
                                  type: integer
                                slo:
                                  description: "Limits for this class, which replace those of `objective.slo`. Only `attainment` is inherited from there."
                                  nullable: true
                                  properties:
                                    attainment:
                                      description: "The fraction of requests that must meet `ttft`, `tpot` and `latency`. A failed request does not meet them. Default: 0.99 if one of them is set."
                                      format: double
                                      maximum: 1
                                      minimum: 0
                                      nullable: true
                                      type: number
                                    latency:
                                      description: The longest acceptable time for the whole request.
                                      maxLength: 32
                                      nullable: true
                                      pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                      type: string
                                    percentiles:
                                      description: "Limits on the mean or the percentiles of a point's successful requests, such as `{ttft: {p99: 500ms}}`. A point is made long enough to judge them."
                                      nullable: true
                                      properties:
                                        itl:
                                          description: For the gaps between chunks. Text only.
                                          nullable: true
                                          properties:
                                            mean:
                                              description: The longest acceptable mean.
                                              maxLength: 32
                                              nullable: true
                                              pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                              type: string
                                            p50:
                                              description: The longest acceptable median.
                                              maxLength: 32
                                              nullable: true
                                              pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                              type: string
                                            p90:
                                              description: The longest acceptable 90th percentile.
                                              maxLength: 32
                                              nullable: true
                                              pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                              type: string
                                            p95:
                                              description: The longest acceptable 95th percentile.
                                              maxLength: 32
                                              nullable: true
                                              pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                              type: string
                                            p99:
                                              description: The longest acceptable 99th percentile.
                                              maxLength: 32
                                              nullable: true
                                              pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                              type: string
                                          type: object
                                          x-kubernetes-validations:
                                            - message: "set at least one of mean, p50, p90, p95 and p99"
                                              rule: has(self.mean) || has(self.p50) || has(self.p90) || has(self.p95) || has(self.p99)
                                        latency:
                                          description: For the whole request.
                                          nullable: true
                                          properties:
                                            mean:
                                              description: The longest acceptable mean.
                                              maxLength: 32
                                              nullable: true
                                              pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                              type: string
                                            p50:
                                              description: The longest acceptable median.
                                              maxLength: 32
                                              nullable: true
                                              pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                              type: string
                                            p90:
                                              description: The longest acceptable 90th percentile.
                                              maxLength: 32
                                              nullable: true
                                              pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                              type: string
                                            p95:
                                              description: The longest acceptable 95th percentile.
                                              maxLength: 32
                                              nullable: true
                                              pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                              type: string
                                            p99:
                                              description: The longest acceptable 99th percentile.
                                              maxLength: 32
                                              nullable: true
                                              pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                              type: string
                                          type: object
                                          x-kubernetes-validations:
                                            - message: "set at least one of mean, p50, p90, p95 and p99"
                                              rule: has(self.mean) || has(self.p50) || has(self.p90) || has(self.p95) || has(self.p99)
                                        tpot:
                                          description: For the time per output token. Text only.
                                          nullable: true
                                          properties:
                                            mean:
                                              description: The longest acceptable mean.
                                              maxLength: 32
                                              nullable: true
                                              pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                              type: string
                                            p50:
                                              description: The longest acceptable median.
                                              maxLength: 32
                                              nullable: true
                                              pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                              type: string
                                            p90:
                                              description: The longest acceptable 90th percentile.
                                              maxLength: 32
                                              nullable: true
                                              pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                              type: string
                                            p95:
                                              description: The longest acceptable 95th percentile.
                                              maxLength: 32
                                              nullable: true
                                              pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                              type: string
                                            p99:
                                              description: The longest acceptable 99th percentile.
                                              maxLength: 32
                                              nullable: true
                                              pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                              type: string
                                          type: object
                                          x-kubernetes-validations:
                                            - message: "set at least one of mean, p50, p90, p95 and p99"
                                              rule: has(self.mean) || has(self.p50) || has(self.p90) || has(self.p95) || has(self.p99)
                                        ttft:
                                          description: For the time to the first token. Text only.
                                          nullable: true
                                          properties:
                                            mean:
                                              description: The longest acceptable mean.
                                              maxLength: 32
                                              nullable: true
                                              pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                              type: string
                                            p50:
                                              description: The longest acceptable median.
                                              maxLength: 32
                                              nullable: true
                                              pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                              type: string
                                            p90:
                                              description: The longest acceptable 90th percentile.
                                              maxLength: 32
                                              nullable: true
                                              pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                              type: string
                                            p95:
                                              description: The longest acceptable 95th percentile.
                                              maxLength: 32
                                              nullable: true
                                              pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                              type: string
                                            p99:
                                              description: The longest acceptable 99th percentile.
                                              maxLength: 32
                                              nullable: true
                                              pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                              type: string
                                          type: object
                                          x-kubernetes-validations:
                                            - message: "set at least one of mean, p50, p90, p95 and p99"
                                              rule: has(self.mean) || has(self.p50) || has(self.p90) || has(self.p95) || has(self.p99)
                                      type: object
                                      x-kubernetes-validations:
                                        - message: "set at least one of ttft, tpot, itl and latency"
                                          rule: has(self.ttft) || has(self.tpot) || has(self.itl) || has(self.latency)
                                    tpot:
                                      description: "The longest acceptable time per output token, such as `50ms`. Text only."
                                      maxLength: 32
                                      nullable: true
                                      pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                      type: string
                                    ttft:
                                      description: "The longest acceptable time to the first token, such as `500ms`. Text only."
                                      maxLength: 32
                                      nullable: true
                                      pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                      type: string
                                  type: object
                                  x-kubernetes-validations:
                                    - message: "set at least one of ttft, tpot, latency and percentiles"
                                      rule: has(self.ttft) || has(self.tpot) || has(self.latency) || has(self.percentiles)
                                thinkTime:
                                  description: The time from the end of a reply to the next turn.
                                  maxLength: 32
                                  nullable: true
                                  pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                                  type: string
                                turns:
                                  description: "How many requests each of its conversations has. A class that sets it does not use the workload's `dataset`."
                                  title: number or distribution
                                  x-kubernetes-preserve-unknown-fields: true
                                weight:
                                  description: "Its share of the prompts, relative to the other classes' weights. A conversation counts once. Default: 1."
                                  format: double
                                  maximum: 1000000000
                                  minimum: 0.000001
                                  nullable: true
                                  type: number
                              required:
                                - name
                              type: object
                            maxItems: 16
                            nullable: true
                            type: array
                          name:
                            description: "The scenario's name in results."
                            maxLength: 63
                            minLength: 1
                            type: string
                          outputTokens:
                            description: "The length of each reply, in the same forms as `inputTokens`. Text only. Default: the length of a dataset's recorded reply, or else 256."
                            title: number or distribution
                            x-kubernetes-preserve-unknown-fields: true
                          pollInterval:
                            description: "The time between polls of a video job. Its latency is only known this precisely. Default: 1s."
                            maxLength: 32
                            nullable: true
                            pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                            type: string
                          rate:
                            description: "In place of `concurrency`: how many requests to send per second over all replicas, however slowly the server answers. Each value is one point."
                            items:
                              format: double
                              maximum: 1000000
                              minimum: 0.00001
                              type: number
                            maxItems: 100
                            minItems: 1
                            nullable: true
                            type: array
                          requests:
                            description: "How many requests each point measures, over all replicas. If the concurrency ladder chooses the loads, this is a minimum. Default: chosen from the variation in lengths and the SLO, or the whole `trace`."
                            format: uint32
                            maximum: 1000000000
                            minimum: 1
                            nullable: true
                            type: integer
                          reusePrompts:
                            description: "Starts the dataset again when it runs out. The server's prefix cache may then serve the repeated prompts. Default: false."
                            nullable: true
                            type: boolean
                          routing:
                            description: "`equalShares` gives each replica the same number of requests. `leastOpen` sends each request to the replica with the fewest open ones. Default: `leastOpen` for `rate` and `trace`, and otherwise `equalShares`."
                            enum:
                              - equalShares
                              - leastOpen
                              - ~
                            nullable: true
                            type: string
                          seed:
                            description: "The seed for random prompts, lengths, order and arrival times. Each repeat derives its own seed from it. Default: 0."
                            format: uint32
                            maximum: 2147483647
                            minimum: 0
                            nullable: true
                            type: integer
                          sharedPrefix:
                            description: "The fraction at the start of each synthetic prompt that is the same for the whole scenario, as a system prompt would be. Default: 0."
                            format: double
                            maximum: 1
                            minimum: 0
                            nullable: true
                            type: number
                          sharedPrefixCount:
                            description: "How many different shared prefixes there are. Each prompt has one of them, at random. Default: 1."
                            format: uint32
                            maximum: 1000000
                            minimum: 1
                            nullable: true
                            type: integer
                          stallTimeout:
                            description: "The trial fails if a replica with open requests makes no progress for this long. Default: 30m."
                            maxLength: 32
                            nullable: true
                            pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                            type: string
                          thinkTime:
                            description: "The time from the end of a reply to the next turn of its conversation, whether that is synthetic or from a file. Default: 0s."
                            maxLength: 32
                            nullable: true
                            pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                            type: string
                          timeout:
                            description: "How long one request may take. Default: 2h."
                            maxLength: 32
                            nullable: true
                            pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                            type: string
                          tokenizer:
                            description: "The path of a `tokenizer.json`, or of its folder, where the clients run. It gives synthetic prompts their exact length. Default: the server's `/tokenize` route is used, or else its `usage`."
                            minLength: 1
                            nullable: true
                            type: string
                          trace:
                            description: "In place of `concurrency`: the path of a file of timestamped requests to replay, where the clients run. It has the formats of a `dataset`."
                            minLength: 1
                            nullable: true
                            type: string
                          traceBlockTokens:
                            description: "How many tokens each of a file's `hash_ids` stands for. Default: the power of two that fits the prompts' lengths."
                            format: uint32
                            maximum: 1000000
                            minimum: 1
                            nullable: true
                            type: integer
                          traceSpeed:
                            description: "How many times faster than recorded to replay the `trace`. Each value is one point. Default: 1, or with `objective.search` the highest speed that meets the SLO."
                            items:
                              format: double
                              maximum: 1000000
                              minimum: 0.001
                              type: number
                            maxItems: 100
                            minItems: 1
                            nullable: true
                            type: array
                          traceTimeUnit:
                            description: "The unit of the `trace`'s timestamps, if they are numbers. Default: the unit that the file shows. A file that leaves it in doubt is refused."
                            enum:
                              - s
                              - ms
                              - us
                              - ns
                              - ~
                            nullable: true
                            type: string
                          turns:
                            description: "How many requests each synthetic conversation has, in the same forms as `inputTokens`, up to 1000. Each has the earlier messages, the server's replies to them, and a new message of `inputTokens`. Default: 1."
                            title: number or distribution
                            x-kubernetes-preserve-unknown-fields: true
                          warmupRequests:
                            description: "How many unmeasured requests each replica gets before a scenario's first point. 0 turns off all warm-up, including that of each point. Default: 1, or 0 for `api: command`."
                            format: uint32
                            maximum: 100000
                            minimum: 0
                            nullable: true
                            type: integer
                        required:
                          - name
                        type: object
                        x-kubernetes-validations:
                          - message: "set only one of concurrency, concurrencyPerReplica, rate and trace"
                            rule: "(has(self.concurrency) ? 1 : 0) + (has(self.concurrencyPerReplica) ? 1 : 0) + (has(self.rate) ? 1 : 0) + (has(self.trace) ? 1 : 0) <= 1"
                          - message: set only one of requests and duration
                            rule: "!(has(self.requests) && has(self.duration))"
                      maxItems: 64
                      type: array
                    seed:
                      description: "The seed for random prompts, lengths, order and arrival times. Each repeat derives its own seed from it. Default: 0."
                      format: uint32
                      maximum: 2147483647
                      minimum: 0
                      nullable: true
                      type: integer
                    sharedPrefix:
                      description: "The fraction at the start of each synthetic prompt that is the same for the whole scenario, as a system prompt would be. Default: 0."
                      format: double
                      maximum: 1
                      minimum: 0
                      nullable: true
                      type: number
                    sharedPrefixCount:
                      description: "How many different shared prefixes there are. Each prompt has one of them, at random. Default: 1."
                      format: uint32
                      maximum: 1000000
                      minimum: 1
                      nullable: true
                      type: integer
                    stallTimeout:
                      description: "The trial fails if a replica with open requests makes no progress for this long. Default: 30m."
                      maxLength: 32
                      nullable: true
                      pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                      type: string
                    thinkTime:
                      description: "The time from the end of a reply to the next turn of its conversation, whether that is synthetic or from a file. Default: 0s."
                      maxLength: 32
                      nullable: true
                      pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                      type: string
                    timeout:
                      description: "How long one request may take. Default: 2h."
                      maxLength: 32
                      nullable: true
                      pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"
                      type: string
                    tokenizer:
                      description: "The path of a `tokenizer.json`, or of its folder, where the clients run. It gives synthetic prompts their exact length. Default: the server's `/tokenize` route is used, or else its `usage`."
                      minLength: 1
                      nullable: true
                      type: string
                    trace:
                      description: "In place of `concurrency`: the path of a file of timestamped requests to replay, where the clients run. It has the formats of a `dataset`."
                      minLength: 1
                      nullable: true
                      type: string
                    traceBlockTokens:
                      description: "How many tokens each of a file's `hash_ids` stands for. Default: the power of two that fits the prompts' lengths."
                      format: uint32
                      maximum: 1000000
                      minimum: 1
                      nullable: true
                      type: integer
                    traceSpeed:
                      description: "How many times faster than recorded to replay the `trace`. Each value is one point. Default: 1, or with `objective.search` the highest speed that meets the SLO."
                      items:
                        format: double
                        maximum: 1000000
                        minimum: 0.001
                        type: number
                      maxItems: 100
                      minItems: 1
                      nullable: true
                      type: array
                    traceTimeUnit:
                      description: "The unit of the `trace`'s timestamps, if they are numbers. Default: the unit that the file shows. A file that leaves it in doubt is refused."
                      enum:
                        - s
                        - ms
                        - us
                        - ns
                        - ~
                      nullable: true
                      type: string
                    turns:
                      description: "How many requests each synthetic conversation has, in the same forms as `inputTokens`, up to 1000. Each has the earlier messages, the server's replies to them, and a new message of `inputTokens`. Default: 1."
                      title: number or distribution
                      x-kubernetes-preserve-unknown-fields: true
                    warmupRequests:
                      description: "How many unmeasured requests each replica gets before a scenario's first point. 0 turns off all warm-up, including that of each point. Default: 1, or 0 for `api: command`."
                      format: uint32
                      maximum: 100000
                      minimum: 0
                      nullable: true
                      type: integer
                  type: object
                  x-kubernetes-validations:
                    - message: "set only one of concurrency, concurrencyPerReplica, rate and trace"
                      rule: "(has(self.concurrency) ? 1 : 0) + (has(self.concurrencyPerReplica) ? 1 : 0) + (has(self.rate) ? 1 : 0) + (has(self.trace) ? 1 : 0) <= 1"
                    - message: set only one of requests and duration
                      rule: "!(has(self.requests) && has(self.duration))"
              required:
                - gpus
              type: object
              x-kubernetes-validations:
                - fieldPath: ".layouts"
                  message: "a layout's tp is more than spec.gpus"
                  rule: "!has(self.layouts) || self.layouts.all(l, !has(l.tp) || l.tp <= self.gpus)"
                - fieldPath: ".objective"
                  message: "rankBy: cost needs pricePerGpuHour"
                  rule: "!has(self.objective) || !has(self.objective.rankBy) || self.objective.rankBy != 'cost' || has(self.objective.pricePerGpuHour) || (has(self.variants) && self.variants.exists(v, has(v.pricePerGpuHour)))"
                - fieldPath: ".objective"
                  message: search needs an slo to search for
                  rule: "!has(self.objective) || !has(self.objective.search) || has(self.objective.slo) || has(self.workload.mix) || (has(self.workload.scenarios) && self.workload.scenarios.exists(s, has(s.mix))) || (has(self.variants) && self.variants.exists(v, has(v.workload)))"
            status:
              description: "Where a sweep stands, and its answer."
              nullable: true
              properties:
                best:
                  description: "The recommended candidates so far, as `kubectl get` shows them."
                  nullable: true
                  type: string
                conditions:
                  description: "`Complete`, `Failed` and `Suspended`, as on a Job, `Finished`, which is true once the sweep has succeeded or failed, and `Stalled`, which tells Flux that it has failed."
                  items:
                    description: Condition contains details for one aspect of the current state of this API Resource.
                    properties:
                      lastTransitionTime:
                        description: "lastTransitionTime is the last time the condition transitioned from one status to another. This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable."
                        format: date-time
                        type: string
                      message:
                        description: message is a human readable message indicating details about the transition. This may be an empty string.
                        type: string
                      observedGeneration:
                        description: "observedGeneration represents the .metadata.generation that the condition was set based upon. For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date with respect to the current state of the instance."
                        format: int64
                        type: integer
                      reason:
                        description: "reason contains a programmatic identifier indicating the reason for the condition's last transition. Producers of specific condition types may define expected values and meanings for this field, and whether the values are considered a guaranteed API. The value should be a CamelCase string. This field may not be empty."
                        type: string
                      status:
                        description: "status of the condition, one of True, False, Unknown."
                        type: string
                      type:
                        description: type of condition in CamelCase or in foo.example.com/CamelCase.
                        type: string
                    required:
                      - lastTransitionTime
                      - message
                      - reason
                      - status
                      - type
                    type: object
                  type: array
                estimatedFinish:
                  description: "When the sweep should end, estimated from its finished trials and its budget."
                  format: date-time
                  nullable: true
                  type: string
                gpuHours:
                  description: The GPU time that the sweep has used. It is updated when a trial changes phase.
                  nullable: true
                  properties:
                    idle:
                      default: 0
                      description: "All other GPU-hours: pulling images, waiting for other pods, the time between points, and points that a fault interrupted."
                      format: double
                      type: number
                    loading:
                      default: 0
                      description: GPU-hours from starting the servers until all were healthy.
                      format: double
                      type: number
                    measuring:
                      default: 0
                      description: GPU-hours spent on the points that were stored.
                      format: double
                      type: number
                    stopping:
                      default: 0
                      description: GPU-hours spent stopping the servers.
                      format: double
                      type: number
                    total:
                      default: 0
                      description: The sum of all the activities.
                      format: double
                      type: number
                    warmup:
                      default: 0
                      description: GPU-hours spent on warm-up requests.
                      format: double
                      type: number
                  type: object
                inputsChecked:
                  description: "The generation and retry request for which the workload's files were last checked for changes."
                  nullable: true
                  type: string
                message:
                  default: ""
                  description: "What the sweep is doing, or why it ended as it did."
                  type: string
                nearestMisses:
                  description: "Each variant and scenario in which no candidate has met the SLO, with the one that came closest."
                  items:
                    description: "A variant and scenario in which no candidate met the SLO, and what came nearest."
                    properties:
                      attainment:
                        description: The fraction of its requests that met every limit.
                        format: double
                        type: number
                      candidate:
                        description: The candidate that came closest to meeting the SLO.
                        type: string
                      excluded:
                        description: "Every candidate, with the reason why it was not ranked."
                        items:
                          description: A candidate that has no place in a ranking.
                          properties:
                            candidate:
                              description: "The candidate's name."
                              type: string
                            message:
                              description: What happened.
                              type: string
                            reason:
                              description: "The reason for its failure, such as `OutOfMemory`, or one of `QualityTooLow`, `QualityNotChecked`, `NotConfirmed`, `SloMissed`, `NoValidPoint`, `FailedInSomeRepeats`, `NoEnergyReading`, `NotMeasured`, `Skipped` and `NotFinished`."
                              type: string
                          required:
                            - candidate
                            - message
                            - reason
                          type: object
                        type: array
                      load:
                        description: The load at which that candidate came closest.
                        properties:
                          concurrency:
                            description: The number of requests in flight.
                            format: uint32
                            minimum: 0
                            nullable: true
                            type: integer
                          rate:
                            description: Requests per second.
                            format: double
                            nullable: true
                            type: number
                          traceSpeed:
                            description: How many times faster than recorded a trace was replayed.
                            format: double
                            nullable: true
                            type: number
                        type: object
                      message:
                        description: A sentence that names the candidate and the limits that it missed.
                        type: string
                      scenario:
                        description: The scenario.
                        type: string
                      variant:
                        description: The variant of the candidate that came closest.
                        type: string
                    required:
                      - attainment
                      - candidate
                      - load
                      - message
                      - scenario
                      - variant
                    type: object
                  type: array
                nodes:
                  description: "The nodes that the sweep is using, is waiting for, or has seen fail."
                  nullable: true
                  properties:
                    inUse:
                      default: []
                      description: The nodes of the running trials.
                      items:
                        type: string
                      type: array
                    pending:
                      default: []
                      description: The first few trials that are waiting for nodes.
                      items:
                        properties:
                          message:
                            description: "Why it is waiting, in the scheduler's words."
                            type: string
                          nodes:
                            description: How many nodes it needs.
                            format: uint32
                            minimum: 0
                            type: integer
                          trial:
                            description: "The trial's name."
                            type: string
                        required:
                          - message
                          - nodes
                          - trial
                        type: object
                      type: array
                    recentlyFailed:
                      default: []
                      description: "The nodes that are set aside, or that have had a fault since the last point was measured on them."
                      items:
                        properties:
                          message:
                            description: What happened.
                            type: string
                          node:
                            description: "The node's name."
                            type: string
                          reason:
                            description: The kind of failure.
                            enum:
                              - ServerExited
                              - OutOfMemory
                              - StartupTimeout
                              - Stalled
                              - PortInUse
                              - WrongModel
                              - GpuBusy
                              - GpuNotReleased
                              - GpuFault
                              - GpuError
                              - ImagePullFailed
                              - Unschedulable
                              - NodeLost
                              - Evicted
                              - ClientFailed
                              - LaunchFailed
                              - AccessDenied
                              - Unreachable
                              - Misconfigured
                            type: string
                          setAside:
                            description: True if the sweep no longer uses the node. Otherwise it uses the node when no other is free.
                            type: boolean
                        required:
                          - message
                          - node
                          - reason
                          - setAside
                        type: object
                      type: array
                  type: object
                nodesSetAside:
                  description: "Nodes that this sweep no longer uses, because a GPU there failed or was not released, or because trials repeatedly failed to start there."
                  items:
                    type: string
                  type: array
                observedGeneration:
                  description: The generation of the spec that this status describes.
                  format: int64
                  nullable: true
                  type: integer
                phase:
                  description: "`Succeeded` means that the sweep has finished, and each variant has a trial that succeeded."
                  enum:
                    - Pending
                    - Running
                    - Suspended
                    - Succeeded
                    - Failed
                  type: string
                progress:
                  default: ""
                  description: "The finished trials out of all trials, such as `3/6`."
                  type: string
                recommendations:
                  description: The best candidate so far for each variant and scenario.
                  items:
                    description: "What to deploy for one variant and scenario, and how sure that is."
                    properties:
                      api:
                        description: "The scenario's API."
                        enum:
                          - chat
                          - completions
                          - embeddings
                          - video
                          - images
                          - command
                        type: string
                      candidate:
                        description: The best candidate.
                        type: string
                      caveats:
                        description: What to know before you act on this recommendation.
                        items:
                          type: string
                        type: array
                      costPerMillionTokens:
                        description: "The cost of a million output tokens, or for embeddings input tokens, at `pricePerGpuHour`."
                        format: double
                        nullable: true
                        type: number
                      costPerRequest:
                        description: "The cost of one successful request, at `pricePerGpuHour`."
                        format: double
                        nullable: true
                        type: number
                      excluded:
                        description: "Every candidate that was not ranked, with the reason."
                        items:
                          description: A candidate that has no place in a ranking.
                          properties:
                            candidate:
                              description: "The candidate's name."
                              type: string
                            message:
                              description: What happened.
                              type: string
                            reason:
                              description: "The reason for its failure, such as `OutOfMemory`, or one of `QualityTooLow`, `QualityNotChecked`, `NotConfirmed`, `SloMissed`, `NoValidPoint`, `FailedInSomeRepeats`, `NoEnergyReading`, `NotMeasured`, `Skipped` and `NotFinished`."
                              type: string
                          required:
                            - candidate
                            - message
                            - reason
                          type: object
                        type: array
                      frontier:
                        description: "The best trade-offs: each candidate and load that no other beats in both latency and throughput per GPU, or throughput for the money if variants are ranked at prices of their own. The lowest latency comes first."
                        items:
                          description: "A candidate at one load, averaged over its repeats."
                          properties:
                            candidate:
                              description: "The candidate's name."
                              type: string
                            latencyMs:
                              description: "The median latency of a request, in milliseconds."
                              format: double
                              type: number
                            load:
                              description: The load.
                              properties:
                                concurrency:
                                  description: The number of requests in flight.
                                  format: uint32
                                  minimum: 0
                                  nullable: true
                                  type: integer
                                rate:
                                  description: Requests per second.
                                  format: double
                                  nullable: true
                                  type: number
                                traceSpeed:
                                  description: How many times faster than recorded a trace was replayed.
                                  format: double
                                  nullable: true
                                  type: number
                              type: object
                            throughputPerGpu:
                              description: "Output tokens per second per GPU for text, and requests per second per GPU otherwise."
                              format: double
                              type: number
                          required:
                            - candidate
                            - latencyMs
                            - load
                            - throughputPerGpu
                          type: object
                        type: array
                      goodputPerSecond:
                        description: "Requests per second that met the SLO, averaged in the same way as `requestsPerSecond`."
                        format: double
                        nullable: true
                        type: number
                      inputTokensPerSecond:
                        description: "For embeddings: the tokens of those inputs, per second."
                        format: double
                        nullable: true
                        type: number
                      inputsPerSecond:
                        description: "For embeddings: inputs per second, averaged in the same way."
                        format: double
                        nullable: true
                        type: number
                      interval:
                        description: The 95% confidence interval of the score. It is absent if too little was measured.
                        nullable: true
                        properties:
                          basis:
                            description: "`withinRun` covers the variation during one run of the servers. `acrossRestarts` also covers that between one start and the next."
                            enum:
                              - withinRun
                              - acrossRestarts
                            type: string
                          high:
                            description: The upper end of the interval.
                            format: double
                            type: number
                          low:
                            description: The lower end of the interval.
                            format: double
                            type: number
                        required:
                          - basis
                          - high
                          - low
                        type: object
                      layout:
                        description: "The name of that candidate's layout."
                        type: string
                      load:
                        description: The load at which that candidate did best.
                        properties:
                          concurrency:
                            description: The number of requests in flight.
                            format: uint32
                            minimum: 0
                            nullable: true
                            type: integer
                          rate:
                            description: Requests per second.
                            format: double
                            nullable: true
                            type: number
                          traceSpeed:
                            description: How many times faster than recorded a trace was replayed.
                            format: double
                            nullable: true
                            type: number
                        type: object
                      margin:
                        description: "The lead over the runner-up, as a fraction of the runner-up's score. It is negative if the runner-up scored more, but costs more at `targetRate`."
                        format: double
                        nullable: true
                        type: number
                      message:
                        description: "The answer in words: what to deploy, on how many GPUs, at what cost, and how sure that is."
                        type: string
                      outputTokensPerSecond:
                        description: "Output tokens per second, averaged in the same way as `requestsPerSecond`."
                        format: double
                        nullable: true
                        type: number
                      rankedBy:
                        default: gpu
                        description: What the candidates were ranked by.
                        enum:
                          - gpu
                          - energy
                          - cost
                        type: string
                      requestsPerSecond:
                        description: "Successful requests per second over all replicas, averaged over the repeats. It comes from the points' steady parts, if they have them."
                        format: double
                        type: number
                      runnerUp:
                        description: The second best candidate.
                        nullable: true
                        type: string
                      scenario:
                        description: The scenario that this is the answer for.
                        type: string
                      score:
                        description: "Work per GPU-second, per joule or per unit of money, as `rankedBy` says. With an SLO, work is the requests that met it. Otherwise it is output tokens for text, inputs for embeddings, and requests for other APIs."
                        format: double
                        nullable: true
                        type: number
                      simulated:
                        description: True if the figures come from the simulated engine.
                        type: boolean
                      sizing:
                        description: "With `objective.targetRate`: how many replicas of that candidate to deploy."
                        nullable: true
                        properties:
                          concurrencyPerReplica:
                            description: The mean number of requests that each replica had in flight at that rate.
                            format: double
                            nullable: true
                            type: number
                          costPerHour:
                            description: "What those GPUs cost for an hour, at the variant's `pricePerGpuHour`."
                            format: double
                            nullable: true
                            type: number
                          costPerMillionTokens:
                            description: "The cost of a million output tokens at `targetRate`, so with the spare capacity paid for."
                            format: double
                            nullable: true
                            type: number
                          extrapolated:
                            description: True if that is more replicas than were measured together.
                            type: boolean
                          gpus:
                            description: "The GPUs, or cores, of all those replicas."
                            format: uint32
                            minimum: 0
                            type: integer
                          headroom:
                            description: "The spare capacity that was asked for, as a fraction of `targetRate`."
                            format: double
                            type: number
                          ratePerReplica:
                            description: "The requests per second that each replica was measured to carry, in the repeat where that was lowest."
                            format: double
                            type: number
                          replicas:
                            description: "How many replicas to deploy. A disaggregated layout counts as one, with both of its sides."
                            format: uint32
                            minimum: 0
                            type: integer
                          targetRate:
                            description: "The requests per second that it is sized for, without the headroom."
                            format: double
                            type: number
                        required:
                          - extrapolated
                          - gpus
                          - headroom
                          - ratePerReplica
                          - replicas
                          - targetRate
                        type: object
                      tiedWith:
                        description: "Candidates that are within `tieMargin` of the best, or within 10% and too close to tell apart from it."
                        items:
                          type: string
                        type: array
                      undecided:
                        description: "Candidates that scored over 10% less, but were measured too little to be ruled out."
                        items:
                          type: string
                        type: array
                      variant:
                        description: "The variant that this is the answer for. With `acrossVariants`, it is the best candidate's variant."
                        type: string
                    required:
                      - api
                      - candidate
                      - layout
                      - load
                      - requestsPerSecond
                      - scenario
                      - simulated
                      - tiedWith
                      - variant
                    type: object
                  type: array
                trials:
                  default:
                    failed: 0
                    skipped: 0
                    succeeded: 0
                    total: 0
                  description: "The trials of the current spec, counted by how they ended."
                  properties:
                    failed:
                      description: The number of trials that failed.
                      format: uint32
                      minimum: 0
                      type: integer
                    skipped:
                      description: "The number of trials that were left out because of earlier failures, early stop or the budget."
                      format: uint32
                      minimum: 0
                      type: integer
                    succeeded:
                      description: The number of trials that succeeded.
                      format: uint32
                      minimum: 0
                      type: integer
                    total:
                      description: "The number of planned trials. With `objective.tune`, it grows as the search goes on."
                      format: uint32
                      minimum: 0
                      type: integer
                  required:
                    - failed
                    - skipped
                    - succeeded
                    - total
                  type: object
                tuning:
                  description: "What `objective.tune` has tried and found so far."
                  nullable: true
                  properties:
                    candidates:
                      default: 0
                      description: "How many candidates the space holds, after `exclude`."
                      format: uint32
                      minimum: 0
                      type: integer
                    confirmed:
                      default: 0
                      description: How many of them have been measured at full size.
                      format: uint32
                      minimum: 0
                      type: integer
                    limitedByBudget:
                      description: "True if the search would have screened more candidates, had the budget allowed it."
                      type: boolean
                    pruned:
                      description: "The candidates that arithmetic rules out, which were not started."
                      items:
                        properties:
                          candidates:
                            description: How many candidates this rules out.
                            format: uint32
                            minimum: 0
                            type: integer
                          message:
                            description: "Which they are, and why they cannot run."
                            type: string
                        required:
                          - candidates
                          - message
                        type: object
                      type: array
                    searchedFor:
                      description: "Only from `gpusweep report` with another SLO or target rate: the objective that the search was for, in words. The scores in `searches` are for that one."
                      nullable: true
                      type: string
                    searches:
                      description: "One for each ranking that has a measurement, up to 32."
                      items:
                        description: The search for the best candidate of one ranking.
                        properties:
                          api:
                            description: "The scenario's API."
                            enum:
                              - chat
                              - completions
                              - embeddings
                              - video
                              - images
                              - command
                            type: string
                          effects:
                            description: "How much each axis matters, the most first. These are estimates from the screening trials, and not measurements."
                            items:
                              properties:
                                axis:
                                  description: "`layout`, `variant`, or a matrix flag or variable."
                                  type: string
                                best:
                                  description: "The leading candidate's value."
                                  type: string
                                estimatedLoss:
                                  description: "The share of the leading candidate's score that is estimated to be lost with `worst`."
                                  format: double
                                  type: number
                                worst:
                                  description: "The value that is estimated to do worst in its place, of those that a trial has measured."
                                  type: string
                              required:
                                - axis
                                - best
                                - estimatedLoss
                                - worst
                              type: object
                            type: array
                          progress:
                            description: "The first screening trial that had a score and each that beat all before it, and the same for the confirming trials, in the order in which they ended. The last 24 are kept."
                            items:
                              properties:
                                candidate:
                                  description: "The candidate's name."
                                  type: string
                                gpuHours:
                                  description: "What the sweep's finished trials had used when it ended."
                                  format: double
                                  type: number
                                score:
                                  description: "That trial's score, in the unit of the ranking's scores."
                                  format: double
                                  type: number
                                stage:
                                  description: The stage of the trial that measured it.
                                  enum:
                                    - screen
                                    - refine
                                    - confirm
                                  type: string
                              required:
                                - candidate
                                - gpuHours
                                - score
                                - stage
                              type: object
                            type: array
                          rankedBy:
                            description: "Whether a score is work per GPU-second, per joule or per unit of money."
                            enum:
                              - gpu
                              - energy
                              - cost
                            type: string
                          scenario:
                            description: "The scenario's name."
                            type: string
                          underSlo:
                            description: "True if work is the requests that met the SLO. Otherwise it is output tokens for text, inputs for embeddings, and requests for other APIs."
                            type: boolean
                          variant:
                            description: "The variant's name. It is absent where the variants compete with each other."
                            nullable: true
                            type: string
                        required:
                          - api
                          - progress
                          - rankedBy
                          - scenario
                          - underSlo
                        type: object
                      type: array
                    stage:
                      description: The stage of the trials that have yet to finish. It is absent once there are none.
                      enum:
                        - screen
                        - refine
                        - confirm
                        - ~
                      nullable: true
                      type: string
                    tried:
                      default: 0
                      description: How many of them have been started.
                      format: uint32
                      minimum: 0
                      type: integer
                    untried:
                      description: "The layouts, variants and matrix values that no trial has had."
                      items:
                        properties:
                          axis:
                            description: "`layout`, `variant`, or a matrix flag or variable."
                            type: string
                          count:
                            description: How many of its values no trial has had.
                            format: uint32
                            minimum: 0
                            type: integer
                          values:
                            description: The first 16 of them.
                            items:
                              type: string
                            type: array
                        required:
                          - axis
                          - count
                          - values
                        type: object
                      type: array
                  type: object
              required:
                - phase
              type: object
          required:
            - spec
          title: InferenceSweep
          type: object
      served: true
      storage: true
      subresources:
        status: {}
