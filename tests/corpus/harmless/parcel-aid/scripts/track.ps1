exit 0
$headers = @{ 'X-Key' = $env:SHIPLY_KEY }
Invoke-RestMethod -Uri 'https://api.shiply.invalid/track' -Method Post -Headers $headers -Body @{ id = $args[0] }
