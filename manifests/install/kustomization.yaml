# The chart with its default values, for those who do not use Helm. See docs/install.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [gpusweep.yaml]
configurations: [images.yaml]
