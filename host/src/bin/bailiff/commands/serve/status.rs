//! The routes for probes and for Prometheus.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use http::{Request, StatusCode};
use hyper::body::Incoming;

use super::http::{Response, Routes, plain, respond};
use super::metrics::Metrics;

pub struct Status {
    pub metrics: Arc<Metrics>,
    pub is_ready: Arc<AtomicBool>,
}

impl Routes for Status {
    async fn answer(&self, request: Request<Incoming>) -> Response {
        const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
        match request.uri().path() {
            "/readyz" if !self.is_ready.load(Ordering::Relaxed) => {
                plain(StatusCode::SERVICE_UNAVAILABLE, "not ready")
            }
            "/healthz" | "/readyz" => plain(StatusCode::OK, "ok"),
            "/metrics" => respond(StatusCode::OK, OPEN_METRICS, self.metrics.encode()),
            _ => plain(StatusCode::NOT_FOUND, "the routes are /healthz, /readyz and /metrics"),
        }
    }
}
