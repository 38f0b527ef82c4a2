//! How a program inside asks for a skill's script. Each frame is a tag, a length in four bytes, and that many bytes.
//!
//! The program sends one request and then its input. It gets the script's output, and last an ending.

use std::io::{self, Read, Write};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// Twice what the gate takes as arguments.
pub(crate) const MAX_REQUEST_BYTES: usize = 2 << 20;
pub(crate) const MAX_INPUT_BYTES: usize = 64 << 10;

pub(crate) const REQUEST: u8 = b'r';
/// An empty one ends the input.
pub(crate) const INPUT: u8 = b'i';
pub(crate) const OUTPUT: u8 = b'o';
pub(crate) const ERROR_OUTPUT: u8 = b'e';
pub(crate) const ENDING: u8 = b'x';

/// It has no member for a grant, a variable, an interpreter or an option of one.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Request {
    /// A skill's name. Without it, `script` is absolute.
    pub skill: Option<String>,
    pub script: PathBuf,
    pub args: Vec<String>,
    pub folder: PathBuf,
    /// Whether the output comes with the ending's `result`.
    pub is_collected: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Ending {
    pub status: u8,
    /// What the gate has to say, a line each.
    pub notes: Vec<String>,
    /// What `run --json` prints.
    pub result: serde_json::Value,
}

pub(crate) fn send(mut to: impl Write, tag: u8, bytes: &[u8]) -> io::Result<()> {
    let length = u32::try_from(bytes.len()).map_err(io::Error::other)?;
    to.write_all(&[&[tag][..], &length.to_be_bytes(), bytes].concat())
}

pub(crate) fn receive(mut from: impl Read, limit: usize) -> io::Result<(u8, Vec<u8>)> {
    let mut head = [0; 5];
    from.read_exact(&mut head)?;
    let [tag, length @ ..] = head;
    let (length, mut bytes) = (u32::from_be_bytes(length), Vec::new());
    if length as usize > limit {
        return Err(io::Error::other(format!("a frame is longer than {limit} bytes")));
    }
    if from.take(length.into()).read_to_end(&mut bytes)? < length as usize {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    Ok((tag, bytes))
}

pub(crate) fn receive_request(from: impl Read) -> io::Result<Request> {
    match receive(from, MAX_REQUEST_BYTES)? {
        (REQUEST, bytes) => Ok(serde_json::from_slice(&bytes)?),
        _ => Err(io::Error::other("the first frame is no request")),
    }
}

/// Passes the input on, until the other side hangs up or sends anything else.
pub(crate) fn receive_input(mut from: impl Read, to: impl Write) {
    let mut to = Some(to);
    while let Ok((INPUT, bytes)) = receive(&mut from, MAX_INPUT_BYTES) {
        to.take_if(|to| bytes.is_empty() || to.write_all(&bytes).is_err());
    }
}
