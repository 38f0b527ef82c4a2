//! The MCP server. It translates requests, and never decides one.

mod handler;
mod http;
mod prompts;
mod resources;
mod stdio;
mod validate;

pub use self::handler::Extras;
pub use self::http::serve_http;
pub use self::stdio::{serve_stdio, serve_worker};
