//! The flags of the commands that use a store.

use std::io::IsTerminal;
use std::sync::Mutex;

use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};
use skillbridge_base::sync::lock;
use skillbridge_install::{InstallOptions, Progress, Store, StoreBuilder};
use skillbridge_skill::Trust;

use crate::cli::args::{Global, Grants};
use crate::cli::escape::escaped;

#[derive(Args)]
#[command(next_help_heading = "Which store [default: SKILL_HOME, else .skillrc, else .agents/skills]")]
pub(in crate::cli) struct Place {
    /// The folder that this agent reads: claude, codex, copilot, cursor, gemini or opencode
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// In your home folder, for every project
    #[arg(long = "global", short = 'g')]
    is_global: bool,
}

impl Place {
    pub(super) fn builder(&self, global: &Global) -> StoreBuilder {
        let builder = Store::builder().runtime(global.builder([])).global(self.is_global);
        match &self.agent {
            Some(agent) => builder.agent(agent),
            None => builder,
        }
    }

    /// These flags, to be repeated in a suggested command.
    pub(super) fn flags(&self) -> String {
        let agent = self
            .agent
            .as_ref()
            .map(|agent| format!(" --agent {}", skillbridge_base::words::shell_word(agent)));
        agent.unwrap_or_default() + if self.is_global { " --global" } else { "" }
    }
}

#[derive(Args)]
#[command(next_help_heading = "Registries")]
pub(in crate::cli) struct Registries {
    /// The base URL of GitHub's API, the only server that gets GITHUB_TOKEN [env: SKILL_GITHUB_API]
    #[arg(long, value_name = "URL")]
    github_api: Option<String>,
    /// The base URL of GitHub's archives [env: SKILL_GITHUB_DOWNLOAD]
    #[arg(long, value_name = "URL")]
    github_download: Option<String>,
    /// The base URL of ClawHub's API [env: SKILL_CLAWHUB_API]
    #[arg(long, value_name = "URL")]
    clawhub_api: Option<String>,
    /// The whole URL of ClawHub's downloads [env: SKILL_CLAWHUB_DOWNLOAD]
    #[arg(long, value_name = "URL")]
    clawhub_download: Option<String>,
    /// Fetch through this proxy [env: ALL_PROXY]
    #[arg(long, value_name = "URL")]
    proxy: Option<String>,
    /// The same for http addresses alone [env: HTTP_PROXY]
    #[arg(long, value_name = "URL")]
    http_proxy: Option<String>,
    /// The same for https addresses alone [env: HTTPS_PROXY]
    #[arg(long, value_name = "URL")]
    https_proxy: Option<String>,
}

impl Registries {
    pub(super) fn apply(&self, mut builder: StoreBuilder) -> StoreBuilder {
        type Setter = fn(StoreBuilder, String) -> StoreBuilder;
        let settings: [(_, Setter); 6] = [
            (self.github_api.as_ref(), StoreBuilder::github_api),
            (self.github_download.as_ref(), StoreBuilder::github_download),
            (self.clawhub_api.as_ref(), StoreBuilder::clawhub_api),
            (self.clawhub_download.as_ref(), StoreBuilder::clawhub_download),
            (self.http_proxy.as_ref().or(self.proxy.as_ref()), StoreBuilder::http_proxy),
            (self.https_proxy.as_ref().or(self.proxy.as_ref()), StoreBuilder::https_proxy),
        ];
        for (value, set) in settings {
            if let Some(value) = value {
                builder = set(builder, value.clone());
            }
        }
        if std::io::stderr().is_terminal() { builder.progress(progress_bar()) } else { builder }
    }
}

fn progress_bar() -> impl Fn(Progress) {
    let shown = Mutex::new(None::<ProgressBar>);
    move |Progress { source, received, total, is_over, .. }| {
        let mut shown = lock(&shown);
        if is_over {
            if let Some(bar) = shown.take() {
                bar.finish_and_clear();
            }
            return;
        }
        let new = || {
            let template = if total.is_some() {
                "{msg} {wide_bar} {bytes}/{total_bytes}"
            } else {
                "{msg} {spinner} {bytes}"
            };
            let style =
                ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
            total
                .map_or_else(ProgressBar::new_spinner, ProgressBar::new)
                .with_style(style)
                .with_message(escaped(source))
        };
        shown.get_or_insert_with(new).set_position(received);
    }
}

#[derive(Args)]
pub(in crate::cli) struct Find {
    /// What the skill should be about
    #[arg(required = true)]
    pub(super) query: Vec<String>,
    #[command(flatten)]
    pub(super) registries: Registries,
}

#[derive(Args)]
pub(super) struct Choice {
    /// Take the skill with this name, or at this path of the source
    #[arg(long, value_name = "NAME", conflicts_with = "all")]
    skill: Vec<String>,
    /// Take every skill
    #[arg(long)]
    all: bool,
}

impl Choice {
    pub(super) fn options(&self) -> InstallOptions {
        self.skill.iter().fold(InstallOptions::new().all(self.all), InstallOptions::skill)
    }
}

#[derive(Args)]
pub(super) struct Dependencies {
    /// Install Python and npm dependencies, in the sandbox and with their own scripts off
    #[arg(long)]
    pub(super) deps: bool,
    /// Let installers also reach this host, for an index that keeps its files elsewhere
    #[arg(long, value_name = "HOST")]
    index_host: Vec<String>,
}

impl Dependencies {
    pub(super) fn apply(&self, options: InstallOptions) -> InstallOptions {
        self.index_host.iter().fold(options.dependencies(self.deps), InstallOptions::index_host)
    }
}

#[derive(Args)]
pub(in crate::cli) struct Preview {
    /// A folder, a .zip or .tar.gz, a git URL, owner/repo[/path][@ref], a site, a ClawHub slug, or a skills-lock.json
    pub(super) source: String,
    #[command(flatten)]
    pub(super) choice: Choice,
    #[command(flatten)]
    pub(super) place: Place,
    #[command(flatten)]
    pub(super) registries: Registries,
}

#[derive(Args)]
pub(in crate::cli) struct Install {
    /// A folder, a .zip or .tar.gz, a git URL, owner/repo[/path][@ref], a site, a ClawHub slug, or a skills-lock.json to import
    pub(super) source: Option<String>,
    #[command(flatten)]
    pub(super) choice: Choice,
    /// untrusted, community, local or trusted; scripts need `local` [default: community from the network]
    #[arg(long, value_name = "LEVEL", value_parser = |text: &str| Trust::parse(text).ok_or(format!("give {}", Trust::CHOICES)))]
    pub(super) trust: Option<Trust>,
    #[command(flatten)]
    pub(super) dependencies: Dependencies,
    /// Save this folder in ./.skillrc as the store, and do nothing else
    #[arg(long, value_name = "DIR", conflicts_with = "source")]
    pub(super) set_skills_dir: Option<std::path::PathBuf>,
    #[command(flatten)]
    pub(super) place: Place,
    #[command(flatten)]
    pub(super) registries: Registries,
}

#[derive(Args)]
pub(in crate::cli) struct Verify {
    /// Check that each skill in these folders is signed by one of the policy's signers, and use no lock
    #[arg(value_name = "DIR", conflicts_with_all = ["agent", "is_global"])]
    pub(in crate::cli) folders: Vec<std::path::PathBuf>,
    #[command(flatten)]
    pub(in crate::cli) place: Place,
}

#[derive(Args)]
pub(in crate::cli) struct Update {
    /// The skills to update [default: all of the lock]
    pub(super) names: Vec<String>,
    /// Accept new findings, capabilities and signers, and the loss of local edits; policy still applies
    #[arg(long, short)]
    pub(super) yes: bool,
    #[command(flatten)]
    pub(super) dependencies: Dependencies,
    #[command(flatten)]
    pub(super) place: Place,
    #[command(flatten)]
    pub(super) registries: Registries,
}

#[derive(Args)]
pub(in crate::cli) struct Named {
    /// The skill's name
    pub(super) name: String,
    #[command(flatten)]
    pub(super) place: Place,
}

#[derive(Args)]
pub(in crate::cli) struct Tool {
    /// The skill's name
    pub(super) skill: String,
    /// A tool of its manifest.json
    pub(super) tool: String,
    /// The tool's arguments
    #[arg(value_name = "JSON", default_value = "{}")]
    pub(super) arguments: String,
    #[command(flatten)]
    pub(super) place: Place,
    #[command(flatten)]
    pub(super) grants: Grants,
}
