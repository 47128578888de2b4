#!/bin/sh
# The first process of a machine, at each boot. The disk keeps what an earlier boot wrote, and /run does not.
set -eu
export PATH=/usr/sbin:/usr/bin
# The kernel would otherwise bury the cause of a failure under a panic, and hang.
trap 'busybox poweroff -f' EXIT

mount -o remount,rw /
mount --make-rshared /
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mkdir -p /dev/shm
mount -t tmpfs tmpfs /dev/shm
modprobe --all overlay virtio_net veth

# The kubelet names its node after the host.
hostname --file /lab/hostname
md5sum </lab/hostname | cut -c 1-32 >/etc/machine-id
: >/etc/resolv.conf

# QEMU gives each machine a network of its own, with these addresses.
ip link set lo up
ip link set eth0 up
ip address add 10.0.2.15/24 dev eth0
ip route add default via 10.0.2.2

# In place of kube-proxy and Konnectivity: the way from pods to the API server, and the way back.
if [ -e /lab/api-port ]; then
    ip address add 10.96.0.1/32 dev lo
    busybox nc -ll -p 443 -e busybox nc 10.0.2.2 "$(cat /lab/api-port)" &
    busybox nc -ll -p 1080 -e sh /lab/tunnel.sh &
fi

echo "starting containerd"
containerd --config /lab/containerd.toml &
until [ -S /run/containerd/containerd.sock ]; do sleep 0.2; done

echo "importing images"
for image in /images/*.tar /lab/images/*.tar; do
    if [ -e "$image" ]; then ctr --namespace k8s.io images import "$image"; fi
done

echo "starting the kubelet"
# Not `exec`: this shell has to stay and reap the orphans that containerd leaves.
# The kubelet exits if containerd is not ready for it, and after a reboot containerd first recovers its containers.
for _ in 1 2 3 4 5; do
    kubelet --config /lab/kubelet.yaml --kubeconfig /lab/kubeconfig --node-labels "$(cat /lab/labels)" || sleep 3
done
