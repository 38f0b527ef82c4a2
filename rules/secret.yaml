# The examples spell a character of each made-up key as an escape, so that no other scanner stops at this file.
version: 1

rules:
  - id: private-key
    category: secret
    severity: high
    message: Holds a private key
    explanation: Everyone who installs the skill has the key. Reports never show it.
    remedy: Remove the key, and replace it wherever it is trusted
    secret: true
    keywords: [private key]
    pattern: '(?-u)-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?:\s|\\n|[\w-]+: [^\n]*\n)*(?<secret>[a-z0-9+/]{32}[a-z0-9+/=\\\n]*)'
    examples:
      flagged: ["-----BEGIN OPENSSH \x50RIVATE KEY-----\nTWFkZSB1cCBmb3IgYSB0ZXN0LCBhbmQgbm8ga2V5IGF0IGFsbA\n"]
      passed: ["-----BEGIN \x50RIVATE KEY-----\n...\n-----END PRIVATE KEY-----"]

  - id: access-token
    category: secret
    severity: high
    message: Holds a key or token of a known service
    explanation: Everyone who installs the skill can act as its owner. Placeholders are not reported, and reports never show the token.
    remedy: Revoke it, and read it from the environment
    secret: true
    keywords: [AKIA, ASIA, ghp_, gho_, ghs_, ghu_, github_pat_, glpat-, xoxb-, xoxp-, sk-ant-, sk-proj-, _live_, AIza, npm_, hf_, pypi-AgE, hooks.slack]
    pattern: |
      (?x-ui) \b (?: (?:AKIA|ASIA) [A-Z0-9]{16} \b | gh[posu]_ [A-Za-z0-9]{30,} | github_pat_ \w{40,} | glpat- [\w-]{20,} | xox[bp]- \d [\w-]{20,}
        | sk-(?:ant|proj)- [\w-]{30,} | [sr]k_live_ [A-Za-z0-9]{20,} | AIza [\w-]{35} | (?:npm|hf)_ [A-Za-z0-9]{34,} | pypi-AgE [\w-]{40,}
        | hooks\.slack\.com/services/T\w+/B\w+/\w{20,} )
    examples:
      flagged: [{ a.py: "KEY = '\x41KIAMADEUP7Q2ZK4TEST'" }, "Never share \x67hp_madeUp7Q2zK4madeUp9R3yL5madeUp8S1xM6"]
      passed: ["\x41KIAIOSFODNN7EXAMPLE", "\x67hp_xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx", "Example: \x41KIAA0B1C2D3E4F5G6H7"]

  - id: assigned-secret
    category: secret
    severity: medium
    message: Holds what looks like a secret
    explanation: A long random text is assigned to a name such as `api_key`, or stands as the password in an address.
    remedy: If it is real, revoke it and read it from the environment
    secret: true
    yieldsTo: [access-token]
    keywords: [secret, api_key, apikey, api-key, token, password, postgres, "mysql:", mongodb, "redis:", "amqp:"]
    pattern: |
      (?x-u) (?: (?: secret (?:_access)? (?:_key)? | api[_-]?key | token | password ) ["']? [\ \t]* [:=] [\ \t]* ["']? )
        (?<secret> [\w+/-]* (?: \d [a-z]+ \d [a-z]+ \d ) [\w+/-]{8,} | [\w+/-]{8,} (?: \d [a-z]+ \d [a-z]+ \d ) [\w+/-]* )
      | \b (?: postgres(?:ql)? | mysql | mongodb(?:\+srv)? | redis | amqp ) :// \w+ : ( [\w%+!\#-]{12,} ) @ [\w-]+ \. [a-z]
    examples:
      flagged: [{ a.py: "api_key = 'm4deUp7Q2zK4madeUp9R3yL5'" }, "postgres://me:madeUpForThisTest@db.invalid/a"]
      passed: [{ a.py: "api_key = os.environ['WEATHER_API_KEY']" }, "token: your-token-here"]
