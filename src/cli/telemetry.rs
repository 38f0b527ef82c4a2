//! Sends the runtime's `tracing` spans to an OTLP collector, as the standard `OTEL_*` variables say.

use std::time::Duration;

use opentelemetry::trace::TracerProvider;
use opentelemetry_otlp::{Protocol, RetryPolicy, SpanExporter, WithExportConfig, WithHttpConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::SdkTracerProvider;
use skillbridge_base::problem::Problem;
use skillbridge_base::words::excerpt;
use skillbridge_servers::serve::LOG;
use tracing_subscriber::Layer;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::layer::SubscriberExt;

use super::output::Output;

const NAME: &str = env!("CARGO_PKG_NAME");
/// How long a command that has printed its result waits for a collector that does not answer.
const LAST_WAIT: Duration = Duration::from_millis(300);

const MAX_QUEUE: u64 = 1 << 20;

/// Spans go into a bounded queue that a thread of its own empties, so no action waits for the collector.
pub(super) struct Telemetry(Option<SdkTracerProvider>);

impl Telemetry {
    /// A server also logs to standard error, one JSON object a line. Actions are for the audit log.
    pub(super) fn start(is_server: bool, out: &mut Output) -> Self {
        let provider = Self::exporter().inspect_err(|problem| out.warn(problem)).ok().flatten();
        let spans = provider.as_ref().map(|provider| {
            let layer = tracing_opentelemetry::layer().with_tracer(provider.tracer(NAME));
            let layer = layer.with_location(false).with_threads(false).with_tracked_inactivity(false);
            // Export only our own spans. The exporter's HTTP client makes spans too.
            layer.with_filter(Targets::new().with_target(NAME, LevelFilter::INFO))
        });
        let logs =
            is_server.then(|| {
                let layer = tracing_subscriber::fmt::layer().json().flatten_event(true).with_target(false);
                let layer = layer.with_current_span(false).with_span_list(false).with_writer(std::io::stderr);
                layer.with_filter(Targets::new().with_targets(
                    [LOG, "skillbridge_runtime::reload"].map(|target| (target, LevelFilter::INFO)),
                ))
            });
        // An `Option` layer that is `None` enables every span, which would slow each action. So use a list.
        let layers: Vec<_> = spans.map(Layer::boxed).into_iter().chain(logs.map(Layer::boxed)).collect();
        if !layers.is_empty() {
            // This fails only if a subscriber is set already.
            let _ = tracing::subscriber::set_global_default(tracing_subscriber::registry().with(layers));
        }
        Self(provider)
    }

    /// `None` unless an `OTEL_*` variable asks for traces.
    #[expect(clippy::disallowed_methods, reason = "no permit: the operator names the collector")]
    fn exporter() -> Result<Option<SdkTracerProvider>, Problem> {
        let exporters = variable("OTEL_TRACES_EXPORTER");
        let is_asked = match &exporters {
            Some(exporters) => exporters.split(',').any(|name| name.trim() == "otlp"),
            None => for_traces("ENDPOINT").is_some(),
        };
        if !is_asked || variable("OTEL_SDK_DISABLED").as_deref() == Some("true") {
            return Ok(None);
        }
        let failed = |why: &dyn std::fmt::Display, remedy| {
            Problem::new("telemetry.disabled", format!("traces are not exported: {why}"), remedy)
        };
        let protocol = match for_traces("PROTOCOL").as_deref() {
            None | Some("http/protobuf") => Protocol::HttpBinary,
            Some("http/json") => Protocol::HttpJson,
            Some(other) => {
                let remedy = "set OTEL_EXPORTER_OTLP_PROTOCOL to http/protobuf or http/json; collectors take those on port 4318";
                return Err(failed(&format!("the protocol `{}` is not supported", excerpt(other)), remedy));
            }
        };
        if for_traces("ENDPOINT")
            .is_some_and(|url| !url.starts_with("http://") && !url.starts_with("https://"))
        {
            return Err(failed(&"the endpoint is not a URL", "write it as http://HOST:4318, or with https"));
        }
        // The SDK allocates the whole queue at once, so its size must be bounded.
        if variable("OTEL_BSP_MAX_QUEUE_SIZE")
            .is_some_and(|size| size.parse().is_ok_and(|size: u64| size > MAX_QUEUE))
        {
            return Err(failed(
                &format!("the queue is to hold more than {MAX_QUEUE} spans"),
                "lower OTEL_BSP_MAX_QUEUE_SIZE",
            ));
        }
        // A command has no time for a second try.
        let exporter = SpanExporter::builder()
            .with_http()
            .with_protocol(protocol)
            .with_retry_policy(RetryPolicy::disabled());
        let exporter =
            exporter.build().map_err(|error| failed(&error, "correct the OTEL_EXPORTER_OTLP_* variables"))?;

        let is_named = variable("OTEL_SERVICE_NAME").is_some()
            || variable("OTEL_RESOURCE_ATTRIBUTES")
                .is_some_and(|attributes| attributes.contains("service.name="));
        let resource =
            if is_named { Resource::builder() } else { Resource::builder().with_service_name(NAME) };
        let provider = SdkTracerProvider::builder()
            .with_resource(resource.build())
            .with_batch_exporter(exporter)
            .build();
        Ok(Some(provider))
    }

    /// Sends the remaining spans. A failure is ignored, since the audit log is the record and traces are not.
    pub(super) fn finish(self) {
        if let Some(provider) = self.0 {
            let _ = provider.shutdown_with_timeout(LAST_WAIT);
        }
    }
}

/// An environment variable's value in lower case. An empty value counts as unset.
fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_lowercase()).filter(|value| !value.is_empty())
}

fn for_traces(setting: &str) -> Option<String> {
    variable(&format!("OTEL_EXPORTER_OTLP_TRACES_{setting}"))
        .or_else(|| variable(&format!("OTEL_EXPORTER_OTLP_{setting}")))
}
