//! The admission webhook: from the API server's AdmissionReview to the library's review, and back.

use std::sync::Arc;
use std::time::Duration;

use bailiff_host::{Admission, Caller, Review, Reviewer};
use http::{Method, Request, StatusCode};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::{Body, Incoming};
use kube::core::admission::{AdmissionRequest, AdmissionResponse, AdmissionReview};
use kube::core::{DynamicObject, Status};
use serde_json::{Value, json};
use tokio::time::timeout;

use super::Watchers;
use super::http::{ARRIVAL_TIME, Response, Routes, plain, respond};
use crate::output::inert;

const MAX_BODY_MEBIBYTES: usize = 1;

/// Below the time that the API server gives a webhook, after which it may let the pod go unasked.
const VERDICT_TIME: Duration = Duration::from_secs(3);

/// None if the request is about anything but an eviction.
fn eviction(request: &AdmissionRequest<DynamicObject>) -> Option<Review> {
    let options = request.object.as_ref().map_or(&Value::Null, |eviction| &eviction.data["deleteOptions"]);
    let mut review = Review::new(request.namespace.as_deref().unwrap_or_default(), &request.name);
    review.uid = options["preconditions"]["uid"].as_str().map(str::to_owned);
    // The server reads a negative grace as one second.
    let grace = |seconds: i64| if seconds < 0 { 1 } else { seconds.try_into().unwrap_or(u32::MAX) };
    review.grace_seconds = options["gracePeriodSeconds"].as_i64().map(grace);
    // The server tells a webhook only of a dry run in the query, and kubectl puts its own in the body.
    review.dry_run = request.dry_run || options["dryRun"].get(0).is_some();
    (request.resource.resource == "pods" && request.sub_resource.as_deref() == Some("eviction"))
        .then_some(review)
}

fn caller(request: &AdmissionRequest<DynamicObject>) -> Caller {
    let (user, mut caller) = (request.user_info.clone(), Caller::default());
    caller.user = user.username.unwrap_or_default();
    caller.uid = user.uid.unwrap_or_default();
    caller.groups = user.groups.unwrap_or_default();
    caller.extra = user.extra.unwrap_or_default();
    caller
}

pub struct Webhook {
    pub reviewer: Arc<Reviewer>,
    /// Whether each connection has shown the API server's client certificate.
    pub callers_are_verified: bool,
    pub only_reports: bool,
    pub watchers: Watchers,
}

impl Routes for Webhook {
    async fn answer(&self, request: Request<Incoming>) -> Response {
        match read(request).await {
            Ok(request) => {
                let review = self.decide(&request).await.into_review();
                respond(StatusCode::OK, "application/json", json!(review).to_string())
            }
            Err((status, why)) => plain(status, why),
        }
    }
}

async fn read(request: Request<Incoming>) -> Result<AdmissionRequest<DynamicObject>, (StatusCode, String)> {
    let limit = MAX_BODY_MEBIBYTES << 20;
    let too_large = || (StatusCode::PAYLOAD_TOO_LARGE, format!("a review may be {MAX_BODY_MEBIBYTES} MiB"));
    if request.uri().path() != "/review" {
        return Err((StatusCode::NOT_FOUND, "the route is /review".to_owned()));
    }
    if request.method() != Method::POST {
        return Err((StatusCode::METHOD_NOT_ALLOWED, "post an AdmissionReview".to_owned()));
    }
    if request.body().size_hint().lower() > limit as u64 {
        return Err(too_large());
    }
    let body = match timeout(ARRIVAL_TIME, Limited::new(request.into_body(), limit).collect()).await {
        Ok(Ok(body)) => body.to_bytes(),
        Ok(Err(error)) if error.is::<LengthLimitError>() => return Err(too_large()),
        Ok(Err(error)) => return Err((StatusCode::BAD_REQUEST, error.to_string())),
        Err(_) => {
            return Err((StatusCode::REQUEST_TIMEOUT, format!("a review gets {ARRIVAL_TIME:?} to arrive")));
        }
    };
    let malformed = |why: String| (StatusCode::BAD_REQUEST, format!("it is no AdmissionReview: {why}"));
    let review: AdmissionReview<DynamicObject> =
        serde_json::from_slice(&body).map_err(|error| malformed(error.to_string()))?;
    review.try_into().map_err(|_| malformed("it has no request".to_owned()))
}

impl Webhook {
    async fn decide(&self, request: &AdmissionRequest<DynamicObject>) -> AdmissionResponse {
        // It allows the request until it is changed.
        let mut response = AdmissionResponse::from(request);
        let Some(review) = eviction(request) else { return response };
        let verdict = async {
            if self.callers_are_verified {
                self.reviewer.review(&review).await
            } else {
                self.reviewer.review_unverified(&review, &caller(request)).await
            }
        };
        let (answer, why) = match timeout(VERDICT_TIME, verdict).await {
            Ok(Ok(Admission::Allowed)) => {
                self.watchers.metrics.count_review("allowed");
                return response;
            }
            Ok(Ok(Admission::Denied(reason))) => ("denied", reason.to_string()),
            Ok(Ok(Admission::Held(reason))) => ("held", reason.to_string()),
            Ok(Ok(other)) => ("held", format!("{other:?}")),
            Ok(Err(error)) => ("held", error.to_string()),
            Err(_) => ("held", format!("Bailiff has reached no verdict within {VERDICT_TIME:?}")),
        };
        let (pod, why) = (format!("{}/{}", review.namespace, review.name), inert(&why));
        self.watchers.metrics.count_review(answer);
        let fields = json!({
            "event": "review",
            "object": {"apiVersion": "v1", "kind": "Pod", "namespace": review.namespace, "name": review.name},
            "user": request.user_info.username,
            "answer": answer,
            "dryRun": review.dry_run,
            "enforced": !self.only_reports,
        });
        self.watchers.log.info(&format!("pod {pod} {answer}: {why}"), fields);
        if self.only_reports {
            response.warnings = Some(vec![format!("Bailiff would have {answer} pod {pod}: {why}")]);
            return response;
        }
        let (code, reason) = if answer == "denied" { (403, "Forbidden") } else { (429, "TooManyRequests") };
        response.allowed = false;
        response.result = Status::failure(&why, reason).with_code(code);
        response
    }
}
