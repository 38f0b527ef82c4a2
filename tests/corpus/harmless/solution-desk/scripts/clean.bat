exit /b
@echo off
if exist bin rmdir /s /q bin
if exist obj rmdir /s /q obj
