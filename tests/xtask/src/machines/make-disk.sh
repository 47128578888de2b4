#!/bin/sh
# Makes disk.img, vmlinuz and initrd.img in the current folder, from this machine's own apt sources.
# Usage: make-disk.sh KUBELET
set -eu
kubelet=$1
PATH=$PATH:/usr/sbin

# The system. It comes as an archive so that its files belong to whoever runs this.
. /etc/os-release
set --
for sources in /etc/apt/sources.list /etc/apt/sources.list.d/*.list /etc/apt/sources.list.d/*.sources; do
    if [ -s "$sources" ]; then set -- "$@" "$sources"; fi
done
mmdebstrap --variant=essential \
    --include=linux-image-cloud-amd64,kmod,mount,iproute2,busybox-static \
    --include=containerd,runc,containernetworking-plugins \
    "$VERSION_CODENAME" root.tar "$@"
mkdir root
tar --extract --file=root.tar --directory=root --exclude='./dev/*'
install "$kubelet" root/usr/bin/kubelet

# All else that a machine does is up to the lab, which hands it a folder as a second disk.
mkdir root/lab
cat >root/init <<'INIT'
#!/bin/sh
mount -o ro /dev/vdb1 /lab && exec sh /lab/start.sh
INIT
chmod +x root/init

# The image of every container, in the format of `docker save`.
mkdir -p layer/bin image root/images
cp root/bin/busybox layer/bin/
for applet in $(layer/bin/busybox --list | grep -vx busybox); do ln -s busybox "layer/bin/$applet"; done
tar --create --file=image/layer.tar --directory=layer --owner=0 --group=0 bin
cat >image/config.json <<JSON
{
  "architecture": "amd64",
  "os": "linux",
  "config": {"Env": ["PATH=/bin"], "Cmd": ["sleep", "inf"]},
  "rootfs": {"type": "layers", "diff_ids": ["sha256:$(sha256sum image/layer.tar | cut -d' ' -f1)"]}
}
JSON
cat >image/manifest.json <<JSON
[{"RepoTags": ["localhost/busybox:lab"], "Config": "config.json", "Layers": ["layer.tar"]}]
JSON
tar --create --file=root/images/busybox.tar --directory=image manifest.json config.json layer.tar

cp --dereference root/vmlinuz root/initrd.img .
mkfs.ext4 -q -d root disk.img 2G
rm -rf root.tar root layer image
