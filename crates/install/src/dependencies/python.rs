//! Installs `requirements.txt` and PEP 723 headers with pip or uv. Only wheels are allowed, since building a package
//! runs its code.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use skillbridge_base::env::{self, variable};
use skillbridge_base::places;
use skillbridge_base::problem::Problem;
use skillbridge_base::words::{excerpt, one_line};
use skillbridge_runtime::Error;

use super::{Installer, InstallerError, Workbench, read};
use crate::tree;

const FILES: [&str; 2] = ["requirements.txt", "scripts/requirements.txt"];
const MAX_INCLUDES: usize = 16;

/// Runs pip without letting it start a process. pip builds a dependency that a wheel names by URL, whatever
/// `--only-binary` says, and it does so in a subprocess.
const PIP: &str = "
import runpy, sys
def refuse(event: str, _: tuple) -> None:
    if event == 'subprocess.Popen':
        raise PermissionError('a package would have to be built, which runs its code')
sys.addaudithook(refuse)
runpy.run_module('pip', run_name='__main__', alter_sys=True)
";

/// Matches a package name with extras, versions, a marker and hashes, but never an option, a path or a URL.
static FROM_THE_INDEX: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let parts = [
        r"^[A-Za-z0-9][A-Za-z0-9._-]* *(\[[A-Za-z0-9._, -]*\])? *",
        r"([<>=!~(][A-Za-z0-9.*+!,<>=~()_ ]*)?",
        r#"(;([A-Za-z0-9._<>=!~()"' ]|[A-Za-z0-9]-)*)?"#,
        r"( +--hash[= ]sha[0-9]+:[0-9a-f]+)*$",
    ];
    Regex::new(&parts.concat()).ok()
});

/// Installs these packages, or without any those that the skill declares.
#[derive(Debug, Default)]
pub(super) struct Pip(pub(super) Vec<String>);

impl Installer for Pip {
    fn kind(&self) -> &str {
        "pip"
    }

    fn detect(&self, skill: &Path) -> bool {
        !self.0.is_empty() || requirements(skill).ok().is_none_or(|requirements| !requirements.is_empty())
    }

    fn install(&self, workbench: &mut Workbench) -> Result<(), InstallerError> {
        let wanted =
            if self.0.is_empty() { requirements(workbench.skill()) } else { from_the_index(self.0.clone()) };
        std::fs::write(workbench.folder().join("requirements.txt"), wanted?.join("\n"))?;
        configure_indexes(workbench)?;
        let authorities = setting("cert").or_else(|| env::first_of(&["REQUESTS_CA_BUNDLE", "SSL_CERT_FILE"]));
        workbench.certificates(authorities, &["PIP_CERT", "SSL_CERT_FILE"])?;
        install_wheels(workbench)?;
        workbench.prepend_path("PYTHONPATH", "packages")
    }
}

/// Passes the operator's indexes to pip and uv, and lets the sandbox reach them.
fn configure_indexes(workbench: &mut Workbench) -> Result<(), InstallerError> {
    let index = setting("index-url").or_else(|| env::first_of(&["UV_DEFAULT_INDEX", "UV_INDEX_URL"]));
    let index = index.unwrap_or("https://pypi.org/simple".into());
    let extra = setting("extra-index-url").unwrap_or_default();
    let mut plain_http_hosts = Vec::new();
    for url in [&*index].into_iter().chain(extra.split_whitespace()) {
        workbench.allow_index(url)?;
        let url = reqwest::Url::parse(url)?;
        if url.host_str() == Some("pypi.org") {
            workbench.allow_index("https://files.pythonhosted.org")?;
        }
        if let ("http", Some(host)) = (url.scheme(), url.host_str()) {
            plain_http_hosts.push(host.to_owned());
        }
    }
    for (name, value) in [("INDEX_URL", &index), ("EXTRA_INDEX_URL", &extra)] {
        if !value.is_empty() {
            workbench.env(format!("PIP_{name}"), value);
            workbench.env(format!("UV_{name}"), value);
        }
    }
    workbench.env("PIP_TRUSTED_HOST", plain_http_hosts.join(" "));
    workbench.env("PIP_CONFIG_FILE", "/dev/null");
    Ok(())
}

/// Runs pip, or uv if this Python has no pip.
fn install_wheels(workbench: &mut Workbench) -> Result<(), Error> {
    // The Python that will run the scripts decides which wheels fit.
    let found = workbench.run(
        "python3",
        &["-c", "import importlib.util as u, sys; print(bool(u.find_spec('pip')), sys.executable)"],
    )?;
    let found = String::from_utf8_lossy(&found.stdout).trim().to_owned();
    let common = "--only-binary :all: --target packages --requirement requirements.txt --quiet";
    let (program, own) = match found.split_once(' ') {
        Some(("False", python)) => {
            ("uv", vec!["pip", "install", "--no-config", "--no-cache", "--python", python])
        }
        _ => {
            let args = "install --no-input --no-cache-dir --disable-pip-version-check --retries 2";
            ("python3", ["-c", PIP].into_iter().chain(args.split(' ')).collect())
        }
    };
    match workbench.run(program, &own.into_iter().chain(common.split(' ')).collect::<Vec<_>>()) {
        Err(Error::Start(problem)) if problem.code == "command.not_found" => Err(Error::Store(Problem::new(
            "dependencies.failed", "this Python has no pip, and there is no uv", "install either",
        ))),
        result => result.map(drop),
    }
}

fn requirements(skill: &Path) -> Result<Vec<String>, String> {
    let (mut all, mut seen) = (Vec::new(), Vec::new());
    for file in FILES.map(|file| skill.join(file)).iter().filter(|file| file.is_file()) {
        listed_in(file, skill, &mut seen, &mut all)?;
    }
    let snapshot = tree::snapshot(skill).map_err(|problem| problem.message)?;
    for script in snapshot
        .files()
        .filter(|file| !file.binary && (file.path.extension() == "py" || file.path.extension().is_empty()))
    {
        let source = read(&skill.join(script.path.as_path())).unwrap_or_default();
        all.extend(in_header(&source).map_err(|why| format!("the header of {} {why}", script.path))?);
    }
    from_the_index(all)
}

fn from_the_index(mut all: Vec<String>) -> Result<Vec<String>, String> {
    all.sort();
    all.dedup();
    match all.iter().find(|line| !FROM_THE_INDEX.as_ref().is_some_and(|form| form.is_match(line))) {
        Some(line) => Err(format!(
            "`{}` is an option, a path or a URL, and only packages of the index are installed",
            excerpt(line)
        )),
        None => Ok(all),
    }
}

fn listed_in(
    file: &Path,
    skill: &Path,
    seen: &mut Vec<PathBuf>,
    all: &mut Vec<String>,
) -> Result<(), String> {
    let real = file.canonicalize().ok().filter(|real| real.starts_with(skill) && seen.len() < MAX_INCLUDES);
    let unreadable = || {
        format!(
            "`{}` is no readable file of the skill",
            excerpt(&file.strip_prefix(skill).unwrap_or(file).to_string_lossy())
        )
    };
    let real = real.ok_or_else(unreadable)?;
    if seen.contains(&real) {
        return Ok(());
    }
    let text = read(&real).ok_or_else(unreadable)?;
    seen.push(real);
    let uncommented: Vec<_> =
        text.lines().map(|line| line.split('#').next().unwrap_or_default().trim_end()).collect();
    for line in uncommented.join("\n").replace("\\\n", " ").lines() {
        let line = one_line(line);
        match ["-r ", "--requirement ", "--requirement="].iter().find_map(|option| line.strip_prefix(option))
        {
            Some(other) => listed_in(&file.with_file_name(other), skill, seen, all)?,
            None if line.is_empty() => {}
            None => all.push(line),
        }
    }
    Ok(())
}

/// PEP 723: TOML in the comments from `# /// script` to the last `# ///` among them.
fn in_header(source: &str) -> Result<Vec<String>, String> {
    let after = source.lines().map(str::trim_end).skip_while(|line| *line != "# /// script").skip(1);
    let comments: Vec<_> =
        after.map_while(|line| line.strip_prefix("# ").or((line == "#").then_some(""))).collect();
    let Some(end) = comments.iter().rposition(|line| *line == "///") else { return Ok(Vec::new()) };
    let toml: toml_edit::DocumentMut =
        comments.get(..end).unwrap_or_default().join("\n").parse().map_err(|_| "is not valid TOML")?;
    let Some(listed) = toml.get("dependencies") else { return Ok(Vec::new()) };
    let texts = listed
        .as_array()
        .and_then(|all| all.iter().map(|one| Some(one.as_str()?.trim().to_owned())).collect());
    texts.ok_or_else(|| "has `dependencies` that are no list of strings".into())
}

/// Finds a setting as pip would: in the environment, or else in the user's and the system's files.
fn setting(key: &str) -> Option<String> {
    let config =
        variable("XDG_CONFIG_HOME").map(PathBuf::from).or_else(|| Some(places::home()?.join(".config")));
    let files = [
        variable("PIP_CONFIG_FILE").map(PathBuf::from),
        variable("VIRTUAL_ENV").map(|folder| Path::new(&folder).join("pip.conf")),
        config.map(|folder| folder.join("pip/pip.conf")),
        places::home().map(|home| home.join(".pip/pip.conf")),
        Some("/etc/pip.conf".into()),
        Some("/etc/xdg/pip/pip.conf".into()),
    ];
    let texts: Vec<_> = files.iter().flatten().filter_map(|file| read(file)).collect();
    let in_files = || {
        ["[install]", "[global]"]
            .iter()
            .find_map(|section| texts.iter().find_map(|text| in_section(text, section, key)))
    };
    variable(&format!("PIP_{}", key.to_uppercase().replace('-', "_"))).or_else(in_files)
}

/// Reads a key of an INI section. A value continues over indented lines.
fn in_section(text: &str, section: &str, key: &str) -> Option<String> {
    let own = text
        .lines()
        .skip_while(|line| line.trim() != section)
        .skip(1)
        .take_while(|line| !line.starts_with('['));
    let mut own = own.filter(|line| !line.trim_start().starts_with(['#', ';']));
    let first = own
        .find_map(|line| {
            line.split_once(['=', ':']).filter(|(name, _)| name.trim().replace('_', "-") == key)
        })?
        .1;
    let more = own.take_while(|line| line.starts_with([' ', '\t']) && !line.contains(" = "));
    Some([first].into_iter().chain(more).collect::<Vec<_>>().join(" ").trim().to_owned())
        .filter(|value| !value.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_packages_of_the_index_pass() {
        let passes = |line: &str| FROM_THE_INDEX.as_ref().unwrap().is_match(line);
        for line in [
            "six", "Pillow>=10.0,<12", "a[b,c] ~= 1.4", "a (==1.*)", "a==1; python_version < \"3.12\"",
            "a==1 --hash=sha256:00ff",
        ] {
            assert!(passes(line), "{line}");
        }
        for line in [
            "-e .", "./a", "a @ https://a.invalid/a.whl", "git+https://a.invalid/a", "a --no-binary a",
            "a; x --config-settings=y", "${A}",
        ] {
            assert!(!passes(line), "{line}");
        }
    }

    #[test]
    fn a_header_is_read_as_pep_723_says() {
        let header = "#!/usr/bin/env python\n# /// script\n# dependencies = [\n#   \"a<3\",\n#\n#   'b',\n# ]\n# ///\nimport a";
        assert_eq!(in_header(header).unwrap(), ["a<3", "b"]);
        assert!(in_header("# /// script\n# dependencies = ['a']\nimport a\n# ///").unwrap().is_empty());
    }

    #[test]
    fn pips_settings_are_read() {
        let text = "[search]\nindex-url = x\n[global]\nindex_url = https://a.invalid/s\nextra-index-url =\n  https://b.invalid\n  https://c.invalid\ncert: /c\n";
        let value = |key| in_section(text, "[global]", key).unwrap();
        assert_eq!([value("index-url"), value("cert")], ["https://a.invalid/s", "/c"]);
        assert_eq!(value("extra-index-url").split_whitespace().count(), 2);
    }
}
