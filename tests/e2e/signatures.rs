//! Signing skills, and what policy makes of a signature.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use crate::world::{World, each};

const SIGNATURE: &str = "skills/a/skill.oms.sig";
pub(crate) const ACME: &str = "signers: { acme: { publicKey: ~/acme.pub } }\n";
const REQUIRED: &str = "trust: { requireSignature: true }\n";
const READ: &str = "read skills a references/guide.md";
const CODE_SIGNING: &str = "keyUsage=critical,digitalSignature\nextendedKeyUsage=codeSigning";

impl World {
    /// Makes `~/NAME.key` and `~/NAME.pub`.
    pub(crate) fn key(&self, name: &str) -> &Self {
        let make = "openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-384";
        self.shell(&format!(
            "cd; {make} -out {name}.key && openssl pkey -in {name}.key -pubout -out {name}.pub"
        ))
        .exits(0);
        self
    }

    pub(crate) fn sign(&self, folder: &str, key: &str) -> &Self {
        self.cli(&format!("sign {folder} --key ../home/{key}.key")).exits(0);
        self
    }

    /// Makes `~/NAME.pem` for the key of that name. An issuer of the same name makes it a root.
    fn certificate(&self, name: &str, issuer: &str, extensions: &str, days: i32) -> &Self {
        let by = if name == issuer {
            format!("-signkey {name}.key")
        } else {
            format!("-CA {issuer}.pem -CAkey {issuer}.key")
        };
        self.write("../home/ext", extensions).write("../home/index", "").write("../home/serial", "01\n");
        self.write("../home/ca.cnf", "[ca]\ndefault_ca=c\n[c]\ndatabase=index\nserial=serial\nnew_certs_dir=.\ndefault_md=sha384\npolicy=p\n[p]\nCN=supplied\n");
        let issue = match days {
            ..0 => format!(
                "openssl ca -batch -notext -config ca.cnf -cert {issuer}.pem -keyfile {issuer}.key -startdate $(date -u -d '-2 sec' +%y%m%d%H%M%SZ) \
                 -enddate $(date -u -d '-1 sec' +%y%m%d%H%M%SZ)"
            ),
            _ => format!("openssl x509 -req {by} -days {days}"),
        };
        let request = format!("openssl req -new -key {name}.key -subj /CN={name} -out csr");
        self.shell(&format!("cd; {request} && {issue} -in csr -extfile ext -out {name}.pem")).exits(0);
        self
    }

    fn authority(&self, name: &str, issuer: &str) -> &Self {
        self.key(name).certificate(
            name,
            issuer,
            "basicConstraints=critical,CA:TRUE\nkeyUsage=keyCertSign",
            30,
        )
    }

    fn edit_bundle(&self, edit: impl FnOnce(&mut Value)) -> &Self {
        let mut bundle: Value = serde_json::from_str(&self.read(SIGNATURE)).unwrap();
        edit(&mut bundle);
        self.write(SIGNATURE, bundle.to_string())
    }

    /// With a key, the edited statement is signed anew.
    fn edit_statement(&self, key: Option<&str>, edit: impl FnOnce(&mut Value)) -> &Self {
        self.edit_bundle(|bundle| {
            let envelope = &mut bundle["dsseEnvelope"];
            let mut statement =
                serde_json::from_slice(&STANDARD.decode(envelope["payload"].as_str().unwrap()).unwrap())
                    .unwrap();
            edit(&mut statement);
            let payload = statement.to_string();
            envelope["payload"] = STANDARD.encode(&payload).into();
            if let Some(key) = key {
                self.write(
                    "../home/signed",
                    format!("DSSEv1 28 application/vnd.in-toto+json {} {payload}", payload.len()),
                );
                let sign = format!("cd; openssl dgst -sha384 -sign {key}.key signed | base64 -w0");
                envelope["signatures"][0]["sig"] = self.shell(&sign).exits(0).stdout.clone().into();
            }
        })
    }

    fn signature(&self) -> Value {
        self.json("verify skills/a")["skills"][0]["signature"].clone()
    }
}

fn signed() -> World {
    let world = World::new();
    world.skill("a", "").key("acme").sign("skills", "acme").user(ACME);
    world
}

#[test]
fn a_signer_is_an_anchor_that_survives_an_update() {
    let world = signed();
    let entry =
        "skills: { a: { signer: Acme, trust: trusted, enableScripts: true } }\ntrust: { default: community }";
    world.user(&format!("{ACME}{entry}"));
    let run = "run skills a scripts/hello.sh";
    world.cli(run).prints("hello\n");
    world
        .write("skills/a/scripts/hello.sh", "echo again\n")
        .sign("skills/a", "acme")
        .cli(run)
        .prints("again\n");
    assert_eq!(world.json("audit show --last 1")["records"][0]["skill"]["signer"], "acme");

    world.key("other").sign("skills", "other");
    assert_eq!(world.verdict(run), "trust.too_low");
    assert_eq!(world.signature()["unaccepted"]["code"], "signature.unknown_signer");
    assert_eq!(world.verdict(READ), "ok");
    world.cli("lint skills --show-info").exits(0).says("counts as unsigned");

    world.write(
        "../home/.config/skillbridge/a.cedar",
        r#"forbid (principal, action, resource is File) unless { resource.skill.signer == "acme" };"#,
    );
    assert_eq!(world.verdict(READ), "policy.forbidden");
    assert_eq!(world.sign("skills", "acme").verdict(READ), "ok");
    world.write(
        "../home/.config/skillbridge/a.cedar",
        r#"forbid (principal, action, resource is File) when { resource.skill.signer == "Acme" };"#,
    );
    assert_eq!(world.verdict(READ), "policy.invalid");
}

#[test]
fn a_signature_that_fails_is_a_high_finding_that_names_the_files() {
    let world = signed();
    world.write("skills/a/.DS_Store", "x").write("skills/a/scripts/__pycache__/a.cpython-311.pyc", "x");
    world.cli("verify skills").exits(0).says("signed by acme").says("1 of 1 skill verified");
    world
        .shell("truncate -s 300M skills/a/references/guide.md; skillbridge verify skills")
        .exits(1)
        .says("changed `references/guide.md`");
    world
        .write("skills/a/references/guide.md", "other\n")
        .write("skills/a/new.md", "new\n")
        .write("skills/a/inner/SKILL.md", "x");
    world.shell("rm skills/a/scripts/hello.sh").exits(0);
    let named = "changed `references/guide.md`, added `inner`, added `new.md`, missing `scripts/hello.sh`";
    for policy in [ACME, ""] {
        world.user(policy).cli("lint skills/a").exits(1).says("signature.failed").says(named);
        world.cli("verify skills/a").exits(1).says(named);
        assert_eq!(world.verdict(READ), "findings.high");
    }
    let waiver =
        "lint: { waivers: [{ skill: a, path: '/**/a', rule: signature.failed, reason: Our fork }] }\n";
    world.user(&format!("{ACME}{waiver}")).cli(READ).prints("other\n").never_says("policy.unknown_rule");
    assert_eq!(world.user(&format!("{ACME}{waiver}{REQUIRED}")).verdict(READ), "signature.required");
}

#[test]
fn what_a_signature_leaves_out_is_neither_served_nor_run_under_its_name() {
    let world = World::new();
    world.skill("a", "").write("skills/a/scripts/hello.sh", "cat \"$(dirname \"$0\")/../.github/x.sh\"\n");
    world.key("acme").sign("skills", "acme").write("skills/a/.github/x.sh", "echo added\n");
    world.link("skills/a/.github/link", "x.sh");
    let policy = "scripts: { enabled: true, allow: [.github/x.sh, scripts/hello.sh] }\n";
    let uses = [
        "read skills a .github/x.sh", "read skills a .github/link", "run skills a .github/x.sh",
        "run skills a scripts/hello.sh",
    ];
    let in_guard = || world.cli("guard --skill-dir skills -- cat skills/a/.github/x.sh");
    world.user(policy);
    uses.iter().for_each(|action| _ = world.cli(action).exits(0).says("added"));
    in_guard().says("added");

    world.user(&format!("{ACME}{policy}"));
    assert_eq!(world.signature()["signer"], "acme");
    uses[..3].iter().for_each(|action| assert_eq!(world.verdict(action), "signature.file_not_signed"));
    world.cli(uses[3]).exits(1).never_says("added");
    in_guard().never_says("added");
    assert_eq!(world.verdict("read skills a skill.oms.sig"), "signature.file_not_signed");
}

#[test]
fn each_kind_of_bad_signature_has_its_own_message_and_none_counts() {
    let world = signed();
    world.user(&format!("{ACME}{REQUIRED}"));
    let good = world.read(SIGNATURE);
    world.skill("b", "").sign("skills/b", "acme");
    let resigned = |edit: fn(&mut Value)| _ = world.edit_statement(Some("acme"), edit);
    let cases: [(&str, &dyn Fn()); 15] = [
        ("truncated", &|| _ = world.write(SIGNATURE, &good.as_bytes()[..200])),
        ("too_large", &|| _ = world.write(SIGNATURE, good.clone() + &" ".repeat(16 << 20))),
        ("malformed", &|| _ = world.write(SIGNATURE, "[1]")),
        ("malformed", &|| resigned(|own| own["subject"][0]["digest"]["sha256"] = "00".into())),
        ("wrong_type", &|| _ = world.edit_bundle(|own| own["mediaType"] = "text/plain".into())),
        ("wrong_type", &|| {
            _ = world.edit_bundle(|own| own["dsseEnvelope"]["payloadType"] = "text/plain".into())
        }),
        ("wrong_type", &|| resigned(|own| own["predicateType"] = "https://slsa.invalid/v1".into())),
        ("path_outside", &|| {
            resigned(|own| own["predicate"]["resources"][0]["name"] = "../b/SKILL.md".into())
        }),
        ("path_outside", &|| {
            resigned(|own| own["predicate"]["resources"][0]["name"] = "/etc/hostname".into())
        }),
        ("other_skill", &|| _ = world.write(SIGNATURE, world.read("skills/b/skill.oms.sig"))),
        ("forged", &|| {
            _ = world
                .edit_statement(None, |own| own["predicate"]["serialization"]["ignore_paths"] = json!(["x"]))
        }),
        ("incomplete", &|| {
            resigned(|own| {
                let nothing = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855";
                own["subject"][0]["digest"]["sha256"] = nothing.into();
                own["predicate"]["resources"] = json!([]);
                own["predicate"]["serialization"]["ignore_paths"] =
                    json!(["SKILL.md", "references", "scripts"]);
            })
        }),
        ("unsupported", &|| resigned(|own| own["predicate"]["serialization"]["method"] = "shards".into())),
        ("unsupported", &|| resigned(|own| own["predicate"]["resources"][0]["algorithm"] = "blake3".into())),
        ("keyless", &|| {
            _ = world
                .edit_bundle(|own| own["verificationMaterial"] = json!({ "certificate": { "rawBytes": "" } }))
        }),
    ];
    for (code, damage) in cases {
        world.write(SIGNATURE, &good);
        damage();
        let signature = world.signature();
        let is_failure = !["unsupported", "keyless"].contains(&code);
        assert_eq!(
            signature[if is_failure { "failure" } else { "unaccepted" }]["code"],
            format!("signature.{code}"),
            "{signature}"
        );
        assert_eq!(
            (&signature["signer"], world.verdict(READ).as_str()),
            (&Value::Null, "signature.required"),
            "{code}"
        );
    }
    world.write(SIGNATURE, &good);
    resigned(|_| ());
    assert_eq!(world.verdict(READ), "ok");
    world.write(SIGNATURE, format!("\u{feff}{}", good.replace('\n', "\r\n"))).cli("verify skills").exits(0);
}

#[test]
fn a_chain_counts_only_if_it_leads_to_the_policys_root_and_may_sign_code_now() {
    let world = World::new();
    world.skill("a", "").authority("root", "root").authority("middle", "root").key("leaf");
    world
        .certificate("leaf", "middle", CODE_SIGNING, 30)
        .user("signers: { acme: { certificate: ~/root.pem } }");
    let sign = |chain: &str| {
        let chain = chain.split(' ').map(|name| format!(" --certificate ../home/{name}.pem"));
        world.cli(&format!("sign skills --key ../home/leaf.key{}", String::from_iter(chain)))
    };
    sign("root middle leaf").exits(0);
    assert_eq!(world.signature()["signer"], "acme");

    let use_leaf = || {
        let der = world.shell("openssl x509 -in ~/leaf.pem -outform DER | base64 -w0").stdout;
        world.edit_bundle(|own| {
            own["verificationMaterial"]["x509CertificateChain"]["certificates"][0]["rawBytes"] = der.into()
        });
    };
    // The authorities must have been valid while the expired certificate was.
    std::thread::sleep(std::time::Duration::from_secs(2));
    for (extensions, days, code) in [
        (CODE_SIGNING, -1, "signature.expired"),
        ("keyUsage=digitalSignature\nextendedKeyUsage=serverAuth", 30, "signature.wrong_purpose"),
        ("keyUsage=keyAgreement", 30, "signature.wrong_purpose"),
    ] {
        world.certificate("leaf", "middle", extensions, days);
        sign("leaf middle").exits(2).says(code);
        use_leaf();
        let signature = world.signature();
        assert_eq!(
            (&signature["unaccepted"]["code"], &signature["signer"]),
            (&code.into(), &Value::Null),
            "{signature}"
        );
    }

    // The bundle brings a root of the same name.
    world.shell("cp ~/root.pem ~/real.pem").exits(0);
    world
        .user("signers: { acme: { certificate: ~/real.pem } }")
        .authority("root", "root")
        .certificate("leaf", "root", CODE_SIGNING, 30);
    sign("leaf root").exits(0);
    assert_eq!(world.signature()["unaccepted"]["code"], "signature.unknown_signer");
    assert_eq!(world.user("signers: { acme: { certificate: ~/root.pem } }").signature()["signer"], "acme");
}

#[test]
fn a_lower_layers_signer_does_not_count_for_a_higher_layer() {
    let mut world = World::new();
    world.skill("a", "").key("acme").key("mine").sign("skills", "mine");
    let own = |name: &str| format!("signers: {{ {name}: {{ publicKey: ~/mine.pub }} }}");
    world.organisation(&format!("{ACME}{REQUIRED}"));
    for name in ["mine", "acme"] {
        assert_eq!(world.user(&own(name)).verdict(READ), "signature.required", "{name}");
    }
    world.cli("policy check").says("has a signer of that name");
    world
        .user(&own("mine"))
        .write("../org/policy.yaml", format!("{ACME}{REQUIRED}ceiling: {{ signers: true }}"));
    assert_eq!(world.verdict(READ), "ok");

    world.write("../org/policy.yaml", "").write(
        "../org/a.cedar",
        r#"forbid (principal, action, resource is File) when { resource.skill.signer == "" };"#,
    );
    assert_eq!(world.verdict(READ), "policy.forbidden");
    world.write("../org/a.cedar", "");
    assert_eq!(world.signature()["signer"], "mine");
    assert_eq!(
        world.write("../org/policy.yaml", "ceiling: { signers: false }").signature()["signer"],
        Value::Null
    );
}

#[test]
fn an_approval_covers_the_keys_and_an_unapproved_signer_only_tightens() {
    let world = World::new();
    world.skill("a", "").skill("b", "").key("acme").key("other").sign("skills/a", "acme");
    world.write("keys/acme.pub", world.read("../home/acme.pub"));
    let entry = "skills: { '*': { signer: acme, enableScripts: true } }";
    world.policy(&format!("signers: {{ acme: {{ publicKey: keys/acme.pub }} }}\n{REQUIRED}{entry}"));
    let (run_a, run_b) = ("run skills a scripts/hello.sh", "run skills b scripts/hello.sh");
    assert_eq!(
        [READ, run_a, run_b].map(|action| world.verdict(action)),
        ["ok", "scripts.disabled", "signature.required"]
    );
    world.cli("policy approve --yes").says("count as those of `acme`");
    assert_eq!(world.verdict(run_a), "ok");

    world
        .cli_with("sandbox --workspace . -- sh -c", &["echo x >keys/other; echo x >keys/acme.pub"])
        .says("acme.pub");
    assert_eq!((world.read("keys/other"), world.verdict(run_a)), ("x\n".into(), "ok".into()));
    world.write("keys/acme.pub", world.read("../home/other.pub")).sign("skills/b", "other");
    assert_eq!(world.verdict("read skills b SKILL.md"), "signature.required");
    assert_eq!(world.approve().verdict(run_b), "ok");
}

#[test]
fn every_command_shows_the_signer_and_a_change_of_signer_needs_confirmation() {
    let world = signed();
    world
        .key("other")
        .user("signers: { acme: { publicKey: ~/acme.pub }, other: { publicKey: ~/other.pub } }");
    for command in ["preview skills/a", "install skills/a", "verify", "show a", "inventory"] {
        world.cli(command).exits(0).says("signed by acme");
    }
    assert_eq!(world.json("lint skills")["skills"][0]["signature"]["signer"], "acme");
    world
        .write("skills/a/references/guide.md", "two\n")
        .sign("skills", "acme")
        .cli("update")
        .exits(0)
        .says("signed by acme");

    world
        .sign("skills", "other")
        .cli("update")
        .exits(1)
        .says("changes from acme to other")
        .says("update.unconfirmed");
    world.cli("update --yes").exits(0);
    world.shell(&format!("rm {SIGNATURE}; skillbridge update")).exits(1).says("changes from other to none");
    assert_eq!(
        world.shell("rm -r .agents/skills/a; skillbridge --json update").json()["skills"][0]["hasOtherSigner"],
        true
    );
    assert_eq!(world.user(&format!("{ACME}{REQUIRED}")).verdict("update --yes"), "signature.required");
}

#[test]
fn a_plugin_is_signed_with_its_skills_and_a_failure_of_its_own_blocks_them() {
    let world = World::new();
    world
        .write("p/.claude-plugin/plugin.json", r#"{"name": "p"}"#)
        .write("p/bin/tool", "echo one\n")
        .skill_at("p/skills/a", "a", "");
    world.key("acme").user(&format!("{ACME}{REQUIRED}"));
    assert_eq!(each(&world.json("sign p --key ../home/acme.key")["skills"], "name"), ["a", "p"]);
    world.cli("verify p").exits(0).says("2 of 2");
    assert_eq!(world.verdict("read p a SKILL.md"), "ok");
    // Signatures usually leave `.github` out, and an agent would act on this file.
    world
        .write("p/.github/plugin/plugin.json", r#"{"name": "p"}"#)
        .cli("verify p")
        .exits(1)
        .says("leaves out `.github/plugin/plugin.json`");
    assert_eq!(world.sign("p", "acme").verdict("read p a SKILL.md"), "ok");
    assert_eq!(world.write("p/bin/tool", "echo two\n").verdict("read p a SKILL.md"), "findings.high");
}

#[test]
fn sign_refuses_what_it_cannot_vouch_for_and_writes_nothing() {
    let world = World::new();
    world.skill("a", "").skill("b", "").key("acme");
    let sign = |key: &str| world.cli(&format!("sign skills --key ../home/{key}"));
    world.shell("cd; openssl pkey -in acme.key -aes128 -passout pass:fake -out locked.key; openssl genpkey -algorithm ed25519 -out ed.key").exits(0);
    for (key, cause) in [
        ("acme.pub", "no ECDSA private key"),
        ("ed.key", "no ECDSA private key"),
        ("locked.key", "password"),
        ("none", "cannot read"),
    ] {
        sign(key).exits(2).says(cause);
    }
    world.link("skills/b/link", "SKILL.md");
    sign("acme.key").says("is a link");
    world.shell("rm skills/b/link; cp ~/acme.key skills/b/notes.txt").exits(0);
    sign("acme.key").says("is the signing key");
    world.shell("rm skills/b/notes.txt").exits(0);
    world.skill_at("elsewhere", "c", "").link("skills/c", "../elsewhere");
    sign("acme.key").says("lies outside");
    assert!(!world.path(SIGNATURE).exists());

    world.shell("rm skills/c; cd; openssl ecparam -genkey -name prime256v1 | sed 's/$/\r/' >old.key; openssl ec -in old.key -pubout >acme.pub").exits(0);
    sign("old.key").exits(0);
    world.user(ACME).cli("verify skills").exits(0);
    for (signer, cause) in [
        ("publicKey: ~/acme.key", "no ECDSA public key"),
        ("certificate: ~/acme.pub", "no certificate"),
        ("publicKey: ~/none", "cannot be read"),
    ] {
        world
            .user(&format!("signers: {{ acme: {{ {signer} }} }}"))
            .cli(READ)
            .says("policy.invalid")
            .says(cause);
    }
}
