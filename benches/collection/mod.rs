//! A large collection, made of copies of real skills.

use std::error::Error;
use std::fs;
use std::path::{Path, PathBuf};

use skillbridge::{Runtime, SkillInfo};
use skillbridge_skill::signature;

pub(crate) type Outcome<T = ()> = Result<T, Box<dyn Error>>;

/// Those in the folder that the command line names.
pub(crate) fn real() -> Outcome<Vec<SkillInfo>> {
    let folder =
        std::env::args().skip(1).find(|arg| !arg.starts_with('-')).ok_or("name a folder of skills")?;
    Ok(Runtime::builder().root(folder).build()?.list().skills)
}

/// A message that the skill fits.
pub(crate) fn opening(skill: &SkillInfo) -> String {
    skill.manifest.description.split(' ').take(20).collect::<Vec<_>>().join(" ")
}

/// A figure of a process's memory, such as `VmRSS`, in MB.
pub(crate) fn memory(process: u32, figure: &str) -> Outcome<f64> {
    let status = fs::read_to_string(format!("/proc/{process}/status"))?;
    let line = status.lines().find_map(|line| line.strip_prefix(figure)).ok_or("it has no such figure")?;
    Ok(line.trim_matches(|c: char| !c.is_ascii_digit()).parse::<f64>()? * 1024.0 / 1e6)
}

/// Each copy has a name and some words of its own, so the vocabulary grows with the collection.
pub(crate) fn copies(real: &[SkillInfo], count: usize, scratch: &Path) -> Outcome<PathBuf> {
    let root = scratch.join(count.to_string());
    for (skill, number) in real.iter().cycle().zip(0..count) {
        let folder = root.join(format!("s{number}"));
        // A signature would not match the changed copy, which policy would then deny.
        for file in skill.files.iter().filter(|file| *file != signature::FILE) {
            fs::create_dir_all(folder.join(file).parent().unwrap_or(&folder))?;
            fs::copy(skill.path.join(file), folder.join(file))?;
        }
        let text = fs::read_to_string(folder.join("SKILL.md"))?;
        let own: Vec<_> = (0..30).map(|word| format!("w{number}x{word}")).collect();
        let text = text.replacen(&skill.manifest.name, &format!("{}-{number}", skill.manifest.name), 1);
        fs::remove_file(folder.join("SKILL.md"))?;
        fs::write(folder.join("SKILL.md"), format!("{text}\n{}\n", own.join(" ")))?;
    }
    Ok(root)
}
