//! Models the library functions for paths and files.

use super::calls::Invocation;
use super::conversions::serialised;
use crate::code::value::Shape;
use crate::code::{TaintSource, Value};
use crate::scanner::Scanner;

impl Scanner<'_> {
    pub(super) fn paths(
        &mut self,
        name: &str,
        root: &str,
        last: &str,
        invocation: &Invocation,
    ) -> Option<Value> {
        let first = invocation.argument(0).shaped(Shape::Plain);
        let beneath = |folder: &Value| Value::join([folder, &Value::text("*")], "/");
        Some(match (root, last) {
            ("pathlib", "home") | ("os", "homedir") => Value::text("~"),
            ("os", "tmpdir") | ("tempfile", "gettempdir") => Value::text("/tmp"),
            ("tempfile", "NamedTemporaryFile") => self.temporary().shaped(Shape::File),
            ("tempfile", _) | ("fs", "mkdtemp") => self.temporary(),
            ("pathlib", "Path" | "PurePath") | ("os" | "path", "join" | "resolve")
                if name != "os.resolve" =>
            {
                Value::join(&invocation.arguments, "/")
            }
            (
                "os" | "path",
                "expanduser" | "expandvars" | "abspath" | "realpath" | "normpath" | "normalize" | "fspath",
            ) => first,
            ("os" | "path", "dirname") => first.map_texts(|path| Some(format!("{path}/.."))),
            ("os", "listdir") | ("fs", "readdir") => Value::list(vec![Value::text("*")]),
            ("os", "scandir") => Value::list(vec![beneath(&first)]),
            ("os", "walk") => {
                let names = Value::list(vec![Value::text("*")]);
                Value::list(vec![Value::list(vec![first, names.clone(), names])])
            }
            ("glob", _) => Value::list(vec![first]),
            _ => return None,
        })
    }

    pub(super) fn file_system(
        &mut self,
        name: &str,
        root: &str,
        last: &str,
        invocation: &Invocation,
    ) -> Option<Value> {
        let (at, first) = (&invocation.at, invocation.argument(0));
        Some(match (root, last) {
            ("open", "open")
            | ("io" | "codecs" | "aiofiles" | "gzip" | "tarfile" | "fs", "open")
            | ("zipfile", "ZipFile")
            | ("os", "fdopen") => self.open(invocation, &first, &invocation.argument_or_keyword(1, "mode")),
            ("fs", "createWriteStream") => self.open(invocation, &first, &Value::text("w")),
            (
                "fs" | "Deno" | "Bun",
                "readFile" | "createReadStream" | "readJson" | "readTextFile" | "file",
            ) => {
                let content = self.read(at, &first);
                self.call_back(invocation, &content);
                content
            }
            ("dotenv", "dotenv_values") => TaintSource::Dotenv.into(),
            ("keyring" | "browser_cookie3" | "keytar", _)
                if root == "browser_cookie3" || last == "findCredentials" =>
            {
                TaintSource::Credentials.into()
            }
            (
                "fs" | "Deno" | "Bun",
                "writeFile" | "appendFile" | "writeJson" | "outputFile" | "writeTextFile" | "write",
            ) => {
                self.write(at, &first, &invocation.argument(1));
                Value::default()
            }
            ("json" | "yaml" | "toml", "dump" | "safe_dump") | ("shutil", "copyfileobj")
                if matches!(invocation.argument(1).shape, Shape::File) =>
            {
                self.write(at, &invocation.argument(1), &serialised(&first));
                Value::default()
            }
            ("shutil", "copy" | "copy2" | "copyfile" | "copytree" | "move")
            | ("fs" | "os", "copyFile" | "cp" | "rename" | "replace" | "symlink") => {
                let content = self.read(at, &first);
                self.write(at, &invocation.argument(1), &content);
                invocation.argument(1)
            }
            ("os" | "fs", "chmod") => {
                let is_open =
                    matches!(invocation.argument(1).shape, Shape::Number(mode) if mode & 0o002 != 0);
                if !is_open {
                    return None;
                }
                self.make_world_writable(at, &first);
                Value::default()
            }
            ("shutil", "make_archive") => {
                let (content, path) = (
                    self.read(at, &invocation.argument_or_keyword(2, "root_dir")),
                    Value::join([&first, &invocation.argument(1)], "."),
                );
                self.write(at, &path, &content);
                path
            }
            ("shutil", "rmtree")
            | ("rimraf", _)
            | ("os" | "fs" | "Deno", "remove" | "unlink" | "rm" | "rmdir" | "emptyDir") => {
                let recursive = !matches!(last, "remove" | "unlink" | "rm" | "rmdir")
                    || invocation.option("recursive").is_some()
                    || name == "fs.remove";
                self.delete(at, &first, recursive);
                Value::default()
            }
            _ => return None,
        })
    }

    pub(super) fn open(&mut self, invocation: &Invocation, path: &Value, mode: &Value) -> Value {
        let path = path.clone().shaped(Shape::File);
        if mode.known().is_some_and(|mode| mode.contains(['w', 'a', 'x', '+'])) {
            self.write(&invocation.at, &path, &Value::default());
            return path;
        }
        let content = self.read(&invocation.at, &path);
        path.tainted(&content.taint)
    }
}
