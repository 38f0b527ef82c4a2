//! The `#!` line of a script.

const MAX_LINE_BYTES: usize = 1024;

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Shebang {
    /// A path, or the name that `env` would look for.
    pub(super) program: String,
    pub(super) options: Vec<String>,
    /// What `env` would set.
    pub(super) env: Vec<(String, String)>,
}

impl Shebang {
    pub(super) fn naming(program: &str) -> Self {
        Self { program: program.into(), options: Vec::new(), env: Vec::new() }
    }

    pub(super) fn parse(source: &[u8]) -> Option<Self> {
        let source = source.strip_prefix("\u{feff}".as_bytes()).unwrap_or(source).strip_prefix(b"#!")?;
        let line: Vec<u8> = source
            .iter()
            .copied()
            .take(MAX_LINE_BYTES)
            .take_while(|byte| !b"\r\n\0".contains(byte))
            .collect();
        let line = String::from_utf8_lossy(&line);
        let mut words = shlex::split(&line)
            .unwrap_or_else(|| line.split_whitespace().map(str::to_owned).collect())
            .into_iter();
        let mut shebang = Self::naming(&words.next()?);
        if shebang.name() == "env" {
            shebang.program = words.by_ref().filter(|word| !word.starts_with('-')).find(|word| {
                let worker_setup =
                    word.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned()));
                shebang.env.extend(worker_setup.clone());
                worker_setup.is_none()
            })?;
        }
        Some(Self { options: words.collect(), ..shebang })
    }

    pub(super) fn name(&self) -> &str {
        self.program.rsplit('/').next().unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn env_and_its_options_are_seen_through() {
        for (line, name, options) in [
            ("#!/bin/bash -eu\nexit", "bash", vec!["-eu"]),
            ("#! /usr/bin/env python3\r\n", "python3", vec![]),
            ("\u{feff}#!/usr/bin/env -S A=1 node --no-warnings\n", "node", vec!["--no-warnings"]),
        ] {
            let shebang = Shebang::parse(line.as_bytes()).unwrap();
            assert_eq!(shebang.name(), name);
            assert_eq!(shebang.options, options);
        }
        for line in ["", "#!", "#!/usr/bin/env\nsh", "# !/bin/sh"] {
            assert_eq!(Shebang::parse(line.as_bytes()), None);
        }
    }
}
