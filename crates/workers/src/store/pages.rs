//! Results and transcripts, a page at a time.

use std::fs::File;
use std::io::{BufRead, BufReader};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use skillbridge_base::problem::Problem;
use skillbridge_base::{files, json};
use skillbridge_runtime::Error;

use super::{CODE, Session, SessionStore, Task, VERSION, unusable};

pub(crate) const MAX_RESULT_CHARS: usize = 60_000;
pub(crate) const MAX_EVENTS: usize = 1000;
const MAX_PAGE_BYTES: usize = 200_000;
/// Redaction can make a text longer than it was printed.
const MAX_RESULT_BYTES: u64 = 512 << 20;

#[derive(Serialize)]
pub(crate) struct ResultPage {
    result_text: String,
    /// The length of the whole result.
    result_chars: usize,
    cursor: usize,
    next_cursor: Option<usize>,
    has_more: bool,
}

#[derive(Default, Serialize)]
pub(crate) struct TranscriptPage {
    events: Vec<Value>,
    offset: usize,
    count: usize,
    next_offset: Option<usize>,
    has_more: bool,
    total_matching: usize,
}

#[derive(Deserialize)]
struct Tagged {
    r#type: String,
}

impl SessionStore {
    /// The task's result, or the result so far if it is still running.
    #[expect(clippy::disallowed_methods, reason = "no skill's file: our own state")]
    pub(crate) fn result(&self, task: &Task) -> Result<String, Error> {
        let path = self.result_path(&task.task_id);
        let bytes = files::read(&path, MAX_RESULT_BYTES).map_err(|error| unusable(&path, &error))?;
        Ok(String::from_utf8_lossy(&bytes).into())
    }

    /// `cursor` and `limit` count characters.
    pub(crate) fn result_page(&self, task: &Task, cursor: usize, limit: usize) -> Result<ResultPage, Error> {
        let text = self.result(task)?;
        let (result_chars, end) = (text.chars().count(), cursor.saturating_add(limit));
        if cursor > result_chars {
            let message = format!("the cursor is beyond the result's {result_chars} characters");
            return Err(Error::usage(message, "pass 0, or the last page's `next_cursor`"));
        }
        let (result_text, has_more) = (text.chars().skip(cursor).take(limit).collect(), end < result_chars);
        Ok(ResultPage { result_text, result_chars, cursor, next_cursor: has_more.then_some(end), has_more })
    }

    /// An empty `kinds` selects every event.
    #[expect(clippy::disallowed_methods, reason = "no skill's file: our own state")]
    pub(crate) fn transcript_page(
        &self,
        session: &Session,
        offset: usize,
        limit: usize,
        kinds: &[&str],
    ) -> Result<TranscriptPage, Error> {
        let path = self.transcript_path(&session.session_id);
        let failed = |error| unusable(&path, &error);
        let mut lines = BufReader::new(File::open(&path).map_err(failed)?).split(b'\n');
        let head = lines.next().transpose().map_err(failed)?.unwrap_or_default();
        let head: Value =
            json::versioned(&head, &path, VERSION, CODE, "remove the file").map_err(Error::Store)?;
        if head.get("version").is_none() {
            return Err(Error::Store(Problem::new(CODE, "it has no version", "remove the file").at(&*path)));
        }
        let (mut page, mut bytes) = (TranscriptPage { offset, ..TranscriptPage::default() }, 0);
        for line in lines {
            let line = line.map_err(failed)?;
            let Ok(Tagged { r#type }) = serde_json::from_slice(&line) else { continue };
            if !kinds.is_empty() && !kinds.contains(&r#type.as_str()) {
                continue;
            }
            page.total_matching += 1;
            if page.total_matching > offset && page.events.len() < limit && bytes < MAX_PAGE_BYTES {
                bytes += line.len();
                page.events.push(serde_json::from_slice(&line).unwrap_or_default());
            }
        }
        page.count = page.events.len();
        page.next_offset = Some(offset.saturating_add(page.count)).filter(|next| *next < page.total_matching);
        page.has_more = page.next_offset.is_some();
        Ok(page)
    }
}
