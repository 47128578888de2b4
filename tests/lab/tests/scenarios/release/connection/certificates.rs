//! The server's certificate, and the client's.

use bailiff_lab::*;
use base64::prelude::{BASE64_STANDARD, Engine};

use super::stand_ins::front;
use super::stand_ins::pki::{self, Authority, Pair};
use super::{Bench, LONG_AGO, plugin, plugin_in_turn, print_credential, read, token_of};

#[tokio::test]
async fn a_servers_own_certificate_is_trusted_for_its_name_and_its_dates() {
    let bench = Bench::start().await;
    let (authority, upstream) = (Authority::new(), read(&bench.lab.folder().join("tls.crt")));
    let issued = |name: &str| authority.issue(&pki::server(name));
    let serving = async |served: &Pair, trusted: &str| {
        let port = front::start(served, bench.port(), &upstream).await;
        let server = format!("https://127.0.0.1:{port}");
        bench.with_cluster(
            json!({"server": server, "certificate-authority-data": BASE64_STANDARD.encode(trusted)}),
        )
    };

    for pinned in [issued("127.0.0.1"), pki::own_authority(pki::server("127.0.0.1"))] {
        bench.assert_both_act_as(User::Bailiff, serving(&pinned, &pinned.certificate).await).await;
    }
    bench.assert_both_act_as(User::Bailiff, serving(&issued("127.0.0.1"), &authority.pem()).await).await;

    let expired = || pki::expired(pki::server("127.0.0.1"));
    for (pinned, cause) in [
        (issued("elsewhere.example"), "not valid for name"),
        (pki::own_authority(pki::server("elsewhere.example")), "not valid for name"),
        (authority.issue(&expired()), "expired"),
        (pki::own_authority(expired()), "expired"),
    ] {
        let [kubectl, bailiff] = bench.both(serving(&pinned, &pinned.certificate).await);
        bench.assert_fails(kubectl).await;
        bench.assert_fails(bailiff).await.assert_stderr(cause);
    }

    let sibling = serving(&issued("127.0.0.1"), &issued("127.0.0.1").certificate).await;
    bench.assert_fails(bench.bailiff(sibling)).await.assert_stderr("certificate");
}

#[tokio::test]
async fn client_certificates_are_presented_and_a_plugins_is_renewed() {
    let bench = Bench::start().await;
    let (lab, authority) = (&bench.lab, Authority::new());
    lab.write_file("client-ca.crt", authority.pem());
    lab.restart_api_server().await;
    let valid = authority.issue(&pki::administrator(User::Bailiff));
    let inline = |pair: &Pair| {
        let [certificate, key] = [&pair.certificate, &pair.key].map(|pem| BASE64_STANDARD.encode(pem) + "\n");
        json!({"client-certificate-data": certificate, "client-key-data": key})
    };
    let status = |pair: &Pair| json!({"clientCertificateData": pair.certificate, "clientKeyData": pair.key});

    lab.write_file("changed/both.pem", format!("{}{}", valid.key, valid.certificate));
    let mut beside_plugin = inline(&valid);
    beside_plugin["exec"] = plugin(&print_credential(json!({"token": token_of(lab, User::Kubectl)})));
    for user in [
        inline(&valid),
        inline(&authority.issue_version_1(User::Bailiff)),
        json!({"client-certificate": "both.pem", "client-key": "both.pem", "token": ""}),
        json!({"exec": plugin(&print_credential(status(&valid)))}),
        beside_plugin,
    ] {
        bench.assert_both_act_as(User::Bailiff, bench.with_user(user)).await;
    }

    let refused = status(&authority.issue(&pki::expired(pki::administrator(User::Bailiff))));
    // The server would take this one, as another user.
    let mut due = status(&authority.issue(&pki::administrator(User::Kubectl)));
    due["expirationTimestamp"] = json!(LONG_AGO);
    for (log, first) in [("refused", refused), ("due", due)] {
        let file = bench.with_user(json!({"exec": plugin_in_turn(log, first, status(&valid))}));
        bench.assert_acts_as(User::Bailiff, bench.bailiff(file)).await;
        assert_eq!(read(&lab.folder().join(log)), "run\nrun\n");
    }

    let mismatched = Pair { key: authority.issue(&pki::administrator(User::Bailiff)).key, ..valid };
    let output = bench.assert_fails(bench.bailiff(bench.with_user(inline(&mismatched)))).await;
    output.assert_stderr("does not belong to the client certificate");
}
