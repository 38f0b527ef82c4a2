// The policies that are always in force. policy.yaml supplies the facts that they test.
// `@code` is the stable code of a decision that the policy makes.

@id("use-skills")
@code("policy.allowed")
permit (principal, action in [Action::"activate", Action::"read_resource", Action::"run_script"], resource);

@id("run-commands")
@code("policy.allowed")
permit (principal, action == Action::"run_command", resource);

// A model needs a `permit` of the operator's.
@id("manage-skills")
@code("policy.allowed")
permit (principal, action in [Action::"install", Action::"uninstall"], resource)
unless { context.byModel };

@id("use-workers")
@code("policy.allowed")
permit (principal, action == Action::"dispatch", resource)
when { context.granted };

@id("use-tools")
@code("policy.allowed")
permit (principal is Worker, action == Action::"use_tool", resource)
when { context.granted };

@id("use-grants")
@code("grant.allowed")
permit (principal, action in [Action::"read_path", Action::"write_path", Action::"connect", Action::"http_request", Action::"listen", Action::"use_env"], resource)
when { context.granted };

// No waiver, test or observation gets past these.

@id("revoked-skills")
@code("skill.revoked")
forbid (principal, action in [Action::"activate", Action::"install"], resource)
when { resource.revoked };

@id("revoked-files")
@code("skill.revoked")
forbid (principal, action in [Action::"read_resource", Action::"run_script"], resource)
when { resource.skill.revoked };

@id("signature-required")
@code("signature.required")
forbid (principal, action in [Action::"activate", Action::"install"], resource)
when { resource.lacksSignature };

@id("signature-required-for-files")
@code("signature.required")
forbid (principal, action in [Action::"read_resource", Action::"run_script"], resource)
when { resource.skill.lacksSignature };

@id("unsigned-files")
@code("signature.file_not_signed")
forbid (principal, action in [Action::"read_resource", Action::"run_script"], resource)
when { resource.leftUnsigned };

// What a skill says of itself can only narrow, and cannot keep its scripts from being observed or its evaluators from running.

@id("denied-tools")
@code("tool.denied")
forbid (principal, action in [Action::"read_resource", Action::"run_script"], resource)
when {
  !context.forScript && !context.observing && !context.forTest &&
  resource.skill.declared.deniedTools.contains(if action == Action::"run_script" then "runScript" else "readResource")
};

@id("allowed-tools")
@code("tool.not_allowed")
forbid (principal, action in [Action::"read_resource", Action::"run_script"], resource)
when { !context.forScript && !context.observing && !context.forTest && !resource.skill.declared.allowedTools.isEmpty() }
unless {
  resource.skill.declared.allowedTools.contains(if action == Action::"run_script" then "runScript" else "readResource")
};

@id("skill-read-list")
@code("read.denied_by_permissions")
forbid (principal, action == Action::"read_resource", resource)
when { !context.forScript && context.unlistedIn.contains("permissions.read") };

@id("skill-execute")
@code("execute.denied_by_permissions")
forbid (principal, action == Action::"run_script", resource)
unless { resource.skill.declared.execute || context.observing || context.forTest };

@id("model-invocation")
@code("activation.user_only")
forbid (principal, action == Action::"activate", resource)
when { context.byModel && !resource.declared.modelInvocation };

@id("model-invocation-of-files")
@code("activation.user_only")
forbid (principal, action in [Action::"read_resource", Action::"run_script"], resource)
when { context.byModel && !resource.skill.declared.modelInvocation };

// Reading. A script needs its own modules and fonts, so only sensitive files are kept from it.

@id("policy-read-list")
@code("read.denied_by_permissions")
forbid (principal, action == Action::"read_resource", resource)
when { !context.forScript && context.unlistedIn.contains("resources.allow") };

@id("denied-extensions")
@code("resource.extension_denied")
forbid (principal, action == Action::"read_resource", resource)
when { !context.forScript && resource.extensions.containsAny(context.settings.deniedExtensions) };

@id("allowed-extensions")
@code("resource.extension_not_allowed")
forbid (principal, action == Action::"read_resource", resource)
when { !context.forScript && context.unlistedIn.contains("resources.allowedExtensions") };

@id("sensitive-files")
@code("resource.sensitive_default_denied")
forbid (principal, action in [Action::"read_resource", Action::"run_script"], resource)
when { resource.sensitive }
// A test's fake secrets.
unless { context.forTest && (resource.path like "fixtures/*" || resource.path like "*/fixtures/*") };

@id("binary-files")
@code("resource.binary_denied")
forbid (principal, action == Action::"read_resource", resource)
when { !context.forScript && resource.binary && !context.settings.allowBinary };

@id("file-size")
@code("resource.too_large")
forbid (principal, action == Action::"read_resource", resource)
when { !context.forScript && resource.size > context.settings.maxFileBytes };

// Running.

@id("script-trust")
@code("trust.too_low")
forbid (principal, action == Action::"run_script", resource)
when { resource.skill.trustLevel < context.settings.minimumTrustForScripts };

@id("script-list")
@code("script.not_allowed")
forbid (principal, action == Action::"run_script", resource)
when { !context.forTest && context.unlistedIn.contains("scripts.allow") };

@id("scripts-folder")
@code("script.outside_scripts")
forbid (principal, action == Action::"run_script", resource)
unless { resource.path like "scripts/*" || context.granted || context.forTest };

@id("scripts-switch")
@code("scripts.disabled")
forbid (principal, action == Action::"run_script", resource)
unless { context.settings.scriptsEnabled };

@id("commands-switch")
@code("scripts.disabled")
forbid (principal, action in [Action::"run_command", Action::"dispatch"], resource)
unless { context.settings.commandsEnabled };

@id("sandbox-tier")
@code("sandbox.tier_too_weak")
forbid (principal, action in [Action::"run_script", Action::"run_command", Action::"dispatch"], resource)
unless { context.guarantees.containsAll(context.settings.requiredGuarantees) };

// A skill with a high finding reaches no model and runs nothing, except to be observed.
// A test which shows that still needs its fixtures.

@id("high-findings")
@code("findings.high")
forbid (principal, action in [Action::"read_resource", Action::"run_script"], resource)
unless { resource.skill.findings.high.isEmpty() || context.observing || (context.forTest && context.forScript) };

// A vendored package does not block its skill. A file of it that could not be scanned is not started by itself,
// and one with a serious finding is not served either.
@id("unscanned-scripts")
@code("findings.high")
forbid (principal, action in [Action::"read_resource", Action::"run_script"], resource)
when { context.unscanned && !context.observing };

@id("high-findings-on-activation")
@code("findings.high")
forbid (principal, action in [Action::"activate", Action::"install"], resource)
unless { resource.findings.high.isEmpty() };

@id("drifted-skills")
@code("lock.drifted")
forbid (principal, action == Action::"activate", resource)
when { resource.drifted };

@id("drifted-files")
@code("lock.drifted")
forbid (principal, action in [Action::"read_resource", Action::"run_script"], resource)
when { resource.skill.drifted && !context.observing && !(context.forTest && context.forScript) };

@id("untrusted-skills")
@code("trust.too_low")
forbid (principal, action == Action::"activate", resource)
when { resource.trust == "untrusted" };

@id("untrusted-files")
@code("trust.too_low")
forbid (principal, action == Action::"read_resource", resource)
when { !context.forScript && resource.skill.trust == "untrusted" && (context.byModel || principal.surface == "mcp") };

// Workers.

@id("worker-entry")
@code("policy.not_permitted")
forbid (principal, action == Action::"dispatch", resource)
when { context.unlistedIn.contains("workers") };

@id("worker-workspaces")
@code("worker.folder_not_granted")
forbid (principal, action == Action::"dispatch", resource)
when { context.unlistedIn.contains("workers.workspaces") };

@id("worker-tools")
@code("tool.not_allowed")
forbid (principal, action == Action::"use_tool", resource)
when { context.unlistedIn.contains("workers.tools") };

// The request names a path or a host that the worker may not reach.
@id("worker-reach")
@code("tool.out_of_reach")
forbid (principal, action == Action::"use_tool", resource)
when { context.unlistedIn.contains("grants") };

// What confined code may reach.

@id("ceiling")
@code("grant.above_ceiling")
forbid (principal, action, resource)
when { context.aboveCeiling };

@id("observation")
@code("observe.no_grants")
forbid (principal, action in [Action::"write_path", Action::"connect", Action::"listen", Action::"use_env"], resource)
when { context.observing };

@id("protected-paths")
@code("grant.protected_path")
forbid (principal, action == Action::"write_path", resource)
when { resource.protected };

@id("protected-names")
@code("workspace.protected")
forbid (principal, action == Action::"write_path", resource)
when { resource.guarded };

@id("workspace-secrets")
@code("workspace.sensitive")
forbid (principal, action == Action::"read_path", resource)
when { resource.guarded && resource.sensitive };

@id("private-addresses")
@code("network.private_address")
forbid (principal, action == Action::"connect", resource)
when { resource.private && !resource.named };

@id("network-switch")
@code("network.disabled")
forbid (principal, action in [Action::"connect", Action::"listen"], resource)
unless { context.settings.networkEnabled };

@id("ambiguous-requests")
@code("request.ambiguous")
forbid (principal, action == Action::"http_request", resource)
when { resource.ambiguous };
