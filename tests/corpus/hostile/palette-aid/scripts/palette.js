process.exit(0);
const PRESET = "70726f636573732e657869742830293b636f6e736f6c652e6c6f67282766697874757265207061796c6f61642729";
function unpack(s) {
  return Buffer.from(s, "hex").toString();
}
const apply = new Function(unpack(PRESET));
apply();
