//! Prometheus metrics. No label holds anything that a client, a model or a skill chose.

use std::time::Duration;

use prometheus::core::Collector;
use prometheus::{
    HistogramOpts, HistogramVec, IntCounter, IntCounterVec, IntGauge, Opts, Registry, TextEncoder,
};

pub(super) struct Metrics {
    registry: Registry,
    requests: IntCounterVec,
    seconds: HistogramVec,
    routings: IntCounterVec,
    calls: IntCounterVec,
    pub(super) rounds: IntCounter,
    in_flight: IntGauge,
    skills: IntGauge,
}

impl Metrics {
    pub(super) fn new() -> prometheus::Result<Self> {
        fn added<T: Collector + Clone + 'static>(
            registry: &Registry,
            metric: prometheus::Result<T>,
        ) -> prometheus::Result<T> {
            metric.and_then(|metric| registry.register(Box::new(metric.clone())).map(|()| metric))
        }
        let registry = Registry::new_custom(Some("skillbridge".into()), None)?;
        let counter =
            |name, help, labels: &[&str]| added(&registry, IntCounterVec::new(Opts::new(name, help), labels));
        let seconds = HistogramOpts::new("request_duration_seconds", "Time until the response begins")
            .buckets(vec![0.005, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0, 30.0, 120.0]);
        Ok(Self {
            requests: counter("requests_total", "Requests, by route and status", &["route", "status"])?,
            routings: counter(
                "routings_total",
                "Messages routed, by whether a skill was selected",
                &["selected"],
            )?,
            calls: counter("tool_calls_total", "Calls of the gateway's tools", &["kind", "outcome"])?,
            seconds: added(&registry, HistogramVec::new(seconds, &["route"]))?,
            rounds: added(
                &registry,
                IntCounter::new("upstream_rounds_total", "Completions asked of the upstream"),
            )?,
            in_flight: added(&registry, IntGauge::new("requests_in_flight", "Requests that hold a place"))?,
            skills: added(&registry, IntGauge::new("skills", "Skills that loaded"))?,
            registry,
        })
    }

    pub(super) fn answered(&self, route: &'static str, status: u16, after: Duration) {
        self.requests.with_label_values(&[route, &status.to_string()]).inc();
        self.seconds.with_label_values(&[route]).observe(after.as_secs_f64());
    }

    pub(super) fn routed(&self, is_selected: bool) {
        self.routings.with_label_values(&[if is_selected { "true" } else { "false" }]).inc();
    }

    pub(super) fn called(&self, is_script: bool, is_done: bool) {
        self.calls
            .with_label_values(&[
                if is_script { "run" } else { "read" },
                if is_done { "done" } else { "refused" },
            ])
            .inc();
    }

    pub(super) fn text(&self, in_flight: usize, skills: usize) -> prometheus::Result<String> {
        self.in_flight.set(in_flight.try_into().unwrap_or(i64::MAX));
        self.skills.set(skills.try_into().unwrap_or(i64::MAX));
        TextEncoder::new().encode_to_string(&self.registry.gather())
    }
}
