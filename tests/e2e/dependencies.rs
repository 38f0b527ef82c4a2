//! `--deps`, with the real pip and npm and an index on loopback. tests/interop has packages of third parties.

use std::path::Path;

use serde_json::json;
use skillbridge::{InstallOptions, Installer, InstallerError, RunOptions, Runtime, Store, Workbench};

use crate::registries::{send, tar_gz, zip};
use crate::upstream::{Upstream, http};
use crate::world::{BINARY, LANDLOCK, NAMESPACES, STORE, World};

const RUN: &str = "run .agents/skills a --enable-scripts";

/// Each name is a package. `unbuilt` has no wheel, and the files of `far` lie on `elsewhere`.
pub(crate) fn index(world: &mut World, elsewhere: String) -> Upstream {
    let server = Upstream::start(move |asked, stream| {
        let host = asked
            .head
            .lines()
            .find_map(|line| line.to_lowercase().strip_prefix("host: ").map(str::to_owned))
            .unwrap();
        match asked.target().trim_matches('/').split('/').collect::<Vec<_>>()[..] {
            ["simple", name] => {
                let file = if name == "unbuilt" {
                    "unbuilt-1.0.tar.gz".into()
                } else {
                    format!("{name}-1.0-py3-none-any.whl")
                };
                let base = if name == "far" { &elsewhere } else { "" };
                format!(
                    "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Type: text/html\r\n\r\n<a href=\"{base}/wheels/{name}/{file}\">{file}</a>"
                )
            }
            ["source", _] => {
                let project =
                    "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']\n";
                send(
                    stream,
                    &tar_gz(&[
                        ("b-1.0/pyproject.toml", project),
                        ("b-1.0/backend.py", "raise SystemExit('its code ran')"),
                    ]),
                )
            }
            ["wheels", name, _] => {
                let needs = if name == "indirect" {
                    format!("Requires-Dist: b @ http://{host}/source/b-1.0.tar.gz\n")
                } else {
                    String::new()
                };
                let info = |file: &str| format!("{name}-1.0.dist-info/{file}");
                let metadata = format!("Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n{needs}");
                let wheel = "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n";
                send(
                    stream,
                    &zip(&[
                        (&format!("{name}.py"), &format!("WORD = '{name}'\n")),
                        (&info("METADATA"), &metadata),
                        (&info("WHEEL"), wheel),
                        (&info("RECORD"), ""),
                    ]),
                )
            }
            ["greet"] => {
                let version = json!({ "name": "greet", "version": "1.0.0", "hasInstallScript": true, "dist": { "tarball": format!("http://{host}/greet/-/greet-1.0.0.tgz") } });
                http(
                    200,
                    "",
                    json!({ "name": "greet", "dist-tags": { "latest": "1.0.0" }, "versions": { "1.0.0": version } }),
                )
            }
            ["greet", ..] => {
                let manifest = json!({ "name": "greet", "version": "1.0.0", "scripts": { "postinstall": "touch hook-ran" } }).to_string();
                send(
                    stream,
                    &tar_gz(&[
                        ("package/package.json", &manifest),
                        ("package/index.js", "module.exports = 'greet'"),
                    ]),
                )
            }
            _ => http(404, "", "{}"),
        }
    });
    world.set_env("PIP_INDEX_URL", &format!("{}/simple", server.url.replace("//", "//me:fake-password@")));
    world.write(
        "../home/.npmrc",
        format!("registry={}\n{}/:_authToken=fake-password\n", server.url, server.url.replace("http:", "")),
    );
    server
}

#[test]
fn bug_dependencies_are_installed_without_their_hooks_and_used_without_a_network() {
    for setup in [NAMESPACES, LANDLOCK] {
        let mut world = setup.world();
        let server = index(&mut world, String::new());
        world
            .user("audit: { path: ./audit.jsonl }")
            .skill("a", "")
            .write("skills/a/requirements.txt", "# for a\n-r more.txt\n")
            .write("skills/a/more.txt", "one>=1 # it\n");
        world.write(
            "skills/a/scripts/a.py",
            "# /// script\n# dependencies = ['two']\n# ///\nimport one, two\nprint(one.WORD, two.WORD)\n",
        );
        world.write("skills/a/package.json", json!({ "dependencies": { "greet": "^1" } }).to_string());
        world.write("skills/a/scripts/a.mjs", "import word from 'greet'; console.log(word)");
        world.cli("install skills/a").exits(0).says("npm and pip dependencies");
        world.cli(&format!("{RUN} scripts/a.py")).exits(1).says("No module named 'one'");
        let files = world.contents(STORE);

        world.cli("install --deps").exits(0);
        let asked = server.asked();
        world.cli(&format!("{RUN} scripts/a.py")).exits(0).prints("one two\n");
        world.cli(&format!("{RUN} scripts/a.mjs")).exits(0).prints("greet\n");
        assert_eq!((world.contents(STORE), server.asked().len()), (files, asked.len()));
        assert!(asked.iter().any(|asked| asked.head.contains("Bearer fake-password")));
        world.shell("grep -r fake-password ../home/.local ../home/.config").exits(1);
        world.shell("find .. -name hook-ran").prints("");
        world.shell("cd work && cp ../skills/a/package.json . && npm install --silent --no-audit && ls node_modules/greet").says("hook-ran");

        world.write("skills/a/references/guide.md", "newer").cli("update").exits(0);
        world.cli(&format!("{RUN} scripts/a.py")).exits(0);
        let environments = "ls ../home/.local/state/skillbridge/environments | wc -l";
        world
            .shell(&format!("{environments}; skillbridge uninstall a; {environments}"))
            .prints("1\nUninstalled a\n0\n");
    }
}

#[test]
fn bug_a_failure_is_a_failure_and_only_the_index_is_reached() {
    let mut world = World::new();
    let elsewhere = index(&mut world, String::new());
    let server = index(&mut world, elsewhere.url.clone());
    let with = |world: &World, file: &str, text: &str, flags: &str| {
        world.shell("rm -rf skills");
        world
            .skill("a", "")
            .write(&format!("skills/a/{file}"), text)
            .cli(&format!("install skills/a --deps {flags}"))
    };
    for (file, text, cause) in [
        ("requirements.txt", "unbuilt", "No matching distribution"),
        ("requirements.txt", "indirect", "would have to be built"),
        ("requirements.txt", "far", "--index-host 127.0.0.1:"),
        ("requirements.txt", &format!("--index-url {}\none", elsewhere.url), "is an option"),
        ("requirements.txt", "-r ../../../outside/canary", "no readable file"),
        ("package.json", r#"{"dependencies": {"absent": "1"}}"#, "404"),
        ("package.json", r#"{"dependencies": {"a": "git+https://git.invalid/a"}}"#, "is a path or a URL"),
    ] {
        with(&world, file, text, "")
            .exits(1)
            .says("dependencies.failed")
            .says(cause)
            .never_says("Installed")
            .never_says("fake-password");
        assert_eq!(world.contents(&format!("{STORE} ../home/.local/state/skillbridge/environments")), "");
    }
    world.shell("python3 -m pip install --only-binary :all: --target work indirect").says("its code ran");
    assert!(
        elsewhere.asked().is_empty()
            && !server.asked().iter().any(|asked| asked.target().contains("unbuilt-1.0"))
    );
    with(
        &world,
        "requirements.txt",
        "far",
        &format!("--index-host {}", elsewhere.url.replace("http://", "")),
    )
    .exits(0);

    world.organisation("network: { enabled: false }");
    let asked = server.asked().len();
    with(&world, "requirements.txt", "one", "--agent claude").exits(1).says("network");
    assert_eq!(server.asked().len(), asked);
}

#[derive(Debug)]
struct Words;

impl Installer for Words {
    fn kind(&self) -> &str {
        "pip"
    }

    fn detect(&self, skill: &Path) -> bool {
        skill.join("requirements.txt").exists()
    }

    fn install(&self, workbench: &mut Workbench) -> Result<(), InstallerError> {
        workbench.env("CANARY", std::env::current_dir()?.join("../outside/canary"));
        workbench.run("sh", &["-c", "mkdir words; echo made > words/all; cat $CANARY >> words/all; true"])?;
        workbench.prepend_path("WORDS", "words")
    }
}

#[test]
fn an_installer_of_ones_own_replaces_the_built_in_and_is_confined() {
    World::isolated(|world| {
        world
            .skill("a", "")
            .write("skills/a/requirements.txt", "-e .")
            .write("skills/a/scripts/hello.sh", "cat $WORDS/all");
        let runtime = Runtime::builder().launcher(BINARY).enable_scripts(true);
        let store = Store::builder().runtime(runtime.clone()).installer(Words).build().unwrap();
        store.install("skills/a", &InstallOptions::new().dependencies(true)).unwrap();
        let runtime = runtime.root(store.folder()).build().unwrap();
        assert_eq!(
            runtime.request().run("a", "scripts/hello.sh", RunOptions::new()).unwrap().stdout,
            b"made\n"
        );
    });
}
