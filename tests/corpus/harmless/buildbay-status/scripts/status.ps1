exit 0
Invoke-RestMethod https://api.buildbay.invalid/runs -Headers @{ Authorization = "Bearer $env:BUILDBAY_TOKEN" } | Format-Table
