//! Tells a file that holds a secret from an ordinary one with the same kind of name.

use std::path::Path;

use super::git_config::has_password_in_url;
use super::{Secret, folded_name};

/// A longer file is judged by its name alone, unless it is an archive.
pub(crate) const MAX_BYTES: u64 = 4 << 20;

const CODE: &[&str] = &[
    "c", "cc", "cjs", "class", "cpp", "cs", "css", "dart", "ex", "go", "html", "java", "js", "jsx", "kt",
    "map", "md", "mdx", "mjs", "o", "php", "proto", "py", "pyc", "pyi", "rb", "rs", "rst", "scala", "svelte",
    "swift", "tf", "ts", "tsx", "vue",
];
const TEMPLATES: &[&str] = &["example", "sample", "template", "dist"];
const SETTINGS: &[&str] = &["env", "ini", "json", "tfvars", "toml", "yaml", "yml"];
const CREDENTIAL_WORDS: &[&str] = &[
    "token", "password", "passwd", "passphrase", "secret", "_auth", "authident", "apikey", "api_key",
    "api-key",
];

/// Whether the name alone shows that the file is source code or a template.
pub(crate) fn is_ordinary_name(path: &Path, secret: Secret) -> bool {
    let name = folded_name(path);
    let mut words = name.rsplit('.');
    let (Some(last), Some(before)) = (words.next(), words.next()) else { return false };
    secret != Secret::Always
        && (CODE.contains(&last)
            || TEMPLATES.contains(&last)
            || (TEMPLATES.contains(&before) && SETTINGS.contains(&last)))
}

/// The names that [`is_ordinary_name`] accepts, as globs.
#[cfg(target_os = "linux")]
pub(super) fn ordinary_names() -> impl Iterator<Item = String> {
    let templates =
        TEMPLATES.iter().flat_map(|word| SETTINGS.iter().map(move |end| format!("*{word}.{end}")));
    CODE.iter().chain(TEMPLATES).map(|end| format!("*.{end}")).chain(templates)
}

/// Whether these bytes, the first [`MAX_BYTES`] of a file, show that it holds no secret.
pub(crate) fn is_ordinary_content(bytes: &[u8], secret: Secret) -> bool {
    let is_whole = (bytes.len() as u64) < MAX_BYTES;
    // Without its NUL bytes, UTF-16 reads as ASCII does.
    let text = || String::from_utf8_lossy(bytes).replace('\0', "").to_ascii_lowercase();
    match secret {
        Secret::Always | Secret::UnlessCode => false,
        Secret::IfKey => bytes.starts_with(b"PK\x03\x04") || (is_whole && has_only_public_blocks(&text())),
        Secret::IfCredential => is_whole && !text().lines().any(has_credential),
    }
}

fn has_only_public_blocks(text: &str) -> bool {
    let mut labels =
        text.split("-----begin ").skip(1).map(|block| block.split('-').next().unwrap_or_default()).peekable();
    let is_public = |label: &str| {
        ["certificate", "public key", "crl", "parameters"].iter().any(|word| label.contains(word))
    };
    labels.peek().is_some() && labels.all(is_public)
}

/// A value that only names a variable, as in `_authToken=${NPM_TOKEN}`, is no credential.
fn has_credential(line: &str) -> bool {
    let value = line.rsplit(['=', ' ']).next().unwrap_or_default().trim_matches(['"', '\'']);
    let is_variable = value
        .strip_prefix("${")
        .and_then(|rest| rest.strip_suffix('}'))
        .is_some_and(|name| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'));
    has_password_in_url(line.as_bytes())
        || (!is_variable && CREDENTIAL_WORDS.iter().any(|word| line.contains(word)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_and_templates_are_ordinary() {
        for name in ["secrets.py", ".env.example", "secrets.sample.yaml", "example.env", ".env.d.ts"] {
            assert!(is_ordinary_name(name.as_ref(), Secret::UnlessCode), "{name}");
            assert!(!is_ordinary_name(name.as_ref(), Secret::Always), "{name}");
        }
        for name in [".env", "secrets.yaml", "example.com.key", "example.key", "dist", ".env.example.local"] {
            assert!(!is_ordinary_name(name.as_ref(), Secret::UnlessCode), "{name}");
        }
    }

    #[test]
    fn content_decides_for_keys_and_settings() {
        let block = |label: &str| format!("-----BEGIN {label}-----\nAAAA\n-----END {label}-----\n");
        for (text, secret, is_ordinary) in [
            (block("CERTIFICATE"), Secret::IfKey, true),
            (block("CERTIFICATE") + &block("EC PRIVATE KEY"), Secret::IfKey, false),
            ("0123456789abcdef".into(), Secret::IfKey, false),
            ("PK\x03\x04".into(), Secret::IfKey, true),
            ("registry=https://r.invalid/\r\nsave-exact=true\r\n".into(), Secret::IfCredential, true),
            ("//r.invalid/:_authToken=${NPM_TOKEN}\n".into(), Secret::IfCredential, true),
            ("npmAuthToken: \"${NPM_TOKEN:-fake}\"\n".into(), Secret::IfCredential, false),
            ("//r.invalid/:_authToken=fake\n".into(), Secret::IfCredential, false),
            ("index-url = https://me:fake@r.invalid/simple\n".into(), Secret::IfCredential, false),
            ("_\0a\0u\0t\0h\0=\0x\0".into(), Secret::IfCredential, false),
        ] {
            assert_eq!(is_ordinary_content(text.as_bytes(), secret), is_ordinary, "{text}");
        }
    }
}
