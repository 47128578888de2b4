# Closes the port of ../webhook, which must be listed before this, to all but the pods of kube-system. That is
# where the API server's calls come from on a cluster that tunnels them through Konnectivity. On any other, add
# the API server's addresses as docs/webhook.md shows, or no review will arrive.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: NetworkPolicy, name: bailiff}
    patch: |
      - op: add
        path: /spec/ingress/0/from
        value:
          - namespaceSelector:
              matchLabels: {kubernetes.io/metadata.name: kube-system}
