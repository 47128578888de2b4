//! `auth-provider: oidc`, with refresh tokens that work once.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use bailiff_lab::*;

use super::stand_ins::provider::{CLIENT_SECRET, Provider};
use super::{Bench, read};

/// Its claims are `{"exp":1}`.
const EXPIRED: &str = "e30.eyJleHAiOjF9.c2ln";

/// A service account's token serves as an ID token: it is a JWT, and the API server takes it.
async fn id_token(lab: &Lab) -> String {
    lab.create(namespace("bailiff")).await;
    let metadata = json!({"namespace": "bailiff", "name": "bailiff"});
    lab.create(json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata})).await;
    lab.grant(User::Deployed, &[("get list watch patch", "nodes")]).await;
    let path = "/api/v1/namespaces/bailiff/serviceaccounts/bailiff/token";
    let issued = lab.request(Method::POST, path, Some(json!({"spec": {}}))).await.unwrap();
    issued["status"]["token"].as_str().unwrap().to_owned()
}

#[tokio::test]
async fn renewed_tokens_go_back_to_the_users_file_or_are_not_asked_for() {
    let bench = Bench::start().await;
    let lab = &bench.lab;
    let id_token = id_token(lab).await;
    let provider = Provider::start(&id_token).await;
    let users = |id_token: &str, refresh_token: &str| {
        let config = json!({
            "idp-issuer-url": provider.issuer(),
            "client-id": "lab",
            "client-secret": CLIENT_SECRET,
            "id-token": id_token,
            "refresh-token": refresh_token,
        });
        json!({"apiVersion": "v1", "kind": "Config", "users": [
            {"name": "other", "user": {"tokenFile": "relative", "username": "yes", "password": "0123"}},
            {"name": "bailiff", "user": {"auth-provider": {"name": "oidc", "config": config}}},
        ]})
    };
    let clusters = bench.write(|kubeconfig| kubeconfig["users"] = json!([]));
    let clusters_before = read(&clusters);
    let original = users(EXPIRED, "refresh-0").to_string();
    let (target, link) = (lab.write_file("dotfiles/users", &original), lab.folder().join("users"));
    fs::set_permissions(&target, Permissions::from_mode(0o640)).unwrap();
    symlink(&target, &link).unwrap();
    let files = std::env::join_paths([&clusters, &link]).unwrap();
    let expire = || fs::write(&target, read(&target).replace(&id_token, EXPIRED)).unwrap();

    for _ in 0..2 {
        bench.assert_acts_as(User::Deployed, bench.bailiff(&files)).await.assert_never_says(&id_token);
    }
    assert_eq!(provider.refreshes(), 1);
    assert_eq!(serde_saphyr::from_str::<Value>(&read(&target)).unwrap(), users(&id_token, "refresh-1"));
    assert_eq!(fs::metadata(&target).unwrap().permissions().mode() & 0o777, 0o640);
    assert!(link.is_symlink());
    assert_eq!(read(&clusters), clusters_before);

    expire();
    bench.assert_both_act_as(User::Deployed, &files).await;
    assert_eq!(provider.refreshes(), 2);

    expire();
    let lock = lab.write_file("users.lock", "");
    bench.assert_fails(bench.bailiff(&files)).await.assert_stderr("users.lock");
    assert_eq!(provider.refreshes(), 2);
    fs::remove_file(lock).unwrap();

    fs::write(&target, &original).unwrap();
    let spent = bench.assert_fails(bench.bailiff(&files)).await;
    spent.assert_stderr("invalid_grant").assert_stderr("log in again").assert_never_says("refresh-0");
}
