//! What the lab needs to boot real nodes: QEMU, a disk, and a network that leads nowhere.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::json;

use crate::cache::cached;
use crate::cargo::Run;
use crate::fetch::fetch;
use crate::tools::KUBELET;

const MAKE_DISK: &str = include_str!("make-disk.sh");

/// Debian's packages, each with a program that shows it is installed.
const PACKAGES: [(&str, &str); 5] = [
    ("qemu-system-x86", "/usr/bin/qemu-system-x86_64"),
    ("mmdebstrap", "/usr/bin/mmdebstrap"),
    ("uidmap", "/usr/bin/newuidmap"),
    ("e2fsprogs", "/sbin/mkfs.ext4"),
    ("iproute2", "/bin/ip"),
];

/// Installs the packages that are missing.
pub fn install_packages() -> Result<()> {
    let system = fs::read_to_string("/etc/os-release").context("cannot read /etc/os-release")?;
    ensure!(
        system.lines().any(|line| line == "ID=debian"),
        "real nodes need Debian 12 or later, because their disk is made from this machine's apt sources"
    );
    let missing = PACKAGES.into_iter().filter(|(_, program)| !Path::new(program).exists());
    let missing: Vec<_> = missing.map(|(package, _)| package).collect();
    if missing.is_empty() {
        return Ok(());
    }
    apt_get()?
        .arg("update")
        .run()
        .and_then(|()| apt_get()?.args(["install", "--no-install-recommends"]).args(&missing).run())
        .with_context(|| format!("cannot install {}, which takes root or sudo", missing.join(", ")))
}

/// The folder of the disk and the kernel that every machine boots, which are made on first use.
pub fn disk() -> Result<PathBuf> {
    let kubelet = fetch(&KUBELET)?.join("bin/kubelet");
    // The kubelet's path changes with its pin.
    cached("node-disk", &format!("{}\n{MAKE_DISK}", kubelet.display()), |scratch| {
        let (script, disk) = (scratch.join("make-disk.sh"), scratch.join("disk"));
        fs::write(&script, MAKE_DISK)?;
        fs::create_dir(&disk)?;
        Command::new("sh").arg(script).arg(&kubelet).current_dir(&disk).run()?;
        Ok(disk)
    })
    .context("cannot make the disk of the real nodes")
}

/// The flag with which cargo runs tests in a network namespace that has only loopback. QEMU would otherwise
/// let a machine reach whatever its host can.
pub fn isolation() -> Result<String> {
    let mut runner = vec!["unshare", "--net"];
    if !is_root()? {
        runner.push("--map-root-user");
    }
    runner.extend(["sh", "-c", r#"ip link set lo up && exec "$@""#, "sh"]);
    Ok(format!("--config=target.x86_64-unknown-linux-gnu.runner={}", json!(runner)))
}

fn apt_get() -> Result<Command> {
    // Both take variables to set, and then a command.
    let mut command = Command::new(if is_root()? { "env" } else { "sudo" });
    command.args(["DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]);
    Ok(command)
}

fn is_root() -> Result<bool> {
    Ok(Command::new("id").arg("-u").read()?.trim() == "0")
}
