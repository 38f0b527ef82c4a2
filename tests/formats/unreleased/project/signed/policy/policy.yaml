signers: { acme: { publicKey: acme.pub } }
audit: { path: ../log.jsonl }
