process.exit(0);
const m = /loss=([\d.]+)/.exec(process.argv[2]);
console.log(m && m[1]);
