//! What the webhook answers, and what it makes of requests that are no reviews.

use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::*;

const BODY_LIMIT: usize = 1 << 20;
/// The namespace of the Lease.
const HOME: &str = "ops";

#[tokio::test]
async fn the_webhook_answers_as_the_policies_say_and_survives_the_rest() {
    let lab = Lab::bare().await;
    lab.create(namespace(HOME)).await;
    let frozen = place(&lab, "a", pod("frozen")).await;
    lab.deploy(pod("free").on("a")).await;
    configure(&lab, &[freeze("launch", "frozen"), shipped("annotations")]);
    let mut server = lab.serve_webhook(&format!("{CONFIG} -n {HOME}")).ready().await;
    server.register().await;
    let webhook = server.webhook().await;

    tokio::join!(a_request_that_never_ends_is_cut_off(&webhook), async {
        a_hold_is_a_429_and_a_denial_a_403(&lab, &mut server).await;
        budgets_and_missing_pods_are_left_to_the_api_server(&lab, &mut server).await;
        a_body_over_the_limit_is_not_judged(&webhook).await;
        what_is_no_review_is_a_bad_request(&webhook).await;
        report_only_allows_what_it_would_have_refused(&lab).await;
        a_new_certificate_is_served_without_a_restart(&lab).await;
    });

    let faulty = json!({"policy": guest("misbehaving"), "settings": {"fault": "panic", "text": "no idea"}});
    swap(&lab, &mut server, &[faulty]).await;
    evict(&lab, "frozen").await.assert_refused(429, "misbehaving").assert_refused(429, "no idea");
    assert!(lab.is_untouched(&frozen).await);
    only_its_own_pods_get_past_a_faulty_policy(&lab).await;

    swap(&lab, &mut server, &[]).await;
    evict(&lab, "frozen").await.assert_allowed();
}

async fn a_hold_is_a_429_and_a_denial_a_403(lab: &Lab, server: &mut Serving<'_>) {
    let unsafe_to_evict = pod("denied").annotation("cluster-autoscaler.kubernetes.io/safe-to-evict", "false");
    let denied = lab.deploy(unsafe_to_evict.on("a")).await.remove(0);

    evict(lab, "frozen").await.assert_refused(429, "under freeze launch");
    evict(lab, "denied").await.assert_refused(403, "safe-to-evict");

    assert!(lab.is_untouched(&denied).await);
    server.wait_for_events("review", 2).await;
    for answer in ["held", "denied"] {
        assert_eq!(server.metric("bailiff_reviews_total", &[("answer", answer)]).await, 1.0, "{answer}");
    }
}

async fn budgets_and_missing_pods_are_left_to_the_api_server(lab: &Lab, server: &mut Serving<'_>) {
    lab.create(budget("guarded").min_available(1)).await;
    lab.set_budget_status("guarded", 1, 1).await;
    lab.deploy(pod("guarded").on("a")).await;

    server.review("guarded").await.assert_allowed();
    evict(lab, "guarded").await.assert_refused(429, "would violate the pod's disruption budget");
    // This is how kubectl learns that a pod has gone by itself.
    evict(lab, "missing").await.assert_refused(404, "not found");
}

async fn only_its_own_pods_get_past_a_faulty_policy(lab: &Lab) {
    let labelled = |name: &str| pod(name).label("app.kubernetes.io/name", "bailiff").on("a");
    let own = lab.deploy(labelled("own").namespace(HOME)).await.remove(0);
    let impostor = lab.deploy(labelled("impostor")).await.remove(0);
    let neighbour = lab.deploy(pod("neighbour").namespace(HOME).on("a")).await.remove(0);

    evict(lab, &own.key()).await.assert_allowed();
    evict(lab, &impostor.key()).await.assert_refused(429, "no idea");
    evict(lab, &neighbour.key()).await.assert_refused(429, "no idea");
}

async fn post(webhook: &Endpoint, path: &str, body: &str) -> std::io::Result<Reply> {
    webhook.connect().await.expect("cannot connect").send(Method::POST, path, body).await
}

async fn a_body_over_the_limit_is_not_judged(webhook: &Endpoint) {
    let review = admission_review("free").to_string();
    let padded_to = |length: usize| format!("{review}{}", " ".repeat(length - review.len()));

    let at_the_limit = post(webhook, "/review", &padded_to(BODY_LIMIT)).await;
    let over_it = post(webhook, "/review", &padded_to(BODY_LIMIT + 1)).await;

    assert_eq!(at_the_limit.expect("the limit itself is allowed").code, 200);
    // A server that stops reading may reset the connection before its reply is read.
    assert!(matches!(over_it, Ok(Reply { code: 413, .. }) | Err(_)), "{over_it:?}");
}

async fn what_is_no_review_is_a_bad_request(webhook: &Endpoint) {
    let review = admission_review("free").to_string();
    let no_request = r#"{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}"#;
    for body in ["", "evict it", "[]", "{}", no_request, &review[..review.len() / 2]] {
        let reply = post(webhook, "/review", body).await.expect("it replies");
        assert_eq!(reply.code, 400, "{body:?} got {reply:?}");
    }
    assert_eq!(post(webhook, "/elsewhere", "").await.expect("it replies").code, 404);
    assert_eq!(post(webhook, "/review", &review).await.expect("it replies").code, 200);
}

async fn a_request_that_never_ends_is_cut_off(webhook: &Endpoint) {
    let mut stream = webhook.open().await.expect("cannot connect");
    let start = "POST /review HTTP/1.1\r\nhost: 127.0.0.1\r\ncontent-length: 100\r\n\r\n{";
    stream.write_all(start.as_bytes()).await.expect("cannot send");
    stream.flush().await.expect("cannot send");

    let mut reply = Vec::new();
    // Whether it closes the connection cleanly does not matter.
    let is_closed = tokio::time::timeout(secs(90), stream.read_to_end(&mut reply)).await.is_ok();

    let reply = String::from_utf8_lossy(&reply);
    assert!(is_closed && !reply.starts_with("HTTP/1.1 200"), "it was left open, or answered: {reply:?}");
}

async fn report_only_allows_what_it_would_have_refused(lab: &Lab) {
    let mut server = lab.serve_webhook(&format!("{CONFIG} --report-only --lease reporter")).ready().await;

    let (frozen, free) = (server.review("frozen").await, server.review("free").await);

    let warnings = frozen.assert_allowed().warnings.concat();
    assert!(warnings.contains("under freeze launch"), "{frozen:?}");
    assert!(free.assert_allowed().warnings.is_empty(), "{free:?}");
    server.wait_for_event("review", |event| event.to_string().contains("under freeze launch")).await;
    assert_eq!(server.metric("bailiff_reviews_total", &[("answer", "held")]).await, 1.0);
}

async fn a_new_certificate_is_served_without_a_restart(lab: &Lab) {
    let issue = || {
        let identity = Identity::generate();
        let files = [("tls.crt", identity.certificate_pem()), ("tls.key", identity.private_key_pem())];
        lab.volume("secret").publish(&files);
        identity
    };
    let old = issue();
    let args = "--webhook 127.0.0.1:0 --tls-cert secret/tls.crt --tls-key secret/tls.key --lease renewed";
    let mut server = lab.serve(args).ready().await;
    let webhook = server.webhook().await;
    webhook.trusting(&old).connect().await.expect("it presents the first certificate");
    // The lab's certificates have rcgen's default.
    let end: jiff::Timestamp = "4096-01-01T00:00:00Z".parse().unwrap();
    assert_eq!(
        server.metric("bailiff_certificate_expiry_timestamp_seconds", &[]).await,
        end.as_second() as f64
    );

    let new = issue();

    let mut connection =
        wait_for("it presents the new certificate", async || webhook.trusting(&new).connect().await.ok())
            .await;
    connection.review("free").await.expect("it answers").assert_allowed();
    assert!(webhook.trusting(&old).connect().await.is_err(), "it still presents the old certificate");
}
