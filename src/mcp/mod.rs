//! The MCP server. It translates, and decides nothing.

mod handler;
mod http;
mod prompts;
mod resources;
mod screen;
mod stdio;

pub(crate) use self::handler::Extras;
pub(crate) use self::http::serve_http;
pub(crate) use self::stdio::{serve_stdio, serve_worker};
