//! The manual says what is so.

use std::fs;
use std::path::{Path, PathBuf};

use crate::world::{Ran, World};

const TOP: &str = env!("CARGO_MANIFEST_DIR");

/// Whether the output is what is shown, in which `…` stands for any text.
fn fits(shown: &str, output: &str) -> bool {
    let Some((start, rest)) = shown.split_once('…') else { return shown == output };
    let Some(output) = output.strip_prefix(start) else { return false };
    (0..=output.len()).filter_map(|at| output.get(at..)).any(|tail| fits(rest, tail))
}

/// What a page tells its reader to do.
enum Step {
    /// A line of a `console` block that starts with `$ `, and the output that is shown beneath it.
    Run { command: String, shown: String },
    /// A block that follows the words "Save this as `PATH`:".
    Save { path: String, content: String },
}

fn steps(page: &str) -> Vec<Step> {
    let mut steps = Vec::new();
    let parts: Vec<_> = page.split("\n```").collect();
    for pair in parts.chunks_exact(2) {
        let prose = pair[0].split_whitespace().collect::<Vec<_>>().join(" ");
        let (language, content) = pair[1].split_once('\n').unwrap();
        if let Some((_, rest)) = prose.rsplit_once("Save this as `") {
            let path = rest.strip_suffix("`:").expect("the block must follow the file's name");
            steps.push(Step::Save { path: path.into(), content: format!("{content}\n") });
        } else if language == "console" {
            for example in format!("\n{content}").split("\n$ ").skip(1) {
                let example = example.replace("\\\n", "") + "\n";
                let (command, shown) = example.split_once('\n').unwrap();
                steps.push(Step::Run { command: command.into(), shown: shown.into() });
            }
        }
    }
    steps
}

/// Follows a page in one shell, as a reader does, so that `cd`, `export` and `$?` carry over.
/// Returns how many commands it ran.
fn follow(world: &World, page: &Path) -> usize {
    const END_OF_OUTPUT: char = '\u{1e}';
    let (mut script, mut examples) = (String::from("exec 2>&1\n"), Vec::new());
    for step in steps(&fs::read_to_string(page).unwrap()) {
        match step {
            Step::Save { path, content } => script += &format!("cat >{path} <<'SAVED'\n{content}SAVED\n"),
            Step::Run { command, shown } => {
                script += &format!("{command}\ncode=$?; printf {END_OF_OUTPUT}; (exit $code)\n");
                examples.push((command, shown));
            }
        }
    }
    let printed = world.shell(&script).stdout;
    let outputs: Vec<_> = printed.split_terminator(END_OF_OUTPUT).collect();
    assert_eq!(outputs.len(), examples.len(), "{page:?} printed:\n{printed}");
    for ((command, shown), output) in examples.iter().zip(outputs) {
        assert!(fits(shown, output), "in {page:?}, `{command}` printed:\n{output}");
    }
    examples.len()
}

#[test]
fn the_readmes_examples_print_what_it_shows() {
    assert!(fits("a…c\n", "abbc\n") && !fits("a…c\n", "abb\n") && !fits("a\n", "a\nb\n"));
    let world = World::new();
    Ran::of(world.command("cp").arg("-R").arg(Path::new(TOP).join("examples")).arg(".")).exits(0);
    assert!(follow(&world, &Path::new(TOP).join("README.md")) >= 8);
}

#[test]
fn each_guide_works_from_nothing_and_prints_what_it_shows() {
    let guides = pages_beneath(&Path::new(TOP).join("docs/guides"));
    assert!(guides.len() >= 5);
    for guide in guides {
        assert!(follow(&World::new(), &guide) >= 5, "{guide:?} has few commands");
    }
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path())
}

fn is_page(path: &Path) -> bool {
    path.extension().is_some_and(|end| end == "md")
}

fn pages_beneath(folder: &Path) -> Vec<PathBuf> {
    let paths =
        entries(folder).flat_map(|path| if path.is_dir() { pages_beneath(&path) } else { vec![path] });
    paths.filter(|path| is_page(path)).collect()
}

fn pages() -> Vec<PathBuf> {
    let top = Path::new(TOP);
    entries(top).filter(|path| is_page(path)).chain(pages_beneath(&top.join("docs"))).collect()
}

/// The page without its fenced blocks, in which `#` starts no heading and nothing is a link.
fn outside_blocks(page: &Path) -> String {
    fs::read_to_string(page).unwrap().split("\n```").step_by(2).collect()
}

/// As GitHub makes them.
fn anchors(page: &Path) -> Vec<String> {
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
    };
    outside_blocks(page).lines().filter(|line| line.starts_with('#')).map(anchor).collect()
}

#[test]
fn every_link_leads_somewhere_and_the_readme_lists_every_page() {
    let (readme, mut broken) = (fs::read_to_string(Path::new(TOP).join("README.md")).unwrap(), Vec::new());
    for page in pages() {
        let name = page.strip_prefix(TOP).unwrap().display().to_string();
        assert!(name == "README.md" || readme.contains(&format!("]({name})")), "the README lacks {name}");
        let prose: String = outside_blocks(&page).split('`').step_by(2).collect();
        let links = prose.split("](").skip(1).map(|rest| rest.split(')').next().unwrap());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.parent().unwrap().join(file) };
            if !target.exists() || !(anchor.is_empty() || anchors(&target).iter().any(|own| own == anchor)) {
                broken.push(format!("{name}: {link}"));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}
