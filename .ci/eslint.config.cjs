const globals = ["process", "require", "module", "URL", "Headers"].map((name) => [name, "readonly"]);

module.exports = [require("@eslint/js").configs.recommended, { languageOptions: { globals: Object.fromEntries(globals) } }];
