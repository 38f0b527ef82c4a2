//! The flags and variables that name a model.

use clap::Args;
use skillbridge_runtime::model::Model;
use skillbridge_runtime::route::Embeddings;
use skillbridge_runtime::{Error, RuntimeBuilder};

const MODEL_KEY: &str = "SKILLBRIDGE_MODEL_API_KEY";
const JUDGE_KEY: &str = "SKILLBRIDGE_JUDGE_API_KEY";
const EMBED_KEY: &str = "SKILLBRIDGE_EMBED_API_KEY";
/// As in SkillProof, this key alone is enough to give `test` a judge.
const ANTHROPIC_KEY: &str = "ANTHROPIC_API_KEY";
const ANTHROPIC: (&str, &str) = ("https://api.anthropic.com/v1", "claude-haiku-4-5");

#[derive(Args)]
#[command(next_help_heading = "The judge")]
pub(super) struct Judge {
    /// An OpenAI-compatible endpoint. Its key is taken from SKILLBRIDGE_JUDGE_API_KEY
    #[arg(long, value_name = "URL", env = "SKILLBRIDGE_JUDGE_URL", hide_env_values = true)]
    judge_url: Option<String>,
    /// The model's name there
    #[arg(long, value_name = "NAME", env = "SKILLBRIDGE_JUDGE_MODEL")]
    judge_model: Option<String>,
}

#[derive(Args)]
#[command(next_help_heading = "The model of the `gateway` agent")]
pub(super) struct Gateway {
    /// An OpenAI-compatible endpoint. Its key is taken from SKILLBRIDGE_MODEL_API_KEY
    #[arg(long, value_name = "URL", env = "SKILLBRIDGE_MODEL_URL", hide_env_values = true)]
    model_url: Option<String>,
    /// The model's name there
    #[arg(long, value_name = "NAME", env = "SKILLBRIDGE_MODEL")]
    model: Option<String>,
}

#[derive(Args)]
pub(super) struct Embedder {
    /// Also route by meaning, with this OpenAI-compatible endpoint. Its key is taken from SKILLBRIDGE_EMBED_API_KEY
    #[arg(long, value_name = "URL", env = "SKILLBRIDGE_EMBED_URL", hide_env_values = true)]
    embed_url: Option<String>,
    /// The embedding model's name there
    #[arg(long, value_name = "NAME", env = "SKILLBRIDGE_EMBED_MODEL")]
    embed_model: Option<String>,
}

impl Embedder {
    pub(super) fn apply(&self, builder: RuntimeBuilder) -> Result<RuntimeBuilder, Error> {
        let key = variable(EMBED_KEY);
        let builder = key.iter().fold(builder, |builder, key| builder.conceal(EMBED_KEY, key));
        match (given(&self.embed_url), given(&self.embed_model)) {
            (None, None) => Ok(builder),
            (Some(url), Some(name)) => Ok(builder.retriever(Embeddings::new(url, name, key)?)),
            (Some(_), None) => {
                Err(Error::usage("an endpoint is named, and no model", "pass --embed-model NAME"))
            }
            (None, Some(_)) => Err(Error::usage("a model is named, and no endpoint", "pass --embed-url URL")),
        }
    }
}

impl Judge {
    pub(super) fn model(&self) -> Result<Option<Model>, Error> {
        model(&self.judge_url, &self.judge_model, JUDGE_KEY, "--judge-model")
    }

    pub(super) fn model_or_anthropic(&self) -> Result<Option<Model>, Error> {
        match variable(ANTHROPIC_KEY).filter(|_| given(&self.judge_url).is_none()) {
            None => self.model(),
            key => Model::new(ANTHROPIC.0, given(&self.judge_model).unwrap_or(ANTHROPIC.1), key)
                .map(Some)
                .map_err(Error::Usage),
        }
    }
}

impl Gateway {
    pub(super) fn model(&self) -> Result<Option<Model>, Error> {
        model(&self.model_url, &self.model, MODEL_KEY, "--model")
    }
}

/// Keeps the models' keys from every script, whatever is granted, and has them redacted.
pub(super) fn conceal_keys(builder: RuntimeBuilder) -> RuntimeBuilder {
    let keys = [MODEL_KEY, JUDGE_KEY, EMBED_KEY].into_iter().filter_map(|name| Some((name, variable(name)?)));
    keys.fold(builder, |builder, (name, key)| builder.conceal(name, &key))
}

fn model(url: &Option<String>, name: &Option<String>, key: &str, flag: &str) -> Result<Option<Model>, Error> {
    let Some(url) = given(url) else { return Ok(None) };
    let name = given(name)
        .ok_or_else(|| Error::usage("an endpoint is named, and no model", format!("pass {flag} NAME")))?;
    Model::new(url, name, variable(key)).map(Some).map_err(Error::Usage)
}

/// Treats an empty value as absent, since a CI system sets the variable of a missing secret to nothing.
fn given(value: &Option<String>) -> Option<&str> {
    value.as_deref().map(str::trim).filter(|value| !value.is_empty())
}

fn variable(name: &str) -> Option<String> {
    given(&std::env::var(name).ok()).map(Into::into)
}
