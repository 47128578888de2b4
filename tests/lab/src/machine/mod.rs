//! Real nodes: small machines under QEMU's emulation, each with a kubelet and containerd.
//!
//! All share one disk, which holds only programs. What makes a machine itself is in a folder that it sees
//! as `/lab`, and whose `start.sh` it runs.

mod network;

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::Command;
use std::time::Instant;

use futures::future::LocalBoxFuture;
use serde_json::{Value, json};

use crate::api::Kind;
use crate::control_plane::{Component, PortTaken, free_port};
use crate::lab::Lab;
use crate::manifest::Workload;
use crate::process::Folder;
use crate::task::Task;
use crate::users::User;
use crate::{environment, kubelet};

/// The image that every machine has. Its command sleeps.
pub(crate) const IMAGE: &str = "localhost/busybox:lab";

const FILES: [(&str, &str); 5] = [
    ("start.sh", include_str!("start.sh")),
    ("tunnel.sh", include_str!("tunnel.sh")),
    ("containerd.toml", include_str!("containerd.toml")),
    ("kubelet.yaml", include_str!("kubelet.yaml")),
    ("cni/pods.conflist", include_str!("pods.conflist")),
];

/// What a machine calls its host's loopback.
const HOST: &str = "10.0.2.2";

/// `snapshot` keeps a machine's writes apart from the disk, until QEMU ends. A reboot does not end it: QEMU resets
/// the machine, and loads the kernel again.
const QEMU_FLAGS: &str = "
    -accel tcg -m 1024 -nodefaults -display none -serial stdio
    -kernel disk/vmlinuz -initrd disk/initrd.img
    -drive file=disk/disk.img,format=raw,if=virtio,snapshot=on
    -drive file=fat:lab,format=raw,if=virtio,readonly=on
    -device virtio-rng-pci";

const NETWORK_CARD: &str = "user,model=virtio-net-pci,ipv6=off";
/// Where `start.sh` has `tunnel.sh` listen.
const TUNNEL_PORT: u16 = 1080;

/// The last three make emulation cheaper. Without fine timers, a pod stops in half the time.
const KERNEL_FLAGS: &str =
    "root=/dev/vda init=/init console=ttyS0 quiet net.ifnames=0 mitigations=off tsc=reliable highres=off";

/// A running machine. Dropping it cuts its power, and leaves its node and pods in the cluster.
#[must_use = "the machine is switched off when this is dropped"]
pub struct Machine {
    qemu: Component,
    _tunnel: Option<Task>,
    _folder: Folder,
}

/// A machine that has not started. Await it to boot it and wait until its node is Ready.
#[must_use = "a machine does not boot until it is awaited"]
pub struct Boot<'a> {
    lab: &'a Lab,
    name: String,
    static_pods: Vec<Workload>,
    images: Vec<PathBuf>,
}

impl Lab {
    /// A real node, which only the scenarios of `cargo xtask nodes` can have. Its pods need
    /// [`Workload::running`].
    pub fn boot(&self, name: &str) -> Boot<'_> {
        Boot { lab: self, name: name.to_owned(), static_pods: Vec::new(), images: Vec::new() }
    }
}

impl Machine {
    /// What its console has shown, over all its boots.
    pub fn console(&self) -> String {
        self.qemu.log()
    }
}

impl Boot<'_> {
    /// Has the kubelet run a bare pod from a file. Its mirror is called `POD-NODE`.
    pub fn static_pod(mut self, pod: Workload) -> Self {
        self.static_pods.push(pod);
        self
    }

    /// Has containerd import the image in a tar file.
    pub fn image(mut self, file: PathBuf) -> Self {
        self.images.push(file);
        self
    }

    fn write_files(&self, folder: &Folder) {
        let write = |name: &str, contents: &str| folder.write(&format!("lab/{name}"), contents);
        for (name, contents) in FILES {
            write(name, contents);
        }
        let control_plane = &self.lab.control_plane;
        let cluster = json!({
            "server": format!("https://{HOST}:{}", control_plane.port),
            "tls-server-name": "127.0.0.1",
            "certificate-authority": "tls.crt",
        });
        write("kubeconfig", &control_plane.kubeconfig_for(User::Admin, cluster));
        write("tls.crt", &control_plane.identity.certificate_pem());
        write("hostname", &self.name);
        write("labels", &format!("{}=true", kubelet::IGNORED));
        for (index, pod) in self.static_pods.iter().enumerate() {
            write(&format!("static-pods/{index}.json"), &Value::from(pod.clone()).to_string());
        }
        for (index, file) in self.images.iter().enumerate() {
            let image =
                fs::read(file).unwrap_or_else(|error| panic!("cannot read {}: {error}", file.display()));
            folder.write(&format!("lab/images/{index}.tar"), image);
        }
        if control_plane.tunnel().is_some() {
            write("api-port", &control_plane.port.to_string());
        }
    }

    fn switch_on(&self) -> Machine {
        let folder = Folder::new();
        self.write_files(&folder);
        // QEMU's flags would take a comma in the disk's own path for a separator.
        symlink(environment::disk(), folder.path().join("disk")).expect("cannot link to the disk");
        let (card, tunnel) = match self.lab.control_plane.tunnel() {
            Some(socket) => {
                let port = free_port();
                let card = format!("{NETWORK_CARD},hostfwd=tcp:127.0.0.1:{port}-:{TUNNEL_PORT}");
                (card, Some(network::relay(&socket, port)))
            }
            None => (NETWORK_CARD.to_owned(), None),
        };
        let mut qemu = Command::new("/usr/bin/qemu-system-x86_64");
        qemu.args(QEMU_FLAGS.split_whitespace()).args(["-nic", card.as_str(), "-append", KERNEL_FLAGS]);
        Machine { qemu: Component::start("qemu", qemu, folder.path()), _tunnel: tunnel, _folder: folder }
    }

    /// A boot is waited for in stages, because on a busy host it takes longer than any one wait may.
    async fn wait_until_ready(&self, machine: &mut Machine) -> Result<(), PortTaken> {
        for stage in ["starting containerd", "importing images", "starting the kubelet"] {
            machine.qemu.logs(stage).await?;
        }
        let since = Instant::now();
        while !self.lab.find(Kind::NODE, &self.name).await.is_some_and(|node| node.is_ready()) {
            machine.qemu.allow_more_time(since).await?;
        }
        Ok(())
    }
}

impl<'a> IntoFuture for Boot<'a> {
    type Output = Machine;
    type IntoFuture = LocalBoxFuture<'a, Machine>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move {
            let mut machine = self.switch_on();
            self.wait_until_ready(&mut machine).await.expect("another process took the machine's port");
            machine
        })
    }
}
