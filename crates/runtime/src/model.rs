//! A model at an OpenAI-compatible endpoint that the operator named. Its key never appears in a message.

use std::time::{Duration, Instant};

use reqwest::blocking::Client;
use reqwest::{StatusCode, Url};
use serde::Deserialize;
use serde_json::{Value, json};
use skillbridge_base::http::{self, Body, BodyError, ModelClientError, ModelServer};
use skillbridge_base::json;
use skillbridge_base::problem::Problem;
use skillbridge_base::words::{excerpt, one_line};

const MAX_REPLY_BYTES: u64 = 16 << 20;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
const JUDGE_TIMEOUT: Duration = Duration::from_secs(180);
/// The waits before each retry when the server is busy.
const RETRY_DELAYS: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(2)];

/// `/v1` is added unless the path already names a version or a deployment.
pub fn base_url(text: &str) -> Result<Url, &'static str> {
    let mut url = http::parse_url(text.trim()).ok_or("it must begin with http:// or https://")?;
    let path = url.path().trim_end_matches('/');
    let is_version = |part: &str| {
        part.strip_prefix('v').is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
    };
    let routes = ["/chat/completions", "/responses", "/messages", "/embeddings"];
    let path = match routes.into_iter().find_map(|route| path.strip_suffix(route)) {
        Some(exact) => exact.to_owned(),
        None if path.split('/').any(|part| is_version(part) || part == "deployments") => path.to_owned(),
        None => format!("{path}/v1"),
    };
    url.set_path(&format!("{path}/"));
    Ok(url)
}

pub struct Model {
    client: Client,
    url: Url,
    name: String,
    key: Option<String>,
}

pub struct Completion {
    /// The assistant's message, as the server sent it.
    pub message: Value,
    pub tokens: Option<u64>,
    /// The cost, which only some servers report.
    pub usd: Option<f64>,
    /// Whether the model was cut off.
    pub is_cut: bool,
}

impl Completion {
    pub fn text(&self) -> String {
        match self.message.get("content") {
            Some(Value::String(text)) => text.clone(),
            Some(Value::Array(parts)) => parts.iter().filter_map(|part| part.get("text")?.as_str()).collect(),
            _ => String::new(),
        }
    }
}

impl Model {
    pub fn new(url: &str, name: &str, key: Option<String>) -> Result<Self, Problem> {
        Self::at(url, "chat/completions", name, key)
    }

    pub(crate) fn at(url: &str, route: &str, name: &str, key: Option<String>) -> Result<Self, Problem> {
        let invalid = |why: &str| Problem::new("usage", why, "correct the model's URL or key");
        let mut url =
            base_url(url).map_err(|why| invalid(&format!("the model's URL cannot be used: {why}")))?;
        url.set_path(&format!("{}{route}", url.path()));
        let server = ModelServer { url: &url, key: key.as_deref(), connect_timeout: CONNECT_TIMEOUT };
        #[expect(clippy::disallowed_methods, reason = "no permit: the operator names the model's address")]
        let client = server.blocking_client().map_err(|error| match error {
            ModelClientError::InvalidKey => invalid("the model's key has a control character"),
            ModelClientError::Build(error) => Problem::new(
                "usage",
                format!("cannot set up the client: {error}"),
                "install the system's CA certificates",
            ),
        })?;
        Ok(Self { client, url, name: name.into(), key })
    }

    pub fn complete(
        &self,
        messages: &[Value],
        tools: &[Value],
        deadline: Instant,
    ) -> Result<Completion, Problem> {
        let mut request = serde_json::Map::from_iter([
            ("model".into(), json!(self.name)),
            ("messages".into(), json!(messages)),
        ]);
        if !tools.is_empty() {
            request.insert("tools".into(), json!(tools));
        }
        let (status, body) = self.send_with_retries(&Value::from(request).to_string(), deadline)?;
        let reply: Value = serde_json::from_slice(&json::repaired(&body)).unwrap_or_default();
        let message =
            reply.pointer("/choices/0/message").filter(|message| status.is_success() && message.is_object());
        let message = message.ok_or_else(|| self.gave_no("completion", status, &body))?;
        let used = |key: &str| reply.get("usage")?.get(key)?.as_u64();
        let sum = || Some(used("prompt_tokens")?.saturating_add(used("completion_tokens")?));
        Ok(Completion {
            message: message.clone(),
            tokens: used("total_tokens").or_else(sum),
            usd: reply.pointer("/usage/cost").and_then(Value::as_f64),
            is_cut: reply.pointer("/choices/0/finish_reason").is_some_and(|reason| reason == "length"),
        })
    }

    /// One embedding for each text, in their order.
    pub(crate) fn embed(&self, texts: &[&str], deadline: Instant) -> Result<Vec<Vec<f32>>, Problem> {
        #[derive(Deserialize)]
        struct Reply {
            data: Vec<Item>,
        }
        #[derive(Deserialize)]
        struct Item {
            index: Option<usize>,
            embedding: Vec<f32>,
        }
        let request = json!({ "model": self.name, "input": texts }).to_string();
        let (status, body) = self.send_with_retries(&request, deadline)?;
        let reply = serde_json::from_slice::<Reply>(&body).ok().filter(|_| status.is_success());
        let mut items = reply.map(|reply| reply.data).unwrap_or_default();
        items.sort_by_key(|item| item.index);
        if items.len() != texts.len() {
            return Err(self.gave_no("embedding for each text", status, &body));
        }
        Ok(items.into_iter().map(|item| item.embedding).collect())
    }

    /// What tells this model from any other.
    pub(crate) fn identity(&self) -> String {
        format!("{} {}", self.url, self.name)
    }

    fn gave_no(&self, what: &str, status: StatusCode, body: &[u8]) -> Problem {
        let reply: Value = serde_json::from_slice(&json::repaired(body)).unwrap_or_default();
        let detail = reply.pointer("/error/message").and_then(Value::as_str).map(String::from);
        let detail = detail.unwrap_or_else(|| String::from_utf8_lossy(body).into_owned());
        self.failed(&format!("answered {} and no {what}", status.as_u16()), &detail)
    }

    /// Asks for a JSON object that has the member `wanted`, and returns that object. `material` is untrusted, so it
    /// is sent as JSON, which its text cannot break out of.
    pub fn judge(&self, task: &str, material: &Value, wanted: &str) -> Result<Value, Problem> {
        let messages = [
            json!({ "role": "system", "content": task }),
            json!({ "role": "user", "content": format!("{material:#}") }),
        ];
        let completion = self.complete(&messages, &[], Instant::now() + JUDGE_TIMEOUT)?;
        let text = completion.text();
        // Take the last object, since a model may think aloud and quote its input before it answers.
        let verdict = json::values_in(&text).filter(|value| value.get(wanted).is_some()).last();
        verdict
            .filter(|_| !completion.is_cut)
            .ok_or_else(|| self.failed(&format!("gave no JSON with `{wanted}`"), &text))
    }

    fn send_with_retries(&self, request: &str, deadline: Instant) -> Result<(StatusCode, Vec<u8>), Problem> {
        let mut pauses = RETRY_DELAYS.into_iter();
        loop {
            let (status, body) = self.send(request, deadline)?;
            let is_busy = matches!(status.as_u16(), 429 | 502 | 503 | 529);
            match pauses.next() {
                Some(pause) if is_busy && Instant::now() + pause < deadline => std::thread::sleep(pause),
                _ => return Ok((status, body)),
            }
        }
    }

    fn send(&self, request: &str, deadline: Instant) -> Result<(StatusCode, Vec<u8>), Problem> {
        let left = deadline.saturating_duration_since(Instant::now());
        let sent = self.client.post(self.url.clone()).timeout(left).body(request.to_owned()).send();
        let response = sent.map_err(|error| {
            let what = if error.is_timeout() { "did not answer in time" } else { "could not be reached" };
            self.failed(what, &http::cause(error))
        })?;
        let status = response.status();
        match Body::new(response, MAX_REPLY_BYTES, None).read_all() {
            Ok(body) => Ok((status, body)),
            Err(BodyError::TooLarge { .. }) => Err(self.failed("sent too much", "more than 16 MiB")),
            Err(BodyError::TooSlow) => {
                Err(self.failed("did not answer in time", "its reply came too slowly"))
            }
            Err(BodyError::BrokeOff { error, .. }) => Err(self.failed("broke off", &error.to_string())),
        }
    }

    fn failed(&self, what: &str, detail: &str) -> Problem {
        let detail = self.key.iter().fold(detail.to_owned(), |text, key| text.replace(key, "[REDACTED]"));
        let message = format!("the model {what}: {}", excerpt(&one_line(&detail)));
        Problem::new("model.failed", message, "check the model's URL, name and key, and try again")
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_base_url_works_as_providers_print_it() {
        for (given, meant) in [
            ("", "/v1/"),
            ("/v1", "/v1/"),
            ("/v1/", "/v1/"),
            ("/team/llm", "/team/llm/v1/"),
            ("/api/v4", "/api/v4/"),
            ("/v1beta/openai/", "/v1beta/openai/"),
            ("/inference/chat/completions", "/inference/"),
            ("/openai/deployments/m?api-version=1", "/openai/deployments/m/?api-version=1"),
        ] {
            assert_eq!(
                super::base_url(&format!("https://h.invalid{given}")).unwrap().as_str(),
                format!("https://h.invalid{meant}")
            );
        }
        assert!(super::base_url("localhost:8080").is_err());
    }
}
