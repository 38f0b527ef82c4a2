exit /b
@echo off
rd /s /q bin
rd /s /q obj
del /q *.log
