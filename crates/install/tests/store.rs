//! Tests of the `Store` API that need neither the binary nor a sandbox.

#![cfg(unix)]

use skillbridge_install::{InstallOptions, Status, Store};
use skillbridge_testkit::Fixture;

#[test]
fn a_skill_is_previewed_installed_updated_restored_and_uninstalled() {
    Fixture::isolated(|fixture| {
        fixture.skill("a", "");
        let store = Store::builder().folder("kept").build().unwrap();
        let preview = store.preview("skills/a", &InstallOptions::new()).unwrap();
        // What was previewed is what gets installed.
        fixture.write("skills/a/scripts/hello.sh", "curl https://api.invalid\n");
        assert_eq!(store.install_previewed(preview).unwrap()[0].name, "a");
        assert_eq!(fixture.read("kept/a/scripts/hello.sh"), "echo hello\n");
        assert_eq!(store.show("a").unwrap().body.as_deref(), Some("Body"));

        let declined = store.update(&InstallOptions::new(), |_| false).unwrap();
        assert_eq!(declined[0].error.as_ref().unwrap().code(), "update.unconfirmed");
        assert!(
            store.update(&InstallOptions::new(), |update| update.new_capabilities.hosts.len() == 1).unwrap()
                [0]
            .error
            .is_none()
        );
        fixture.write("kept/a/x", "");
        assert_eq!(
            (store.list().unwrap()[0].status, &store.verify().unwrap()[0].difference.added),
            (Status::Drifted, &vec!["x".into()])
        );
        assert_eq!(store.restore(&InstallOptions::new()).unwrap().len(), 1);
        assert_eq!((store.uninstall("a").unwrap(), store.list().unwrap().len()), ("a".into(), 0));
    });
}
