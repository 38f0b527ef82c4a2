//! The MCP server and the model proxy. They translate requests, and never decide one.
#![forbid(unsafe_code)]
#![cfg_attr(test, allow(clippy::disallowed_methods, reason = "a test makes its own files and servers"))]

pub mod mcp;
pub mod proxy;
pub mod serve;
