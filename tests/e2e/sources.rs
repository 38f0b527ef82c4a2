//! Git, GitHub, ClawHub and archives on the web.

use std::io::Write;

use serde_json::{Value, json};

use crate::registries::{GitHub, clawhub, redirect, send, skill_md, tar_gz, zip};
use crate::upstream::{Upstream, http};
use crate::world::{STORE, World, each};

const KEY: &str = ".agents/skills/a";
const TOKEN: &str = "fake-token-1234567";

/// In `../repo`: a commit tagged `v1`, a second on `main`, and a third that only a pull request has.
fn history(world: &World) -> [String; 3] {
    world
        .skill_at("../repo/skills/a", "a", "")
        .skill_at("../repo/skills/b", "b", "")
        .link("../repo/elsewhere", "/");
    let commits = ["one", "two", "fork"].map(|word| {
        world.executable("../repo/skills/a/scripts/hello.sh", &format!("echo {word}\n")).commit("../repo")
    });
    let [one, two, fork] = &commits;
    world.shell(&format!("cd ../repo && git tag v1 {one} && git update-ref refs/pull/1/head {fork} && git reset -q --hard {two}")).exits(0);
    commits
}

fn script(world: &World) -> String {
    world.read(&format!("{KEY}/scripts/hello.sh"))
}

/// As on another machine, which has only the lock.
fn forget(world: &World) -> &World {
    world.shell("rm -rf .agents ../home/.local").exits(0);
    world
}

#[test]
fn a_git_repository_is_pinned_to_a_commit_and_restored_from_it() {
    let world = World::new();
    let [one, two, _] = history(&world);
    let url = format!("file://{}", world.absolute("../repo"));
    world.cli(&format!("install {url}")).exits(1).says("a (skills/a), b (skills/b)");
    for (reference, commit, word) in
        [("#v1", &one, "one"), (&format!("#{}", one.get(..8).unwrap()), &one, "one"), ("", &two, "two")]
    {
        world.shell("rm -rf .agents skillbridge.lock");
        world.cli(&format!("install {url}{reference} --skill a")).exits(0).says("`community`");
        let locked = &world.lock()["skills"][KEY];
        assert_eq!(
            json!([locked["source"], locked["commit"], locked["path"]]),
            json!(["git:../repo", commit, "skills/a"])
        );
        forget(&world).cli("install").exits(0);
        assert_eq!(script(&world), format!("echo {word}\n"));
    }
    world.shell(&format!("test -x {KEY}/scripts/hello.sh")).exits(0);
    world.write("../repo/skills/a/scripts/hello.sh", "echo three\n").commit("../repo");
    forget(&world).cli("install").exits(0);
    assert_eq!(script(&world), "echo two\n");
    world.cli("update").exits(0).says("changed: scripts/hello.sh").says("Updated a");
    assert_eq!(script(&world), "echo three\n");
    assert_eq!(world.verdict(&format!("preview {url}#nothing")), "source.not_found");
    assert_eq!(world.verdict(&format!("preview {url}-gone")), "source.unreachable");
}

#[test]
fn git_over_http_runs_no_filter_and_keeps_no_password() {
    let world = World::new();
    world
        .skill_at("../repo", "a", "")
        .write("../repo/.gitattributes", "* filter=mark eol=crlf\nscripts export-ignore\n")
        .commit("../repo");
    world.write(
        "../home/.gitconfig",
        format!("[filter \"mark\"]\nsmudge = touch {} && cat\n", world.absolute("ran")),
    );
    world.shell("git -C ../repo update-server-info && git clone -q ../repo ../control && rm ran").exits(0);
    let folder = world.absolute("../repo");
    let server = Upstream::start(move |asked, stream| {
        let file = std::fs::read(format!("{folder}{}", asked.target().split('?').next().unwrap()));
        file.map_or_else(|_| http(404, "", ""), |bytes| send(stream, &bytes))
    });
    world
        .cli(&format!("install {}/.git", server.url.replace("//", &format!("//me:{TOKEN}@"))))
        .exits(0)
        .never_says(TOKEN);
    assert_eq!((script(&world), world.path("ran").exists()), ("echo hello\n".into(), false));
    world.shell(&format!("grep -r {TOKEN} . ../home")).exits(1);
}

#[test]
fn bug_github_honours_path_and_ref_and_never_picks_a_skill_silently() {
    let mut world = World::new();
    let [one, two, _] = history(&world);
    let github = GitHub::serve(&mut world, "../repo");
    assert_eq!(world.verdict("install acme/skills"), "source.several_skills");
    world.cli("install Acme/skills/skills/a@v1").exits(0);
    let locked = &world.lock()["skills"][KEY];
    assert_eq!(
        json!([locked["source"], locked["ref"], locked["commit"]]),
        json!(["github:acme/skills", "v1", one])
    );
    world.cli("update").exits(0).says("a has nothing new");
    world
        .shell("skillbridge uninstall a && skillbridge install https://github.com/acme/skills --all")
        .exits(0);
    assert_eq!((script(&world), &world.lock()["skills"][KEY]["commit"]), ("echo two\n".into(), &json!(two)));

    let (before, downloads) = (world.contents(STORE), github.archives.asked().len());
    forget(&world).cli("install").exits(0);
    assert_eq!((world.contents(STORE), github.archives.asked().len()), (before, downloads + 1));
    for source in ["acme/other", "acme/skills@nothing", "acme/skills/nowhere", "acme/skills/elsewhere"] {
        assert_eq!(world.verdict(&format!("preview {source}")), "source.not_found", "{source}");
    }
}

#[test]
fn without_the_api_an_archive_of_the_branch_will_do() {
    let mut world = World::new();
    let [_, two, _] = history(&world);
    let _github = GitHub::serve(&mut world, "../repo");
    let throttled = Upstream::start(|_, _| {
        http(403, "x-ratelimit-remaining: 0\r\n", json!({ "message": "API rate limit exceeded" }))
    });
    world.shell("git -C ../repo branch -m master").exits(0);
    world.cli(&format!("install acme/skills --skill a --github-api={}", throttled.url)).exits(0);
    assert_eq!(world.lock()["skills"][KEY]["commit"], two);
    world
        .cli(&format!("preview acme/other --github-api {}", throttled.url))
        .exits(1)
        .says("source.rate_limited")
        .says("GITHUB_TOKEN");
}

#[test]
fn the_token_goes_to_the_api_alone() {
    let mut world = World::new();
    history(&world);
    let (github, hub) = (GitHub::serve(&mut world, "../repo"), clawhub(&mut world));
    world.set_env("GITHUB_TOKEN", TOKEN);
    world
        .shell("skillbridge install acme/skills --all && skillbridge install weather && skillbridge find x")
        .exits(0)
        .never_says(TOKEN);
    let carried =
        |server: &Upstream| server.asked().iter().map(|asked| asked.head.contains(TOKEN)).collect::<Vec<_>>();
    assert_eq!(
        (carried(&github.api), carried(&github.archives), carried(&hub)),
        (vec![true; 3], vec![false], vec![false; 2])
    );
    assert!(github.api.asked()[1].target().contains("/zipball/"));
}

#[test]
fn a_lock_cannot_pass_a_fork_off_as_the_repository() {
    let mut world = World::new();
    let [one, _, fork] = history(&world);
    let github = GitHub::serve(&mut world, "../repo");
    world
        .mirrors(&[&github.api.url, &github.archives.url])
        .user("skills: { '*': { source: 'github:acme/*', trust: local } }");
    let restored = |source: &str| {
        world.shell("rm -rf .agents skillbridge.lock");
        world.cli(&format!("install {source} --skill a")).exits(0);
        let restored = forget(&world).json("install");
        json!([restored["code"], restored["skills"][0]["source"], restored["skills"][0]["skill"]["trust"]])
    };
    assert_eq!(restored(&format!("acme/skills@{one}")), json!([null, "github:acme/skills", "local"]));
    for reference in [&*fork, "refs/pull/1/head", &format!("x-g{fork}")] {
        assert_eq!(
            restored(&format!("acme/skills@{reference}")),
            json!([null, "unverified:github:acme/skills", "community"])
        );
    }
    for reference in [&*fork, "refs/pull/1/head"] {
        assert_eq!(restored(&format!("git:../repo#{reference}")), json!(["source.not_found", null, null]));
    }
}

#[test]
fn clawhub_is_pinned_to_a_version_and_each_refusal_is_explained() {
    let mut world = World::new();
    let hub = clawhub(&mut world);
    world.cli("install a").exits(0);
    let locked = &world.lock()["skills"][KEY];
    assert_eq!(
        json!([locked["source"], locked["version"], locked["files"]["_meta.json"]]),
        json!(["clawhub:a", "1.0.0", null])
    );
    forget(&world).cli("install").exits(0);
    assert_eq!(hub.last().target(), "/api/v1/download?slug=a&version=1.0.0");
    world.cli("install clawhub:ann/shared@2.1.0").exits(0).says("/api/v1/ann/shared at 2.1.0");

    let before = world.contents(STORE);
    for (slug, code, advice) in [
        ("shared", "ambiguous", "clawhub:OWNER/SLUG"),
        ("busy", "rate_limited", "wait 42 seconds"),
        ("status-404", "not_found", "check its name"),
        ("status-403", "refused", "blocked"),
        ("status-410", "not_found", "removed"),
        ("status-423", "refused", "still scanning"),
        ("status-503", "unreachable", "503"),
    ] {
        world
            .cli(&format!("install {slug}"))
            .exits(1)
            .says(&format!("source.{code}"))
            .says(advice)
            .never_says("\u{1b}");
    }
    assert_eq!(world.contents(STORE), before);
}

#[test]
fn clawhub_may_refer_to_github() {
    let mut world = World::new();
    let [one, two, _] = history(&world);
    let github = GitHub::serve(&mut world, "../repo");
    let referring = |commit: &str| {
        let url = format!("{}/acme/skills/archive/{commit}.zip", github.archives.url);
        let answer = json!({ "sourceRef": "public-github", "repo": "acme/skills", "commit": commit, "path": "skills/a", "archiveUrl": url });
        format!("--clawhub-download {}/get", Upstream::start(move |_, _| http(200, "", &answer)).url)
    };
    world.cli(&format!("install a {}", referring(&one))).exits(0);
    forget(&world).cli(&format!("install {}", referring(&two))).exits(0).never_says("unverified");
    assert_eq!(script(&world), "echo one\n");
    world.cli(&format!("update --yes {}", referring(&two))).exits(0);
    assert_eq!(script(&world), "echo two\n");
}

#[test]
fn redirects_are_bounded_and_a_cut_download_leaves_nothing() {
    let world = World::new();
    let server = Upstream::start(|asked, stream| {
        let archive = tar_gz(&[("SKILL.md", &skill_md("a"))]);
        match asked.target() {
            "/moved.tgz" => redirect("/a.tgz"),
            "/loop.tgz" => redirect("/loop.tgz"),
            "/file.tgz" => redirect("ftp://files.invalid/a.tgz"),
            "/huge.tgz" => "HTTP/1.1 200 OK\r\nContent-Length: 9999999999\r\n\r\n".into(),
            "/cut.tgz" => stream
                .write_all(&[b"HTTP/1.1 200 OK\r\nContent-Length: 9999\r\n\r\n", &archive[..]].concat())
                .map(|()| String::new())
                .unwrap(),
            _ => send(stream, &archive),
        }
    });
    for (name, code) in [
        ("loop", "source.redirect"),
        ("file", "source.redirect"),
        ("huge", "archive.too_large"),
        ("cut", "source.cut"),
        ("moved", "ok"),
    ] {
        assert_eq!(world.contents(STORE), "");
        assert_eq!(world.verdict(&format!("install {}/{name}.tgz", server.url)), code);
    }
    forget(&world).cli("install").exits(0).says("`community`");
}

#[test]
fn bug_downloads_go_through_the_proxy() {
    let mut world = World::new();
    let proxy = Upstream::start(|_, stream| send(stream, &zip(&[("SKILL.md", &skill_md("a"))])));
    let preview = "preview a --clawhub-api http://hub.invalid";
    world.cli(&format!("{preview} --proxy {}", proxy.url)).exits(0);
    assert_eq!(proxy.last().target(), "http://hub.invalid/download?slug=a");
    world.set_env("http_proxy", &proxy.url);
    world.cli(preview).exits(0);
    let other = Upstream::start(|_, _| http(502, "", ""));
    world.cli(&format!("{preview} --proxy {} --http-proxy {}", proxy.url, other.url)).exits(1).says("502");
    assert_eq!(proxy.asked().len(), 2);
}

#[test]
fn bug_a_mistyped_path_reaches_no_registry() {
    let mut world = World::new();
    let (hub, github) = (clawhub(&mut world), GitHub::serve(&mut world, "work"));
    world.skill("secret-plan", "").skill_at("payroll", "payroll", "");
    for path in [
        "./secret", "../x/y", "/no/such", "~/x", "plan.zip", "plan.tar.gz", "x/", "a\\b",
        "skills/secret-pln", "skils/secret-plan", "payrol",
    ] {
        assert_eq!(world.verdict(&format!("install {path}")), "source.not_found", "{path}");
    }
    assert_eq!(hub.asked().len() + github.api.asked().len() + github.archives.asked().len(), 0);
    assert_eq!((world.verdict("preview clawhub:payrol"), hub.asked().len()), ("ok".into(), 1));
}

#[test]
fn bug_a_search_shows_one_registrys_results_and_the_others_failure() {
    let mut world = World::new();
    let _hub = clawhub(&mut world);
    let item = |name: &str, stars: u32| json!({ "name": name, "description": null, "owner": { "login": "acme" }, "stargazers_count": stars });
    let github = Upstream::start(move |_, _| {
        http(200, "", json!({ "items": [item("big", 90), item("small", 2), {}] }))
    });
    let broken = Upstream::start(|_, _| http(429, "Retry-After: 9\r\n", "")).url;
    world.set_env("SKILL_GITHUB_API", &github.url);
    let found = world.cli_with("--json find", &["a&b c"]).json();
    assert_eq!(
        each(&found["results"], "install"),
        ["github:acme/big", "clawhub:weather", "github:acme/small"]
    );
    assert_eq!(
        (&found["results"][1]["description"], &found["failures"]),
        (&json!("a&b c"), &Value::Array(Vec::new()))
    );
    assert_eq!(
        github.last().target(),
        "/search/repositories?q=a%26b+c+topic%3Aagent-skill+in%3Aname&sort=stars&order=desc&per_page=100"
    );

    let ran = world.cli(&format!("find rain --github-api {broken}"));
    ran.exits(0)
        .prints("[ClawHub] weather - rain\n  skillbridge install clawhub:weather\n")
        .says("GitHub cannot be searched");
    world
        .cli(&format!("find rain --clawhub-api {broken}"))
        .exits(0)
        .says("[GitHub] acme/big - ")
        .says("ClawHub cannot be searched");
    world
        .cli(&format!("find rain --clawhub-api {broken} --github-api {broken}"))
        .exits(1)
        .says("wait 9 seconds");
}

#[test]
fn a_throttled_api_does_no_lasting_harm() {
    let mut world = World::new();
    history(&world);
    let (github, busy) = (GitHub::serve(&mut world, "../repo"), Upstream::start(|_, _| http(429, "", "")));
    world.mirrors(&[&github.api.url, &github.archives.url, &busy.url]);
    world.shell("cd ../repo && git branch -m trunk && git branch main v1").exits(0);
    let throttled = format!("--github-api {}", busy.url);
    world.cli("install acme/skills --skill a").exits(0);
    world.cli(&format!("update {throttled}")).exits(0).says("nothing new");
    let source = |flags: &str| world.json(&format!("install {flags}"))["skills"][0]["source"].clone();
    world.shell("rm -r .agents");
    assert_eq!(source(&throttled), "github:acme/skills");
    forget(&world);
    assert_eq!([source(&throttled), source("")], ["unverified:github:acme/skills", "github:acme/skills"]);
}
