# Reboots a node that runs systemd. Bailiff gives each pod its name, its node and its tolerations.
apiVersion: v1
kind: Pod
metadata:
  namespace: bailiff-actions
spec:
  restartPolicy: Never
  automountServiceAccountToken: false
  # Process 1 is then the node's own, and its mounts have systemctl.
  hostPID: true
  containers:
    - name: reboot
      image: busybox:1.37
      command: [nsenter, -t, "1", -m, --, systemctl, reboot]
      securityContext:
        privileged: true
