//! Skills' files as resources, and the skills extension that lists them with their digests.

use base64::Engine;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use rmcp::ErrorData;
use rmcp::model::{ErrorCode, Skill};
use serde_json::{Value, json};
use skillbridge_base::words::excerpt;
use skillbridge_runtime::{Offer, Request, SkillInfo};

use super::handler::{invalid, refused};

const SCHEME: &str = "skill://";
const SKILL_MD: &str = "SKILL.md";
/// The number of skills on a page.
const PAGE: usize = 100;
const MAX_DESCRIPTION_CHARS: usize = 1024;
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

fn encoded(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

/// Splits a URI into the skill's id and the path.
fn parse(uri: &str) -> Option<(String, String)> {
    let decoded = |text| Some(percent_decode_str(text).decode_utf8().ok()?.into_owned());
    let (id, rest) = uri.strip_prefix(SCHEME)?.split_once('/')?;
    decoded(id).zip(decoded(rest))
}

fn paged(key: &str, items: Vec<Value>, next: Option<usize>) -> Value {
    json!({ key: items, "nextCursor": next.map(|next| next.to_string()) })
}

pub(super) fn templates() -> Value {
    let template = |name: &str, path: &str, description: &str| json!({ "name": name, "uriTemplate": format!("{SCHEME}{{skillId}}/{path}"), "description": description });
    json!({ "resourceTemplates": [
        template("skill", SKILL_MD, "A skill's instructions"),
        template("skill-reference", "references/{file}", "A document of a skill"),
        template("skill-asset", "assets/{file}", "An asset of a skill"),
    ] })
}

/// Some clients hand this list to the model, so it has only what a model may activate.
pub(super) fn list(request: &mut Request, start: usize) -> Result<Value, ErrorData> {
    let describe = |offer: &Offer| {
        let SkillInfo { id, manifest, .. } = offer.info();
        let resources = offer.readable().into_iter().filter_map(|(path, file)| {
            let (rest, description) = match path.as_str().split_once('/') {
                None if path.as_str().eq_ignore_ascii_case(SKILL_MD) => (SKILL_MD.into(), Some(&manifest.description)),
                Some((top @ ("references" | "assets"), rest)) => (format!("{top}/{}", encoded(rest)), None),
                _ => return None,
            };
            let name = if description.is_some() { manifest.name.clone() } else { format!("{id}/{path}") };
            let uri = format!("{SCHEME}{}/{rest}", encoded(&id));
            Some(json!({ "uri": uri, "name": name, "description": description, "mimeType": file.mime_type(), "size": file.size }))
        });
        resources.collect::<Vec<_>>()
    };
    let page = request.by_model(|request| request.offers(start, PAGE, describe)).map_err(refused)?;
    Ok(paged("resources", page.items.concat(), page.next))
}

pub(super) fn read(request: &mut Request, uri: &str) -> Result<Value, ErrorData> {
    contents(request, uri).map_err(|error| {
        let mut data = error.data.as_ref().and_then(Value::as_object).cloned().unwrap_or_default();
        data.insert("uri".into(), uri.into());
        ErrorData { data: Some(data.into()), ..error }
    })
}

/// The skill that holds a file, and the file's path in it. In the skills extension's URIs, the skill's name follows
/// its id if the two differ. A file of a nested skill is read as that skill's, and so under its policy.
fn holder(offer: &Offer, path: &str) -> Option<(String, String)> {
    let SkillInfo { id, manifest, files, .. } = offer.info();
    let without_name = path.strip_prefix(&manifest.name).and_then(|rest| rest.strip_prefix('/'));
    without_name.filter(|_| id != manifest.name).into_iter().chain([path]).find_map(|path| {
        if files.iter().any(|file| file == path) {
            return Some((id.clone(), path.into()));
        }
        let within = |folder: &str, inner: &Offer| {
            Some((inner.info().id, path.strip_prefix(folder)?.strip_prefix('/')?.to_owned()))
        };
        offer.nested(within).into_iter().flatten().min_by_key(|(_, rest)| rest.len())
    })
}

fn contents(request: &mut Request, uri: &str) -> Result<Value, ErrorData> {
    let (id, path) = parse(uri).ok_or_else(|| {
        let message = format!("`{}` is not of the form {SCHEME}ID/FILE", excerpt(uri));
        ErrorData::new(ErrorCode::RESOURCE_NOT_FOUND, message, None)
    })?;
    let (id, path) = request.offer_of(&id, |offer| holder(offer, &path)).ok().flatten().unwrap_or((id, path));
    let resource = request.read(&id, &path).map_err(refused)?;
    // A host checks the bytes against their digest, so they are never converted.
    let (key, content) = match str::from_utf8(resource.bytes()).ok().filter(|_| resource.text().is_some()) {
        Some(text) => ("text", text.to_owned()),
        None => ("blob", base64::prelude::BASE64_STANDARD.encode(resource.bytes())),
    };
    Ok(json!({ "contents": [{ "uri": uri, "mimeType": resource.mime_type(), key: content }] }))
}

/// A skill's entry in `skills/list`. `None` if the specification would reject the skill, which the tools still
/// serve.
fn entry(offer: &Offer) -> Option<Value> {
    let SkillInfo { id, manifest, .. } = offer.info();
    let prefix = if id == manifest.name { String::new() } else { format!("{}/", encoded(&id)) };
    let uri = |path: &str| {
        format!(
            "{SCHEME}{prefix}{}/{}",
            encoded(&manifest.name),
            path.split('/').map(encoded).collect::<Vec<_>>().join("/")
        )
    };
    let files = |folder: &str, holder: &Offer| -> Vec<_> {
        let files = holder.readable().into_iter();
        files.map(|(path, file)| json!({ "uri": uri(&format!("{folder}{path}")), "digest": file.digest.to_string(), "size": file.size })).collect()
    };
    let files =
        [files("", offer), offer.nested(|folder, inner| files(&format!("{folder}/"), inner)).concat()]
            .concat();
    let entry = json!({ "uri": uri(SKILL_MD), "frontmatter": manifest.frontmatter, "resources": files });
    let is_valid = serde_json::from_value(entry.clone()).is_ok_and(|skill: Skill| skill.validate().is_ok());
    (is_valid && offer.needed_no_repair() && manifest.description.chars().count() <= MAX_DESCRIPTION_CHARS)
        .then_some(entry)
}

pub(super) fn list_skills(request: &Request, start: usize) -> Result<Value, ErrorData> {
    let page = request.offers(start, PAGE, entry).map_err(refused)?;
    Ok(paged("skills", page.items.into_iter().flatten().collect(), page.next))
}

pub(super) fn get_skill(request: &Request, uri: &str) -> Result<Value, ErrorData> {
    let unknown = || invalid(format!("`{}` is not a skill of skills/list", excerpt(uri)));
    let (id, _) = parse(uri).ok_or_else(unknown)?;
    let entry = request.offer_of(&id, entry).map_err(|error| match refused(error) {
        error if error.code == ErrorCode::RESOURCE_NOT_FOUND => unknown(),
        error => error,
    })?;
    Ok(
        json!({ "skill": entry.filter(|entry| entry.get("uri").is_some_and(|own| own == uri)).ok_or_else(unknown)? }),
    )
}
