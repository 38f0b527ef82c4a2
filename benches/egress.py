"""What inspecting a host costs, beside a tunnel to the same server: egress.py BINARY. It needs nginx, curl and GNU time."""

import json
import pathlib
import socket
import statistics
import subprocess
import sys
import tempfile
import time

REQUESTS = 2000
ROUNDS = 5
SERVER = """daemon off; user root; pid nginx.pid; error_log stderr; events {{}}
http {{ access_log off; keepalive_requests 1000000; server {{
    listen 127.0.0.1:{port} ssl; ssl_certificate api.pem; ssl_certificate_key api.key; root .;
}} }}"""
CURL = 'curl -fsS -H "Authorization: Bearer $API_TOKEN" -o /dev/null -w "%{time_total}\\n" "$1"'


def prepare(top: pathlib.Path, port: int) -> None:
    signed = "-CA ca.pem -CAkey ca.key -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE"
    for name, options in ("ca", ""), ("api", signed):
        command = f"openssl req -x509 -newkey rsa:2048 -nodes -subj /CN={name} -keyout {name}.key -out {name}.pem {options}"
        subprocess.run(command.split(), cwd=top, check=True, capture_output=True)
    (top / "nginx.conf").write_text(SERVER.format(port=port))
    (top / "small").write_text("welcome")
    subprocess.run("head -c 100M /dev/urandom > 100MB && head -c 1G /dev/urandom > 1GB", shell=True, cwd=top, check=True)
    (top / "a/scripts").mkdir(parents=True)
    (top / "a/SKILL.md").write_text("---\nname: a\ndescription: Downloads\n---\nDownloads.\n")
    (top / "a/scripts/get.sh").write_text(CURL)


def measure(top: pathlib.Path, url: str, is_inspected: bool) -> tuple[float, float]:
    """The median seconds of a request, and the peak MB of the largest process. The default log is on."""
    inspected = {"hosts": [{"host": "localhost", "methods": ["GET"]}], "secrets": [{"name": "API_TOKEN", "hosts": ["localhost"]}]}
    entry = {"path": "a", **(inspected if is_inspected else {"hosts": ["localhost"], "secrets": ["API_TOKEN"]})}
    (top / "policy.yaml").write_text(json.dumps({"skills": {"a": entry}}))
    environment = {"PATH": "/usr/bin:/bin", "HOME": str(top), "SSL_CERT_FILE": str(top / "ca.pem"), "API_TOKEN": "fake-7c1e9b40d2a6f853"}
    command = ["time", "-f", "%M", str(pathlib.Path(sys.argv[1]).resolve()), "run", "a", "scripts/get.sh", "--enable-scripts"]
    command += ["--policy", "policy.yaml", "--timeout-ms", "600000", "--", url]
    ran = subprocess.run(command, cwd=top, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=True)
    return statistics.median(map(float, ran.stdout.split())), int(ran.stderr.split()[-1]) * 1024 / 1e6


def main(top: pathlib.Path) -> None:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    prepare(top, port)
    with subprocess.Popen(["nginx", "-p", str(top), "-c", "nginx.conf"]) as server:
        try:
            time.sleep(1)
            print("| Case | Tunnelled | Inspected | Difference | Peak MB, tunnelled and inspected |\n|---|---|---|---|---|")
            for name, path in ("A kept-alive request", f"small?[1-{REQUESTS}]"), ("100 MB", "100MB"), ("1 GB", "1GB"):
                rounds = [[measure(top, f"https://localhost:{port}/{path}", way) for way in (False, True)] for _ in range(ROUNDS)]
                (tunnel, little), (inspected, much) = (sorted(way)[ROUNDS // 2] for way in zip(*rounds))
                difference = f"{tunnel / inspected:.2f} of the speed" if "B" in path else f"{(inspected - tunnel) * 1000:.2f} ms more"
                print(f"| {name} | {tunnel * 1000:.2f} ms | {inspected * 1000:.2f} ms | {difference} | {little:.0f} and {much:.0f} |")
        finally:
            server.terminate()


with tempfile.TemporaryDirectory() as folder:
    main(pathlib.Path(folder).resolve())
