"""Real clients use a bound secret unchanged, directly and through a real tinyproxy that demands a password."""

import json
import os
import pathlib
import socket
import subprocess
import sys
import tempfile
import time
import unittest
import zipfile

SERVER = pathlib.Path(__file__).parents[1] / "e2e/scripts/tls_server.py"
TOKEN = "fake-7c1e9b40d2a6f853"
PYTHON = "import os, sys\nurl, key = sys.argv[1], os.environ['API_TOKEN']\nheaders = {'Authorization': 'Bearer ' + key}\n"
NODE = "const [url, headers] = [process.argv[2], { 'x-api-key': process.env.API_TOKEN }];\n"
JAVA = """public class Get { public static void main(String[] args) throws Exception {
    var url = java.net.URI.create(args[0]);
    var key = "Bearer " + System.getenv("API_TOKEN");
    var old = url.toURL().openConnection();
    old.setRequestProperty("Authorization", key);
    var request = java.net.http.HttpRequest.newBuilder(url).header("Authorization", key).build();
    var said = java.net.http.HttpClient.newHttpClient().send(request, java.net.http.HttpResponse.BodyHandlers.ofString());
    if (said.body().equals(new String(old.getInputStream().readAllBytes()))) System.out.print(said.body());
} }"""
CLIENTS = {
    "curl.sh": 'curl -fsS -u "me:$API_TOKEN" "$1"',
    "git.sh": 'cd "$(mktemp -d)" && git clone -q "https://me:$API_TOKEN@${1#https://}/files/repo.git" && cat repo/greeting',
    "pip.sh": 'cd "$(mktemp -d)" && python3 -m pip -q --no-cache-dir install --target . '
    '--index-url "https://me:$API_TOKEN@${1#https://}/files/simple" greeting && cat greeting.txt',
    "java.sh": 'java "$SKILL_DIR/Get.java" "$1"',
    "with_urllib.py": PYTHON + "import ssl, urllib.request as u\ncontext = ssl.create_default_context()\n"
    "context.verify_flags |= ssl.VERIFY_X509_STRICT\n"
    "print(u.urlopen(u.Request(url, headers=headers), context=context).read().decode(), end='')",
    "with_requests.py": PYTHON + "import requests\nprint(requests.post(url, 'a', auth=('me', key)).text, end='')",
    "with_httpx.py": PYTHON + "import httpx\nprint(httpx.get(url, headers=headers).text, end='')",
    "with_openai.py": PYTHON + "import openai\nclient = openai.OpenAI(base_url=url + '/v1', api_key=key)\n"
    "for chunk in client.chat.completions.create(model='m', messages=[], stream=True):\n"
    "    print(chunk.choices[0].delta.content, end='')",
    "fetch.js": NODE + "fetch(url, { headers }).then((response) => response.text()).then((text) => process.stdout.write(text));",
    "https.js": NODE + "require('https').get(url, { headers }, (response) => response.pipe(process.stdout));",
}


class Clients(unittest.TestCase):
    def setUp(self):
        self.top = pathlib.Path(self.enterContext(tempfile.TemporaryDirectory())).resolve()
        self.api, skill = self.top / "api", self.top / "a"
        self.write(skill / "SKILL.md", "---\nname: a\ndescription: Greets\n---\nGreets.\n")
        self.write(skill / "Get.java", JAVA)
        for name, text in CLIENTS.items():
            self.write(skill / "scripts" / name, text)
        self.publish(self.api / "files")
        server = self.start([sys.executable, SERVER, self.api, TOKEN], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.host = f"localhost:{int(server.stdout.readline().split()[0])}"
        self.environment = {"PATH": "/usr/local/bin:/usr/bin:/bin", "VIRTUAL_ENV": sys.prefix, "HOME": str(self.top / "home")}
        self.environment |= {"API_TOKEN": TOKEN, "SSL_CERT_FILE": str(self.api / "ca.pem")}

    def write(self, path, text):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    def start(self, command, **streams):
        process = self.enterContext(subprocess.Popen(command, **streams))
        self.addCleanup(process.kill)
        return process

    def publish(self, files):
        """A repository and a package index, each of which holds a greeting."""
        wheel = "greeting-1-py3-none-any.whl"
        self.write(files / "simple/greeting/index.html", f'<!DOCTYPE html><a href="{wheel}">{wheel}</a>')
        with zipfile.ZipFile(files / "simple/greeting" / wheel, "w") as archive:
            archive.writestr("greeting.txt", "welcome")
            archive.writestr("greeting-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: greeting\nVersion: 1\n")
            archive.writestr("greeting-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
            archive.writestr("greeting-1.dist-info/RECORD", "")
        self.write(files / "source/greeting", "welcome")
        commands = "git init -q && git add . && git -c user.name=t -c user.email=t@t.invalid commit -qm t"
        commands += " && git clone -q --bare . ../repo.git && git -C ../repo.git update-server-info"
        subprocess.run(commands, shell=True, cwd=files / "source", check=True)

    def start_proxy(self, password):
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        self.write(self.top / "proxy.conf", f'Listen 127.0.0.1\nPort {port}\nBasicAuth me fakeword\nLogFile "{self.top}/proxy.log"\n')
        proxy = self.start(["tinyproxy", "-d", "-c", self.top / "proxy.conf"], stdout=subprocess.DEVNULL)
        while proxy.poll() is None:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.02)
        self.environment["HTTPS_PROXY"] = f"http://me:{password}@127.0.0.1:{port}"

    def run_client(self, name, tier, is_bound=True):
        secret = {"name": "API_TOKEN", "hosts": [self.host]} if is_bound else "API_TOKEN"
        entry = {"path": str(self.top / "a"), "hosts": [self.host], "secrets": [secret]}
        self.write(self.top / "home/.config/skillbridge/policy.yaml", json.dumps({"skills": {"a": entry}}))
        command = [os.environ["SKILLBRIDGE"], "run", "a", f"scripts/{name}", "--enable-scripts", "--timeout-ms", "300000"]
        environment = self.environment | {"SKILLBRIDGE_SANDBOX": tier}
        return subprocess.run([*command, "--", f"https://{self.host}"], cwd=self.top, env=environment, capture_output=True, text=True, stdin=subprocess.DEVNULL)

    def check_clients(self, tier, is_bound=True):
        for name in CLIENTS:
            with self.subTest(name=name, tier=tier, is_bound=is_bound):
                ran = self.run_client(name, tier, is_bound)
                self.assertEqual((ran.returncode, ran.stdout), (0, "welcome"), ran.stderr)
                self.assertNotIn("note[network]", ran.stderr)

    def test_each_client_authenticates_in_both_tiers(self):
        self.check_clients("namespaces")
        self.check_clients("landlock")

    def test_each_client_works_through_a_proxy_with_a_password(self):
        self.start_proxy("fakeword")
        self.check_clients("namespaces")
        self.check_clients("landlock", is_bound=False)
        self.assertGreaterEqual((self.top / "proxy.log").read_text().count(f"CONNECT {self.host}"), 2 * len(CLIENTS))

    def test_a_wrong_password_is_named(self):
        self.start_proxy("wrong")
        self.assertIn("did not accept the login", self.run_client("curl.sh", "namespaces").stderr)
        self.assertEqual((self.api / "requests.jsonl").read_text(), "")
