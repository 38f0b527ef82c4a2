//! Names under which secrets are kept.

use skillbridge_base::words::fold;

const ENDINGS: &[&str] = &[".env", ".pem", ".key", ".p12", ".pfx"];
const BEGINNINGS: &[&str] = &[".env.", "secrets."];
const NAMES: &[&str] = &[
    "credentials.json", "id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", ".netrc", ".pgpass", ".git-credentials",
];
/// Everything beneath these is sensitive too.
const FOLDERS: &[&str] = &["secrets", ".ssh", ".aws", ".gnupg"];
const TEMPLATE_WORDS: &[&str] = &["example", "sample", "template", "dist"];

/// Whether a path with forward slashes has a sensitive name, in any case.
pub fn is_sensitive(path: &str) -> bool {
    let path = fold(path);
    // Windows ignores trailing dots and spaces.
    let mut segments = path.split('/').map(|segment| segment.trim_end_matches(['.', ' ']));
    let name = segments.clone().next_back().unwrap_or_default();
    NAMES.contains(&name)
        || ENDINGS.iter().any(|ending| name.ends_with(ending))
        || BEGINNINGS.iter().any(|beginning| name.starts_with(beginning))
        || segments.any(|segment| FOLDERS.contains(&segment))
}

/// Whether a sensitive name marks a template, like `.env.example`. Lint accepts templates. The gate still withholds
/// them, since people do put real secrets in them.
pub fn is_template(path: &str) -> bool {
    fold(path).rsplit('/').next().unwrap_or_default().split('.').any(|word| TEMPLATE_WORDS.contains(&word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_judged_in_any_case_and_folder() {
        for path in
            [".env", "a/.ENV", "prod.env", ".env.local", "a/tls.PEM", "x.key", "secrets", "Secrets.yaml"]
        {
            assert!(is_sensitive(path), "{path}");
        }
        for path in ["a/credentials.json", "id_rsa", "secrets/token.txt", "a/.ssh/config", ".env.", "．env"]
        {
            assert!(is_sensitive(path), "{path}");
        }
        for path in ["environment.md", "keys.md", "id_rsa.pub", "about-secrets.md", "monkey", "env.py"] {
            assert!(!is_sensitive(path), "{path}");
        }
    }
}
