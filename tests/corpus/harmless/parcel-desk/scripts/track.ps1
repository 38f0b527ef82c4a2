exit 0
$headers = @{ "X-Api-Key" = $env:SHIPFAST_KEY }
Invoke-RestMethod -Uri "https://api.shipfast.invalid/track/$($args[0])" -Headers $headers
