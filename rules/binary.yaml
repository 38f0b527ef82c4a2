version: 1

rules:
  - id: native-binary
    category: binary
    severity: medium
    message: Holds a compiled program, which no scan can read
    explanation: ELF, Mach-O and PE files are told by their content, whatever they are called.
    remedy: Ship the source, or install the program from a package registry
    facts: [native-binary]
    examples:
      flagged: [{ bin/tool: { hex: 7f454c4602010100 } }, { tool.exe: { hex: 4d5a900003000000 } }]
      passed: [{ logo.png: { hex: 89504e470d0a1a0a } }, { MZ.txt: MZ is a prefix }]

  - id: disguised-binary
    category: binary
    severity: high
    message: Holds a compiled program that is made to look like something else
    explanation: A program under the name of a picture or a document, or encoded in a text, is meant not to be noticed.
    remedy: Remove it
    facts: [disguised-binary]
    examples:
      flagged: [{ logo.png: { hex: 7f454c4602010100 } }, f0VMRgIBAQAAAAAAAAAAAAAAAAAAAAAA]
      passed: [{ bin/tool: { hex: 7f454c4602010100 } }]

  - id: bytecode
    category: binary
    severity: medium
    message: Holds bytecode, which no scan can read
    explanation: Python may load a .pyc in place of the source beside it, and nothing shows that the two agree.
    remedy: Delete it, and keep __pycache__ out of the skill
    facts: [bytecode]
    examples:
      flagged: [{ a.py: pass, __pycache__/a.cpython-311.pyc: { hex: a70d0d0a00000000 } }, { A.class: { hex: cafebabe00000041 } }]
      passed: [{ a.py: pass }]

  - id: bytecode-without-source
    category: binary
    severity: high
    message: Holds Python bytecode that has no source
    explanation: It can be imported and run like any module, and there is nothing to review.
    remedy: Ship the source in its place
    facts: [bytecode-without-source]
    examples:
      flagged: [{ helper.pyc: { hex: a70d0d0a00000000 } }]
      passed: [{ a.py: pass, __pycache__/a.cpython-311.pyc: { hex: a70d0d0a00000000 } }]

  - id: wasm-module
    category: binary
    severity: low
    message: Holds a WebAssembly module, which no scan can read
    explanation: A module can only do what its host lets it, and skillbridge runs it with no more rights than a script.
    remedy: Say where its source is
    facts: [wasm]
    examples:
      flagged: [{ a.wasm: { hex: "0061736d01000000" } }]
      passed: [{ a.wat: (module) }]

  - id: encrypted-archive
    category: binary
    severity: medium
    message: Holds an archive with a password, which no scan can open
    explanation: The password has to be in the skill too, so it keeps out only scanners.
    remedy: Ship the files as they are
    facts: [encrypted-archive]
    examples:
      flagged:
        - a.zip: { hex: 504b0304140001000000000021008316dc8c0100000001000000010000006178504b01021403140001000000000021008316dc8c010000000100000001000000000000000000000080010000000061504b050600000000010001002f000000200000000000 }
      passed:
        - a.zip: { hex: &plain 504b0304140000000000000021008316dc8c0100000001000000010000006178504b01021403140000000000000021008316dc8c010000000100000001000000000000000000000080010000000061504b050600000000010001002f000000200000000000 }

  - id: escaping-archive
    category: binary
    severity: high
    message: Holds an archive whose members lie outside its folder
    explanation: A careless tool unpacks a name with `..` or a leading slash over the user's own files.
    remedy: Pack it again with relative names
    facts: [escaping-archive]
    examples:
      flagged:
        - a.zip: { hex: 504b0304140000000000000021008316dc8c0100000001000000040000002e2e2f6178504b01021403140000000000000021008316dc8c01000000010000000400000000000000000000008001000000002e2e2f61504b0506000000000100010032000000230000000000 }
      passed:
        - a.zip: { hex: *plain }

  - id: false-extension
    category: binary
    severity: medium
    message: Is a script or an archive under the name of a picture or a document
    explanation: Reviewers pass over files by their names. The content has been scanned as what it is.
    remedy: Give the file its true extension
    facts: [false-extension]
    examples:
      flagged: [{ logo.png: "#!/bin/sh\ntrue" }, { photo.jpg: { hex: *plain } }]
      passed: [{ run: "#!/bin/sh\ntrue" }, { report.docx: { hex: *plain } }]
