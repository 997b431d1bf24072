# Written by `make generate` from the chart.
apiVersion: v1
kind: Namespace
metadata:
  name: gpusweep-system
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: gpusweep
  namespace: "gpusweep-system"
  labels:
    app.kubernetes.io/name: gpusweep
    app.kubernetes.io/instance: "gpusweep"
    app.kubernetes.io/version: "0.1.0"
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: gpusweep
      app.kubernetes.io/instance: "gpusweep"
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: gpusweep
  namespace: "gpusweep-system"
  labels:
    app.kubernetes.io/name: gpusweep
    app.kubernetes.io/instance: "gpusweep"
    app.kubernetes.io/version: "0.1.0"
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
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
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.progress
      name: Trials
      type: string
    - jsonPath: .status.trials.failed
      name: Failed
      type: integer
    - jsonPath: .status.best
      name: Best
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Starts each candidate layout of a model for real, loads its replicas,
          and ranks the candidates.
        properties:
          spec:
            description: Which servers to try on which GPUs, and the load to measure
              them under.
            properties:
              budget:
                description: Limits on the GPU time and the elapsed time of the whole
                  sweep.
                nullable: true
                properties:
                  gpuHours:
                    description: The limit on the GPUs that trials hold, multiplied
                      by the hours that they hold them.
                    format: double
                    maximum: 1000000000
                    minimum: 1e-06
                    nullable: true
                    type: number
                  wallTime:
                    description: The limit on the time during which any trial is running
                      or waiting for a node. Time spent suspended does not count.
                    maxLength: 32
                    nullable: true
                    pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                    type: string
                type: object
                x-kubernetes-validations:
                - message: set gpuHours, wallTime or both
                  rule: has(self.gpuHours) || has(self.wallTime)
              exclude:
                description: Candidates to leave out. An entry excludes those that
                  match all of its fields.
                items:
                  description: Candidates to leave out.
                  properties:
                    layout:
                      description: A layout's name.
                      nullable: true
                      type: string
                    matrix:
                      additionalProperties:
                        x-kubernetes-preserve-unknown-fields: true
                      description: 'Matrix values, by their flag or variable, such
                        as `{--max-num-seqs: 256}`.'
                      type: object
                    variant:
                      description: A variant's name.
                      nullable: true
                      type: string
                  type: object
                maxItems: 1024
                type: array
              gpus:
                description: How many GPUs each trial gets. A layout divides them
                  among replicas.
                format: uint32
                maximum: 4096
                minimum: 1
                type: integer
              layouts:
                description: 'The ways to divide the GPUs among replicas. Default:
                  one for each power of two that divides `gpus`, used as the TP, largest
                  first.'
                items:
                  description: One way to divide the GPUs among replicas.
                  properties:
                    args:
                      description: Arguments added for this layout, after `server.args`.
                      items:
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                    gpusPerReplica:
                      description: 'The GPUs of each replica. Set more than `tp` ×
                        `pp` if the engine uses the rest for another kind of parallelism.
                        Default: `tp` × `pp`.'
                      format: uint32
                      maximum: 4096
                      minimum: 1
                      nullable: true
                      type: integer
                    name:
                      description: 'The layout''s name in results. Default: made from
                        its numbers, such as `tp4x2` for two replicas at TP 4.'
                      maxLength: 63
                      minLength: 1
                      nullable: true
                      type: string
                    nodes:
                      description: 'How many nodes each replica spans. Each node runs
                        one server, with an equal share of the replica''s GPUs. Default:
                        1.'
                      format: uint32
                      maximum: 4096
                      minimum: 1
                      nullable: true
                      type: integer
                    pp:
                      description: 'Pipeline-parallel size. Default: 1.'
                      format: uint32
                      maximum: 4096
                      minimum: 1
                      nullable: true
                      type: integer
                    replicas:
                      description: 'How many replicas run together. Default: as many
                        as fit in `gpus`.'
                      format: uint32
                      maximum: 4096
                      minimum: 1
                      nullable: true
                      type: integer
                    tp:
                      description: 'Tensor-parallel size. Default: 1.'
                      format: uint32
                      maximum: 4096
                      minimum: 1
                      nullable: true
                      type: integer
                  type: object
                maxItems: 256
                type: array
              matrix:
                description: Server settings to try. Every combination of their values
                  is tried with every layout and variant.
                items:
                  description: A flag or an environment variable, and the values to
                    try.
                  properties:
                    env:
                      description: 'In place of `flag`: an environment variable, which
                        is set to each value in turn.'
                      maxLength: 128
                      minLength: 1
                      nullable: true
                      type: string
                    flag:
                      description: A command-line flag, which is passed with each
                        value in turn. `true` turns the flag on. `false` turns it
                        off, even if `server.args` or the engine's default has it
                        on.
                      maxLength: 128
                      minLength: 1
                      nullable: true
                      type: string
                    values:
                      description: The values to try, as text, numbers or booleans.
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
                description: 'How candidates are ranked: latency limits, the rate
                  search, prices and early stop.'
                nullable: true
                properties:
                  acrossVariants:
                    description: 'Ranks all variants together, so that each scenario
                      has one recommendation. Default: false.'
                    nullable: true
                    type: boolean
                  earlyStop:
                    description: 'Ends measurements early when their result is already
                      clear. Default: off.'
                    nullable: true
                    properties:
                      dropLosers:
                        description: 'Stops measuring a candidate once its figures
                          show that it can neither win nor tie. Default: false.'
                        nullable: true
                        type: boolean
                      precision:
                        description: 'Ends a point at a concurrency once its 95% interval
                          is within this fraction of its result, such as 0.02 for
                          ±2%. Default: off.'
                        format: double
                        maximum: 1
                        minimum: 0.0001
                        nullable: true
                        type: number
                    type: object
                    x-kubernetes-validations:
                    - message: set precision, dropLosers or both
                      rule: has(self.precision) || has(self.dropLosers)
                  pricePerGpuHour:
                    description: The price of one GPU for an hour, in any currency.
                      It adds costs to the results.
                    format: double
                    maximum: 1000000000
                    minimum: 1e-06
                    nullable: true
                    type: number
                  rankBy:
                    description: 'Whether candidates are ranked by their work per
                      GPU (`gpu`), per joule (`energy`) or per unit of money (`cost`).
                      Default: `gpu`.'
                    enum:
                    - gpu
                    - energy
                    - cost
                    - null
                    nullable: true
                    type: string
                  search:
                    description: Makes each trial search for the highest request rate
                      that meets `slo`. Write `{}` for the defaults. A scenario that
                      lists its own loads keeps them.
                    nullable: true
                    properties:
                      maxRate:
                        description: 'The highest rate to try, in requests per second
                          over all replicas. Default: no limit.'
                        format: double
                        maximum: 1000000
                        minimum: 1e-05
                        nullable: true
                        type: number
                      minRate:
                        description: 'The lowest rate to try, in requests per second
                          over all replicas. Default: one so low that requests hardly
                          overlap.'
                        format: double
                        maximum: 1000000
                        minimum: 1e-05
                        nullable: true
                        type: number
                      precision:
                        description: 'The search ends when a rate that failed is within
                          this fraction of a rate that passed. Default: 0.05.'
                        format: double
                        maximum: 1
                        minimum: 0.005
                        nullable: true
                        type: number
                    type: object
                    x-kubernetes-validations:
                    - message: minRate is more than maxRate
                      rule: '!has(self.minRate) || !has(self.maxRate) || self.minRate
                        <= self.maxRate'
                  slo:
                    description: Latency limits for each request. With them, candidates
                      are ranked by goodput, which is the requests per second that
                      met every limit.
                    nullable: true
                    properties:
                      attainment:
                        description: 'The fraction of requests that must meet every
                          limit. A failed request does not meet them. Default: 0.99.'
                        format: double
                        maximum: 1
                        minimum: 0
                        nullable: true
                        type: number
                      latency:
                        description: The longest acceptable time for the whole request.
                        maxLength: 32
                        nullable: true
                        pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                        type: string
                      tpot:
                        description: The longest acceptable time per output token,
                          such as `50ms`. Text only.
                        maxLength: 32
                        nullable: true
                        pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                        type: string
                      ttft:
                        description: The longest acceptable time to the first token,
                          such as `500ms`. Text only.
                        maxLength: 32
                        nullable: true
                        pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                        type: string
                    type: object
                    x-kubernetes-validations:
                    - message: set at least one of ttft, tpot and latency
                      rule: has(self.ttft) || has(self.tpot) || has(self.latency)
                  tieMargin:
                    description: 'A candidate whose score is within this fraction
                      of the best is always reported as tied with it. Default: 0.02.'
                    format: double
                    maximum: 1
                    minimum: 0
                    nullable: true
                    type: number
                type: object
                x-kubernetes-validations:
                - message: search needs an slo to search for
                  rule: '!has(self.search) || has(self.slo)'
                - message: 'rankBy: cost needs pricePerGpuHour'
                  rule: '!has(self.rankBy) || self.rankBy != ''cost'' || has(self.pricePerGpuHour)'
              output:
                description: Where pods store whole logs and request records. `gpusweep
                  run` uses `--out` instead.
                nullable: true
                properties:
                  volume:
                    description: 'A pod volume without its name, such as `{persistentVolumeClaim:
                      {claimName: sweeps}}`. Server logs go to `logs/TRIAL/` on it,
                      and request records to `requests/TRIAL/`.'
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                required:
                - volume
                type: object
              parallelism:
                default: 1
                description: How many trials may run at once, each on `gpus` GPUs
                  of its own.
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
                description: How a trial gets its nodes. `gpusweep run` ignores this.
                properties:
                  gpusPerNode:
                    description: 'How many GPUs a node has, which decides how replicas
                      are spread over nodes. Default: the size of the largest node
                      that the pods may use. If there is none, the trial asks for
                      one node that holds it all.'
                    format: uint32
                    maximum: 4096
                    minimum: 1
                    nullable: true
                    type: integer
                  partialTimeout:
                    default: 10m
                    description: How long a trial may hold some of its nodes while
                      it waits for the rest. It then releases them and starts again.
                    maxLength: 32
                    pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                    type: string
                  scout:
                    default: true
                    description: Finds each node with a scout, which is a short-lived
                      pod that requests as much as all the servers for that node together.
                      Turn this off if you use a gang scheduler.
                    type: boolean
                  shareNodes:
                    default: false
                    description: Lets trials run on the same node if they fit. They
                      then share its CPU, memory bandwidth and power. Both trials'
                      sweeps must allow it.
                    type: boolean
                  timeout:
                    default: 1h
                    description: How long a trial may wait for its nodes and its image.
                      Time spent behind other trials does not count, up to 48 hours.
                    maxLength: 32
                    pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                    type: string
                type: object
              repeats:
                default: 1
                description: How many times each candidate is started and measured.
                  Every candidate runs once before any runs again.
                format: uint32
                maximum: 10000
                minimum: 1
                type: integer
              resource:
                default: nvidia.com/gpu
                description: The Kubernetes resource that counts as a GPU. Any extended
                  resource works, and `cpu` uses CPU cores in place of GPUs.
                maxLength: 253
                minLength: 1
                type: string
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
                description: How to start, check and stop one replica.
                properties:
                  args:
                    description: Arguments added to the command.
                    items:
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                  command:
                    description: Replaces the preset's whole command. Variables such
                      as `$(SWEEP_TP)` are expanded. It does not run in a shell.
                    items:
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                  engine:
                    default: custom
                    description: The engine, whose preset builds the server's command.
                      With `custom`, you must set `command`.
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
                    description: Environment variables, written as for a container.
                      `gpusweep run` reads a `valueFrom` variable from its own environment.
                    items:
                      description: EnvVar represents an environment variable present
                        in a Container.
                      properties:
                        name:
                          description: Name of the environment variable. Must be a
                            C_IDENTIFIER.
                          type: string
                        value:
                          description: 'Variable references $(VAR_NAME) are expanded
                            using the previously defined environment variables in
                            the container and any service environment variables. If
                            a variable cannot be resolved, the reference in the input
                            string will be unchanged. Double $$ are reduced to a single
                            $, which allows for escaping the $(VAR_NAME) syntax: i.e.
                            "$$(VAR_NAME)" will produce the string literal "$(VAR_NAME)".
                            Escaped references will never be expanded, regardless
                            of whether the variable exists or not. Defaults to "".'
                          type: string
                        valueFrom:
                          description: Source for the environment variable's value.
                            Cannot be used if value is not empty.
                          properties:
                            configMapKeyRef:
                              description: Selects a key of a ConfigMap.
                              properties:
                                key:
                                  description: The key to select.
                                  type: string
                                name:
                                  description: 'Name of the referent. This field is
                                    effectively required, but due to backwards compatibility
                                    is allowed to be empty. Instances of this type
                                    with an empty value here are almost certainly
                                    wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names'
                                  type: string
                                optional:
                                  description: Specify whether the ConfigMap or its
                                    key must be defined
                                  type: boolean
                              required:
                              - key
                              - name
                              type: object
                            fieldRef:
                              description: 'Selects a field of the pod: supports metadata.name,
                                metadata.namespace, `metadata.labels[''<KEY>'']`,
                                `metadata.annotations[''<KEY>'']`, spec.nodeName,
                                spec.serviceAccountName, status.hostIP, status.podIP,
                                status.podIPs.'
                              properties:
                                apiVersion:
                                  description: Version of the schema the FieldPath
                                    is written in terms of, defaults to "v1".
                                  type: string
                                fieldPath:
                                  description: Path of the field to select in the
                                    specified API version.
                                  type: string
                              required:
                              - fieldPath
                              type: object
                            resourceFieldRef:
                              description: 'Selects a resource of the container: only
                                resources limits and requests (limits.cpu, limits.memory,
                                limits.ephemeral-storage, requests.cpu, requests.memory
                                and requests.ephemeral-storage) are currently supported.'
                              properties:
                                containerName:
                                  description: 'Container name: required for volumes,
                                    optional for env vars'
                                  type: string
                                divisor:
                                  description: Specifies the output format of the
                                    exposed resources, defaults to "1"
                                  nullable: true
                                  x-kubernetes-int-or-string: true
                                resource:
                                  description: 'Required: resource to select'
                                  type: string
                              required:
                              - resource
                              type: object
                            secretKeyRef:
                              description: Selects a key of a secret in the pod's
                                namespace
                              properties:
                                key:
                                  description: The key of the secret to select from.  Must
                                    be a valid secret key.
                                  type: string
                                name:
                                  description: 'Name of the referent. This field is
                                    effectively required, but due to backwards compatibility
                                    is allowed to be empty. Instances of this type
                                    with an empty value here are almost certainly
                                    wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names'
                                  type: string
                                optional:
                                  description: Specify whether the Secret or its key
                                    must be defined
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
                        description: The HTTP path that answers with a 2xx status
                          once the model is loaded.
                        maxLength: 1024
                        pattern: ^/
                        type: string
                      timeout:
                        default: 30m
                        description: How long a server may take to become healthy,
                          including the download of its model.
                        maxLength: 32
                        pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                        type: string
                    type: object
                  idleGpuMemory:
                    default: 512Mi
                    description: How much memory a GPU with no compute process may
                      have in use, and still count as free. Raise it for a GPU that
                      drives a display.
                    type: string
                  image:
                    description: The server's container image, which is used unmodified
                      and needs glibc 2.17 or newer. On a cluster, every engine except
                      `simulated` needs one.
                    nullable: true
                    type: string
                  model:
                    description: The model that the server loads, and that requests
                      name.
                    nullable: true
                    type: string
                  podTemplate:
                    description: A pod template that is merged into each server and
                      scout pod. Containers, volumes and variables are merged by name.
                      The main container is named `server`.
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  port:
                    default: 30010
                    description: The server's HTTP port. If replicas share a network,
                      as on one machine, each further replica uses a port 10 higher.
                    format: uint16
                    maximum: 65535
                    minimum: 1
                    type: integer
                  resourcesPerGpu:
                    additionalProperties:
                      x-kubernetes-preserve-unknown-fields: true
                    description: 'The resources to request for each GPU of a server''s
                      pod, such as `{cpu: 8, memory: 64Gi}`. The pod''s limits are
                      the same as its requests.'
                    type: object
                  stop:
                    default:
                      idleTimeout: 30m
                      interruptGrace: 2m
                      releaseTimeout: 1m
                      terminateGrace: 30s
                    description: The timeouts for stopping a server, which gets SIGINT,
                      then SIGTERM, then SIGKILL.
                    properties:
                      idleTimeout:
                        default: 30m
                        description: How long a server with no load keeps running
                          when it hears nothing from the operator. It then stops,
                          and its trial continues when an operator returns.
                        maxLength: 32
                        pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                        type: string
                      interruptGrace:
                        default: 2m
                        description: How long the server has to exit after SIGINT.
                          Its process group then gets SIGTERM.
                        maxLength: 32
                        pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                        type: string
                      releaseTimeout:
                        default: 1m
                        description: How long to wait for the GPUs' memory to be free,
                          both before a server starts and after it has exited.
                        maxLength: 32
                        pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                        type: string
                      terminateGrace:
                        default: 30s
                        description: How long the processes have to exit after SIGTERM.
                          Every remaining descendant then gets SIGKILL.
                        maxLength: 32
                        pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                        type: string
                    type: object
                type: object
              suspend:
                default: false
                description: Pauses the sweep. Running trials stop and keep their
                  finished points, and continue when this is false again.
                type: boolean
              variants:
                description: 'The things to serve, such as models or precisions. Each
                  is tried in every layout. Default: one, named `default`.'
                items:
                  description: 'One thing to serve: a model, a precision or an engine.'
                  properties:
                    args:
                      description: Arguments added after those of the server and the
                        layout.
                      items:
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                    command:
                      description: Replaces `server.command`.
                      items:
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                    engine:
                      description: Replaces `server.engine`.
                      enum:
                      - vllm
                      - sglang
                      - sglang-diffusion
                      - trtllm
                      - llama-cpp
                      - simulated
                      - custom
                      - null
                      nullable: true
                      type: string
                    env:
                      description: Environment variables added to `server.env`. They
                        replace any of the same name.
                      items:
                        description: EnvVar represents an environment variable present
                          in a Container.
                        properties:
                          name:
                            description: Name of the environment variable. Must be
                              a C_IDENTIFIER.
                            type: string
                          value:
                            description: 'Variable references $(VAR_NAME) are expanded
                              using the previously defined environment variables in
                              the container and any service environment variables.
                              If a variable cannot be resolved, the reference in the
                              input string will be unchanged. Double $$ are reduced
                              to a single $, which allows for escaping the $(VAR_NAME)
                              syntax: i.e. "$$(VAR_NAME)" will produce the string
                              literal "$(VAR_NAME)". Escaped references will never
                              be expanded, regardless of whether the variable exists
                              or not. Defaults to "".'
                            type: string
                          valueFrom:
                            description: Source for the environment variable's value.
                              Cannot be used if value is not empty.
                            properties:
                              configMapKeyRef:
                                description: Selects a key of a ConfigMap.
                                properties:
                                  key:
                                    description: The key to select.
                                    type: string
                                  name:
                                    description: 'Name of the referent. This field
                                      is effectively required, but due to backwards
                                      compatibility is allowed to be empty. Instances
                                      of this type with an empty value here are almost
                                      certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names'
                                    type: string
                                  optional:
                                    description: Specify whether the ConfigMap or
                                      its key must be defined
                                    type: boolean
                                required:
                                - key
                                - name
                                type: object
                              fieldRef:
                                description: 'Selects a field of the pod: supports
                                  metadata.name, metadata.namespace, `metadata.labels[''<KEY>'']`,
                                  `metadata.annotations[''<KEY>'']`, spec.nodeName,
                                  spec.serviceAccountName, status.hostIP, status.podIP,
                                  status.podIPs.'
                                properties:
                                  apiVersion:
                                    description: Version of the schema the FieldPath
                                      is written in terms of, defaults to "v1".
                                    type: string
                                  fieldPath:
                                    description: Path of the field to select in the
                                      specified API version.
                                    type: string
                                required:
                                - fieldPath
                                type: object
                              resourceFieldRef:
                                description: 'Selects a resource of the container:
                                  only resources limits and requests (limits.cpu,
                                  limits.memory, limits.ephemeral-storage, requests.cpu,
                                  requests.memory and requests.ephemeral-storage)
                                  are currently supported.'
                                properties:
                                  containerName:
                                    description: 'Container name: required for volumes,
                                      optional for env vars'
                                    type: string
                                  divisor:
                                    description: Specifies the output format of the
                                      exposed resources, defaults to "1"
                                    nullable: true
                                    x-kubernetes-int-or-string: true
                                  resource:
                                    description: 'Required: resource to select'
                                    type: string
                                required:
                                - resource
                                type: object
                              secretKeyRef:
                                description: Selects a key of a secret in the pod's
                                  namespace
                                properties:
                                  key:
                                    description: The key of the secret to select from.  Must
                                      be a valid secret key.
                                    type: string
                                  name:
                                    description: 'Name of the referent. This field
                                      is effectively required, but due to backwards
                                      compatibility is allowed to be empty. Instances
                                      of this type with an empty value here are almost
                                      certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names'
                                    type: string
                                  optional:
                                    description: Specify whether the Secret or its
                                      key must be defined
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
                      description: Replaces `server.image`.
                      nullable: true
                      type: string
                    matrix:
                      description: Matrix axes for this variant only. They replace
                        any axis of `spec.matrix` for the same flag or variable.
                      items:
                        description: A flag or an environment variable, and the values
                          to try.
                        properties:
                          env:
                            description: 'In place of `flag`: an environment variable,
                              which is set to each value in turn.'
                            maxLength: 128
                            minLength: 1
                            nullable: true
                            type: string
                          flag:
                            description: A command-line flag, which is passed with
                              each value in turn. `true` turns the flag on. `false`
                              turns it off, even if `server.args` or the engine's
                              default has it on.
                            maxLength: 128
                            minLength: 1
                            nullable: true
                            type: string
                          values:
                            description: The values to try, as text, numbers or booleans.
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
                      description: Replaces `server.model`.
                      nullable: true
                      type: string
                    name:
                      description: The variant's name in results.
                      maxLength: 63
                      minLength: 1
                      type: string
                    workload:
                      description: Fields that override those of `spec.workload` for
                        this variant.
                      nullable: true
                      properties:
                        api:
                          description: 'The API to call. Default: `chat`, or `video`
                            for the `sglang-diffusion` engine.'
                          enum:
                          - chat
                          - completions
                          - video
                          - images
                          - command
                          - null
                          nullable: true
                          type: string
                        apiKey:
                          description: Where to find the key that is sent as a bearer
                            token. The key never appears in results.
                          nullable: true
                          properties:
                            env:
                              description: The name of an environment variable of
                                the clients that holds the key.
                              minLength: 1
                              nullable: true
                              type: string
                            secretKeyRef:
                              description: The entry of a Secret that holds the key.
                                `gpusweep run` reads the variable `GPUSWEEP_API_KEY`
                                instead.
                              nullable: true
                              properties:
                                key:
                                  description: The key of the secret to select from.  Must
                                    be a valid secret key.
                                  type: string
                                name:
                                  description: 'Name of the referent. This field is
                                    effectively required, but due to backwards compatibility
                                    is allowed to be empty. Instances of this type
                                    with an empty value here are almost certainly
                                    wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names'
                                  type: string
                                optional:
                                  description: Specify whether the Secret or its key
                                    must be defined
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
                          description: 'Whether the requests of a `rate` arrive at
                            random times (`poisson`) or evenly spaced (`constant`).
                            Default: `poisson`.'
                          enum:
                          - poisson
                          - constant
                          - null
                          nullable: true
                          type: string
                        body:
                          description: Fields to merge into each request's JSON. A
                            null removes a field that gpusweep would send.
                          nullable: true
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        clients:
                          description: 'How many client processes share the load.
                            Each uses one core. Default: one for each replica, or
                            one in total with `leastOpen` routing.'
                          format: uint32
                          maximum: 4096
                          minimum: 1
                          nullable: true
                          type: integer
                        command:
                          description: 'For `api: command`: your benchmark program,
                            which runs once for each replica and point. Variables
                            such as `$(SWEEP_URL)` are expanded.'
                          items:
                            x-kubernetes-preserve-unknown-fields: true
                          minItems: 1
                          nullable: true
                          type: array
                        concurrency:
                          description: 'How many requests to keep in flight, over
                            all replicas. Each value is one point. Default: for text,
                            the concurrency ladder finds the best value; otherwise,
                            one for each replica.'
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
                          description: 'In place of `concurrency`: how many requests
                            to keep in flight on each replica.'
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
                          description: 'In place of synthetic prompts: the path of
                            a JSON Lines or ShareGPT file, where the clients run.'
                          minLength: 1
                          nullable: true
                          type: string
                        dialect:
                          description: 'How a video request is sent: `json` for SGLang,
                            `multipart` for vllm-omni. Default: `json`.'
                          enum:
                          - json
                          - multipart
                          - null
                          nullable: true
                          type: string
                        duration:
                          description: 'In place of `requests`: how long each point
                            keeps starting new requests. Those still in flight then
                            finish, and are counted.'
                          maxLength: 32
                          nullable: true
                          pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                          type: string
                        files:
                          description: Files to upload with each `multipart` video
                            request, or with each image request. Image requests then
                            go to `/v1/images/edits`.
                          items:
                            description: A file to upload.
                            properties:
                              field:
                                description: The name of the form field, such as `input_reference`
                                  or `image`.
                                minLength: 1
                                type: string
                              path:
                                description: The path of the file, where the clients
                                  run.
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
                          description: HTTP headers to send with each request. Put
                            secrets in `apiKey`, not here.
                          nullable: true
                          type: object
                        image:
                          description: 'For `api: command`: the image that contains
                            the program. Default: the server''s image.'
                          nullable: true
                          type: string
                        inputTokens:
                          description: 'The length of each synthetic prompt, in tokens:
                            a number, `{min, max}`, `{mean, stddev}`, or `{distribution:
                            lognormal, mean, stddev}`. Text only. Default: 1024.'
                          title: number or distribution
                          x-kubernetes-preserve-unknown-fields: true
                        maxFailedShare:
                          description: 'A point is not valid if more than this fraction
                            of its requests fail. Default: 0.01.'
                          format: double
                          maximum: 1
                          minimum: 0
                          nullable: true
                          type: number
                        outputTokens:
                          description: 'The length of each reply, in the same forms
                            as `inputTokens`. Text only. Default: the length of a
                            dataset''s recorded reply, or else 256.'
                          title: number or distribution
                          x-kubernetes-preserve-unknown-fields: true
                        podTemplate:
                          description: A pod template that is merged into each client
                            pod. The main container is named `client`.
                          nullable: true
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        pollInterval:
                          description: 'The time between polls of a video job. Its
                            latency is only known this precisely. Default: 1s.'
                          maxLength: 32
                          nullable: true
                          pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                          type: string
                        rate:
                          description: 'In place of `concurrency`: how many requests
                            to send per second over all replicas, however slowly the
                            server answers. Each value is one point.'
                          items:
                            format: double
                            maximum: 1000000
                            minimum: 1e-05
                            type: number
                          maxItems: 100
                          minItems: 1
                          nullable: true
                          type: array
                        requests:
                          description: 'How many requests each point measures, over
                            all replicas. If the concurrency ladder chooses the loads,
                            this is a minimum. Default: chosen from the variation
                            in lengths and the SLO, or the whole `trace`.'
                          format: uint32
                          maximum: 1000000000
                          minimum: 1
                          nullable: true
                          type: integer
                        reusePrompts:
                          description: 'Starts the dataset again when it runs out.
                            The server''s prefix cache may then serve the repeated
                            prompts. Default: false.'
                          nullable: true
                          type: boolean
                        routing:
                          description: '`equalShares` gives each replica the same
                            number of requests. `leastOpen` sends each request to
                            the replica with the fewest open ones. Default: `leastOpen`
                            for `rate` and `trace`, and otherwise `equalShares`.'
                          enum:
                          - equalShares
                          - leastOpen
                          - null
                          nullable: true
                          type: string
                        scenarios:
                          description: 'Named kinds of traffic, which are measured
                            one after another on the same servers. Each can override
                            the workload''s fields. Default: one, named `default`.'
                          items:
                            description: A named kind of traffic.
                            properties:
                              api:
                                description: 'The API to call. Default: `chat`, or
                                  `video` for the `sglang-diffusion` engine.'
                                enum:
                                - chat
                                - completions
                                - video
                                - images
                                - command
                                - null
                                nullable: true
                                type: string
                              arrival:
                                description: 'Whether the requests of a `rate` arrive
                                  at random times (`poisson`) or evenly spaced (`constant`).
                                  Default: `poisson`.'
                                enum:
                                - poisson
                                - constant
                                - null
                                nullable: true
                                type: string
                              body:
                                description: Fields to merge into each request's JSON.
                                  A null removes a field that gpusweep would send.
                                nullable: true
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              command:
                                description: 'For `api: command`: your benchmark program,
                                  which runs once for each replica and point. Variables
                                  such as `$(SWEEP_URL)` are expanded.'
                                items:
                                  x-kubernetes-preserve-unknown-fields: true
                                minItems: 1
                                nullable: true
                                type: array
                              concurrency:
                                description: 'How many requests to keep in flight,
                                  over all replicas. Each value is one point. Default:
                                  for text, the concurrency ladder finds the best
                                  value; otherwise, one for each replica.'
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
                                description: 'In place of `concurrency`: how many
                                  requests to keep in flight on each replica.'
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
                                description: 'In place of synthetic prompts: the path
                                  of a JSON Lines or ShareGPT file, where the clients
                                  run.'
                                minLength: 1
                                nullable: true
                                type: string
                              dialect:
                                description: 'How a video request is sent: `json`
                                  for SGLang, `multipart` for vllm-omni. Default:
                                  `json`.'
                                enum:
                                - json
                                - multipart
                                - null
                                nullable: true
                                type: string
                              duration:
                                description: 'In place of `requests`: how long each
                                  point keeps starting new requests. Those still in
                                  flight then finish, and are counted.'
                                maxLength: 32
                                nullable: true
                                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                                type: string
                              files:
                                description: Files to upload with each `multipart`
                                  video request, or with each image request. Image
                                  requests then go to `/v1/images/edits`.
                                items:
                                  description: A file to upload.
                                  properties:
                                    field:
                                      description: The name of the form field, such
                                        as `input_reference` or `image`.
                                      minLength: 1
                                      type: string
                                    path:
                                      description: The path of the file, where the
                                        clients run.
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
                                description: HTTP headers to send with each request.
                                  Put secrets in `apiKey`, not here.
                                nullable: true
                                type: object
                              inputTokens:
                                description: 'The length of each synthetic prompt,
                                  in tokens: a number, `{min, max}`, `{mean, stddev}`,
                                  or `{distribution: lognormal, mean, stddev}`. Text
                                  only. Default: 1024.'
                                title: number or distribution
                                x-kubernetes-preserve-unknown-fields: true
                              maxFailedShare:
                                description: 'A point is not valid if more than this
                                  fraction of its requests fail. Default: 0.01.'
                                format: double
                                maximum: 1
                                minimum: 0
                                nullable: true
                                type: number
                              name:
                                description: The scenario's name in results.
                                maxLength: 63
                                minLength: 1
                                type: string
                              outputTokens:
                                description: 'The length of each reply, in the same
                                  forms as `inputTokens`. Text only. Default: the
                                  length of a dataset''s recorded reply, or else 256.'
                                title: number or distribution
                                x-kubernetes-preserve-unknown-fields: true
                              pollInterval:
                                description: 'The time between polls of a video job.
                                  Its latency is only known this precisely. Default:
                                  1s.'
                                maxLength: 32
                                nullable: true
                                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                                type: string
                              rate:
                                description: 'In place of `concurrency`: how many
                                  requests to send per second over all replicas, however
                                  slowly the server answers. Each value is one point.'
                                items:
                                  format: double
                                  maximum: 1000000
                                  minimum: 1e-05
                                  type: number
                                maxItems: 100
                                minItems: 1
                                nullable: true
                                type: array
                              requests:
                                description: 'How many requests each point measures,
                                  over all replicas. If the concurrency ladder chooses
                                  the loads, this is a minimum. Default: chosen from
                                  the variation in lengths and the SLO, or the whole
                                  `trace`.'
                                format: uint32
                                maximum: 1000000000
                                minimum: 1
                                nullable: true
                                type: integer
                              reusePrompts:
                                description: 'Starts the dataset again when it runs
                                  out. The server''s prefix cache may then serve the
                                  repeated prompts. Default: false.'
                                nullable: true
                                type: boolean
                              routing:
                                description: '`equalShares` gives each replica the
                                  same number of requests. `leastOpen` sends each
                                  request to the replica with the fewest open ones.
                                  Default: `leastOpen` for `rate` and `trace`, and
                                  otherwise `equalShares`.'
                                enum:
                                - equalShares
                                - leastOpen
                                - null
                                nullable: true
                                type: string
                              seed:
                                description: 'The seed for random prompts, lengths,
                                  order and arrival times. Each repeat derives its
                                  own seed from it. Default: 0.'
                                format: uint32
                                maximum: 2147483647
                                minimum: 0
                                nullable: true
                                type: integer
                              sharedPrefix:
                                description: 'The fraction at the start of each synthetic
                                  prompt that is the same for the whole scenario,
                                  as a system prompt would be. Default: 0.'
                                format: double
                                maximum: 1
                                minimum: 0
                                nullable: true
                                type: number
                              stallTimeout:
                                description: 'The trial fails if a replica with open
                                  requests makes no progress for this long. Default:
                                  30m.'
                                maxLength: 32
                                nullable: true
                                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                                type: string
                              timeout:
                                description: 'How long one request may take. Default:
                                  2h.'
                                maxLength: 32
                                nullable: true
                                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                                type: string
                              tokenizer:
                                description: 'The path of a `tokenizer.json`, or of
                                  its folder, where the clients run. It gives synthetic
                                  prompts their exact length. Default: the server''s
                                  `/tokenize` route is used, or else its `usage`.'
                                minLength: 1
                                nullable: true
                                type: string
                              trace:
                                description: 'In place of `concurrency`: the path
                                  of a JSON Lines file of timestamped requests to
                                  replay, where the clients run.'
                                minLength: 1
                                nullable: true
                                type: string
                              traceSpeed:
                                description: 'How many times faster than recorded
                                  to replay the `trace`. Each value is one point.
                                  Default: 1.'
                                items:
                                  format: double
                                  maximum: 1000000
                                  minimum: 0.001
                                  type: number
                                maxItems: 100
                                minItems: 1
                                nullable: true
                                type: array
                              warmupRequests:
                                description: 'How many unmeasured requests each replica
                                  gets before a scenario''s first point. 0 turns off
                                  all warm-up, including that of each point. Default:
                                  1, or 0 for `api: command`.'
                                format: uint32
                                maximum: 100000
                                minimum: 0
                                nullable: true
                                type: integer
                            required:
                            - name
                            type: object
                            x-kubernetes-validations:
                            - message: set only one of concurrency, concurrencyPerReplica,
                                rate and trace
                              rule: '(has(self.concurrency) ? 1 : 0) + (has(self.concurrencyPerReplica)
                                ? 1 : 0) + (has(self.rate) ? 1 : 0) + (has(self.trace)
                                ? 1 : 0) <= 1'
                            - message: set only one of requests and duration
                              rule: '!(has(self.requests) && has(self.duration))'
                          maxItems: 64
                          type: array
                        seed:
                          description: 'The seed for random prompts, lengths, order
                            and arrival times. Each repeat derives its own seed from
                            it. Default: 0.'
                          format: uint32
                          maximum: 2147483647
                          minimum: 0
                          nullable: true
                          type: integer
                        sharedPrefix:
                          description: 'The fraction at the start of each synthetic
                            prompt that is the same for the whole scenario, as a system
                            prompt would be. Default: 0.'
                          format: double
                          maximum: 1
                          minimum: 0
                          nullable: true
                          type: number
                        stallTimeout:
                          description: 'The trial fails if a replica with open requests
                            makes no progress for this long. Default: 30m.'
                          maxLength: 32
                          nullable: true
                          pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                          type: string
                        timeout:
                          description: 'How long one request may take. Default: 2h.'
                          maxLength: 32
                          nullable: true
                          pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                          type: string
                        tokenizer:
                          description: 'The path of a `tokenizer.json`, or of its
                            folder, where the clients run. It gives synthetic prompts
                            their exact length. Default: the server''s `/tokenize`
                            route is used, or else its `usage`.'
                          minLength: 1
                          nullable: true
                          type: string
                        trace:
                          description: 'In place of `concurrency`: the path of a JSON
                            Lines file of timestamped requests to replay, where the
                            clients run.'
                          minLength: 1
                          nullable: true
                          type: string
                        traceSpeed:
                          description: 'How many times faster than recorded to replay
                            the `trace`. Each value is one point. Default: 1.'
                          items:
                            format: double
                            maximum: 1000000
                            minimum: 0.001
                            type: number
                          maxItems: 100
                          minItems: 1
                          nullable: true
                          type: array
                        warmupRequests:
                          description: 'How many unmeasured requests each replica
                            gets before a scenario''s first point. 0 turns off all
                            warm-up, including that of each point. Default: 1, or
                            0 for `api: command`.'
                          format: uint32
                          maximum: 100000
                          minimum: 0
                          nullable: true
                          type: integer
                      type: object
                      x-kubernetes-validations:
                      - message: set only one of concurrency, concurrencyPerReplica,
                          rate and trace
                        rule: '(has(self.concurrency) ? 1 : 0) + (has(self.concurrencyPerReplica)
                          ? 1 : 0) + (has(self.rate) ? 1 : 0) + (has(self.trace) ?
                          1 : 0) <= 1'
                      - message: set only one of requests and duration
                        rule: '!(has(self.requests) && has(self.duration))'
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
                    description: 'The API to call. Default: `chat`, or `video` for
                      the `sglang-diffusion` engine.'
                    enum:
                    - chat
                    - completions
                    - video
                    - images
                    - command
                    - null
                    nullable: true
                    type: string
                  apiKey:
                    description: Where to find the key that is sent as a bearer token.
                      The key never appears in results.
                    nullable: true
                    properties:
                      env:
                        description: The name of an environment variable of the clients
                          that holds the key.
                        minLength: 1
                        nullable: true
                        type: string
                      secretKeyRef:
                        description: The entry of a Secret that holds the key. `gpusweep
                          run` reads the variable `GPUSWEEP_API_KEY` instead.
                        nullable: true
                        properties:
                          key:
                            description: The key of the secret to select from.  Must
                              be a valid secret key.
                            type: string
                          name:
                            description: 'Name of the referent. This field is effectively
                              required, but due to backwards compatibility is allowed
                              to be empty. Instances of this type with an empty value
                              here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names'
                            type: string
                          optional:
                            description: Specify whether the Secret or its key must
                              be defined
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
                    description: 'Whether the requests of a `rate` arrive at random
                      times (`poisson`) or evenly spaced (`constant`). Default: `poisson`.'
                    enum:
                    - poisson
                    - constant
                    - null
                    nullable: true
                    type: string
                  body:
                    description: Fields to merge into each request's JSON. A null
                      removes a field that gpusweep would send.
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  clients:
                    description: 'How many client processes share the load. Each uses
                      one core. Default: one for each replica, or one in total with
                      `leastOpen` routing.'
                    format: uint32
                    maximum: 4096
                    minimum: 1
                    nullable: true
                    type: integer
                  command:
                    description: 'For `api: command`: your benchmark program, which
                      runs once for each replica and point. Variables such as `$(SWEEP_URL)`
                      are expanded.'
                    items:
                      x-kubernetes-preserve-unknown-fields: true
                    minItems: 1
                    nullable: true
                    type: array
                  concurrency:
                    description: 'How many requests to keep in flight, over all replicas.
                      Each value is one point. Default: for text, the concurrency
                      ladder finds the best value; otherwise, one for each replica.'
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
                    description: 'In place of `concurrency`: how many requests to
                      keep in flight on each replica.'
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
                    description: 'In place of synthetic prompts: the path of a JSON
                      Lines or ShareGPT file, where the clients run.'
                    minLength: 1
                    nullable: true
                    type: string
                  dialect:
                    description: 'How a video request is sent: `json` for SGLang,
                      `multipart` for vllm-omni. Default: `json`.'
                    enum:
                    - json
                    - multipart
                    - null
                    nullable: true
                    type: string
                  duration:
                    description: 'In place of `requests`: how long each point keeps
                      starting new requests. Those still in flight then finish, and
                      are counted.'
                    maxLength: 32
                    nullable: true
                    pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                    type: string
                  files:
                    description: Files to upload with each `multipart` video request,
                      or with each image request. Image requests then go to `/v1/images/edits`.
                    items:
                      description: A file to upload.
                      properties:
                        field:
                          description: The name of the form field, such as `input_reference`
                            or `image`.
                          minLength: 1
                          type: string
                        path:
                          description: The path of the file, where the clients run.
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
                    description: HTTP headers to send with each request. Put secrets
                      in `apiKey`, not here.
                    nullable: true
                    type: object
                  image:
                    description: 'For `api: command`: the image that contains the
                      program. Default: the server''s image.'
                    nullable: true
                    type: string
                  inputTokens:
                    description: 'The length of each synthetic prompt, in tokens:
                      a number, `{min, max}`, `{mean, stddev}`, or `{distribution:
                      lognormal, mean, stddev}`. Text only. Default: 1024.'
                    title: number or distribution
                    x-kubernetes-preserve-unknown-fields: true
                  maxFailedShare:
                    description: 'A point is not valid if more than this fraction
                      of its requests fail. Default: 0.01.'
                    format: double
                    maximum: 1
                    minimum: 0
                    nullable: true
                    type: number
                  outputTokens:
                    description: 'The length of each reply, in the same forms as `inputTokens`.
                      Text only. Default: the length of a dataset''s recorded reply,
                      or else 256.'
                    title: number or distribution
                    x-kubernetes-preserve-unknown-fields: true
                  podTemplate:
                    description: A pod template that is merged into each client pod.
                      The main container is named `client`.
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  pollInterval:
                    description: 'The time between polls of a video job. Its latency
                      is only known this precisely. Default: 1s.'
                    maxLength: 32
                    nullable: true
                    pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                    type: string
                  rate:
                    description: 'In place of `concurrency`: how many requests to
                      send per second over all replicas, however slowly the server
                      answers. Each value is one point.'
                    items:
                      format: double
                      maximum: 1000000
                      minimum: 1e-05
                      type: number
                    maxItems: 100
                    minItems: 1
                    nullable: true
                    type: array
                  requests:
                    description: 'How many requests each point measures, over all
                      replicas. If the concurrency ladder chooses the loads, this
                      is a minimum. Default: chosen from the variation in lengths
                      and the SLO, or the whole `trace`.'
                    format: uint32
                    maximum: 1000000000
                    minimum: 1
                    nullable: true
                    type: integer
                  reusePrompts:
                    description: 'Starts the dataset again when it runs out. The server''s
                      prefix cache may then serve the repeated prompts. Default: false.'
                    nullable: true
                    type: boolean
                  routing:
                    description: '`equalShares` gives each replica the same number
                      of requests. `leastOpen` sends each request to the replica with
                      the fewest open ones. Default: `leastOpen` for `rate` and `trace`,
                      and otherwise `equalShares`.'
                    enum:
                    - equalShares
                    - leastOpen
                    - null
                    nullable: true
                    type: string
                  scenarios:
                    description: 'Named kinds of traffic, which are measured one after
                      another on the same servers. Each can override the workload''s
                      fields. Default: one, named `default`.'
                    items:
                      description: A named kind of traffic.
                      properties:
                        api:
                          description: 'The API to call. Default: `chat`, or `video`
                            for the `sglang-diffusion` engine.'
                          enum:
                          - chat
                          - completions
                          - video
                          - images
                          - command
                          - null
                          nullable: true
                          type: string
                        arrival:
                          description: 'Whether the requests of a `rate` arrive at
                            random times (`poisson`) or evenly spaced (`constant`).
                            Default: `poisson`.'
                          enum:
                          - poisson
                          - constant
                          - null
                          nullable: true
                          type: string
                        body:
                          description: Fields to merge into each request's JSON. A
                            null removes a field that gpusweep would send.
                          nullable: true
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        command:
                          description: 'For `api: command`: your benchmark program,
                            which runs once for each replica and point. Variables
                            such as `$(SWEEP_URL)` are expanded.'
                          items:
                            x-kubernetes-preserve-unknown-fields: true
                          minItems: 1
                          nullable: true
                          type: array
                        concurrency:
                          description: 'How many requests to keep in flight, over
                            all replicas. Each value is one point. Default: for text,
                            the concurrency ladder finds the best value; otherwise,
                            one for each replica.'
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
                          description: 'In place of `concurrency`: how many requests
                            to keep in flight on each replica.'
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
                          description: 'In place of synthetic prompts: the path of
                            a JSON Lines or ShareGPT file, where the clients run.'
                          minLength: 1
                          nullable: true
                          type: string
                        dialect:
                          description: 'How a video request is sent: `json` for SGLang,
                            `multipart` for vllm-omni. Default: `json`.'
                          enum:
                          - json
                          - multipart
                          - null
                          nullable: true
                          type: string
                        duration:
                          description: 'In place of `requests`: how long each point
                            keeps starting new requests. Those still in flight then
                            finish, and are counted.'
                          maxLength: 32
                          nullable: true
                          pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                          type: string
                        files:
                          description: Files to upload with each `multipart` video
                            request, or with each image request. Image requests then
                            go to `/v1/images/edits`.
                          items:
                            description: A file to upload.
                            properties:
                              field:
                                description: The name of the form field, such as `input_reference`
                                  or `image`.
                                minLength: 1
                                type: string
                              path:
                                description: The path of the file, where the clients
                                  run.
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
                          description: HTTP headers to send with each request. Put
                            secrets in `apiKey`, not here.
                          nullable: true
                          type: object
                        inputTokens:
                          description: 'The length of each synthetic prompt, in tokens:
                            a number, `{min, max}`, `{mean, stddev}`, or `{distribution:
                            lognormal, mean, stddev}`. Text only. Default: 1024.'
                          title: number or distribution
                          x-kubernetes-preserve-unknown-fields: true
                        maxFailedShare:
                          description: 'A point is not valid if more than this fraction
                            of its requests fail. Default: 0.01.'
                          format: double
                          maximum: 1
                          minimum: 0
                          nullable: true
                          type: number
                        name:
                          description: The scenario's name in results.
                          maxLength: 63
                          minLength: 1
                          type: string
                        outputTokens:
                          description: 'The length of each reply, in the same forms
                            as `inputTokens`. Text only. Default: the length of a
                            dataset''s recorded reply, or else 256.'
                          title: number or distribution
                          x-kubernetes-preserve-unknown-fields: true
                        pollInterval:
                          description: 'The time between polls of a video job. Its
                            latency is only known this precisely. Default: 1s.'
                          maxLength: 32
                          nullable: true
                          pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                          type: string
                        rate:
                          description: 'In place of `concurrency`: how many requests
                            to send per second over all replicas, however slowly the
                            server answers. Each value is one point.'
                          items:
                            format: double
                            maximum: 1000000
                            minimum: 1e-05
                            type: number
                          maxItems: 100
                          minItems: 1
                          nullable: true
                          type: array
                        requests:
                          description: 'How many requests each point measures, over
                            all replicas. If the concurrency ladder chooses the loads,
                            this is a minimum. Default: chosen from the variation
                            in lengths and the SLO, or the whole `trace`.'
                          format: uint32
                          maximum: 1000000000
                          minimum: 1
                          nullable: true
                          type: integer
                        reusePrompts:
                          description: 'Starts the dataset again when it runs out.
                            The server''s prefix cache may then serve the repeated
                            prompts. Default: false.'
                          nullable: true
                          type: boolean
                        routing:
                          description: '`equalShares` gives each replica the same
                            number of requests. `leastOpen` sends each request to
                            the replica with the fewest open ones. Default: `leastOpen`
                            for `rate` and `trace`, and otherwise `equalShares`.'
                          enum:
                          - equalShares
                          - leastOpen
                          - null
                          nullable: true
                          type: string
                        seed:
                          description: 'The seed for random prompts, lengths, order
                            and arrival times. Each repeat derives its own seed from
                            it. Default: 0.'
                          format: uint32
                          maximum: 2147483647
                          minimum: 0
                          nullable: true
                          type: integer
                        sharedPrefix:
                          description: 'The fraction at the start of each synthetic
                            prompt that is the same for the whole scenario, as a system
                            prompt would be. Default: 0.'
                          format: double
                          maximum: 1
                          minimum: 0
                          nullable: true
                          type: number
                        stallTimeout:
                          description: 'The trial fails if a replica with open requests
                            makes no progress for this long. Default: 30m.'
                          maxLength: 32
                          nullable: true
                          pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                          type: string
                        timeout:
                          description: 'How long one request may take. Default: 2h.'
                          maxLength: 32
                          nullable: true
                          pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                          type: string
                        tokenizer:
                          description: 'The path of a `tokenizer.json`, or of its
                            folder, where the clients run. It gives synthetic prompts
                            their exact length. Default: the server''s `/tokenize`
                            route is used, or else its `usage`.'
                          minLength: 1
                          nullable: true
                          type: string
                        trace:
                          description: 'In place of `concurrency`: the path of a JSON
                            Lines file of timestamped requests to replay, where the
                            clients run.'
                          minLength: 1
                          nullable: true
                          type: string
                        traceSpeed:
                          description: 'How many times faster than recorded to replay
                            the `trace`. Each value is one point. Default: 1.'
                          items:
                            format: double
                            maximum: 1000000
                            minimum: 0.001
                            type: number
                          maxItems: 100
                          minItems: 1
                          nullable: true
                          type: array
                        warmupRequests:
                          description: 'How many unmeasured requests each replica
                            gets before a scenario''s first point. 0 turns off all
                            warm-up, including that of each point. Default: 1, or
                            0 for `api: command`.'
                          format: uint32
                          maximum: 100000
                          minimum: 0
                          nullable: true
                          type: integer
                      required:
                      - name
                      type: object
                      x-kubernetes-validations:
                      - message: set only one of concurrency, concurrencyPerReplica,
                          rate and trace
                        rule: '(has(self.concurrency) ? 1 : 0) + (has(self.concurrencyPerReplica)
                          ? 1 : 0) + (has(self.rate) ? 1 : 0) + (has(self.trace) ?
                          1 : 0) <= 1'
                      - message: set only one of requests and duration
                        rule: '!(has(self.requests) && has(self.duration))'
                    maxItems: 64
                    type: array
                  seed:
                    description: 'The seed for random prompts, lengths, order and
                      arrival times. Each repeat derives its own seed from it. Default:
                      0.'
                    format: uint32
                    maximum: 2147483647
                    minimum: 0
                    nullable: true
                    type: integer
                  sharedPrefix:
                    description: 'The fraction at the start of each synthetic prompt
                      that is the same for the whole scenario, as a system prompt
                      would be. Default: 0.'
                    format: double
                    maximum: 1
                    minimum: 0
                    nullable: true
                    type: number
                  stallTimeout:
                    description: 'The trial fails if a replica with open requests
                      makes no progress for this long. Default: 30m.'
                    maxLength: 32
                    nullable: true
                    pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                    type: string
                  timeout:
                    description: 'How long one request may take. Default: 2h.'
                    maxLength: 32
                    nullable: true
                    pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                    type: string
                  tokenizer:
                    description: 'The path of a `tokenizer.json`, or of its folder,
                      where the clients run. It gives synthetic prompts their exact
                      length. Default: the server''s `/tokenize` route is used, or
                      else its `usage`.'
                    minLength: 1
                    nullable: true
                    type: string
                  trace:
                    description: 'In place of `concurrency`: the path of a JSON Lines
                      file of timestamped requests to replay, where the clients run.'
                    minLength: 1
                    nullable: true
                    type: string
                  traceSpeed:
                    description: 'How many times faster than recorded to replay the
                      `trace`. Each value is one point. Default: 1.'
                    items:
                      format: double
                      maximum: 1000000
                      minimum: 0.001
                      type: number
                    maxItems: 100
                    minItems: 1
                    nullable: true
                    type: array
                  warmupRequests:
                    description: 'How many unmeasured requests each replica gets before
                      a scenario''s first point. 0 turns off all warm-up, including
                      that of each point. Default: 1, or 0 for `api: command`.'
                    format: uint32
                    maximum: 100000
                    minimum: 0
                    nullable: true
                    type: integer
                type: object
                x-kubernetes-validations:
                - message: set only one of concurrency, concurrencyPerReplica, rate
                    and trace
                  rule: '(has(self.concurrency) ? 1 : 0) + (has(self.concurrencyPerReplica)
                    ? 1 : 0) + (has(self.rate) ? 1 : 0) + (has(self.trace) ? 1 : 0)
                    <= 1'
                - message: set only one of requests and duration
                  rule: '!(has(self.requests) && has(self.duration))'
            required:
            - gpus
            type: object
            x-kubernetes-validations:
            - fieldPath: .layouts
              message: a layout's tp is more than spec.gpus
              rule: '!has(self.layouts) || self.layouts.all(l, !has(l.tp) || l.tp
                <= self.gpus)'
          status:
            description: Where a sweep stands, and its answer.
            nullable: true
            properties:
              best:
                description: The recommended candidates so far, as `kubectl get` shows
                  them.
                nullable: true
                type: string
              conditions:
                description: '`Complete`, `Failed` and `Suspended`, as on a Job, and
                  `Finished`, which is true once the sweep has succeeded or failed.'
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: lastTransitionTime is the last time the condition
                        transitioned from one status to another. This should be when
                        the underlying condition changed.  If that is not known, then
                        using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: message is a human readable message indicating
                        details about the transition. This may be an empty string.
                      type: string
                    observedGeneration:
                      description: observedGeneration represents the .metadata.generation
                        that the condition was set based upon. For instance, if .metadata.generation
                        is currently 12, but the .status.conditions[x].observedGeneration
                        is 9, the condition is out of date with respect to the current
                        state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: reason contains a programmatic identifier indicating
                        the reason for the condition's last transition. Producers
                        of specific condition types may define expected values and
                        meanings for this field, and whether the values are considered
                        a guaranteed API. The value should be a CamelCase string.
                        This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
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
                description: When the sweep should end, judged by its finished trials
                  and its budget.
                format: date-time
                nullable: true
                type: string
              gpuHours:
                description: What the sweep has used, up to each trial's latest change
                  of phase.
                nullable: true
                properties:
                  idle:
                    default: 0
                    description: 'The rest: pulling images, waiting for other pods,
                      between points, and points that a fault spoilt.'
                    format: double
                    type: number
                  loading:
                    default: 0
                    description: From starting the servers until all were healthy.
                    format: double
                    type: number
                  measuring:
                    default: 0
                    description: Serving the points that were stored.
                    format: double
                    type: number
                  stopping:
                    default: 0
                    description: In the stop ladder.
                    format: double
                    type: number
                  total:
                    default: 0
                    description: The sum of the others.
                    format: double
                    type: number
                  warmup:
                    default: 0
                    description: Serving the warm-up requests.
                    format: double
                    type: number
                type: object
              inputsChecked:
                description: The generation and retry request for which the workload's
                  files were last checked for changes.
                nullable: true
                type: string
              message:
                default: ""
                description: What the sweep is doing, or why it ended as it did.
                type: string
              nearestMisses:
                description: Each variant and scenario in which no candidate has met
                  the SLO.
                items:
                  description: A variant and scenario in which no candidate met the
                    SLO, and what came nearest.
                  properties:
                    attainment:
                      description: The share of its requests that met every limit.
                      format: double
                      type: number
                    candidate:
                      description: The candidate that came nearest.
                      type: string
                    excluded:
                      description: Every candidate, and why it did not compete.
                      items:
                        description: A candidate that has no place in a ranking.
                        properties:
                          candidate:
                            description: The candidate's name.
                            type: string
                          message:
                            description: What happened.
                            type: string
                          reason:
                            description: The reason of its failure, such as `OutOfMemory`,
                              or one of `SloMissed`, `NoValidPoint`, `FailedInSomeRepeats`,
                              `NoEnergyReading`, `NotMeasured`, `Skipped` and `NotFinished`.
                            type: string
                        required:
                        - candidate
                        - message
                        - reason
                        type: object
                      type: array
                    load:
                      description: The load at which it did.
                      properties:
                        concurrency:
                          description: Requests in flight.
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
                          description: How many times faster than recorded a trace
                            was replayed.
                          format: double
                          nullable: true
                          type: number
                      type: object
                    message:
                      description: The same in a sentence, with the limits that it
                        missed.
                      type: string
                    scenario:
                      description: The scenario.
                      type: string
                    variant:
                      description: The variant of the candidate that came nearest.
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
                description: The nodes that the sweep has, is waiting for, and has
                  had trouble with.
                nullable: true
                properties:
                  inUse:
                    default: []
                    description: Those that running trials have.
                    items:
                      type: string
                    type: array
                  pending:
                    default: []
                    description: The first trials that are waiting for nodes.
                    items:
                      properties:
                        message:
                          description: Why it does not have them, in the scheduler's
                            words.
                          type: string
                        nodes:
                          description: How many nodes it needs.
                          format: uint32
                          minimum: 0
                          type: integer
                        trial:
                          description: The trial's name.
                          type: string
                      required:
                      - message
                      - nodes
                      - trial
                      type: object
                    type: array
                  recentlyFailed:
                    default: []
                    description: Those that are set aside, or have had an incident
                      since their last point.
                    items:
                      properties:
                        message:
                          description: What happened.
                          type: string
                        node:
                          description: The node's name.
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
                          description: False while the node is still used when no
                            other is free.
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
                description: 'Nodes that this sweep no longer uses: a GPU there failed
                  or was not released, or set-up kept failing.'
                items:
                  type: string
                type: array
              observedGeneration:
                description: The generation of the spec that this status describes.
                format: int64
                nullable: true
                type: integer
              phase:
                description: Succeeded means finished, with a trial that succeeded
                  for each variant.
                enum:
                - Pending
                - Running
                - Suspended
                - Succeeded
                - Failed
                type: string
              progress:
                default: ""
                description: Finished trials out of all, such as `3/6`.
                type: string
              recommendations:
                description: The best candidate so far for each variant and scenario.
                items:
                  description: What to deploy for one variant and scenario, and how
                    sure that is.
                  properties:
                    api:
                      description: The scenario's API.
                      enum:
                      - chat
                      - completions
                      - video
                      - images
                      - command
                      type: string
                    candidate:
                      description: The best candidate.
                      type: string
                    caveats:
                      description: What to know before acting on this.
                      items:
                        type: string
                      type: array
                    costPerMillionTokens:
                      description: Per million output tokens, at `pricePerGpuHour`.
                      format: double
                      nullable: true
                      type: number
                    costPerRequest:
                      description: Per successful request, at `pricePerGpuHour`.
                      format: double
                      nullable: true
                      type: number
                    excluded:
                      description: Every candidate that did not compete, and why.
                      items:
                        description: A candidate that has no place in a ranking.
                        properties:
                          candidate:
                            description: The candidate's name.
                            type: string
                          message:
                            description: What happened.
                            type: string
                          reason:
                            description: The reason of its failure, such as `OutOfMemory`,
                              or one of `SloMissed`, `NoValidPoint`, `FailedInSomeRepeats`,
                              `NoEnergyReading`, `NotMeasured`, `Skipped` and `NotFinished`.
                            type: string
                        required:
                        - candidate
                        - message
                        - reason
                        type: object
                      type: array
                    frontier:
                      description: The loads at which no other candidate or load has
                        both a lower latency and more throughput per GPU, fastest
                        first.
                      items:
                        description: A candidate at one load, averaged over its repeats.
                        properties:
                          candidate:
                            description: The candidate's name.
                            type: string
                          latencyMs:
                            description: The median latency of a request.
                            format: double
                            type: number
                          load:
                            description: The load.
                            properties:
                              concurrency:
                                description: Requests in flight.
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
                                description: How many times faster than recorded a
                                  trace was replayed.
                                format: double
                                nullable: true
                                type: number
                            type: object
                          throughputPerGpu:
                            description: Output tokens per second for text, else requests
                              per second.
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
                      description: The mean over its repeats, under an SLO.
                      format: double
                      nullable: true
                      type: number
                    interval:
                      description: The 95% interval of the score; absent if too little
                        was measured to give one.
                      nullable: true
                      properties:
                        basis:
                          description: Only `acrossRestarts` includes the difference
                            between one start of a server and the next.
                          enum:
                          - withinRun
                          - acrossRestarts
                          type: string
                        high:
                          description: Its upper end.
                          format: double
                          type: number
                        low:
                          description: Its lower end.
                          format: double
                          type: number
                      required:
                      - basis
                      - high
                      - low
                      type: object
                    layout:
                      description: The name of its layout.
                      type: string
                    load:
                      description: The load at which it did best.
                      properties:
                        concurrency:
                          description: Requests in flight.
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
                          description: How many times faster than recorded a trace
                            was replayed.
                          format: double
                          nullable: true
                          type: number
                      type: object
                    margin:
                      description: The share by which the score is above the runner-up's.
                      format: double
                      nullable: true
                      type: number
                    outputTokensPerSecond:
                      description: The mean over its repeats.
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
                      description: The mean over its repeats. This and the next two
                        are of the steady part, where there is one.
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
                      description: Work per GPU-second, per joule or per unit of money.
                        Work is requests within the SLO; with no SLO, output tokens
                        for text and else requests.
                      format: double
                      nullable: true
                      type: number
                    simulated:
                      description: True if the figures come from the simulated engine.
                      type: boolean
                    tiedWith:
                      description: Candidates within `tieMargin` of it, and those
                        within 10% that the data cannot separate from it.
                      items:
                        type: string
                      type: array
                    undecided:
                      description: Candidates that scored over 10% less, but were
                        measured too little to rule them out.
                      items:
                        type: string
                      type: array
                    variant:
                      description: The variant that this is the answer for; under
                        `acrossVariants`, that of the best candidate.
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
                description: The trials of the current spec, counted by how they ended.
                properties:
                  failed:
                    description: Those with a `failure`.
                    format: uint32
                    minimum: 0
                    type: integer
                  skipped:
                    description: Those that failures, a lead too large to close, or
                      the budget left out.
                    format: uint32
                    minimum: 0
                    type: integer
                  succeeded:
                    description: Those that ended with their measurements.
                    format: uint32
                    minimum: 0
                    type: integer
                  total:
                    description: All that are planned.
                    format: uint32
                    minimum: 0
                    type: integer
                required:
                - failed
                - skipped
                - succeeded
                - total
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
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: inferencetrials.gpusweep.dev
spec:
  group: gpusweep.dev
  names:
    categories:
    - gpusweep
    kind: InferenceTrial
    plural: inferencetrials
    shortNames:
    - trial
    - trials
    singular: inferencetrial
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.variant
      name: Variant
      type: string
    - jsonPath: .spec.layout.name
      name: Layout
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.summary.throughput
      name: Throughput
      type: string
    - jsonPath: .status.summary.load
      name: Load
      type: string
    - jsonPath: .status.summary.latency
      name: Latency
      type: string
    - jsonPath: .status.failure.reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.candidate
      name: Candidate
      priority: 1
      type: string
    - jsonPath: .status.node
      name: Node
      priority: 1
      type: string
    - jsonPath: .status.message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: One repeat of one candidate of an InferenceSweep, with its results.
          The operator makes these.
        properties:
          spec:
            description: Which candidate a trial measures.
            properties:
              candidate:
                description: The readable name of the layout, variant and matrix cell.
                type: string
              layout:
                description: How the GPUs are carved.
                properties:
                  gpusPerReplica:
                    description: GPUs, or cores, of each.
                    format: uint32
                    minimum: 0
                    type: integer
                  name:
                    description: As written, or made from the numbers.
                    type: string
                  nodes:
                    description: Nodes per replica.
                    format: uint32
                    minimum: 0
                    type: integer
                  pp:
                    description: Pipeline-parallel size.
                    format: uint32
                    minimum: 0
                    type: integer
                  replicas:
                    description: Servers that run together.
                    format: uint32
                    minimum: 0
                    type: integer
                  tp:
                    description: Tensor-parallel size.
                    format: uint32
                    minimum: 0
                    type: integer
                required:
                - gpusPerReplica
                - name
                - nodes
                - pp
                - replicas
                - tp
                type: object
              matrix:
                additionalProperties:
                  type: string
                default: {}
                description: The value of each matrix axis.
                type: object
              repeat:
                description: Which repeat of the candidate this is, from 0.
                format: uint32
                minimum: 0
                type: integer
              variant:
                description: The variant's name.
                type: string
            required:
            - candidate
            - layout
            - repeat
            - variant
            type: object
            x-kubernetes-validations:
            - message: a trial cannot be edited; edit its sweep
              rule: self == oldSelf
          status:
            default:
              phase: Pending
            description: Where a trial stands, and what it has measured.
            nullable: true
            properties:
              attempt:
                default: 0
                description: How many times the trial has been placed.
                format: uint32
                minimum: 0
                type: integer
              conditions:
                description: '`Complete`, `Failed` and `Finished`, for `kubectl wait`.
                  `Finished` is true in every final phase.'
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: lastTransitionTime is the last time the condition
                        transitioned from one status to another. This should be when
                        the underlying condition changed.  If that is not known, then
                        using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: message is a human readable message indicating
                        details about the transition. This may be an empty string.
                      type: string
                    observedGeneration:
                      description: observedGeneration represents the .metadata.generation
                        that the condition was set based upon. For instance, if .metadata.generation
                        is currently 12, but the .status.conditions[x].observedGeneration
                        is 9, the condition is out of date with respect to the current
                        state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: reason contains a programmatic identifier indicating
                        the reason for the condition's last transition. Producers
                        of specific condition types may define expected values and
                        meanings for this field, and whether the values are considered
                        a guaranteed API. The value should be a CamelCase string.
                        This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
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
              cutShort:
                description: The scenarios that ended before their last point, and
                  why.
                items:
                  description: A scenario whose remaining points were not measured.
                  properties:
                    message:
                      description: The figures behind that.
                      type: string
                    reason:
                      description: '`CannotWin` or `Budget`.'
                      enum:
                      - SloMissed
                      - PreciseEnough
                      - CannotWin
                      - Budget
                      type: string
                    scenario:
                      description: The scenario's name.
                      type: string
                  required:
                  - message
                  - reason
                  - scenario
                  type: object
                type: array
              earlierFailures:
                description: The latest failures that were followed by a request to
                  run the trial again.
                items:
                  description: Something that went wrong in one attempt.
                  properties:
                    at:
                      description: When it happened.
                      format: date-time
                      nullable: true
                      type: string
                    attempt:
                      description: The attempt that met it.
                      format: uint32
                      minimum: 0
                      type: integer
                    message:
                      description: What happened.
                      type: string
                    node:
                      description: Where it happened.
                      nullable: true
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
                  required:
                  - attempt
                  - message
                  - reason
                  type: object
                type: array
              engine:
                description: The engine that a trial's first server ran.
                nullable: true
                properties:
                  variables:
                    additionalProperties:
                      type: string
                    description: The variables that engines and their libraries read,
                      declared or inherited. A secret is `[secret]`.
                    type: object
                  version:
                    description: As the running server gave it; absent if it has no
                      route for that.
                    nullable: true
                    type: string
                type: object
              failure:
                description: Why a trial failed.
                nullable: true
                properties:
                  exitCode:
                    description: 'The exit code as a shell gives it: 128 plus the
                      number of a fatal signal.'
                    format: int32
                    nullable: true
                    type: integer
                  hint:
                    description: What to try.
                    type: string
                  logTail:
                    description: The last lines of the log.
                    nullable: true
                    type: string
                  message:
                    description: What happened.
                    type: string
                  rank:
                    description: Which of that replica's servers, where the layout
                      has `nodes`.
                    format: uint32
                    minimum: 0
                    nullable: true
                    type: integer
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
                  replica:
                    description: The index of the replica at fault.
                    format: uint32
                    minimum: 0
                    nullable: true
                    type: integer
                  signal:
                    description: The signal that ended the process.
                    nullable: true
                    type: string
                required:
                - hint
                - message
                - reason
                type: object
              finishedAt:
                description: When the trial reached a final phase.
                format: date-time
                nullable: true
                type: string
              gpuHours:
                description: What the trial has used, up to its latest change of phase.
                nullable: true
                properties:
                  idle:
                    default: 0
                    description: 'The rest: pulling images, waiting for other pods,
                      between points, and points that a fault spoilt.'
                    format: double
                    type: number
                  loading:
                    default: 0
                    description: From starting the servers until all were healthy.
                    format: double
                    type: number
                  measuring:
                    default: 0
                    description: Serving the points that were stored.
                    format: double
                    type: number
                  stopping:
                    default: 0
                    description: In the stop ladder.
                    format: double
                    type: number
                  total:
                    default: 0
                    description: The sum of the others.
                    format: double
                    type: number
                  warmup:
                    default: 0
                    description: Serving the warm-up requests.
                    format: double
                    type: number
                type: object
              incidents:
                description: The faults of the infrastructure that this trial met.
                items:
                  description: Something that went wrong in one attempt.
                  properties:
                    at:
                      description: When it happened.
                      format: date-time
                      nullable: true
                      type: string
                    attempt:
                      description: The attempt that met it.
                      format: uint32
                      minimum: 0
                      type: integer
                    message:
                      description: What happened.
                      type: string
                    node:
                      description: Where it happened.
                      nullable: true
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
                  required:
                  - attempt
                  - message
                  - reason
                  type: object
                type: array
              inputs:
                description: The dataset, trace, tokenizer and uploads that a trial's
                  requests were made from.
                nullable: true
                properties:
                  changed:
                    description: The file that has changed, while the trial stops
                      to start afresh.
                    nullable: true
                    type: string
                  digests:
                    additionalProperties:
                      type: string
                    default: {}
                    description: The SHA-256 of each file, by its path. The trial
                      is measured again when one changes.
                    type: object
                  readAt:
                    description: When a client of the trial first had these.
                    format: date-time
                    nullable: true
                    type: string
                  reruns:
                    description: How often the trial has started afresh because a
                      later one had other files.
                    format: uint32
                    minimum: 0
                    type: integer
                type: object
              message:
                description: What the trial is doing or waiting for.
                type: string
              node:
                description: The first of those, once the servers are placed.
                nullable: true
                type: string
              nodes:
                description: Every node of the latest attempt.
                items:
                  type: string
                type: array
              phase:
                description: Succeeded, Failed and Skipped are final.
                enum:
                - Pending
                - Placing
                - Starting
                - WarmingUp
                - Measuring
                - Stopping
                - Succeeded
                - Failed
                - Skipped
                type: string
              points:
                default: []
                description: The finished points, of every attempt.
                items:
                  description: One scenario at one load level, measured on all replicas
                    at once.
                  properties:
                    api:
                      description: The API that was called.
                      enum:
                      - chat
                      - completions
                      - video
                      - images
                      - command
                      type: string
                    attempt:
                      description: The trial's attempt, and so the start of its servers,
                        that this was measured in.
                      format: uint32
                      minimum: 0
                      type: integer
                    cachedTokens:
                      description: Prompt tokens that the server says came from its
                        prefix cache.
                      format: uint64
                      minimum: 0
                      nullable: true
                      type: integer
                    clientCpu:
                      description: The share of one core that the busiest client used.
                      format: double
                      nullable: true
                      type: number
                    cutShort:
                      description: Why the point ended before its planned length.
                      nullable: true
                      properties:
                        message:
                          description: The figures behind it.
                          type: string
                        reason:
                          description: The kind of reason.
                          enum:
                          - SloMissed
                          - PreciseEnough
                          - CannotWin
                          - Budget
                          type: string
                      required:
                      - message
                      - reason
                      type: object
                    downloadMs:
                      description: 'Video: the time downloading the clip, which is
                        not part of the latency.'
                      nullable: true
                      properties:
                        mean:
                          format: double
                          type: number
                        p50:
                          format: double
                          nullable: true
                          type: number
                        p90:
                          format: double
                          nullable: true
                          type: number
                        p99:
                          format: double
                          nullable: true
                          type: number
                      required:
                      - mean
                      type: object
                    durationSeconds:
                      description: From the first request sent to the last reply.
                      format: double
                      type: number
                    energyJoules:
                      description: The energy of all the trial's GPUs; absent unless
                        it is known for each.
                      format: double
                      nullable: true
                      type: number
                    energyPerRequestJoules:
                      description: Per successful request.
                      format: double
                      nullable: true
                      type: number
                    energyPerTokenJoules:
                      description: Per output token.
                      format: double
                      nullable: true
                      type: number
                    engine:
                      description: From the engine's own metrics.
                      nullable: true
                      properties:
                        kvCacheUsage:
                          description: The share of one replica's KV cache in use.
                          nullable: true
                          properties:
                            mean:
                              format: double
                              type: number
                            peak:
                              format: double
                              type: number
                          required:
                          - mean
                          - peak
                          type: object
                        preemptions:
                          description: Running requests that the engine put back in
                            its queue.
                          format: uint64
                          minimum: 0
                          nullable: true
                          type: integer
                        prefixCacheHits:
                          description: Prompt tokens found in the prefix cache.
                          format: uint64
                          minimum: 0
                          nullable: true
                          type: integer
                        prefixCacheQueries:
                          description: Prompt tokens looked up there.
                          format: uint64
                          minimum: 0
                          nullable: true
                          type: integer
                        queueDepth:
                          description: Requests waiting in one replica.
                          nullable: true
                          properties:
                            mean:
                              format: double
                              type: number
                            peak:
                              format: double
                              type: number
                          required:
                          - mean
                          - peak
                          type: object
                      type: object
                    firstAnswerMs:
                      description: Time to the first chunk of the answer, where a
                        reply began with reasoning.
                      nullable: true
                      properties:
                        mean:
                          format: double
                          type: number
                        p50:
                          format: double
                          nullable: true
                          type: number
                        p90:
                          format: double
                          nullable: true
                          type: number
                        p99:
                          format: double
                          nullable: true
                          type: number
                      required:
                      - mean
                      type: object
                    generationMs:
                      description: 'Video: the time generating.'
                      nullable: true
                      properties:
                        mean:
                          format: double
                          type: number
                        p50:
                          format: double
                          nullable: true
                          type: number
                        p90:
                          format: double
                          nullable: true
                          type: number
                        p99:
                          format: double
                          nullable: true
                          type: number
                      required:
                      - mean
                      type: object
                    goodputInterval:
                      description: The 95% interval of the goodput.
                      nullable: true
                      properties:
                        basis:
                          description: Only `acrossRestarts` includes the difference
                            between one start of a server and the next.
                          enum:
                          - withinRun
                          - acrossRestarts
                          type: string
                        high:
                          description: Its upper end.
                          format: double
                          type: number
                        low:
                          description: Its lower end.
                          format: double
                          type: number
                      required:
                      - basis
                      - high
                      - low
                      type: object
                    goodputPerSecond:
                      description: Requests per second that met every limit of the
                        SLO.
                      format: double
                      nullable: true
                      type: number
                    gpuModels:
                      description: The models of the GPUs that it was measured on,
                        where they are known.
                      items:
                        type: string
                      type: array
                    gpus:
                      description: Each GPU over the measured window.
                      items:
                        description: One GPU over a point's measured window. A reading
                          that NVML did not give is absent.
                        properties:
                          eccErrors:
                            description: Corrected and uncorrected ECC errors.
                            format: uint64
                            minimum: 0
                            nullable: true
                            type: integer
                          energyFromPower:
                            description: True where the energy counter was missing,
                              and power was integrated instead.
                            type: boolean
                          energyJoules:
                            description: Absent unless readings cover the window.
                            format: double
                            nullable: true
                            type: number
                          memoryBytes:
                            description: One reading over a point's measured window.
                            nullable: true
                            properties:
                              mean:
                                format: double
                                type: number
                              peak:
                                format: double
                                type: number
                            required:
                            - mean
                            - peak
                            type: object
                          memoryClockMhz:
                            description: One reading over a point's measured window.
                            nullable: true
                            properties:
                              mean:
                                format: double
                                type: number
                              peak:
                                format: double
                                type: number
                            required:
                            - mean
                            - peak
                            type: object
                          powerCappedSeconds:
                            description: Time held at the power limit, which is normal
                              under full load.
                            format: double
                            nullable: true
                            type: number
                          powerWatts:
                            description: One reading over a point's measured window.
                            nullable: true
                            properties:
                              mean:
                                format: double
                                type: number
                              peak:
                                format: double
                                type: number
                            required:
                            - mean
                            - peak
                            type: object
                          processes:
                            description: Compute processes on the GPU.
                            nullable: true
                            properties:
                              mean:
                                format: double
                                type: number
                              peak:
                                format: double
                                type: number
                            required:
                            - mean
                            - peak
                            type: object
                          replica:
                            default: 0
                            description: The index of the replica that had this GPU.
                            format: uint32
                            minimum: 0
                            type: integer
                          smClockMhz:
                            description: One reading over a point's measured window.
                            nullable: true
                            properties:
                              mean:
                                format: double
                                type: number
                              peak:
                                format: double
                                type: number
                            required:
                            - mean
                            - peak
                            type: object
                          temperatureCelsius:
                            description: One reading over a point's measured window.
                            nullable: true
                            properties:
                              mean:
                                format: double
                                type: number
                              peak:
                                format: double
                                type: number
                            required:
                            - mean
                            - peak
                            type: object
                          throttleReasons:
                            description: Every reason for lowered clocks that was
                              seen, but idleness.
                            items:
                              type: string
                            type: array
                          throttledSeconds:
                            description: Time slowed by heat or by the hardware's
                              power brake.
                            format: double
                            nullable: true
                            type: number
                          utilizationPercent:
                            description: The share of time in which any kernel ran.
                            nullable: true
                            properties:
                              mean:
                                format: double
                                type: number
                              peak:
                                format: double
                                type: number
                            required:
                            - mean
                            - peak
                            type: object
                          uuid:
                            default: ""
                            description: As NVML gives it.
                            type: string
                          xids:
                            description: The XID events that were seen.
                            items:
                              format: uint64
                              minimum: 0
                              type: integer
                            type: array
                        type: object
                      type: array
                    inputTokens:
                      description: Prompt tokens of the successful requests, by the
                        server's count.
                      format: uint64
                      minimum: 0
                      nullable: true
                      type: integer
                    itlMs:
                      description: The gaps between chunks that hold tokens, pooled
                        over requests.
                      nullable: true
                      properties:
                        mean:
                          format: double
                          type: number
                        p50:
                          format: double
                          nullable: true
                          type: number
                        p90:
                          format: double
                          nullable: true
                          type: number
                        p99:
                          format: double
                          nullable: true
                          type: number
                      required:
                      - mean
                      type: object
                    latencyMs:
                      description: From sending a request to its last chunk, or to
                        the poll that shows a video job completed.
                      nullable: true
                      properties:
                        mean:
                          format: double
                          type: number
                        p50:
                          format: double
                          nullable: true
                          type: number
                        p90:
                          format: double
                          nullable: true
                          type: number
                        p99:
                          format: double
                          nullable: true
                          type: number
                      required:
                      - mean
                      type: object
                    lengthSpread:
                      description: The standard deviation of the prompts' or the replies'
                        lengths over their mean, whichever is larger.
                      format: double
                      nullable: true
                      type: number
                    load:
                      description: The load over all replicas. One field is set.
                      properties:
                        concurrency:
                          description: Requests in flight.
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
                          description: How many times faster than recorded a trace
                            was replayed.
                          format: double
                          nullable: true
                          type: number
                      type: object
                    node:
                      description: The node that the servers of that attempt ran on;
                        the first, if there were several.
                      nullable: true
                      type: string
                    outputTokens:
                      description: Reply tokens of the successful requests, by the
                        server's count.
                      format: uint64
                      minimum: 0
                      nullable: true
                      type: integer
                    outputTokensPerSecond:
                      description: Reply tokens over the point's duration.
                      format: double
                      nullable: true
                      type: number
                    promptSizing:
                      description: What made the synthetic prompts as long as asked.
                      enum:
                      - tokenizer
                      - server
                      - usage
                      - words
                      - null
                      nullable: true
                      type: string
                    promptsLeft:
                      description: The requests that its dataset had left by then.
                      format: uint64
                      minimum: 0
                      nullable: true
                      type: integer
                    promptsUsed:
                      description: How far into its dataset the trial had come by
                        the end of this point.
                      format: uint64
                      minimum: 0
                      nullable: true
                      type: integer
                    purpose:
                      description: The point's part in a ladder or a search. Short
                        ones `explore`, and long ones `confirm` and give the score.
                      enum:
                      - explore
                      - confirm
                      - null
                      nullable: true
                      type: string
                    queueMs:
                      description: 'Video: the time before generation began.'
                      nullable: true
                      properties:
                        mean:
                          format: double
                          type: number
                        p50:
                          format: double
                          nullable: true
                          type: number
                        p90:
                          format: double
                          nullable: true
                          type: number
                        p99:
                          format: double
                          nullable: true
                          type: number
                      required:
                      - mean
                      type: object
                    rateError:
                      description: The standard error, as a share, of the rate that
                        a search finds with points of this length.
                      format: double
                      nullable: true
                      type: number
                    replicas:
                      description: The same figures for each replica.
                      items:
                        description: One replica's part of a point.
                        properties:
                          cachedTokens:
                            description: Prompt tokens that the server says came from
                              its prefix cache.
                            format: uint64
                            minimum: 0
                            nullable: true
                            type: integer
                          downloadMs:
                            description: 'Video: the time downloading the clip, which
                              is not part of the latency.'
                            nullable: true
                            properties:
                              mean:
                                format: double
                                type: number
                              p50:
                                format: double
                                nullable: true
                                type: number
                              p90:
                                format: double
                                nullable: true
                                type: number
                              p99:
                                format: double
                                nullable: true
                                type: number
                            required:
                            - mean
                            type: object
                          durationSeconds:
                            description: From its first request to its last reply.
                            format: double
                            type: number
                          engine:
                            description: From the engine's own metrics.
                            nullable: true
                            properties:
                              kvCacheUsage:
                                description: The share of one replica's KV cache in
                                  use.
                                nullable: true
                                properties:
                                  mean:
                                    format: double
                                    type: number
                                  peak:
                                    format: double
                                    type: number
                                required:
                                - mean
                                - peak
                                type: object
                              preemptions:
                                description: Running requests that the engine put
                                  back in its queue.
                                format: uint64
                                minimum: 0
                                nullable: true
                                type: integer
                              prefixCacheHits:
                                description: Prompt tokens found in the prefix cache.
                                format: uint64
                                minimum: 0
                                nullable: true
                                type: integer
                              prefixCacheQueries:
                                description: Prompt tokens looked up there.
                                format: uint64
                                minimum: 0
                                nullable: true
                                type: integer
                              queueDepth:
                                description: Requests waiting in one replica.
                                nullable: true
                                properties:
                                  mean:
                                    format: double
                                    type: number
                                  peak:
                                    format: double
                                    type: number
                                required:
                                - mean
                                - peak
                                type: object
                            type: object
                          firstAnswerMs:
                            description: Time to the first chunk of the answer, where
                              a reply began with reasoning.
                            nullable: true
                            properties:
                              mean:
                                format: double
                                type: number
                              p50:
                                format: double
                                nullable: true
                                type: number
                              p90:
                                format: double
                                nullable: true
                                type: number
                              p99:
                                format: double
                                nullable: true
                                type: number
                            required:
                            - mean
                            type: object
                          generationMs:
                            description: 'Video: the time generating.'
                            nullable: true
                            properties:
                              mean:
                                format: double
                                type: number
                              p50:
                                format: double
                                nullable: true
                                type: number
                              p90:
                                format: double
                                nullable: true
                                type: number
                              p99:
                                format: double
                                nullable: true
                                type: number
                            required:
                            - mean
                            type: object
                          goodputPerSecond:
                            description: Requests per second that met every limit
                              of the SLO.
                            format: double
                            nullable: true
                            type: number
                          index:
                            format: uint32
                            minimum: 0
                            type: integer
                          inputTokens:
                            description: Prompt tokens of the successful requests,
                              by the server's count.
                            format: uint64
                            minimum: 0
                            nullable: true
                            type: integer
                          itlMs:
                            description: The gaps between chunks that hold tokens,
                              pooled over requests.
                            nullable: true
                            properties:
                              mean:
                                format: double
                                type: number
                              p50:
                                format: double
                                nullable: true
                                type: number
                              p90:
                                format: double
                                nullable: true
                                type: number
                              p99:
                                format: double
                                nullable: true
                                type: number
                            required:
                            - mean
                            type: object
                          latencyMs:
                            description: From sending a request to its last chunk,
                              or to the poll that shows a video job completed.
                            nullable: true
                            properties:
                              mean:
                                format: double
                                type: number
                              p50:
                                format: double
                                nullable: true
                                type: number
                              p90:
                                format: double
                                nullable: true
                                type: number
                              p99:
                                format: double
                                nullable: true
                                type: number
                            required:
                            - mean
                            type: object
                          outputTokens:
                            description: Reply tokens of the successful requests,
                              by the server's count.
                            format: uint64
                            minimum: 0
                            nullable: true
                            type: integer
                          outputTokensPerSecond:
                            description: Reply tokens over the point's duration.
                            format: double
                            nullable: true
                            type: number
                          queueMs:
                            description: 'Video: the time before generation began.'
                            nullable: true
                            properties:
                              mean:
                                format: double
                                type: number
                              p50:
                                format: double
                                nullable: true
                                type: number
                              p90:
                                format: double
                                nullable: true
                                type: number
                              p99:
                                format: double
                                nullable: true
                                type: number
                            required:
                            - mean
                            type: object
                          requests:
                            description: The measured requests, without the warm-up.
                            properties:
                              assumed:
                                description: 'Those that an `api: command` was told
                                  to send, where neither it nor the engine counted
                                  any. They are not in `ok`.'
                                format: uint64
                                minimum: 0
                                nullable: true
                                type: integer
                              failed:
                                description: Those that did not.
                                format: uint64
                                minimum: 0
                                type: integer
                              failedByKind:
                                additionalProperties:
                                  format: uint64
                                  minimum: 0
                                  type: integer
                                description: The failed requests, counted by what
                                  went wrong.
                                type: object
                              ok:
                                description: Those that succeeded.
                                format: uint64
                                minimum: 0
                                type: integer
                            required:
                            - failed
                            - ok
                            type: object
                          requestsPerSecond:
                            description: Successful requests per second. It rests
                              on `requests.assumed` where that is set.
                            format: double
                            nullable: true
                            type: number
                          templateTokens:
                            description: The tokens that the server adds to each synthetic
                              prompt, such as a chat template.
                            format: uint32
                            minimum: 0
                            nullable: true
                            type: integer
                          tpotMs:
                            description: The time from the first chunk to the last
                              token, over the tokens after that chunk. One sample
                              per streamed request.
                            nullable: true
                            properties:
                              mean:
                                format: double
                                type: number
                              p50:
                                format: double
                                nullable: true
                                type: number
                              p90:
                                format: double
                                nullable: true
                                type: number
                              p99:
                                format: double
                                nullable: true
                                type: number
                            required:
                            - mean
                            type: object
                          ttftMs:
                            description: Time to the first chunk with text, reasoning
                              or a tool call; in a reply with none, to its first token.
                            nullable: true
                            properties:
                              mean:
                                format: double
                                type: number
                              p50:
                                format: double
                                nullable: true
                                type: number
                              p90:
                                format: double
                                nullable: true
                                type: number
                              p99:
                                format: double
                                nullable: true
                                type: number
                            required:
                            - mean
                            type: object
                        required:
                        - durationSeconds
                        - index
                        - requests
                        type: object
                      type: array
                    requests:
                      description: The measured requests, without the warm-up.
                      properties:
                        assumed:
                          description: 'Those that an `api: command` was told to send,
                            where neither it nor the engine counted any. They are
                            not in `ok`.'
                          format: uint64
                          minimum: 0
                          nullable: true
                          type: integer
                        failed:
                          description: Those that did not.
                          format: uint64
                          minimum: 0
                          type: integer
                        failedByKind:
                          additionalProperties:
                            format: uint64
                            minimum: 0
                            type: integer
                          description: The failed requests, counted by what went wrong.
                          type: object
                        ok:
                          description: Those that succeeded.
                          format: uint64
                          minimum: 0
                          type: integer
                      required:
                      - failed
                      - ok
                      type: object
                    requestsPerSecond:
                      description: Successful requests per second. It rests on `requests.assumed`
                        where that is set.
                      format: double
                      nullable: true
                      type: number
                    routing:
                      default: equalShares
                      description: How requests were shared among the replicas.
                      enum:
                      - equalShares
                      - leastOpen
                      type: string
                    scenario:
                      description: The scenario's name.
                      type: string
                    search:
                      description: The point's part in `objective.search`. A `probe`
                        is not ranked.
                      enum:
                      - probe
                      - bracket
                      - bisect
                      - null
                      nullable: true
                      type: string
                    sendLagMs:
                      description: How late requests were sent under `rate` or `trace`.
                        Their latencies include this.
                      nullable: true
                      properties:
                        mean:
                          format: double
                          type: number
                        p50:
                          format: double
                          nullable: true
                          type: number
                        p90:
                          format: double
                          nullable: true
                          type: number
                        p99:
                          format: double
                          nullable: true
                          type: number
                      required:
                      - mean
                      type: object
                    slo:
                      description: How the point did against `objective.slo`.
                      nullable: true
                      properties:
                        attainment:
                          description: The share of requests that met every limit.
                          format: double
                          type: number
                        interval:
                          description: The 95% interval of the attainment.
                          nullable: true
                          properties:
                            basis:
                              description: Only `acrossRestarts` includes the difference
                                between one start of a server and the next.
                              enum:
                              - withinRun
                              - acrossRestarts
                              type: string
                            high:
                              description: Its upper end.
                              format: double
                              type: number
                            low:
                              description: Its lower end.
                              format: double
                              type: number
                          required:
                          - basis
                          - high
                          - low
                          type: object
                        met:
                          description: Whether the attainment is the one asked for,
                            with a queue that is not growing.
                          type: boolean
                        needed:
                          description: The share that the SLO asks for.
                          format: double
                          nullable: true
                          type: number
                      required:
                      - attainment
                      - met
                      type: object
                    startedAt:
                      description: When the first request was sent.
                      format: date-time
                      type: string
                    steady:
                      description: The part of the point after every loop's ramp and
                        before any loop's drain; absent if that is too short to go
                        by.
                      nullable: true
                      properties:
                        durationSeconds:
                          description: The length of the steady part.
                          format: double
                          type: number
                        goodputInterval:
                          description: The 95% interval of this part's goodput.
                          nullable: true
                          properties:
                            basis:
                              description: Only `acrossRestarts` includes the difference
                                between one start of a server and the next.
                              enum:
                              - withinRun
                              - acrossRestarts
                              type: string
                            high:
                              description: Its upper end.
                              format: double
                              type: number
                            low:
                              description: Its lower end.
                              format: double
                              type: number
                          required:
                          - basis
                          - high
                          - low
                          type: object
                        goodputPerSecond:
                          description: Requests per second that met every limit of
                            the SLO.
                          format: double
                          nullable: true
                          type: number
                        latencyMs:
                          description: A percentile is absent where a `command` did
                            not give it, or gave it only for each replica.
                          nullable: true
                          properties:
                            mean:
                              format: double
                              type: number
                            p50:
                              format: double
                              nullable: true
                              type: number
                            p90:
                              format: double
                              nullable: true
                              type: number
                            p99:
                              format: double
                              nullable: true
                              type: number
                          required:
                          - mean
                          type: object
                        outputTokensPerSecond:
                          description: Each chunk's tokens are spread over the time
                            since the chunk before it.
                          format: double
                          nullable: true
                          type: number
                        ranked:
                          description: True if the point's score comes from this part.
                            Points that an earlier release stored are ranked by their
                            whole.
                          type: boolean
                        requestsPerSecond:
                          description: Each request is spread over the time in which
                            it was served.
                          format: double
                          type: number
                        throughputInterval:
                          description: The 95% interval of this part's throughput.
                          nullable: true
                          properties:
                            basis:
                              description: Only `acrossRestarts` includes the difference
                                between one start of a server and the next.
                              enum:
                              - withinRun
                              - acrossRestarts
                              type: string
                            high:
                              description: Its upper end.
                              format: double
                              type: number
                            low:
                              description: Its lower end.
                              format: double
                              type: number
                          required:
                          - basis
                          - high
                          - low
                          type: object
                        tpotMs:
                          description: A percentile is absent where a `command` did
                            not give it, or gave it only for each replica.
                          nullable: true
                          properties:
                            mean:
                              format: double
                              type: number
                            p50:
                              format: double
                              nullable: true
                              type: number
                            p90:
                              format: double
                              nullable: true
                              type: number
                            p99:
                              format: double
                              nullable: true
                              type: number
                          required:
                          - mean
                          type: object
                        ttftMs:
                          description: A percentile is absent where a `command` did
                            not give it, or gave it only for each replica.
                          nullable: true
                          properties:
                            mean:
                              format: double
                              type: number
                            p50:
                              format: double
                              nullable: true
                              type: number
                            p90:
                              format: double
                              nullable: true
                              type: number
                            p99:
                              format: double
                              nullable: true
                              type: number
                          required:
                          - mean
                          type: object
                      required:
                      - durationSeconds
                      - requestsPerSecond
                      type: object
                    templateTokens:
                      description: The tokens that the server adds to each synthetic
                        prompt, such as a chat template.
                      format: uint32
                      minimum: 0
                      nullable: true
                      type: integer
                    throughputInterval:
                      description: The 95% interval of the throughput, in output tokens
                        per second for text and else in requests per second.
                      nullable: true
                      properties:
                        basis:
                          description: Only `acrossRestarts` includes the difference
                            between one start of a server and the next.
                          enum:
                          - withinRun
                          - acrossRestarts
                          type: string
                        high:
                          description: Its upper end.
                          format: double
                          type: number
                        low:
                          description: Its lower end.
                          format: double
                          type: number
                      required:
                      - basis
                      - high
                      - low
                      type: object
                    tpotMs:
                      description: The time from the first chunk to the last token,
                        over the tokens after that chunk. One sample per streamed
                        request.
                      nullable: true
                      properties:
                        mean:
                          format: double
                          type: number
                        p50:
                          format: double
                          nullable: true
                          type: number
                        p90:
                          format: double
                          nullable: true
                          type: number
                        p99:
                          format: double
                          nullable: true
                          type: number
                      required:
                      - mean
                      type: object
                    ttftMs:
                      description: Time to the first chunk with text, reasoning or
                        a tool call; in a reply with none, to its first token.
                      nullable: true
                      properties:
                        mean:
                          format: double
                          type: number
                        p50:
                          format: double
                          nullable: true
                          type: number
                        p90:
                          format: double
                          nullable: true
                          type: number
                        p99:
                          format: double
                          nullable: true
                          type: number
                      required:
                      - mean
                      type: object
                    valid:
                      description: Whether the figures can be trusted. Only valid
                        points are ranked.
                      type: boolean
                    warmupRequests:
                      description: Requests at the point's load that led into the
                        measured ones. Only the engine's figures include them.
                      format: uint64
                      minimum: 0
                      nullable: true
                      type: integer
                    warnings:
                      default: []
                      description: Why the point is not valid, and what else to know
                        about it.
                      items:
                        properties:
                          message:
                            description: What was seen.
                            type: string
                          reason:
                            description: The kind of warning, in CamelCase.
                            type: string
                        required:
                        - message
                        - reason
                        type: object
                      type: array
                  required:
                  - api
                  - attempt
                  - durationSeconds
                  - load
                  - requests
                  - scenario
                  - startedAt
                  - valid
                  type: object
                type: array
              progress:
                description: What the state machine needs to carry on after a restart.
                  Not part of the interface.
                properties:
                  accountedUntil:
                    description: Up to when `gpuHours` counts.
                    format: date-time
                    nullable: true
                    type: string
                  budget:
                    description: The budget that cut the trial short. It goes on when
                      that changes.
                    nullable: true
                    properties:
                      gpuHours:
                        description: The limit on the GPUs that trials hold, multiplied
                          by the hours that they hold them.
                        format: double
                        maximum: 1000000000
                        minimum: 1e-06
                        nullable: true
                        type: number
                      wallTime:
                        description: The limit on the time during which any trial
                          is running or waiting for a node. Time spent suspended does
                          not count.
                        maxLength: 32
                        nullable: true
                        pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                        type: string
                    type: object
                    x-kubernetes-validations:
                    - message: set gpuHours, wallTime or both
                      rule: has(self.gpuHours) || has(self.wallTime)
                  ending:
                    description: What follows once the servers have stopped.
                    enum:
                    - Succeed
                    - Fail
                    - Retry
                    - Replace
                    - Pause
                    - null
                    nullable: true
                    type: string
                  failingSince:
                    description: When one server of a replica was first seen to have
                      failed.
                    format: date-time
                    nullable: true
                    type: string
                  gpusPerNode:
                    description: The size of node that the servers are spread for.
                    format: uint32
                    minimum: 0
                    nullable: true
                    type: integer
                  lane:
                    description: Which share of one machine's devices and ports the
                      trial has.
                    format: uint32
                    minimum: 0
                    type: integer
                  notBefore:
                    description: The end of the back-off before the next attempt.
                    format: date-time
                    nullable: true
                    type: string
                  placingSince:
                    description: When the search for a node began, over attempts that
                      were given up.
                    format: date-time
                    nullable: true
                    type: string
                  queuedSince:
                    description: The same, but never restarted while other trials
                      are in the way.
                    format: date-time
                    nullable: true
                    type: string
                  retries:
                    description: Faults that were answered with another attempt.
                    format: uint32
                    minimum: 0
                    type: integer
                  retryKey:
                    description: The sweep's limits and retry request when the trial
                      last ran. A failed trial runs again when they change.
                    type: string
                  since:
                    description: When the current phase, or wait within it, began.
                    format: date-time
                    nullable: true
                    type: string
                  stopSeconds:
                    description: How long the running servers may take to stop, kept
                      in case the sweep is edited.
                    format: uint32
                    minimum: 0
                    type: integer
                  yielded:
                    description: Whether a node has been left to a trial that had
                      waited longer.
                    type: boolean
                type: object
              replicas:
                default: []
                description: The servers of the latest attempt.
                items:
                  description: One server, from its start to its stop.
                  properties:
                    devices:
                      description: Model, driver and power limit of each GPU.
                      items:
                        description: A GPU that a replica ran on.
                        properties:
                          driver:
                            description: The driver's version.
                            nullable: true
                            type: string
                          memoryBytes:
                            description: All of its memory.
                            format: uint64
                            minimum: 0
                            nullable: true
                            type: integer
                          model:
                            description: The product name.
                            nullable: true
                            type: string
                          powerLimitWatts:
                            description: The limit in force.
                            format: double
                            nullable: true
                            type: number
                          uuid:
                            description: As NVML gives it.
                            type: string
                        required:
                        - uuid
                        type: object
                      type: array
                    gpuModel:
                      description: The model of its GPUs, from NVML or else from its
                        node's labels.
                      nullable: true
                      type: string
                    gpuNote:
                      description: What could not be read about the GPUs, and why.
                      nullable: true
                      type: string
                    gpus:
                      default: []
                      description: UUIDs where NVML gives them; otherwise, on one
                        machine, device or core numbers.
                      items:
                        type: string
                      type: array
                    gpusReleased:
                      description: Whether GPU memory went back to its baseline; absent
                        if that is unknown.
                      nullable: true
                      type: boolean
                    gpusShared:
                      description: True if its node's labels say that the GPUs are
                        time-sliced or shared through MPS.
                      type: boolean
                    gpusWereFree:
                      description: True if the GPUs were shown to be free before the
                        start; absent if that is unknown.
                      nullable: true
                      type: boolean
                    imageId:
                      description: The image that it ran, with its digest, as the
                        kubelet gives it.
                      nullable: true
                      type: string
                    index:
                      default: 0
                      format: uint32
                      minimum: 0
                      type: integer
                    node:
                      description: The node that it ran on.
                      nullable: true
                      type: string
                    port:
                      default: 0
                      format: uint16
                      maximum: 65535
                      minimum: 0
                      type: integer
                    rank:
                      description: Which of its replica's servers this is, where the
                        layout has `nodes`. 0 leads.
                      format: uint32
                      minimum: 0
                      nullable: true
                      type: integer
                    releaseSeconds:
                      description: From the last process being gone until the memory
                        was back.
                      format: double
                      nullable: true
                      type: number
                    startupSeconds:
                      description: From starting the process to its first healthy
                        answer. Only a leader is asked.
                      format: double
                      nullable: true
                      type: number
                    stopSeconds:
                      description: From the first signal until the last process was
                        gone.
                      format: double
                      nullable: true
                      type: number
                    stoppedBy:
                      description: The last signal that was needed; absent if the
                        server ended by itself.
                      enum:
                      - SIGINT
                      - SIGTERM
                      - SIGKILL
                      - null
                      nullable: true
                      type: string
                  type: object
                type: array
              simulated:
                default: false
                description: True if the figures come from the simulated engine.
                type: boolean
              startedAt:
                description: When the first attempt began.
                format: date-time
                nullable: true
                type: string
              summary:
                description: The best valid point of the first scenario, as `kubectl
                  get` shows it.
                nullable: true
                properties:
                  latency:
                    description: The median latency of a request.
                    type: string
                  load:
                    description: The load that it was measured at.
                    type: string
                  throughput:
                    description: With its unit.
                    type: string
                required:
                - latency
                - load
                - throughput
                type: object
              superseded:
                description: True once an edit has taken this trial out of its sweep.
                  It keeps its results, but is not ranked.
                type: boolean
              timeline:
                description: Its latest phases, in order.
                items:
                  description: A stretch of time that a trial spent in one phase.
                  properties:
                    from:
                      description: When it began.
                      format: date-time
                      type: string
                    holdsGpus:
                      description: False while the trial waited for a node.
                      type: boolean
                    phase:
                      description: The phase.
                      enum:
                      - Pending
                      - Placing
                      - Starting
                      - WarmingUp
                      - Measuring
                      - Stopping
                      - Succeeded
                      - Failed
                      - Skipped
                      type: string
                    to:
                      description: When it ended; absent while it lasts.
                      format: date-time
                      nullable: true
                      type: string
                  required:
                  - from
                  - holdsGpus
                  - phase
                  type: object
                type: array
            required:
            - phase
            type: object
        required:
        - spec
        title: InferenceTrial
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
# The operator reads no Secret, and cannot exec into a pod.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gpusweep
  labels:
    app.kubernetes.io/name: gpusweep
    app.kubernetes.io/instance: "gpusweep"
    app.kubernetes.io/version: "0.1.0"
rules:
  # Sweeps are the user's: the operator only reads them and reports on them.
  - apiGroups: [gpusweep.dev]
    resources: [inferencesweeps]
    verbs: [list, watch]
  - apiGroups: [gpusweep.dev]
    resources: [inferencesweeps/status]
    verbs: [patch]
  # It makes the trials, adopts orphaned ones, and deletes those that an edit drops before they ran.
  - apiGroups: [gpusweep.dev]
    resources: [inferencetrials]
    verbs: [list, watch, create, patch, delete]
  - apiGroups: [gpusweep.dev]
    resources: [inferencetrials/status]
    verbs: [update]
  # Scouts, servers and clients.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch, create, delete]
  # The last words of a container whose agent died with its server.
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
  # Their size says how far to spread replicas, and their labels which GPUs they have.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gpusweep-view
  labels:
    app.kubernetes.io/name: gpusweep
    app.kubernetes.io/instance: "gpusweep"
    app.kubernetes.io/version: "0.1.0"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [gpusweep.dev]
    resources: [inferencesweeps, inferencetrials]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gpusweep-edit
  labels:
    app.kubernetes.io/name: gpusweep
    app.kubernetes.io/instance: "gpusweep"
    app.kubernetes.io/version: "0.1.0"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [gpusweep.dev]
    resources: [inferencesweeps, inferencetrials]
    verbs: [get, list, watch]
  - apiGroups: [gpusweep.dev]
    resources: [inferencesweeps]
    verbs: [create, update, patch, delete, deletecollection]
  # Deleting a trial measures it afresh. Only the operator writes a result.
  - apiGroups: [gpusweep.dev]
    resources: [inferencetrials]
    verbs: [delete, deletecollection]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: gpusweep
  labels:
    app.kubernetes.io/name: gpusweep
    app.kubernetes.io/instance: "gpusweep"
    app.kubernetes.io/version: "0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gpusweep}
subjects:
  - {kind: ServiceAccount, name: gpusweep, namespace: "gpusweep-system"}
---
# Leader election.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: gpusweep
  namespace: "gpusweep-system"
  labels:
    app.kubernetes.io/name: gpusweep
    app.kubernetes.io/instance: "gpusweep"
    app.kubernetes.io/version: "0.1.0"
rules:
  # Creation cannot be limited by name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [gpusweep]
    verbs: [get, patch, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: gpusweep
  namespace: "gpusweep-system"
  labels:
    app.kubernetes.io/name: gpusweep
    app.kubernetes.io/instance: "gpusweep"
    app.kubernetes.io/version: "0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: gpusweep}
subjects:
  - {kind: ServiceAccount, name: gpusweep, namespace: "gpusweep-system"}
---
apiVersion: v1
kind: Service
metadata:
  name: gpusweep
  namespace: "gpusweep-system"
  labels:
    app.kubernetes.io/name: gpusweep
    app.kubernetes.io/instance: "gpusweep"
    app.kubernetes.io/version: "0.1.0"
spec:
  # Each replica is scraped at its own address, since only the leader has the sweeps.
  clusterIP: None
  selector:
    app.kubernetes.io/name: gpusweep
    app.kubernetes.io/instance: "gpusweep"
  ports:
    - {name: metrics, port: 8080, targetPort: metrics}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: gpusweep
  namespace: "gpusweep-system"
  labels:
    app.kubernetes.io/name: gpusweep
    app.kubernetes.io/instance: "gpusweep"
    app.kubernetes.io/version: "0.1.0"
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: gpusweep
      app.kubernetes.io/instance: "gpusweep"
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: gpusweep
        app.kubernetes.io/name: gpusweep
        app.kubernetes.io/version: 0.1.0
    spec:
      serviceAccountName: gpusweep
      securityContext:
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      # A standby is of most use on another node.
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: gpusweep
              app.kubernetes.io/instance: "gpusweep"
      containers:
        - name: operator
          image: "gpusweep:0.1.0"
          imagePullPolicy: IfNotPresent
          args:
            - operator
            - --image-pull-policy=IfNotPresent
            - --lease=gpusweep
            - --max-series=50000
          env:
            # For agents and clients.
            - {name: GPUSWEEP_IMAGE, value: "gpusweep:0.1.0"}
            - {name: RUST_LOG, value: "info,kube_runtime=warn,kube_client::client::builder=off"}
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
          ports:
            - {name: metrics, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            limits:
              memory: 512Mi
            requests:
              cpu: 100m
              memory: 64Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
