signers: { acme: { publicKey: acme.pub } }
audit: { path: ../log.jsonl }
revoked: [{ signer: acme, reason: A sample }]
