apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
staticPodPath: /lab/static-pods
# Nothing calls the kubelet, and the machine has no iptables.
enableServer: false
makeIPTablesUtilChains: false
# The defaults would evict pods and remove the image from so small a disk.
evictionHard:
  memory.available: 10Mi
  nodefs.available: 10Mi
imageGCHighThresholdPercent: 100
