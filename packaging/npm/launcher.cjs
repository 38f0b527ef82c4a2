#!/usr/bin/env node
// Starts the binary from this platform's package. It is packed as bin/skillbridge, because the hook
// recognises a command that runs skillbridge by that file name.
"use strict";

const { spawn } = require("node:child_process");
const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");
const tty = require("node:tty");

/** @type {NodeJS.Signals[]} */
const FORWARDED = ["SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM", "SIGUSR1", "SIGUSR2", "SIGALRM"];
const IS_WINDOWS = process.platform === "win32";
const FROM_SOURCE = "build skillbridge from source with `cargo install --locked --path .`";

/**
 * Exits with 2, the only code at which an agent's hook blocks the call.
 * @param {string} problem
 * @param {string} remedy
 * @returns {never}
 */
function fail(problem, remedy) {
  fs.writeSync(2, `error: ${problem}\n  hint: ${remedy}\n`);
  process.exit(2);
}

/** @param {string} file */
function readManifest(file) {
  return JSON.parse(fs.readFileSync(file, "utf8"));
}

function findBinary() {
  const own = readManifest(require.resolve("../package.json"));
  const platform = `${process.platform}-${process.arch}`;
  const name = `@skillbridge/${platform}`;
  if (!(name in own.optionalDependencies)) {
    fail(`skillbridge has no binary for ${platform}`, FROM_SOURCE);
  }
  const install = `install ${name}@${own.version} beside skillbridge`;
  let manifest;
  try {
    manifest = require.resolve(`${name}/package.json`);
  } catch {
    const libc = process.platform === "linux" ? " It needs glibc." : "";
    fail(`the package ${name}, which holds the binary, is not installed`, `${install}, or leave out --omit=optional.${libc}`);
  }
  const { version } = readManifest(manifest);
  if (version !== own.version) {
    fail(`${name} has version ${version}, and skillbridge has ${own.version}`, install);
  }
  return path.join(path.dirname(manifest), "bin", IS_WINDOWS ? "skillbridge.exe" : "skillbridge");
}

/**
 * Ctrl-C reaches the binary as well as the launcher, and passing it on would look like a second press.
 * Node does not tell who sent a signal, so at a terminal these two are taken to come from the keyboard.
 * @param {NodeJS.Signals} signal
 */
function isFromKeyboard(signal) {
  return (signal === "SIGINT" || signal === "SIGQUIT") && (IS_WINDOWS || tty.isatty(0));
}

const binary = findBinary();
// The handlers come first, so that no signal can end the launcher and leave the binary running.
for (const signal of FORWARDED.filter((name) => name in os.constants.signals)) {
  process.on(signal, () => isFromKeyboard(signal) || child.kill(signal));
}
const child = spawn(binary, process.argv.slice(2), { stdio: "inherit" });
child.on("error", (error) => fail(`cannot start ${binary}: ${error.message}`, `install it again, or ${FROM_SOURCE}`));
child.on("exit", (code, signal) => {
  if (signal) {
    process.removeAllListeners(signal);
    process.kill(process.pid, signal);
  }
  // Node ignores some signals, such as SIGPIPE. The status is then the one that a shell would report.
  process.exit(signal ? 128 + os.constants.signals[signal] : (code ?? 2));
});
