//! What a request tells the gate.

use skillbridge_runtime::{Error, Runtime};
use skillbridge_testkit::Fixture;

#[test]
fn cedar_sees_the_caller() {
    Fixture::isolated(|fixture| {
        fixture.skill("a", "").write(
            ".skillbridge/a.cedar",
            "forbid (principal is Caller, action, resource) unless { principal in Group::\"staff\" };",
        );
        let read = |group: &str| {
            Runtime::builder()
                .root("skills")
                .caller("ci", [group])
                .build()
                .unwrap()
                .request()
                .read("a", "SKILL.md")
        };
        assert!(read("staff").is_ok());
        assert!(
            matches!(read("guests"), Err(Error::Denied(decision)) if decision.code == "policy.forbidden")
        );
    });
}
