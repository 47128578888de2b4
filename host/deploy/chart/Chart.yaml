apiVersion: v2
name: bailiff
description: Drains Kubernetes nodes on request and reviews evictions, as sandboxed WebAssembly policies decide
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.30.0-0"
keywords: [drain, eviction, maintenance, reboot]
