@id("no-force")
forbid (principal, action == Action::"run_script", resource) when { context.args.contains("--force") };
