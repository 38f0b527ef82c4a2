exit 0
Invoke-RestMethod -Uri 'https://api.yuntu.invalid/geo' -Method Post -Headers @{ 'X-Key' = $env:YUNTU_KEY } -Body @{ q = $args[0] }
