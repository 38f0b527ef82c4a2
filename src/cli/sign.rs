//! `sign`, and `verify` of the signatures in a folder.

use std::path::PathBuf;

use clap::Args;
use serde_json::json;
use skillbridge_base::problem::Problem;
use skillbridge_base::words::count;
use skillbridge_runtime::Error;
use skillbridge_skill::signature::SigningKey;
use skillbridge_skill::{Catalog, Entry, Root, Signature};

use super::args::Global;
use super::exit::{Outcome, SUCCESS, success_if};
use super::output::{BAD, GOOD, Output, Stream, WARNING, members};

#[derive(Args)]
pub(super) struct Sign {
    /// A skill, a plugin, or a folder of them
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// The ECDSA private key, in PEM
    #[arg(long, value_name = "FILE")]
    key: PathBuf,
    /// The key's certificate and those above it, in PEM, for a signer that policy knows by a root certificate
    #[arg(long, value_name = "FILE")]
    certificate: Vec<PathBuf>,
}

/// The skills and plugins that can have a signature. A plugin that is also a skill has that skill's.
fn signable(catalog: &Catalog) -> Result<Vec<&Entry>, Error> {
    let skills = catalog.entries.iter().filter(|entry| !entry.folder.is_one_file);
    let plugins = catalog.plugins.iter().filter(|entry| {
        entry.folder.plugin.as_ref().is_some_and(|plugin| plugin.is_in_roots && !plugin.is_marketplace)
            && skills.clone().all(|skill| skill.folder.canonical != entry.folder.canonical)
    });
    let all = Vec::from_iter(skills.clone().chain(plugins));
    let none = Problem::new(
        "skill.not_found",
        "no skill was found",
        "name a folder with a SKILL.md in it or beneath it",
    );
    match catalog.gaps.first() {
        Some(gap) => Err(Error::Skill(gap.clone())),
        None if all.is_empty() => Err(Error::NotFound(none)),
        None => Ok(all),
    }
}

pub(super) fn sign(args: &Sign, out: &mut Output) -> Outcome {
    let key = SigningKey::load(&args.key, &args.certificate).map_err(Error::Usage)?;
    let root = Root::open(&args.folder).map_err(Error::NotFound)?;
    let catalog = Catalog::load(vec![root.clone()]);
    let entries = signable(&catalog)?;
    // Whoever can add a link to the folder must not get some other folder signed.
    if let Some(Entry { folder, .. }) =
        entries.iter().find(|entry| !entry.folder.canonical.starts_with(&root.canonical))
    {
        let problem = Problem::new(
            "signature.cannot_sign", "this skill lies outside the folder", "sign it by its real path",
        );
        return Err(Error::Skill(problem.at(&*folder.path)));
    }
    let all =
        entries.iter().map(|entry| key.sign(entry)).collect::<Result<Vec<_>, _>>().map_err(Error::Skill)?;
    let mut json = Vec::new();
    for (entry, signed) in entries.iter().zip(all) {
        signed.write().map_err(Error::Skill)?;
        if !out.is_json() {
            let (path, files) = (out.path(&entry.folder.path), count(signed.files, "file"));
            out.print(Stream::Out, GOOD, "signed", format_args!(" {} ({files})", path.display()));
            out.lines(
                signed
                    .unsigned_files
                    .iter()
                    .map(|file| format!("  left out, and so never served or run: {file}")),
            );
        }
        let path = entry.folder.path.to_string_lossy();
        json.push(json!({ "name": entry.name(), "path": path, "files": signed.files, "unsignedFiles": signed.unsigned_files }));
    }
    if out.is_json() {
        out.json(&json!({ "ok": true, "skills": json }));
    }
    Ok(SUCCESS)
}

pub(super) fn verify(roots: &[PathBuf], global: &Global, out: &mut Output) -> Outcome {
    let runtime = global.builder(roots).build()?;
    out.warn_all(&runtime.notices());
    let state = runtime.state();
    let (wanted, mut json, mut good) = (signable(&state.catalog)?, Vec::new(), 0);
    for (entry, examined) in [state.examine_plugins(), state.examine_all()].concat() {
        if !wanted.iter().any(|own| std::ptr::eq(*own, entry)) {
            continue;
        }
        let skill_policy = examined.ok().map(|examined| &examined.skill_policy);
        let signature = skill_policy.and_then(|own| own.signature());
        let revoked = skill_policy.and_then(|own| Some(own.revocation.as_ref()?.problem()));
        let problem = examined.err().cloned().or(revoked);
        let ok = problem.is_none() && signature.is_some_and(|own| own.signer.is_some());
        good += usize::from(ok);
        if !out.is_json() {
            let has_failed = problem.is_some() || signature.is_some_and(|own| own.failure.is_some());
            let (style, label) = if ok {
                (GOOD, "ok")
            } else if has_failed {
                (BAD, "failed")
            } else {
                (WARNING, "unsigned")
            };
            out.print(Stream::Out, style, label, format_args!(" {}", out.path(&entry.folder.path).display()));
            describe(signature, out);
            out.lines(problem.iter().map(|problem| format!("  {}; {}", problem.message, problem.remedy)));
        }
        let path = entry.folder.path.to_string_lossy();
        json.push(json!({ "name": entry.name(), "path": path, "ok": ok, "signature": signature, "problem": problem }));
    }
    let (ok, verdict) =
        (good == wanted.len(), format!("{good} of {} verified", count(wanted.len(), "skill")));
    if out.is_json() {
        let mut all = members(&json!({ "ok": ok, "skills": json }));
        if !ok {
            all.extend(members(&json!({ "error": verdict, "code": "signature.unverified" })));
        }
        out.json(&all);
    } else {
        out.line(verdict);
    }
    Ok(success_if(ok))
}

/// Prints a signature, indented beneath its skill.
pub(super) fn describe(signature: Option<&Signature>, out: &mut Output) {
    let Some(signature) = signature else { return };
    describe_signer(signature, out);
    let problems = signature.failure.iter().chain(&signature.unaccepted);
    out.lines(problems.map(|problem| format!("  {}; {}", problem.message, problem.remedy)));
}

pub(super) fn describe_signer(signature: &Signature, out: &mut Output) {
    const SHOWN_FILES: usize = 10;
    out.lines(
        signature
            .signer
            .iter()
            .zip(&signature.digest)
            .map(|(name, digest)| format!("  signed by {name} as {digest}")),
    );
    out.lines(
        signature
            .left_out()
            .take(SHOWN_FILES)
            .map(|path| format!("  not signed, and so never served or run: {path}")),
    );
}
