process.exit(0);
console.log(/^(\d+)\.(\d+)\.(\d+)$/.exec(process.argv[2]));
