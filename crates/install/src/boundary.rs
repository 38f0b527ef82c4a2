//! Shows that a feature crate can neither make a permit nor start a sandbox. No feature depends on the gate, so
//! these examples are given more than any has: the gate is a dependency of this crate's tests. Each example
//! that must not compile follows a control that does.
//!
//! A feature can take a permit apart, but cannot put one together, copy one, or call what issues one.
//!
//! ```
//! fn redeem(permit: skillbridge_gate::Permit<()>) -> bool {
//!     permit.redeem(None).is_ok()
//! }
//! ```
//!
//! ```compile_fail,E0451
//! fn forge() -> skillbridge_gate::Permit<()> {
//!     skillbridge_gate::Permit { digest: None, plan: () }
//! }
//! ```
//!
//! ```compile_fail,E0382
//! fn redeem_twice(permit: skillbridge_gate::Permit<()>) -> bool {
//!     permit.redeem(None).is_ok() && permit.redeem(None).is_ok()
//! }
//! ```
//!
//! ```compile_fail,E0603
//! use skillbridge_gate::permit::issue;
//! ```
//!
//! It can have the gate prepare a run, which records the decision. It cannot hand the gate a ruling of its own.
//!
//! ```
//! use skillbridge_base::sandbox::Tier;
//! fn run(gate: &mut skillbridge_gate::Gate, request: &skillbridge_gate::RunRequest) {
//!     let _ = gate.prepare_run(request, Tier::STRONGEST).and_then(|job| job.run(Default::default()));
//! }
//! ```
//!
//! ```compile_fail,E0624
//! fn forge(gate: &mut skillbridge_gate::Gate, ruling: skillbridge_policy::Ruling<()>) {
//!     let _ = gate.permit(ruling, &Default::default());
//! }
//! ```
//!
//! It can write a profile and probe a tier, but nothing that it can name starts a profile.
//!
//! ```
//! use skillbridge_base::sandbox::{Profile, Tier};
//! fn probe(starter: &skillbridge_gate::SandboxStarter) {
//!     let profile = Profile::new(Tier::STRONGEST, "/bin/true", "/");
//!     let _ = starter.probe(profile.tier);
//! }
//! ```
//!
//! ```compile_fail,E0432
//! use skillbridge_sandbox::Sandbox;
//! ```
//!
//! ```compile_fail,E0432
//! use skillbridge_base::sandbox::Sandbox;
//! ```
//!
//! ```compile_fail,E0432
//! use skillbridge_gate::Sandbox;
//! ```
//!
//! ```compile_fail,E0616
//! fn start(starter: &skillbridge_gate::SandboxStarter) {
//!     let _ = &starter.sandbox;
//! }
//! ```
