//! The proxy with 2,000 skills, and with 200, beside nginx, in front of the same upstream.
//! docs/performance.md has the current figures.
//!
//! ```sh
//! cargo bench --bench proxy -- FOLDER    # real skills, of which copies are made; needs nginx, wrk and curl
//! ```
#![allow(clippy::disallowed_methods, reason = "it is no part of the gateway")]

mod collection;

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::thread::{sleep, spawn};
use std::time::Duration;

use serde_json::json;

use self::collection::{Outcome, copies, memory, opening};

const SKILLS: usize = 2000;
const ROUNDS: usize = 5;
const CHAT: &str = "chat/completions";
const ROUTES: [&str; 3] = [CHAT, "messages", "responses"];
/// Each API finds its own members in this reply.
const COMPLETION: &str = r#"{"content":[{"type":"text","text":"Done."}],"stop_reason":"end_turn","status":"completed","output":[{"type":"message","role":"assistant","content":[{"type":"output_text","text":"Done."}]}],"id":"c","object":"chat.completion","created":1,"model":"m","choices":[{"index":0,"finish_reason":"stop","message":{"role":"assistant","content":"Done."}}],"usage":{"prompt_tokens":9,"completion_tokens":1,"total_tokens":10}}"#;
/// No two requests have the same message, and together they select every skill.
const SCRIPT: &str = r#"
local bodies, sent = {}, 0
local padding = (" "):rep(wrk.path:match("padding=(%d+)") or 0)
for line in io.lines(wrk.path:match("messages") or wrk.path:match("responses") or "bodies") do bodies[#bodies + 1] = line end
function request()
  sent = sent + 1
  local body = bodies[sent % #bodies + 1]:gsub("NUMBER", sent)
  return wrk.format("POST", nil, { ["Content-Type"] = "application/json" }, body .. padding)
end
"#;

struct Server(Child, u16);

impl Drop for Server {
    fn drop(&mut self) {
        // nginx ends its workers only if it is asked.
        let _ = Command::new("kill").arg(self.0.id().to_string()).status();
        let _ = self.0.wait();
    }
}

fn main() -> Outcome {
    let (real, scratch) = (collection::real()?, tempfile::tempdir()?);
    let top = scratch.path();
    let body = |file: &str, (skill, number)| {
        let task = format!("{} for w{number}x0, ticket NUMBER", opening(skill));
        let (system, user) = ("You are helpful.", json!({ "role": "user", "content": task }));
        let body = match file {
            "messages" => json!({ "model": "m", "max_tokens": 9, "system": system, "messages": [user] }),
            "responses" => json!({ "model": "m", "instructions": system, "input": [user] }),
            _ => json!({ "model": "m", "messages": [{ "role": "system", "content": system }, user] }),
        };
        format!("{body}\n")
    };
    let collection = |count| {
        for file in ["bodies", "messages", "responses"] {
            let tasks = real.iter().cycle().zip(0..count);
            fs::write(top.join(file), tasks.map(|task| body(file, task)).collect::<String>())?;
        }
        copies(&real, count, top)
    };
    let root = collection(SKILLS)?;
    fs::write(top.join("load.lua"), SCRIPT)?;

    let upstream = nginx(top, "", &format!("default_type application/json; return 200 '{COMPLETION}';"))?;
    let (plain, ours) = in_front_of(upstream.1, top, &root)?;

    println!("| Case | skillbridge | Beside | Ratio |\n|---|---|---|---|");
    for route in ROUTES {
        let (_, fresh) = in_front_of(upstream.1, top, &root)?;
        let mut load = wrk(top, &fresh, route, "1h").stdout(Stdio::null()).spawn()?;
        let resident = |requests| {
            while answered(&fresh, route)? < requests {
                sleep(Duration::from_millis(50));
            }
            memory(fresh.0.id(), "VmRSS")
        };
        let (early, late) = (resident(20_000), resident(100_000));
        load.kill().and_then(|()| load.wait())?;
        let (early, late) = (early?, late?);
        println!(
            "| MB resident after 100,000 requests to {route} | {late:.1} | after 20,000 {early:.1} | {:.2} |",
            late / early
        );
    }
    let both = (plain, ours);
    compare("answers at once", top, &both, [CHAT; 2])?;
    compare("answers at once, and no skill is looked for", top, &both, ["embeddings"; 2])?;
    // What passing on the default budget of context costs, if choosing it were free.
    compare("gets 8 KB more from us than from nginx", top, &both, ["embeddings", "embeddings?padding=8000"])?;
    drop(both);
    let slow = in_front_of(slow_upstream()?, top, &root)?;
    for route in ROUTES {
        compare(&format!("takes 10 ms, at {route}"), top, &slow, [route; 2])?;
    }
    drop(slow);
    let few = in_front_of(upstream.1, top, &collection(SKILLS / 10)?)?;
    compare("answers at once, with 200 skills", top, &few, [CHAT; 2])
}

/// nginx, and the proxy.
fn in_front_of(upstream: u16, top: &Path, skills: &Path) -> Outcome<(Server, Server)> {
    let pool = format!("upstream model {{ server 127.0.0.1:{upstream}; keepalive 64; }}");
    let plain = nginx(
        top,
        &pool,
        "proxy_pass http://model; proxy_http_version 1.1; proxy_set_header Connection ''; access_log access.log;",
    )?;
    let ours = start(|port| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_skillbridge"));
        command.args([
            "proxy",
            "--port",
            &port.to_string(),
            "--target-base-url",
            &format!("http://127.0.0.1:{upstream}"),
        ]);
        command
            .arg("--skill-dir")
            .arg(skills)
            .env("SKILLBRIDGE_TARGET_API_KEY", "sk-fake-key-for-the-benchmark-0123456789");
        Ok(command.current_dir(top).stderr(File::create(top.join("proxy.log"))?).spawn()?)
    })?;
    Ok((plain, ours))
}

/// In turns, so that a busy moment weighs on both alike.
fn compare(upstream: &str, top: &Path, (plain, ours): &(Server, Server), routes: [&str; 2]) -> Outcome {
    let mut rates = [Vec::new(), Vec::new()];
    for _ in 0..ROUNDS {
        for ((server, route), rates) in [plain, ours].into_iter().zip(routes).zip(&mut rates) {
            let report = String::from_utf8(wrk(top, server, route, "4s").output()?.stdout)?;
            let rate = report.lines().find_map(|line| line.strip_prefix("Requests/sec:"));
            rates.push(
                rate.filter(|_| !report.contains("Non-2xx") && !report.contains("errors"))
                    .ok_or(&*report)?
                    .trim()
                    .parse::<f64>()?,
            );
        }
    }
    let peak = memory(ours.0.id(), "VmHWM")?;
    let [plain, ours] = rates.map(|mut rates| {
        rates.sort_by(f64::total_cmp);
        rates.get(ROUNDS / 2).copied().unwrap_or_default()
    });
    println!(
        "| Requests a second, if the upstream {upstream} | {ours:.0}, in {peak:.0} MB | nginx {plain:.0} | {:.2} |",
        ours / plain
    );
    Ok(())
}

/// Its port. Its threads end with this process.
fn slow_upstream() -> Outcome<u16> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let port = listener.local_addr()?.port();
    let serve = |stream: TcpStream| -> io::Result<()> {
        let reply = format!(
            "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: {}\r\n\r\n{COMPLETION}",
            COMPLETION.len()
        );
        let (mut reader, mut line, mut length) = (BufReader::new(&stream), String::new(), 0);
        while reader.read_line(&mut line)? > 0 {
            let stated = line
                .to_ascii_lowercase()
                .strip_prefix("content-length:")
                .and_then(|length| length.trim().parse().ok());
            length = stated.unwrap_or(length);
            if std::mem::take(&mut line) == "\r\n" {
                io::copy(&mut reader.by_ref().take(length), &mut io::sink())?;
                sleep(Duration::from_millis(10));
                (&stream).write_all(reply.as_bytes())?;
            }
        }
        Ok(())
    };
    spawn(move || listener.incoming().flatten().for_each(|stream| _ = spawn(move || serve(stream))));
    Ok(port)
}

fn start(spawn: impl FnOnce(u16) -> Outcome<Child>) -> Outcome<Server> {
    let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
    let mut server = Server(spawn(port)?, port);
    while TcpStream::connect(("127.0.0.1", port)).is_err() {
        if server.0.try_wait()?.is_some() {
            return Err("a server did not start".into());
        }
        sleep(Duration::from_millis(50));
    }
    Ok(server)
}

fn nginx(top: &Path, pool: &str, location: &str) -> Outcome<Server> {
    start(|port| {
        let file = top.join(format!("{port}.conf"));
        let folders = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
            .map(|kind| format!("{kind}_temp_path temp;"))
            .concat();
        fs::write(
            &file,
            format!(
                "daemon off; pid {port}.pid; worker_processes auto; events {{}}\n\
                 http {{ {folders} access_log off; keepalive_requests 1000000; {pool}\n\
                 server {{ listen 127.0.0.1:{port}; location / {{ {location} }} }} }}"
            ),
        )?;
        Ok(Command::new("nginx").args(["-e", "stderr", "-p"]).arg(top).arg("-c").arg(file).spawn()?)
    })
}

fn wrk(top: &Path, server: &Server, route: &str, duration: &str) -> Command {
    let mut command = Command::new("wrk");
    command.args([
        "-t1",
        "-c32",
        "--timeout",
        "30s",
        "-s",
        "load.lua",
        "-d",
        duration,
        &format!("http://127.0.0.1:{}/v1/{route}", server.1),
    ]);
    command.current_dir(top);
    command
}

fn answered(proxy: &Server, route: &str) -> Outcome<u64> {
    let metrics =
        Command::new("curl").args(["-fsS", &format!("http://127.0.0.1:{}/metrics", proxy.1)]).output()?;
    let name = route.split('/').next().unwrap_or(route);
    let line = format!(r#"skillbridge_requests_total{{route="{name}",status="200"}} "#);
    Ok(String::from_utf8(metrics.stdout)?
        .lines()
        .find_map(|own| own.strip_prefix(&line)?.parse().ok())
        .unwrap_or(0))
}
