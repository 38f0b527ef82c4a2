// @ts-check
// Sends the requests of a Node before 22.21 through the run's proxy. Later versions do that by themselves.
"use strict";

/** @typedef {(error: Error | null, socket?: import("node:stream").Duplex) => void} Connected */
/** @typedef {import("node:tls").ConnectionOptions & { host: string, port: number }} Target */

/** @param {string} host @param {number} port @returns {boolean} */
function isDirect(host, port) {
  const proxy = new URL(process.env.HTTP_PROXY || "http://unset.invalid");
  const exempt = (process.env.NO_PROXY || "").split(",");
  return !process.env.HTTP_PROXY || [host, `${host}:${port}`].some((name) => [proxy.host, ...exempt].includes(name));
}

/** @param {Target} target @param {boolean} isTls @param {Connected} done @returns {void} */
function connect(target, isTls, done) {
  const net = require("node:net");
  /** @param {import("node:net").Socket} socket @returns {void} */
  const finish = (socket) => {
    const servername = target.servername || (net.isIP(target.host) ? undefined : target.host);
    done(null, isTls ? require("node:tls").connect({ ...target, path: undefined, servername, socket }) : socket);
  };
  if (isDirect(target.host, target.port)) return finish(net.connect(target.port, target.host));
  const proxy = new URL(process.env.HTTP_PROXY || "");
  const path = `${net.isIPv6(target.host) ? `[${target.host}]` : target.host}:${target.port}`;
  const createConnection = () => net.connect(Number(proxy.port), proxy.hostname);
  const request = require("node:http").request({ method: "CONNECT", path, headers: { host: path }, createConnection });
  request.once("error", done).once("connect", (response, socket, reason) => {
    if (response.statusCode === 200) return finish(socket);
    socket.destroy();
    done(new Error(`the proxy answered ${response.statusCode} for ${path}. ${reason}`.trim()));
  });
  request.end();
}

/** @param {any} agent The prototype of a kind of agent. @param {boolean} isTls @returns {void} */
function adaptAgent(agent, isTls) {
  const original = agent.createConnection;
  /** @param {any} options @param {Connected} done @returns {unknown} */
  agent.createConnection = function (options, done) {
    const target = { ...options, host: options.host || "localhost", port: Number(options.port) };
    const isOwn = typeof done !== "function" || options.socketPath || isDirect(target.host, target.port);
    return isOwn ? original.apply(this, arguments) : connect(target, isTls, done);
  };
}

/** Node loads the library behind `fetch` at its first use, and this waits for that too. @returns {void} */
function adaptFetch() {
  const original = globalThis.fetch;
  /** @type {any} */
  const globals = globalThis;
  const key = Symbol.for("undici.globalDispatcher.1");
  /** @param {any} options @param {Connected} done @returns {void} */
  const connector = ({ hostname, port, protocol }, done) => {
    const isTls = protocol === "https:";
    const target = { host: hostname.replace(/^\[|\]$/g, ""), port: Number(port) || (isTls ? 443 : 80) };
    connect({ ...target, ALPNProtocols: ["http/1.1"] }, isTls, (error, socket) => {
      if (!socket || !isTls) return done(error, socket);
      socket.once("error", done).once("secureConnect", () => done(null, socket.off("error", done)));
    });
  };
  let isAdapted = false;
  globalThis.fetch = function fetch(input, init) {
    if (!isAdapted && new Headers() && globals[key]?.constructor.name === "Agent") {
      globals[key] = new globals[key].constructor({ connect: connector });
    }
    isAdapted = true;
    return original(input, init);
  };
}

if (!process.allowedNodeEnvironmentFlags.has("--use-env-proxy") && !process.versions.bun) {
  adaptAgent(require("node:http").Agent.prototype, false);
  adaptAgent(require("node:https").Agent.prototype, true);
  if (typeof globalThis.fetch === "function") adaptFetch();
}
