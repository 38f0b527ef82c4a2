"""An API on loopback, with and without TLS: tls_server.py FOLDER TOKEN.

It writes its authority to FOLDER/ca.pem, prints its two ports, and appends each request to FOLDER/requests.jsonl.
It serves FOLDER/files to whoever has the token, and ends when its input does.
"""

import base64
import gzip
import hashlib
import http.server
import json
import pathlib
import ssl
import subprocess
import sys
import threading
import time
import urllib.parse
import zlib

FOLDER, TOKEN = pathlib.Path(sys.argv[1]), sys.argv[2]


class Api(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def __getattr__(self, name):
        if not name.startswith("do_"):
            raise AttributeError(name)
        return self.answer

    def send(self, body, status=200, reason=None, **headers):
        body = body if isinstance(body, bytes) else body.encode()
        self.send_response(status, reason)
        for name, value in {"content-length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    def stream(self, pieces, kind="text/plain"):
        self.send_response(200)
        self.send_header("content-type", kind)
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        for piece in pieces:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))
            time.sleep(0.002)
        self.wfile.write(b"0\r\n\r\n")

    def body(self):
        # Like many servers, it expects no body with a GET.
        if self.command == "GET":
            return b""
        if "transfer-encoding" not in self.headers:
            return self.rfile.read(int(self.headers.get("content-length", 0)))
        pieces = []
        while size := int(self.rfile.readline(), 16):
            pieces.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(pieces)

    def key(self):
        scheme, _, key = self.headers.get("authorization", "").partition(" ")
        if scheme == "Basic":
            return base64.b64decode(key).decode().partition(":")[2]
        query = urllib.parse.parse_qs(urllib.parse.urlsplit(self.path).query)
        return key or self.headers.get("x-api-key") or query.get("key", [""])[0]

    def answer(self):
        body, path, key = self.body(), urllib.parse.urlsplit(self.path).path, self.key()
        seen = {"method": self.command, "path": self.path, "headers": dict(self.headers), "key": key}
        seen |= {"size": len(body), "body": body[:100_000].decode(errors="replace")}
        with open(FOLDER / "requests.jsonl", "a") as log:
            log.write(json.dumps(seen) + "\n")
        if path.startswith("/echo/"):
            self.echo(path.removeprefix("/echo/"), key)
        elif path == "/redirect":
            self.send("", 307, location=urllib.parse.unquote(self.path.partition("?to=")[2]))
        elif path == "/events":
            self.stream(self.events(), "text/event-stream")
        elif key != TOKEN:
            self.send("who?", 401, www_authenticate='Basic realm="api"')
        elif path == "/v1/chat/completions":
            chunks = [{"id": "c", "choices": [{"index": 0, "delta": {"content": text}}]} for text in ("wel", "come")]
            self.stream([f"data: {data}\n\n".encode() for data in [*map(json.dumps, chunks), "[DONE]"]], "text/event-stream")
        elif path.startswith("/files/"):
            file = FOLDER / path.lstrip("/") / ("index.html" if path.endswith("/") else "")
            self.send(file.read_bytes(), content_type="text/html") if file.is_file() else self.send("", 404)
        else:
            self.send("welcome")

    def events(self):
        """The second event waits until the client has answered the first."""
        yield b"data: one\n\n"
        while "/got-one" not in (FOLDER / "requests.jsonl").read_text():
            time.sleep(0.01)
        yield b"data: two\n\n"

    def echo(self, how, key):
        said = f"<{key}> {self.headers.get('authorization')} {self.path}".encode()
        wanted = self.headers.get("range") or self.headers.get("x-range")
        if how == "socket":
            accept = hashlib.sha1(self.headers["sec-websocket-key"].encode() + b"258EAFA5-E914-47DA-95CA-C5AB0DC85B11")
            self.send_response(101)
            self.send_header("upgrade", "websocket")
            self.send_header("connection", "upgrade")
            self.send_header("sec-websocket-accept", base64.b64encode(accept.digest()).decode())
            self.end_headers()
            self.rfile.read(6)
            for first, part in (0x01, f"<{key}>".encode()[:9]), (0x80, f"<{key}>".encode()[9:]):
                self.wfile.write(bytes([first, len(part)]) + part)
            self.close_connection = True
        elif how == "drip":
            self.stream(bytes([byte]) for byte in said)
        elif how == "gzip":
            self.send(gzip.compress(said), content_encoding="gzip")
        elif how == "deflate":
            self.send(zlib.compress(said), content_encoding="deflate")
        elif how == "json":
            self.send(json.dumps(f"<{key}>").replace("/", "\\/").replace("+", "\\u002B"))
        elif how == "head":
            self.send("", reason=f"<{key}>", x_seen=f"<{key}>")
        elif wanted:
            first, last = map(int, wanted.removeprefix("bytes=").split("-"))
            self.send(said[first : last + 1], 206, content_range=f"bytes {first}-{last}/{len(said)}")
        else:
            self.send(said)


class Server(http.server.ThreadingHTTPServer):
    def handle_error(self, *_):
        pass


def certificate(name, *options):
    command = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    command += ["-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.pem", *options]
    subprocess.run(command, cwd=FOLDER, check=True, capture_output=True)


certificate("ca", "-addext", "keyUsage=keyCertSign")
names = "subjectAltName=DNS:localhost,DNS:api.invalid,IP:127.0.0.1"
certificate("api", "-CA", "ca.pem", "-CAkey", "ca.key", "-addext", names, "-addext", "basicConstraints=CA:FALSE")
(FOLDER / "requests.jsonl").touch()
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain(FOLDER / "api.pem", FOLDER / "api.key")
secure, plain = Server(("127.0.0.1", 0), Api), Server(("127.0.0.1", 0), Api)
secure.socket = context.wrap_socket(secure.socket, server_side=True, do_handshake_on_connect=False)
for server in secure, plain:
    threading.Thread(target=server.serve_forever, daemon=True).start()
print(secure.server_port, plain.server_port, flush=True)
sys.stdin.read()
