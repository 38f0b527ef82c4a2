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

#[test]
fn the_readmes_examples_print_what_it_shows() {
    assert!(fits("a…c\n", "abbc\n") && !fits("a…c\n", "abb\n") && !fits("a\n", "a\nb\n"));
    let (world, readme) = (World::new(), fs::read_to_string(Path::new(TOP).join("README.md")).unwrap());
    Ran::of(world.command("cp").arg("-R").arg(Path::new(TOP).join("examples")).arg(".")).exits(0);
    let blocks = readme.split("```console").skip(1).map(|block| block.split_once("\n```").unwrap().0);
    let examples: Vec<_> = blocks.flat_map(|block| block.split("\n$ ").skip(1)).collect();
    assert!(examples.len() >= 8);
    for example in examples {
        let example = example.replace("\\\n", "") + "\n";
        let (command, shown) = example.split_once('\n').unwrap();
        let output = world.shell(&format!("exec 2>&1; {command}")).stdout;
        assert!(fits(shown, &output), "`{command}` printed:\n{output}");
    }
}

fn pages() -> Vec<PathBuf> {
    let files = [TOP.into(), Path::new(TOP).join("docs")]
        .into_iter()
        .flat_map(|folder| fs::read_dir(folder).unwrap());
    files
        .map(|file| file.unwrap().path())
        .filter(|path| path.extension().is_some_and(|end| end == "md"))
        .collect()
}

/// As GitHub makes them.
fn anchors(page: &Path) -> Vec<String> {
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
    };
    fs::read_to_string(page).unwrap().lines().filter(|line| line.starts_with('#')).map(anchor).collect()
}

#[test]
fn every_link_leads_somewhere_and_the_readme_lists_every_page() {
    let (readme, mut broken) = (fs::read_to_string(Path::new(TOP).join("README.md")).unwrap(), Vec::new());
    for page in pages() {
        let name = page.strip_prefix(TOP).unwrap().display().to_string();
        assert!(name == "README.md" || readme.contains(&format!("]({name})")), "the README lacks {name}");
        let text = fs::read_to_string(&page).unwrap();
        let prose: String = text.split('`').step_by(2).collect();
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
