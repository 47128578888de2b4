apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
staticPodPath: /lab/static-pods
# A mirror pod that is deleted with no grace comes back at the next sync, by default up to 90 s later.
syncFrequency: 30s
# Nothing calls the kubelet, and the machine has no iptables.
enableServer: false
makeIPTablesUtilChains: false
# The defaults would evict pods and remove the image from so small a disk.
evictionHard:
  memory.available: 10Mi
  nodefs.available: 10Mi
imageGCHighThresholdPercent: 100
