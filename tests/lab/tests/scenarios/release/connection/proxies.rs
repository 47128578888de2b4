//! Proxies between Bailiff and the API server.

use bailiff_lab::*;

use super::Bench;
use super::stand_ins::relay::{Protocol, Relay};
use crate::release::ClosedPort;

#[tokio::test]
async fn a_proxy_is_logged_in_to_whether_the_kubeconfig_or_the_environment_names_it() {
    let bench = Bench::start().await;
    // Only a relay finds a server of this name.
    let hidden = format!("api.invalid:{}", bench.port());
    let behind = |proxy: &str| {
        bench.with_cluster(json!({
            "server": format!("https://{hidden}"),
            "tls-server-name": "127.0.0.1",
            "certificate-authority": "../tls.crt",
            "proxy-url": proxy,
        }))
    };

    for (scheme, protocol) in [("http", Protocol::Connect), ("socks5", Protocol::Socks)] {
        let relay = Relay::start(protocol, "me:p@ss word", bench.port()).await;
        let url = |password: &str| format!("{scheme}://me:{password}@{}", relay.address);

        bench.assert_both_act_as(User::Bailiff, behind(&url("p%40ss%20word"))).await;
        for tool in bench.both(behind("")) {
            let tool = tool.env("https_proxy", url("p%40ss%20word")).env("NO_PROXY", ",other.example,");
            bench.assert_acts_as(User::Bailiff, tool).await;
        }
        assert_eq!(relay.targets(), [hidden.as_str()]);

        let refused = bench.assert_fails(bench.bailiff(behind(&url("hunter2")))).await;
        refused
            .assert_stderr(&format!("the proxy {scheme}://{}", relay.address))
            .assert_never_says("hunter2");
    }
}

#[tokio::test]
async fn loopback_skips_the_proxy_of_the_environment_but_not_that_of_the_kubeconfig() {
    let (bench, closed) = (Bench::start().await, ClosedPort::reserve());

    bench.assert_acts_as(User::Bailiff, bench.lab.bailiff("").env("HTTPS_PROXY", closed.address())).await;

    let url = format!("http://{}", closed.address());
    let file = bench.write(|kubeconfig| kubeconfig["clusters"][0]["cluster"]["proxy-url"] = json!(url));
    bench.assert_fails(bench.bailiff(file).env("NO_PROXY", "127.0.0.1")).await.assert_stderr("refused");
}
