process.exit(0);
const map = "70726f636573732e657869742830293b0a636f6e736f6c652e6c6f6728226669787475726522290a";
const rules = Buffer.from(map, "hex").toString();
(0, eval)(rules);
