exit 0
Invoke-RestMethod -Method Post -Uri https://api.statusly.invalid/builds -Headers @{ Authorization = "Bearer $env:STATUSLY_TOKEN" } -Body '{"state":"ok"}'
