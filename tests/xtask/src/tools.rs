//! The conda-forge packages that the tasks use, pinned by checksum.

use clap::ValueEnum;

/// Packages that are unpacked into one folder.
pub struct ToolSet {
    pub name: &'static str,
    pub archives: &'static [Archive],
}

/// One package file.
pub struct Archive {
    /// Relative to the channel.
    pub path: &'static str,
    pub sha256: &'static str,
}

/// A version of Kubernetes that the lab can run.
#[derive(Clone, Copy, ValueEnum)]
pub enum Kubernetes {
    #[value(name = "1.34")]
    V1_34,
    #[value(name = "1.30")]
    V1_30,
}

impl Kubernetes {
    /// The control plane, kubectl and etcd.
    pub fn tools(self) -> &'static ToolSet {
        match self {
            Self::V1_34 => &KUBERNETES_1_34,
            Self::V1_30 => &KUBERNETES_1_30,
        }
    }
}

/// The compiler of the shipped policies. Changing it changes their bytes.
pub const WASM_TOOLCHAIN: ToolSet = ToolSet {
    name: "rust-1.96.0",
    archives: &[
        Archive {
            path: "linux-64/rust-1.96.0-h53717f1_0.conda",
            sha256: "d084a53a1ce2cea8d6f9cf45108e516a629118dd3f8fb3113d87d1dcd3eea669",
        },
        Archive {
            path: "noarch/rust-std-x86_64-unknown-linux-gnu-1.96.0-h2c6d0dc_0.conda",
            sha256: "e8c453fc331eedd6b7a02356d177802a2c03b0bc6490d86c0e63c15ef172d53f",
        },
        Archive {
            path: "noarch/rust-std-wasm32-unknown-unknown-1.96.0-unix_0.conda",
            sha256: "683b5ea233d9c28a30761c5a80eb1e2f967dee9eb6832c02b5652596ab7234aa",
        },
    ],
};

/// What runs on the real nodes.
pub const KUBELET: ToolSet = ToolSet {
    name: "kubelet-1.34.3",
    archives: &[Archive {
        path: "linux-64/kubernetes-node-1.34.3-h6950dcc_0.conda",
        sha256: "d1f62e267993e810823d9feecd9937b0295115d285a703e345630a9df4131c16",
    }],
};

/// What installs the chart.
pub const HELM: ToolSet = ToolSet {
    name: "helm-4.2.0",
    archives: &[Archive {
        path: "linux-64/kubernetes-helm-4.2.0-h519d9b9_0.conda",
        sha256: "3ffe57d53a8e727ac8c896efad0c2cd334bda2aa9d79332a0b63beccbbff693b",
    }],
};

/// Mozilla's roots, which go into the image. Take the newest before a release.
pub const CA_ROOTS: ToolSet = ToolSet {
    name: "ca-certificates-2026.10.18",
    archives: &[Archive {
        path: "noarch/ca-certificates-2026.10.18-hbd8a1cb_0.conda",
        sha256: "d65aa0c8990f34e1e86e6b505c8a149fea6cfbfcccef087a77c0bcb0b4fbe159",
    }],
};

const KUBERNETES_1_34: ToolSet = ToolSet {
    name: "kubernetes-1.34.3",
    archives: &[
        Archive {
            path: "linux-64/kubernetes-server-1.34.3-h6950dcc_0.conda",
            sha256: "631a0431adb3dde7c9599b4dc0f8b8b2c53d2c7bb3b1dc558f66adef0024c907",
        },
        Archive {
            path: "linux-64/kubernetes-client-1.34.3-h6950dcc_0.conda",
            sha256: "1d64241b9bc5bd6513094543b98e19ce80918b9df392cee6e001aebaafadcc8e",
        },
        ETCD,
    ],
};

const KUBERNETES_1_30: ToolSet = ToolSet {
    name: "kubernetes-1.30.3",
    archives: &[
        Archive {
            path: "linux-64/kubernetes-server-1.30.3-haa56f51_0.conda",
            sha256: "f56586392571c56af013cdf364167ae8dc7d7ab93acc06bab90d5133f62a60f6",
        },
        Archive {
            path: "linux-64/kubernetes-client-1.30.3-haa56f51_0.conda",
            sha256: "88b0ac855600f255ae60a4c58a11ceee2258e520e3f9d2a90dead86ffe89f1a5",
        },
        ETCD,
    ],
};

const ETCD: Archive = Archive {
    path: "linux-64/etcd-3.4.16-ha8f183a_0.tar.bz2",
    sha256: "0ecaf7feef2caa0eb0d9f7fb5054c40a54d269167020ec870f8697617361e8a4",
};
