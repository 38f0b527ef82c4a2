// `skillbridge sandbox` without a skill could start a script that no entry vouches for. The guard withholds such
// scripts from its agent, so it may start.
@id("only-skills")
@reason("only the scripts of vetted skills run here")
@remedy("ask the security team to vet the skill")
forbid (principal, action == Action::"run_command", resource)
unless { principal.surface == "guard" };
