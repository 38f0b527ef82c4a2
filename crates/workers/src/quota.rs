//! A worker's remaining quota. Only the worker's own program is asked, and no credentials are read.

use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};
use skillbridge_base::json::{at, text};
use skillbridge_base::words::{excerpt, one_line};

use super::process::Process;

#[derive(Clone, Serialize)]
pub struct Quota {
    pub status: &'static str,
    pub windows: Vec<Window>,
    balance: Option<Value>,
    /// Why the quota is unknown.
    pub reason: Option<String>,
}

#[derive(Clone, Serialize)]
pub struct Window {
    name: &'static str,
    pub remaining_percent: f64,
    window_minutes: Option<u64>,
    pub resets_at: Option<String>,
}

impl Quota {
    pub(crate) fn unknown(reason: impl Into<String>) -> Self {
        Self { status: "unknown", windows: Vec::new(), balance: None, reason: Some(reason.into()) }
    }

    /// The time until the first window resets.
    pub(crate) fn valid_for(&self) -> Option<Duration> {
        let resets =
            self.windows.iter().filter_map(|window| window.resets_at.as_ref()?.parse::<Timestamp>().ok());
        resets
            .min()
            .map(|reset| Duration::try_from(reset.duration_since(Timestamp::now())).unwrap_or_default())
    }

    /// `process` is `codex app-server`.
    pub(crate) fn of_codex(process: &Process, lines: &Receiver<Vec<u8>>, timeout: Duration) -> Self {
        let began = Instant::now();
        let ask = |id: u64, method: &str, params: Value| {
            answer_to(process, lines, (id, method, params), timeout.saturating_sub(began.elapsed()))
        };
        let client = json!({ "clientInfo": { "name": "skillbridge", "version": env!("CARGO_PKG_VERSION") } });
        let answer = ask(1, "initialize", client).and_then(|_| {
            process.send(json!({ "method": "initialized" }).to_string() + "\n");
            ask(2, "account/rateLimits/read", Value::Null)
        });
        let quote = |text: &str| excerpt(&one_line(&process.monitor.clean(text)));
        answer.map_or_else(
            |why| Self::unknown(quote(&why)),
            |answer| Self::of_limits(at(&answer, "/rateLimits"), quote),
        )
    }

    fn of_limits(limits: &Value, quote: impl Fn(&str) -> String) -> Self {
        let window = |name| {
            let window = limits.get(name)?;
            let reset =
                at(window, "/resetsAt").as_i64().and_then(|second| Timestamp::from_second(second).ok());
            Some(Window {
                name,
                remaining_percent: (100.0 - at(window, "/usedPercent").as_f64()?).clamp(0.0, 100.0),
                window_minutes: at(window, "/windowDurationMins").as_u64(),
                resets_at: reset.map(|reset| reset.to_string()),
            })
        };
        let windows: Vec<_> = ["primary", "secondary"].into_iter().filter_map(window).collect();
        let (has_credits, is_unlimited) =
            (at(limits, "/credits/hasCredits") == true, at(limits, "/credits/unlimited") == true);
        let can_pay = has_credits || is_unlimited;
        if windows.is_empty() && !can_pay {
            return Self::unknown("Codex reports no limits for this account");
        }
        let is_used_up = windows.iter().any(|window| window.remaining_percent <= 0.0) && !can_pay;
        let balance = can_pay.then(
            || json!({ "credits": quote(text(limits, "/credits/balance")), "unlimited": is_unlimited }),
        );
        Self { status: if is_used_up { "exhausted" } else { "ok" }, windows, balance, reason: None }
    }
}

/// Sends a request and waits for its answer. Codex's own notifications and requests are ignored.
fn answer_to(
    process: &Process,
    lines: &Receiver<Vec<u8>>,
    (id, method, params): (u64, &str, Value),
    limit: Duration,
) -> Result<Value, String> {
    process.send(json!({ "id": id, "method": method, "params": params }).to_string() + "\n");
    let began = Instant::now();
    while let Some(line) = limit.checked_sub(began.elapsed()).and_then(|left| lines.recv_timeout(left).ok()) {
        let message: Value = serde_json::from_slice(&line).unwrap_or_default();
        if at(&message, "/id") == id && message.get("method").is_none() {
            return message
                .get("result")
                .cloned()
                .ok_or_else(|| format!("Codex says: {}", text(&message, "/error/message")));
        }
    }
    Err("Codex's app server ended, or did not answer within `quota.timeout_sec`".into())
}
